"""Removes steady tones, such as a whistle or mains buzz, by spectral subtraction.

A tone is in every speaker's spectrum, so it makes them all alike. Audio without one is unchanged.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.jit import kernel

FFT_SIZE = 4096
"""Bins of 4 Hz, which resolve the harmonics of 50 Hz."""
PROBES = 12
"""Spectra taken across a block of samples. A tone is in all of them but one."""
MIN_BLOCK_SAMPLES = 8 * SAMPLE_RATE
"""In less time, a held note or a level voice would pass for a tone."""
MIN_PROMINENCE = 4.0
"""A tone's amplitude over that of the spectrum around it: 12 dB."""
MIN_POWER_SHARE = 1e-4
"""Tones that are together 40 dB under the programme do no harm."""
MAX_SPREAD = 1.5
"""Of a tone's amplitude over time, in its quieter probes. A voice's harmonics vary more."""
OVERSUBTRACTION = 1.25

_HOP = FFT_SIZE // 2
_NEIGHBOURS = 32  # bins over which the spectrum's floor is taken
_WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
_EMPHASIS = np.sin(np.linspace(0, np.pi / 2, _HOP + 1, dtype=np.float32)) ** 2
"""Power is weighed after pre-emphasis, as the features weigh it. So low hum counts little."""
_NO_SAMPLES = np.zeros(0, np.float32)


def without_tones(
    blocks: Iterable[np.ndarray], on_tone: Callable[[], object] = lambda: None
) -> Iterator[np.ndarray]:
    """The same blocks of samples, less the tones of each and of its two neighbours.

    A tone that starts or ends within a block shows only in the neighbour.
    """
    before = now = (_NO_SAMPLES, tone_amplitudes(_NO_SAMPLES))
    for samples in chain(filter(len, blocks), [_NO_SAMPLES]):
        after = samples, tone_amplitudes(samples)
        tones = np.maximum.reduce([before[1], now[1], after[1]])
        if after[1].any():
            on_tone()
        if len(now[0]):
            yield _subtracted(before[0], now[0], after[0], tones) if tones.any() else now[0]
        before, now = now, after


def tone_amplitudes(samples: np.ndarray) -> np.ndarray:
    """(bins,): the amplitude of each tone, and 0 elsewhere."""
    if len(samples) < MIN_BLOCK_SAMPLES:
        return np.zeros(_HOP + 1, np.float32)
    probes = sliding_window_view(samples, FFT_SIZE)[:: (len(samples) - FFT_SIZE) // (PROBES - 1)]
    ordered = _ordered_amplitudes(scipy.fft.rfft(probes * _WINDOW).view(np.float32))
    lowest, steady = ordered[1], ordered[PROBES // 3]
    floors = np.sort(steady[1:].reshape(-1, _NEIGHBOURS))[:, _NEIGHBOURS // 3]
    floors = np.maximum(floors, np.maximum(np.r_[floors[1:], 0], np.r_[0, floors[:-1]]))
    tones = steady * (lowest > MIN_PROMINENCE * np.r_[np.inf, floors.repeat(_NEIGHBOURS)])
    tones *= steady < MAX_SPREAD * lowest
    if _EMPHASIS @ tones**2 <= MIN_POWER_SHARE * (ordered**2 @ _EMPHASIS).mean():
        return np.zeros_like(tones)
    skirts = np.convolve(tones > 0, np.ones(5), "same") > 0
    return steady * skirts


@kernel
def _ordered_amplitudes(spectra: np.ndarray) -> np.ndarray:
    """(probes, 2 bins) real and imaginary parts -> (probes, bins), rising within each bin."""
    ordered = np.empty((len(spectra), spectra.shape[1] // 2), np.float32)
    for probe in range(len(spectra)):
        parts, new = spectra[probe], ordered[probe]
        for i in range(len(new)):
            new[i] = np.sqrt(parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1])
        for old in ordered[:probe]:  # An insertion sort, of all bins at once.
            for i in range(len(new)):
                a, b = old[i], new[i]
                old[i], new[i] = (a if a < b else b), (b if a < b else a)
    return ordered


def _subtracted(
    before: np.ndarray, samples: np.ndarray, after: np.ndarray, tones: np.ndarray
) -> np.ndarray:
    head, tail = before[-_HOP:], after[: _HOP + -len(samples) % _HOP]
    lacking = _HOP - len(head), _HOP + -len(samples) % _HOP - len(tail)
    padded = np.pad(np.concatenate([head, samples, tail]), lacking)
    spectra = scipy.fft.rfft(sliding_window_view(padded, FFT_SIZE)[::_HOP] * _WINDOW)
    spectra *= np.minimum(OVERSUBTRACTION * tones / (np.abs(spectra) + np.float32(1e-12)), 1)
    frames = scipy.fft.irfft(spectra)
    return samples - (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()[: len(samples)]
