"""The choices of `tune`, on made-up errors, and its sweeps against plain scoring."""

import numpy as np
import pytest
from scoring_helpers import random_turns

from spkarchive.core.diarization.clustering import Merge, cut
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.der import DiarizationErrors
from spkarchive.core.metrics.tracking import tracking_scores
from spkarchive.core.models.model import Calibrated, Decision
from spkarchive.core.turns import Turn
from spkarchive.tuning import clustering, selection, tracking
from spkarchive.tuning.selection import (
    CHEAPEST_FIRST,
    SVM_WEIGHTS,
    THRESHOLDS,
    choose,
    default_method,
    weighted,
)


def valley(low, high, floor=0.02):
    return np.where((low <= THRESHOLDS) & (high >= THRESHOLDS), floor, 0.3)


def chosen(losses, earlier=0.4):
    return THRESHOLDS[selection.choose_threshold(losses, earlier)]


def test_the_middle_of_a_plateau_beats_a_lucky_spike():
    losses = np.minimum(valley(0.5, 0.8), valley(0.2, 0.21, floor=0))
    assert chosen(losses) == pytest.approx(0.65, abs=0.011)


def test_a_dip_at_the_edge_of_a_plateau_does_not_draw_the_choice():
    losses = np.minimum(valley(0.3, 0.7), valley(0.3, 0.33, floor=0.015))
    assert chosen(losses) == pytest.approx(0.5, abs=0.03)


def test_shows_that_set_no_bound_leave_the_threshold_alone():
    assert chosen(valley(0.1, 9)) == 0.4
    assert 0.6 < chosen(valley(0.6, 9)) < 0.85


def as_errors(losses):
    """One show, of one second, for each row of losses."""
    return np.stack([losses, np.ones_like(losses)], axis=-1)[:, None]


def test_the_weight_is_the_middle_of_the_good_ones():
    candidates = weighted(Decision(svm_weight=0, threshold=0.2), SVM_WEIGHTS)
    floors = [0.05, 0.015, 0.05, 0.05, *[0.02] * 5, 0.05, 0.05]
    found = choose(candidates, as_errors(np.array([valley(0.1, 0.7, f) for f in floors])))
    assert found.decision == Decision(svm_weight=0.6, threshold=0.4)


def test_a_threshold_that_may_not_be_lowered_can_still_rise():
    candidates = [Decision(svm_weight=0, threshold=0.4)]
    for low, expected in ((0, 0.4), (0.6, 0.7)):
        errors = as_errors(valley(low, low + 0.2)[None])
        assert choose(candidates, errors, may_lower=False).decision.threshold == expected


@pytest.mark.parametrize(
    ("dearer", "expected"),
    [(0.05, "dear"), (0.099, "cheap")],
    ids=["clearly better", "better by a hair"],
)
def test_a_dearer_method_must_be_clearly_better(dearer, expected):
    assert selection.first_of_the_best({"cheap": 0.1, "dear": dearer}) == expected


def test_a_method_is_not_chosen_for_its_luck_at_one_threshold():
    candidates = [Decision(svm_weight=0, threshold=0.4)]
    losses = valley(0.38, 0.42, floor=0), valley(0.2, 0.6), valley(0.2, 0.6, floor=0.1)
    found = [choose(candidates, as_errors(own[None])) for own in losses]
    assert default_method(dict(zip(CHEAPEST_FIRST, found, strict=True)), CHEAPEST_FIRST) == "svm"


@pytest.mark.parametrize("scores", [[], [0.9, 0.5, 0.7, 0.2]])
def test_one_order_of_merges_serves_every_threshold(scores):
    order = [Merge(score, 0, gone + 1) for gone, score in enumerate(scores)]
    count = len(order) + 1

    def backend(owners):
        return DiarizationErrors(confused=owners.max())

    swept = clustering.errors_by_threshold(order, count, backend)[:, selection.ERROR]
    assert swept.tolist() == [cut(order, count, threshold).max() for threshold in THRESHOLDS]


@pytest.mark.parametrize("seed", range(5))
def test_swept_tracking_errors_are_those_of_the_named_turns(seed):
    rng, names = np.random.default_rng(seed), ["ann", "bob", "cy"]
    reference = Annotation(random_turns(rng, ["ann", "bob", "guest"], 15), uem=[(2, 55)])
    turns = [Turn(5.0 * i, 5.0 * i + 4, "") for i in range(12)]
    table = rng.random((5, 3)), np.full((5, 3), 8), np.ones((5, 3))
    show = tracking.Scored(reference, turns, np.arange(12) % 5, names, *table)
    swept = tracking.errors_by_threshold(show, strangers=0, collar=0.25)
    for column in range(100, 200, 9):
        decision = Calibrated(svm_weight=0, threshold=THRESHOLDS[column], even=0, slope=1)
        expected = tracking_scores([(reference, show.named_turns(decision))], names).pooled.f
        assert 1 - selection.loss(swept[column]) == pytest.approx(expected)


def test_strangers_raise_the_threshold_above_a_look_alike():
    turns = [Turn(0, 50, "ann"), Turn(50, 100, "bob")]
    table = np.array([[0.9, 0.5], [0.5, 0.9]]), np.full((2, 2), 50), np.ones((2, 2))
    show = tracking.Scored(Annotation(turns), turns, np.arange(2), ["ann", "bob"], *table)
    plain, wary = (selection.loss(tracking.errors_by_threshold(show, k, 0)) for k in (0, 4))
    assert chosen(plain, earlier=0.2) == 0.2
    assert chosen(wary, earlier=0.2) == pytest.approx(0.7, abs=0.011)
    assert wary[selection.nearest(0.4)] == pytest.approx(1 - 200 / (200 + 4 * 100))
