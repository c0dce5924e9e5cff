"""The diarization error rate by the rules of NIST's md-eval, with purity, coverage and JER."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from spkarchive.core.features.frames import ranges
from spkarchive.core.metrics.annotation import (
    TICKS,
    Components,
    Pair,
    collars,
    cut,
    depth,
    error_rate,
    first_of_each,
    spans,
)
from spkarchive.core.turns import Turn

_PAIR = 2**31
"""Two numbers are kept as one: `first * _PAIR + second`."""


@dataclass(frozen=True)
class DiarizationErrors(Components):
    """Seconds of speaker time. Add the errors of several shows, then read the rates."""

    reference: float = 0
    hypothesis: float = 0
    missed: float = 0
    false_alarm: float = 0
    confused: float = 0
    impure: float = 0
    """Hypothesis time that is not its label's main reference speaker's."""
    uncovered: float = 0
    """Reference time that does not have its speaker's main label."""
    speakers: float = 0
    """The number of reference speakers."""
    jaccard_error: float = 0
    """Summed over those speakers; with no collar, and with overlap."""

    @property
    def der(self) -> float:
        return error_rate(self.missed + self.false_alarm + self.confused, self.reference)

    @property
    def purity_error(self) -> float:
        return error_rate(self.impure, self.hypothesis)

    @property
    def coverage_error(self) -> float:
        return error_rate(self.uncovered, self.reference)

    @property
    def jer(self) -> float:
        return self.jaccard_error / self.speakers if self.speakers else float(self.hypothesis > 0)


def cross_show_errors(
    shows: Iterable[Pair], collar: float = 0.25, skip_overlap: bool = False
) -> list[DiarizationErrors]:
    """Each show's errors, under one mapping of speakers for all the shows."""
    references: dict[str, int] = {}
    hypotheses: dict[str, int] = {}
    tallies = [_tally(show, references, hypotheses, collar, skip_overlap) for show in shows]
    if not tallies:
        return []
    pairs, pair_of = np.unique(np.concatenate([t.pairs for t in tallies]), return_inverse=True)
    speaker, label = np.divmod(pairs, _PAIR)
    shared = np.bincount(pair_of, np.concatenate([t.shared for t in tallies]))
    scored = np.bincount(pair_of, np.concatenate([t.shared_scored for t in tallies]))
    speaker_time = _total([t.speakers for t in tallies], len(references))
    label_time = _total([t.labels for t in tallies], len(hypotheses))

    # As in md-eval, speakers are mapped before collars and overlap are taken out.
    mapped = best_matching(speaker, label, shared)
    main_speaker = largest_of_each(label, scored)
    main_label = largest_of_each(speaker, scored)
    jaccard = shared / (speaker_time[speaker] + label_time[label] - shared)
    closest = best_matching(speaker, label, np.rint(jaccard * TICKS))
    jaccard_error = np.ones(len(references))
    jaccard_error[speaker[closest]] -= jaccard[closest]

    errors = []
    for tally in tallies:
        own = np.searchsorted(pairs, tally.pairs)
        # A speaker counts once, shared among the shows by their time in each.
        share = tally.speakers.ticks / speaker_time[tally.speakers.ids]
        errors.append(
            DiarizationErrors(
                reference=tally.reference / TICKS,
                hypothesis=tally.hypothesis / TICKS,
                missed=(tally.reference - tally.both) / TICKS,
                false_alarm=(tally.hypothesis - tally.both) / TICKS,
                confused=(tally.both - tally.scored_in(mapped[own])) / TICKS,
                impure=(tally.hypothesis - tally.scored_in(main_speaker[own])) / TICKS,
                uncovered=(tally.reference - tally.scored_in(main_label[own])) / TICKS,
                speakers=float(share.sum()),
                jaccard_error=float(share @ jaccard_error[tally.speakers.ids]),
            )
        )
    return errors


def speaker_errors(show: Pair, collar: float = 0.25) -> dict[str, tuple[float, float]]:
    """By reference speaker: the scored seconds, and those of them that are missed or confused."""
    references: dict[str, int] = {}
    tally = _tally(show, references, {}, collar, skip_overlap=False)
    speaker, label = np.divmod(tally.pairs, _PAIR)
    mapped = best_matching(speaker, label, tally.shared)
    scored = _total([tally.speakers_scored], len(references)) / TICKS
    right = np.bincount(speaker[mapped], tally.shared_scored[mapped], len(references)) / TICKS
    return {name: (float(scored[n]), float(scored[n] - right[n])) for name, n in references.items()}


class _Times(NamedTuple):
    ids: np.ndarray
    ticks: np.ndarray


class _Tally(NamedTuple):
    """One show's times in ticks, before speakers are mapped."""

    reference: int
    hypothesis: int
    both: int
    """Scored speaker time that a perfect mapping could get right."""
    speakers: _Times
    speakers_scored: _Times
    labels: _Times
    pairs: np.ndarray
    """Each reference speaker with each hypothesis label that they meet."""
    shared: np.ndarray
    shared_scored: np.ndarray

    def scored_in(self, chosen_pairs: np.ndarray) -> float:
        return float(self.shared_scored[chosen_pairs].sum())


def _tally(
    show: Pair,
    references: dict[str, int],
    hypotheses: dict[str, int],
    collar: float,
    skip_overlap: bool,
) -> _Tally:
    """Speakers and labels that are new get the next number in `references` and `hypotheses`."""
    reference, hypothesis = show
    truth, guess = spans(reference.turns), spans(hypothesis)
    forgiven = np.concatenate([collars(truth, collar), spans(reference.noises)])
    edges, evaluated = cut(reference, truth, guess, forgiven)
    scored = evaluated * (depth(edges, forgiven) == 0)
    if skip_overlap:
        scored *= depth(edges, truth) < 2

    piece, speaker = _activity(edges, evaluated, truth, _numbers(reference.turns, references))
    label_piece, label = _activity(edges, evaluated, guess, _numbers(hypothesis, hypotheses))
    speaking = np.bincount(piece, minlength=len(scored))
    labelled = np.bincount(label_piece, minlength=len(scored))

    meetings = labelled[piece]
    met = label[ranges(np.searchsorted(label_piece, piece), meetings)]
    pairs, pair_of = np.unique(np.repeat(speaker, meetings) * _PAIR + met, return_inverse=True)
    where = np.repeat(piece, meetings)
    return _Tally(
        reference=int(scored @ speaking),
        hypothesis=int(scored @ labelled),
        both=int(scored @ np.minimum(speaking, labelled)),
        speakers=_times(speaker, evaluated[piece]),
        speakers_scored=_times(speaker, scored[piece]),
        labels=_times(label, evaluated[label_piece]),
        pairs=pairs,
        shared=np.bincount(pair_of, evaluated[where]),
        shared_scored=np.bincount(pair_of, scored[where]),
    )


def _numbers(turns: Sequence[Turn], known: dict[str, int]) -> np.ndarray:
    return np.array([known.setdefault(turn[2], len(known)) for turn in turns], dtype=np.int64)


def _activity(
    edges: np.ndarray, evaluated: np.ndarray, turns: np.ndarray, speakers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(piece, speaker) wherever one speaks in an evaluated piece; once each, in order of time."""
    first, last = np.searchsorted(edges, turns.T)
    pieces = ranges(first, last - first)
    active = np.sort((pieces * _PAIR + np.repeat(speakers, last - first))[evaluated[pieces] > 0])
    return np.divmod(active[first_of_each(active)], _PAIR)


def _times(speakers: np.ndarray, ticks: np.ndarray) -> _Times:
    ids, index = np.unique(speakers, return_inverse=True)
    return _Times(ids, np.bincount(index, ticks))


def _total(times: list[_Times], count: int) -> np.ndarray:
    ids, ticks = map(np.concatenate, zip(*times, strict=True))
    return np.bincount(ids, ticks, minlength=count)


def best_matching(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which of the distinct pairs (row, column) to take for the largest sum of whole `gains`.

    Sparse, since across an archive nearly all pairs of speakers never meet.
    """
    # A pair that gains as much as its row's and its column's next best together is safe to take.
    # That settles most speakers, and the solver's time is quadratic in the rest.
    taken = largest_of_each(rows, gains)
    column_best = largest_of_each(columns, gains)
    rivals = _maximum(rows, gains * ~taken) + _maximum(columns, gains * ~column_best)
    taken &= column_best & (gains >= rivals)
    undecided = (np.bincount(rows, taken)[rows] + np.bincount(columns, taken)[columns]) == 0
    if undecided.any():
        taken[undecided] = _solve(rows[undecided], columns[undecided], gains[undecided])
    return taken


def _maximum(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the largest of its group."""
    largest = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(largest, groups, values)
    return largest[groups]


def _solve(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    height, width = rows.max() + 1, columns.max() + 1
    # Every row must be matched, so each has a column of its own that gains nothing.
    own = np.arange(height)
    costs = gains.max() + 1 - np.concatenate([gains, np.zeros(height)])
    places = np.concatenate([[rows, columns], [own, width + own]], axis=1).astype(np.int32)
    _, partner = min_weight_full_bipartite_matching(csr_array((costs, tuple(places))))
    return partner[rows] == columns


def largest_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which of `values` is the largest of its group; one a group."""
    order = np.lexsort((-values, groups))
    largest = np.zeros(len(values), dtype=bool)
    largest[order] = first_of_each(groups[order])
    return largest
