"""The scorer interface behind clustering, tracking and linking, and the embedding scorer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.models.embedding import Compensation
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.models.statistics import RELEVANCE, Impostors, Statistics
from spkarchive.core.parameters import DEFAULTS, Parameters
from spkarchive.core.recognition.voiceprint import Voiceprint

IMPOSTOR_RIDGE = 1.0
"""The ridge of the regression of a unit supervector on the impostors'."""
SAME_PERSON = 6.0
"""Robust standard deviations by which an impostor must stand out to be the person themselves."""
_FEW_ROWS = 12


def weighted(statistics: Statistics, ubm: Mixture, map_factor: float = RELEVANCE) -> np.ndarray:
    """Flat supervectors whose distances bound the divergence between the adapted mixtures."""
    return (statistics.sums * _gains(statistics, ubm, map_factor)).reshape(-1, ubm.means.size)


def projected(
    statistics: Statistics, ubm: Mixture, nuisance: np.ndarray, map_factor: float = RELEVANCE
) -> np.ndarray:
    """Weighted supervectors, after nuisance attribute projection."""
    vectors = weighted(statistics, ubm, map_factor)
    vectors -= products(vectors, nuisance) @ nuisance
    return vectors


def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b.T`. For a few rows of `a`, BLAS would take longer to copy `b` than to multiply."""
    return _few_products(a, b) if 1 < len(a) <= _FEW_ROWS else a @ b.T


@kernel
def _few_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Four rows of `b` at a time, which share each read of `a`."""
    found, last = np.empty((len(a), len(b)), np.float32), len(b) - 1
    for j in range(0, len(b), 4):
        k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        for i in range(len(a)):
            with_j = with_k = with_m = with_n = np.float32(0)
            for d in range(a.shape[1]):
                with_j += a[i, d] * b[j, d]
                with_k += a[i, d] * b[k, d]
                with_m += a[i, d] * b[m, d]
                with_n += a[i, d] * b[n, d]
            found[i, j], found[i, k], found[i, m], found[i, n] = with_j, with_k, with_m, with_n
    return found


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]


def non_targets(scores: np.ndarray) -> np.ndarray:
    """Which impostors are other people than the speaker, from scores (speakers, impostors).

    Impostors from a station's own audio include its presenters, and nobody may be their own.
    """
    ordered = np.sort(scores, axis=1)
    low, middle, high = (ordered[:, [scores.shape[1] * q // 6]] for q in (1, 3, 5))
    return scores <= middle + SAME_PERSON * (high - low) / 2


def _gains(statistics: Statistics, ubm: Mixture, map_factor: float) -> np.ndarray:
    """(..., gaussians, 1): from first-order statistics to the weighted supervector."""
    return (np.sqrt(ubm.weights, dtype=np.float32) / (statistics.counts + map_factor))[..., None]


class Space:
    """One UBM, with its impostors and nuisance directions."""

    def __init__(
        self,
        index: int,
        ubm: Mixture,
        impostors: Impostors,
        compensate: bool,
        parameters: Parameters = DEFAULTS,
    ) -> None:
        self.parameters = parameters
        self.index = index
        self.ubm = ubm
        self._impostors = impostors
        self._nuisance = impostors.nuisance[: parameters.nap_rank if compensate else 0]

    def vectors(self, statistics: Statistics) -> np.ndarray:
        return projected(statistics, self.ubm, self._nuisance, self.parameters.map_factor)

    def compensated(self, statistics: Statistics) -> Statistics:
        sums = self.vectors(statistics).reshape(statistics.sums.shape)
        sums /= _gains(statistics, self.ubm, self.parameters.map_factor)
        return Statistics(statistics.counts, sums)

    def directions(self, statistics: Statistics) -> np.ndarray:
        """Unit vectors from the impostors' mean to each of `vectors`."""
        return unit(self.vectors(statistics) - self._centre)

    def whitened(self, statistics: Statistics) -> np.ndarray:
        """`directions` less their ridge regression on the impostors', again of unit length.

        Their cosines are about 0 for any two people, even of one gender.
        """
        vectors, (impostors, precision) = self.directions(statistics), self._impostor_regression
        cosines = vectors @ impostors.T
        return unit(vectors - (cosines * non_targets(cosines)) @ precision @ impostors)

    @cached_property
    def impostor_directions(self) -> np.ndarray:
        return self.directions(self.impostors)

    @cached_property
    def _impostor_regression(self) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.impostor_directions
        ridge = IMPOSTOR_RIDGE * np.eye(len(vectors), dtype=np.float32)
        return vectors, np.linalg.inv(vectors @ vectors.T + ridge)

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.vectors(self.impostors).mean(axis=0)

    @property
    def impostors(self) -> Statistics:
        """Not kept: those of all spaces would take 18 MB."""
        return self._impostors.statistics()


class Scorer(ABC):
    """Turns voiceprints into models and tests, a row each, and scores the one on the other.

    Scores are about 0 for strangers and grow to about 1 for the same person.
    """

    @abstractmethod
    def share(self, voiceprint: Voiceprint) -> float:
        """How much of this speech the scorer applies to, from 0 to 1."""

    @abstractmethod
    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray: ...

    @abstractmethod
    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray: ...

    def score(self, models: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """(models, tests)"""
        return models @ tests.T


class SpaceScorer(Scorer):
    """A scorer that works in the space of one UBM."""

    def __init__(self, space: Space) -> None:
        self.space = space

    def share(self, voiceprint: Voiceprint) -> float:
        return voiceprint.seconds(self.space.index) / max(voiceprint.seconds(), 1e-9)

    def statistics(self, voiceprints: Sequence[Voiceprint]) -> Statistics:
        found = [v.statistics[self.space.index] for v in voiceprints]
        return Statistics.stack(found, self.space.ubm.means.shape)


class EmbeddingScorer(Scorer):
    def __init__(self, compensation: Compensation | None) -> None:
        self._compensation = compensation

    def share(self, voiceprint: Voiceprint) -> float:
        return float(voiceprint.has_embedding)

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        vectors = np.array([voiceprint.embedding for voiceprint in voiceprints], np.float32)
        return unit(vectors @ self._compensation.matrix if self._compensation else vectors)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return self.models(voiceprints)
