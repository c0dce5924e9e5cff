"""The guessed gender of each voice: one answer for all the shows that it speaks in."""

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.tables import read_tables
from spkarchive.core.people import NO_VOICE

UNKNOWN = -1


def speaker_genders(labels: Labels) -> np.ndarray:
    """int8, by the ledger's row: each show's own guess, as an index into `GENDERS` or UNKNOWN."""
    ledger = labels.ledger
    genders = np.full(len(ledger.voice), UNKNOWN, np.int8)
    for table in read_tables(labels.archive, ["gender"], lambda _: None, comparable=False):
        for show, guessed in table.by_show("gender"):
            if (place := ledger.places.get(show.id)) is not None:
                first, last = ledger.first_speakers[place : place + 2]
                if last - first == len(guessed):  # If not, the show is being redone.
                    genders[first:last] = guessed
    return genders


def voice_genders(labels: Labels, guessed: np.ndarray | None = None) -> np.ndarray:
    """int8, by voice number: the gender that most of the voice's speech was given, or UNKNOWN."""
    ledger, people = labels.ledger, labels.people
    guessed = speaker_genders(labels) if guessed is None else guessed
    voices = people.merged_into[np.maximum(ledger.voice, NO_VOICE)]
    votes = np.array(
        [np.bincount(voices, ledger.seconds * (guessed == g), people.next_voice) for g in (0, 1)]
    )
    votes[:, NO_VOICE] = 0
    return np.where(votes.any(axis=0), votes.argmax(axis=0), UNKNOWN).astype(np.int8)


def turn_genders(labels: Labels, turns: LabelledTurns) -> np.ndarray:
    """int8, by turn: the gender of its voice or, without one, of its speaker; or UNKNOWN."""
    guessed = speaker_genders(labels)
    own = np.where(turns.speaker == NOBODY, UNKNOWN, np.r_[guessed, UNKNOWN][turns.speaker])
    by_voice = voice_genders(labels, guessed)[turns.voice]
    return np.where(by_voice == UNKNOWN, own, by_voice).astype(np.int8)
