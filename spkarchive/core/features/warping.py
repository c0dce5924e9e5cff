"""The speaker features of the first paper: cepstra, their deltas and delta energy, warped."""

from functools import cache
from statistics import NormalDist

import numpy as np

from spkarchive.core.features.frames import ENERGY, FRAME_RATE
from spkarchive.core.jit import kernel
from spkarchive.core.parameters import DEFAULTS, Parameters

_STEPS = 2048  # per unit of a cepstrum; 16-bit integers compare twice as fast as floats
_CHUNK = 1024


def speaker_features(
    band: np.ndarray, stride: int = 1, parameters: Parameters = DEFAULTS
) -> np.ndarray:
    """One band's frames (frames, values) of unbroken speech -> float32 (frames, 2 cepstra + 1).

    With a `stride`, only every so many frames are ranked and given back.
    """
    first = 0 if parameters.has_default_cepstra else ENERGY + 1
    static = np.ascontiguousarray(band[:, first : first + parameters.cepstra + 1], np.float32)
    if static.shape[1] != parameters.cepstra + 1:
        raise ValueError(f"the features were not extracted as {parameters.front_end}")
    keys = _with_deltas(static, stride)
    if not parameters.warping_seconds:
        return ((keys.T - keys.mean(axis=1)) / np.maximum(keys.std(axis=1), 1)).astype(np.float32)
    return warp(keys, round(parameters.warping_seconds * FRAME_RATE) // stride // 2)


def warp(keys: np.ndarray, reach: int) -> np.ndarray:
    """Replace each value by the Gaussian quantile of its rank among `reach` on either side.

    `keys` is int16 (dimensions, frames), and is mirrored at its ends. Ties count half.
    """
    mirrored = np.pad(keys, ((0, 0), (reach, reach)), mode="symmetric")
    return _look_up_ranks(mirrored, reach, _quantiles(2 * reach + 1))


@cache
def _quantiles(size: int) -> np.ndarray:
    """By half rank."""
    return np.array([NormalDist().inv_cdf(r / (2 * size)) for r in range(1, 2 * size)], np.float32)


@kernel
def _with_deltas(static: np.ndarray, stride: int) -> np.ndarray:
    """int16 (dimensions, frames): cepstra, then slopes over five frames of cepstra and energy."""
    last, count = len(static) - 1, static.shape[1] - 1
    keys = np.empty((last // stride + 1, 2 * count + 1), np.int16)
    limit = np.float32(32767)
    for row in range(len(keys)):
        t = row * stride
        for d in range(count):
            keys[row, d] = max(-limit, min(limit, static[t, d] * np.float32(_STEPS)))
        far_back, back = static[max(t - 2, 0)], static[max(t - 1, 0)]
        ahead, far_ahead = static[min(t + 1, last)], static[min(t + 2, last)]
        for d in range(count + 1):
            slope = ahead[d] - back[d] + np.float32(2) * (far_ahead[d] - far_back[d])
            keys[row, count + d] = max(-limit, min(limit, slope * np.float32(_STEPS / 5)))
    return keys.T


@kernel
def _look_up_ranks(mirrored: np.ndarray, reach: int, quantiles: np.ndarray) -> np.ndarray:
    """Each pass compares many frames with the ones a fixed distance away, which vectorises."""
    dimensions, frames = len(mirrored), mirrored.shape[1] - 2 * reach
    warped = np.empty((frames, dimensions), np.float32)
    ranks = np.empty(_CHUNK, np.int16)
    line = np.zeros(_CHUNK + 2 * reach, np.int16)
    values = line[reach:]
    for first in range(0, frames, _CHUNK):
        count = min(_CHUNK, frames - first)
        padded = -(-count // 128) * 128  # whole vectors only
        for d in range(dimensions):
            for t in range(count + 2 * reach):
                line[t] = mirrored[d, first + t]
            ranks[:] = 2 * reach
            for distance in range(1, reach + 1):
                before, after = line[reach - distance :], line[reach + distance :]
                for t in range(padded):
                    lower = np.int16(before[t] < values[t]) + np.int16(after[t] < values[t])
                    higher = np.int16(before[t] > values[t]) + np.int16(after[t] > values[t])
                    ranks[t] += lower - higher
            for t in range(count):
                warped[first + t, d] = quantiles[ranks[t]]
    return warped
