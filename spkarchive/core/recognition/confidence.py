"""From normalised scores to decisions that allow for the crowd, and to probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from spkarchive.core.models.model import Calibrated
from spkarchive.core.people import MAX_CONFIDENCE

SMALL_CROWD = 100
"""The number of voices or names among which thresholds are tuned."""
CROWD_COST = 0.025
"""How much the best score of a stranger rises when the crowd grows by a factor of e."""
HALF_SURE_SECONDS = 8.0
"""With this much speech, a score is worth half the log-odds that it is worth with plenty."""


def crowd_penalty(voices: int, appearances: ArrayLike) -> np.ndarray:
    """What is taken off a score in an archive of so many voices.

    Among more people a chance match is likelier, but less so for a voice with many
    `appearances`: CROWD_COST * log(voices / (SMALL_CROWD * appearances)), and at least 0.
    """
    return CROWD_COST * np.log(np.maximum(voices / (SMALL_CROWD * np.maximum(appearances, 1)), 1))


def log_odds(
    scores: ArrayLike, decision: Calibrated, seconds: ArrayLike, other_seconds: ArrayLike
) -> np.ndarray:
    """The log-odds that two stretches of speech are one person rather than two.

    slope * (score - even) * t / (t + HALF_SURE_SECONDS), where t is the shorter one's length.
    """
    shorter = np.minimum(seconds, other_seconds)
    return decision.slope * (np.asarray(scores) - decision.even) * reliability(shorter)


def reliability(seconds: np.ndarray) -> np.ndarray:
    """The weight, from 0 to 1, of a score on so much speech."""
    return seconds / (seconds + HALF_SURE_SECONDS)


def purity(cosines: np.ndarray, mixed_cosines: tuple[float, float]) -> float:
    """The share of a speaker's speech that is expected to be one person's, from 1/2 to 1.

    Where the diarizer has merged two people, the speaker is unusually near both their voices.
    `cosines` are those with all people but the speaker's own voice.
    """
    return float(np.interp(cosines.max(initial=0), mixed_cosines, (1, 0.5)))


def confidences(odds: np.ndarray, speech: np.ndarray | None = None, names: int = 1) -> np.ndarray:
    """Probabilities from log-odds. Those with the same number in `speech` are rivals.

    p_i = exp(odds_i) / (stranger + sum_j exp(odds_j)), where the stranger counts 1, or more
    among so many `names` that most of them never speak.
    """
    speech = np.arange(len(odds)) if speech is None else speech
    ratios = np.exp(np.clip(odds, -60, 60), dtype=float)
    stranger = max(names / SMALL_CROWD, 1)
    return np.minimum(ratios / (stranger + np.bincount(speech, ratios)[speech]), MAX_CONFIDENCE)
