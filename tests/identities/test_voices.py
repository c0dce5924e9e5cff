"""Linking, `voices`, `find` and `open_archive`, on the sample."""

import csv
import io
import shutil
import struct
from datetime import datetime

import numpy as np
import pytest
import soundfile
from people_helpers import Desk, samples_of, splice
from scoring_helpers import score

import spkarchive
from spkarchive.archive.broadcast import compile_pattern, time_in
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_features, read_summary


@pytest.fixture
def desk(cli, cluster, sample, archive):
    return Desk(cli, cluster, sample, archive)


@pytest.fixture(scope="module")
def nights(cli, cluster, sample, tmp_path_factory):
    """The shows one a night, each dated in another way; and the voices after each night."""
    folder = tmp_path_factory.mktemp("nights")
    desk, audio = Desk(cli, cluster, sample, folder / "archive"), folder / "audio"
    paths = [audio / "2024-03-31" / "morning.opus", audio / "02.04.24" / "evening.opus"]
    seen = []
    for path in [*paths, audio / "interview.wav"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".opus":
            shutil.copy(desk.show(path.stem), path)
        else:
            wav = splice(path, (desk.show("interview"), 0, 99)).read_bytes()
            header = (
                b"bext"
                + struct.pack("<I", 602)
                + (bytes(320) + b"2024-04-3023:59:30").ljust(602, b"\0")
            )
            size = struct.pack("<I", len(wav) - 8 + len(header))
            path.write_bytes(wav[:4] + size + wav[8:12] + header + wav[12:])
        desk.index(path)
        seen.append(desk.voices())
    desk("fix", "dates", "%d.%m.%y/")
    desk("enroll", "=John", "--voice", seen[0]["john"])
    return desk, seen


def test_a_person_has_one_voice_in_studio_and_telephone(desk, sample, tmp_path):
    desk("export", "--labels", "voice", "-o", tmp_path / "out")
    assert score("der", sample / "shows", tmp_path / "out", "--cross-show")["der"] < 0.05
    voices = desk("voices")["voices"]
    assert [voice["shows"] for voice in voices] == [3, 3, 2]
    assert voices[0]["seconds"] > voices[1]["seconds"] > voices[2]["seconds"]


def test_tonight_never_renumbers_yesterday(nights):
    seen = nights[1]
    assert len(seen[0]) == 3
    assert seen[0] == seen[1] == seen[2]


def test_a_brief_speaker_has_no_voice_and_a_label_of_their_own(desk, tmp_path):
    pieces = (desk.clip("john"), 0, 20), (desk.clip("cori"), 0, 6)
    desk.index(splice(tmp_path / "brief.wav", *pieces))
    desk("export", "--labels", "voice", "-o", tmp_path / "out")
    labels = [line.split()[7] for line in (tmp_path / "out/brief.rttm").read_text().splitlines()]
    assert list(dict.fromkeys(labels)) == [desk("voices")["voices"][0]["voice"], "brief_S02"]


def test_naming_a_voice_reaches_all_shows_and_confirms_one(nights):
    desk = nights[0]
    turns = desk.turns("=john")
    assert desk.f("john", turns) > 0.9
    assert len({turn["show"] for turn in turns if turn["confirmed"]}) == 1
    assert all((turn["confidence"] == 1) == turn["confirmed"] for turn in turns)
    assert desk.turns("=john", "--min-confidence", "1") == [t for t in turns if t["confirmed"]]
    assert [v["name"] for v in desk("voices", "--unnamed", "--limit", "1")["voices"]] == [None]


def test_shows_are_dated_by_path_pattern_and_header(nights):
    desk = nights[0]
    voice = desk("voices")["voices"][0]
    assert (voice["first"], voice["last"]) == ("2024-03-31T00:00:00", "2024-04-30T23:59:30")
    turns = desk.turns("=John")
    assert list(dict.fromkeys(t["show"] for t in turns)) == ["morning", "evening", "interview"]
    assert turns[-1]["broadcast"].startswith("2024-05-01T00:00:2")

    def shows(*flags):
        return {turn["show"] for turn in desk.turns("=John", *flags)}

    assert shows("--since", "2024-04-02", "--until", "2024-04-02") == {"evening"}
    assert shows("--path", "2024-*/m") == {"morning"}


def test_a_headers_time_outlasts_a_redo_and_the_ledger(nights, tmp_path):
    desk = nights[0].copy(tmp_path)
    shutil.rmtree(desk.archive / "voices")
    assert desk.index("--redo", "--method", "svm")["redone"] == 3
    assert desk("voices")["voices"][0]["last"] == "2024-04-30T23:59:30"


@pytest.mark.parametrize(
    ("pattern", "path", "time"),
    [
        ("%Y/*/%d%m_%H", "/a/2023/news/0512_07.mp3", datetime(2023, 12, 5, 7)),
        ("%Y/%Y%m%d", "/2023/20230102.mp3", datetime(2023, 1, 2)),
        ("%y%m%d", "/991231/000230.mp3", datetime(1999, 12, 31)),
        ("%Y.%m.%d", "/2023x01x02.mp3", None),
    ],
)
def test_patterns(pattern, path, time):
    assert time_in(path, compile_pattern(pattern)) == time


def test_airtime_adds_up(nights):
    desk = nights[0]
    turns = desk.turns("=John")
    months = {row["month"]: row for row in desk("find", "=John", "--by", "month")["airtime"]}
    in_march = sum(turn["seconds"] for turn in turns if turn["show"] == "morning")
    assert months["2024-03"]["seconds"] == pytest.approx(in_march)
    assert (months["2024-04"]["shows"], len(months)) == (2, 2)
    people = desk("find", "--by", "person")["airtime"]
    assert (people[0]["person"], people[0]["turns"], len(people)) == ("=John", len(turns), 3)
    assert len(desk("find", "--by", "show")["airtime"]) == 8


def test_csv_holds_the_same_and_no_formula(nights):
    desk = nights[0]
    rows = list(csv.DictReader(io.StringIO(desk.run("find", "=John", "--csv").stdout)))
    assert [float(row["start"]) for row in rows] == [t["start"] for t in desk.turns("=John")]
    assert {row["name"] for row in rows} == {"'=John"}


def test_a_recording_finds_its_speaker_and_leaves_no_trace(desk):
    assert desk.f("cori", desk.turns("--like", desk.clip("cori"))) > 0.9
    assert desk("fix", "list")["edits"] == []
    assert "2 speakers" in desk.refusal("find", "--like", desk.show("interview"))


def test_clips_are_the_audio_and_never_another_recordings(nights, tmp_path):
    desk = nights[0]
    [turn, *_] = desk.turns("=John", "--path", "morning", "--clips", tmp_path)
    first, last = (round(16000 * turn[edge]) for edge in ("start", "end"))
    expected = samples_of(desk.show("morning"))[first:last]
    np.testing.assert_allclose(soundfile.read(turn["clip"])[0], expected, atol=1e-3)
    shutil.copy(desk.show("evening"), turn["path"])
    report = desk("voices", "--path", "morning", "--clips", tmp_path / "more", status=3)
    assert "another recording" in report["failed"][0]["cause"]
    assert not (tmp_path / "more").exists()


def test_a_lost_ledger_gives_no_edit_another_meaning(desk):
    old = desk.voices()
    desk("fix", "ignore", max(old.values()))
    (desk.archive / "voices" / "ledger.zarr.zip").unlink()
    desk("track")
    assert len(desk.voices()) == 3
    assert not set(desk.voices().values()) & set(old.values())


def test_python_sees_what_is_stored(nights):
    desk = nights[0]
    opened, stored = spkarchive.open_archive(desk.archive), Archive(str(desk.archive))
    named = opened.turns[opened.turns.name == "=John"]
    assert sorted(named.start) == sorted(turn["start"] for turn in desk.turns("=John"))
    assert opened.shows.broadcast["evening"] == datetime(2024, 4, 2)
    show = stored.shows["evening"]
    features, speakers = opened.features("evening").features, opened.supervectors
    assert features.chunks
    assert speakers.common_supervector.chunks
    np.testing.assert_array_equal(features, read_features(stored.features_location(show)))
    np.testing.assert_allclose(
        speakers.common_supervector[(speakers.show == "evening").values],
        read_summary(stored.summary_location(show)).common.supervectors(),
        atol=1e-5,
    )
