"""Mixes channels to mono: their mean, without those that hold no programme, in one polarity."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkarchive.formats.audio.source import CHUNK_SECONDS, Chunk, Piece, UnreadableError

_OPPOSED_CORRELATION = -0.5
"""Channels that correlate below this for a second carry one signal with opposite polarities."""
_IDENTICAL_CORRELATION = 0.99
"""A correlation of this size settles the polarity even in one step."""
_STEPS_PER_SECOND = 50
"""Polarity is followed in time, since one item of a show may be miswired."""
_PROBES_PER_STEP = 20
"""Samples from which correlations are estimated."""

_LEVELS_PER_SECOND = 10
"""Each level then spans whole periods of 50 Hz and 60 Hz buzz."""
_LEVEL_RATE_HZ = 8000
"""Samples a second from which levels are estimated."""
_STEADY_DB, _VARYING_DB = 2, 5
"""Bounds on a channel's highest level over its median. Dips, as in an interrupted line-up tone,
do not count, and a single word does."""
_BEEP_DB, _SOUNDING_DB, _MIN_BEEP_LEVELS = 0.2, 20, 4
"""Beeps count as steady too: half of the levels that sound at all equal the peak. No voice does."""
_FAINT_DB = 40
"""A steady channel this far under the programme's peak does no harm, and stays in the mix."""


def select_channel(chunk: Chunk, channel: int | None) -> Chunk:
    """Only `channel`, counted from 1; all channels if it is None."""
    if channel is None:
        return chunk
    if channel > len(chunk.samples):
        raise UnreadableError(f"it has no channel {channel}, only {len(chunk.samples)}")
    return Chunk(chunk.samples[channel - 1 : channel], chunk.rate)


def as_float(samples: np.ndarray) -> np.ndarray:
    return samples * np.float32(1 / 32768 if samples.dtype == np.int16 else 1)


def gapless(
    pieces: Iterable[Piece], position: float, start: float, rate: int = 0
) -> Iterator[Chunk]:
    """Float32 chunks from the time `start` on, with zeros in the gaps between `pieces`.

    The pieces begin at `position`. All chunks get the first one's channels, and its rate unless
    `rate` is given.
    """
    channels, done = 0, 0
    for piece in pieces:
        began, position = position, position + piece.seconds
        if not isinstance(piece, Chunk) or position <= start:
            continue
        samples = as_float(piece.samples)
        if not channels:
            channels, rate = len(samples), rate or piece.rate
            done = round(start * rate)
        if len(samples) != channels:
            samples = samples.mean(axis=0, keepdims=True).repeat(channels, axis=0)
        if piece.rate != rate:
            import soxr

            samples = soxr.resample(samples.T, piece.rate, rate).T
        first = round(began * rate)
        for left in range(first - done, 0, -rate):
            yield Chunk(np.zeros((channels, min(left, rate)), np.float32), rate)
        if (fresh := samples[:, max(0, done - first) :]).size:
            yield Chunk(fresh, rate)
        done = max(done, first + samples.shape[1])


def to_mono(chunk: Chunk) -> np.ndarray:
    """The float32 mix of a stretch of any length."""
    samples, rate = chunk
    mixer, size = Mixer(), CHUNK_SECONDS * rate
    parts = np.split(samples, range(size, samples.shape[1], size), axis=1)
    return np.concatenate([mixer.mix(Chunk(part, rate)) for part in parts])


class Mixer:
    """Mixes consecutive chunks of one recording.

    A channel is muted when its level is steady (tone, beeps, buzz, hiss, time code) while
    another's varies. It stays muted through the programme's pauses, until its own level varies.
    """

    def __init__(self) -> None:
        self._muted, self._last_peak = np.zeros(0, bool), np.zeros(0)

    def mix(self, chunk: Chunk) -> np.ndarray:
        samples, rate = chunk
        if len(samples) == 1 or not samples.size:
            return as_float(samples[0])
        self._update_muted(samples, rate)
        # Muted channels count in the mean, so that muting does not change the programme's level.
        scale = np.float32((1 / 32768 if samples.dtype == np.int16 else 1) / len(samples))
        if self._muted.any():
            samples = samples[~self._muted]
        inverted, step = _inverted(samples, rate)
        mono = samples[0].astype(np.float32)
        for other, flipped in zip(samples[1:], inverted[1:], strict=True):
            if flipped.any():
                signs = np.where(flipped, np.float32(-1), np.float32(1))
                mono += other * signs.repeat(step)[: len(mono)]
            else:
                mono += other
        mono *= scale
        return mono

    def _update_muted(self, samples: np.ndarray, rate: int) -> None:
        if len(self._muted) != len(samples):
            self._muted, self._last_peak = np.zeros(len(samples), bool), np.zeros(len(samples))
        if samples.shape[1] < rate:
            return
        levels = _levels_db(samples, rate)
        peak, median = levels.max(axis=1), np.median(levels, axis=1)
        below_peak = peak[:, None] - levels
        at_peak, sounding = ((below_peak < db).sum(axis=1) for db in (_BEEP_DB, _SOUNDING_DB))
        beeping = at_peak >= np.maximum(_MIN_BEEP_LEVELS, sounding / 2)
        beeping |= self._muted & (abs(peak - self._last_peak) < _BEEP_DB)
        self._last_peak = peak
        steady = (peak - median < _STEADY_DB) | beeping
        varying = (peak - median > _VARYING_DB) & ~beeping
        self._muted &= steady
        if varying.any():
            self._muted |= steady & (peak > peak[varying].max() - _FAINT_DB)
        elif self._muted.all():
            self._muted[:] = False


def _levels_db(samples: np.ndarray, rate: int) -> np.ndarray:
    """(channels, tenths of a second): the power of the first difference, which ignores rumble."""
    stride = max(1, rate // _LEVEL_RATE_HZ)
    slopes = np.diff(samples[:, ::stride].astype(np.float32, order="C"))
    size = rate // (stride * _LEVELS_PER_SECOND)
    frames = slopes[:, : slopes.shape[1] // size * size].reshape(len(samples), -1, size)
    return 10 * np.log10(np.einsum("cfs,cfs->cf", frames, frames) + 1e-20)


def _inverted(samples: np.ndarray, rate: int) -> tuple[np.ndarray, int]:
    """Which (channels, steps) to invert, and the samples in a step. The first never is."""
    channels, count = samples.shape
    step = -(-rate // _STEPS_PER_SECOND)
    seconds = -(-count // (step * _STEPS_PER_SECOND))
    indices = np.arange(seconds * _STEPS_PER_SECOND * _PROBES_PER_STEP) * step // _PROBES_PER_STEP
    probes = samples[:, np.minimum(indices, count - 1)].astype(np.float64, order="C")
    probes = probes.reshape(channels, -1, _PROBES_PER_STEP)
    probes -= np.einsum("csp->cs", probes)[..., None] / _PROBES_PER_STEP
    power = np.einsum("csp,csp->cs", probes, probes)
    loudest = power.sum(axis=1).argmax()
    product = np.einsum("csp,sp->cs", probes, probes[loudest])

    def by_second(values: np.ndarray) -> np.ndarray:
        return values.reshape(channels, seconds, _STEPS_PER_SECOND).sum(axis=2)

    bound = np.sqrt(by_second(power) * by_second(power)[loudest])
    opposed = (by_second(product) < _OPPOSED_CORRELATION * bound).repeat(_STEPS_PER_SECOND, axis=1)
    settled = np.abs(product) > _IDENTICAL_CORRELATION * np.sqrt(power * power[loudest])
    opposed = np.where(settled, product < 0, opposed)
    return opposed ^ opposed[0], step
