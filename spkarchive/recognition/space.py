"""One UBM's supervector space, with its impostors in it."""

from functools import cached_property

import numpy as np

from spkarchive.models.impostors import Impostors
from spkarchive.models.mixture import Mixture
from spkarchive.models.statistics import Statistics

SAME_PERSON = 6.0
"""Robust standard deviations by which an impostor must stand out to be the person themselves."""


def weighted(statistics: Statistics, ubm: Mixture) -> np.ndarray:
    """Flat supervectors whose distances bound the divergence between the adapted mixtures."""
    return (statistics.supervectors() * _scale(ubm)).reshape(-1, ubm.means.size)


def projected(statistics: Statistics, ubm: Mixture, nuisance: np.ndarray) -> np.ndarray:
    """Weighted supervectors, after nuisance attribute projection."""
    vectors = weighted(statistics, ubm)
    vectors -= (vectors @ nuisance.T) @ nuisance
    return vectors


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]


def strangers(scores: np.ndarray) -> np.ndarray:
    """Of scores (speakers, impostors): which impostors are other people than the speaker.

    Impostors from a station's own audio include its presenters, and nobody may be their own.
    """
    ordered = np.sort(scores, axis=1)
    low, middle, high = (ordered[:, [scores.shape[1] * q // 6]] for q in (1, 3, 5))
    return scores <= middle + SAME_PERSON * (high - low) / 2


def _scale(ubm: Mixture) -> np.ndarray:
    return np.sqrt(ubm.weights, dtype=np.float32)[:, None]


class Space:
    def __init__(self, index: int, ubm: Mixture, impostors: Impostors, compensate: bool) -> None:
        self.index = index
        self.ubm = ubm
        self._impostors = impostors
        self._nuisance = impostors.nuisance if compensate else impostors.nuisance[:0]

    def vectors(self, statistics: Statistics) -> np.ndarray:
        return projected(statistics, self.ubm, self._nuisance)

    def compensated(self, statistics: Statistics) -> Statistics:
        supervectors = self.vectors(statistics).reshape(statistics.sums.shape) / _scale(self.ubm)
        return Statistics.from_supervectors(statistics.counts, supervectors)

    @cached_property
    def impostors(self) -> Statistics:
        return self._impostors.statistics()
