"""Cohort normalisation: takes out of a score what other people's speech already explains.

A shared accent, room or telephone line raises the score of any two speakers. So a tested person y
is regressed on the other people c, and the model x scores what is left:

    w = (K + ridge I)^-1 k          K, k: cosines among the cohort, and between it and y
    normalised = (s(x, y) - w . s(x, c)) / (1 - w . k)

With no cohort this is the raw score, and with a crowd it is centring and whitening. Only similar
people get weight. One inverse serves all people, each with all the others as their cohort.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

COHORT_SIZE = 48
"""The nearest people that a person is regressed on."""
LOOK_ALIKE_RANK, LOOK_ALIKE_GAP = 4, 0.2
"""People who outscore the model's fourth best by this gap may all be the model's own person."""


class VectorKind(NamedTuple):
    """How the scores of supervectors, or those of embeddings, are normalised."""

    ridge: float
    """As a share of a person's squared length."""
    twicing: bool
    """Whether the cohort's own residuals are regressed out too. A supervector is mostly noise,
    so one pass leaves a third of what a small cohort shares."""
    look_alike_score: float
    """A raw score that a shared channel seldom gives."""
    max_shared: float
    """Normalisation takes off no more than it would if this share of every vector were common."""
    spread: float
    """The root mean square of the nearest strangers' normalised scores, among diverse people."""
    mixed_cosines: tuple[float, float]
    """Cosines with another person from which a speaker may hold that person, and surely does."""


SUPERVECTORS = VectorKind(
    ridge=0.2,
    twicing=True,
    look_alike_score=0.55,
    max_shared=1,
    spread=0.075,
    mixed_cosines=(0.2, 0.4),
)
EMBEDDINGS = VectorKind(
    ridge=0.35,
    twicing=False,
    look_alike_score=0.7,
    max_shared=0.5,
    spread=0.11,
    mixed_cosines=(0.7, 0.85),
)


def normalise_pairs(
    scores: np.ndarray,
    cosines: np.ndarray,
    ridge: float,
    twicing: bool = False,
    cohort_scores: np.ndarray | None = None,
) -> np.ndarray:
    """Every pair's score, with all the other rows as its cohort. All are (people, people).

    `scores[x, y]` is that of model x on test y; the result is the mean of both directions.
    The diagonal may hold each person's score on other speech of their own. `cohort_scores`
    replace `scores` where a person is in the cohort.
    """
    identity = np.eye(len(cosines))
    precision, weights = _regression(cosines, ridge)
    own = precision.diagonal()[:, None]
    determinants = own * own.T - precision**2 + identity
    cohort = (scores if cohort_scores is None else cohort_scores) * (1 - identity)
    projected = cohort @ precision
    residuals = (own * projected - precision * projected.diagonal()[:, None]) / determinants
    variances = 1 - (1 + ridge) * cosines.diagonal() + own / determinants
    explained = cohort - residuals
    np.fill_diagonal(explained, (cohort * weights.T).sum(axis=1))
    np.fill_diagonal(variances, 1 - (weights * cosines).sum(axis=0))
    left = scores - explained - twicing * residuals @ weights
    return (left + left.T) / np.maximum(variances + variances.T, 0.1)


def normalise_tests(
    scores: np.ndarray, cosines: np.ndarray, ridge: float, twicing: bool, cohort_scores: np.ndarray
) -> np.ndarray:
    """As `normalise_pairs`, for scores (models, people) of models that are in no cohort."""
    weights = _regression(cosines, ridge)[1]
    explained = cohort_scores @ weights
    explained += twicing * (cohort_scores - explained) @ weights
    return (scores - explained) / (1 - (weights * cosines).sum(axis=0))


def _regression(cosines: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The precision matrix, and in each column the weights w of one person on all the others."""
    precision = np.linalg.inv(cosines + np.diag(ridge * cosines.diagonal() + np.float64(1e-9)))
    return precision, np.eye(len(cosines)) - precision / precision.diagonal()


def without_look_alikes(scores: np.ndarray, look_alike_score: float) -> np.ndarray:
    """(models, people): scores that may be of the model's own person become the best of the rest.

    Otherwise a host whom the diarizer has split would be their own cohort, and explain their own
    scores away.
    """
    padded = np.hstack([scores, np.zeros((len(scores), LOOK_ALIKE_RANK))])
    usual = np.sort(padded)[:, [-LOOK_ALIKE_RANK]]
    alike = padded >= np.minimum(usual + LOOK_ALIKE_GAP, look_alike_score)
    return np.minimum(scores, np.where(alike, 0, padded).max(axis=1, keepdims=True))


def averaging(people: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different `people`, and the matrix (people, speakers) of each one's weighted mean."""
    labels, owners = np.unique(people, return_inverse=True)
    means = np.zeros((len(labels), len(people)), np.float32)
    means[owners, np.arange(len(people))] = weights / np.bincount(owners, weights)[owners]
    return labels, means


class Part(NamedTuple):
    """The scorers that read one kind of vector."""

    scores: np.ndarray
    """(models, pool)"""
    weights: np.ndarray
    """(models, pool): this part's weight in the fused score."""
    cosines: np.ndarray
    """(pool, pool)"""
    kind: VectorKind


@dataclass(frozen=True)
class Comparison:
    """Some models against a pool, with all that normalising the scores needs."""

    parts: list[Part]
    """That of supervectors comes first."""
    offsets: np.ndarray
    """(models, pool): added to the weighted parts."""
    normalise: bool = True

    @cached_property
    def raw(self) -> np.ndarray:
        """(models, pool)"""
        return sum((part.weights * part.scores for part in self.parts), self.offsets)

    @property
    def usual_spread(self) -> np.ndarray:
        """(models, pool): `VectorKind.spread` of the fused score."""
        return np.sum([part.weights * part.kind.spread for part in self.parts], axis=0)

    def only(self, models: np.ndarray, pool: np.ndarray) -> Self:
        """Some of the models against some of the pool."""
        return self._mapped(
            lambda values: values.take(models, 0).take(pool, 1),
            lambda cosines: cosines.take(pool, 0).take(pool, 1),
        )

    def against_means(self, means: np.ndarray) -> Self:
        """The models against people. `means` is (people, pool), as from `averaging`."""
        return self._mapped(lambda values: values @ means.T, lambda k: means @ k @ means.T)

    def between_means(self, means: np.ndarray, shows: np.ndarray) -> Self:
        """People against people, where the models are the pool.

        A person's score on themselves is the mean over their speakers in different `shows`.
        """
        apart = shows[:, None] != shows
        pairs = np.maximum((means @ apart * means).sum(axis=1), 1e-9)

        def averaged(values: np.ndarray) -> np.ndarray:
            between = means @ values @ means.T
            np.fill_diagonal(between, (means @ (values * apart) * means).sum(axis=1) / pairs)
            return between

        return self._mapped(averaged, lambda k: means @ k @ means.T)

    def _mapped(
        self,
        of_scores: Callable[[np.ndarray], np.ndarray],
        of_cosines: Callable[[np.ndarray], np.ndarray],
    ) -> Self:
        parts = [
            Part(
                of_scores(part.scores), of_scores(part.weights), of_cosines(part.cosines), part.kind
            )
            for part in self.parts
        ]
        return replace(self, parts=parts, offsets=of_scores(self.offsets))

    def normalised(self, pairs: bool = False) -> np.ndarray:
        """(models, pool): the fused scores. With `pairs`, the models are the pool."""
        if not self.normalise:
            return self.raw
        fused, normalise = self.offsets, normalise_pairs if pairs else normalise_tests
        for scores, weights, cosines, kind in self.parts:
            others = scores * (1 - np.eye(len(scores))) if pairs else scores
            cohort = without_look_alikes(others, kind.look_alike_score)
            normalised = normalise(scores, cosines, kind.ridge, kind.twicing, cohort)
            if kind.max_shared < 1:
                normalised = np.maximum(
                    normalised, (scores - kind.max_shared) / (1 - kind.max_shared)
                )
            fused = fused + weights * normalised
        return fused
