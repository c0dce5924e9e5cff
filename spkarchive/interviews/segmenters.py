"""The step before clustering: segments that are likely to hold one speaker each."""

import numpy as np

from spkarchive.diarization.given import painted_blocks
from spkarchive.diarization.segmentation import NOBODY, Segmentation, listen, segment
from spkarchive.features.blocks import block_spans
from spkarchive.features.mlsf import LEVEL
from spkarchive.interviews.endpoints import detect_endpoints
from spkarchive.models.bundle import Model
from spkarchive.models.classes import is_speech


def by_changes(features: np.ndarray, model: Model, fewest: int) -> Segmentation:
    """Speech, cut at pauses and where the distance between two adjacent windows peaks."""
    return segment(features, model, fewest, until="segments")


def by_energy(features: np.ndarray, lines: np.ndarray, model: Model) -> Segmentation:
    """Cut at pauses alone. Energy takes music and noise for speech, so the model rules them out."""
    activity = listen(features, model)
    spoken = np.flatnonzero(is_speech(activity))
    segments = np.full(len(activity), NOBODY, np.int32)
    if len(spoken):
        spans = block_spans(detect_endpoints(lines[:, LEVEL]), len(activity))
        segments[spoken] = painted_blocks(spans, np.arange(len(spans)), len(activity))[spoken]
    return Segmentation(segments, activity)
