"""`fix` and `forget`, on the sample."""

import gzip
import io
import shutil
import zipfile
from dataclasses import replace

import fsspec
import numpy as np
import pytest
from archive_helpers import contents
from people_helpers import Desk, splice
from tiny_network import write_network
from typer.testing import CliRunner

import spkarchive
from spkarchive.archive.clips import read_clip
from spkarchive.archive.edits import read_edits
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import SUMMARY, read_features
from spkarchive.cli.app import app
from spkarchive.errors import UserError
from spkarchive.identities import update
from spkarchive.indexing.session import Session
from spkarchive.storage.lease import Lease
from spkarchive.storage.models import load_model, save_model
from spkarchive.storage.zarr_store import load_store


@pytest.fixture
def desk(cli, cluster, sample, archive):
    return Desk(cli, cluster, sample, archive)


def learnt(desk):
    matches = Matches.read(str(desk.archive), voiceprints=True)
    return {name: v.seconds() for name, v in zip(matches.name, matches.voiceprints, strict=True)}


def test_a_merged_id_resolves_and_a_merge_is_undone(desk):
    before, voices = desk("voices"), desk.voices()
    kept, gone = sorted([voices["cori"], voices["ljspeech"]])
    desk("fix", "merge", gone, kept)
    assert desk("voices")["total"] == 2
    assert {turn["voice"] for turn in desk.turns(gone)} == {kept}
    assert "not one already" in desk.refusal("fix", "merge", gone, kept)
    desk("fix", "undo")
    assert desk("voices") == before


def test_an_assigned_span_is_confirmed_and_alone_trains_the_name(desk):
    desk("fix", "assign", "John", "morning", "20", "0:35.5")
    turns = desk.turns("John")
    assert [(t["start"], t["end"]) for t in turns if t["confirmed"]] == [(20, 35.5)]
    assert desk.f("john", turns) > 0.9
    assert 12 < learnt(desk)["John"] <= 15.5
    desk("fix", "not", "John", desk.show("morning"), "30", "40")
    assert learnt(desk)["John"] <= 10
    assert [t["end"] for t in desk.turns("John") if t["confirmed"]] == [30]


def test_a_denial_takes_a_speaker_from_a_name_and_its_voice(desk):
    voice = desk.voices()["john"]
    desk("enroll", "John", "--voice", voice)
    [edit] = desk("fix", "not", "John", "evening", "10")["edits"]
    for person in ("John", voice):
        assert {turn["show"] for turn in desk.turns(person)} == {"morning", "interview"}
    assert [e["action"] for e in desk("fix", "list")["edits"]] == ["assign", "not"]
    desk("fix", "undo", edit["id"])
    assert desk.f("john", desk.turns("John")) > 0.9


def test_a_voice_is_renamed_only_on_purpose(desk):
    voices = desk.voices()
    desk("enroll", "Wrong", "--voice", voices["john"])
    desk("enroll", "Cori", "--voice", voices["cori"])
    assert "is named Wrong" in desk.refusal("enroll", "John", "--voice", voices["john"])
    assert "are named" in desk.refusal("fix", "merge", voices["john"], voices["cori"])
    desk("fix", "not", "Wrong", "--voice", voices["john"])
    desk("enroll", "John", "--voice", voices["john"])
    assert not desk.turns("Wrong")
    assert learnt(desk)["Wrong"] == 0
    assert desk.f("john", desk.turns("John")) > 0.9


def test_an_ignored_voice_stays_hidden_in_new_shows(desk, tmp_path):
    desk("fix", "ignore", desk.voices()["john"])
    desk.index(splice(tmp_path / "advert.wav", (desk.clip("john"), 0, 15)))
    assert set(desk.voices()) == {"cori", "ljspeech"}
    desk("export", "--labels", "voice", "-o", tmp_path / "out")
    assert (tmp_path / "out" / "advert.rttm").read_text() == ""


def test_audacity_labels_come_back(desk, tmp_path):
    desk("export", "--format", "audacity", "-o", tmp_path / "labels")
    file = tmp_path / "labels" / "morning.txt"
    assert "no label holds a name" in desk.refusal("fix", "import", file)
    voice = desk.voices()["john"]
    file.write_text(file.read_text().replace("S03", "Cori Samuel") + f"1\t3\t{voice}\n")
    assert len(desk("fix", "import", file.parent)["edits"]) == 2
    turns = desk.turns("Cori Samuel")
    assert desk.f("cori", turns) > 0.9
    assert all(turn["confirmed"] == (turn["show"] == "morning") for turn in turns)
    assert ("morning", 1, 3) in [(t["show"], t["start"], t["end"]) for t in desk.turns(voice)]


def test_a_correction_holds_at_once_during_a_run(desk):
    with Lease(str(desk.archive)):
        assert not desk("fix", "assign", "John", "interview", "15")["tracked"]
        assert {turn["show"] for turn in desk.turns("John")} == {"interview"}
    desk("track")
    assert desk.f("john", desk.turns("John")) > 0.9


def test_ids_names_and_corrections_outlive_a_new_model(desk, tmp_path):
    voices = desk.voices()
    desk("enroll", "Cori", desk.clip("cori"))
    desk("enroll", "John", "--voice", voices["john"])
    desk("fix", "not", "John", "evening")
    model = load_model(None)
    ubms = tuple(replace(ubm, means=ubm.means + np.float32(0.01)) for ubm in model.ubms)
    save_model(replace(model, ubms=ubms), str(tmp_path / "model.zip"))
    assert desk.index("--redo", "--model", tmp_path / "model.zip")["redone"] == 3
    assert desk.voices() == voices
    assert desk.f("cori", desk.turns("Cori")) > 0.9
    assert {turn["show"] for turn in desk.turns("John")} == {"morning", "interview"}


def test_a_voice_that_a_redo_swallows_still_resolves(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    desk.index(desk.show("interview"))
    voices = desk.voices()
    desk.index(desk.show("interview"), "--speakers", "1")
    assert {turn["voice"] for turn in desk.turns(voices["ljspeech"])} == {voices["john"]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("assign", "A", "mornin", "1", "2"), "did you mean morning"),
        (("assign", "A", "morning", "500", "600"), "ends at"),
        (("assign", "A", "morning", "9", "2"), "must come after"),
        (("assign", "A", "morning", "soon"), "not a time"),
        (("assign", "A", "morning", "1"), "no speaker is known"),
        (("not", "Nobody", "morning"), "no name"),
        (("dates", "%Y-%m"), "needs a year"),
        (("dates", "%Y_%m_%d_x"), "fits no show"),
        (("undo",), "no edit"),
    ],
)
def test_mistakes_are_named(cli, cluster, sample, sample_archive, arguments, cause):
    assert cause in Desk(cli, cluster, sample, sample_archive).refusal("fix", *arguments)


def everything_in(archive):
    """Every file's name and bytes, unpacked."""
    found = []
    for name, content in contents(archive).items():
        if name.endswith(".zip") and not name.startswith("models"):
            with zipfile.ZipFile(io.BytesIO(content)) as zipped:
                members = [zipped.read(member) for member in zipped.namelist()]
            found += [name.encode(), *members]
        elif not name.startswith("models"):
            found += [name.encode(), gzip.decompress(content) if name.endswith(".gz") else content]
    return b"\0".join(found)


def traces_of(desk, person):
    """Bytes of the person's frames, statistics and embeddings in each show."""
    archive, traces = Archive(str(desk.archive)), []
    for show in archive.shows.values():
        features = read_features(archive.features_location(show))
        arrays = load_store(archive.summary_location(show), SUMMARY)[0]
        for start, end, speaker in arrays["turns"].tolist():
            if desk.speaker_at(show.id, start / 100, end / 100) == person:
                traces += [features[t].tobytes() for t in (start + 50, (start + end) // 2)]
                for name in (
                    "matched_supervector",
                    "common_supervector",
                    "common_counts",
                    "embedding",
                ):
                    traces.append(arrays[name][speaker].tobytes()[:64])
                if "excerpt_span" in arrays:
                    middles = 5 * arrays["excerpt_span"].sum(axis=1)
                    within = arrays["excerpt_embedding"][(start < middles) & (middles < end)]
                    traces += [vector.tobytes() for vector in within]
    return [trace for trace in traces if trace]


@pytest.mark.parametrize("network", [False, True])
def test_nothing_of_a_forgotten_person_is_left_or_comes_back(desk, tmp_path, network):
    if network:
        flags = (
            "--segments",
            desk.sample / "shows",
            "--embedding",
            write_network(tmp_path / "n.onnx"),
        )
        desk.index(desk.sample / "shows", "--redo", *flags)
    name, root = "Zacharias Quill", str(desk.archive)
    desk("enroll", name, shutil.copy(desk.clip("john"), tmp_path / "clip.opus"))
    desk("enroll", "Cori", desk.clip("cori"))
    desk("fix", "assign", name, "morning", "25")
    desk("track", "--threshold", "50")  # The voice alone must lead to the rest.
    desk("enroll", name, "--voice", desk.turns(name)[0]["voice"])
    traces, others = traces_of(desk, "john"), traces_of(desk, "cori")
    traces += [name.encode(), read_clip(root, read_edits(root)[0]).speech[200].tobytes()]
    traces.append(
        Matches.read(root, voiceprints=True).voiceprints[0].statistics[4].sums[0].tobytes()
    )
    stored = everything_in(desk.archive)
    assert all(trace in stored for trace in traces)

    (mine := desk.archive / "names" / "notes.txt").touch()
    (stray := desk.archive / "names" / f"{'0' * 12}.zarr.zip").touch()
    report = desk("forget", name, "--yes")
    assert mine.exists() and not stray.exists()
    assert report["shows"] == ["evening", "interview", "morning"]
    assert str(tmp_path / "clip.opus") in report["audio"]
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in traces)
    assert all(trace in stored for trace in others)

    for folder in ("features", "summaries"):  # So that every show is decoded again.
        shutil.rmtree(desk.archive / folder)
    again = desk.index(desk.sample / "shows", *(flags[:2] if network else ()))
    assert again["redone"] == 3
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in traces)
    assert "john" not in desk.voices()
    assert "was forgotten" in desk.refusal("enroll", name.upper(), desk.clip("john"))
    assert desk.index(desk.sample / "shows")["redone"] == 0


def test_forgetting_asks_first(desk):
    voice = desk.voices()["cori"]
    before, command = contents(desk.archive), ["forget", voice, "--archive", str(desk.archive)]
    for answer in ("n\n", ""):
        result = CliRunner().invoke(app, command, input=answer)
        assert (result.exit_code, "in 2 shows" in result.stderr) == (1, True)
    assert not desk("forget", voice, "--dry-run")["erased"]
    assert not spkarchive.forget(archive=desk.archive, name=voice).erased
    assert contents(desk.archive) == before
    assert CliRunner().invoke(app, command, input="y\n").exit_code == 0
    assert set(desk.voices()) == {"john", "ljspeech"}


def test_a_speaker_who_was_partly_the_person_is_summed_up_anew(desk):
    voice = desk.voices()["john"]
    desk("fix", "assign", "Brief", "interview", "12", "18")
    desk("forget", "Brief", "--yes")
    archive = Archive(str(desk.archive))
    arrays = load_store(archive.summary_location(archive.shows["interview"]), SUMMARY)[0]
    assert not any(start < 1800 and end > 1200 for start, end, _ in arrays["turns"])
    np.testing.assert_allclose(
        arrays["common_counts"].sum(axis=1)[1] / 100, arrays["speech_seconds"][1], rtol=0.02
    )
    assert desk.f("john", desk.turns(voice)) > 0.85


def test_a_show_without_features_loses_the_statistics_instead(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    desk.index(desk.show("interview"), "--no-features")
    desk("fix", "assign", "Brief", "interview", "12", "18")
    desk("forget", "Brief", "--yes")
    counts = spkarchive.open_archive(desk.archive).supervectors.common_counts
    assert (counts.sum("gaussian") > 0).values.tolist() == [True, False]
    desk.index(desk.show("morning"))
    assert {turn["show"] for turn in desk.turns("--like", desk.clip("john"))} == {"morning"}


def test_corrections_and_forgetting_on_s3(desk, s3):
    fs = fsspec.filesystem("s3")
    fs.put(str(desk.archive), f"{s3}/archive", recursive=True)
    desk.archive = f"{s3}/archive"
    desk("fix", "assign", "John", "morning", "25")
    assert desk.f("john", desk.turns("John")) > 0.9
    desk("forget", "John", "--yes")
    assert not desk.turns("--like", desk.clip("john"))
    assert not any(
        b"John" in fs.cat(path) for path in fs.find(desk.archive) if "models" not in path
    )


def test_a_rebuilt_catalog_gives_each_night_its_own_id_back(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    for show, seconds in (("morning", 40), ("interview", 30), ("evening", 20)):
        splice(tmp_path / "logger" / "news.wav", (desk.show(show), 0, seconds))
        desk.index(tmp_path / "logger")
    (desk.archive / "archive.json").unlink()
    desk.index(tmp_path / "logger")
    lengths = {show.id: show.seconds for show in Archive(str(desk.archive)).shows.values()}
    assert lengths == {"news": 40, "news~2": 30, "news~3": 20}


def test_an_interjection_in_given_turns_takes_no_name_and_hides_nobody(
    cli, cluster, sample, tmp_path
):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    audio = splice(
        tmp_path / "talk.wav", (desk.clip("john"), 0, 20), (desk.clip("ljspeech"), 0, 15)
    )
    turns = (0, 20, "a"), (8, 2, "d"), (12.01, 0.03, "c"), (20, 15, "d")
    lines = (
        f"SPEAKER talk 1 {at} {length} <NA> <NA> {who} <NA> <NA>\n" for at, length, who in turns
    )
    (tmp_path / "talk.rttm").write_text("".join(lines))
    desk.index(audio, "--segments", tmp_path / "talk.rttm")
    desk("enroll", "John", desk.clip("john"))
    assert [(t["start"], t["end"]) for t in desk.turns("John")] == [(0, 20)]
    assert "S01 and S02 speak at" in desk.refusal("fix", "assign", "Linda", "talk", "9")
    desk("fix", "assign", "Linda", "talk", "9", "--speaker", "S02")
    assert [(t["start"], t["end"]) for t in desk.turns("Linda")] == [(8, 10), (20, 35)]
    assert [(t["start"], t["end"]) for t in desk.turns("John")] == [(0, 20)]
    desk("track", "--scoring", "frames")

    desk("forget", "John", "--yes")
    archive = Archive(str(desk.archive))
    features = read_features(archive.features_location(archive.shows["talk"]))
    assert (features[:2000] == features[0]).all()
    assert not (features[2100:] == features[0]).all()
    assert [(t["start"], t["end"]) for t in desk.turns("Linda")] == [(8, 10), (20, 35)]


@pytest.mark.parametrize("cause", ["lost stores", "lost catalog", "growth", "another channel"])
def test_forgotten_speech_is_never_written_again(
    cli, cluster, sample, tmp_path, monkeypatch, cause
):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    audio = splice(tmp_path / "interview.wav", (desk.show("interview"), 0, 50))
    desk.index(audio)
    traces, others = traces_of(desk, "john"), traces_of(desk, "ljspeech")
    desk("forget", desk.voices()["john"], "--yes")
    if cause == "growth":
        splice(audio, (desk.show("interview"), 0, 50), (desk.clip("cori"), 0, 5))
    elif cause != "another channel":
        for folder in ("features", "summaries"):
            shutil.rmtree(desk.archive / folder)
    if cause == "lost catalog":
        (desk.archive / "archive.json").unlink()
    flags = ("--channel", 1) if cause == "another channel" else ()

    def stop(*_):
        raise UserError("stopped")

    with monkeypatch.context() as patch:  # As a kill would, once the worker has written.
        patch.setattr(Session, "record", stop)
        assert "stopped" in desk.refusal("index", audio, *flags, "--cluster", cluster)
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in traces) and others[0] in stored
    desk.index(audio, *flags)
    assert "john" not in desk.voices()
    assert desk.index("--redo")["redone"] == 0


def test_a_redo_first_finishes_a_forget_that_was_stopped(desk):
    traces = traces_of(desk, "john")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(update, "erase_forgotten", lambda *_: None)
        desk("forget", desk.voices()["john"], "--yes")
    desk.index(desk.show("interview"), "--speakers", 2)
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in traces)
