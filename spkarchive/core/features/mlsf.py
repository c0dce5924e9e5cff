"""Mel line spectrum frequencies (MLSF), the features of the second paper.

A show's MLSF frames are float16 (frames, order + 1): the frequencies in radians on the mel
axis, then the level in decibels. They line up with the frames of the PLP front end.
"""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly

from spkarchive.core.features import frontend
from spkarchive.core.features.frontend import Analysis, analyse, hamming, levinson, triangles
from spkarchive.core.jit import kernel
from spkarchive.core.parameters import DEFAULTS, Parameters

LEVEL = -1
"""The column of the level."""
WINDOW = hamming(20)
WHITE_NOISE = 1e-6
"""Added to each frame, as a share of its energy, so that a pure tone has a stable predictor."""

_FILTERS = triangles(frontend.FILTER_EDGES).T
_BANK = np.vstack([_FILTERS * frontend.PRE_EMPHASIS, _FILTERS[1:].sum(axis=0)]).astype(np.float32)
_ANGLES = np.arange(0.5, len(_FILTERS)) * np.pi / len(_FILTERS)
_FLOOR = 1e-14
_CHUNK_FRAMES = 1 << 14


def extract(blocks: Iterable[np.ndarray], parameters: Parameters = DEFAULTS) -> np.ndarray:
    """Blocks of mono samples -> MLSF frames."""
    return analyse(blocks, [_analysis(parameters.mlsf_order)])[0]


def extract_with_cepstra(
    blocks: Iterable[np.ndarray], parameters: Parameters = DEFAULTS
) -> tuple[np.ndarray, np.ndarray]:
    """The features of `frontend.extract` and the MLSF frames, from one pass over the samples."""
    analyses = [*frontend.cepstral_analyses(parameters), _analysis(parameters.mlsf_order)]
    *cepstra, lines = analyse(blocks, analyses)
    return frontend.side_by_side(cepstra), lines


def vectors(frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """float16 (rows, 2 order): frequencies and deltas, of zero mean and unit variance."""
    chunks = [slice(first, first + _CHUNK_FRAMES) for first in range(0, len(rows), _CHUNK_FRAMES)]
    mean, square = np.zeros((2, 2 * (frames.shape[1] - 1)))
    for chunk in chunks:
        raw = _with_deltas(frames, rows[chunk]).astype(np.float64)
        mean += raw.sum(axis=0) / len(rows)
        square += np.square(raw).sum(axis=0) / len(rows)
    deviation = np.sqrt(np.maximum(square - mean**2, 1e-10))
    normalised = np.empty((len(rows), len(mean)), np.float16)
    for chunk in chunks:
        normalised[chunk] = (_with_deltas(frames, rows[chunk]) - mean) / deviation
    return normalised


def mel_autocorrelation(energies: np.ndarray, order: int) -> np.ndarray:
    """Mel spectra (filters, frames) -> their inverse Fourier transform (order + 1, frames)."""
    lags = np.cos(np.outer(range(order + 1), _ANGLES)) @ energies
    lags[0] *= 1 + WHITE_NOISE
    return lags


def line_spectrum(predictors: np.ndarray) -> np.ndarray:
    """Coefficients of stable A(z), (order + 1, frames) -> rising frequencies (order, frames)."""
    order = len(predictors) - 1
    cosines = np.empty((order, predictors.shape[1]))
    for first, sign in enumerate((1, -1)):  # The roots of the sum and the difference alternate.
        cosines[first::2] = _real_roots(_in_powers_of_cosine(sign, order) @ predictors)
    return np.arccos(np.clip(cosines, -1, 1))


@cache
def _in_powers_of_cosine(sign: int, order: int) -> np.ndarray:
    """The matrix from A(z) to A(z) + sign A(1/z) / z^(order + 1), as a polynomial in cos w.

    Without its root at z = -sign that is symmetric, and so a Chebyshev series on the unit circle.
    """
    half, padded = order // 2, np.eye(order + 2, order + 1)
    quotient = (padded + sign * padded[::-1])[: half + 1]
    for k in range(1, half + 1):
        quotient[k] -= sign * quotient[k - 1]
    quotient[half] /= 2
    powers = [np.pad(cheb2poly([0] * n + [1]), (0, half - n))[::-1] for n in range(half, -1, -1)]
    return np.transpose(powers) @ quotient


@kernel
def _real_roots(polynomials: np.ndarray) -> np.ndarray:
    """Falling roots (degree, frames) of polynomials, highest power first, with all in (-1, 1).

    From above, Laguerre's method reaches the largest root however close the next one is, where
    a search on a grid would step over both. That root is then divided out, in place.
    """
    degree, frames = len(polynomials) - 1, polynomials.shape[1]
    roots, x = np.empty((degree, frames)), np.ones(frames)
    value, slope, bend = np.empty(frames), np.empty(frames), np.empty(frames)
    for n in range(degree, 0, -1):
        for _ in range(30):
            for t in range(frames):
                value[t], slope[t], bend[t] = polynomials[0, t], 0.0, 0.0
            for k in range(1, n + 1):
                for t in range(frames):
                    bend[t] = bend[t] * x[t] + 2 * slope[t]
                    slope[t] = slope[t] * x[t] + value[t]
                    value[t] = value[t] * x[t] + polynomials[k, t]
            moving = 0
            for t in range(frames):
                spread = (n - 1) * ((n - 1) * slope[t] * slope[t] - n * value[t] * bend[t])
                step = n * value[t] / (slope[t] + np.sqrt(max(spread, 0.0)))
                x[t] -= step
                moving += abs(step) > 1e-6
            if not moving:
                break
        for t in range(frames):
            roots[degree - n, t] = x[t]
        for k in range(1, n):
            for t in range(frames):
                polynomials[k, t] += x[t] * polynomials[k - 1, t]
    return roots


def _analysis(order: int) -> Analysis:
    return Analysis(WINDOW, partial(_mlsf_frames, order), (order + 1,))


def _mlsf_frames(order: int, power: np.ndarray) -> np.ndarray:
    energies = (_BANK @ power).astype(np.float64) + _FLOOR
    frames = np.empty((power.shape[1], order + 1), np.float16)
    frames[:, :LEVEL] = line_spectrum(levinson(mel_autocorrelation(energies[:-1], order))).T
    frames[:, LEVEL] = 10 * np.log10(energies[-1])
    return frames


def _with_deltas(frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A delta is the slope over five frames."""
    around = frames.take(rows + np.arange(-2, 3)[:, None], axis=0, mode="clip")
    far_back, back, now, ahead, far_ahead = around[..., :LEVEL].astype(np.float32)
    return np.hstack([now, (ahead - back + 2 * (far_ahead - far_back)) / 10])
