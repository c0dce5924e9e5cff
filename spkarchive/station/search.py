"""Finds a phrase in the transcripts, and says in whose turn each occurrence falls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.transcripts import MAX_PHRASE_TERMS, Transcripts
from spkarchive.core.people import NO_VOICE, UNNAMED
from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.station.speaking import is_ignored, turn_of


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
        if (key := (labels.ledger.places[show], start, end)) not in found:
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
