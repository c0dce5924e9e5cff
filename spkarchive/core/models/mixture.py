"""Gaussian mixtures with diagonal covariances, and their E and M steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.models.statistics import Statistics

_CHUNK = 512  # frames whose scores stay in the processor's cache
_LANES = 16  # BLAS multiplies faster if a result's columns are a multiple of this

_EXP2 = np.array([1.0000001, 0.69314695, 0.24022122, 0.055507427, 0.0096754694, 0.001326698], "f4")
"""The polynomial of 2^x from -1/2 to 1/2, lowest power first. Its relative error is 1e-7."""

VARIANCE_FLOOR = 0.01
"""As a share of the variance of all frames."""
_SCATTER = 0.2  # standard deviations


@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray
    """(gaussians,)"""
    means: np.ndarray
    """(gaussians, dimensions)"""
    variances: np.ndarray
    """(gaussians, dimensions)"""

    @cached_property
    def projection(self) -> np.ndarray:
        """float32 (gaussians, 1 + 2 dimensions): from `powers` to weighted log densities."""
        means, precisions = self.means.astype(np.float64), 1 / self.variances.astype(np.float64)
        constant = np.log(self.weights) - 0.5 * np.sum(
            np.log(2 * np.pi / precisions) + means**2 * precisions, axis=1
        )
        return np.column_stack([constant, means * precisions, -0.5 * precisions]).astype(np.float32)

    def log_likelihoods(self, frames: np.ndarray) -> np.ndarray:
        """(frames, dimensions) -> (frames,)"""
        parts = [peak + np.log(total) for _, _, peak, total in self._densities(frames)]
        return np.concatenate(parts) if parts else np.zeros(0, np.float32)

    def moments(self, frames: np.ndarray, order: int) -> tuple[np.ndarray, float]:
        """Each Gaussian's share of the frames' `powers` up to `order`, and their log-likelihood."""
        width = 1 + order * self.means.shape[1]
        sums = np.zeros((len(self.weights), width + -width % _LANES))
        log_likelihood = 0.0
        for expanded, densities, peak, total in self._densities(frames):
            sums += densities @ _divided(expanded, total, width, sums.shape[1])
            log_likelihood += np.sum(peak + np.log(total), dtype=np.float64)
        return sums[:, :width], log_likelihood

    def posteriors(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """By chunk of frames: their `powers`, and p(Gaussian | frame), (gaussians, frames)."""
        for expanded, densities, _, total in self._densities(frames):
            yield expanded, densities / total

    def statistics(self, frames: np.ndarray, weight: int = 1) -> Statistics:
        """Of frames that each stand for `weight` frames."""
        sums = weight * self.moments(frames, order=1)[0]
        return Statistics(sums[:, 0].astype(np.float32), _whitened(sums, *self._whitening))

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray]:
        return self.means.astype(np.float64), 1 / np.sqrt(self.variances).astype(np.float64)

    def _densities(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Per chunk: powers, densities (gaussians, frames) over their peak, log peak, their sum.

        Each chunk overwrites the last one's densities, since fresh pages would cost a quarter more.
        """
        buffer = np.empty(len(self.weights) * min(len(frames), _CHUNK), np.float32)
        for first in range(0, len(frames), _CHUNK):
            expanded = powers(np.ascontiguousarray(frames[first : first + _CHUNK], np.float32))
            densities = buffer[: len(self.weights) * len(expanded)].reshape(-1, len(expanded))
            np.matmul(self.projection, expanded.T, out=densities)
            yield expanded, densities, *_exponentiate(densities)


@kernel
def powers(frames: np.ndarray) -> np.ndarray:
    """Rows x -> rows [1, x, x * x]."""
    count, size = frames.shape
    expanded = np.empty((count, 1 + 2 * size), np.float32)
    for t in range(count):
        source, linear, square = frames[t], expanded[t, 1 : 1 + size], expanded[t, 1 + size :]
        expanded[t, 0] = 1
        for d in range(size):
            linear[d] = source[d]
            square[d] = source[d] * source[d]
    return expanded


@kernel
def _divided(rows: np.ndarray, divisors: np.ndarray, width: int, padded: int) -> np.ndarray:
    """The first `width` values of each row over its divisor, and then zeros up to `padded`."""
    divided = np.zeros((len(rows), padded), np.float32)
    for t in range(len(rows)):
        source, target, divisor = rows[t], divided[t], divisors[t]
        for d in range(width):
            target[d] = source[d] / divisor
    return divided


@kernel
def _whitened(sums: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Rows [count, first-order sums] -> float32 rows (sums - count * means) * scales."""
    whitened = np.empty(means.shape, np.float32)
    for g in range(len(means)):
        for d in range(means.shape[1]):
            whitened[g, d] = (sums[g, 1 + d] - sums[g, 0] * means[g, d]) * scales[g, d]
    return whitened


@kernel
def _exponentiate(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each score by exp(score - its column's maximum). Gives the maxima and the sums.

    numba cannot vectorise `np.exp`, and NumPy's would need two more passes over the scores.
    """
    gaussians, frames = scores.shape
    peak, total = scores[0].copy(), np.zeros(frames, np.float32)
    for g in range(1, gaussians):
        for t in range(frames):
            peak[t] = scores[g, t] if scores[g, t] > peak[t] else peak[t]
    floor = np.float32(-40)  # lower ones would become denormal numbers, which are slow
    for g in range(gaussians):
        for t in range(frames):
            score = scores[g, t] - peak[t]
            power = (score if score > floor else floor) * np.float32(1 / np.log(2))
            whole = np.rint(power)
            x, c = power - whole, _EXP2
            fraction = c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * c[5]))))
            two_to_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
            scores[g, t] = density = fraction * two_to_whole
            total[t] += density
    return peak, total


@dataclass(frozen=True)
class Moments:
    sums: np.ndarray
    """float64 (gaussians, 1 + 2 dimensions): each Gaussian's share of 1, x and x * x."""
    log_likelihood: float

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums, self.log_likelihood + other.log_likelihood)

    @property
    def frames(self) -> float:
        return float(self.sums[:, 0].sum())


def single_gaussian(dimensions: int) -> Mixture:
    """Where training starts: one EM step fits it, and `scatter` grows it."""
    return Mixture(np.ones(1), np.zeros((1, dimensions)), np.ones((1, dimensions)))


def expect(mixture: Mixture, frames: np.ndarray) -> Moments:
    return Moments(*mixture.moments(frames, order=2))


def prior(mixture: Mixture, frames: float) -> Moments:
    """The moments of `frames` imaginary frames drawn from the mixture."""
    means = mixture.means.astype(np.float64)
    powers = np.column_stack([np.ones(len(means)), means, mixture.variances + means**2])
    return Moments(frames * mixture.weights[:, None] * powers, 0.0)


def maximise(moments: Moments) -> Mixture:
    counts = moments.sums[:, :1] + 1e-10
    first, second = np.split(moments.sums[:, 1:], 2, axis=1)
    overall = second.sum(axis=0) / counts.sum() - (first.sum(axis=0) / counts.sum()) ** 2
    means = first / counts
    variances = np.maximum(second / counts - means**2, VARIANCE_FLOOR * overall + 1e-6)
    return Mixture(counts[:, 0] / counts.sum(), means, variances)


def scatter(single: Mixture, gaussians: int, rng: np.random.Generator) -> Mixture:
    """Many Gaussians near a single one, whose mean and variance they keep between them."""
    offsets = rng.standard_normal((gaussians, single.means.shape[1]))
    offsets = _SCATTER * (offsets - offsets.mean(axis=0)) / offsets.std(axis=0)
    return Mixture(
        np.full(gaussians, 1 / gaussians),
        single.means + np.sqrt(single.variances) * offsets,
        np.repeat(single.variances * (1 - _SCATTER**2), gaussians, axis=0),
    )
