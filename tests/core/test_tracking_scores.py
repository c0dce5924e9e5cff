"""Tracking scores against counting frames, and the DET curve against scikit-learn."""

import numpy as np
import pytest
from scoring_helpers import CASES, invoke, needs_cases, random_turns, score
from sklearn.metrics import roc_curve

from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.tracking import (
    TrackingErrors,
    Trials,
    det_curve,
    tracking_scores,
    tracking_trials,
)
from spkarchive.core.turns import Turn
from spkarchive.evaluation.figures import MOST_POINTS, DetPoints
from spkarchive.formats.nist import format_rttm

TIME = (np.arange(7000) + 0.5) / 100
NAMES = "ABCZ"


def within(lines, trim=0.0):
    inside = np.zeros(len(TIME), dtype=bool)
    for start, end, *_ in lines:
        inside |= (start + trim < TIME) & (end - trim > TIME)
    return inside


def zones(reference, name):
    """The 10 ms frames that are target, and those that are not."""
    own = [turn for turn in reference.turns if turn.speaker == name]
    target = within(own, 0.25) & within(reference.uem)
    if denials := [turn for turn in reference.denials if turn.speaker == name]:
        return target, within(denials, 0.25) & within(reference.uem) & ~target
    return target, within(reference.uem, 0.25) & ~within(own, -0.25)


def random_show(rng):
    edges = (np.sort(rng.choice(660, 4, replace=False)) / 10).tolist()
    reference = Annotation(
        turns=random_turns(rng, "ABx", rng.integers(0, 12), step=0.01),
        uem=[tuple(edges[:2]), tuple(edges[2:])],
        denials=random_turns(rng, "A", 8, step=0.01) if rng.random() < 0.3 else [],
    )
    return reference, random_turns(rng, "ABCy", rng.integers(0, 12), step=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_equals_counting_frames(seed):
    rng = np.random.default_rng(seed)
    shows = [random_show(rng) for _ in range(4)]
    scores = tracking_scores(shows, NAMES)
    for name in NAMES:
        frames = np.zeros(3)
        for reference, hypothesis in shows:
            target, other = zones(reference, name)
            claimed = within(turn for turn in hypothesis if turn.speaker == name)
            frames += np.sum([target & claimed, target & ~claimed, other & claimed], axis=1)
        assert list(vars(scores.names[name]).values()) == pytest.approx(frames / 100)


@pytest.mark.parametrize("seed", range(5))
def test_the_det_curve_equals_that_of_frames(seed):
    rng = np.random.default_rng(seed)
    trials, truth, scored = [], [], []
    for reference, hypothesis in (random_show(rng) for _ in range(4)):
        scores = {turn: rng.integers(20) / 10 for turn in hypothesis}
        trials.append(tracking_trials(reference, scores, NAMES))
        for name in NAMES:
            own = [np.where(within([t]), s, -1) for t, s in scores.items() if t.speaker == name]
            best = np.max([np.full(len(TIME), -1), *own], axis=0)
            for label, zone in zip((1, 0), zones(reference, name), strict=True):
                truth += [label] * zone.sum()
                scored += best[zone].tolist()
    false_alarm, hit, thresholds = roc_curve(truth, scored, drop_intermediate=False)
    curve = det_curve(trials)
    np.testing.assert_array_equal(np.maximum(curve.thresholds, -1), thresholds)
    np.testing.assert_allclose([curve.miss, curve.false_alarm], [1 - hit, false_alarm], atol=1e-9)
    assert curve.min_dcf == pytest.approx(min(0.1 * (1 - hit) + 0.99 * false_alarm))


def test_gaussians_two_deviations_apart_have_an_eer_of_16_percent():
    scores = np.linspace(-7, 7, 5000)
    curve = det_curve([Trials(scores, *(np.exp(-((scores - mean) ** 2) / 2) for mean in (1, -1)))])
    assert curve.eer == pytest.approx(0.158655, abs=1e-5)
    points = DetPoints.of(curve)
    assert len(points.miss) <= MOST_POINTS
    assert curve.thresholds[curve.dcf.argmin()] in points.threshold


def test_a_show_with_nothing_in_it():
    assert tracking_scores([(Annotation(), [])], "A").names == {"A": TrackingErrors()}
    assert det_curve([tracking_trials(Annotation(), {}, "A")]) is None


@needs_cases
def test_the_worked_case():
    report = score("tracking", CASES / "etf/made_up.ref.etf", CASES / "etf/made_up.hyp.etf")
    each = {name: figures["f"] for name, figures in report["names"].items()}
    assert each == pytest.approx({"Anne": 0.875, "Bob": 0, "Carl": 1, "Dina": 0})
    pooled = [report[key] for key in ("recall", "precision", "f", "mean_f", "mean_f_speaking")]
    assert pooled == pytest.approx([0.4605, 0.6481, 0.5385, 0.46875, 0.4375], abs=5e-5)


@pytest.fixture
def files(tmp_path):
    turns = [Turn(0, 10, "Zoé Roy"), Turn(10, 20, "Bob"), Turn(20, 30, "stranger")]
    (tmp_path / "ref.rttm").write_text(format_rttm("a", turns), encoding="utf-8")
    (tmp_path / "targets.csv").write_text("speaker\nZoé Roy\nBob\nCarl\n", encoding="utf-8")
    return tmp_path / "ref.rttm", tmp_path / "hyp.rttm", "--targets", tmp_path / "targets.csv"


def test_the_command_on_rttm(files):
    scores = {Turn(0, 10, "Zoé Roy"): 0.9, Turn(20, 25, "Bob"): 0.4, Turn(25, 30, "S03"): 0.1}
    files[1].write_text(format_rttm("a", scores, scores), encoding="utf-8")
    report = score("tracking", *files)
    assert (report["recall"], report["precision"]) == pytest.approx((0.5, 9.5 / 14.25))
    assert (report["mean_f"], report["mean_f_speaking"]) == pytest.approx((2 / 3, 1 / 2))
    assert report["det"]["threshold"] == [0.9, 0.4]
    assert report["min_dcf"] == pytest.approx(0.05)
    assert report["other_labels"] == ["S03"]
    result = invoke("score", "tracking", *files)
    assert "Zoé Roy" in result.stdout
    assert "not scored: 'S03'" in result.stderr


def test_turns_without_scores_give_no_curve_and_rttm_needs_targets(files):
    report = score("tracking", files[0], files[0], *files[2:])
    assert (report["f"], report["eer"], report["det"]) == (1, None, None)
    result = invoke("score", "tracking", files[0], files[0])
    assert result.exit_code == 1
    assert "give --targets" in result.stderr


def test_names_match_whatever_their_case(files):
    def report(zoe, bob):
        scores = {Turn(0, 10, zoe): 0.9, Turn(15, 25, bob): 0.4}
        files[1].write_text(format_rttm("a", scores, scores), encoding="utf-8")
        return score("tracking", *files)

    exact = report("Zoé Roy", "Bob")
    assert 0.5 < exact["f"] < 1
    assert report("ZOÉ ROY", "bob") == exact
    files[0].write_text(files[0].read_text("utf-8").replace("Bob", "BOB"), encoding="utf-8")
    files[3].write_text("speaker\nZoé Roy\nBob\nCarl\nzoé roy\n", encoding="utf-8")
    assert report("ZOÉ ROY", "bob") == exact
