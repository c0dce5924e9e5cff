"""A show's reference or hypothesis, and the timeline on which errors are counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spkarchive.core.turns import Turn

Region = tuple[float, float]
"""Start and end, in seconds."""

TICKS = 1_000_000
"""Per second. Whole numbers make sums exact, and make turns that touch touch exactly."""


@dataclass
class Annotation:
    turns: list[Turn] = field(default_factory=list)
    uem: list[Region] | None = None
    """The regions that were annotated; None for the whole show."""
    gaps: list[Region] = field(default_factory=list)
    """Regions that were not annotated, whatever the UEM says."""
    noises: list[Region] = field(default_factory=list)
    """Coughs, laughs and the like: left out of the DER, as collars are."""
    scores: dict[Turn, float] = field(default_factory=dict)
    """The score or confidence of those turns and denials that have one."""
    denials: list[Turn] = field(default_factory=list)
    """Stretches that are said not to be the speaker's: ETF lines whose decision is false."""
    genders: dict[str, str] = field(default_factory=dict)
    """`female` or `male` by speaker, where the file tells."""

    def relabelled(self, label: Callable[[str], str]) -> Self:
        def moved(turn: Turn) -> Turn:
            return turn._replace(speaker=label(turn.speaker))

        return replace(
            self,
            turns=list(map(moved, self.turns)),
            scores={moved(turn): score for turn, score in self.scores.items()},
            denials=list(map(moved, self.denials)),
            genders={label(speaker): gender for speaker, gender in self.genders.items()},
        )

    def without_start(self, seconds: float) -> Self:
        """The reference of the audio that is left once its first `seconds` are cut off."""

        def moved(regions: Sequence[Any]) -> list[Any]:
            kept = (region for region in regions if region[1] > seconds)
            return [(max(start - seconds, 0), end - seconds, *more) for start, end, *more in kept]

        return type(self)(
            turns=[Turn(*turn) for turn in moved(self.turns)],
            uem=None if self.uem is None else moved(self.uem),
            gaps=moved(self.gaps),
            noises=moved(self.noises),
            genders=self.genders,
        )


Pair = tuple[Annotation, Sequence[Turn]]
"""A reference, and the turns to score against it."""


def spans(items: Sequence[Turn] | Sequence[Region]) -> np.ndarray:
    """int64 (items, 2): start and end in ticks."""
    seconds = np.array([[item[0] for item in items], [item[1] for item in items]], dtype=float)
    return np.rint(seconds.T * TICKS).astype(np.int64)


def collars(turns: np.ndarray, seconds: float) -> np.ndarray:
    """The spans that reach `seconds` to each side of every start and end."""
    return turns.reshape(-1, 1) + np.array([-1, 1]) * round(seconds * TICKS)


def cut(reference: Annotation, *bounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges at the ends of all the spans, and the length of each piece: 0 if not annotated."""
    uem, gaps = spans(reference.uem or []), spans(reference.gaps)
    times = np.sort(np.concatenate([*bounded, uem, gaps]), axis=None)
    edges = times[first_of_each(times)]
    annotated = depth(edges, gaps) == 0
    if reference.uem is not None:
        annotated &= depth(edges, uem) > 0
    return edges, np.diff(edges) * annotated


def depth(edges: np.ndarray, covering: np.ndarray) -> np.ndarray:
    """How many spans cover each piece between `edges`, which hold all the spans' ends."""
    starts, ends = np.searchsorted(edges, covering.T)
    steps = np.bincount(starts, minlength=len(edges)) - np.bincount(ends, minlength=len(edges))
    return np.cumsum(steps)[:-1]


def first_of_each(ordered: np.ndarray) -> np.ndarray:
    """Which values differ from the one before."""
    first = np.ones(len(ordered), dtype=bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first


@dataclass(frozen=True)
class Components:
    """Fields that start at zero and add with `+`."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{key: own + getattr(other, key) for key, own in vars(self).items()})


def error_rate(errors: float, total: float) -> float:
    """With nothing to get right, the rate is 1 if there is any error, else 0."""
    return errors / total if total else float(errors > 0)
