"""A segmentation network in ONNX, such as pyannote's segmentation-3.0."""

import numpy as np

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.onnx import OnnxNetwork

WINDOW_SAMPLES = 10 * SAMPLE_RATE
WINDOW_FRAMES = 589
POWERSET = ((), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2))
"""The local speakers who are active in each of the network's classes."""


class SegmentationNetwork(OnnxNetwork):
    """Maps (batch, 1, WINDOW_SAMPLES) samples to (batch, WINDOW_FRAMES, 7) log-probabilities."""

    def check(self) -> None:
        """Raise ValueError for a file that is no such network."""
        found = self.try_on(np.zeros((1, 1, WINDOW_SAMPLES), np.float32))
        if found.shape != (expected := (1, WINDOW_FRAMES, len(POWERSET))):
            raise ValueError(f"it gives the shape {found.shape} for 10 s, not {expected}")
