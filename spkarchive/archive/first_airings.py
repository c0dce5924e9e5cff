"""Which of an archive's speech is a repeat, by the keys of `Labels.shows`."""

from collections.abc import Mapping

import numpy as np

from spkarchive.archive.airings import airings
from spkarchive.archive.labels import Labels
from spkarchive.archive.lanes import on_axis

MOST_REPEATED = 0.25
"""A speaker with a larger share of repeated speech adds nothing to a voiceprint or to training."""


def aired_before(labels: Labels) -> np.ndarray:
    """(stretches, 3): show, start and end frame of all that had been broadcast before.

    Shows without a date come after the others, in the order in which they were indexed.
    """
    if not len(labels.repeats.matches):
        return np.zeros((0, 3), np.int32)
    return _later_copies(labels, {show: own[0].start for show, own in airings(labels).items()})


def indexed_before(labels: Labels) -> np.ndarray:
    """As `aired_before`, but by the order of indexing, which no later show or date changes."""
    return _later_copies(labels, dict.fromkeys(labels.shows, np.inf))


def _later_copies(labels: Labels, starts: Mapping[int, float]) -> np.ndarray:
    repeats = labels.repeats
    held = sorted(
        (starts[show], entry, show)
        for show, record in labels.shows.items()
        if (entry := repeats.entries.get(record.id)) is not None and repeats.sound[entry]
    )
    rank, show_of = np.full(len(repeats.key), np.inf), np.full(len(repeats.key), -1, np.int32)
    entries = [entry for _, entry, _ in held]
    rank[entries], show_of[entries] = np.arange(len(held)), [show for *_, show in held]
    found = repeats.copies.aired_before(rank)
    found[:, 0] = show_of[found[:, 0]]
    return np.unique(found[found[:, 0] >= 0], axis=0)


def frames_within(stretches: np.ndarray, shows: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """How many frames of each of the `spans`, (spans, 2) in `shows`, lie in the `stretches`."""
    if not len(stretches):
        return np.zeros(len(spans))
    edges = np.maximum.accumulate(on_axis(stretches[:, 0], stretches[:, 1:]).ravel())
    covered = np.r_[0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0))]
    return np.diff(np.interp(on_axis(shows, spans), edges, covered))[:, 0]


def repeated_speakers(labels: Labels) -> np.ndarray:
    """For each speaker of the ledger, whether more than `MOST_REPEATED` was indexed before."""
    ledger = labels.ledger
    repeated = frames_within(indexed_before(labels), ledger.turn_show, ledger.turn_frames)
    excess = repeated - MOST_REPEATED * np.diff(ledger.turn_frames)[:, 0]
    return np.bincount(ledger.turn_speaker, excess, len(ledger.voice)) > 0
