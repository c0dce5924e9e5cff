"""Guesses gender from supervectors, which a channel disturbs less than it does raw cepstra."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from spkarchive.core.features.frames import TELEPHONE
from spkarchive.core.models.classes import COMMON, GENDERS, space_of
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.people import NO_VOICE

if TYPE_CHECKING:  # These bring numba and SciPy, which commands that only read can do without.
    from spkarchive.core.models.mixture import Mixture
    from spkarchive.core.models.model import Model
    from spkarchive.core.recognition.voiceprint import Voiceprint

UNKNOWN = -1
FULL_WEIGHT_SECONDS = 60
"""More speech in one show says no more about a voice, since the show's channel stays the same."""
OCCUPANCY_WEIGHT = 4.0
"""The weight of the Gaussians' occupancy, which a channel disturbs less than the supervector."""
_RIDGE = 3.0
_DRAWN_FRAMES = 20_000


def gender_scores(voiceprints: Sequence["Voiceprint"], model: "Model") -> np.ndarray:
    """About -1 for a woman and 1 for a man; 0 without speech."""
    shape = model.ubms[COMMON].means.shape
    statistics = Statistics.stack([v.statistics[COMMON] for v in voiceprints], shape)
    centre, direction = _discriminant(model)
    return _features(statistics, model, centre) @ direction * statistics.counts.any(axis=1)


def voice_scores(
    scores: np.ndarray, seconds: np.ndarray, voices: np.ndarray, count: int = 0
) -> np.ndarray:
    """By voice number, for at least `count` of them: the weighted sum of its speakers' scores."""
    weights = np.minimum(seconds, FULL_WEIGHT_SECONDS) * (voices != NO_VOICE)
    return np.bincount(voices, weights * scores, count)


def guessed_genders(of_voices: np.ndarray, own: np.ndarray | int = 0) -> np.ndarray:
    """int8: an index into `GENDERS`, or UNKNOWN. `own` scores count where a voice has none."""
    scores = np.where(of_voices == 0, own, of_voices)
    return np.where(scores == 0, UNKNOWN, scores > 0).astype(np.int8)


def _features(statistics: Statistics, model: "Model", centre: Statistics) -> np.ndarray:
    """The supervector's direction, and the roots of the Gaussians' shares of the frames."""
    from spkarchive.core.recognition.scorer import unit, weighted

    ubm = model.ubms[COMMON]
    directions = unit(weighted(statistics, ubm) - weighted(centre, ubm))
    shares = unit(np.sqrt(statistics.counts)) - unit(np.sqrt(centre.counts))
    return np.hstack([directions, OCCUPANCY_WEIGHT * shares])


@lru_cache(maxsize=2)
def _discriminant(model: "Model") -> tuple[Statistics, np.ndarray]:
    """The impostors' mean, and a ridge regression of their gender on their `_features`.

    A model keeps no labels of its impostors. Each takes the gender of the nearer of two
    supervectors: those of frames drawn from the female and the male UBM.
    """
    from spkarchive.core.recognition.scorer import unit, weighted

    ubm, impostors = model.ubms[COMMON], model.impostors[COMMON].statistics()
    drawn = [_draw(model.ubms[space_of(gender, TELEPHONE)]) for gender in range(len(GENDERS))]
    female, male = weighted(Statistics.stack([*map(ubm.statistics, drawn)], ubm.means.shape), ubm)
    labels = np.sign((weighted(impostors, ubm) - (female + male) / 2) @ (male - female))
    centre = Statistics.from_supervectors(
        unit(np.sqrt(impostors.counts)).mean(axis=0, keepdims=True) ** 2,
        impostors.supervectors().mean(axis=0, keepdims=True),
    )
    features = _features(impostors, model, centre)
    gram = features @ features.T + _RIDGE * np.eye(len(features), dtype=np.float32)
    return centre, np.linalg.solve(gram, labels) @ features


def _draw(mixture: "Mixture") -> np.ndarray:
    """From the one generator whose numbers NumPy promises never to change."""
    rng = np.random.RandomState(0)
    gaussians = np.repeat(
        range(len(mixture.weights)), (_DRAWN_FRAMES * mixture.weights).astype(int)
    )
    noise = rng.standard_normal(mixture.means[gaussians].shape)
    return (mixture.means[gaussians] + noise * np.sqrt(mixture.variances[gaussians])).astype("f4")
