"""What surrounds each block: the longer-term features that tell speech from music and noise.

They describe movement, not timbre or level, so they carry over to music and microphones that
training never heard.
"""

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d, minimum_filter1d, uniform_filter1d

from spkarchive.core.features.frames import BLOCK, CEPSTRA, ENERGY, STUDIO, TELEPHONE, in_blocks
from spkarchive.core.jit import kernel

_MOVES, _LEVELS = 11, 8
_SWINGS, _BEATS = 16, 4
DIMENSIONS = 6 * _MOVES + 3 * _LEVELS + _SWINGS + _BEATS
SUMMARY = 2 * _MOVES + _LEVELS + _BEATS
"""The leading dimensions, which are the least redundant: those that the mixtures model."""

_DEPTH = np.float32(14)  # natural log: what lies 60 dB under the peak is all equally silent
_LAG = 3  # frames over which a change is measured
_PERIODS = 15, 111  # of a beat or a bar, in steps of two frames


def context(features: np.ndarray) -> np.ndarray:
    """float32 features (frames, bands, values) -> float32 (blocks, DIMENSIONS)."""
    peaks = maximum_filter1d(_block_peaks(features), 61, axis=0)
    moves, levels = _describe(features, peaks)
    second = _mean(moves, 11)
    spread = np.sqrt(np.maximum(_mean(levels**2, 11) - _mean(levels, 11) ** 2, 1e-4))
    loudness = np.exp(moves[:, :1] / 2)
    when_loud = _mean(moves[:, 2:] * loudness, 21) / _mean(loudness, 21)
    energies = np.ascontiguousarray(features[: len(moves) * BLOCK, :, ENERGY].T)
    beats = [cue for band in energies for cue in _beat(band)]
    powers = np.exp(energies.reshape(len(energies), -1, BLOCK)).mean(axis=2).T
    swings = [cue for blocks in (3, 5) for cue in _swing(powers, blocks)]
    return np.hstack(
        [
            moves,
            _mean(moves, 41),
            _mean(spread, 31),
            *beats,
            *swings,
            _mean(moves, 3),
            when_loud,
            *(_shift(values, by) for values in (second, spread) for by in (-5, 5)),
            *(_shift(moves[:, :1], by) for by in (-2, 2)),
        ]
    )


def _swing(powers: np.ndarray, blocks: int) -> list[np.ndarray]:
    """How far the power of some tenths of a second drops: a speaker pauses, and a band does not."""
    weights = np.full(blocks, 1 / blocks)
    level = np.log(correlate1d(powers, weights, axis=0))
    below = np.maximum(level - maximum_filter1d(level, 41, axis=0), -_DEPTH)
    mean = _mean(below, 41)
    deviation = np.sqrt(np.maximum(_mean(below**2, 41) - mean**2, 0))
    return [below, mean, deviation, _mean(minimum_filter1d(below, 31, axis=0), 21)]


def _beat(energy: np.ndarray) -> list[np.ndarray]:
    """How well the onsets of some seconds repeat. A singer keeps time; a speaker does not."""
    onsets = np.clip(np.diff(energy[::2], prepend=energy[0]), 0, 3)
    strength = _periodicity(onsets - _mean(onsets, 201))[:, None]
    return [strength, _mean(strength, 41)]


@kernel
def _periodicity(onsets: np.ndarray) -> np.ndarray:
    """Per block: the highest autocorrelation of the 4 s around it, among the periods of music."""
    step, reach = BLOCK // 2, 20
    shortest, longest = _PERIODS
    blocks = len(onsets) // step
    padded = np.zeros(len(onsets) + 2 * longest, np.float32)
    padded[longest:-longest] = onsets
    sums, power = np.zeros(longest - shortest, np.float32), 0.0
    ordered = sums.view(np.int32)  # as the floats are, where positive; their maximum vectorises
    highest, powers = np.zeros(blocks, np.int32), np.zeros(blocks, np.float32)
    for b in range(-reach, blocks):
        for block, sign in ((b + reach, np.float32(1)), (b - reach - 1, np.float32(-1))):
            if not 0 <= block < blocks:
                continue
            for t in range(block * step, (block + 1) * step):
                now, earlier = sign * onsets[t], padded[t:]
                power += now * onsets[t]
                for k in range(len(sums)):
                    sums[k] += now * earlier[k]
        if b >= 0:
            top = np.int32(0)
            for k in range(len(sums)):
                top = max(top, ordered[k])
            highest[b], powers[b] = top, max(power, 0.0)
    return np.minimum(highest.view(np.float32) / (powers + np.float32(0.2)), np.float32(1.5))


def _mean(values: np.ndarray, blocks: int) -> np.ndarray:
    return uniform_filter1d(values, blocks, axis=0)


def _shift(values: np.ndarray, by: int) -> np.ndarray:
    return values.take(np.arange(len(values)) + by, axis=0, mode="clip")


def _block_peaks(features: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(np.moveaxis(in_blocks(features[:, :, ENERGY]), 1, 0).copy())


@kernel
def _describe(features: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per block: how energy and spectrum move, and the values whose spread is of interest."""
    moves = np.zeros((len(peaks), _MOVES), np.float32)
    levels = np.zeros((len(peaks), _LEVELS), np.float32)
    change = np.empty(CEPSTRA, np.float32)
    for b in range(len(peaks)):
        move, level = moves[b], levels[b]
        highest, lowest = -_DEPTH, np.float32(0)
        for t in range(b * BLOCK, (b + 1) * BLOCK):
            now, before = features[t], features[max(t - _LAG, 0)]
            energy = max(now[TELEPHONE, ENERGY] - peaks[b, TELEPHONE], -_DEPTH)
            rise = energy - max(before[TELEPHONE, ENERGY] - peaks[b, TELEPHONE], -_DEPTH)
            highest, lowest = max(highest, energy), min(lowest, energy)
            move[0] += energy
            move[1] += max(now[STUDIO, ENERGY] - peaks[b, STUDIO], -_DEPTH)
            move[2] += max(rise, np.float32(0))
            move[3] += max(-rise, np.float32(0))
            for d in range(CEPSTRA):
                change[d] = abs(now[TELEPHONE, d] - before[TELEPHONE, d])
            for d in range(3):
                move[4] += change[d]
                move[7] += abs(now[STUDIO, d] - before[STUDIO, d])
            for d in range(3, 8):
                move[5] += change[d]
            for d in range(8, CEPSTRA):
                move[6] += change[d]
            for d in range(4, CEPSTRA):
                move[8] += abs(now[TELEPHONE, d])
            for d in range(_LEVELS - 2):
                level[2 + d] += now[STUDIO, d] / BLOCK
        for d in range(9):
            move[d] /= BLOCK
        move[9], move[10] = highest, lowest
        level[0], level[1] = move[0], move[1]
    return moves, levels
