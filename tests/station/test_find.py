"""`find` on a logger's files: times, programmes, airings, attributes and clips."""

import errno
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pytest import approx
from station_helpers import (
    EVENING,
    LOGGER_RATE,
    MORNING,
    NIGHT,
    SCHEDULE,
    TAPE,
    attach,
    sums,
    write,
)

import spkarchive
from spkarchive.exports.clips import clip_name


def test_a_programme_runs_across_two_files_and_cuts_the_turn_at_its_end(logger):
    turns = logger.turns("--programme", "night desk")
    assert {turn["show"] for turn in turns} == {NIGHT, MORNING}
    assert (turns[-1]["show"], turns[-1]["end"]) == (MORNING, 20)
    following = logger.turns("--programme", "Weather")[0]
    assert (following["start"], following["broadcast"]) == (20, "2024-03-31T00:00:20")
    assert following["voice"] == turns[-1]["voice"]
    assert "did you mean 'Weather'" in logger.refusal("find", "--programme", "Wether")


def test_every_way_of_summing_gives_the_total_of_all_turns(logger):
    turns = spkarchive.open_archive(logger.archive).turns
    for by, key in (("programme", "programme"), ("party", "value"), ("gender", "value")):
        expected = turns.groupby(turns[by].fillna("none"))["seconds"].sum().to_dict()
        found = {k or "none": seconds for k, seconds in sums(logger, key, "--by", by).items()}
        assert found == approx(expected, abs=0.05)
    for by in ("person", "show", "month"):
        assert sum(sums(logger, by, "--by", by).values()) == approx(turns.seconds.sum(), abs=0.1)
    assert "party" in logger.refusal("find", "--by", "parti")


def test_the_regulators_table_keeps_each_kind_of_speech_apart(logger, tmp_path):
    desk = logger.copy(tmp_path)
    desk("fix", "assign", "John", MORNING, 1, 5)
    desk("fix", "not", desk.turns("LJ", "--path", EVENING)[0]["voice"], EVENING, 70, 72)
    rows = {(r["speech"], r["value"]): r for r in desk("find", "--by", "party")["airtime"]}
    assert list(rows)[2:] == [("unnamed", None), ("unidentified", None)][: len(rows) - 2]
    green = rows["named", "Green"]  # By John's alias.
    assert green["confirmed_seconds"] == approx(4)
    assert green["suggested_seconds"] == approx(desk("find", "John")["seconds"] - 4)
    assert rows["unnamed", None]["seconds"] == approx(45.8, abs=6)  # Cori
    lines = desk.run("find", "--by", "party", "--csv").stdout.splitlines()
    assert lines[0] == "party,speech,seconds,confirmed_seconds,suggested_seconds,shows,turns"
    assert {"Green", "'=Red", "unnamed"} <= {line.split(",")[0] for line in lines}


def test_speech_without_voice_or_name_has_a_row(logger, tmp_path):
    desk = logger.copy(tmp_path)
    caller = next(t for t in desk.turns("--programme", "Weather") if not t["name"])
    before = sums(desk, "speech", "--by", "person").get("unidentified", 0)
    desk("fix", "not", caller["voice"], MORNING, 22, 25)
    for by in ("person", "party", "month"):
        assert sums(desk, "speech", "--by", by)["unidentified"] == approx(before + 3, abs=0.02)
    assert "unidentified" in desk.run("find", "--by", "party").stdout


def test_a_declared_gender_overrides_the_guess(logger, tmp_path):
    rows = {(r["speech"], r["value"]): r for r in logger("find", "--by", "gender")["airtime"]}
    declared, guessed = rows["named", "non-binary"], rows["named", "male"]
    assert (declared["seconds"], declared["guessed_seconds"]) == (
        logger("find", "LJ")["seconds"],
        0,
    )
    assert guessed["guessed_seconds"] == guessed["seconds"] == logger("find", "John")["seconds"]
    for format in ("csv", "rttm"):
        logger("export", "--format", format, "--labels", "name", "--gender", "-o", tmp_path)
    lines = (tmp_path / f"{NIGHT}.csv").read_text().splitlines()
    assert {line.rpartition(",")[2] for line in lines if "ljspeech" in line} == {"non-binary"}
    known = [line for line in (tmp_path / f"{NIGHT}.rttm").open() if line.startswith("SPKR-INFO")]
    assert [line.split()[6:8] for line in known] == [["adult_male", "John"]]


def test_a_listed_alias_makes_no_second_person(logger, tmp_path):
    desk = logger.copy(tmp_path)
    voice = next(v for v in desk("voices")["voices"] if v["name"] == "ljspeech")
    assert voice["gender"] == "non-binary"
    desk("enroll", "LJ", "--voice", voice["voice"])
    desk("enroll", "johnny", desk.show("interview"), "--start", "10", "--end", "25")
    desk("fix", "assign", "Johnny", TAPE, "0", "5")
    assert desk("fix", "not", "LJ", TAPE, "0", "5")["edits"][0]["says"].endswith("not ljspeech")
    assert not {"LJ", "Johnny", "johnny"} & sums(desk, "person", "--by", "person").keys()
    assert desk("fix", "rename", "John", "Johnny")["edits"][0]["says"] == "John is renamed Johnny"
    assert "has ljspeech but not Linda" in desk.run("fix", "rename", "LJ", "Linda").stderr
    both = write(tmp_path / "more.csv", "name,alias\nLinda,Johnny\n")
    assert "'Johnny', 'Linda' are enrolled apart" in desk.run("attach", "people", both).stderr


def test_a_show_that_aired_twice_counts_twice_and_either_date_finds_it(logger):
    turns = [turn for turn in logger.turns("John") if turn["show"] == NIGHT]
    first, second = turns[: len(turns) // 2], turns[len(turns) // 2 :]
    assert [turn["start"] for turn in first] == [turn["start"] for turn in second] != []
    assert {(t["repeat"], t["programme"]) for t in first} == {(False, "Night Desk")}
    assert {(t["repeat"], t["programme"]) for t in second} == {(True, "Second Hearing")}
    assert logger.turns("John", "--since", "2024-04-02") == second
    assert logger.turns("John", "--until", "2024-03-30") == first
    assert logger.turns("John", "--first-airings", "--path", NIGHT) == first


def test_a_repeated_item_is_marked_and_first_airings_leave_it_out(logger):
    turns = logger.turns("LJ", "--path", TAPE)
    repeated = [turn for turn in turns if turn["repeat"]]
    assert sum(turn["seconds"] for turn in repeated) == approx(16, abs=1.5)
    assert min(turn["start"] for turn in repeated) == approx(48.3, abs=1)
    kept = logger.turns("LJ", "--path", TAPE, "--first-airings")
    assert kept == [turn for turn in turns if not turn["repeat"]]
    assert not any(turn["repeat"] for turn in logger.turns("LJ", "--path", EVENING))


def test_a_voice_s_id_does_not_bring_back_its_ignored_items(logger, tmp_path):
    desk = logger.copy(tmp_path)
    desk("repeats", *(item["item"] for item in desk("repeats")["items"]), "--ignore")
    for voice in desk("voices")["voices"]:
        assert desk("find", voice["voice"])["seconds"] == pytest.approx(voice["seconds"])


def test_enroll_and_track_count_each_airing_and_a_list_of_voices_comes_back(logger, tmp_path):
    desk = logger.copy(tmp_path)
    desk("fix", "rename", "John", "=John")
    listed = desk.run("voices", "--csv").stdout.replace("=John,false", "=John,true")
    [enrolled] = desk("enroll", "--list", write(tmp_path / "voices.csv", listed))["names"]
    [tracked] = (name for name in desk("track")["names"] if name["name"] == "=John")
    seconds = pytest.approx(desk("find", "=John")["seconds"], abs=0.02)
    assert (enrolled["name"], enrolled["found_seconds"]) == ("=John", seconds)
    assert tracked["confirmed_seconds"] + tracked["suggested_seconds"] == seconds


def test_what_is_said_twice_is_taken_once(logger, tmp_path):
    desk = logger.copy(tmp_path)
    item = desk("repeats")["items"][0]["item"]
    for _ in range(2):
        desk("repeats", item, "--label", "advert")
    desk("fix", "undo")
    assert desk("repeats", item)["items"][0]["label"] is None
    for name in (NIGHT, "2024-04-02_120000"):
        write(tmp_path / f"words/{name}.srt", "1\n00:00:08,000 --> 00:00:09,000\nbridge\n")
    [second] = attach(desk, "transcripts", tmp_path / "words")["unmatched"]
    assert f"has the sound of {NIGHT}" in second["cause"]
    assert "it has 'Night Desk'" in desk.refusal("find", "--programme", "sport")


def test_a_pause_that_was_given_a_name_is_no_voice_in_exported_labels(logger, tmp_path):
    desk = logger.copy(tmp_path)
    desk("fix", "assign", "Anne", TAPE, "0", "5")
    desk("export", "-o", tmp_path / "labels", "--format", "audacity", "--labels", "voice")
    assert not desk("fix", "import", tmp_path / "labels")["edits"]


def test_since_and_until_take_times_and_cut_turns_there(logger):
    period = ("--since", "2024-03-30 23:59:55", "--until", "2024-03-31T00:00:03")
    turns = logger.turns("John", *period)
    assert (turns[0]["show"], turns[0]["start"]) == (NIGHT, 25)
    assert (turns[-1]["show"], turns[-1]["end"]) == (MORNING, 3)
    in_utc = ("--since", "2024-03-30T22:59:55Z", "--until", "2024-03-30T23:00:03Z")
    assert logger.turns("John", *in_utc) == turns
    widest = ("--since", "0001-01-01T00:00+14:00", "--until", "9999-12-31T23:59-12:00")
    assert logger.turns("John", *widest) == [t for t in logger.turns("John") if t["broadcast"]]
    assert "YYYY-MM-DD" in logger.refusal("find", "John", "--since", "31/03/2024", status=2)


def test_a_time_that_is_not_known_is_not_given(logger):
    turns = logger.turns("John")
    assert {t["broadcast"] for t in turns if t["show"] == EVENING} == {"2024-04-01"}
    assert {t["broadcast"] for t in turns if t["show"] == TAPE} == {None}
    for turn in (turn for turn in turns if turn["show"] == MORNING):
        aired = datetime(2024, 3, 31) + timedelta(seconds=int(turn["start"]))
        assert turn["broadcast"] == aired.isoformat()
    result = logger.run("find", "John", "--since", "2024-04-01T18:00", "--until", "2024-04-01")
    assert "2024-04-01 00" not in result.stdout
    assert EVENING in result.stdout
    assert "1 show without a broadcast time" in result.stderr


def test_limit_and_min_seconds(logger):
    turns = logger.turns("John")
    report = logger("find", "John", "--limit", 3)
    assert (report["turns"], report["more"]) == (turns[:3], True)
    assert not logger("find", "John", "--limit", len(turns))["more"]
    assert logger.turns("John", "--min-seconds", 12) == [t for t in turns if t["seconds"] >= 12]


def test_a_clip_joins_turns_across_two_files_at_the_sources_rate_and_channels(logger, tmp_path):
    turns = logger.turns("John", "--programme", "Night Desk", "--clips", tmp_path, "--margin", 1)
    [clip] = tmp_path.iterdir()
    assert {turn["clip"] for turn in turns} == {str(clip)}
    assert clip.name == f"John_2024-03-30_23-59-{30 + int(turns[0]['start'])}.wav"
    samples, rate = soundfile.read(clip, dtype="int16")
    first, second = (soundfile.read(t["path"], dtype="int16")[0] for t in (turns[0], turns[-1]))
    start, end = (round(time * rate) for time in (turns[0]["start"] - 1, turns[-1]["end"] + 1))
    expected = np.r_[first[start:], second[:end]]
    assert (rate, samples.shape[1], turns[-1]["show"]) == (LOGGER_RATE, 2, MORNING)
    assert len(samples) == approx(len(expected), abs=2)
    assert any(np.array_equal(samples[n : n + rate], expected[1 : rate + 1]) for n in range(3))
    assert any(np.array_equal(samples[-n - rate : -n], expected[-rate - 2 : -2]) for n in (1, 2, 3))


def test_a_clip_that_someone_changed_is_kept(logger, tmp_path):
    asked = ("John", "--limit", 1, "--clips", tmp_path)
    clip = Path(logger.turns(*asked)[0]["clip"])
    assert (logger.turns(*asked)[0]["clip"], list(tmp_path.iterdir())) == (str(clip), [clip])
    cut = clip.read_bytes()
    clip.write_bytes(b"trimmed")
    assert Path(logger.turns(*asked)[0]["clip"]).read_bytes() == cut
    assert clip.read_bytes() == b"trimmed"


def test_a_full_disk_is_a_message_and_leaves_no_clip(logger, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("wave.Wave_write.writeframesraw", full)
    assert ".wav: No space left" in logger.refusal("find", "John", "--clips", tmp_path)
    assert not list(tmp_path.iterdir())


def test_only_clips_need_the_audio(logger, tmp_path):
    audio = logger.archive.parent / "audio" / f"{TAPE}.wav"
    expected = logger.turns("John", "--path", TAPE)
    away = shutil.move(audio, tmp_path)
    try:
        assert logger.turns("John", "--path", TAPE) == expected
        report = logger("find", "John", "--clips", tmp_path / "clips", status=3)
    finally:
        shutil.move(away, audio)
    assert [problem["show"] for problem in report["failed"]] == [TAPE]
    assert all(bool(turn["clip"]) == (turn["show"] != TAPE) for turn in report["turns"])


@pytest.mark.parametrize("name", ["../up", "-rf", 'a:b"c*', "é" * 200])
def test_a_name_makes_a_plain_file_name(name):
    stem = clip_name(name, None, "2024/news", 3670.5)
    assert stem.endswith("_2024_news_1h01m10s")
    assert not set(stem) & set('/:"*') and stem[0] not in "-." and len(stem.encode()) < 250


def test_a_schedule_is_replaced_and_undone_and_its_odd_rows_are_named(logger, tmp_path):
    desk, file = logger.copy(tmp_path), tmp_path / "more.csv"
    before = sums(desk, "programme", "--by", "programme")
    rows = "title;start;length\nBulletin;2024-03-31 00:00:30;0:00:10\nLater;2025-01-01 10:00;30\n"
    report = attach(desk, "schedule", file, rows + "Bad;soon;30\n", status=3)
    assert [one["path"][-6:] for one in report["unmatched"] + report["failed"]] == [
        "line 3",
        "line 4",
    ]
    first = sums(desk, "programme", "--by", "programme")
    assert first["Bulletin"] + first["Weather"] == approx(before["Weather"], abs=0.05)
    assert attach(desk, "schedule", file, rows)["edit"] is None
    assert attach(desk, "schedule", file, rows.replace("Bulletin", "Flash"))["replaced"]
    assert sums(desk, "programme", "--by", "programme").keys() - before.keys() == {"Flash"}
    for expected in (first, before):
        desk("fix", "undo")
        assert sums(desk, "programme", "--by", "programme") == expected
    assert len(list(desk.archive.rglob("attached/*"))) == 2 * 2  # The first two, with spares.


def test_attaching_again_keeps_the_stations_time_zone(logger, tmp_path):
    desk, file = logger.copy(tmp_path), logger.archive.parent / "schedule.csv"
    assert attach(desk, "schedule", file)["edit"] is None
    attach(desk, "schedule", tmp_path / "other.csv", SCHEDULE, "--timezone", "Asia/Tokyo")
    assert attach(desk, "schedule", file, None, "--timezone", "Europe/Paris")["edit"]
    odd = "title,start,end\nSlip,2024-03-31 00:30,00:15\n"
    (tmp_path / "odd.csv").write_text(odd)
    assert "line 2: the end is not after" in desk.refusal(
        "attach", "schedule", tmp_path / "odd.csv"
    )


def test_a_weekly_schedule_is_attached_for_its_season(logger, tmp_path):
    desk = logger.copy(tmp_path)
    for _ in ("people", "schedule"):
        desk("fix", "undo")
    grid = "day,start,length,title\nSun,0:00,60,Vigil\nTue,12:00,60,Noon\n"
    report = attach(desk, "schedule", tmp_path / "grid.csv", grid, "--until", "2024-03-31")
    assert [row["cause"] for row in report["unmatched"]] == [
        "Noon: no show was on air at 12:00 on its days"
    ]
    assert {turn["show"] for turn in desk.turns("--programme", "Vigil")} == {"2024-03-31_000000"}
