"""Cohort normalisation: takes out of a score what other people's speech already explains.

A shared accent, room or telephone line raises the score of any two speakers. So a test speaker y
is regressed on the most similar speakers c of other people, and the model x scores what is left:

    w = (K + ridge I)^-1 k          K, k: cosines among the cohort, and between it and y
    normalised = (s(x, y) - w . s(x, c)) / (1 - w . k)

With no cohort this is the raw score, and with a crowd it is centring and whitening. Only similar
speakers get weight, and several recordings of one person share one person's weight.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

COHORT_SIZE = 48
"""The nearest speakers that a test speaker is regressed on."""
MAX_GAIN = 0.1
"""Normalisation raises no score by more, so a raw score tells which are worth normalising."""
LOOK_ALIKE_RANK, LOOK_ALIKE_GAP = 4, 0.2
"""People who outscore the model's fourth best by this gap may all be the model's own person."""
LOOK_ALIKE_SCORE = 0.55
"""So may all who reach this raw score, which a shared channel seldom gives. Otherwise a host whom
the diarizer has split would be their own cohort, and get a new voice in every show."""


def normalise_pairs(scores: np.ndarray, cosines: np.ndarray, ridge: float) -> np.ndarray:
    """Every pair's score, with all the other rows as its cohort. All are (people, people).

    `scores[x, y]` is that of model x on test y; the result is the mean of both directions.
    """
    identity = np.eye(len(cosines))
    precision = np.linalg.inv(cosines + ridge * identity)
    own = precision.diagonal()[:, None]
    determinants = own * own.T - precision**2 + identity
    projected = scores @ precision
    residuals = (own * projected - precision * projected.diagonal()[:, None]) / determinants
    variances = own / determinants - ridge
    return (residuals + residuals.T) / np.maximum(variances + variances.T, 0.1)


class Part(NamedTuple):
    """The scorers that read one kind of vector: supervectors, or embeddings."""

    scores: np.ndarray
    """(models, pool)"""
    weights: np.ndarray
    """(models, pool): this part's weight in the fused score."""
    cosines: np.ndarray
    """(pool, pool)"""
    ridge: float
    twicing: bool
    """Whether the cohort's own residuals are regressed out too. A supervector is mostly noise,
    so one pass leaves a third of what a small cohort shares."""

    def normalised(self, models: np.ndarray, tests: np.ndarray, cohort: np.ndarray) -> np.ndarray:
        """(models, tests). `tests` and `cohort` index the pool."""
        cosines, scores = self.cosines[tests][:, cohort].T, self.scores[models]
        nearest = np.argsort(-cosines.sum(axis=1), kind="stable")[:COHORT_SIZE]
        cohort, k = cohort[nearest], cosines[nearest]
        inverse = np.linalg.inv(self.cosines[cohort][:, cohort] + self.ridge * np.eye(len(k)))
        w, explained = inverse @ k, scores[:, cohort]
        if self.twicing:  # The leave-one-out residuals of a ridge regression, in closed form.
            explained = explained + explained @ inverse / inverse.diagonal()
        return (scores[:, tests] - explained @ w) / (1 - (w * k).sum(axis=0))


@dataclass(frozen=True)
class Comparison:
    """Some models against a pool of speakers, with all that normalising the scores needs."""

    parts: list[Part]
    offsets: np.ndarray
    """(models, pool): added to the weighted parts."""
    normalise: bool = True

    @cached_property
    def raw(self) -> np.ndarray:
        """(models, pool)"""
        return sum((part.weights * part.scores for part in self.parts), self.offsets)

    def normalised(self, models: np.ndarray, tests: np.ndarray, cohort: np.ndarray) -> np.ndarray:
        """(models, tests)"""
        pairs = np.ix_(models, tests)
        if not self.normalise:
            return self.raw[pairs]
        fused = self.offsets[pairs] + sum(
            part.weights[pairs] * part.normalised(models, tests, cohort) for part in self.parts
        )
        return np.minimum(fused, self.raw[pairs] + MAX_GAIN)

    def only(self, models: slice, pool: np.ndarray) -> Self:
        """Some of the models against some of the pool."""
        parts = [
            part._replace(
                scores=part.scores[models, pool],
                weights=part.weights[models, pool],
                cosines=part.cosines[pool][:, pool],
            )
            for part in self.parts
        ]
        return replace(self, parts=parts, offsets=self.offsets[models, pool])

    def of_cosines(self, speakers: np.ndarray) -> Self:
        """With these speakers of the pool as the models, and their cosines as the scores."""
        shape = len(speakers), self.offsets.shape[1]
        parts = [
            part._replace(
                scores=part.cosines[speakers], weights=np.full(shape, part.weights.mean())
            )
            for part in self.parts
        ]
        return replace(self, parts=parts, offsets=np.zeros(shape))


class Cohort:
    """The speakers of a pool by whom some models' scores are normalised.

    Nobody may be in their own cohort. So the tested person is left out, and so are others who
    stand out as much as they do, since the diarizer or the linker may have split one person.
    """

    def __init__(
        self,
        comparison: Comparison,
        models: np.ndarray,
        members: np.ndarray,
        people: np.ndarray,
        shows: np.ndarray,
    ) -> None:
        """`members` index the pool. `people` and `shows` label each speaker of the pool."""
        self._comparison, self._models, self._members = comparison, models, members
        self._people, self._shows = people[members], shows[members]
        self._labels, owners = np.unique(self._people, return_inverse=True)
        means = np.array([np.bincount(owners, row) for row in comparison.raw[models][:, members]])
        means = means / np.bincount(owners)
        usual = np.sort(means)[:, -LOOK_ALIKE_RANK:].min(axis=1, initial=np.inf, keepdims=True)
        self._look_alikes = means >= np.minimum(usual + LOOK_ALIKE_GAP, LOOK_ALIKE_SCORE)

    def scores(self, tests: np.ndarray, person: int) -> np.ndarray:
        """(models, tests): the normalised scores on `tests`, which are speakers of `person`."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for row in range(len(self._models)):
            groups.setdefault(self.maybe_the_same(row, person), []).append(row)
        scores = np.empty((len(self._models), len(tests)))
        for same, rows in groups.items():
            scores[rows] = self._comparison.normalised(self._models[rows], tests, self.but(*same))
        return scores

    def maybe_the_same(self, row: int, person: int) -> tuple[int, ...]:
        """`person`, and those who may be that person too by the scores of the model in `row`."""
        alike = self._labels[self._look_alikes[row]].tolist()
        if person not in alike:
            return (person,)
        own = self._shows[self._people == person]
        return tuple(
            other
            for other in alike
            if other == person or not told_apart(own, self._shows[self._people == other])
        )

    def but(self, *people: int) -> np.ndarray:
        return self._members[(self._people[:, None] != people).all(axis=1)]


def told_apart(shows: np.ndarray, other_shows: np.ndarray) -> bool:
    """Whether two people spoke in the same show twice. Once may be a mistake of the diarizer."""
    return len(np.intersect1d(shows, other_shows)) > 1
