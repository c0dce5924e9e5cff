"""Kaldi's log mel filter banks, which speaker embedding networks take."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.features.frontend import FFT_SIZE, STEP, mel, triangles

FILTERS = 80

_WINDOW = np.hanning(SAMPLE_RATE * 25 // 1000).astype(np.float32) ** 0.85
_BANK = triangles(np.linspace(mel(20), mel(SAMPLE_RATE / 2), FILTERS + 2)).astype(np.float32)
_LEVEL = 0.05  # of a usual recording, so that a quiet one does not sink into the floor
_FLOOR = np.finfo(np.float32).eps


def filter_banks(samples: np.ndarray) -> np.ndarray:
    """float32 (frames, FILTERS), less their mean over time."""
    frames = sliding_window_view(samples * (_LEVEL / (samples.std() + 1e-12)), len(_WINDOW))[::STEP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= 0.97 * frames[:, :-1]  # the window leaves nothing of the first sample
    power = np.abs(scipy.fft.rfft(frames * _WINDOW, FFT_SIZE)) ** 2
    logs = np.log(np.maximum(power @ _BANK, _FLOOR))
    return logs - logs.mean(axis=0)
