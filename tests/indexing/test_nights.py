"""Fitting a run into a night: `--dry-run`, `--newest-first` and `--stop-at`."""

import os
import shutil
import time
from datetime import UTC, datetime
from datetime import time as TimeOfDay

import pytest
from archive_helpers import Station, contents, record
from cluster_helpers import record_shows, write_profile
from distributed import LocalCluster

from spkarchive.archive.reader import Archive
from spkarchive.compute.launch.local import LOOPBACK, NO_HTTP
from spkarchive.indexing import session


@pytest.fixture
def station(cli, cluster, tmp_path):
    station = Station(cli, cluster, tmp_path)
    for age, path in enumerate(sorted(record_shows(station.audio).iterdir(), reverse=True)):
        os.utime(path, (1000 - age, 1000 - age))
    return station


def test_a_dry_run_foresees_the_run_and_writes_nothing(station):
    (station.audio / "empty.mp3").touch()
    record(station.audio / "d.flac", 50, seconds=16)
    plan = station.index("--dry-run")["plan"]
    assert not station.archive.exists()
    assert len(plan["files"]) == 5 and plan["core_seconds"] > 0 and plan["workers_checked"]
    assert plan["hours"] * 3600 == pytest.approx(station.index(status=3)["audio_seconds"], rel=0.01)
    late, before = record(station.audio / "late.wav", 70), contents(station.archive)
    report = station.index("--dry-run", "--redo", "--scoring", "frames")
    assert (report["plan"]["files"], report["plan"]["redo"]) == ([str(late)], 4)
    assert (
        "would read 1 file; 5 unchanged" in station.run("index", station.audio, "--dry-run").stdout
    )
    assert contents(station.archive) == before


def test_newest_first(station):
    station.index("--newest-first")
    assert list(Archive(str(station.archive)).shows) == ["c", "b", "a"]


def test_what_is_left_at_the_stop_is_done_by_the_next_run(station, monkeypatch):
    station.report("index", station.audio / "a.wav")
    # A cluster whose workers never come, as when every job waits in a queue.
    with LocalCluster(n_workers=0, host=LOOPBACK, scheduler_kwargs=NO_HTTP) as idle:
        where = ("--archive", station.archive, "--cluster", idle.scheduler_address)
        with monkeypatch.context() as patch:
            patch.setattr(session, "next_time", lambda *_: time.time() + 0.5)
            stopped = station.cli("index", station.audio, *where, "--stop-at", "6:30")
        assert stopped.exit_code == 0 and "2 left for the next run" in stopped.stdout
        assert "2 left" in station.run("status").stdout
        brief = write_profile(
            station.folder / "p.toml", kind="scheduler", address=where[-1], wait_seconds=0.1
        )
        assert "has had no worker" in station.cli("index", station.audio, *where[:-1], brief).stderr
    assert station.counts() == {"new": 2}


@pytest.mark.parametrize(
    ("now", "stop"),
    [
        ("2026-01-10 00:00", "2026-01-10 05:30"),
        ("2026-01-10 05:31", "2026-01-11 05:30"),
        ("2026-03-28 22:00", "2026-03-29 04:30"),  # the clocks go forward in between
    ],
)
def test_the_stop_is_on_the_local_clock(monkeypatch, now, stop):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        found = session.next_time(TimeOfDay(6, 30), datetime.fromisoformat(f"{now}Z"))
    time.tzset()
    assert f"{datetime.fromtimestamp(found, UTC):%Y-%m-%d %H:%M}" == stop


@pytest.mark.parametrize("text", ["630", "25:00", "6.30", "6:30pm"])
def test_a_stop_that_is_no_time_is_refused(cli, text):
    result = cli("index", "audio", "--archive", "archive", "--stop-at", text)
    assert result.exit_code == 2 and "24-hour" in result.stderr


def test_linking_stops_too_and_the_next_run_goes_on(cli, cluster, archive, sample, tmp_path):
    station, index = Station(cli, cluster, tmp_path), ("index", sample / "shows")
    voices = station.export("--labels", "voice")
    station.report(*index)
    shutil.rmtree(archive / "voices")  # Which a run with no new audio must notice.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "next_time", lambda *_: 0)
        assert station.report(*index)["left"] == 2
    assert station.report(*index)["left"] == 0
    assert station.export("--labels", "voice") == voices
