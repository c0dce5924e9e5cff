"""Stores that are absent, unreadable or damaged: after a repair, all is as it was."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from archive_helpers import Station, contents, flip_a_bit, record
from tiny_network import write_network

import spkarchive
from spkarchive.archive.matches import Matches
from spkarchive.archive.repeats import REPEATS_NAME, Repeats
from spkarchive.archive.shows import read_features
from spkarchive.archive.stores import SHARED_STORES, SHOW_STORES
from spkarchive.archive.tables import TABLE
from spkarchive.storage import model_choice
from spkarchive.storage.models import BUNDLED
from spkarchive.storage.zarr_store import Store


@pytest.fixture(scope="module")
def original(cli, tmp_path_factory):
    station = Station(cli, None, tmp_path_factory.mktemp("original"))
    for name, start in (("a", 6), ("b", 47)):
        record(station.audio / f"{name}.wav", start, 14)
    station.index()
    station.report("enroll", "Ann", record(station.folder / "ann.wav", 8, 11))
    station.report("fix", "assign", "Bob", "b", 1, 8)
    station.index()
    return station, station.results()


@pytest.fixture
def station(cli, original, tmp_path):
    copy = Station(cli, None, tmp_path)
    copy.audio, copy.expected = original[0].audio, original[1]
    shutil.copytree(original[0].archive, copy.archive)
    return copy


def damage(path):
    if path.suffix == ".zip":
        flip_a_bit(path)
    else:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)


KEPT_TWICE = ["archive.json", "catalog/*", "voices/ledger*", "edits/*", "names/*", REPEATS_NAME]
COMPUTED = ["features/*/*", "fingerprints/*/*", "summaries/*/*", "tables/*"]


@pytest.mark.parametrize("pattern", KEPT_TWICE + COMPUTED)
def test_loss_and_damage_are_named_and_mended(station, pattern):
    for harm, flags in ((Path.unlink, ()), (damage, ("--verify",))):
        harm(file := min(station.archive.glob(pattern)))
        result = station.run("index", station.audio, *flags)
        assert result.exit_code == 0 and str(file) in result.stderr
    assert station.run("index", "--verify").stderr == ""
    assert station.results() == station.expected


def test_a_lost_manifest_and_catalog_are_made_again_without_a_redo(station):
    stores = contents(station.archive / "summaries")
    for copy in (station.archive, station.archive / "spare"):
        (copy / "archive.json").unlink()
        shutil.rmtree(copy / "catalog")
    for refused in (station.run("index", station.audio), station.run("status")):
        assert refused.exit_code == 1 and "archive.json is gone" in refused.stderr
    station.index("--verify")
    assert contents(station.archive / "summaries") == stores
    assert station.results() == station.expected


def test_a_lost_ledger_stops_the_run_until_the_loss_is_accepted(station):
    for ledger in station.archive.rglob("ledger*"):
        ledger.unlink()
    refused = station.run("index", station.audio)
    assert refused.exit_code == 1 and "ledger.zarr.zip does not exist" in refused.stderr
    station.index("--accept-loss")
    assert station.export() == station.expected[0]


def test_a_table_of_repeats_without_an_intact_copy_can_be_given_up(station):
    for table in station.archive.glob(f"**/{REPEATS_NAME}"):
        table.write_bytes(b"")
    assert "--accept-loss" in station.run("index", station.audio, "--verify").stderr
    station.index("--accept-loss")
    assert station.results() == station.expected
    assert Repeats.read(str(station.archive)).show == ["a", "b"]


def test_damage_to_the_list_of_edits_is_no_lost_edit(station):
    listed = (file := station.archive / "edits.txt").read_text()
    file.write_text("ab"[listed[0] == "a"] + listed[1:])
    station.index()
    assert file.read_text() == listed


def test_a_lost_model_with_a_network_is_restored_or_replaced(cli, tmp_path, monkeypatch):
    station, network = Station(cli, None, tmp_path), write_network(tmp_path / "n.onnx")
    record(station.audio / "a.wav", 6, 4)
    station.index("--embedding", network)
    monkeypatch.setattr(model_choice, "fetch_network", lambda *_: network)
    for flags, redone in (((), {}), (("--redo", "--no-networks"), {"redone": 1})):
        shutil.rmtree(station.archive / "models")
        assert station.counts("--model", BUNDLED, *flags) == redone


@pytest.mark.parametrize("before", [False, True])
def test_stores_of_a_show_with_erased_speech_are_made_again(station, before):
    """Whether they were lost `before` the erasure or after it."""
    whole = Station(station.cli, None, station.folder / "whole")
    shutil.copytree(station.archive, whole.archive)
    whole.report("forget", "Bob", "--yes")
    show = station.shows()["b"]
    features, fingerprint = (station.archive / store.name(show) for store in SHOW_STORES[:2])
    if before:
        flip_a_bit(features)
    station.report("forget", "Bob", "--yes")
    if not before:
        flip_a_bit(features)
    assert str(features) in station.run("index", station.audio, "--verify").stderr
    fingerprint.unlink()
    assert str(fingerprint) in station.run("index", station.audio, "--verify").stderr
    for folder in ("features", "fingerprints"):
        assert contents(station.archive / folder) == contents(whole.archive / folder)


def test_a_clip_without_an_intact_copy_is_named_and_can_be_restored(station):
    clips = {path: path.read_bytes() for path in station.archive.glob("**/names/*")}
    for path in clips:
        flip_a_bit(path)
    (lost,) = station.index("--verify", status=3)["newly_failed"]
    assert Path(lost["path"]) in clips
    for path, content in clips.items():
        path.write_bytes(content)
    station.index("--verify")
    assert station.results() == station.expected


def test_a_voiceprint_made_during_damage_is_made_again_after_the_repair(station):
    shutil.rmtree(station.archive / "features")
    station.report("fix", "assign", "Ann", "a", 0, 9)
    during = Matches.read(str(station.archive), voiceprints=True).voiceprints[0].seconds()
    station.index()
    assert Matches.read(str(station.archive), voiceprints=True).voiceprints[0].seconds() > during


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE])
@pytest.mark.parametrize(("call", "part"), [("stat", "ledger"), ("scandir", "summaries/")])
def test_what_cannot_be_read_is_not_taken_for_absent(station, monkeypatch, code, call, part):
    real, before = getattr(os, call), contents(station.archive / "voices")

    def failing(path, **keywords):
        if part in str(path).removeprefix(str(station.archive)):
            raise OSError(code, os.strerror(code))
        return real(path, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(os, call, failing)
        result = station.run("index", station.audio)
    assert result.exit_code == 1 and os.strerror(code) in result.stderr
    assert contents(station.archive / "voices") == before
    assert station.counts() == {}


def test_damaged_rows_of_a_table_give_no_names(station):
    (table,) = station.stores("tables")
    with Store(str(table), TABLE) as store:
        starts = [start for key, start in store.offsets().items() if "supervector/c" in key]
    with table.open("r+b") as file:
        for start in starts:
            file.seek(start)
            file.write(bytes(4000))
    for matches in station.archive.rglob("matches.zarr.zip"):
        matches.unlink()
    refused = station.run("track")
    assert refused.exit_code == 1 and f"{table} is damaged" in refused.stderr
    assert str(table) in station.run("index", station.audio).stderr
    assert station.results() == station.expected


def test_features_that_were_away_are_used_again_without_what_was_forgotten(cli, tmp_path):
    station = Station(cli, None, tmp_path)
    show = record(station.audio / "a.wav", 6, 12)
    station.index()
    station.report("fix", "assign", "Bob", "a", 6, 9)
    show.unlink()
    (file,) = station.stores("features")
    before, away = read_features(str(file)), tmp_path / "away"
    (station.archive / "features").rename(away)
    station.index(status=3)
    station.report("forget", "Bob", "--yes")
    away.rename(station.archive / "features")
    assert station.index()["failed"] == []
    assert station.report("status")["shows_with_features"] == 1
    after = read_features(str(file))
    assert (after[:500] == before[:500]).all() and (after[600:900] != before[600:900]).any(
        (1, 2)
    ).all()


def test_every_folder_that_holds_something_of_a_show_is_in_the_table_of_stores(station):
    folders = {path.name for path in station.archive.iterdir() if path.is_dir()}
    others = {"catalog", "edits", "names", "spare", "models", "logs", "lock"}
    assert folders - others <= {store.folder for store in (*SHOW_STORES, *SHARED_STORES)}


def test_lost_matches_change_neither_the_names_nor_the_threshold(archive, sample):
    spkarchive.enroll(archive=archive, name="Cori", audio=sample / "enrol/cori.opus")
    tracked = spkarchive.track(archive=archive, threshold=0.125)
    found = spkarchive.find(archive=archive, name="Cori")
    (archive / "voices/matches.zarr.zip").unlink()
    assert found.turns and spkarchive.find(archive=archive, name="Cori") == found
    assert spkarchive.track(archive=archive) == tracked
