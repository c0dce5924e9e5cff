"""How much a shared room, codec or language lifts the scores of different people.

It shows in the scores of witnesses: other speakers of the same gender and band, from the same show
or from the whole archive. Most of them are strangers to the person in question.
"""

from collections.abc import Sequence

import numpy as np

from spkarchive.core.people import LEAST_SECONDS
from spkarchive.core.recognition.voiceprint import Voiceprint

MAX_OFFSET = 0.3
"""A higher median is that of one person's pieces, not of a channel."""
SHOW_COHORT_SIZE = 6
"""The witnesses of one space that a show gives."""
ARCHIVE_COHORT_SIZE = 16
"""The witnesses of one space that an archive gives."""

_PRIOR = 1.0  # witnesses who say that there is no lift


def cohort_offset(scores: np.ndarray) -> np.ndarray:
    """(witnesses, people) -> (people,). The best witness may be the person, and is not heard."""
    others = np.sort(scores, axis=0)[:-1]
    if not len(others):
        return np.zeros(scores.shape[1], np.float32)
    level = np.clip(np.median(others, axis=0), 0, MAX_OFFSET)
    return level * np.float32(len(others) / (len(others) + _PRIOR))


def normalised(scores: np.ndarray, speakers: Sequence[Voiceprint]) -> np.ndarray:
    """The scores (speakers, people) of one show, less the lift that it bears witness to."""
    spaces = np.array([speaker.main_space() for speaker in speakers])
    seconds, scores = np.array([speaker.seconds() for speaker in speakers]), scores.copy()
    for space in np.unique(spaces):
        rows = np.flatnonzero(spaces == space)
        scores[rows] -= cohort_offset(scores[show_cohort(rows, seconds)])
    return scores


def show_cohort(rows: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The witnesses among `rows`, which are one show's speakers of one space."""
    longest = rows[np.argsort(-seconds[rows], kind="stable")[:SHOW_COHORT_SIZE]]
    return longest[seconds[longest] >= LEAST_SECONDS]


def archive_cohort(
    rows: np.ndarray, voices: np.ndarray, spaces: np.ndarray
) -> dict[int, np.ndarray]:
    """By space, the latest of `rows`, and of each voice only one."""
    cohort = {}
    for space in np.unique(spaces[rows]).tolist():
        latest = rows[spaces[rows] == space][::-1][: 64 * ARCHIVE_COHORT_SIZE]
        cohort[space] = latest[
            np.sort(np.unique(voices[latest], return_index=True)[1])[:ARCHIVE_COHORT_SIZE]
        ]
    return cohort
