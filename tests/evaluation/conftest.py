from contextlib import nullcontext

import pytest

from spkarchive.compute.pool import InProcessPool


@pytest.fixture(scope="module")
def in_this_process():
    """Campaigns start no cluster. test_campaign.py runs on one."""
    with pytest.MonkeyPatch.context() as patch:
        pool = nullcontext(InProcessPool())
        patch.setattr("spkarchive.commands.campaign.open_pool", lambda *_, **__: pool)
        yield
