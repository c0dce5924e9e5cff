"""How well the changes from one speaker to another were found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkarchive.core.metrics.annotation import TICKS, Annotation, Components, cut, error_rate, spans
from spkarchive.core.turns import Turn

TOLERANCE = 0.5
"""Seconds by which a change may be early or late."""


@dataclass(frozen=True)
class ChangeErrors(Components):
    """Counts of speaker changes."""

    true: int = 0
    missed: int = 0
    false: int = 0

    @property
    def miss_rate(self) -> float:
        return error_rate(self.missed, self.true)

    @property
    def false_alarm_rate(self) -> float:
        return error_rate(self.false, self.true + self.false)


def change_errors(reference: Annotation, hypothesis: Sequence[Turn]) -> ChangeErrors:
    """Match changes one to one. Taking the earliest pair each time matches the most."""
    truth, guesses = _changes(reference.turns, reference), _changes(hypothesis, reference)
    found = waiting = 0
    for time in truth:
        while waiting < len(guesses) and guesses[waiting] < time - TOLERANCE * TICKS:
            waiting += 1
        if waiting < len(guesses) and guesses[waiting] <= time + TOLERANCE * TICKS:
            found += 1
            waiting += 1
    return ChangeErrors(len(truth), len(truth) - found, len(guesses) - found)


def _changes(turns: Sequence[Turn], reference: Annotation) -> list[int]:
    """The annotated ticks at which a turn starts after one of another speaker."""
    ordered = sorted(turns)
    times = spans(ordered)
    edges, lengths = cut(reference, times)
    elapsed = np.concatenate([[0], np.cumsum(lengths)])[np.searchsorted(edges, times)]
    kept = np.flatnonzero(elapsed[:, 1] > elapsed[:, 0])
    speakers = np.array([turn.speaker for turn in ordered], dtype=object)[kept]
    starts = times[kept[1:][speakers[1:] != speakers[:-1]], 0]
    return starts[lengths[np.searchsorted(edges, starts)] > 0].tolist()
