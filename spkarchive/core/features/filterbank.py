"""Kaldi's log mel filter banks, which speaker embedding networks take."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.features.frontend import FFT_SIZE, STEP, mel, triangles

FILTERS = 80
WINDOW_MS = 25

_SIZE = SAMPLE_RATE * WINDOW_MS // 1000
WINDOWS = {
    "povey": np.hanning(_SIZE).astype(np.float32) ** 0.85,
    "hamming": np.hamming(_SIZE).astype(np.float32),
    "hann": np.hanning(_SIZE).astype(np.float32),
    "hanning": np.hanning(_SIZE).astype(np.float32),
}
_BANK = triangles(np.linspace(mel(20), mel(SAMPLE_RATE / 2), FILTERS + 2)).astype(np.float32)
_LEVEL = 0.05  # of a usual recording, so that a quiet one does not sink into the floor
_FLOOR = np.finfo(np.float32).eps


def filter_banks(samples: np.ndarray, window: str = "povey") -> np.ndarray:
    """float32 (frames, FILTERS), less their mean over time."""
    frames = sliding_window_view(samples * (_LEVEL / (samples.std() + 1e-12)), _SIZE)[::STEP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= 0.97 * frames[:, :-1]
    frames[:, 0] *= 1 - 0.97
    power = np.abs(scipy.fft.rfft(frames * WINDOWS[window], FFT_SIZE)) ** 2
    logs = np.log(np.maximum(power @ _BANK, _FLOOR))
    return logs - logs.mean(axis=0)
