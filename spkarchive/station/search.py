"""Finds a phrase in the transcripts, and says in whose turn each word falls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.lanes import on_axis
from spkarchive.archive.transcripts import MAX_PHRASE_TERMS, Transcripts
from spkarchive.core.people import NO_VOICE, UNNAMED
from spkarchive.core.words import NO_TURN, Words, terms, turn_of_words
from spkarchive.errors import UserError


class Sentences(NamedTuple):
    """The sentences that hold a phrase, in the order of show and time."""

    show: np.ndarray
    """A key of `Labels.shows`."""
    frames: np.ndarray
    """(n, 2) The sentence's start and end."""
    match: np.ndarray
    """(n, 2) Those of the phrase."""
    text: np.ndarray


def phrase_in(text: str) -> list[str]:
    """No character has a meaning of its own, so any text can be sought as it is typed."""
    if not (phrase := terms(text)):
        raise UserError(f"{text!r} has no letter or digit to look for")
    if len(phrase) > MAX_PHRASE_TERMS:
        raise UserError(f"a phrase has at most {MAX_PHRASE_TERMS} words")
    return phrase


def find_sentences(
    labels: Labels, transcripts: Transcripts, phrase: Sequence[str], shows: Sequence[str]
) -> Sentences:
    """`shows` are ids that have a transcript."""
    found: dict[tuple[int, int, int], tuple[int, int, str]] = {}
    for show, (words, rows) in transcripts.search(phrase, shows):
        said = words.sentence_around(rows)
        start, end = int(words.start[said.start]), int(words.end[said.stop - 1])
        if (key := (labels.ledger.show_indices[show], start, end)) not in found:
            match = words.start[rows.start], words.end[rows.stop - 1]
            found[key] = *match, " ".join(words.text[said])
    keys = sorted(found)
    numbers = np.array([(*key, *found[key][:2]) for key in keys], np.int64).reshape(-1, 5)
    texts = np.array([found[key][2] for key in keys], object)
    return Sentences(numbers[:, 0], numbers[:, 1:3], numbers[:, 3:], texts)


def spoken(labels: Labels, sentences: Sentences) -> tuple[LabelledTurns, np.ndarray]:
    """Sentences as turns of whoever says the phrase, and the rows of `sentences` that they are.

    Those of ignored speech are left out. One in which no speech was found has no speaker.
    """
    turns = labels.turns_in(set(sentences.show.tolist()))
    owners = turn_of(sentences.show, sentences.match, turns)
    rows = np.flatnonzero(~is_ignored(labels, sentences.show, sentences.match))
    missing = {"speaker": NOBODY, "voice": NO_VOICE, "name": UNNAMED}
    columns = {  # NO_TURN is -1, and so takes the value that is appended.
        name: np.append(column, column.dtype.type(missing.get(name, 0)))[owners[rows]]
        for name, column in vars(turns).items()
    }
    start, end = sentences.frames[rows].T
    return LabelledTurns(
        **columns | {"show": sentences.show[rows], "start": start, "end": end}
    ), rows


def turn_of(shows: np.ndarray, frames: np.ndarray, turns: LabelledTurns) -> np.ndarray:
    """For each word, given by its show and (n, 2) frames, its row of `turns` or NO_TURN."""
    return turn_of_words(on_axis(shows, frames), on_axis(turns.show, np.c_[turns.start, turns.end]))


def is_ignored(labels: Labels, shows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Which words are in ignored speech. `turn_of` alone would give them to the turn beside it."""
    ignored = np.zeros(len(shows), bool)
    if any(edit.action in ("ignore", "item") for edit in labels.edits):
        show_indices = set(shows.tolist())
        rows, points = _points(shows, frames, labels.turns_in(show_indices, with_ignored=True))
        starts, ends = np.sort(_by_speaker(labels.turns_in(show_indices)), axis=0).T
        ignored[rows] = starts.searchsorted(points, "right") == ends.searchsorted(points, "right")
    return ignored


def without_ignored(labels: Labels, show: str, words: Words) -> Words:
    """`words` are those of the show with that id."""
    if (show_index := labels.ledger.show_indices.get(show)) is None:
        return words
    ignored = is_ignored(labels, np.full(len(words), show_index), np.c_[words.start, words.end])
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
