"""`index`, `status` and `export` over the nights of an archive's life."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from archive_helpers import RATE, Station, contents, record, speech
from tiny_network import write_network

from spkarchive.archive.reader import Archive
from spkarchive.storage.lease import Lease
from spkarchive.storage.models import load_model, model_file, save_model


def speakers(rttm):
    return {line.split()[7] for line in rttm.decode().splitlines()}


def test_running_again_does_only_what_is_new(indexed):
    written = {path: path.stat().st_mtime_ns for path in indexed.stores("summaries")}
    assert indexed.report("index", indexed.archive / "../audio")["unchanged"] == 2
    os.utime(indexed.audio / "a.wav", (0, 0))
    record(indexed.audio / "late/a.wav", 37)
    assert indexed.counts() == {"new": 1}
    assert all(path.stat().st_mtime_ns == when for path, when in written.items())
    assert set(indexed.export()) == {"a.rttm", "b.rttm", "late/a.rttm"}
    status = indexed.report("status")
    assert status["hours"] == pytest.approx(24 / 3600)
    assert (status["last_run"]["state"], status["last_run"]["shows"]) == ("finished", 1)


def test_bad_files_fail_alone_and_partial_ones_are_kept(station):
    record(station.audio / os.fsdecode(b"caf\xe9.wav"), 6)
    cut = record(station.audio / "cut.wav", 20)
    os.truncate(cut, cut.stat().st_size // 2)
    page = station.audio / os.fsdecode(b"[red]\x1b\xe9.mp3")
    page.write_text("<html>Not found</html>")
    report = station.index(status=3)
    assert (report["new"], len(report["failed"])) == (2, 1)
    status = station.report("status")
    assert status["failed"] == report["failed"]
    assert [problem["show"] for problem in status["partial"]] == ["cut"]
    shown = station.run("status").stdout
    assert f"[red]\\x1b\\udce9.mp3: {report['failed'][0]['cause']}" in shown
    again = station.index()
    assert (again["unchanged"], again["failed"], again["newly_failed"]) == (2, status["failed"], [])
    page.unlink()
    assert station.counts() == {}
    assert station.report("status")["failed"] == []


def test_a_silent_show_has_an_empty_rttm(station):
    soundfile.write(station.audio / "quiet.wav", np.zeros(3 * RATE), RATE)
    record(station.audio / "talk.wav", 6)
    station.index()
    exported = station.export()
    assert exported["quiet.rttm"] == b""
    assert exported["talk.rttm"].startswith(b"SPEAKER talk 1 ")


def test_choices_redo_a_show_and_are_remembered(station):
    left = np.concatenate([speech(6, 12), speech(20, 12)])
    soundfile.write(station.audio / "a.wav", np.stack([left, 0 * left], 1), RATE)
    station.index("--channel", 3, status=3)
    station.index("--channel", 2)
    assert station.export() == {"a.rttm": b""}
    assert station.counts("--channel", 1, "--speakers", 2) == {"redone": 1}
    assert len(speakers(station.export()["a.rttm"])) == 2
    (features,) = station.stores("features")
    written = features.stat().st_mtime_ns
    assert station.counts("--speakers", 1) == {"redone": 1}
    assert station.counts() == {}
    assert len(speakers(station.export()["a.rttm"])) == 1
    assert features.stat().st_mtime_ns == written
    assert station.counts("--mix-channels") == {"redone": 1}
    assert station.shows()["a"].choices == {"speakers": 1}


def test_other_settings_need_redo_which_needs_no_audio(indexed, cli, tmp_path):
    fresh = Station(cli, None, tmp_path / "fresh")
    fresh.report("index", indexed.audio, "--scoring", "frames")
    refused = indexed.run("index", indexed.audio, "--scoring", "frames")
    assert refused.exit_code == 1
    assert "another --scoring" in refused.stderr and "--redo" in refused.stderr
    shutil.rmtree(indexed.audio)
    assert indexed.report("index", "--redo", "--scoring", "frames")["redone"] == 2
    assert indexed.report("index", "--redo")["redone"] == 0
    assert indexed.export() == fresh.export()
    assert [p.name for p in indexed.stores("summaries")] == [
        p.name for p in fresh.stores("summaries")
    ]


def test_the_archive_keeps_its_own_model_until_told_otherwise(indexed):
    bundled, own = load_model(None), indexed.folder / "own.zip"
    ubms = tuple(replace(ubm, means=ubm.means + np.float32(0.01)) for ubm in bundled.ubms)
    save_model(replace(bundled, ubms=ubms), str(own))
    assert indexed.counts("--model", model_file(None), "--method", bundled.tuning.method) == {}
    assert "another model" in indexed.run("index", indexed.audio, "--model", own).stderr
    assert indexed.counts("--model", own, "--redo") == {"redone": 2}
    key = load_model(str(own)).statistics_key
    own.unlink()
    record(indexed.audio / "c.wav", 47)
    assert indexed.counts() == {"new": 1}
    archive = Archive(str(indexed.archive))
    assert {show.statistics_key for show in archive.shows.values()} == {key}
    assert key != bundled.statistics_key
    os.truncate(archive.model_location, 100)
    assert f"{archive.model_location} is damaged" in indexed.run("index", indexed.audio).stderr


def test_without_features_redo_names_the_shows_whose_audio_is_gone(station):
    record(station.audio / "a.wav", 6)
    station.index("--no-features")
    record(station.audio / "b.wav", 20)
    station.index()
    assert station.stores("features") == []
    (station.audio / "a.wav").unlink()
    report = station.index("--redo", "--scoring", "frames", status=3)
    assert (report["redone"], [problem["show"] for problem in report["failed"]]) == (1, ["a"])
    assert station.report("status")["outdated"] == 1
    assert "earlier settings" in station.run("export", "-o", station.folder / "out").stderr


def test_summaries_that_the_catalog_missed_are_found_without_their_audio(indexed):
    shutil.copytree(indexed.archive, indexed.folder / "earlier")
    record(indexed.audio / "b.wav", 20, seconds=14)
    record(indexed.audio / "c.wav", 47)
    indexed.index()
    expected = indexed.export()
    # As after a kill between the workers' commits and the driver's.
    shutil.copytree(indexed.folder / "earlier", indexed.archive, dirs_exist_ok=True)
    for path in indexed.audio.iterdir():
        path.unlink()
    assert indexed.counts() == {"new": 1, "redone": 1}
    assert indexed.export() == expected


def test_nightly_parts_are_joined(station):
    for night in range(8):
        record(station.audio / f"{night}.wav", 20 + night, seconds=4)
        station.index()
    assert len(station.stores("tables")) <= 3
    assert len(station.export()) == 8


def test_a_newer_archive_and_a_busy_one_are_left_alone(indexed):
    with Lease(str(indexed.archive)):
        result = indexed.run("index", indexed.audio)
        assert result.exit_code == 1 and "another run" in result.stderr
        assert indexed.report("status")["shows"] == 2
    manifest = indexed.archive / "archive.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 3}))
    for result in (indexed.run("index", indexed.audio), indexed.run("status")):
        assert result.exit_code == 1 and "format version 3" in result.stderr


def test_mistakes_make_no_archive(station):
    for audio, status, message in (
        ([station.audio], 1, "no audio files in"),
        ([station.audio / "absent"], 1, "no such file"),
        ([], 2, "name the audio"),
    ):
        result = station.run("index", *audio)
        assert result.exit_code == status and message in result.stderr
    assert "is not an archive" in station.run("status").stderr
    assert not station.archive.exists()


def test_an_archive_may_lie_in_the_audios_folder_but_not_around_it(station):
    record(station.audio / "names/a.wav", 6)
    (link := station.folder / "link").symlink_to(station.audio)
    for around in (station.audio, station.folder, link):
        station.archive = around
        assert "a folder of its own" in station.run("index", station.audio).stderr
    assert [path.name for path in station.audio.iterdir()] == ["names"]
    station.archive = station.audio / "archive"
    assert station.counts() == {"new": 1}
    assert station.index()["unchanged"] == 1


def test_a_folder_that_has_become_empty_is_named(indexed, tmp_path):
    (tmp_path / "share").mkdir()
    result = indexed.run("index", tmp_path / "share")
    assert result.exit_code == 0
    assert f"no audio files in {tmp_path / 'share'}" in result.stderr


@pytest.mark.parametrize("command", ["index", "enroll"])
def test_a_new_archive_and_a_model_are_closed_to_other_users(station, command):
    show, umask = record(station.audio / "a.wav", 6, seconds=12), os.umask(0o002)
    try:
        station.report(command, *(["Ann"] * (command == "enroll")), show)
        save_model(load_model(None), str(model := station.folder / "model.zip"))
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (station.archive, model)] == [0o770, 0o660]


def test_another_network_spares_the_embeddings_of_shows_without_audio(station):
    one, other = (write_network(station.folder / f"{seed}.onnx", seed) for seed in (0, 1))
    record(station.audio / "a.wav", 6)
    gone = record(station.audio / "b.wav", 20)
    station.index("--embedding", one)
    gone.unlink()
    before = contents(station.archive / "summaries")
    refused = station.run("index", "--redo", "--embedding", other)
    assert refused.exit_code == 1 and "1 show whose audio is gone" in refused.stderr
    assert contents(station.archive / "summaries") == before
    assert station.report("status")["networks"] == ["embedding"]
    assert station.counts("--redo", "--embedding", other, "--accept-loss") == {"redone": 2}
