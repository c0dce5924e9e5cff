"""Mel cepstra, PLP-like or MFCC, of the studio and the telephone band."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.fft

from spkarchive.core.features.frames import BANDS, FRAME_RATE, SAMPLE_RATE, FrameBuffer
from spkarchive.core.jit import kernel
from spkarchive.core.parameters import DEFAULTS, Parameters

STEP = SAMPLE_RATE // FRAME_RATE
FFT_SIZE = 512
FREQUENCIES = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
_CHUNK_FRAMES = 256  # so that their spectra stay in the processor's cache

BAND_FILTERS = (slice(0, 39), slice(4, 29))
PRE_EMPHASIS = np.abs(1 - 0.97 * np.exp(-2j * np.pi * FREQUENCIES / SAMPLE_RATE)) ** 2
_FLOOR = np.float32(1e-14)  # far below 24-bit noise: it only keeps digital silence finite


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 2595 * np.log10(1 + np.asarray(hertz) / 700)


def hertz(mels: np.ndarray) -> np.ndarray:
    return 700 * (10 ** (mels / 2595) - 1)


def triangles(edges: np.ndarray) -> np.ndarray:
    """Filters (bins, len(edges) - 2) that peak at each inner edge, given in mels."""
    return np.stack(
        [np.interp(mel(FREQUENCIES), edges[i : i + 3], [0, 1, 0]) for i in range(len(edges) - 2)],
        axis=1,
    )


def hamming(milliseconds: int) -> np.ndarray:
    return np.hamming(SAMPLE_RATE * milliseconds // 1000)


class Framer:
    """Cuts a stream of sample blocks of any sizes into frames, and gives their power spectra.

    There is one frame per whole step of samples, and its window is centred on that step.
    Spectra are float32 (bins, frames), a few frames at a time.
    """

    def __init__(self, window: np.ndarray) -> None:
        self._window = window.astype(np.float32)
        self._overlap = len(window) - STEP
        self._rest: np.ndarray | None = None
        self._frames = np.zeros((_CHUNK_FRAMES, FFT_SIZE), np.float32)

    def feed(self, block: np.ndarray) -> Iterator[np.ndarray]:
        if not len(block):
            return
        if self._rest is None:
            self._rest = np.full(self._overlap // 2, block[0], np.float32)
        samples = np.concatenate([self._rest, block], dtype=np.float32)
        count = max(len(samples) - self._overlap, 0) // STEP
        self._rest, self._last = samples[count * STEP :], block[-1]
        for first in range(0, count, _CHUNK_FRAMES):
            frames = self._frames[: count - first]
            _cut(samples[first * STEP :], self._window, frames)
            yield _squared(np.ascontiguousarray(scipy.fft.rfft(frames.T, axis=0)).view(np.float32))

    def flush(self) -> Iterator[np.ndarray]:
        """The last frames, whose windows reach past the end."""
        if self._rest is not None:
            yield from self.feed(np.full(self._overlap - self._overlap // 2, self._last))


class FilterBank:
    """Multiplies each group of neighbouring filters with only the bins that it covers."""

    _GROUP, _BINS = 12, 8  # whole tiles of OpenBLAS, so that sums round as in one product

    def __init__(self, filters: np.ndarray) -> None:
        """`filters` are (filters, bins)."""
        self._groups = []
        for group in np.split(filters, range(self._GROUP, len(filters), self._GROUP)):
            first, last = np.flatnonzero(group.any(axis=0))[[0, -1]] // self._BINS
            bins = slice(first * self._BINS, (last + 1) * self._BINS)
            self._groups.append((group[:, bins].astype(np.float32), bins))

    def energies(self, power: np.ndarray) -> np.ndarray:
        """float32 (bins, frames) -> (filters, frames)"""
        return np.concatenate([weights @ power[bins] for weights, bins in self._groups])


class Analysis(NamedTuple):
    window: np.ndarray
    transform: Callable[[np.ndarray], np.ndarray]
    """Power spectra (bins, frames) -> float16 (frames, *shape)."""
    shape: tuple[int, ...]


def analyse(blocks: Iterable[np.ndarray], analyses: Sequence[Analysis]) -> list[np.ndarray]:
    """The frames of each analysis, from one pass over blocks of mono samples."""
    framers = [Framer(analysis.window) for analysis in analyses]
    stored = [FrameBuffer(analysis.shape) for analysis in analyses]
    for block in chain(blocks, [None]):
        for framer, analysis, frames in zip(framers, analyses, stored, strict=True):
            for power in framer.flush() if block is None else framer.feed(block):
                frames.extend(analysis.transform(power))
    return [frames.array() for frames in stored]


@kernel
def _cut(samples: np.ndarray, window: np.ndarray, frames: np.ndarray) -> None:
    """Fill `frames` with windowed samples, each less its own DC offset."""
    size = len(window)
    for t in range(len(frames)):
        source, frame = samples[t * STEP : t * STEP + size], frames[t]
        total = np.float32(0)
        for i in range(size):
            total += source[i]
        mean = total / np.float32(size)
        for i in range(size):
            frame[i] = (source[i] - mean) * window[i]


@kernel
def _squared(spectra: np.ndarray) -> np.ndarray:
    """(bins, 2 frames) real and imaginary parts -> (bins, frames)"""
    source, power = spectra.reshape(-1), np.empty(spectra.size // 2, np.float32)
    for i in range(len(power)):
        power[i] = source[2 * i] * source[2 * i] + source[2 * i + 1] * source[2 * i + 1]
    return power.reshape(len(spectra), -1)


@kernel
def levinson(autocorrelation: np.ndarray) -> np.ndarray:
    """Lags (order + 1, frames) -> coefficients of A(z) = 1 + a1 / z + ..., of the same shape."""
    size, frames = autocorrelation.shape
    a = np.zeros_like(autocorrelation)
    a[0] = 1
    error = autocorrelation[0].copy()
    for order in range(1, size):
        reflection = a[order]
        for j in range(order):
            _subtract_product(reflection, a[j], autocorrelation[order - j])
        for t in range(frames):
            reflection[t] /= error[t]
            error[t] -= error[t] * reflection[t] * reflection[t]
        for j in range(1, (order + 1) // 2):
            low, high = a[j], a[order - j]
            for t in range(frames):
                low[t], high[t] = low[t] + reflection[t] * high[t], high[t] + reflection[t] * low[t]
        if order % 2 == 0:
            middle = a[order // 2]
            for t in range(frames):
                middle[t] += reflection[t] * middle[t]
    return a


@kernel
def cepstra(a: np.ndarray, count: int) -> np.ndarray:
    """Coefficients (order + 1, frames) -> n times cepstrum n of 1 / A(z), for n = 1 ... count.

    The weight n gives all cepstra about the same spread. `count` is at most the order.
    """
    weighted = np.empty((count, a.shape[1]), a.dtype)
    for n in range(1, count + 1):
        row, coefficient = weighted[n - 1], a[n]
        for t in range(len(row)):
            row[t] = -np.float32(n) * coefficient[t]
        for k in range(1, n):
            _subtract_product(row, weighted[k - 1], a[n - k])
    return weighted


@kernel
def _subtract_product(total: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    for t in range(len(total)):
        total[t] -= x[t] * y[t]


# One bank of 39 filters up to 7.7 kHz serves both bands. The telephone band ends at 3.8 kHz and
# leaves out the four filters below 300 Hz, which no telephone passes.
FILTER_EDGES = np.arange(41) * mel(3800) / 30


def _filter_bank() -> FilterBank:
    """The pre-emphasised filters, then each band's energy."""
    filters = triangles(FILTER_EDGES).T
    energies = [filters[band].sum(axis=0) for band in BAND_FILTERS]
    return FilterBank(np.vstack([filters * PRE_EMPHASIS, *energies]))


_BANK = _filter_bank()


@cache
def _cosines(count: int) -> np.ndarray:
    """float32 (bands, count + 1, filters): cos(pi k (m + 1/2) / M) over each band's M filters."""
    cosines = np.zeros((len(BANDS), count + 1, len(FILTER_EDGES) - 2))
    for rows, band in zip(cosines, BAND_FILTERS, strict=True):
        filters = band.stop - band.start
        angles = np.pi * (np.arange(filters) + 0.5) / filters
        rows[:, band] = np.cos(np.outer(np.arange(count + 1), angles))
        rows[0] *= 1.0001  # keeps the all-pole fit stable for a pure tone
    return cosines.astype(np.float32)


def _plp(logs: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """By band: the cepstra of an all-pole fit to the cube roots of the filters' energies."""
    for autocorrelation in _cosines(count) @ np.exp(logs * np.float32(1 / 3)):
        yield cepstra(levinson(autocorrelation), count)


def _mfcc(logs: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """By band: the DCT of the filters' log energies, scaled like `_plp`: by n / 3M."""
    for band, transform in zip(BAND_FILTERS, _cosines(count) @ logs, strict=True):
        yield transform[1:] * (np.arange(1, count + 1) / (3 * (band.stop - band.start)))[:, None]


def _cepstral_frames(parameters: Parameters, power: np.ndarray) -> np.ndarray:
    logs = np.log(_BANK.energies(power) + _FLOOR)
    frames = np.empty((len(BANDS), parameters.cepstra + 1, power.shape[1]), np.float32)
    method = _plp if parameters.features == "plp" else _mfcc
    frames[:, :-1] = list(method(logs[: -len(BANDS)], parameters.cepstra))
    frames[:, -1] = logs[-len(BANDS) :]
    return as_float16(frames).transpose(2, 0, 1)


def as_float16(values: np.ndarray) -> np.ndarray:
    """Finite float32 values below 65,504, rounded as by `astype`, which is 15 times as slow."""
    return _narrowed(values.ravel()).view(np.float16).reshape(values.shape)


def as_float32(features: np.ndarray) -> np.ndarray:
    """A float32 copy of finite values. From float16, `astype` is 15 times as slow."""
    if features.dtype != np.float16:
        return features.astype(np.float32)
    values = np.empty(features.shape, np.float32)  # NumPy asks for huge pages; numba does not.
    _widen(features.ravel().view(np.uint16), values.ravel())
    return values


# Both formats are a sign, an exponent and a fraction. That of float32 has 13 more bits, and its
# exponent a bias that is greater by 112. Below 2 ** -14, float16 counts in steps of 2 ** -24.


@kernel
def _narrowed(values: np.ndarray) -> np.ndarray:
    words, halves = values.view(np.uint32), np.empty(len(values), np.uint16)
    for i in range(len(values)):
        size = np.int32(words[i] & 0x7FFFFFFF)
        normal = np.int32(size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13  # Ties go to even.
        small = np.int32(np.rint(min(abs(values[i]), np.float32(1)) * np.float32(2**24)))
        halves[i] = (normal if size >= 113 << 23 else small) | (words[i] >> 16 & 0x8000)
    return halves


@kernel
def _widen(halves: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(halves)):
        size = np.int32(halves[i] & 0x7FFF)
        normal = np.int32((size << 13) + (112 << 23)).view(np.float32)
        value = normal if size >= 1 << 10 else np.float32(size) * np.float32(2**-24)
        values[i] = -value if halves[i] >> 15 else value


def cepstral_analyses(parameters: Parameters) -> list[Analysis]:
    """The default cepstra, and those of the UBMs if they are others."""
    wanted = [DEFAULTS] if parameters.has_default_cepstra else [DEFAULTS, parameters]
    return [
        Analysis(hamming(p.window_ms), partial(_cepstral_frames, p), (len(BANDS), p.cepstra + 1))
        for p in wanted
    ]


def side_by_side(frames: Sequence[np.ndarray]) -> np.ndarray:
    """One array of features from the results of `cepstral_analyses`."""
    return np.concatenate(frames, axis=2) if frames[1:] else frames[0]


def extract(blocks: Iterable[np.ndarray], parameters: Parameters = DEFAULTS) -> np.ndarray:
    """Blocks of mono samples -> float16 (frames, bands, values).

    The values start with the default cepstra and the energy, which activity detection, gender and
    BIC read. If the UBMs use other cepstra, those and their energy follow.
    """
    return side_by_side(analyse(blocks, cepstral_analyses(parameters)))
