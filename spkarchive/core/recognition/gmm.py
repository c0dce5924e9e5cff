"""The GMM-UBM scorer: the log-likelihood ratio per frame of a MAP-adapted model to the UBM."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.models.mixture import Mixture, powers
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.parameters import DEFAULTS, Parameters
from spkarchive.core.recognition.scorer import Space, SpaceScorer, non_targets, products
from spkarchive.core.recognition.voiceprint import Voiceprint

SPREAD = 0.1
"""The standard deviation to which normalisation brings the impostors' scores."""


class StatisticsScorer(SpaceScorer):
    """With the UBM's alignment fixed, the ratio is (sum F.d - sum N |d|^2 / 2) / sum N.

    A model is [d, -|d|^2 / 2, 0] and a test is [F, N, sum N] / sum N.
    """

    def __init__(self, space: Space, normalise: bool) -> None:
        super().__init__(space)
        self._normalise = normalise

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        compensated = self.space.compensated(self.statistics(voiceprints))
        offsets = compensated.supervectors(self.space.parameters.map_factor)
        squares = np.einsum("sgd,sgd->sg", offsets, offsets)
        models = _rows(offsets, -0.5 * squares, 0)
        if self._normalise:
            scores = products(models, self._impostor_tests)
            others = non_targets(scores)
            models[:, -1] = -scores.mean(axis=1, where=others)
            models *= SPREAD / (scores.std(axis=1, where=others, keepdims=True) + 1e-6)
        return models

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return self._tests(self.statistics(voiceprints))

    def _tests(self, statistics: Statistics) -> np.ndarray:
        compensated = self.space.compensated(statistics)
        frames = statistics.counts.sum(axis=1, keepdims=True)
        return _rows(compensated.sums, compensated.counts, frames) / frames

    @cached_property
    def _impostor_tests(self) -> np.ndarray:
        return self._tests(self.space.impostors)


def _rows(
    per_dimension: np.ndarray, per_gaussian: np.ndarray, last: np.ndarray | int
) -> np.ndarray:
    count = len(per_gaussian)
    column = np.broadcast_to(np.float32(last), (count, 1))
    return np.hstack([per_dimension.reshape(count, -1), per_gaussian, column])


class FramesScorer(SpaceScorer):
    """The paper's own form: frame likelihoods on each frame's best Gaussians, and nothing more."""

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        """What each model adds to the UBM's log densities, as weights of [1, x]."""
        ubm = self.space.ubm
        linear = slice(0, 1 + ubm.means.shape[1])
        adapted = (adapt(ubm, self._frames(v), self.space.parameters) for v in voiceprints)
        return np.array([(mixture.projection - ubm.projection)[:, linear] for mixture in adapted])

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        tests = np.empty(len(voiceprints), object)
        for row, voiceprint in enumerate(voiceprints):
            frames = self._frames(voiceprint)
            tests[row] = [self._align(frames[t : t + 2048]) for t in range(0, len(frames), 2048)]
        return tests

    def score(self, models: np.ndarray, tests: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(models), len(tests)), np.float32)
        rows = np.flatnonzero(models.any(axis=(1, 2)))
        for column, chunks in enumerate(tests):
            for stored, best, posteriors in chunks or ():
                frames = stored.astype(np.float32)
                for row in rows:
                    gains = np.exp(_gains(frames, best, models[row]))
                    scores[row, column] += np.log(np.einsum("gt,gt->t", posteriors, gains)).sum()
            scores[:, column] /= sum(len(chunk[0]) for chunk in chunks) if chunks else 1
        return scores

    def _frames(self, voiceprint: Voiceprint) -> np.ndarray:
        return np.concatenate(voiceprint.frames[self.space.index])

    def _align(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The frames, their best Gaussians (top, frames), and the posteriors of those."""
        densities = powers(frames.astype(np.float32)) @ self.space.ubm.projection.T
        best, top = _best(densities, self.space.parameters.top_gaussians)
        posteriors = np.exp(top - top[0])
        return frames, best, posteriors / posteriors.sum(axis=0)


@kernel
def _best(densities: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of (frames, gaussians): the indices and values of each frame's highest, in falling order."""
    best = np.zeros((len(densities), count), np.uint16)
    top = np.full((len(densities), count), -np.inf, np.float32)
    for t in range(len(densities)):
        for g in range(densities.shape[1]):
            value, place = densities[t, g], count - 1
            if value > top[t, place]:
                while place and value > top[t, place - 1]:
                    top[t, place], best[t, place] = top[t, place - 1], best[t, place - 1]
                    place -= 1
                top[t, place], best[t, place] = value, g
    return best.T.copy(), top.T.copy()


@kernel
def _gains(frames: np.ndarray, best: np.ndarray, model: np.ndarray) -> np.ndarray:
    """(top, frames): what a model adds to the log density of each frame's best Gaussians."""
    gains = np.empty(best.shape, np.float32)
    for k in range(len(best)):
        for t in range(len(frames)):
            g = best[k, t]
            gain = model[g, 0]
            for d in range(frames.shape[1]):
                gain += model[g, 1 + d] * frames[t, d]
            gains[k, t] = gain
    return gains


def adapt(ubm: Mixture, frames: np.ndarray, parameters: Parameters = DEFAULTS) -> Mixture:
    """MAP adaptation of the means, realigning the frames each time."""
    adapted, tau = ubm, parameters.map_factor
    for _ in range(parameters.map_iterations):
        sums, _ = adapted.moments(frames, order=1)
        means = (sums[:, 1:] + tau * ubm.means) / (sums[:, :1] + tau)
        adapted = replace(ubm, means=means)
    return adapted
