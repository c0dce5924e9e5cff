import json
import time
from contextlib import ExitStack

import pytest

from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.storage import lease
from spkarchive.storage.files import read_bytes, sizes_in, write_bytes
from spkarchive.storage.lease import Lease, is_held


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("s3")


def lease_of_another_host(root, number):
    holder = {"token": "t", "host": "elsewhere", "processes": "", "pid": 1, "renewed": time.time()}
    holder["brief"] = False
    write_bytes(f"{root}/lock/{number}.json", json.dumps(holder).encode())


def test_a_second_writer_is_refused_until_the_first_ends(root):
    with Lease(root):
        assert is_held(root)
        with pytest.raises(UserError, match=r"another run \(process \d+"), Lease(root):
            pass
    assert not is_held(root)
    with Lease(root) as second:
        second.check()
    assert not sizes_in(root)


def test_a_brief_holder_is_waited_for_but_not_for_ever(root, monkeypatch):
    class Waiting(Progress):
        """Ends the first lease once it has been renewed during the wait."""

        def advance(self, units=1, audio_seconds=0):
            records.add(read_bytes(f"{root}/lock/1.json"))
            if len(records) > 3:
                first.close()

    records = set()
    with ExitStack() as first:
        first.enter_context(Lease(root, brief=True))
        with Lease(root, Waiting(), brief=True):
            assert len(records) > 3
            monkeypatch.setattr(lease, "PATIENCE_SECONDS", 0.1)
            with pytest.raises(UserError, match="another run"), Lease(root):
                pass


def test_a_lease_that_is_not_renewed_runs_out(root, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
    lease_of_another_host(root, 9)
    with Lease(root):
        assert "10.json" in sizes_in(f"{root}/lock")


def test_of_two_runs_that_find_a_dead_lease_one_succeeds_it(root, monkeypatch):
    wait, answers = Lease._wait_for_turn, [0, 0]
    monkeypatch.setattr(
        Lease, "_wait_for_turn", lambda own: answers.pop() if answers else wait(own)
    )
    with Lease(root) as first:
        with pytest.raises(UserError, match="another run"), Lease(root):
            pass
        first.check()


def test_a_writer_that_lost_its_lease_cannot_commit(root):
    with Lease(root) as first:
        lease_of_another_host(root, 2)
        with pytest.raises(UserError, match="taken over"):
            first.check()
    assert is_held(root)
