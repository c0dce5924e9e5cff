"""Chooses thresholds and weights from their errors: the middle of a flat optimum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar, get_args

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spkarchive.core.models.model import Calibrated, Decision
from spkarchive.core.options import Scoring, System

STEP = 0.01
THRESHOLDS = np.round(np.arange(-1, 2 + STEP / 2, STEP), 2)
"""Every scorer gives strangers about 0 and the same person about 1."""
SMOOTHING = 0.05
"""In units of score: about how far a poor codec or room moves the best threshold."""
RELATIVE_SLACK, ABSOLUTE_SLACK = 0.1, 0.002
"""A loss within a tenth of the least, or within 0.2 points of it, is as good."""

ERROR, TOTAL = 0, 1
"""The first two columns of any task's errors, in seconds. Tuning minimises their ratio."""

Key = TypeVar("Key")

SVM_WEIGHTS = tuple(tenths / 10 for tenths in range(11))
CHEAPEST_FIRST = (System("gmm"), System("svm"), System("fusion"))

D = TypeVar("D", bound=Decision)
Sweep = Callable[[Scoring, Sequence[D]], Sequence[np.ndarray]]
"""Gives errors (shows, thresholds, columns) for the weights of each decision."""

_SCALE = 30.0  # a usual slope, so that the fit's unit prior on it is weak but keeps it finite


def loss(errors: np.ndarray, column: int = ERROR, whole: int = TOTAL) -> np.ndarray:
    """(..., columns) -> (...): one column as a share of another."""
    return errors[..., column] / np.maximum(errors[..., whole], 1e-9)


def smoothed(losses: np.ndarray) -> np.ndarray:
    """(..., thresholds): the loss to expect at each threshold if the scores drift."""
    return gaussian_filter1d(losses, SMOOTHING / STEP, axis=-1, mode="nearest")


def plateau(losses: np.ndarray) -> tuple[int, int]:
    """The first and last index of the unbroken run of good losses around the least."""
    best = int(losses.argmin())
    worse = np.flatnonzero(losses > losses[best] + _slack(losses[best]))
    below, above = worse[worse < best], worse[worse > best]
    return int(below.max(initial=-1)) + 1, int(above.min(initial=len(losses))) - 1


def nearest(threshold: float) -> int:
    return int(np.abs(THRESHOLDS - threshold).argmin())


def choose_threshold(losses: np.ndarray, earlier: float) -> int:
    """An index into `THRESHOLDS`.

    A plateau that runs off the grid has no middle: the shows set no bound on that side. The
    `earlier` threshold then stays, if it lies on the plateau.
    """
    first, last = plateau(smoothed(losses))
    if first == 0 or last == len(THRESHOLDS) - 1:
        return int(np.clip(nearest(earlier), first, last))
    return (first + last + 1) // 2


def choose_weight(losses: np.ndarray) -> int:
    """Of (weights in order, thresholds): the row in the middle of the good ones."""
    first, last = plateau(gaussian_filter1d(smoothed(losses).min(axis=1), 1, mode="nearest"))
    return (first + last) // 2


def first_of_the_best(losses: Mapping[Key, float]) -> Key:
    """The first key whose loss is within the slack of the least."""
    least = min(losses.values())
    return next(key for key, own in losses.items() if own <= least + _slack(least))


def _slack(least: float) -> float:
    return max(RELATIVE_SLACK * least, ABSOLUTE_SLACK)


@dataclass(frozen=True)
class Chosen(Generic[D]):
    decision: D
    errors: np.ndarray
    """(shows, columns), under that decision."""
    plateau: tuple[float, float]
    """The lowest and the highest threshold that are about as good."""
    expected: float
    """The smoothed loss, which depends less on chance than the errors at one threshold."""


def weighted(decision: D, svm_weights: Sequence[float]) -> list[D]:
    return [decision.model_copy(update={"svm_weight": weight}) for weight in svm_weights]


def choose_decisions(
    sweep: Sweep[D],
    earlier: Mapping[str, D],
    systems: Sequence[System],
    svm_weight: float | None,
    may_lower: bool = True,
) -> dict[System, Chosen[D]]:
    """Each system's threshold and weight. `svm_weight` fixes the weight of fusion.

    Scoring frames is slow, so its fusion takes the weight that was chosen on statistics.
    """
    chosen: dict[System, Chosen[D]] = {}
    weights = SVM_WEIGHTS[1:-1] if svm_weight is None else (svm_weight,)
    for scoring in get_args(Scoring):
        candidates = {
            system: weighted(earlier[str(system)], weights)
            if system.method == "fusion"
            else [earlier[str(system)]]
            for system in systems
            if system.scoring == scoring
        }
        wanted = [decision for group in candidates.values() for decision in group]
        errors = iter(sweep(scoring, wanted) if wanted else ())
        for system, group in candidates.items():
            chosen[system] = choose(group, np.array([next(errors) for _ in group]), may_lower)
            if system.method == "fusion":
                weights = (chosen[system].decision.svm_weight,)
    return chosen


def choose(candidates: Sequence[D], errors: np.ndarray, may_lower: bool = True) -> Chosen[D]:
    """The best weight and threshold. `errors` is (candidates, shows, thresholds, columns).

    The candidates are in order of weight.
    """
    losses = loss(errors.sum(axis=1))
    row = choose_weight(losses)
    decision = candidates[row]
    column = choose_threshold(losses[row], decision.threshold)
    if not may_lower:
        column = max(column, nearest(decision.threshold))
    threshold = float(THRESHOLDS[column])
    moved = decision.rescaled(1, threshold - decision.threshold)
    expected = smoothed(losses[row])
    low, high = THRESHOLDS[list(plateau(expected))].tolist()
    exact = moved.model_copy(update={"threshold": threshold})
    return Chosen(exact, errors[row, :, column], (low, high), float(expected[column]))


def default_method(chosen: Mapping[System, Chosen], order: Sequence[System]) -> str:
    return first_of_the_best({system: chosen[system].expected for system in order}).method


def calibrated(
    decision: Calibrated, scores: np.ndarray, reliabilities: np.ndarray, right: np.ndarray
) -> Calibrated:
    """`decision`, fitted to the best score of each speaker and whether that match was right.

    A logistic regression: log-odds = slope * (score - even) * reliability.
    """
    from sklearn.linear_model import LogisticRegression

    if right.all() or not right.any():
        return decision
    inputs = np.c_[_SCALE * (scores - decision.threshold), np.full(len(scores), _SCALE / 10)]
    fit = LogisticRegression(fit_intercept=False).fit(inputs * reliabilities[:, None], right)
    weight, bias = fit.coef_[0].tolist()
    if weight <= 0:
        return decision
    even = decision.threshold - bias / (10 * weight)
    return decision.model_copy(update={"slope": _SCALE * weight, "even": even})
