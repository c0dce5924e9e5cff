"""A segmentation network in ONNX, such as pyannote's segmentation-3.0."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.onnx import OnnxNetwork, last_output, open_session, runtime_errors

WINDOW_SAMPLES = 10 * SAMPLE_RATE
WINDOW_FRAMES = 589
STEP_SAMPLES, FIELD_SAMPLES = 270, 991
"""From one of the network's frames to the next, and the length of each."""
LOCAL_SPEAKERS = 3
POWERSET = ((), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2))
"""The local speakers who are active in each of the network's classes."""

_MEMBERS = np.array([[s in active for active in POWERSET] for s in range(LOCAL_SPEAKERS)], "f4")
_SILENCE = np.zeros((1, 1, WINDOW_SAMPLES), np.float32)
_LEVEL = np.float32(0.05)  # RMS of a usual recording: the network's normalisation has a floor


class SegmentationNetwork(OnnxNetwork):
    """Maps (batch, 1, WINDOW_SAMPLES) samples to (batch, WINDOW_FRAMES, 7) log-probabilities."""

    @cached_property
    def session(self) -> Any:
        """Of the rewritten graph, if the runtime takes that."""
        from spkarchive.core.models.quantization import faster_segmentation  # A slow import.

        with suppress(ValueError), runtime_errors():
            return open_session(faster_segmentation(self.onnx.tobytes(), _SILENCE))
        return open_session(self.onnx.tobytes())

    def check(self) -> None:
        """Raise ValueError for a file that is no such network."""
        with runtime_errors():
            session = open_session(self.onnx.tobytes())  # The driver need not rewrite it.
            found = last_output(session, _SILENCE)
        if found.shape != (expected := (1, WINDOW_FRAMES, len(POWERSET))):
            raise ValueError(f"it gives the shape {found.shape} for 10 s, not {expected}")

    def local_speakers(self, windows: np.ndarray) -> np.ndarray:
        """The probability that each local speaker speaks.

        (batch, WINDOW_SAMPLES) -> (batch, LOCAL_SPEAKERS, WINDOW_FRAMES)
        """
        gains = _LEVEL / np.maximum(windows.std(axis=1, keepdims=True), np.float32(1e-5))
        classes = np.exp(self.run((windows * gains)[:, None]))
        return np.clip(np.nan_to_num(_MEMBERS @ classes.transpose(0, 2, 1)), 0, 1)
