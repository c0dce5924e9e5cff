"""Agglomerative clustering by the cross-likelihood ratio (CLR), judged by the show's own evidence.

The paper stops at a fixed CLR. But people in one room score as high with each other as one person
does elsewhere. So a pair's score is set against what the show says of one person and of two.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.speakers import Speaker, rows_by_label
from spkarchive.core.features.frames import BANDS
from spkarchive.core.jit import kernel
from spkarchive.core.parameters import Parameters
from spkarchive.core.recognition.fusion import Fusion
from spkarchive.core.recognition.voiceprint import Voiceprint


class Weights(NamedTuple):
    """Of the terms that are added to a pair's score. docs/internals/methods.md has the formula."""

    halves: float = 0
    """The score between the clusters' halves, as a share of that within each cluster."""
    cohort: float = 0
    """Less what the two score with other clusters that sound different from them."""
    interleaved: float = 0
    """Clusters that sound the same and alternate are pieces of one person."""
    turn_taking: float = 0
    """Less for those that sound different and alternate: nobody answers themselves."""
    mid_phrase: float = 0
    """Changes between the two without a pause, and which the network does not find."""
    background: float = 0
    """Another background lowers one person's score, and makes them sound different."""
    brevity: float = 0
    other_gender: float = 0
    """The two are compared in the common space alone, where scores are lower."""
    constant: float = 0
    sure: float = np.inf
    """Not a weight: the score from which a merge will not be changed by other merges."""


WITHOUT_EMBEDDINGS = Weights(
    halves=3.2,
    cohort=3.1,
    interleaved=1.45,
    turn_taking=0.6,
    mid_phrase=0.6,
    background=0.5,
    brevity=0.6,
    other_gender=0.13,
    constant=-0.28,
    sure=1.2,
)
WITH_EMBEDDINGS = Weights(
    cohort=0.9,
    interleaved=0.08,
    turn_taking=0.045,
    mid_phrase=0.04,
    background=0.05,
    brevity=0.22,
    constant=-0.06,
    sure=0.7,
)
PAPER = Weights()

SAME_SOUND_LOG_NATS, SAME_BACKGROUND_LOG_NATS = 7.42, 6.82
"""The log of the likelihood that one Gaussian for both clusters loses, at which they are as often
alike as not: for all frames, and for the quieter half. It grows a little with their seconds."""
SAME_SOUND_GROWTH, SAME_SOUND_WIDTH = 0.1, 0.5
MAX_EVIDENCE_SECONDS = 100.0
"""With more, the likelihood would tell apart even one person's two half hours."""
ACROSS_SPACES = 0.6
"""What counts of the background's term between genders or bands, where it is mostly large."""
EVEN_HALVES_RATIO = 0.6
MIN_OWN_SCORE = 0.4
"""Of a cluster's two halves, below which their score is too noisy to divide by."""
HALF_TRUSTED_SECONDS = 1.0
BRIEF_SECONDS = 10.0
"""A briefer cluster scores low even on its own speaker, and is more often a piece of another."""
USUAL_COHORT_SCORE, PRIOR_PAIRS = 0.1, 2.0
"""What two people score in most shows, and for how many pairs that prior counts."""
GROUP_CLUSTERS = 200
"""So many clusters of a long show are merged among themselves first."""


class Clusters(NamedTuple):
    speakers: Sequence[Speaker]
    changes: np.ndarray
    """float32 (changes, 3): the cluster before, the one after, and the probability that the change
    lies within one person's phrase."""

    @property
    def have_embeddings(self) -> bool:
        return any(one.embedding is not None and one.embedding.any() for one in self.speakers)

    def weights(self, parameters: Parameters) -> Weights:
        if not parameters.cohort_normalisation:
            return PAPER
        return WITH_EMBEDDINGS if self.have_embeddings else WITHOUT_EMBEDDINGS

    def grouped(self, owners: np.ndarray) -> "Clusters":
        """With the clusters of each owner added up. Those of the owner -1 are left out."""
        speakers = [reduce(add, (self.speakers[i] for i in rows)) for rows in rows_by_label(owners)]
        changes = np.c_[owners[self.changes[:, :2].astype(int)], self.changes[:, 2]]
        return Clusters(speakers, changes[changes.min(axis=1) >= 0])


class Merge(NamedTuple):
    score: float
    kept: int
    gone: int


def cluster(
    clusters: Clusters,
    fusion: Fusion,
    weights: Weights,
    threshold: float,
    fewest: int = 1,
    most: int | None = None,
    order: Iterable[Merge] | None = None,
) -> np.ndarray:
    """Each cluster's speaker, numbered from 0. `order` is their `merges`, if those are at hand."""
    owners = np.arange(count := len(clusters.speakers))
    if count > GROUP_CLUSTERS:
        taken = 0
        for group in np.array_split(np.arange(count), -(-count // GROUP_CLUSTERS)):
            rows = np.full(count, -1)
            rows[group] = np.arange(len(group))
            found = cluster(clusters.grouped(rows), fusion, weights, threshold, fewest)
            owners[group], taken = taken + found, taken + found.max() + 1
        clusters, order = clusters.grouped(owners), None
    order = order or merges(clusters, fusion, weights)
    return cut(order, len(clusters.speakers), threshold, fewest, most)[owners]


def cut(
    order: Iterable[Merge], count: int, threshold: float, fewest: int = 1, most: int | None = None
) -> np.ndarray:
    """The speaker, numbered from 0, of each of `count` clusters once the merges stop."""
    owners = np.arange(count)
    for left, merge in zip(range(count, fewest, -1), order, strict=False):
        if merge.score < threshold and left <= (most or count):
            break
        owners[owners == merge.gone] = merge.kept
    return np.unique(owners, return_inverse=True)[1]


def merges(clusters: Clusters, fusion: Fusion, weights: Weights) -> Iterator[Merge]:
    """Merge the best pair and retrain its models, again and again, until one cluster is left."""
    if len(clusters.speakers) < 2:
        return
    pairs = _Pairs(clusters, fusion, weights)
    while len(pairs.left) > 1:
        made, free = [pairs.best(pairs.left)], pairs.left
        yield made[0]
        # Models are trained several times faster together, so sure pairs need not wait for that.
        while len(free := np.setdiff1d(free, made[-1][1:])) > 1:
            if (merge := pairs.best(free)).score < weights.sure:
                break
            made.append(merge)
            yield merge
        pairs.merge(made)


class _CrossScores:
    """Half the CLR of pairs of clusters: the mean of each one's score under the other's model."""

    def __init__(self, fusion: Fusion, models: list[Voiceprint], tests: list[Voiceprint]) -> None:
        self._fusion, self._models, self._tests = fusion, fusion.models(models), fusion.tests(tests)
        scores = fusion.score(self._models, self._tests)
        self.scores = (scores + scores.T) / 2

    def replace(self, rows: list[int], models: list[Voiceprint], tests: list[Voiceprint]) -> None:
        new_models, new_tests = self._fusion.models(models), self._fusion.tests(tests)
        for inputs, new in ((self._models, new_models), (self._tests, new_tests)):
            inputs.shares[:, rows] = new.shares
            for term, values in new.rows.items():
                inputs.rows[term][rows] = values
        across = self._fusion.score(new_models, self._tests)
        self.scores[rows] = mean = (across + self._fusion.score(self._models, new_tests).T) / 2
        self.scores[:, rows] = mean.T


class _Pairs:
    """The scores of all pairs of the clusters that are left."""

    def __init__(self, clusters: Clusters, fusion: Fusion, weights: Weights) -> None:
        self._speakers, self._weights = list(clusters.speakers), weights
        count, wholes = len(self._speakers), [one.voiceprint for one in self._speakers]
        self._wholes = _CrossScores(fusion, wholes, wholes)
        self._halves = _CrossScores(
            fusion, *([s.halves[h] for s in self._speakers] for h in (0, 1))
        )
        self._seconds = np.array([whole.seconds() for whole in wholes])
        self._spaces = np.array([whole.main_space() for whole in wholes])
        self._gaussians = np.stack([one.gaussians for one in self._speakers], axis=1)
        self._costs = np.array([bic.costs(gaussians) for gaussians in self._gaussians])
        self._changes = np.zeros((count, count, 2), np.float32)
        ends, counted = clusters.changes[:, :2].astype(int), clusters.changes[:, 2]
        for a, b in (ends.T, ends.T[::-1]):
            np.add.at(self._changes, (a, b), np.c_[np.ones(len(counted)), counted])
        self.left = np.arange(count)
        self._scores, self._cohort = np.zeros((2, count, count), np.float32)
        for row in range(count):
            self._rescore(row, self.left[:row])

    def best(self, among: np.ndarray) -> Merge:
        halves, weight = self._halves.scores, self._weights.cohort
        return Merge(*_best_pair(self._scores, self._cohort, halves, self.left, among, weight))

    def merge(self, made: Sequence[Merge]) -> None:
        for _, kept, gone in made:
            self._speakers[kept] += self._speakers[gone]
            self._changes[:, kept] = self._changes[kept] = self._changes[kept] + self._changes[gone]
            self.left = self.left[self.left != gone]
        rows = [merge.kept for merge in made]
        speakers = [self._speakers[row] for row in rows]
        wholes = [speaker.voiceprint for speaker in speakers]
        self._wholes.replace(rows, wholes, wholes)
        self._halves.replace(rows, *([one.halves[h] for one in speakers] for h in (0, 1)))
        for row, speaker, whole in zip(rows, speakers, wholes, strict=True):
            self._seconds[row], self._spaces[row] = whole.seconds(), whole.main_space()
            self._gaussians[:, row] = speaker.gaussians
            self._costs[:, row] = bic.costs(speaker.gaussians)
        for row in rows:
            self._rescore(row, self.left[self.left != row])

    def _rescore(self, one: int, others: np.ndarray) -> None:
        """All terms but the cohort's, which changes with every merge."""
        weights, seconds, halves = self._weights, self._seconds, self._halves.scores
        shared = seconds[one] * seconds[others] / (seconds[one] + seconds[others])
        together = [bic.costs(each[one] + each[others]) for each in self._gaussians]
        lost = together - self._costs[:, [one]] - self._costs[:, others]
        lost *= np.minimum(MAX_EVIDENCE_SECONDS / shared, 1)
        shared = np.minimum(shared, MAX_EVIDENCE_SECONDS)
        sound, background = np.log(np.maximum(lost, 1)) - SAME_SOUND_GROWTH * np.log(shared)
        apart = np.clip((sound - SAME_SOUND_LOG_NATS) / SAME_SOUND_WIDTH + 0.5, 0, 1)
        own = np.maximum((halves[one, one] + halves[others, others]) / 2, MIN_OWN_SCORE)
        ratio = np.maximum(halves[one, others], 0) / own
        changes, mid_phrase = self._changes[one, others].T
        genders = self._spaces // len(BANDS)
        same_space = self._spaces[others] == self._spaces[one]
        background = np.clip(background - SAME_BACKGROUND_LOG_NATS, 0, 2)
        alternation = np.log(np.maximum(changes, 1))
        self._scores[one, others] = self._scores[others, one] = (
            self._wholes.scores[one, others]
            + weights.halves * (ratio - EVEN_HALVES_RATIO) / (1 + HALF_TRUSTED_SECONDS / shared)
            + (weights.interleaved * (1 - apart) - weights.turn_taking * apart) * alternation
            + weights.mid_phrase * np.log1p(mid_phrase)
            + weights.background * background * np.where(same_space, 1, ACROSS_SPACES)
            + weights.brevity * np.log1p(BRIEF_SECONDS / np.minimum(seconds[one], seconds[others]))
            + weights.other_gender * (genders[others] != genders[one])
            + weights.constant
        )
        self._cohort[one, others] = self._cohort[others, one] = apart * same_space


@kernel
def _best_pair(
    scores: np.ndarray,
    cohort: np.ndarray,
    halves: np.ndarray,
    left: np.ndarray,
    among: np.ndarray,
    weight: float,
) -> tuple[float, int, int]:
    """The highest score less `weight` times the cohort offset, and its pair `among` those `left`.

    A pair's offset is the mean of `halves` over the other pairs of its two clusters, weighted by
    `cohort`, less the usual such score, and shrunk towards 0.
    """
    counts, sums = np.zeros(len(scores)), np.zeros(len(scores))
    for i in left:
        for j in left:
            counts[i] += cohort[i, j]
            sums[i] += cohort[i, j] * (halves[i, j] - USUAL_COHORT_SCORE)
    best = -np.inf, among[0], among[1]
    for row, i in enumerate(among):
        for j in among[row + 1 :]:
            total = sums[i] + sums[j] - 2 * cohort[i, j] * (halves[i, j] - USUAL_COHORT_SCORE)
            offset = total / (counts[i] + counts[j] - 2 * cohort[i, j] + PRIOR_PAIRS)
            if scores[i, j] - weight * offset > best[0]:
                best = scores[i, j] - weight * offset, i, j
    return best
