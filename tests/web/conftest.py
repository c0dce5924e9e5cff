import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from browser import chromium
from people_helpers import samples_of
from web_helpers import write_mp2

import spkarchive
from spkarchive.formats.audio import AudioReader


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def logger(sample, cluster, tmp_path_factory):
    """Channel 2 of a stereo MP2 file that is named `.mp3`, and an Opus file that aired twice."""
    folder = tmp_path_factory.mktemp("logger")
    wanted, other = (samples_of(sample / f"shows/{name}.opus") for name in ("interview", "evening"))
    mp2 = write_mp2(folder / "2024-04-01_0700.mp3", other[:544_000], wanted[:544_000])
    (folder / "web").mkdir()
    for day in ("02", "03"):
        shutil.copy(sample / "enrol/cori.opus", folder / f"web/2024-04-{day}_0800.opus")
    archive = folder / "archive"
    spkarchive.index(audio=mp2, archive=archive, channel=2, cluster=cluster)
    spkarchive.index(audio=folder / "web", archive=archive, cluster=cluster)
    return SimpleNamespace(
        archive=archive,
        mp2=mp2,
        show=mp2.stem,
        heard=np.concatenate(list(AudioReader(str(mp2), 2).blocks())),
        copy=lambda to: shutil.copytree(archive, to / "archive"),
    )


@pytest.fixture
def scheduled(archive, sample):
    """The sample's archive, with its schedule, people and transcripts."""
    for action, name in [("schedule", "schedule.csv"), ("people", "people.csv")]:
        spkarchive.attach(archive=archive, action=action, files=[sample / name])
    spkarchive.attach(archive=archive, action="transcripts", files=[sample / "transcripts"])
    return archive


@pytest.fixture
def serve(monkeypatch):
    """`serve(archive)` starts a server on loopback, and gives a client that has its cookie.

    Tracking takes seconds, so it is left out unless it is asked for.
    """
    from spkarchive.web.live import BackgroundTracker
    from spkarchive.web.server import ReviewServer

    with ExitStack() as stack:

        def start(archive, host="127.0.0.1", tracking=False):
            if not tracking:
                monkeypatch.setattr(BackgroundTracker, "request", lambda _: None)
            server = stack.enter_context(ReviewServer(str(archive), host, 0))
            client = httpx.Client(base_url=server.root, trust_env=False, timeout=60)
            stack.enter_context(client).get(server.address).raise_for_status()
            client.server = server
            return client

        yield start
