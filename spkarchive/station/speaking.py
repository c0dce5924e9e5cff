"""Who says each word of a transcript, and which words are in ignored speech."""

from collections.abc import Iterator

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.lanes import on_axis
from spkarchive.core.words import NO_TURN, Words, turn_of_words


def turn_of(shows: np.ndarray, frames: np.ndarray, turns: LabelledTurns) -> np.ndarray:
    """For each word, given by its show and (n, 2) frames, its row of `turns` or NO_TURN."""
    return turn_of_words(on_axis(shows, frames), on_axis(turns.show, np.c_[turns.start, turns.end]))


def is_ignored(labels: Labels, shows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Which words are in ignored speech. `turn_of` alone would give them to the turn beside it."""
    ignored = np.zeros(len(shows), bool)
    if any(edit.action in ("ignore", "item") for edit in labels.edits):
        places = set(shows.tolist())
        rows, points = _points(shows, frames, labels.turns_in(places, with_ignored=True))
        starts, ends = np.sort(_by_speaker(labels.turns_in(places)), axis=0).T
        ignored[rows] = starts.searchsorted(points, "right") == ends.searchsorted(points, "right")
    return ignored


def without_ignored(labels: Labels, show: str, words: Words) -> Words:
    """`words` are those of the show with that id."""
    if (place := labels.ledger.places.get(show)) is None:
        return words
    ignored = is_ignored(labels, np.full(len(words), place), np.c_[words.start, words.end])
    return words[np.flatnonzero(~ignored)]


def said_in(show: int, words: Words, whole: LabelledTurns, pieces: LabelledTurns) -> Iterator[str]:
    """The words of each of `pieces`, which are cut from a show's `whole` turns, ignored or not."""
    rows, points = _points(np.full(len(words), show), np.c_[words.start, words.end], whole)
    for start, end in _by_speaker(pieces).tolist():
        yield " ".join(words[rows[(start <= points) & (points < end)]].text)


def _points(
    shows: np.ndarray, frames: np.ndarray, turns: LabelledTurns
) -> tuple[np.ndarray, np.ndarray]:
    """The words that have a turn, and the frame in it nearest their middle, as `_by_speaker`."""
    owners = turn_of(shows, frames, turns)
    rows = np.flatnonzero(owners != NO_TURN)
    own = turns[owners[rows]]
    middles = np.clip(frames[rows].sum(axis=1) // 2, own.start, own.end - 1)
    return rows, _by_speaker(own)[:, 0] + middles - own.start


def _by_speaker(turns: LabelledTurns) -> np.ndarray:
    """(turns, 2) Starts and ends on an axis on which each speaker has a stretch of their own."""
    lanes = np.where(turns.speaker == NOBODY, -1 - turns.show, turns.speaker)
    return on_axis(lanes, np.c_[turns.start, turns.end])
