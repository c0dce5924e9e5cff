"""Speaker tracking by ESTER's rules, each name scored alone in seconds; and the DET curve."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import ranges
from spkarchive.core.metrics.annotation import (
    TICKS,
    Annotation,
    Components,
    Pair,
    cut,
    depth,
    error_rate,
    spans,
)
from spkarchive.core.turns import Turn

MISS_COST = 10.0
FALSE_ALARM_COST = 1.0
TARGET_PRIOR = 0.01


class Trials(NamedTuple):
    """Scores, each with the seconds of target and of non-target time that it stands for."""

    scores: np.ndarray
    target: np.ndarray
    non_target: np.ndarray

    @staticmethod
    def joined(parts: Iterable["Trials"]) -> "Trials":
        """With each score once, in rising order."""
        scores, target, non_target = map(np.concatenate, zip(*parts, strict=True))
        distinct, index = np.unique(scores, return_inverse=True)
        return Trials(distinct, np.bincount(index, target), np.bincount(index, non_target))


@dataclass(frozen=True)
class DetCurve:
    """The rates when scores at or above each threshold are accepted; from none to all."""

    thresholds: np.ndarray
    """Falling, from infinity."""
    miss: np.ndarray
    false_alarm: np.ndarray

    @property
    def eer(self) -> float:
        """Where the two rates are equal, on straight lines between the points."""
        return float(np.interp(0, self.false_alarm - self.miss, self.miss))

    @property
    def dcf(self) -> np.ndarray:
        """The detection cost at each threshold. Accepting nothing costs 0.1."""
        return (
            MISS_COST * TARGET_PRIOR * self.miss
            + FALSE_ALARM_COST * (1 - TARGET_PRIOR) * self.false_alarm
        )

    @property
    def min_dcf(self) -> float:
        return float(self.dcf.min())


def det_curve(parts: Iterable[Trials]) -> DetCurve | None:
    """Pool the trials of one show or more. None without both target and non-target time."""
    scores, target, non_target = (column[::-1] for column in Trials.joined(parts))
    if not (target.any() and non_target.any()):
        return None
    weighty = target + non_target > 0
    found, false = (np.cumsum([0, *column[weighty]]) for column in (target, non_target))
    return DetCurve(np.append(np.inf, scores[weighty]), 1 - found / found[-1], false / false[-1])


@dataclass(frozen=True)
class TrackingErrors(Components):
    """Seconds, of one name or of many. With nothing to find or nothing claimed, a rate is 1."""

    found: float = 0
    missed: float = 0
    false_alarm: float = 0

    @property
    def target(self) -> float:
        return self.found + self.missed

    @property
    def recall(self) -> float:
        return 1 - error_rate(self.missed, self.target)

    @property
    def precision(self) -> float:
        return 1 - error_rate(self.false_alarm, self.found + self.false_alarm)

    @property
    def f(self) -> float:
        wrong = self.missed + self.false_alarm
        return 1 - error_rate(wrong, 2 * self.found + wrong)


@dataclass(frozen=True)
class TrackingScores:
    names: dict[str, TrackingErrors]

    @property
    def pooled(self) -> TrackingErrors:
        return sum(self.names.values(), TrackingErrors())

    @property
    def mean_f(self) -> float:
        """A name that never speaks counts 1 if it is never claimed, else 0."""
        return fmean(errors.f for errors in self.names.values())

    @property
    def mean_f_speaking(self) -> float | None:
        """Over the names that speak, if any does."""
        speaking = [errors.f for errors in self.names.values() if errors.target]
        return fmean(speaking) if speaking else None


def tracking_scores(
    shows: Iterable[Pair], names: Iterable[str], collar: float = 0.25
) -> TrackingScores:
    """Turns whose label is not among `names` are passed over."""
    errors = dict.fromkeys(names, TrackingErrors())
    for reference, hypothesis in shows:
        scores = dict.fromkeys(hypothesis, 0.0)
        for name, trials in _trials(reference, scores, errors.keys(), collar):
            claimed = trials.scores == 0
            errors[name] += TrackingErrors(
                found=float(trials.target[claimed].sum()),
                missed=float(trials.target[~claimed].sum()),
                false_alarm=float(trials.non_target[claimed].sum()),
            )
    return TrackingScores(errors)


def tracking_trials(
    reference: Annotation, scores: Mapping[Turn, float], names: Iterable[str], collar: float = 0.25
) -> Trials:
    """All of one show's time, for every name, for a DET curve.

    `scores` says how likely each turn is to be its label's; one stretch may be scored for many
    names. Time that has no score for a name gets minus infinity.
    """
    wanted = set(names)
    trials = [trials for _, trials in _trials(reference, scores, wanted, collar)]
    # For the names that the show does not mention, all of it is the same non-target time.
    absent = _name_trials(reference, _end(reference, scores), [], [], {}, collar)
    rest = absent._replace(non_target=absent.non_target * (len(wanted) - len(trials)))
    return Trials.joined([*trials, rest])


def _trials(
    reference: Annotation, scores: Mapping[Turn, float], names: Collection[str], collar: float
) -> Iterator[tuple[str, Trials]]:
    """For each of the names that the reference or the scores mention."""
    truths, denials, claims = map(_by_name, (reference.turns, reference.denials, scores))
    end = _end(reference, scores)
    for name in sorted({*truths, *denials, *claims}):
        if name in names:
            own = {turn: scores[turn] for turn in claims[name]}
            yield name, _name_trials(reference, end, truths[name], denials[name], own, collar)


def _by_name(turns: Iterable[Turn]) -> defaultdict[str, list[Turn]]:
    grouped = defaultdict(list)
    for turn in turns:
        grouped[turn.speaker].append(turn)
    return grouped


def _end(reference: Annotation, scores: Iterable[Turn]) -> float:
    """Of the show. Without a UEM, it ends with the last turn."""
    if reference.uem:
        return max(end for _, end in reference.uem)
    return max((turn.end for turn in (*reference.turns, *reference.denials, *scores)), default=0)


def _name_trials(
    reference: Annotation,
    end: float,
    truths: list[Turn],
    denials: list[Turn],
    scores: Mapping[Turn, float],
    collar: float,
) -> Trials:
    truth, claims = spans(truths), spans(list(scores))
    # Where the reference does not say when the name is absent, that is all the rest of the show.
    absent = spans(denials) if denials else _rest(reference, end, truth)
    target, non_target = _shrunk(truth, collar), _shrunk(absent, collar)
    edges, lengths = cut(reference, target, non_target, claims)
    first, last = np.searchsorted(edges, claims.T)
    best = np.full(len(lengths), -np.inf)
    np.maximum.at(best, ranges(first, last - first), np.repeat([*scores.values()], last - first))
    speaking = depth(edges, target) > 0
    silent = (depth(edges, non_target) > 0) & ~speaking
    return Trials(best, lengths * speaking / TICKS, lengths * silent / TICKS)


def _rest(reference: Annotation, end: float, truth: np.ndarray) -> np.ndarray:
    """The annotated spans outside `truth`."""
    edges, lengths = cut(reference, truth, spans([(0, end)]))
    outside = (lengths > 0) & (depth(edges, truth) == 0)
    return edges[np.diff(outside, prepend=False, append=False)].reshape(-1, 2)


def _shrunk(lines: np.ndarray, collar: float) -> np.ndarray:
    inner = lines + np.array([1, -1]) * round(collar * TICKS)
    return inner[inner[:, 0] < inner[:, 1]]
