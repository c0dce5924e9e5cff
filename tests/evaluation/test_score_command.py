"""`score der` on files and folders, and what it says when they do not match."""

import re
import shutil
import subprocess

import pytest
from archive_helpers import record
from scoring_helpers import invoke, score

from spkarchive.core.turns import Turn
from spkarchive.formats.nist import format_rttm

TALK = [Turn(0, 10, "Anne"), Turn(10, 20, "Bob")]


def write(folder, **shows):
    folder.mkdir(exist_ok=True)
    for show, turns in shows.items():
        (folder / f"{show}.rttm").write_text(format_rttm(show, turns))
    return folder


def test_the_default_collar_is_a_quarter_second_and_all_false_alarms_count(tmp_path):
    reference = write(tmp_path / "ref", a=TALK, silent=[])
    hypothesis = write(tmp_path / "hyp", a=[*TALK, Turn(30, 31, "x")], silent=[Turn(0, 2, "x")])
    report = score("der", reference, hypothesis)
    assert report["scored_seconds"] == 19
    assert report["der"] == report["false_alarm"] == 3 / 19


def test_a_uem_beside_the_reference_is_used_unless_another_is_given(tmp_path):
    reference = write(tmp_path / "ref", a=TALK)
    hypothesis = write(tmp_path / "hyp", a=TALK[:1])
    (reference / "a.uem").write_text("a 1 0 10\n")
    (tmp_path / "other.uem").write_text("a 1 10 20\n")
    assert score("der", reference, hypothesis)["der"] == 0
    assert score("der", reference / "a.rttm", hypothesis)["der"] == 0
    assert score("der", reference, hypothesis, "--uem", tmp_path / "other.uem")["der"] == 1


@pytest.mark.parametrize("name", ["news", "news.sph", "audio/news.sph", "/corpus/audio/news.wav"])
def test_a_uem_may_name_the_audio_file(tmp_path, name):
    reference = write(tmp_path / "ref", news=TALK)
    hypothesis = write(tmp_path / "hyp", news=TALK[:1])
    (tmp_path / "all.uem").write_text(f"{name} 1 10 20\n")
    assert score("der", reference, hypothesis, "--uem", tmp_path / "all.uem")["der"] == 1


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs md-eval, from sctk")
@pytest.mark.parametrize("path", ["2026/03/news.wav", "news 12.30.wav", "v1.2/a.b.wav"])
def test_an_export_scores_the_same_in_md_eval(cli, tmp_path, path):
    record(tmp_path / "audio" / path, 10)
    assert cli("diarize", tmp_path / "audio", "-o", tmp_path / "hyp", "--uem").exit_code == 0
    (rttm,), (uem,) = (list(tmp_path.glob(f"hyp/**/*.{suffix}")) for suffix in ("rttm", "uem"))
    reference = tmp_path / "reference.rttm"
    # Without the UEM, md-eval would not see the false alarms after this turn.
    reference.write_text(format_rttm(uem.read_text().split()[0], [Turn(0, 4, "Anne")]))
    printed = subprocess.check_output(["sctk", "md-eval", "-r", reference, "-s", rttm, "-u", uem])
    theirs = float(re.search(rb"DIARIZATION ERROR = ([\d.]+)", printed)[1]) / 100
    for hypothesis in (rttm, tmp_path / "hyp"):
        ours = score("der", reference, hypothesis, "--uem", uem, "--collar", 0)
        assert ours["false_alarm"] > 0.5 and ours["der"] == pytest.approx(theirs, abs=1e-3)


def test_cross_show_wants_one_label_for_a_person(tmp_path):
    reference = write(tmp_path / "ref", a=TALK, b=TALK[:1])
    hypothesis = write(tmp_path / "hyp", a=TALK, b=[Turn(0, 9.9, "someone")])
    assert score("der", reference, hypothesis)["der"] == 0
    report = score("der", reference, hypothesis, "--cross-show")
    assert [show["confusion"] for show in report["shows"].values()] == [0, 1]
    assert report["der"] == pytest.approx(1 / 3)


def test_ids_that_do_not_match_are_reported(tmp_path):
    reference = write(tmp_path / "ref", both=TALK, lost=TALK)
    hypothesis = write(tmp_path / "hyp", both=TALK, extra=TALK)
    (reference / "both.uem").write_text("both 1 0 20\n")
    report = score("der", reference, hypothesis)
    assert report["der"] == report["miss"] == 0.5
    assert report["unmatched"] == {
        "without_hypothesis": ["lost"],
        "without_reference": ["extra"],
        "without_uem": ["lost"],
    }
    for flags in ([], ["--json"]):
        warnings = invoke("score", "der", reference, hypothesis, *flags).stderr
        assert "all missed: 'lost'" in warnings
        assert "not scored: 'extra'" in warnings


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("hyp/a.rttm", format_rttm("a.wav", TALK), "no show id matches"),
        ("hyp/copy.rttm", format_rttm("a", TALK), "'a' is also in"),
        ("ref/a.uem", "b.wav 1 0 20\n", "names no show of the reference"),
        ("ref/a.uem", "a 1 20 10\n", "a.uem, line 1: the end, 10, comes before"),
        ("ref/a.rttm", "\nSPEAKER a 1 0 -1 <NA> <NA> x <NA>", "a.rttm, line 2: the time '-1'"),
    ],
)
def test_bad_input_is_refused(tmp_path, name, text, cause):
    folders = write(tmp_path / "ref", a=TALK), write(tmp_path / "hyp", a=TALK)
    (tmp_path / name).write_text(text)
    result = invoke("score", "der", *folders)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_the_table_shows_ids_as_text(tmp_path):
    folder = write(tmp_path, **{"[bold]a": TALK, "b\x1b[2J": TALK})
    table = invoke("score", "der", folder, folder).stdout
    assert "[bold]a" in table
    assert "\x1b" not in table
    assert "all 38.00 0.00" in " ".join(table.split())


def test_a_negative_collar_is_wrong_usage(tmp_path):
    assert invoke("score", "der", tmp_path, tmp_path, "--collar", -1).exit_code == 2
