"""An archive and a model of each format version, which every later version must open."""

import gzip
import json
import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soxr
from archive_helpers import (
    Station,
    contents,
    describe,
    drop_sound_print,
    record,
    results_in,
    speech,
)
from audio_forms import encode, find, remux
from file_faults import Fault, Killed, faulty
from generate import layouts
from make_format_fixture import SAMPLE, write_start
from tiny_network import write_network

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.archive.manifest import VERSION
from spkarchive.archive.playback import Playback
from spkarchive.formats.audio import declared_length

FIXTURES = Path(__file__).parents[1] / "fixtures"
EVERY_FIXTURE = sorted(path.stem for path in FIXTURES.glob("format-*.zip"))


def unpacked(cli, fixture, folder):
    shutil.unpack_archive(FIXTURES / f"{fixture}.zip", folder)
    return Station(cli, None, folder)


def put_audio_back(station):
    """The shows' files, with the places and times of change that the catalog has for them."""
    for part in station.archive.glob("**/catalog/*"):
        text = gzip.decompress(part.read_bytes()).decode()
        text = re.sub(r"/tmp/radio-\w+/shows", str(station.audio), text)
        part.write_bytes(gzip.compress(text.encode()))
        if (document := json.loads(text))["columns"][0] == "location":
            for location, size, modified, *_ in document["rows"]:
                (file := Path(location)).touch()
                if size:
                    write_start(SAMPLE / f"shows/{file.stem}.opus", file)
                os.utime(file, (modified, modified))


def by_frame(files):
    """The label and confidence of each frame of some RTTM files, however their turns are cut."""
    rows = (row.split() for content in files.values() for row in content.splitlines())
    return {
        (show, frame, *rest)
        for _, show, _, start, length, *rest in rows
        for frame in range(round(float(start) * 100), round((float(start) + float(length)) * 100))
    }


def assert_whole(station):
    """Turns and voice ids are as they were, and so is each name that a person confirmed."""
    for labels, files in zip(("speaker", "voice", "name"), station.results(), strict=True):
        found, expected = by_frame(files), by_frame(results_in(station.folder / labels))
        if labels == "name":
            found, expected = ({row for row in rows if b"1" in row} for rows in (found, expected))
        assert found == expected != set()
    edits = station.report("fix", "list")["edits"]
    assert [edit["action"] for edit in edits] == ["enroll", "assign", "assign", "forget"]


@pytest.mark.parametrize("fixture", EVERY_FIXTURE)
def test_reading_writes_nothing(cli, tmp_path, fixture):
    station = unpacked(cli, fixture, tmp_path)
    before, clip = contents(station.archive), record(tmp_path / "clip.wav", 6, 12)
    with faulty(Fault(), station.archive, station.audio) as counted:
        status = station.report("status")
        assert (status["shows"], len(status["failed"])) == (2, 1)
        assert status["networks"] == ["embedding"] * ("network" in fixture)
        assert_whole(station)
        names = station.export("--labels", "name")
        assert by_frame(names) == by_frame(results_in(tmp_path / "name"))
        assert station.report("find", "guest")["turns"]
        assert station.report("find", "--like", clip)["turns"]
        assert station.report("voices")["voices"]
        assert station.report("repeats")["items"] == []
        assert station.index("--dry-run")["plan"]["redo"] == 0
        assert len(spkarchive.open_archive(station.archive).shows) == 2
    assert counted.changes == 0 and contents(station.archive) == before


@pytest.mark.parametrize(
    ("fixture", "with_audio"),
    [
        *((fixture, False) for fixture in EVERY_FIXTURE),
        ("format-1", True),
        ("format-1-network", True),
    ],
)
def test_an_earlier_archive_is_upgraded_whole_and_added_to(cli, tmp_path, fixture, with_audio):
    station = unpacked(cli, fixture, tmp_path)
    if with_audio:
        put_audio_back(station)
    assert station.counts() == {}
    assert json.loads((station.archive / "archive.json").read_text())["format_version"] == VERSION
    assert describe(station.stores("tables")[0])["attributes"]["format_version"] == 2
    assert_whole(station)
    verified = station.run("index", "--verify")
    assert (verified.exit_code, verified.stderr) == (0, "")

    # The erased person does not come back with other bytes of the same sound.
    file = write_start(SAMPLE / "shows/morning.opus", station.audio / "morning.wav")
    file.write_bytes(file.read_bytes() + b"junk\4\0\0\0tags")
    assert "new" not in station.counts()
    assert_whole(station)

    show = record(station.audio / "new.wav", 40, seconds=12)
    assert station.counts() == {"new": 1}
    (model,) = station.stores("models")
    cli("diarize", show, "--model", model, "-o", tmp_path / "alone")
    assert station.export()["new.rttm"] == (tmp_path / "alone/new.rttm").read_bytes() != b""


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_an_upgrade_that_is_killed_anywhere_is_finished_by_the_next_run(cli, tmp_path, stride):
    station = unpacked(cli, "format-1", tmp_path)
    original = station.archive.rename(tmp_path / "original")
    for change in count(stride // 2, stride):
        shutil.rmtree(station.archive, ignore_errors=True)
        shutil.copytree(original, station.archive)
        with (
            suppress(Killed),
            faulty(Fault("kill", change), station.archive, station.audio) as fault,
        ):
            station.run("index", station.audio)
        if not fault.struck:
            break
        assert_whole(station)
        assert station.counts() == {}
        assert_whole(station)
        assert all(show.sound for show in station.shows().values())
    assert change > 20


def test_the_present_formats_have_a_fixture(tmp_path):
    """A store's new version needs a new version of the archive: tools/make_format_fixture.py."""
    shutil.unpack_archive(FIXTURES / f"format-{VERSION}-network.zip", tmp_path)
    stores = [describe(str(store))["attributes"] for store in tmp_path.rglob("*.zarr.zip")]
    stores += [describe(str(model))["attributes"] for model in tmp_path.glob("*/models/*")]
    assert {"model", "features", "summary", "table", "ledger"} <= {s["kind"] for s in stores}
    assert all(store["format_version"] == layouts()[store["kind"]].version for store in stores)


def test_a_show_that_format_1_read_at_other_times_keeps_them(cli, tmp_path, monkeypatch):
    """Format 1 took a clock that starts late for lost audio."""
    station, lead = Station(cli, None, tmp_path), 20
    file = station.audio / "a.mka"
    file.write_bytes(remux(encode(speech(6, 12), "nut", "mp2"), "matroska", lead))
    with monkeypatch.context() as patch:
        patch.setattr(declared_length, "lost_opening", lambda _, opening, *__: opening)
        station.index()
    drop_sound_print(station, "a")
    assert station.counts() == {}
    file.write_bytes(remux(file.read_bytes(), "matroska", write_crc32="0"))
    assert station.counts() == {"retagged": 1}
    [turn] = station.report("find", "v0001", "--clips", tmp_path / "clips")["turns"]
    assert turn["start"] >= lead
    show, playback = station.shows()["a"], Playback(Labels.open(str(station.archive)))
    heard = np.concatenate(list(playback.blocks(show)))
    assert find(heard, speech(6, 12), 3)[0] == pytest.approx(lead, abs=0.1)
    part = soxr.resample(playback.stretch(show, lead - 2, lead + 8).samples[0], 32000, 16000)
    assert find(part, speech(6, 12), 3)[0] == pytest.approx(2, abs=0.1)
    station.index("--redo", "--embedding", write_network(tmp_path / "n.onnx"))
    assert station.shows()["a"].seconds == show.seconds
    assert station.report("find", "v0001")["turns"][0]["start"] >= lead
