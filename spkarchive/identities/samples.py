"""Short stretches of one person's speech, for someone to listen to before naming them."""

from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from spkarchive.archive.edits import Span
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import merit
from spkarchive.core.repeats.copies import Stretch

SAMPLES = 3
SHOWS_TRIED = 2 * SAMPLES
"""More than are needed, since some may hold the same audio."""
SAMPLE_FRAMES = 8 * FRAME_RATE
MIN_SAMPLE_FRAMES = 2 * FRAME_RATE
"""A shorter sample is offered only if there is no other."""
MARGIN_FRAMES = FRAME_RATE // 2
"""Kept clear of a turn's edges and of other speakers, since boundaries are not exact."""


class Sample(NamedTuple):
    show: int
    """A key of `Labels.shows`."""
    start: int
    end: int
    """Frames, like `start`."""
    speaker: int
    """The ledger's row."""


def samples_of(labels: Labels, turns: LabelledTurns) -> list[Sample]:
    """Up to `SAMPLES` samples of the person who speaks in `turns`, the best first.

    They come from different shows as far as there are any, and from each show's speaker who is
    longest and most surely linked.
    """
    if not len(turns):
        return []
    by_show = [_stretches(labels, own) for own in _best_speakers(turns)]
    found = [sample for rank in zip_longest(*by_show) for sample in rank if sample]
    long_enough = (sample for sample in found if sample.end - sample.start >= MIN_SAMPLE_FRAMES)
    return list(islice(_distinct(labels, long_enough), SAMPLES)) or found[:1]


def _distinct(labels: Labels, samples: Iterable[Sample]) -> Iterator[Sample]:
    """Without a sample that is another airing of an earlier one."""
    repeats, offered = labels.repeats, list[Stretch]()
    for sample in samples:
        entry = repeats.entries.get(labels.shows[sample.show].id)
        pieces = () if entry is None else repeats.copies.in_sources(Stretch(entry, *sample[1:3]))
        audio = [piece for piece, _ in pieces]
        if not any(
            a.show == b.show and a.start < b.end and b.start < a.end for a in audio for b in offered
        ):
            offered += audio
            yield sample


def sample_spans(labels: Labels, samples: Iterable[Sample]) -> list[Span]:
    """The samples as an edit holds them."""
    return [Span(labels.shows[sample.show].id, sample.start, sample.end) for sample in samples]


def _best_speakers(turns: LabelledTurns) -> list[LabelledTurns]:
    """The turns of the best speaker of each of the `SHOWS_TRIED` best shows."""
    keys = (turns.show.astype(np.int64) << 32) + turns.speaker
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    merits = np.bincount(owners, merit(turns.seconds, turns.link))
    ranked = np.lexsort((-np.bincount(owners, turns.seconds), -merits))
    first_of_show = np.sort(np.unique(turns.show[firsts[ranked]], return_index=True)[1])
    return [turns[owners == owner] for owner in ranked[first_of_show[:SHOWS_TRIED]]]


def _stretches(labels: Labels, own: LabelledTurns) -> list[Sample]:
    """The middle of each stretch in which one speaker of one show is alone, the longest first."""
    show, speaker = int(own.show[0]), int(own.speaker[0])
    everybody = labels.ledger.turns_of(show)
    others = everybody[everybody.speaker != labels.speaker_numbers(own)[0]]
    # An edit cuts a turn into pieces, which must not move the samples.
    reached = np.maximum.accumulate(own.end)
    opens = np.r_[True, own.start[1:] > reached[:-1]]
    own_start, own_end = own.start[opens], reached[np.r_[opens[1:], True]]
    # The gaps between other people's turns, which may themselves overlap.
    gap_start = np.r_[0, np.maximum.accumulate(others.end)]
    gap_end = np.r_[others.start, own.end.max()]
    start = np.maximum.outer(own_start, gap_start).ravel()
    end = np.minimum.outer(own_end, gap_end).ravel()
    if not (alone := end > start).any():
        start, end, alone = own_start, own_end, np.ones(len(own_start), bool)
    middle, length = (start + end)[alone] // 2, (end - start)[alone]
    order = np.argsort(-length, kind="stable")
    half = np.minimum(np.maximum(length - 2 * MARGIN_FRAMES, length // 2), SAMPLE_FRAMES) // 2
    edges = np.c_[middle - half, middle + np.maximum(half, 1)][order]
    return [Sample(show, first, last, speaker) for first, last in edges.tolist()]
