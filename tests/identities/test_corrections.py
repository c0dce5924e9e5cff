"""`fix`, on the sample."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from people_helpers import RATE, Desk, samples_of, splice

from spkarchive.archive.edits import read_edits
from spkarchive.archive.labels import Labels
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import Archive
from spkarchive.errors import UserError
from spkarchive.identities import update
from spkarchive.identities.corrections import Editor
from spkarchive.storage.lease import Lease
from spkarchive.storage.models import load_model, save_model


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
        (("assign", "S02", "morning", "5", "9"), "not a person"),
        (("not", "Nobody", "morning"), "no name"),
        (("dates", "%Y-%m"), "needs a year"),
        (("dates", "%Y_%m_%d_x"), "fits no show"),
        (("undo",), "no edit"),
    ],
)
def test_mistakes_are_named(cli, cluster, sample, sample_archive, arguments, cause):
    assert cause in Desk(cli, cluster, sample, sample_archive).refusal("fix", *arguments)


def test_a_rebuilt_catalog_gives_each_night_its_own_id_back(cli, cluster, sample, tmp_path):
    desk = Desk(cli, cluster, sample, tmp_path / "archive")
    for show, seconds in (("morning", 40), ("interview", 30), ("evening", 20)):
        splice(tmp_path / "logger" / "news.wav", (desk.show(show), 0, seconds))
        desk.index(tmp_path / "logger")
    (desk.archive / "archive.json").unlink()
    desk.index(tmp_path / "logger")
    lengths = {show.id: show.seconds for show in Archive(str(desk.archive)).shows.values()}
    assert lengths == {"news": 40, "news~2": 30, "news~3": 20}


def test_a_name_is_renamed_at_once_and_two_spellings_become_one(desk):
    desk("enroll", "Jhon", desk.clip("john"))
    before = desk.turns("Jhon")
    with Lease(str(desk.archive)):  # So that nothing is tracked.
        desk("fix", "rename", "jhon", "John")
        assert desk.turns("John") == [turn | {"name": "John"} for turn in before]
    assert "no name 'Jhon'" in desk.refusal("find", "Jhon")
    [entry] = desk("enroll", "Jhon", desk.clip("john"))["names"]  # As a nightly list would.
    assert (entry["name"], entry["added_seconds"]) == ("John", 0)
    desk("fix", "assign", "Jon", "interview", "15")
    desk("fix", "rename", "Jon", "JOHN")
    assert list(learnt(desk)) == ["John"]
    desk("fix", "undo")
    assert list(learnt(desk)) == ["John", "Jon"]


def test_an_import_confirms_only_what_changed_and_is_one_step(desk, tmp_path):
    desk("enroll", "--list", desk.sample / "targets.csv")
    for format, labels in (("audacity", "voice"), ("rttm", "name"), ("audacity", "name")):
        folder = tmp_path / format / labels
        desk("export", "--format", format, "--labels", labels, "-o", folder)
        assert desk("fix", "import", folder)["edits"] == []
    first, second, *rest = (folder / "morning.txt").read_text().splitlines()
    assert first.endswith("?")
    changed = [first.removesuffix("?"), second.rpartition("\t")[0] + "\tZoe"]
    (folder / "morning.txt").write_text("\n".join(changed + rest))
    edits = desk("fix", "import", folder)["edits"]
    assert len(edits) == 2 and not desk("fix", "import", folder)["edits"]
    sure = tmp_path / "sure"
    desk("export", "--format", "audacity", "--labels", "name", "--min-confidence", 1, "-o", sure)
    assert [(sure / f"{s}.txt").read_text().splitlines() for s in ("morning", "evening")] == [
        changed,
        [],
    ]
    assert desk("fix", "undo")["edits"] == edits
    step = re.search(r"give its id, (\w+)", desk.refusal("fix", "undo"))[1]
    assert len(desk("fix", "undo", step)["edits"]) == 3


def test_an_import_finds_a_nested_show_by_the_path_that_export_wrote(desk, tmp_path):
    for year, name in (("2024", "john"), ("2025", "cori")):
        splice(tmp_path / "radio" / year / "news.wav", (desk.clip(name), 0, 4))
    desk.index(tmp_path / "radio")
    desk("export", "--format", "audacity", "-o", tmp_path / "labels")
    (file := tmp_path / "labels/2025/news.txt").write_text("1\t3\tZoe\n")
    [edit] = desk("fix", "import", file)["edits"]
    assert edit["says"].startswith("2025/news from")
    assert "both match" in desk.refusal("fix", "import", shutil.copy(file, tmp_path))


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), UserError("the disk is full")])
def test_an_undo_that_is_stopped_does_not_advise_undoing_again(desk, monkeypatch, stop):
    editor = Editor(Labels.open(str(desk.archive)))
    for name in ("Stays", "Goes"):
        editor.assign(name, editor.select("morning", 20, 30))
    monkeypatch.setattr(update, "update_identities", Mock(side_effect=stop))
    result = desk.run("fix", "undo")
    assert result.exit_code and "Undone:" in result.stderr and "do not repeat" in result.stderr
    assert "same command" not in result.stderr
    assert [edit.name for edit in read_edits(str(desk.archive))] == ["Stays"]


def test_an_undo_that_is_stopped_while_it_deletes_does_not_advise_it_either(desk, monkeypatch):
    desk("fix", "merge", "v0001", "v0002")
    monkeypatch.setattr("spkarchive.archive.edits.remove", Mock(side_effect=KeyboardInterrupt))
    assert "fix list" in desk.refusal("fix", "undo", status=130)
    assert not read_edits(str(desk.archive))


def test_a_correction_made_twice_is_one_and_a_slip_in_a_name_is_pointed_out(desk):
    with Lease(str(desk.archive)):  # So that nothing is tracked.
        assert desk("fix", "assign", "Cori", "morning", "50")["edits"]
        assert not desk("fix", "assign", "cori?", "morning", "50")["edits"]
        assert "If you meant Cori" in desk.run("fix", "assign", "Corri", "morning", "50").stderr
        assert "is a name" in desk.refusal("fix", "ignore", "Cori")


def test_ignoring_a_named_person_says_so(desk):
    voice = desk.voices()["john"]
    desk("enroll", "John", desk.clip("john"))
    assert f"{voice} bears the name John" in desk.run("fix", "ignore", voice).stderr


def test_a_correction_applies_only_on_the_channel_that_it_was_made_on(
    cli, cluster, sample, tmp_path
):
    desk, audio = Desk(cli, cluster, sample, tmp_path / "archive"), tmp_path / "stereo.wav"
    channels = [samples_of(desk.clip(name))[: 12 * RATE] for name in ("john", "cori")]
    soundfile.write(audio, np.column_stack(channels), RATE)
    desk.index(audio, "--channel", 1)
    desk("fix", "assign", "John", "stereo", "1", "11")
    for channel, confirmed in ((2, []), (1, [(1, 11)])):
        desk.index(audio, "--channel", channel)
        assert [(t["start"], t["end"]) for t in desk.turns("John") if t["confirmed"]] == confirmed


def test_people_who_edit_at_once_lose_nothing_and_name_a_voice_once(archive):
    labels = Labels.open(str(archive))

    def name(person):
        editor = Editor(labels, by=person)
        editor.assign(person, editor.select("morning", 20, 30))
        with suppress(UserError):
            editor.name_voice(person, "v0001")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(name, "ABCD"))
    edits = read_edits(str(archive))
    assert [edit.sequence for edit in edits] == [1, 2, 3, 4, 5]
    assert sorted(edit.by for edit in edits if not edit.voices) == list("ABCD")
