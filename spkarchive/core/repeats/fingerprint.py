"""An audio fingerprint from a show's features, by which the same audio is found again.

It keeps only the directions in which the energy and the cepstra move, never their values. So it
holds no spectrum from which to make a voiceprint, and level and equalisation do not change it.
"""

from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.features.frames import ENERGY, FRAME_RATE, TELEPHONE

TRACK_STEP_FRAMES = 4
SIGN_BITS = 15
INFORMATIVE = 1 << SIGN_BITS
"""Set in a track's word unless the audio is silent or steady there."""

WEAK_BITS = 4
"""A search tries both values of this many bits of each hash: those nearest to changing."""

_TRACK_WINDOW_FRAMES = 12
_PEAK_FRAMES = 21
"""A landmark is the loudest of this many frames."""
_HASH_WINDOW_FRAMES = 24
_HASH_COEFFICIENTS, _HASH_STEPS = 4, 8
"""Slow changes of the energy and the lowest cepstra survive a low bit rate best."""
_LEAST_CHANGE = 0.01
"""Audio is steady where its log amplitude changes by less than this for half a second."""
_CHUNK_FRAMES = 60 * FRAME_RATE
_MARGIN_FRAMES = 3 * FRAME_RATE


class AudioFingerprint(NamedTuple):
    track: np.ndarray
    """uint16 (steps,): bit 0 says whether the energy rises, and bit n whether cepstrum n does."""
    hashes: np.ndarray
    """uint32 (landmarks,): the like for 2 s around each peak of the energy."""
    weak: np.ndarray
    """uint32 (landmarks,): a mask of each hash's `WEAK_BITS`."""
    frames: np.ndarray
    """int32 (landmarks,), rising: where those peaks are."""

    def within(self, spans: np.ndarray) -> Self:
        """With nothing but what lies in `spans`, (spans, 2) in frames."""
        return self._keeping(self._steps_in(spans))

    def without(self, spans: np.ndarray) -> Self:
        return self._keeping(~self._steps_in(spans))

    def _steps_in(self, spans: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(self.track), bool)
        for start, end in spans // TRACK_STEP_FRAMES:
            inside[start:end] = True
        return inside

    def _keeping(self, kept: np.ndarray) -> Self:
        marks = kept[self.frames // TRACK_STEP_FRAMES]
        return type(self)(self.track * kept, *(column[marks] for column in self[1:]))

    def probes(self) -> np.ndarray:
        """uint32 (landmarks, 2 ** WEAK_BITS): each hash with every setting of its weak bits."""
        probes, weak = self.hashes[:, None], self.weak
        for _ in range(WEAK_BITS):
            lowest = weak & -weak
            probes, weak = np.c_[probes, probes ^ lowest[:, None]], weak ^ lowest
        return probes


def audio_fingerprint(features: np.ndarray) -> AudioFingerprint:
    """From the telephone band of (frames, bands, cepstra and energy), which every codec keeps."""
    empty = (np.zeros(0, dtype) for dtype in (np.uint16, np.uint32, np.uint32, np.int32))
    starts = range(0, len(features), _CHUNK_FRAMES)
    chunks = [AudioFingerprint(*empty), *(_of_chunk(features, start) for start in starts)]
    return AudioFingerprint(*map(np.concatenate, zip(*chunks, strict=True)))


def _of_chunk(features: np.ndarray, start: int) -> AudioFingerprint:
    from scipy.ndimage import maximum_filter1d  # Commands that only read an archive do without.

    from spkarchive.core.features.frontend import as_float32

    first = max(start - _MARGIN_FRAMES, 0)
    band = as_float32(features[first : start + _CHUNK_FRAMES + _MARGIN_FRAMES, TELEPHONE].T)
    amplitude = np.exp(band[ENERGY] / 2)
    weighted = band[: SIGN_BITS - 1] * amplitude
    own = np.arange(start - first, min(start - first + _CHUNK_FRAMES, len(amplitude)))

    (rise,) = _changes(amplitude, weighted[:0], _TRACK_WINDOW_FRAMES, np.arange(len(amplitude)))
    informative = maximum_filter1d(np.abs(rise), FRAME_RATE // 2) > _LEAST_CHANGE
    steps = own[::TRACK_STEP_FRAMES]
    change = _changes(amplitude, weighted, _TRACK_WINDOW_FRAMES, steps)
    track = (_packed(change.T > 0) | INFORMATIVE) * informative[steps]

    loudness = _moving_mean(_moving_mean(amplitude, _TRACK_WINDOW_FRAMES), _TRACK_WINDOW_FRAMES)
    peaks = own[((loudness == maximum_filter1d(loudness, _PEAK_FRAMES)) & informative)[own]]
    offsets = _HASH_WINDOW_FRAMES * (np.arange(_HASH_STEPS) - _HASH_STEPS // 2)
    nearby = np.clip(peaks[:, None] + offsets, 0, len(amplitude) - 1)
    around = _changes(amplitude, weighted[: _HASH_COEFFICIENTS - 1], _HASH_WINDOW_FRAMES, nearby)
    around /= np.abs(around).mean(axis=2, keepdims=True) + 1e-9
    values = around.transpose(1, 0, 2).reshape(len(peaks), _HASH_COEFFICIENTS * _HASH_STEPS)
    weak = np.abs(values).argsort(axis=1).argsort(axis=1) < WEAK_BITS
    return AudioFingerprint(
        track.astype(np.uint16),
        _packed(values > 0),
        _packed(weak),
        np.int32(first) + peaks.astype(np.int32),
    )


def _changes(
    amplitude: np.ndarray, weighted: np.ndarray, window: int, frames: np.ndarray
) -> np.ndarray:
    """(1 + cepstra, *frames.shape): m(t + window / 2) - m(t - window / 2), at those frames t.

    m is the log of the mean amplitude over the window, and then the mean of each cepstrum,
    `weighted` by amplitude because a codec spends its bits on the loud frames.
    """
    ends = np.add.outer([-(window // 2), window // 2], frames)
    means = _moving_mean(np.vstack([amplitude, weighted]), window).take(ends, axis=1, mode="clip")
    means[1:] /= means[0]
    means[0] = np.log(means[0])
    return means[:, 1] - means[:, 0]


def _moving_mean(values: np.ndarray, window: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(values, window, mode="nearest")


def _packed(bits: np.ndarray) -> np.ndarray:
    """(rows, at most 32) -> uint32 (rows,), with the first column as the lowest bit."""
    return bits @ (np.uint32(1) << np.arange(bits.shape[1], dtype=np.uint32))
