"""The interview methods and `--segments`, through the commands."""

import json
import shutil
from itertools import groupby

import numpy as np
import pytest
import soundfile
from archive_helpers import RATE, Station, record
from scoring_helpers import diarization_errors, validate

import spkarchive
from spkarchive.core.turns import Turn
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.nist import format_rttm

METHODS = ["mlsf-two-models", "mlsf-one-model"]


def samples_of(path):
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def turns_in(path):
    (annotation,) = read_hypotheses(path).values()
    return annotation.turns


def write_turns(path, turns, show=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_rttm(show or path.stem, [Turn(*turn) for turn in turns]))


def pattern(turns):
    """Times, and speakers numbered as they first speak."""
    order = list(dict.fromkeys(turn[2] for turn in turns))
    return [(round(start, 2), round(end, 2), order.index(who)) for start, end, who in turns]


@pytest.fixture(scope="module")
def talk(sample, tmp_path_factory):
    """`talk(("john", 4), ("cori", 3))` is a recording of those turns, with no pause between."""
    voices = {path.stem: samples_of(path) for path in (sample / "enrol").iterdir()}

    def edit(*script):
        pieces, turns, used, now = [], [], dict.fromkeys(voices, 1), 0
        for name, seconds in script:
            pieces.append(voices[name][used[name] * RATE :][: seconds * RATE])
            turns.append(Turn(now, now + seconds, name))
            used[name], now = used[name] + seconds, now + seconds
        path = tmp_path_factory.mktemp("talk") / "talk.wav"
        soundfile.write(path, np.concatenate(pieces), RATE)
        return path, turns

    return edit


@pytest.fixture
def diarized(tmp_path):
    def run(audio, **settings):
        report = spkarchive.diarize(audio=[audio], output=tmp_path / "out", **settings)
        assert not report.failed
        return turns_in(tmp_path / "out" / f"{audio.stem}.rttm")

    return run


TWO_WOMEN = [("cori", 4), ("ljspeech", 7), ("cori", 5), ("ljspeech", 6), ("cori", 3)]


@pytest.mark.parametrize("method", METHODS)
def test_speakers_who_leave_no_pause_are_told_apart(talk, diarized, method):
    audio, truth = talk(*TWO_WOMEN)
    assert diarization_errors(truth, diarized(audio, method=method)).der < 0.05


def test_the_energy_segmenter_cuts_at_pauses_only(sample, talk, diarized):
    settings = {"method": METHODS[1], "segmenter": "energy"}
    polite = sample / "shows" / "interview.opus"
    truth = turns_in(polite.with_suffix(".rttm"))
    assert diarization_errors(truth, diarized(polite, **settings)).der < 0.03
    audio, truth = talk(*TWO_WOMEN)
    assert diarization_errors(truth, diarized(audio, **settings)).confused > 1


@pytest.mark.parametrize("method", METHODS)
def test_three_speakers_when_asked(talk, diarized, method):
    audio, truth = talk(*[("cori", 5), ("john", 4), ("ljspeech", 6)] * 2)
    assert diarization_errors(truth, diarized(audio, method=method, speakers=3)).der < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_one_person_stays_one_unless_more_are_asked_for(talk, diarized, method):
    audio, _ = talk(("john", 22))
    assert {turn.speaker for turn in diarized(audio, method=method)} == {"S01"}
    audio, _ = talk(("john", 5))
    assert len({turn.speaker for turn in diarized(audio, method=method, speakers=3)}) == 3


@pytest.mark.parametrize("segmenter", ["changes", "energy"])
def test_nobody_speaks_in_silence_music_or_an_instant(sample, tmp_path, diarized, segmenter):
    morning = samples_of(sample / "shows" / "morning.opus")
    opening = int(turns_in(sample / "shows" / "morning.rttm")[0].start * RATE)
    for name, sound in {
        "silence": np.zeros(5 * RATE),
        "music": np.tile(morning[: opening - RATE // 2], 3),
        "instant": morning[opening + RATE :][: RATE // 5],
        "nothing": morning[opening + RATE :][:50],
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", sound, RATE)
        assert diarized(tmp_path / f"{name}.wav", method=METHODS[0], segmenter=segmenter) == []


@pytest.mark.parametrize("method", [*METHODS, "gmm"])
def test_given_segments_keep_their_edges_and_lose_their_labels(talk, tmp_path, diarized, method):
    audio, truth = talk(*TWO_WOMEN)
    truth = [Turn(start + 0.03, end + 0.14 * (end < 25), who) for start, end, who in truth]
    write_turns(tmp_path / "talk.rttm", [(start, end, "x") for start, end, _ in truth[::-1]])
    found = diarized(audio, method=method, segments=tmp_path / "talk.rttm")
    assert pattern(found) == pattern(truth)


@pytest.mark.parametrize("method", [METHODS[1], "gmm"])
@pytest.mark.parametrize("spans", [[], [(1, 1.01)], [(1, 2), (1, 2)], [(0, 0.02), (2.99, 3)]])
def test_any_given_segments_get_a_speaker(talk, tmp_path, diarized, method, spans):
    audio, _ = talk(("john", 3))
    write_turns(tmp_path / "talk.rttm", [(*span, f"s{n}") for n, span in enumerate(spans)])
    found = diarized(audio, method=method, speakers=2, segments=tmp_path / "talk.rttm")
    assert {turn[:2] for turn in pattern(found)} == set(spans)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--segmenter", "energy"], "needs the method"),
        (["--method", METHODS[0], "--speakers", 13], "at most 12"),
        (["--method", METHODS[0], "--segmenter", "energy", "--segments", "x"], "not both"),
        (["--identify", "archive"], "needs an mlsf method"),
    ],
)
def test_options_that_do_not_go_together(cli, tmp_path, flags, message):
    result = cli("diarize", "a.wav", "-o", tmp_path, *flags)
    assert result.exit_code == 2
    assert message in result.stderr


def test_segments_of_another_recording_are_refused(cli, talk, tmp_path):
    audio, _ = talk(("john", 3))
    command = ("diarize", audio, "-o", tmp_path / "out", "--segments", tmp_path / "given", "--json")
    write_turns(tmp_path / "given" / "a.rttm", [(0, 2, "x")], "other")
    result = cli(*command)
    assert result.exit_code == 1
    assert "no show id matches" in result.stderr
    write_turns(tmp_path / "given" / "b.rttm", [(500, 2000, "x")], "talk")
    report = json.loads(cli(*command).stdout)
    validate(report, "reports/diarize")
    assert "the audio ends at 3.0 s" in report["failed"][0]["cause"]
    assert report["unmatched"] == {"without_segments": [], "without_audio": ["other"]}


@pytest.mark.parametrize("given", ["", "talk.rttm"])
def test_given_segments_are_not_overwritten(cli, talk, tmp_path, given):
    write_turns(tmp_path / "talk.rttm", [(0, 2, "Ana")])
    result = cli("diarize", talk(("john", 3))[0], "-o", tmp_path, "--segments", tmp_path / given)
    assert result.exit_code == 1
    assert turns_in(tmp_path / "talk.rttm") == [(0, 2, "Ana")]


def test_enrolled_speakers_are_identified_and_strangers_are_not(sample, tmp_path, diarized):
    archive, interview = tmp_path / "archive", sample / "shows" / "interview.opus"
    for name, voice in (("Cori C", "cori"), ("John Doe", "john")):
        spkarchive.enroll(archive=archive, name=name, audio=[sample / "enrol" / f"{voice}.opus"])
    found = diarized(interview, method=METHODS[1], identify=archive)
    speakers = [speaker for speaker, _ in groupby(turn.speaker for turn in found)]
    assert speakers == ["S01", "John_Doe"] * 3 + ["S01"]


@pytest.fixture
def station(cli, cluster, tmp_path):
    return Station(cli, cluster, tmp_path)


def stored(station, show):
    lines = map(str.split, station.export()[f"{show}.rttm"].decode().splitlines())
    return pattern([(float(f[3]), float(f[3]) + float(f[4]), f[7]) for f in lines])


def test_an_interview_joins_an_archive_of_other_shows(station, talk, diarized):
    audio, _ = talk(*TWO_WOMEN)
    audio = shutil.copy(audio, station.folder / audio.name)
    record(station.audio / "news.wav", 5)
    station.index()
    flags = ("--method", METHODS[1], "--segmenter", "energy")
    assert station.report("index", audio, *flags)["new"] == 1
    expected = pattern(diarized(audio, method=METHODS[1], segmenter="energy"))
    assert stored(station, "talk") == expected
    assert station.counts(audio) == {}
    assert station.counts(audio, "--method", "gmm") == {"redone": 1}
    assert stored(station, "talk") == pattern(diarized(audio)) != expected
    audio.unlink()
    failed = station.report("index", "--redo", *flags, status=3)["failed"]
    assert [(problem["show"], "no longer there" in problem["cause"]) for problem in failed] == [
        ("talk", True)
    ]


THEIRS = [(0.52, 3.4, "SPEAKER_01"), (3.1, 5.25, "SPEAKER_00"), (6, 7.5, "SPEAKER_01")]


def test_index_keeps_another_diarizers_turns(station):
    given = station.folder / "given"
    record(station.audio / "2024" / "a.wav", 5)
    record(station.audio / "b.wav", 20)
    write_turns(given / "a.rttm", THEIRS)
    write_turns(given / "c.rttm", THEIRS)
    report = station.index("--segments", given)
    assert report["unmatched"] == {"without_segments": ["b"], "without_audio": ["c"]}
    assert stored(station, "2024/a") == pattern(THEIRS)
    assert stored(station, "b")
    assert station.counts("--segments", given) == station.counts() == {}

    write_turns(given / "a.rttm", THEIRS[1:])
    write_turns(given / "b.rttm", THEIRS)
    assert station.counts("--segments", given) == {"redone": 2}
    shutil.rmtree(given)
    shutil.rmtree(station.audio)
    assert station.report("index", "--redo", "--method", "svm")["redone"] == 2
    assert (stored(station, "2024/a"), stored(station, "b")) == (
        pattern(THEIRS[1:]),
        pattern(THEIRS),
    )


def test_turns_do_not_pass_to_other_content_under_the_same_name(station):
    given = station.folder / "given"
    write_turns(given / "a.rttm", THEIRS)
    record(station.audio / "a.wav", 5)
    station.index("--segments", given)
    record(station.audio / "a.wav", 20, 9)
    assert station.counts("--segments", given) == {"new": 1}
    assert stored(station, "a") == pattern(THEIRS) != stored(station, "a~2")
    write_turns(given / "a.rttm", THEIRS[1:])
    assert station.counts("--segments", given) == {"redone": 1}
    assert (stored(station, "a"), stored(station, "a~2")) == (pattern(THEIRS), pattern(THEIRS[1:]))


def test_an_id_that_fits_two_files_is_neither_ones(station):
    for start, name in enumerate(["monday/log", "tuesday/log", "b"]):
        record(station.audio / f"{name}.wav", 5 + start)
    for name in ("log", "b"):
        write_turns(station.folder / "given" / f"{name}.rttm", THEIRS)
    assert station.index("--segments", station.folder / "given")["unmatched"] == {
        "without_segments": ["monday/log", "tuesday/log"],
        "without_audio": ["log"],
    }
