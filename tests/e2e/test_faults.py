"""What goes wrong in a night, done to the real command and its workers."""

import json
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
from archive_helpers import Station, record
from cluster_helpers import SHOWS, record_shows, write_profile
from processes import SPKARCHIVE, Faults, Machine, Process, wait_until
from scoring_helpers import REPOSITORY

from spkarchive.archive.reader import Archive
from spkarchive.indexing import session
from spkarchive.storage import lease
from spkarchive.storage.models import load_model, save_model


@pytest.fixture
def station(cli, cluster, tmp_path):
    station = Station(cli, cluster, tmp_path)
    record_shows(station.audio)
    return station


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path / "faults")


@pytest.fixture(scope="module")
def undisturbed(cli, cluster, tmp_path_factory):
    station = Station(cli, cluster, tmp_path_factory.mktemp("undisturbed"))
    record_shows(station.audio)
    station.index()
    return station.export()


def start_index(station, faults, **settings):
    profile = write_profile(station.folder / "local.toml", kind="local", workers=1, **settings)
    where = ("--archive", station.archive, "--cluster", profile)
    return Process(*SPKARCHIVE, "index", station.audio, *where, "--json", env=faults.env)


def failures(run):
    failed = json.loads(run.finish(status=3))["failed"]
    assert run.complaints() == []
    return {failure["path"].rpartition("/")[2]: failure["cause"] for failure in failed}


@pytest.mark.slow
def test_a_file_that_crashes_or_hangs_the_decoder_fails_alone(station, faults, undisturbed):
    faults.set("a.wav", "crash")
    faults.set("b.wav", "hang")
    with start_index(station, faults, hang_seconds=12) as run:
        causes = failures(run)
    assert causes.keys() == {"a.wav", "b.wav"}
    assert "worker died" in causes["a.wav"] and "decoder hung" in causes["b.wav"]
    assert faults.decoders("c.wav")
    assert station.counts() == {"new": 2}  # Neither fault was the file's own.
    assert station.export() == undisturbed


@pytest.mark.system
def test_a_hang_that_stops_the_whole_worker_fails_alone(station, faults):
    faults.set("c.wav", "hang with the GIL")
    with start_index(station, faults, hang_seconds=10) as run:
        assert failures(run).keys() == {"c.wav"}


@pytest.mark.slow
def test_a_killed_worker_a_second_run_and_files_that_change_meanwhile(station, faults):
    for name in SHOWS:
        faults.set(name, "wait")
    with start_index(station, faults) as run:
        (worker,) = wait_until(lambda: faults.decoders("a.wav") or faults.decoders("b.wav"), run)
        os.kill(worker, signal.SIGKILL)
        second = station.run("index", station.audio)
        assert second.exit_code == 1 and f"another run (process {run.pid}" in second.stderr
        changes = {"a.wav": (6, 12), "b.wav": (60, 8), "c.wav": (34, 8)}  # grown, replaced, touched
        while changes:
            name = wait_until(
                lambda: next((n for n in changes if set(faults.decoders(n)) - {worker}), None), run
            )
            record(station.audio / name, *changes.pop(name))
            faults.clear(name)
        assert failures(run) == {"b.wav": "it was replaced while it was being read"}
    assert station.counts() == {"new": 1, "retagged": 1}  # a.wav was read as it had grown.
    shows = Archive(str(station.archive)).shows.values()
    assert {show.id: show.seconds for show in shows} == {"a": 12, "b": 8, "c": 8}


def test_the_workers_of_a_suspended_run_write_nothing_after_a_takeover(
    station, faults, monkeypatch
):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    for name in SHOWS:
        faults.set(name, "wait")

    def begun():
        return [name for name in SHOWS if faults.decoders(name)]

    with start_index(station, faults) as run:
        (first,) = wait_until(begun, run)
        os.kill(run.pid, signal.SIGSTOP)
        with lease.Lease(str(station.archive)):
            faults.clear(first)
            wait_until(lambda: begun()[1:], run)
            os.kill(run.pid, signal.SIGCONT)
            assert "taken over" in json.loads(run.finish(status=1))["error"]
    assert not list(station.archive.rglob("*/*/*.zip"))


def test_an_unmounted_share_costs_no_show(station, undisturbed):
    station.index()
    share = station.audio.rename(station.folder / "share")
    assert "no such file or folder" in station.run("index", station.audio).stderr
    station.audio.mkdir()
    assert station.index()["shows"] == 3
    assert station.export() == undisturbed
    share.replace(station.audio)
    assert station.index()["unchanged"] == 3


@pytest.mark.slow
def test_a_move_to_new_ubms_resumes_needs_no_audio_and_keeps_the_names(
    cli, cluster, archive, sample, faults, tmp_path
):
    station = Station(cli, cluster, tmp_path)
    assert station.archive == archive
    station.report("enroll", "--list", sample / "targets.csv")
    before = station.export("--labels", "name")
    bundled, moved = load_model(None), tmp_path / "moved.zip"
    ubms = tuple(replace(ubm, means=ubm.means + np.float32(0.01)) for ubm in bundled.ubms)
    save_model(replace(bundled, ubms=ubms), str(moved))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "next_time", lambda *_: 0)  # It stops at once.
        assert station.report("index", "--redo", "--model", moved)["left"] == 3
    assert station.report("status")["outdated"] == 3
    with Process(*SPKARCHIVE, "index", "--redo", "--archive", archive, env=faults.env) as run:
        assert "3 redone" in run.finish()
    assert (faults.folder / "decoded").read_text() == ""
    assert names_in(station.export("--labels", "name")) == names_in(before) >= {"cori", "john"}


def names_in(export):
    return {line.split()[7] for rttm in export.values() for line in rttm.decode().splitlines()}


@pytest.mark.system
def test_a_full_disk_stops_the_run_and_loses_nothing(station, undisturbed):
    with Machine(station.folder) as machine:
        machine.run("mkdir", "disk")
        machine.run("mount", "-t", "tmpfs", "none", "disk")
        index = (*SPKARCHIVE, "index", "--archive", "disk/archive", "--workers", 1)
        machine.run(*index, "audio/a.wav")
        used = int(machine.run("df", "--block-size=1", "--output=used", "disk").split()[1])
        for room in (0, 80_000):
            machine.run("mount", "-o", f"remount,size={used + room}", "disk")
            run = machine.start(*index, "audio")
            run.finish(status=1)
            (message,) = run.complaints()
            assert message.startswith("error: cannot write") and "No space left" in message
            assert not machine.run("find", "disk", "-name", "*.part")
            wait_until(lambda: not machine.processes("multiprocessing"))
        machine.run("mount", "-o", "remount,size=100M", "disk")
        machine.run(*index, "audio", "--verify")
        machine.run("cp", "-r", "disk/archive", "archive")
    assert station.export() == undisturbed


@pytest.mark.system
def test_a_read_only_install_and_home_folder(station, undisturbed):
    locked = station.folder / "locked"
    unused = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "spkarchive", locked / "spkarchive", ignore=unused)
    with Machine(station.folder) as machine:
        machine.run("mount", "--bind", "-o", "ro", "locked", "locked")
        machine.run("touch", "locked/file", status=1)
        bare = ("env", "-i", f"HOME={locked}", f"PYTHONPATH={locked}", "HF_HUB_OFFLINE=1")
        found = machine.run(*bare, SPKARCHIVE[0], "-c", "import spkarchive as s; print(s.__file__)")
        assert found.startswith(str(locked))
        run = machine.start(
            *bare, *SPKARCHIVE, "index", "audio", "--archive=archive", "--workers=1"
        )
        run.finish()
        assert run.complaints() == []
    assert station.export() == undisturbed
