"""Linking, tracking and `voices`, on the sample."""

import csv
import io
import shutil
import struct

import numpy as np
import pytest
import soundfile
from people_helpers import Desk, samples_of, splice
from scoring_helpers import score

import spkarchive
from spkarchive.archive.edits import Span
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import UNLINKED
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_features, read_summary
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool
from spkarchive.core.recognition import search
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.hashing import hamming_similarity
from spkarchive.identities import tracking
from spkarchive.identities.corrections import Editor
from spkarchive.identities.update import update_identities, writer_of
from spkarchive.progress import SILENT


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


def test_a_brief_speaker_may_join_a_voice_but_starts_none(desk, tmp_path):
    voices, noise = desk.voices(), np.random.default_rng(0).normal(0, 1e-3, 16000)
    soundfile.write(pause := tmp_path / "pause.wav", noise, 16000)
    pieces = (desk.clip("john"), 0, 20), (pause, 0, 1), (desk.clip("cori"), 0, 8)
    brief = splice(tmp_path / "brief.wav", *pieces)
    alone = Desk(desk.cli, desk.cluster, desk.sample, tmp_path / "alone")
    for one, expected in (
        (desk, [voices["john"], voices["cori"]]),
        (alone, ["v0001", "brief_S02"]),
    ):
        one.index(brief)
        one("export", "--labels", "voice", "-o", out := tmp_path / f"{one.archive.name}.out")
        labels = [line.split()[7] for line in (out / "brief.rttm").read_text().splitlines()]
        assert list(dict.fromkeys(labels)) == expected


def test_samples_are_one_person_from_different_shows_and_all_that_is_confirmed(nights):
    desk = nights[0]
    voices = desk("voices")["voices"]
    for voice in voices:
        assert len({sample["show"] for sample in voice["samples"]}) == voice["shows"]
        speaking = {
            turn.speaker
            for sample in voice["samples"]
            for turn in desk.truth[sample["show"]].turns
            if turn.start < sample["end"] and turn.end > sample["start"]
        }
        assert len(speaking) == 1
        assert voice["gender"] == ("male" if speaking == {"john"} else "female")
    turns, john = desk.turns("=john"), next(v for v in voices if v["confirmed"])
    assert desk.f("john", turns) > 0.9
    assert sorted((t["show"], t["start"], t["end"]) for t in turns if t["confirmed"]) == sorted(
        (s["show"], s["start"], s["end"]) for s in john["samples"]
    )
    assert all((turn["confidence"] == 1) == turn["confirmed"] for turn in turns)
    assert [v["name"] for v in desk("voices", "--unnamed", "--limit", "1")["voices"]] == [None]


def test_a_voice_has_the_dates_of_its_shows(nights):
    voice = nights[0]("voices")["voices"][0]
    assert (voice["first"][:10], voice["last"]) == ("2024-03-31", "2024-04-30T23:59:30")


def test_clips_are_the_samples(nights, tmp_path):
    desk = nights[0]
    [voice] = desk("voices", "--limit", "1", "--clips", tmp_path)["voices"]
    assert voice["clip"] == str(tmp_path / f"{voice['voice']}.wav")
    assert len(list(tmp_path.glob("*.wav"))) == 3
    for sample in voice["samples"]:
        assert soundfile.info(sample["clip"]).duration == pytest.approx(
            sample["end"] - sample["start"], abs=0.01
        )


def test_a_table_given_back_confirms_only_what_was_typed_or_ticked(desk, tmp_path):
    voices = desk.voices()
    for name in ("john", "cori"):
        desk("enroll", name, desk.clip(name))
    rows = {r["voice"]: r for r in csv.DictReader(io.StringIO(desk.run("voices", "--csv").stdout))}
    assert rows[voices["cori"]]["name"] == "cori"
    rows[voices["ljspeech"]]["name"], rows[voices["john"]]["confirmed"] = "Linda", "TRUE"
    with (filled := tmp_path / "filled.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[voices["john"]])
        writer.writeheader()
        writer.writerows(rows.values())
    desk("enroll", "--list", filled)
    confirmed = {voice["name"]: voice["confirmed"] for voice in desk("voices")["voices"]}
    assert confirmed == {"john": True, "Linda": True, "cori": False}


def test_two_names_for_one_person_are_in_doubt(desk):
    desk("enroll", "john", desk.clip("john"), "--end", "15")
    assert min(turn["confidence"] for turn in desk.turns("john")) > 0.9
    desk("enroll", "twin", desk.clip("john"), "--start", "15")
    doubts = desk("voices")["doubts"]["suggestions"]
    assert {doubt["voice"] for doubt in doubts} == {desk.voices()["john"]}
    assert min(doubt["confidence"] for doubt in doubts) < 0.9
    stakes = [doubt["seconds_at_stake"] for doubt in doubts]
    assert stakes == sorted(stakes, reverse=True)
    assert doubts[0]["name"] in desk.run("voices", "--doubts").stdout


def test_a_speakers_purity_still_counts_after_another_name_is_enrolled(desk, monkeypatch):
    monkeypatch.setattr("spkarchive.core.recognition.search.purity", lambda *_: 0.6)
    for name in ("john", "cori"):
        desk("enroll", name, desk.clip(name))
        assert 0.55 < max(turn["confidence"] for turn in desk.turns("john")) < 0.6


def test_voices_that_were_nearly_joined_are_listed_until_they_are_merged(desk):
    ledger = Labels.open(str(desk.archive)).ledger
    ledger.rival[:], ledger.rival_confidence[:] = 1, np.where(ledger.voice == 3, 0.4, 0.01)
    ledger.write(str(desk.archive))
    report = desk("voices")
    least = min(v["seconds"] for v in report["voices"] if v["voice"] != "v0002")
    [pair] = report["doubts"]["pairs"]
    assert (pair["voice"], pair["other"]) == ("v0001", "v0003")
    assert pair["seconds_at_stake"] == pytest.approx(0.4 * least, abs=0.01)
    desk("fix", "merge", "v0001", "v0003")
    assert not desk("voices")["doubts"]["pairs"]


def test_a_speaker_who_is_split_hands_the_voice_to_one(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    desk.index(desk.show("morning"), "--speakers", "1")
    start, end = 20, 36  # John speaks, though not most.
    Editor(Labels.open(str(desk.archive))).name_voice(
        "john", "v0001", [Span("morning", 100 * start, 100 * end)]
    )
    desk.index(desk.show("morning"), "--speakers", "3")
    voices = desk.voices()
    assert (voices["john"], len(set(voices.values()))) == ("v0001", 3)
    assert {desk.speaker_at(t["show"], t["start"], t["end"]) for t in desk.turns("john")} == {
        "john"
    }


def test_another_channel_inherits_nothing(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    sides = [samples_of(desk.clip(name))[: 20 * 16000] for name in ("john", "cori")]
    soundfile.write(stereo := tmp_path / "stereo.wav", np.transpose(sides), 16000)
    desk.index(stereo, "--channel", "1")
    desk("enroll", "john", "--voice", "v0001")
    desk.index(stereo, "--channel", "2")
    assert [(v["voice"], v["name"]) for v in desk("voices")["voices"]] == [("v0002", None)]


def test_track_keeps_its_settings_until_told_otherwise(desk):
    def settings(*flags):
        report = desk("track", *flags)
        return report["method"], report["threshold"]

    default = settings()
    assert settings("--threshold", "0.9", "--method", "svm") == settings() == ("svm", 0.9)
    assert settings("--threshold", "0.8") == ("svm", 0.8)
    assert settings("--method", "gmm")[1] < 0.5
    assert settings("--reset") == default


def test_workers_link_and_track_as_the_driver_does(desk, cluster, tmp_path, monkeypatch):
    desk("enroll", "cori", desk.clip("cori"))
    root = str(desk.archive)
    before = Labels.open(root)
    ledger = Labels.open(root).ledger
    ledger.voice[:], ledger.next_voice[0] = UNLINKED, 1
    ledger.write(root)
    for matches in desk.archive.rglob("matches.zarr.zip"):
        matches.unlink()
    monkeypatch.setattr(tracking, "MIN_CLUSTER_TASKS", 1)
    monkeypatch.setattr(Backend, "compare", None)  # So the driver cannot score.
    with writer_of(root) as archive, open_pool(ClusterOptions(cluster=cluster)) as pool:
        update_identities(archive, pool, SILENT)
    after = Labels.open(root)
    assert len(before.matches.found)
    np.testing.assert_equal(vars(after.turns), vars(before.turns))


def test_an_exact_search_adds_what_the_shortlist_missed(desk, monkeypatch):
    def furthest_first(*arguments):
        return -hamming_similarity(*arguments)

    monkeypatch.setattr(search, "ROUND", 1)
    monkeypatch.setattr(search, "hamming_similarity", furthest_first)
    desk("enroll", "john", desk.clip("john"))
    labels = Labels.open(str(desk.archive))
    assert not (labels.turns.name == 0).any()
    turns = tracking.with_exact_matches(labels, 0, SILENT).turns
    assert set(turns.voice[turns.name == 0]) == {int(desk.voices()["john"][1:])}
    assert len(set(turns.show[turns.name == 0])) == 3


def test_a_recording_finds_its_speaker_and_leaves_no_trace(desk):
    assert desk.f("cori", desk.turns("--like", desk.clip("cori"))) > 0.9
    assert desk("fix", "list")["edits"] == []
    assert "2 speakers" in desk.refusal("find", "--like", desk.show("interview"))


def test_python_sees_what_is_stored(nights):
    desk = nights[0]
    opened, stored = spkarchive.open_archive(desk.archive), Archive(str(desk.archive))
    named = opened.turns[opened.turns.name == "=John"]
    assert sorted(named.start) == sorted(turn["start"] for turn in desk.turns("=John"))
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
