"""From a task's errors under every weight and threshold to one decision for each system."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar, get_args

import numpy as np

from spkarchive.settings.development import System
from spkarchive.settings.diarizer import Scoring
from spkarchive.settings.tuning import Decision
from spkarchive.sweeps import choice

SVM_WEIGHTS = tuple(tenths / 10 for tenths in range(11))
CHEAPEST_FIRST = (System("gmm"), System("svm"), System("fusion"))

D = TypeVar("D", bound=Decision)
Sweep = Callable[[Scoring, Sequence[D]], Sequence[np.ndarray]]
"""Gives errors (shows, thresholds, columns) for the weights of each decision."""


@dataclass(frozen=True)
class Chosen(Generic[D]):
    decision: D
    errors: np.ndarray
    """(shows, columns), under that decision."""
    plateau: tuple[float, float]
    """The lowest and the highest threshold that are about as good."""
    expected: float
    """The loss if the scores drift. The errors at one threshold may be luck."""


def weighted(decision: D, svm_weights: Sequence[float]) -> list[D]:
    return [decision.model_copy(update={"svm_weight": weight}) for weight in svm_weights]


def choose_decisions(
    sweep: Sweep[D],
    earlier: Mapping[str, D],
    systems: Sequence[System],
    svm_weight: float | None,
    may_lower: bool = True,
) -> dict[System, Chosen[D]]:
    """`svm_weight` fixes that of fusion. Frames are slow, so they take the one chosen before."""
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
    """Among decisions in order of weight, with errors (decisions, shows, thresholds, columns)."""
    losses = choice.loss(errors.sum(axis=1))
    row = choice.choose_weight(losses)
    decision = candidates[row]
    column = choice.choose_threshold(losses[row], decision.threshold)
    if not may_lower:
        column = max(column, choice.nearest(decision.threshold))
    threshold = float(choice.THRESHOLDS[column])
    moved = decision.rescaled(1, threshold - decision.threshold)
    expected = choice.smoothed(losses[row])
    low, high = choice.THRESHOLDS[list(choice.plateau(expected))].tolist()
    exact = moved.model_copy(update={"threshold": threshold})
    return Chosen(exact, errors[row, :, column], (low, high), float(expected[column]))


def default_method(chosen: Mapping[System, Chosen], order: Sequence[System]) -> str:
    return choice.first_of_the_best({system: chosen[system].expected for system in order}).method
