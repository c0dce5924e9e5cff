"""`forget`, on the sample."""

import shutil
from itertools import product
from unittest.mock import Mock

import fsspec
import numpy as np
import pandas as pd
import pytest
from archive_helpers import contents
from people_helpers import Desk, everything_in, splice
from tiny_network import write_network
from typer.testing import CliRunner

import spkarchive
from spkarchive.archive.clips import read_clip
from spkarchive.archive.edits import read_edits
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import SUMMARY, read_features
from spkarchive.cli.app import app
from spkarchive.core.recognition.search import Hits
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.identities import tracking, update
from spkarchive.identities.forgetting import mentions
from spkarchive.indexing.session import Session
from spkarchive.station.proposals import Proposal
from spkarchive.storage.lease import Lease
from spkarchive.storage.zarr_store import load_store


@pytest.fixture
def desk(cli, cluster, sample, archive):
    return Desk(cli, cluster, sample, archive)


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
        assert "Nothing was erased" in result.stderr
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


@pytest.mark.slow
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
    for format, labels in product(("rttm", "mdtm", "audacity"), ("speaker", "voice", "name")):
        folder = tmp_path / format / labels
        desk("export", "--format", format, "--labels", labels, "-o", folder)
        assert {(0, 20), (8, 10)} <= {turn[:2] for turn in read_annotations(folder)["talk"].turns}
    desk("export", "--format", "csv", "-o", tmp_path / "csv")
    for table in (
        pd.read_csv(tmp_path / "csv/talk.csv"),
        spkarchive.open_archive(desk.archive).turns,
    ):
        assert (table["end"] - table["start"]).groupby(table["name"]).sum().to_dict() == {
            "John": 20,
            "Linda": 17,
        }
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


def test_a_voice_id_also_forgets_the_name_that_it_shows(desk):
    desk("enroll", "Zak", desk.clip("john"))
    desk("fix", "rename", "Zak", "Zacharias Quill")
    clip = read_clip(str(desk.archive), read_edits(str(desk.archive))[0]).speech[200].tobytes()
    log = next((desk.archive / "logs").iterdir())
    log.write_text("read 'quill-zacharias.mp3'\nread 'news.mp3'\n")
    assert desk("forget", desk.voices()["john"], "--yes")["person"] == "Zacharias Quill"
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in (b"Zacharias", b'"Zak"', b"quill", clip))
    assert "news.mp3" in log.read_text()


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("Al", ["al.mp3", "AL2024.mp3", "WithAlAgain.mp3"]),
        ("In Ho", ["ho_in.mp3", "newsinho.mp3", "hoin.mp3"]),
        ("Al Quill", ["newsquillal.mp3"]),
        ("李", ["采访李.mp3"]),
    ],
)
def test_a_short_name_is_found_in_paths_but_not_within_any_word(name, paths):
    line = "2027-01-04 01:00:00,1 INFO spkarchive.indexing.session: 'shows/local/{}': 9 s"
    assert all(mentions(line.format(path), name) for path in paths)
    assert not mentions(line.format("news.mp3"), name)


def test_forget_erases_just_what_its_preview_showed(desk):
    with Lease(str(desk.archive)):  # So that the name is not tracked.
        desk("fix", "assign", "John", "interview", "15")
    preview = desk("forget", "John", "--dry-run")
    assert preview["shows"] == ["evening", "interview", "morning"]
    desk("fix", "assign", "John", "morning", "6", "9")
    assert "changed since the preview" in desk.refusal(
        "forget", "John", "--yes", "--plan", preview["plan"]
    )
    desk("fix", "undo")
    assert desk("forget", "John", "--yes") == preview | {"erased": True}


def test_the_next_index_finishes_a_forget_that_only_wrote_its_tombstone(desk, monkeypatch):
    desk("enroll", "Zacharias", desk.clip("john"))
    desk.index(desk.sample / "shows")
    traces = [*traces_of(desk, "john"), b"Zacharias"]
    with monkeypatch.context() as patch:
        patch.setattr(update, "erase_forgotten", Mock(side_effect=[None, UserError("stopped")]))
        assert "stopped" in desk.refusal("forget", "Zacharias", "--yes")
    assert "no name" in desk.refusal("find", "Zacharias")
    desk.index(desk.sample / "shows")
    stored = everything_in(desk.archive)
    assert not any(trace in stored for trace in traces)


def test_a_show_that_a_killed_run_left_uncatalogued_is_erased_too(desk, tmp_path, monkeypatch):
    desk("enroll", "John", desk.clip("john"))
    audio = splice(tmp_path / "late.wav", (desk.clip("john"), 0, 14), (desk.clip("cori"), 0, 14))
    with monkeypatch.context() as patch:  # As a kill would, once the worker has written.
        patch.setattr(Session, "record", Mock(side_effect=UserError("stopped")))
        assert "stopped" in desk.refusal("index", audio, "--cluster", desk.cluster)
    preview = desk("forget", "John", "--dry-run")
    assert "late" in preview["shows"]
    assert desk("forget", "John", "--yes") == preview | {"erased": True}
    desk.index(audio)
    assert not desk.turns("--like", desk.clip("john"))
    assert "late" in {turn["show"] for turn in desk.turns("--like", desk.clip("cori"))}


def test_forget_searches_the_speakers_that_tracking_passed_over(desk, monkeypatch):
    with monkeypatch.context() as patch:  # As the shortlist of a large archive may.
        patch.setattr(tracking, "search", lambda *_, **__: Hits.joined([]))
        desk("enroll", "John", desk.clip("john"))
    assert not desk.turns("John")
    assert desk("forget", "John", "--yes")["shows"] == ["evening", "interview", "morning"]


def test_a_repeat_trains_no_name_and_is_erased_though_its_show_had_no_fingerprint(
    cli, cluster, sample, tmp_path
):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    advert = desk.clip("cori"), 1, 13

    def air(n):
        desk.index(splice(tmp_path / f"{n}.wav", (desk.clip("john"), 8 * n, 8 * n + 4), advert))

    air(0)
    air(1)
    desk("fix", "assign", "Cori", "1", "4", "16")
    assert {turn["show"] for turn in desk.turns("Cori") if turn["confirmed"]} == {"0", "1"}
    assert 9 < Matches.read(str(desk.archive), voiceprints=True).voiceprints[0].seconds() < 13
    for folder in ("fingerprints", "repeats", "spare/repeats"):  # As in format 1.
        shutil.rmtree(desk.archive / folder)
    desk("forget", "Cori", "--yes")
    air(2)
    assert not desk.turns("--like", desk.clip("cori"))


@pytest.mark.parametrize("by_voice", [False, True])
def test_a_voice_and_the_name_that_a_schedule_suggests_for_it_go_together(
    desk, tmp_path, monkeypatch, by_voice
):
    (people := tmp_path / "people.csv").write_text("name,party\nZoe Quill,Red\nAnn,Blue\n")
    desk("attach", "people", people)
    voice = desk.voices()["cori"]
    proposals = {int(voice[1:]): Proposal("Zoe Quill", 2, 2)}
    monkeypatch.setattr("spkarchive.commands.forget.proposed_names", lambda _: proposals)
    report = desk("forget", voice if by_voice else "zoe quill", "--yes")
    assert (report["voices"], report["listed"]) == ([voice], True)
    stored = everything_in(desk.archive)
    assert b"Quill" not in stored and b"Ann" in stored
    (labels := tmp_path / "morning.txt").write_text("47\t60\tZoe Quill\n20\t30\tJohn\n")
    assert len(desk("fix", "import", labels)["edits"]) == 1
