"""`enroll` and `track`, on the sample."""

import csv
import shutil

import numpy as np
import pytest
import soundfile
from archive_helpers import contents
from people_helpers import RATE, Desk, samples_of, splice
from scoring_helpers import score
from tiny_network import write_network

from spkarchive.archive.clips import read_clip
from spkarchive.archive.edits import read_edits
from spkarchive.archive.matches import Matches
from spkarchive.storage.lease import Lease


@pytest.fixture
def desk(cli, cluster, sample, archive):
    return Desk(cli, cluster, sample, archive)


@pytest.fixture(scope="module")
def enrolled(cli, cluster, sample, sample_archive, tmp_path_factory):
    desk = Desk(cli, cluster, sample, sample_archive).copy(tmp_path_factory.mktemp("enrolled"))
    desk("enroll", "--list", sample / "targets.csv")
    return desk


@pytest.mark.parametrize("format", ["rttm", "etf"])
def test_a_list_of_names_is_tracked_and_exported(enrolled, sample, tmp_path, format):
    enrolled("export", "--labels", "name", "--format", format, "-o", tmp_path)
    assert (
        score("tracking", sample / "shows", tmp_path, "--targets", sample / "targets.csv")["f"]
        > 0.9
    )


def test_an_automatic_name_is_a_suggestion_and_reaches_the_telephone(enrolled):
    turns = enrolled.turns("cori")
    assert {turn["show"] for turn in turns} == {"morning", "evening"}  # She phones in the evening.
    assert all(0.5 < turn["confidence"] < 1 and not turn["confirmed"] for turn in turns)
    assert "cori?" in enrolled.run("find", "cori").stdout


def test_enrolling_and_tracking_again_change_nothing(enrolled, sample):
    before = contents(enrolled.archive)
    report = enrolled("enroll", "--list", sample / "targets.csv")
    assert [name["added_seconds"] for name in report["names"]] == [0, 0, 0]
    enrolled("track")
    assert contents(enrolled.archive) == before


def test_strangers_get_no_name(desk, tmp_path):
    desk("enroll", "Élise van Dyke", desk.clip("ljspeech"))
    assert desk.f("ljspeech", desk.turns("élise_VAN dyke")) > 0.9
    desk("export", "--labels", "name", "-o", tmp_path / "named")
    lines = (tmp_path / "named" / "interview.rttm").read_text(encoding="utf-8").splitlines()
    assert [line.split()[7] for line in lines] == ["Élise_van_Dyke"] * 4


def test_names_come_before_shows_or_after_their_audio_is_gone(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "new")
    audio = shutil.copytree(sample / "shows", tmp_path / "audio")
    desk("enroll", "john", shutil.copy(desk.clip("john"), tmp_path))
    (tmp_path / "john.opus").unlink()
    desk.index(audio, "--no-features")
    shutil.rmtree(audio)
    assert desk.f("john", desk.turns("john")) > 0.9
    desk("enroll", "cori", desk.clip("cori"))
    assert desk.f("cori", desk.turns("cori")) > 0.9
    desk("enroll", "LJ", "--voice", desk.voices()["ljspeech"])
    assert Matches.read(str(desk.archive), voiceprints=True).voiceprints[-1].seconds() > 20
    assert "keeps no features" in desk.refusal("track", "--unit", "bic")


def test_more_audio_refines_a_name(desk):
    def seconds():
        return Matches.read(str(desk.archive), voiceprints=True).voiceprints[0].seconds()

    desk("enroll", "john", desk.show("morning"), "--start", "0:20", "--end", "36")
    first = seconds()
    added = desk("enroll", "John", desk.clip("john"))["names"][0]
    assert added["name"] == "john"
    assert 12 < first <= 16
    assert seconds() == pytest.approx(first + added["added_seconds"], abs=0.2)


def test_too_little_speech_is_refused_with_the_amount(desk, tmp_path):
    message = desk.refusal("enroll", "john", desk.clip("john"), "--end", "5")
    assert 3 < float(message.split("only ")[1].split(" s")[0]) <= 5
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000 * 12), 16000)
    assert "0.0 s of speech" in desk.refusal("enroll", "john", tmp_path / "silence.wav")
    assert "0.0 s of speech" in desk.refusal("enroll", "john", desk.clip("john"), "--start", "900")
    assert not read_edits(str(desk.archive))


def test_a_whistle_is_taken_out_of_enrolled_speech_as_it_is_out_of_shows(desk, tmp_path):
    speech = samples_of(desk.clip("john"))[: 15 * RATE]
    whistle = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(len(speech)) / RATE)
    soundfile.write(tmp_path / "whistle.wav", speech + whistle, RATE, "FLOAT")
    desk("enroll", "john", tmp_path / "whistle.wav")
    assert desk.f("john", desk.turns("john")) > 0.9


def test_a_second_speaker_is_left_out(desk, tmp_path):
    clip = splice(tmp_path / "two.wav", (desk.clip("cori"), 0, 8), (desk.clip("john"), 0, 30))
    [name] = desk("enroll", "john", clip)["names"]
    assert 6 < name["left_out_seconds"] < 9
    assert 25 < name["added_seconds"] < 31


def test_a_clip_of_two_is_refused_until_the_person_is_known(desk, tmp_path):
    clip = splice(tmp_path / "two.wav", (desk.clip("cori"), 0, 18), (desk.clip("john"), 0, 14))
    assert "2 speakers" in desk.refusal("enroll", "john", clip)
    desk("enroll", "john", desk.clip("john"), "--start", "15")
    [name] = desk("enroll", "john", clip)["names"]
    assert name["added_seconds"] < 15 < name["left_out_seconds"]


def test_someone_else_is_refused_unless_forced(enrolled, tmp_path):
    desk = enrolled.copy(tmp_path)
    assert "does not sound like" in desk.refusal("enroll", "john", desk.clip("cori"))
    assert desk("enroll", "john", desk.clip("cori"), "--force")["names"][0]["added_seconds"] > 20


def test_a_bad_row_fails_alone(desk, tmp_path):
    (tmp_path / "list.csv").write_text(
        f"speaker,audio,start,end\njohn,{desk.clip('john')},0,8\njohn,{desk.clip('john')},8,16\n"
        f"gone,missing.wav,,\nv12,{desk.clip('cori')},0,12\n"
    )
    report = desk("enroll", "--list", tmp_path / "list.csv", "--cluster", desk.cluster, status=3)
    assert [name["name"] for name in report["names"]] == ["john"]
    assert report["failed"][0]["path"] == str(tmp_path / "missing.wav")
    assert "voice id" in report["failed"][1]["cause"]


@pytest.mark.parametrize("indexed", [True, False])
def test_references_enrol_their_speakers(desk, tmp_path, indexed):
    reference = (desk.sample / "shows" / "morning.rttm").read_text()
    (tmp_path / "notes").mkdir()
    if not indexed:
        reference = reference.replace("morning", "other")
        shutil.copy(desk.show("morning"), tmp_path / "notes" / "other.opus")
    (tmp_path / "notes" / "all.rttm").write_text(reference)
    (tmp_path / "some.csv").write_text("speaker\nJohn\ncori\n")
    report = desk("enroll", "--reference", tmp_path / "notes", "--targets", tmp_path / "some.csv")
    assert [name["name"] for name in report["names"]] == ["cori", "John"]
    assert desk.f("john", desk.turns("john")) > 0.9


def test_a_reference_enrols_no_numbered_speaker_and_no_suggestion(desk, tmp_path):
    (tmp_path / "morning.txt").write_text("5\t19\tS01\n20\t36\tSPEAKER_01\n47\t61\tCori?\n")
    message = desk.refusal("enroll", "--reference", tmp_path / "morning.txt")
    assert "'Cori?', 'S01', 'SPEAKER_01'" in message and not read_edits(str(desk.archive))


def test_a_reference_says_whom_it_does_not_enrol(desk, tmp_path):
    rows = [(5, 14, "Lynn", "1"), (8, 2, "Brief", "<NA>"), (47, 14, "Cori", "0.99")]
    lines = ("SPEAKER morning 1 {} {} <NA> <NA> {} {}\n".format(*row) for row in rows)
    (tmp_path / "morning.rttm").write_text("".join(lines))
    warnings = desk.run("enroll", "--reference", tmp_path / "morning.rttm").stderr
    assert "'Cori?'" in warnings and "never alone: 'Brief'" in warnings
    assert [edit.name for edit in read_edits(str(desk.archive))] == ["Lynn"]


def test_a_table_of_voices_is_filled_in_and_confirms_only_the_samples(desk, tmp_path):
    rows = list(csv.DictReader(desk.run("voices", "--csv").stdout.splitlines()))
    voice = next(v for v in desk("voices")["voices"] if v["voice"] == desk.voices()["john"])
    with (tmp_path / "filled.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(r | {"name": "Zoé" * (r["voice"] == voice["voice"])} for r in rows)
    desk("export", "--labels", "voice", "-o", tmp_path / "before")
    desk("enroll", "--list", tmp_path / "filled.csv")
    desk("export", "--labels", "voice", "-o", tmp_path / "after")
    assert contents(tmp_path / "after") == contents(tmp_path / "before")  # No turn is cut.
    turns = desk.turns("Zoé")
    assert desk.f("john", turns) > 0.9
    assert {(t["show"], t["start"], t["end"]) for t in turns if t["confirmed"]} == {
        (sample["show"], sample["start"], sample["end"]) for sample in voice["samples"]
    }


@pytest.mark.parametrize(
    "flags",
    [
        ("--method", "svm"),
        ("--method", "gmm", "--unit", "segments"),
        pytest.param(("--unit", "bic", "--scoring", "frames"), marks=pytest.mark.slow),
    ],
)
def test_the_papers_other_ways_of_tracking(enrolled, tmp_path, flags):
    desk = enrolled.copy(tmp_path)
    usual = desk.turns("john")
    report = desk("track", *flags, *(("--cluster", desk.cluster) if "frames" in flags else ()))
    assert flags[-1] in report.values()
    assert desk.f("john", desk.turns("john")) > 0.8
    desk("track", "--reset")
    assert desk.turns("john") == usual


def test_later_runs_keep_to_the_last_threshold(enrolled, tmp_path):
    desk = enrolled.copy(tmp_path)
    assert desk("track", "--threshold", "50")["names"][0]["shows"] == 0
    assert desk("track")["threshold"] == 50
    assert desk("enroll", "again", desk.clip("john"))["names"][0]["shows"] == 0


def test_enrolling_during_a_run_is_tracked_by_the_next(desk):
    with Lease(str(desk.archive)):
        assert not desk("enroll", "john", desk.clip("john"))["tracked"]
    assert not desk.turns("john")
    desk.index(desk.sample / "shows")
    assert desk.f("john", desk.turns("john")) > 0.9


def test_damaged_matches_are_made_again(enrolled, tmp_path):
    desk = enrolled.copy(tmp_path)
    for matches in desk.archive.rglob("matches.zarr.zip"):
        matches.write_bytes(b"PK")
    assert "spkarchive track" in desk.refusal("find", "john")
    desk("track")
    assert desk.turns("john") == enrolled.turns("john")


@pytest.mark.slow
def test_a_new_network_embeds_the_clips_that_are_left(desk, tmp_path):
    gone = shutil.copy(desk.clip("cori"), tmp_path / "gone.opus")
    desk("enroll", "cori", gone)
    desk("enroll", "john", desk.clip("john"))
    gone.unlink()
    network = write_network(tmp_path / "tiny.onnx")
    result = desk.run("index", "--redo", "--embedding", network, "--cluster", desk.cluster)
    assert f"{gone} is no longer there" in result.stderr

    def embeddings():
        return [v.embedding for v in Matches.read(str(desk.archive), voiceprints=True).voiceprints]

    assert [embedding is None for embedding in embeddings()] == [True, False]
    desk("enroll", "cori", desk.clip("cori"))
    edits = read_edits(str(desk.archive))
    assert [edit.name for edit in edits] == ["john", "cori"]  # The same speech is not there twice.
    for edit, embedding in zip(edits, embeddings(), strict=True):
        heard = np.diff(read_clip(str(desk.archive), edit).excerpts).sum()
        assert 20 < heard < 40
        assert heard / 2 < np.linalg.norm(embedding) <= heard
    assert desk.turns("--like", desk.clip("john"))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("enroll", "john"), 2, "give one of"),
        (("enroll", " ", "a.wav"), 2, "empty"),
        (("enroll", "a\x1b[2J", "a.wav"), 2, "control"),
        (("enroll", "john", "a.wav", "b.wav", "--start", "3"), 2, "one recording"),
        (("enroll", "john", "--voice", "v0099"), 1, "no voice"),
        (("enroll", "john", "missing.wav"), 1, "missing.wav"),
        (("find", "jhon"), 1, "did you mean 'john'"),
        (("export", "-o", "x", "--format", "zarr", "--labels", "name"), 2, "csv"),
    ],
)
def test_mistakes_are_named(enrolled, arguments, status, cause):
    assert cause in " ".join(enrolled.refusal(*arguments, status=status).replace("│", "").split())
