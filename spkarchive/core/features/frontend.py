"""PLP-like mel cepstra of the studio and the telephone band: spectrum, all-pole fit, cepstra."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft

from spkarchive.core.features.frames import BANDS, CEPSTRA, ENERGY, FRAME_RATE, SAMPLE_RATE
from spkarchive.core.jit import kernel

STEP = SAMPLE_RATE // FRAME_RATE
FFT_SIZE = 512
FREQUENCIES = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
_CHUNK = 256  # frames whose spectra stay in the processor's cache

WINDOW = np.hamming(SAMPLE_RATE * 30 // 1000)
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


def power_spectra(blocks: Iterable[np.ndarray], window: np.ndarray) -> Iterator[np.ndarray]:
    """float32 (frames, bins), a few frames at a time, whatever the sizes of the sample blocks.

    There is one frame per whole step of samples, and its window is centred on that step.
    Each array is overwritten by the next.
    """
    window = window.astype(np.float32)
    frames = np.zeros((_CHUNK, FFT_SIZE), np.float32)
    power = np.empty((_CHUNK, len(FREQUENCIES)), np.float32)
    for samples in _overlapping(blocks, len(window) - STEP):
        count = (len(samples) - len(window)) // STEP + 1
        for first in range(0, count, _CHUNK):
            n = min(_CHUNK, count - first)
            _cut(samples[first * STEP :], window, frames[:n])
            _square(scipy.fft.rfft(frames[:n]).view(np.float32), power[:n])
            yield power[:n]


def _overlapping(blocks: Iterable[np.ndarray], overlap: int) -> Iterator[np.ndarray]:
    """The blocks again, each led by the samples that its first window shares with the last."""
    rest = None
    for block in blocks:
        if not len(block):
            continue
        if rest is None:
            rest = np.full(overlap // 2, block[0], np.float32)
        samples = np.concatenate([rest, block], dtype=np.float32)
        yield samples
        rest = samples[max(len(samples) - overlap, 0) // STEP * STEP :]
    if rest is not None:
        yield np.pad(rest, (0, overlap - overlap // 2), mode="edge")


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
def _square(spectra: np.ndarray, power: np.ndarray) -> None:
    source, target = spectra.reshape(-1), power.reshape(-1)
    for i in range(len(target)):
        target[i] = source[2 * i] * source[2 * i] + source[2 * i + 1] * source[2 * i + 1]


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


def _matrices() -> tuple[np.ndarray, np.ndarray]:
    """From bins to filters and band energies; from filters to each band's autocorrelation."""
    filters = triangles(FILTER_EDGES).T
    energies = [filters[band].sum(axis=0) for band in BAND_FILTERS]
    cosines = np.zeros((len(BANDS), CEPSTRA + 1, len(filters)))
    for lags, band in zip(cosines, BAND_FILTERS, strict=True):
        count = band.stop - band.start
        angles = np.pi * (np.arange(count) + 0.5) / count
        lags[:, band] = np.cos(np.outer(np.arange(CEPSTRA + 1), angles))
        lags[0] *= 1.0001  # keeps the fit stable for a pure tone
    bank = np.vstack([filters * PRE_EMPHASIS, *energies])
    return bank.astype(np.float32), cosines.astype(np.float32)


_BANK, _COSINES = _matrices()


def extract(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Blocks of mono samples -> float16 (frames, bands, cepstra and energy)."""
    stored = bytearray()  # grows in place, so a long show is never held twice
    for power in power_spectra(blocks, WINDOW):
        stored += _perceptual_cepstra(power).data
    return np.frombuffer(stored, np.float16).reshape(-1, len(BANDS), CEPSTRA + 1)


def _perceptual_cepstra(power: np.ndarray) -> np.ndarray:
    logs = np.log(_BANK @ power.T + _FLOOR)
    loudness = np.exp(logs[: -len(BANDS)] * np.float32(1 / 3))
    frames = np.empty((len(power), len(BANDS), CEPSTRA + 1), np.float16)
    for band, autocorrelation in enumerate(_COSINES @ loudness):
        frames[:, band, :ENERGY] = cepstra(levinson(autocorrelation), CEPSTRA).T
    frames[:, :, ENERGY] = logs[-len(BANDS) :].T
    return frames
