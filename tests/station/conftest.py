import pytest
from people_helpers import Desk
from station_helpers import PEOPLE, SCHEDULE, attach, record_logger


@pytest.fixture(scope="session")
def logger(cli, cluster, sample, tmp_path_factory):
    """The files of `station_helpers`, with two names, a schedule and people. Only read it."""
    folder = tmp_path_factory.mktemp("logger")
    record_logger(sample, folder / "audio")
    desk = Desk(cli, cluster, sample, folder / "archive")
    desk.index(folder / "audio")
    for name in ("John", "ljspeech"):
        desk("enroll", name, desk.clip(name.lower()))
    attach(desk, "schedule", folder / "schedule.csv", SCHEDULE, "--timezone", "Europe/Paris")
    attach(desk, "people", folder / "people.csv", PEOPLE)
    return desk


@pytest.fixture(scope="session")
def transcribed(cli, cluster, sample, sample_archive, tmp_path_factory):
    """The sample with its three names, and all of its attachments. Only read it."""
    desk = Desk(cli, cluster, sample, sample_archive).copy(tmp_path_factory.mktemp("words"))
    desk("enroll", "--list", sample / "targets.csv")
    attach(desk, "schedule", sample / "schedule.csv")
    attach(desk, "people", sample / "people.csv")
    attach(desk, "transcripts", sample / "transcripts")
    return desk
