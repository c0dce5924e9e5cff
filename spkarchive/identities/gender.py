"""The guessed gender of each voice: one answer for all the shows that it speaks in."""

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.tables import read_tables
from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.gender import guessed_genders, voice_scores


def voice_genders(labels: Labels) -> np.ndarray:
    """int8, by voice number: an index into `GENDERS`, or UNKNOWN."""
    return guessed_genders(_voice_scores(labels, _speaker_scores(labels)))


def turn_genders(labels: Labels, turns: LabelledTurns) -> np.ndarray:
    """int8, by turn: the gender of its voice or, without one, of its speaker; or UNKNOWN."""
    scores = _speaker_scores(labels)
    own = np.where(turns.speaker == NOBODY, 0, np.r_[scores, 0][turns.speaker])
    by_voice = _voice_scores(labels, scores)[turns.voice]
    return guessed_genders(by_voice, own)


def _voice_scores(labels: Labels, scores: np.ndarray) -> np.ndarray:
    ledger, people = labels.ledger, labels.people
    voices = people.merged_into[np.maximum(ledger.voice, NO_VOICE)]
    return voice_scores(scores, ledger.seconds, voices, people.next_voice)


def _speaker_scores(labels: Labels) -> np.ndarray:
    """By the ledger's row. A ledger of format 1 has none, so there the shows' own guesses count."""
    ledger = labels.ledger
    if ledger.gender_score.any():
        return ledger.gender_score
    scores = np.zeros(len(ledger.voice), np.float32)
    for table in read_tables(labels.archive, ["gender"], lambda _: None, comparable=False):
        for show, guessed in table.by_show("gender"):
            if (show_index := ledger.show_indices.get(show.id)) is not None:
                first, last = ledger.first_speakers[show_index : show_index + 2]
                if last - first == len(guessed):  # If not, the show is being redone.
                    scores[first:last] = 2 * guessed - 1
    return scores
