"""The GSV-SVM scorer: a linear SVM between one speaker's supervector and the impostors'."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.recognition.scorer import SpaceScorer, non_targets, unit
from spkarchive.core.recognition.voiceprint import Voiceprint

NEAREST = 96
"""Impostors given to each SVM. Only those near the speaker can become support vectors."""
COST = 10.0
HALF_RELIABLE = 6.0
"""Seconds of speech at which half of a supervector's squared length is the speaker."""


class SvmScorer(SpaceScorer):
    """The score is the decision value plus 1, so that the impostors' margin lies at 0.

    Little speech gives a noisy supervector, which points away from every model. Dividing by
    its reliability lets one threshold serve short and long speakers.
    """

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        from sklearn import config_context

        statistics = self.statistics(voiceprints)
        vectors = self._directions(statistics)
        kernels = vectors @ self._impostors.T
        kernels[~non_targets(kernels)] = -np.inf
        with config_context(assume_finite=True, skip_parameter_validation=True):
            planes = np.array([self._train(*row) for row in zip(vectors, kernels, strict=True)])
        return planes / _reliability(statistics)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        statistics = self.statistics(voiceprints)
        ones = np.ones((len(voiceprints), 1), np.float32)
        return np.hstack([self._directions(statistics), ones]) / _reliability(statistics)

    def _train(self, vector: np.ndarray, kernels: np.ndarray) -> np.ndarray:
        """The normal of the separating plane, and its offset."""
        from sklearn.svm import SVC

        near = np.argsort(-kernels)[: min(NEAREST, np.isfinite(kernels).sum())]
        gram = np.ones((1 + len(near), 1 + len(near)))
        gram[0, 1:] = gram[1:, 0] = kernels[near]
        gram[1:, 1:] = self._gram[near][:, near]
        svm = SVC(kernel="precomputed", C=COST).fit(gram, np.arange(len(gram)) == 0)
        weights = np.zeros(len(gram), np.float32)
        weights[svm.support_] = svm.dual_coef_[0]
        support = np.flatnonzero(weights[1:])
        normal = weights[0] * vector + weights[1:][support] @ self._impostors[near[support]]
        return np.append(normal, np.float32(svm.intercept_[0] + 1))

    def _directions(self, statistics: Statistics) -> np.ndarray:
        return unit(self.space.vectors(statistics) - self._centre)

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.space.vectors(self.space.impostors).mean(axis=0)

    @cached_property
    def _impostors(self) -> np.ndarray:
        return self._directions(self.space.impostors)

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._impostors @ self._impostors.T


def _reliability(statistics: Statistics) -> np.ndarray:
    seconds = statistics.counts.sum(axis=1, keepdims=True) / FRAME_RATE
    return np.sqrt(seconds / (seconds + HALF_RELIABLE))
