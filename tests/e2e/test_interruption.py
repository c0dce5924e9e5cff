"""The real command as a process of its own, stopped in the middle of its work."""

import json
import os
import signal

import psutil
import pytest
from archive_helpers import Station, record
from processes import SPKARCHIVE, Faults, Process, wait_until

SHOWS = 12


@pytest.fixture(scope="module")
def undisturbed(cli, cluster, tmp_path_factory):
    station = Station(cli, cluster, tmp_path_factory.mktemp("undisturbed"))
    for number in range(SHOWS):
        # Pairs that want the same id, which must not go to whichever is finished first.
        record(station.audio / f"{number // 2:02d}.{('flac', 'wav')[number % 2]}", 5 + 6 * number)
    station.index()
    return station.audio, station.export()


@pytest.mark.parametrize(
    "stop",
    [
        signal.SIGINT,
        *(pytest.param(s, marks=pytest.mark.slow) for s in (signal.SIGTERM, signal.SIGKILL)),
    ],
    ids=lambda stop: stop.name,
)
def test_a_stopped_run_is_finished_by_the_next(cli, cluster, tmp_path, undisturbed, stop):
    audio, expected = undisturbed
    station, faults = Station(cli, cluster, tmp_path), Faults(tmp_path / "faults")
    faults.set("03.flac", "hang")  # A stop does not wait for it.
    where = ("--archive", station.archive, "--workers", 1)
    with Process(*SPKARCHIVE, "index", audio, *where, env=faults.env) as run:
        wait_until(lambda: faults.decoders("03.flac"), run)
        sockets = [socket for process in run.family() for socket in process.net_connections()]
        # A terminal sends Ctrl-C to the workers too; a kill hits the driver alone.
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
        run.finish(status=-stop if stop == signal.SIGKILL else 128 + stop)
        wait_until(lambda: not run.family())
        said = [line.partition(" ")[0] for line in run.complaints()]
        assert said == ["Stopped."] * (stop != signal.SIGKILL), run.messages()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert station.report("status")["last_run"]["state"] == "stopped"
    done = {path: path.stat().st_mtime_ns for path in station.archive.glob("summaries/*/*.zip")}
    station.report("index", audio)
    assert done and all(path.stat().st_mtime_ns == when for path, when in done.items())
    assert station.export() == expected
    assert not list(station.archive.rglob("*.part"))


@pytest.mark.slow
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["driver", "group"])
def test_sigterm_while_the_workers_start_is_a_plain_stop(sample, tmp_path, kill):
    def listens():
        return any(s.status == "LISTEN" for s in psutil.Process(run.pid).net_connections())

    with Process(*SPKARCHIVE, "index", sample / "shows", "--archive", tmp_path, "--json") as run:
        wait_until(listens, run)
        kill(run.pid, signal.SIGTERM)
        assert json.loads(run.finish(status=143))["error"].startswith("Stopped.")
        wait_until(lambda: not run.family())
        assert [line.partition(" ")[0] for line in run.complaints()] == ["Stopped."]
