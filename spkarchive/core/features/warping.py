"""The speaker features of the first paper: cepstra, their deltas and delta energy, warped."""

from functools import cache
from statistics import NormalDist

import numpy as np

from spkarchive.core.features.frames import ENERGY, FRAME_RATE
from spkarchive.core.jit import kernel
from spkarchive.core.parameters import DEFAULTS, Parameters

_STEPS = 2048  # per unit of a cepstrum; 16-bit integers compare twice as fast as floats
_CHUNK = 1024  # keys that are ranked together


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
        return ((keys - keys.mean(axis=0)) / np.maximum(keys.std(axis=0), 1)).astype(np.float32)
    reach = round(parameters.warping_seconds * FRAME_RATE) // stride // 2
    return _warped(keys, reach, _quantiles(2 * reach + 1))


@cache
def _quantiles(size: int) -> np.ndarray:
    """By half rank."""
    return np.array([NormalDist().inv_cdf(r / (2 * size)) for r in range(1, 2 * size)], np.float32)


@kernel
def _with_deltas(static: np.ndarray, stride: int) -> np.ndarray:
    """int16 (frames, dimensions): cepstra, then slopes over five frames of cepstra and energy."""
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
    return keys


@kernel
def _warped(keys: np.ndarray, reach: int, quantiles: np.ndarray) -> np.ndarray:
    """Replace each key by the Gaussian quantile of its rank among `reach` frames on either side.

    `keys` is int16 (frames, dimensions), and is mirrored at its ends. Ties count half. Each pass
    compares many keys with those a fixed distance away, which vectorises.
    """
    frames, size = keys.shape
    mirrored = np.zeros((frames + 2 * reach) * size + _CHUNK, np.int16)
    for t in range(frames + 2 * reach):
        phase = (t - reach) % (2 * frames)
        source, target = keys[min(phase, 2 * frames - 1 - phase)], mirrored[t * size :]
        for d in range(size):
            target[d] = source[d]
    warped, ranks = np.empty(keys.size, np.float32), np.empty(_CHUNK, np.int16)
    for first in range(0, keys.size, _CHUNK):
        centre = first + reach * size
        values = mirrored[centre:]
        ranks[:] = 2 * reach
        for distance in range(size, (reach + 1) * size, size):
            before, after = mirrored[centre - distance :], mirrored[centre + distance :]
            for k in range(_CHUNK):
                lower = np.int16(before[k] < values[k]) + np.int16(after[k] < values[k])
                higher = np.int16(before[k] > values[k]) + np.int16(after[k] > values[k])
                ranks[k] += lower - higher
        found = warped[first : first + _CHUNK]
        for k in range(len(found)):
            found[k] = quantiles[np.uint16(ranks[k])]
    return warped.reshape(frames, size)
