"""The DER and its kin against md-eval, and against counting frames."""

import re
import shutil
import subprocess
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scoring_helpers import CASES, diarization_errors, needs_cases, random_turns, score

from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.changes import ChangeErrors, change_errors
from spkarchive.core.metrics.der import DiarizationErrors, best_matching, cross_show_errors
from spkarchive.core.turns import Turn
from spkarchive.formats.nist import format_rttm

SECONDS = ("scored_seconds", "miss_seconds", "false_alarm_seconds", "confusion_seconds")
FRAMES = 70_000


def frames(regions):
    """How many of the regions cover each millisecond."""
    count = np.zeros(FRAMES, dtype=int)
    for start, end, *_ in regions:
        count[max(round(start * 1000), 0) : round(end * 1000)] += 1
    return count


def naive(reference, hypothesis, uem, collar, skip_overlap):
    evaluated = frames(uem) > 0
    scored = evaluated & (frames([(t - collar, t + collar) for r in reference for t in r[:2]]) == 0)
    if skip_overlap:
        scored &= frames(reference) < 2
    truth = np.array([frames(t for t in reference if t[2] == s) > 0 for s in "ABC"]) & evaluated
    guess = np.array([frames(t for t in hypothesis if t[2] == s) > 0 for s in "wxyz"]) & evaluated
    shared = truth.astype(float) @ guess.T
    right = (truth & scored).astype(float) @ guess.T
    mappings = [([0, 1, 2], list(labels)) for labels in permutations(range(4), 3)]
    best = max(mappings, key=lambda mapping: shared[mapping].sum())
    jaccard = shared / np.maximum(truth.sum(1)[:, None] + guess.sum(1) - shared, 1)
    speaking, labelled = truth.sum(0)[scored], guess.sum(0)[scored]
    speakers = truth.any(axis=1).sum()
    return DiarizationErrors(
        reference=speaking.sum() / 1000,
        hypothesis=labelled.sum() / 1000,
        missed=np.maximum(speaking - labelled, 0).sum() / 1000,
        false_alarm=np.maximum(labelled - speaking, 0).sum() / 1000,
        confused=(np.minimum(speaking, labelled).sum() - right[best].sum()) / 1000,
        impure=(labelled.sum() - right.max(axis=0).sum()) / 1000,
        uncovered=(speaking.sum() - right.max(axis=1).sum()) / 1000,
        speakers=speakers,
        jaccard_error=speakers - max(jaccard[mapping].sum() for mapping in mappings),
    )


def random_show(rng):
    edges = (np.sort(rng.choice(66_000, 4, replace=False)) / 1000).tolist()
    uem = [tuple(edges[:2]), tuple(edges[2:])] if rng.random() < 0.6 else [(0, 66)]
    reference = random_turns(rng, "ABC", rng.integers(1, 25))
    return reference, random_turns(rng, "wxyz", rng.integers(0, 25)), uem


@pytest.mark.parametrize("collar", [0, 0.25])
@pytest.mark.parametrize("skip_overlap", [False, True])
def test_equals_counting_frames(collar, skip_overlap):
    rng = np.random.default_rng([round(100 * collar), skip_overlap])
    for _ in range(15):
        case = (*random_show(rng), collar, skip_overlap)
        assert vars(diarization_errors(*case)) == pytest.approx(vars(naive(*case)), abs=1e-5)


def md_eval(reference, hypothesis, *options):
    command = ["sctk", "md-eval", "-af", "-r", reference, "-s", hypothesis, *options]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    names = "SCORED SPEAKER|MISSED SPEAKER|FALARM SPEAKER|SPEAKER ERROR"
    return np.array(re.findall(rf"(?:{names}) TIME = *([\d.]+)", output), float).reshape(-1, 4)


@pytest.mark.skipif(not shutil.which("sctk"), reason="NIST's sctk is not installed")
@pytest.mark.parametrize("collar", [0, 0.25])
@pytest.mark.parametrize("skip_overlap", [False, True])
def test_equals_md_eval(tmp_path, collar, skip_overlap):
    rng = np.random.default_rng([1, round(100 * collar), skip_overlap])
    reference, hypothesis, uem = [], [], []
    for number in range(25):
        show = f"show{number:02}"
        truth, guess, regions = random_show(rng)
        # md-eval divides by zero where nothing is scored.
        reference.append(format_rttm(show, [*truth, Turn(70, 75, "A")]))
        hypothesis.append(format_rttm(show, guess))
        uem += [f"{show} 1 {start} {end}\n" for start, end in [*regions, (68, 80)]]
        if number % 3 == 0:
            gap = f"{rng.uniform(0, 50):.3f} 4.0"
            reference.append(f"NOSCORE {show} 1 {gap} <NA> <NA> <NA> <NA>\n")
    for name, lines in (("ref.rttm", reference), ("hyp.rttm", hypothesis), ("all.uem", uem)):
        (tmp_path / name).write_text("".join(lines))
    files, uem_file = (tmp_path / "ref.rttm", tmp_path / "hyp.rttm"), tmp_path / "all.uem"

    expected = md_eval(*files, "-u", uem_file, "-c", str(collar), *["-1"] * skip_overlap)
    flags = ["--uem", uem_file, "--collar", collar, *["--skip-overlap"] * skip_overlap]
    report = score("der", *files, *flags)
    found = [[figures[key] for key in SECONDS] for figures in [*report["shows"].values(), report]]
    np.testing.assert_allclose(found, expected, atol=0.0051)


@needs_cases
@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "seconds", "rates"),
    [
        ("dscore/ref", "dscore/sys", [], (31.05, 3.73, 1.04, 3.42), {"der": 0.2639, "jer": 0.3325}),
        ("spyder/ref", "spyder/hyp", ["--collar", 0.2], (23.95, 2.38, 0.5, 2.93), {"der": 0.2426}),
        (
            *("spyder/ref", "spyder/hyp", ["--uem", CASES / "spyder/ref.uem"]),
            *((13.79, 0.31, 0.56, 0.46), {"der": 0.0967}),
        ),
        (
            *("pyannote-metrics/ref", "pyannote-metrics/hyp", [], (31, 2, 7, 7)),
            {"der": 0.5161, "purity_error": 0.3333, "coverage_error": 0.2903},
        ),
        *(
            (
                *(f"md-eval/sd_test{number}.ref", f"md-eval/sd_test{number}.sys"),
                *(["--skip-overlap", "--uem", CASES / "md-eval"], (scored, 0, 0, 0), {"der": 0}),
            )
            for number, scored in [(1, 7.8), (2, 8.9), (3, 8.9), (6, 11.0)]
        ),
    ],
)
def test_published_cases(tmp_path, reference, hypothesis, options, seconds, rates):
    alone = shutil.copy(CASES / f"{reference}.rttm", tmp_path)
    report = score("der", alone, CASES / f"{hypothesis}.rttm", "--collar", 0, *options)
    assert [report[key] for key in SECONDS] == pytest.approx(seconds, abs=0.0051)
    # dscore counts 10 ms frames for the JER.
    assert {key: report[key] for key in rates} == pytest.approx(rates, abs=5e-4)


def test_cross_show_equals_the_shows_end_to_end():
    rng = np.random.default_rng(2)
    shows = [random_show(rng) for _ in range(6)]
    joined = [
        [
            (s + 100 * n, e + 100 * n, *rest)
            for n, show in enumerate(shows)
            for s, e, *rest in show[i]
        ]
        for i in range(3)
    ]
    errors = cross_show_errors((Annotation(truth, uem), guess) for truth, guess, uem in shows)
    pooled = sum(errors, DiarizationErrors())
    assert vars(pooled) == pytest.approx(vars(diarization_errors(*joined)))
    assert pooled.der > sum((diarization_errors(*s) for s in shows), DiarizationErrors()).der


def test_cross_show_takes_more_speakers_than_a_dense_matrix_could():
    def show(number):
        truth = [Turn(n, n + 1, f"person{number}.{n}") for n in range(500)]
        return Annotation(truth), [Turn(n + 0.25, n + 1.25, f"v{number}.{n}") for n in range(500)]

    pooled = sum(cross_show_errors(map(show, range(100)), collar=0), DiarizationErrors())
    assert pooled.speakers == 50_000
    assert pooled.confused == 100 * 499 * 0.25


def test_matching_gains_as_much_as_the_dense_solver():
    rng = np.random.default_rng(3)
    for _ in range(100):
        shape = rng.integers(1, 12, 2)
        gains = rng.integers(1, 6, shape) * (rng.random(shape) < 0.4)
        rows, columns = np.nonzero(gains)
        taken = best_matching(rows, columns, gains[rows, columns].astype(float))
        assert len(set(rows[taken])) == len(set(columns[taken])) == taken.sum()
        best = gains[linear_sum_assignment(gains, maximize=True)].sum()
        assert gains[rows, columns][taken].sum() == best


def test_silence():
    speech = [Turn(0, 10, "A")]
    assert diarization_errors([], []).der == 0
    assert diarization_errors([], speech).der == diarization_errors(speech, []).der == 1
    assert diarization_errors(speech, [], uem=[]).reference == 0


def changing_at(times):
    edges = [0, *times, 100]
    return [Turn(edges[n], edges[n + 1], "ab"[n % 2]) for n in range(len(edges) - 1)]


def test_changes_are_matched_one_to_one():
    rng = np.random.default_rng(4)
    for _ in range(50):
        truth, guess = (np.unique(rng.integers(1, 60, 12)) / 4 for _ in range(2))
        near = abs(truth[:, None] - guess) <= 0.5
        found = near[linear_sum_assignment(near, maximize=True)].sum()
        errors = change_errors(Annotation(changing_at(truth)), changing_at(guess))
        assert errors == ChangeErrors(len(truth), len(truth) - found, len(guess) - found)
        assert errors.miss_rate == (len(truth) - found) / len(truth)
        assert errors.false_alarm_rate == errors.false / (len(truth) + errors.false)


def test_a_pause_or_time_outside_the_uem_is_no_change():
    paused = [Turn(0, 4, "A"), Turn(6, 10, "A"), Turn(10, 20, "B"), Turn(20, 30, "A")]
    assert change_errors(Annotation(paused), []).true == 2
    assert change_errors(Annotation(paused, [(0, 15)]), paused) == ChangeErrors(1, 0, 0)
    assert change_errors(Annotation(paused, [(10, 20)]), []).true == 0
