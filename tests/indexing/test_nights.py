"""A night's run: its plan, its stop, its retries, and what `status` and the log say of it."""

import errno
import math
import os
import re
import shutil
import time
from datetime import UTC, datetime
from datetime import time as TimeOfDay

import pytest
from archive_helpers import Station, contents, record
from cluster_helpers import record_shows, write_profile
from distributed import LocalCluster

import spkarchive
from spkarchive import logs
from spkarchive.archive import run_log
from spkarchive.archive.reader import Archive
from spkarchive.compute.launch.local import LOOPBACK, NO_HTTP
from spkarchive.indexing import compaction, file_task, session
from spkarchive.indexing.changes import MAX_TRIES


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


def test_linking_stops_too_and_the_next_run_goes_on(station, monkeypatch):
    station.cluster = None
    with monkeypatch.context() as patch:
        patch.setattr(compaction, "GRACE_SECONDS", -math.inf)
        assert 0 < station.index("--stop-at", "6:30")["left"] < 3
    assert station.index()["left"] == 0
    voices = station.export("--labels", "voice")
    station.archive = station.folder / "undisturbed"
    station.index()
    assert station.export("--labels", "voice") == voices


def failing_with(error, monkeypatch):
    """Makes decoding b.wav fail. Gives the list of the tries."""
    decoding, tries = file_task.decoding, []

    def decode(location, *arguments):
        if location.endswith("b.wav"):
            tries.append(location)
            raise error
        return decoding(location, *arguments)

    monkeypatch.setattr(file_task, "decoding", decode)
    return tries


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_passing_fault_heals_on_the_next_night(station, monkeypatch, error):
    station.cluster = None
    with monkeypatch.context() as patch:
        failing_with(error, patch)
        assert station.index(status=3)["new"] == 2
    assert station.counts() == {"new": 1}
    assert station.report("status")["failed"] == []


def test_retries_are_bounded_and_only_tonights_failures_give_status_3(station, monkeypatch):
    station.cluster, tries = None, failing_with(MemoryError(), monkeypatch)
    statuses = [station.run("index", station.audio).exit_code for _ in range(MAX_TRIES + 2)]
    assert (statuses, len(tries)) == ([3] * MAX_TRIES + [0, 0], MAX_TRIES)
    (station.audio / "new.mp3").touch()
    (tonight,) = station.index(status=3)["newly_failed"]
    assert tonight["path"].endswith("new.mp3") and len(station.report("status")["failed"]) == 2
    monkeypatch.undo()
    assert station.index("--retry-failed", status=3)["new"] == 1


def test_status_knows_the_total_the_time_left_and_a_kill(station, monkeypatch):
    station.cluster, seen = None, []
    station.report("index", station.audio / "a.wav")
    take = file_task.FileReader.take

    def watched(reader, arrival):
        seen.append(spkarchive.status(archive=station.archive).last_run)
        unlocked = shutil.ignore_patterns("lock")
        shutil.copytree(station.archive, station.folder / f"killed{len(seen)}", ignore=unlocked)
        return take(reader, arrival)

    monkeypatch.setattr(file_task.FileReader, "take", watched)
    station.index()
    assert [(run.state, run.total, run.left) for run in seen[:1]] == [("running", 2, 2)]
    assert seen[0].seconds_left is not None
    assert not station.report("status")["last_run"]["killed"]
    station.archive = station.folder / "killed1"
    assert "killed: 0 shows; 2 left of 2" in station.run("status").stdout


def test_a_failed_file_points_to_a_log_with_the_workers_traceback_and_no_name(station):
    station.index()
    station.report("enroll", "Zebedee", record(station.folder / "clip.wav", 8, 11))
    (station.audio / "bad.mp3").write_text("<html>")
    loud = station.run("index", station.audio, "--verbose")
    (failed,) = station.report("status")["failed"]
    for text in (loud.stderr, (station.archive / failed["log"]).read_text()):
        assert re.search(r"bad.mp3 failed.*Traceback.*file_task.py", text, re.DOTALL)
    assert "Traceback" not in station.run("index", station.audio, "--retry-failed").output
    assert not any(b"Zebedee" in log for log in contents(station.archive / "logs").values())


def test_logs_are_bounded_in_size_and_number(station, monkeypatch):
    station.cluster = None
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 400)
    monkeypatch.setattr(run_log, "MAX_LOGS", 2)
    for _ in range(3):
        station.index()
        assert all(0 < log.stat().st_size <= 400 for log in station.stores("logs"))
    latest = station.archive / station.report("status")["last_run"]["log"]
    assert station.stores("logs")[1:] == [latest]
