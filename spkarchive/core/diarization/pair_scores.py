"""The scores by which CLR clustering merges and stops, under three rules.

The paper stops at a fixed CLR. But people in one room score as high with each other as one person
does elsewhere. So the other two rules judge a pair by the rest of its show.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.speakers import Clusters
from spkarchive.core.features.frames import BANDS, BLOCK_RATE
from spkarchive.core.parameters import Parameters
from spkarchive.core.recognition.fusion import Fusion
from spkarchive.core.recognition.normalisation import normalise_pairs
from spkarchive.core.recognition.scorer import EmbeddingScorer
from spkarchive.core.recognition.voiceprint import Voiceprint

USUAL_SECONDS = 20.0, 60.0
"""The bounds on the length of a usual speaker, by which a cluster counts as brief."""


class _CrossScores:
    """Half the CLR of pairs of clusters: the mean of each one's score under the other's model."""

    def __init__(self, fusion: Fusion, models: list[Voiceprint], tests: list[Voiceprint]) -> None:
        self._fusion, self._models, self._tests = fusion, fusion.models(models), fusion.tests(tests)
        scores, self.weights = fusion.weighted_score(self._models, self._tests)
        self.scores = (scores + scores.T) / 2

    def replace(self, rows: list[int], models: list[Voiceprint], tests: list[Voiceprint]) -> None:
        new_models, new_tests = self._fusion.models(models), self._fusion.tests(tests)
        for inputs, new in ((self._models, new_models), (self._tests, new_tests)):
            inputs.shares[:, rows] = new.shares
            for term, values in new.rows.items():
                inputs.rows[term][rows] = values
        across, weights = self._fusion.weighted_score(new_models, self._tests)
        self.scores[rows] = mean = (across + self._fusion.score(self._models, new_tests).T) / 2
        self.scores[:, rows], self.weights[rows], self.weights[:, rows] = mean.T, weights, weights.T


class PairScores:
    """The paper's rule: half the CLR, as it is."""

    SURE_SCORE = np.inf
    """Above this, other merges will not change a pair's own."""

    def __init__(self, clusters: Clusters, fusion: Fusion) -> None:
        self.left = np.arange(count := len(clusters.speakers))
        self._speakers = list(clusters.speakers)
        self._voiceprints = [one.voiceprint for one in self._speakers]
        self._wholes = _CrossScores(fusion, self._voiceprints, self._voiceprints)
        self._changes = np.zeros((5, count, count), np.float32)
        """How often two clusters follow each other: in all, within a phrase, at a pause, where
        the segmentation network finds a change, and where it finds none."""
        ends, kinds = clusters.changes[:, :2].astype(int), clusters.changes[:, 2:]
        counted = np.nan_to_num(np.c_[np.ones(len(kinds)), kinds, 1 - kinds[:, -1]])
        for a, b in (ends.T, ends.T[::-1]):
            np.add.at(self._changes.T, (a, b), counted)

    def scores(self) -> np.ndarray:
        """(left, left)"""
        return self._of_left(self._wholes.scores)

    def merge(self, pairs: Sequence[Sequence[int]]) -> None:
        """Add the second cluster of each pair to the first."""
        for kept, gone in pairs:
            self._speakers[kept] += self._speakers[gone]
            self._voiceprints[kept] = self._speakers[kept].voiceprint
            self._changes[:, kept] += self._changes[:, gone]
            self._changes[:, :, kept] = self._changes[:, kept]
            self.left = self.left[self.left != gone]
        self._retrain([kept for kept, _ in pairs])

    def _retrain(self, rows: list[int]) -> None:
        wholes = [self._voiceprints[row] for row in rows]
        self._wholes.replace(rows, wholes, wholes)

    def _of_left(self, pairs: np.ndarray) -> np.ndarray:
        return pairs.take(self.left, axis=-1).take(self.left, axis=-2)

    def _seconds(self) -> np.ndarray:
        return np.array([self._voiceprints[row].seconds() for row in self.left])


def _brevity(
    seconds: np.ndarray, brief_share: float, longest: np.ndarray | None = None
) -> np.ndarray:
    """For each pair, how brief its briefer cluster is beside the show's usual one, or `longest`.

    Such a cluster is often a piece of another. But 8 s is a whole speaker where all speak for 8 s.
    """
    usual = np.exp(np.average(np.log(seconds), weights=seconds)).clip(0, longest)
    return np.log1p(brief_share * usual.clip(*USUAL_SECONDS) / np.minimum.outer(seconds, seconds))


class EmbeddedPairScores(PairScores):
    """The rule with embeddings: the score less what the show's other clusters explain."""

    SURE_SCORE = 0.7
    RIDGE = 0.25
    NOISE_SECONDS = 1.2
    """With this much speech, half of an embedding's squared length is noise."""
    EMBEDDED_SECONDS = 18.0
    """Little more is embedded of a longer cluster."""
    MAX_SHARED_COSINE = 0.5
    """The most that a channel explains. More comes from other pieces of the same person."""
    STATISTICS_WEIGHT = 1 / 3
    """Of their weight in linking. Within a show, the statistics also follow the shared channel."""
    BREVITY, BRIEF_SHARE = 0.33, 0.15
    FRAGMENTS, FRAGMENTS_SECONDS = 0.6, 15.0
    """Laughter and scraps of overlap form clusters that are like nobody. The term halves for a
    cluster of so many seconds, since a quick debate is in fragments too."""
    NO_PAUSE, TURN_TAKING = 0.05, 0.03
    """Pieces of one person meet anywhere, while two people take turns, and mostly at pauses."""

    def __init__(self, clusters: Clusters, fusion: Fusion) -> None:
        self._term = next(term for term in fusion.terms if isinstance(term.scorer, EmbeddingScorer))
        super().__init__(clusters, Fusion([t for t in fusion.terms if t is not self._term]))

    def scores(self) -> np.ndarray:
        vectors = self._term.scorer.tests([self._voiceprints[row] for row in self.left])
        embedded, cosines, seconds = vectors.any(axis=1), vectors @ vectors.T, self._seconds()
        np.fill_diagonal(cosines, 1)
        gain = np.sqrt(1 + self.NOISE_SECONDS / np.clip(seconds, 0.5, self.EMBEDDED_SECONDS))
        gain = np.outer(gain, gain)
        by_network = np.maximum(
            gain * normalise_pairs(cosines, cosines, self.RIDGE, twicing=True),
            (gain * cosines - self.MAX_SHARED_COSINE) / (1 - self.MAX_SHARED_COSINE),
        )
        by_statistics = normalise_pairs(super().scores(), cosines, self.RIDGE, twicing=True)
        weight = self._term.weight * np.outer(embedded, embedded)
        share = weight / (weight + self.STATISTICS_WEIGHT * self._of_left(self._wholes.weights))
        fragments = np.array([self._speakers[row].fragmentation for row in self.left])
        fragments /= 1 + seconds / self.FRAGMENTS_SECONDS
        changes, mid_phrase, at_pause, _, _ = self._of_left(self._changes)
        return (
            share * (by_network - self._term.bias)
            + (1 - share) * by_statistics
            + self.BREVITY * _brevity(seconds, self.BRIEF_SHARE)
            + self.FRAGMENTS * np.where(seconds[:, None] < seconds, fragments[:, None], fragments)
            + self.NO_PAUSE * np.log((1 + changes - at_pause) / (1 + at_pause))
            - self.TURN_TAKING * np.log(np.maximum(changes - mid_phrase, 1))
        )


class HalvesPairScores(PairScores):
    """The rule without embeddings. The CLR alone is too noisy, so it adds other evidence.

    docs/internals/methods.md has the formula.
    """

    SURE_SCORE = 1.2
    HALVES = 3.2
    """The score between the clusters' halves, as a share of that within each cluster."""
    COHORT = 3.1
    """Less what the two score with other people who may share their studio."""
    INTERLEAVED, TURN_TAKING = 1.45, 0.6
    """Clusters that alternate are one person if they sound the same, and otherwise two."""
    MID_PHRASE = 0.6
    """Changes between the two without a pause or a dip in the energy."""
    CONFIRMED, DENIED = 0.4, 0.2
    """Changes that the network finds, and those it does not. It misses more than it invents."""
    BACKGROUND = 0.5
    """Another background lowers one person's score, and makes them sound different."""
    OTHER_GENDER = 0.13
    """The two are compared in the common space alone, where scores are lower."""
    BREVITY, BRIEF_SHARE = 0.6, 1 / 3
    """A cluster is brief only beside a longer one, or two soundbites would merge."""
    CONSTANT = -0.33

    SAME_SOUND_LOG_NATS, SAME_BACKGROUND_LOG_NATS = 7.42, 6.82
    """The log of the likelihood that one Gaussian for both clusters loses, at which they are as
    often alike as not: for all frames, and for the quieter half. It grows with their seconds."""
    SAME_SOUND_GROWTH, SAME_SOUND_WIDTH = 0.1, 0.5
    MAX_EVIDENCE_SECONDS = 100.0
    """With more, the likelihood would tell apart even one person's two half hours."""
    ACROSS_SPACES = 0.6
    """What counts of the background's term between genders or bands, where it is mostly large."""
    EVEN_HALVES_RATIO, HALF_TRUSTED_SECONDS = 0.6, 1.0
    MIN_OWN_SCORE = 0.4
    """Of a cluster's two halves, below which their score is too noisy to divide by."""
    USUAL_COHORT_SCORE, PRIOR_PAIRS = 0.1, 2.0
    """What two people score in most shows, and for how many pairs that prior counts."""
    OTHER_CHANNEL_WIDTH = 0.1
    """With each such step under the usual score, a cluster counts 1 / e as much as a neighbour."""
    STEP_BLOCKS, NEARBY_STEPS = 30 * BLOCK_RATE, 3
    SHARED_STUDIO_OFFSET = 0.02
    """A long show holds several programmes, which dilute a cohort. So where the clusters that are
    so near in time give this offset or more, they count in its place."""

    def __init__(self, clusters: Clusters, fusion: Fusion) -> None:
        super().__init__(clusters, fusion)
        self._halves = _CrossScores(fusion, *self._halves_of(self.left.tolist()))
        self._gaussians = np.stack([one.gaussians for one in self._speakers], axis=1)
        self._costs = np.zeros((2, len(self.left), len(self.left)))
        """Of one Gaussian for both clusters of a pair; the diagonal has twice a cluster's own."""
        steps = [one.blocks // self.STEP_BLOCKS for one in self._speakers]
        self._present = np.zeros((len(steps), max(map(np.max, steps)) + 1), np.float32)
        for row in self.left.tolist():
            self._present[row, steps[row]] = 1
            self._fit_gaussians(row, self.left[: row + 1])

    def _halves_of(self, rows: list[int]) -> list[list[Voiceprint]]:
        return [[self._speakers[row].halves[half] for row in rows] for half in (0, 1)]

    def _fit_gaussians(self, row: int, others: np.ndarray) -> None:
        costs = [bic.costs(each[row] + each[others]) for each in self._gaussians]
        self._costs[:, row, others] = self._costs[:, others, row] = costs

    def _retrain(self, rows: list[int]) -> None:
        super()._retrain(rows)
        self._halves.replace(rows, *self._halves_of(rows))
        self._gaussians[:, rows] = np.stack([self._speakers[r].gaussians for r in rows], axis=1)
        for row in rows:
            self._present[row, self._speakers[row].blocks // self.STEP_BLOCKS] = 1
            self._fit_gaussians(row, self.left)

    def scores(self) -> np.ndarray:
        seconds, halves = self._seconds(), self._of_left(self._halves.scores)
        shared = np.outer(seconds, seconds) / np.add.outer(seconds, seconds)
        apart, background = self._distances(shared)
        spaces = np.array([self._voiceprints[row].main_space() for row in self.left])
        same_space, genders = spaces == spaces[:, None], spaces // len(BANDS)
        own = np.maximum((halves.diagonal() + halves.diagonal()[:, None]) / 2, self.MIN_OWN_SCORE)
        ratio = np.maximum(halves, 0) / own - self.EVEN_HALVES_RATIO
        changes, mid_phrase, _, confirmed, denied = self._of_left(self._changes)
        alternation = np.log(np.maximum(changes, 1))
        return (
            super().scores()
            + self.HALVES * ratio / (1 + self.HALF_TRUSTED_SECONDS / shared)
            - self.COHORT * self._channel_offsets(halves, apart * same_space)
            + (self.INTERLEAVED * (1 - apart) - self.TURN_TAKING * apart) * alternation
            + self.MID_PHRASE * np.log1p(mid_phrase)
            + self.DENIED * np.log1p(denied)
            - self.CONFIRMED * np.log1p(confirmed)
            + self.BACKGROUND * background * np.where(same_space, 1, self.ACROSS_SPACES)
            + self.BREVITY * _brevity(seconds, self.BRIEF_SHARE, np.maximum.outer(seconds, seconds))
            + self.OTHER_GENDER * (genders != genders[:, None])
            + self.CONSTANT
        )

    def _distances(self, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How different each pair sounds, from 0 to 1, and its backgrounds, from 0 to 2."""
        costs = self._of_left(self._costs)
        own = costs.diagonal(axis1=1, axis2=2) / 2
        counted = np.minimum(shared, self.MAX_EVIDENCE_SECONDS)
        lost = (costs - own[:, None] - own[:, :, None]) * counted / shared
        sound, background = np.log(np.maximum(lost, 1)) - self.SAME_SOUND_GROWTH * np.log(counted)
        return (
            np.clip((sound - self.SAME_SOUND_LOG_NATS) / self.SAME_SOUND_WIDTH + 0.5, 0, 1),
            np.clip(background - self.SAME_BACKGROUND_LOG_NATS, 0, 2),
        )

    def _channel_offsets(self, scores: np.ndarray, cohort: np.ndarray) -> np.ndarray:
        """The offsets of the whole show's cohort, or of the neighbours if they share a studio."""
        alike = np.exp(np.minimum(scores - self.USUAL_COHORT_SCORE, 0) / self.OTHER_CHANNEL_WIDTH)
        whole = self._cohort_offsets(scores, cohort)
        local = self._cohort_offsets(scores, cohort * alike * self._nearby())
        return np.where(local > self.SHARED_STUDIO_OFFSET, np.maximum(local, whole), whole)

    def _nearby(self) -> np.ndarray:
        """For each pair, the share of the first one's steps that have the second nearby."""
        present = self._present[self.left]
        around = maximum_filter1d(present, 2 * self.NEARBY_STEPS + 1)
        return present @ around.T / present.sum(axis=1, keepdims=True)

    def _cohort_offsets(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each pair, the weighted mean score of its two clusters' other pairs, less the usual
        such score, and shrunk towards 0. The diagonal of `weights` is 0."""

        def of_other_pairs(values: np.ndarray) -> np.ndarray:
            return np.add.outer(sums := values.sum(axis=1), sums) - values - values.T

        excess = of_other_pairs(weights * (scores - self.USUAL_COHORT_SCORE))
        return excess / (of_other_pairs(weights) + self.PRIOR_PAIRS)


def stopping_rule(clusters: Clusters, parameters: Parameters) -> type[PairScores]:
    if not parameters.cohort_normalisation:
        return PairScores
    return EmbeddedPairScores if clusters.have_embeddings else HalvesPairScores
