"""Attached transcripts: search, who said what, erasure and damage."""

import json
import re
import shutil
from collections import Counter

import fsspec
import numpy as np
import pandas as pd
import pytest
import soundfile
from people_helpers import RATE, Desk, everything_in, samples_of
from scoring_helpers import validate
from station_helpers import attach, write

import spkarchive
from spkarchive.archive.attachments import read_copy
from spkarchive.archive.edits import Edit
from spkarchive.archive.transcripts import Transcripts, transcripts_in, write_transcripts
from spkarchive.core.words import NO_TURN, Words, terms, turn_of_words


def said(desk, *arguments):
    return [(turn["show"], turn["name"]) for turn in desk.turns(*arguments)]


def stored_text(desk):
    """All that any copy of any attached file holds, with the terms of the full-text indexes."""
    texts = []
    for file in desk.archive.rglob("attached/*"):
        header, data = read_copy(str(file))
        texts.append(data.decode(errors="ignore"))
        if header.kind == "transcripts":
            shows = transcripts_in(data, ["morning", "evening", "interview"])
            texts += [" ".join(words.text) for words in shows.values()]
    return " ".join(texts).lower()


def test_words_are_found_with_their_speaker_sentence_and_programme(transcribed):
    [turn] = transcribed.turns("--text", "HÀRBOUR, bridge")
    assert turn["text"].startswith("The harbour bridge will stay closed until Friday, while")
    assert (turn["name"], turn["programme"], turn["start"]) == ("ljspeech", "Early News", 7.81)
    assert said(transcribed, "cori", "--text", "ferry") == [("evening", "cori")]
    assert said(transcribed, "--text", "harbour", "--programme", "Headlines") == [
        ("evening", "ljspeech")
    ]
    assert not transcribed.turns("--text", "harb")


@pytest.mark.parametrize("text", ['"ferry', "ferry*", "-ferry", "(ferry)", "^ferry:", "ferry'--"])
def test_no_character_is_query_syntax(transcribed, text):
    assert transcribed.turns("--text", text) == transcribed.turns("--text", "ferry") != []
    assert not transcribed.turns("--text", f"{text} OR bridge")


def test_a_search_that_cannot_work_says_why(transcribed, cli, sample_archive, monkeypatch):
    monkeypatch.setattr("spkarchive.archive.transcripts.MAX_FOUND_PASSAGES", 2)
    assert "more than 2 passages" in transcribed.refusal("find", "--text", "the")
    assert "no letter or digit" in transcribed.refusal("find", "--text", "?!")
    assert "attach transcripts" in cli("find", "--text", "a", "--archive", sample_archive).stderr


def test_the_index_finds_what_a_scan_finds(tmp_path):
    """Few distinct words make phrases frequent, also across the ends of passages."""
    rng, shows = np.random.default_rng(0), {}
    for show in "ab":
        text = rng.choice(["Un", "été", "ETE.", "l'eau", "un,", "—"], 900).tolist()
        shows[show] = Words(text, *(30 * np.arange(900, dtype=np.int32) + [[0], [20]]))
    write_transcripts(str(tmp_path), "file", shows, {})
    sources = [["path", "", {"file": list(shows)}]]
    edit = Edit(action="attach", details={"kind": "transcripts", "sources": sources})
    stored = Transcripts(str(tmp_path), [edit], {})
    assert stored.words("b").text == shows["b"].text
    flat = {
        show: [(term, 30 * n) for n, word in enumerate(words.text) for term in terms(word)]
        for show, words in shows.items()
    }
    for size in (1, 2, 2, 3, 3, 4, 9, 12):
        phrase = [term for term, _ in flat["a"][rng.integers(140, 160) :][:size]]
        expected = {
            (show, own[n][1])
            for show, own in flat.items()
            for n in range(len(own))
            if [term for term, _ in own[n : n + size]] == phrase
        }
        found = stored.search(phrase, list(shows))
        assert {(show, words.start[rows.start]) for show, (words, rows) in found} == expected


def test_a_word_goes_to_the_turn_that_shares_most_time_with_it():
    rng = np.random.default_rng(1)
    words, turns = (
        rng.integers(0, 6000, (n, 1)) + rng.integers(1, most, (n, 1)) * [0, 1]
        for n, most in ((300, 80), (12, 600))
    )
    for (start, end), owner in zip(words, turn_of_words(words, turns), strict=True):
        shared = np.minimum(end, turns[:, 1]) - np.maximum(start, turns[:, 0])
        assert shared.max() < -100 if owner == NO_TURN else shared[owner] == shared.max()


@pytest.mark.parametrize(
    ("written", "sought"),
    [
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("cœur", "coeur"),
        ("ΕΚΛΟΓΈΣ", "εκλογες"),
        ("今日は選挙です", "選挙"),
    ],
)
def test_case_and_accents_do_not_count_in_any_script(written, sought):
    words = Words(["x", written], np.array([0, 10]), np.array([10, 20]))
    assert list(words.matches(terms(sought))) == [slice(1, 2)]


def test_corrections_carry_over_to_words(transcribed, tmp_path):
    desk = transcribed.copy(tmp_path)
    desk("fix", "assign", "cori", "morning", 7, 14)
    [turn] = desk.turns("cori", "--text", "engineers")
    assert turn["confirmed"]
    desk("fix", "ignore", desk.turns("--text", "crane")[0]["voice"])
    assert not desk.turns("--text", "crane")


@pytest.mark.parametrize("ignored", ["voice", "stretch"])
def test_ignored_words_do_not_go_to_the_speaker_beside_them(transcribed, tmp_path, ignored):
    desk = transcribed.copy(tmp_path)
    [caller] = desk.turns("--text", "hello and thank you")
    stretch = ("--show", "evening", "--start", 22.6, "--end", 37)
    desk("fix", "ignore", *(stretch if ignored == "stretch" else [caller["voice"]]))
    assert [turn["text"] for turn in desk.turns("--text", "hello")] == [
        "Hello, you are on the air."
    ]
    for format in ("txt", "json"):
        desk("export", "--format", format, "--labels", "name", "-o", tmp_path / "out")
        text = (tmp_path / f"out/evening.{format}").read_text()
        assert [words in text for words in ("Hello, you", "Hello, and")] == [True, False]


def test_words_where_no_speech_was_found_are_exported_without_a_label(transcribed, tmp_path):
    desk = transcribed.copy(tmp_path)
    attach(desk, "transcripts", tmp_path / "evening.ctm", "evening 1 1 0.5 tralala\n")
    desk("export", "--format", "txt", "--labels", "name", "-o", tmp_path / "out")
    assert (tmp_path / "out/evening.txt").read_text() == "[0:00:01.0] tralala\n\n"


def test_transcripts_are_paired_replaced_and_undone(transcribed, tmp_path):
    desk, folder = transcribed.copy(tmp_path), tmp_path / "new"
    segment = {"start": 20, "end": 22, "text": " Zebras <b>cross</b>."}
    write(folder / "morning.opus.json", json.dumps({"segments": [segment]}))
    write(folder / "all.ctm", "evening 1 12 0.5 giraffes\nnoon 1 1 1 lions\n")
    write(folder / "interview.srt", "1\n10:00:01,000 --> 10:00:02,000\nLate\n")
    report = attach(desk, "transcripts", folder, status=3)
    assert (report["attached"], len(report["unmatched"])) == (2, 1)
    assert "'noon'" in report["unmatched"][0]["cause"]
    assert "start at 10:00:01" in report["failed"][0]["cause"]
    assert said(desk, "--text", "zebras") == [("morning", "john")]
    assert said(desk, "--text", "giraffes") == [("evening", "john")]
    assert not desk.turns("--text", "ferry")
    assert desk.turns("--text", "vinegar")
    assert attach(desk, "transcripts", folder / "morning.opus.json")["unchanged"] == 1
    desk("export", "--format", "vtt", "--labels", "name", "-o", tmp_path / "out")
    assert "john?: Zebras &lt;b&gt;cross" in (tmp_path / "out/morning.vtt").read_text()
    desk("fix", "undo")
    assert desk.turns("--text", "ferry") == transcribed.turns("--text", "ferry")


def test_a_transcript_is_of_the_channel_that_it_was_attached_for(transcribed, tmp_path):
    desk = Desk(transcribed.cli, transcribed.cluster, transcribed.sample, tmp_path / "archive")
    both = [samples_of(desk.show(show))[: 15 * RATE] for show in ("morning", "evening")]
    soundfile.write(audio := tmp_path / "two.wav", np.transpose(both), RATE)
    cue = "1\n00:00:08,000 --> 00:00:09,000\n{}\n"
    desk.index(audio, "--channel", "1")
    attach(desk, "transcripts", left := tmp_path / "left/two.srt", cue.format("harbour"))
    desk.index(audio, "--channel", "2")
    assert "'two': the transcript was attached for another" in desk.refusal("find", "--text", "a")
    desk("export", "-o", tmp_path / "out", "--format", "srt")
    assert "harbour" not in (tmp_path / "out/two.srt").read_text()
    assert attach(desk, "transcripts", left)["attached"] == 1
    assert desk.turns("--text", "harbour")
    desk("fix", "undo")
    attach(desk, "transcripts", tmp_path / "right/two.srt", cue.format("ferry"))
    assert desk.turns("--text", "ferry")
    desk.index(audio, "--channel", "1")
    assert desk.turns("--text", "harbour")
    assert not desk.turns("--text", "ferry")


def test_exports_say_who_said_what_and_lose_no_word(transcribed, sample, tmp_path):
    lines = (sample / "transcripts/interview.srt").read_text().splitlines()
    spoken = Counter(" ".join(lines[2::4]).split())
    for format in ("srt", "txt", "json"):
        transcribed("export", "--format", format, "--labels", "name", "-o", tmp_path)
    for suffix in ("srt", "txt"):
        cues = re.findall(r"(\w+)\?: (.*)", (tmp_path / f"interview.{suffix}").read_text())
        assert Counter(" ".join(text for _, text in cues).split()) == spoken
        assert [who for who, text in cues if "vinegar" in text] == ["john"]
    validate(document := json.loads((tmp_path / "interview.json").read_bytes()), "show")
    assert Counter(" ".join(turn["text"] for turn in document["turns"]).split()) == spoken
    turn = next(turn for turn in document["turns"] if "vinegar" in turn["text"])
    assert (turn["name"], turn["attributes"]) == ("john", {"role": "reporter"})


def test_parquet_json_python_and_find_give_the_same_rows(logger, transcribed, tmp_path):
    for desk, filters in (
        (logger, {}),
        (logger, {"name": "LJ", "first_airings": True, "since": "2024-03-31T00:00:10"}),
        (transcribed, {"text": "bridge", "programme": "Open Lines"}),
    ):
        folder = tmp_path / str(len(filters))
        for format in ("parquet", "json"):
            spkarchive.export(archive=desk.archive, output=folder, format=format, **filters)
        table = pd.read_parquet(folder / "turns.parquet")
        opened = spkarchive.open_archive(desk.archive).find(**filters)
        pd.testing.assert_frame_equal(table, opened, check_dtype=False)
        assert {"broadcast_time", "programme", "voice", "name", "confidence", "repeat"} < set(table)
        rows = sorted(zip(table.show, table.start, table.repeat, strict=True))
        documents = [json.loads(file.read_bytes()) for file in folder.glob("*.json")]
        assert rows == sorted(
            (one["show"], turn["start"], turn["repeat"])
            for one in documents
            for turn in one["turns"]
        )
        if filters:
            turns = spkarchive.find(archive=desk.archive, **filters).turns
            assert rows == sorted((turn.show, turn.start, turn.repeat) for turn in turns) != []
    refusal = logger.refusal("export", "-o", tmp_path, "--programme", "Weather", status=2)
    assert "only json and parquet" in refusal


def test_forget_erases_words_and_listed_names_from_every_copy(transcribed, sample, tmp_path):
    desk = transcribed.copy(tmp_path)
    # What it replaces is kept for undo, and must be erased too.
    attach(desk, "transcripts", shutil.copytree(sample / "transcripts", tmp_path / "again"))
    theirs = ("umbrella", "bicycle", "gardeners", "cori", "forecaster")
    assert all(word in stored_text(desk) for word in theirs)
    desk("forget", "cori", "--yes")
    for kind, path in (("people", "people.csv"), ("schedule", "schedule.csv")):
        attach(desk, kind, shutil.copy(sample / path, tmp_path))
    attach(desk, "transcripts", sample / "transcripts")
    assert not [word for word in theirs if word in stored_text(desk)]
    assert not desk.turns("--text", "umbrella")
    assert said(desk, "--text", "ferry") == [("evening", "john")] * 2 + [("morning", "ljspeech")]


def test_someone_who_is_only_listed_can_be_forgotten(logger, tmp_path):
    desk = logger.copy(tmp_path)
    attach(desk, "people", tmp_path / "more.csv", "name,party\nCori,Blue\nLJ,Red\n")
    desk("forget", "cori", "--yes")
    assert [word in stored_text(desk) for word in ("cori", "blue", "green")] == [False, False, True]


@pytest.mark.parametrize("listed_first", [True, False])
def test_the_aliases_of_a_forgotten_person_are_forgotten_too(logger, tmp_path, listed_first):
    desk = logger.copy(tmp_path)
    people = "name,aliases,party\nZoe Quill,Zozo; The Chair,Teal\nBert Ames,The Chair,Plum\n"
    schedule = "title,start,length,presenter\nLate,2024-05-0{} 20:00,60,{}\n".format
    attach(desk, "schedule", tmp_path / "1.csv", schedule(1, "Zoe Quill; ZOZO; The Chair"))
    if listed_first:
        attach(desk, "people", tmp_path / "people.csv", people)
        desk("fix", "not", "Zozo", "--voice", "v0001")
    desk("forget", "Zoe Quill", "--yes")
    if not listed_first:
        attach(desk, "people", tmp_path / "people.csv", people)
    assert "zozo" not in stored_text(desk) and b"Zozo" not in everything_in(desk.archive)
    attach(desk, "schedule", tmp_path / "2.csv", schedule(2, "Zozo"))
    attach(desk, "people", tmp_path / "2.tsv", "name\taliases\nZozo\tQuilly\n")
    attach(desk, "people", tmp_path / "3.csv", "name,aliases\nDee Dunn,Zozo\nQuilly,\n")
    stored = stored_text(desk)
    assert not [word for word in ("zozo", "quill", "teal") if word in stored]
    assert all(word in stored for word in ("the chair", "plum", "dee dunn"))
    for name in ("Zozo", "QUILL, Zoé"):
        assert "was forgotten" in desk.refusal("enroll", name, "--voice", "v0001")
    [forget] = [edit for edit in desk("fix", "list")["edits"] if edit["action"] == "forget"]
    desk("fix", "undo", forget["id"])
    attach(desk, "people", tmp_path / "people.csv", people)
    assert "zozo" in stored_text(desk)


def test_forgetting_a_listed_name_erases_the_speech_that_find_gives_for_it(transcribed, tmp_path):
    desk = transcribed.copy(tmp_path)
    assert desk.turns("LJ", "--text", "engineers")
    assert desk("forget", "LJ", "--yes")["person"] == "ljspeech"
    assert not [word for word in ("engineers", "ljspeech") if word in stored_text(desk)]


def test_remove_erases_words_which_can_be_attached_again(transcribed, sample, tmp_path):
    desk = transcribed.copy(tmp_path)
    desk("remove", "interview", "--yes")
    assert "vinegar" not in stored_text(desk)
    assert desk.turns("--text", "ferry")
    desk.index(sample / "shows", "--include-removed")
    assert not desk.turns("--text", "vinegar")
    report = attach(desk, "transcripts", sample / "transcripts")
    assert (report["attached"], report["unchanged"]) == (1, 2)
    assert said(desk, "--text", "vinegar") == [("interview", "john")]


@pytest.mark.slow
def test_attaching_searching_and_exporting_on_s3(transcribed, sample, s3):
    fsspec.filesystem("s3").put(f"{transcribed.archive}/", f"{s3}/a", recursive=True)
    desk = Desk(transcribed.cli, transcribed.cluster, sample, f"{s3}/a")
    desk("fix", "undo")
    assert attach(desk, "transcripts", sample / "transcripts")["attached"] == 3
    assert desk.turns("--text", "ferry") == transcribed.turns("--text", "ferry")
    desk("export", "--format", "parquet", "-o", f"{s3}/turns.parquet")
    with fsspec.open(f"{s3}/turns.parquet") as file:
        assert len(pd.read_parquet(file)) == len(spkarchive.open_archive(desk.archive).turns)


def test_a_damaged_copy_changes_no_answer_and_is_restored(transcribed, sample, tmp_path):
    desk, expected = transcribed.copy(tmp_path), transcribed.turns("--text", "ferry")
    sound = {file: file.read_bytes() for file in desk.archive.glob("attached/*")}
    for file, content in sound.items():
        file.write_bytes(content[:60] + bytes([content[60] ^ 1]) + content[61:])
    assert desk.turns("--text", "ferry") == expected
    desk.index("--verify")
    assert {file: file.read_bytes() for file in sound} == sound
    for file in list(desk.archive.rglob("attached/*")):
        file.unlink()
    assert "missing or damaged" in desk.refusal("find", "--text", "ferry")
    for kind in ("transcripts", "people.csv", "schedule.csv"):
        assert attach(desk, kind.removesuffix(".csv"), sample / kind)["edit"]
    assert desk.turns("--text", "ferry") == expected


def test_the_schedule_suggests_names_until_they_are_given_or_denied(transcribed, archive, sample):
    desk = Desk(transcribed.cli, transcribed.cluster, sample, archive)
    voices = desk.voices()

    def proposals():
        report = attach(desk, "schedule", sample / "schedule.csv")
        return {one["name"]: one["voice"] for one in report["proposals"]}

    nothing_aired = "title,start,length,host\nNews,2001-01-01 06:00,5,john\n"
    assert not attach(desk, "schedule", archive.parent / "old.csv", nothing_aired)["proposals"]
    # Cori is listed only once, which is not enough.
    assert proposals() == {name: voices[name] for name in ("john", "ljspeech")}
    result = desk.run("find", "John")
    assert f"the schedule suggests {voices['john']}" in result.stderr
    assert desk.f("john", turns := desk.turns("John")) > 0.9
    assert not any(turn["confirmed"] for turn in turns)
    table = archive.parent / "john.parquet"
    desk("export", "--format", "parquet", "--name", "John", "-o", table)
    assert pd.read_parquet(table).start.tolist() == [turn["start"] for turn in turns]
    desk("enroll", "john", "--voice", voices["john"])
    desk("fix", "not", "ljspeech", "--voice", voices["ljspeech"])
    assert proposals() == {}


def test_two_who_always_present_together_are_told_apart_once_one_is_named(
    cli, cluster, sample, archive
):
    desk, file = Desk(cli, cluster, sample, archive), archive.parent / "pair.csv"
    rows = "".join(f"{show},0,200,Pair,john & ljspeech\n" for show in desk.truth)
    assert not attach(desk, "schedule", file, f"recording,start,end,title,hosts\n{rows}")[
        "proposals"
    ]
    voices = desk.voices()
    desk("enroll", "john", "--voice", voices["john"])
    [proposal] = attach(desk, "schedule", file)["proposals"]
    assert (proposal["name"], proposal["voice"]) == ("ljspeech", voices["ljspeech"])
