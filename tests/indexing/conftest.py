import pytest
from archive_helpers import Station, record


@pytest.fixture
def station(cli, tmp_path):
    return Station(cli, None, tmp_path)


@pytest.fixture
def indexed(station):
    record(station.audio / "a.wav", 6)
    record(station.audio / "b.wav", 20)
    assert station.counts() == {"new": 2}
    return station
