"""Finds speech by its energy: the paper's endpoint detector, and the audible MLSF frames."""

import numpy as np

from spkarchive.core.features import mlsf
from spkarchive.core.features.frames import FRAME_RATE, bridged, regions

EDGE_DB, PEAK_DB = 6.0, 12.0
"""Decibels above the background: where a pulse begins and ends, and what it must reach."""
MAX_BACKGROUND_DEPTH_DB = 40.0
"""Decibels under the loud frames. A background is no lower, although edits may be silent."""
MIN_PULSE_FRAMES = 8
MIN_PAUSE_FRAMES = 15
"""Pulses with less between them are one segment."""
STRETCH_FRAMES = 30 * FRAME_RATE
"""Frames that are taken to have one background."""

AUDIBLE_RANGE_DB = 30.0
"""Decibels under the loud frames of a segment. What is quieter describes the room."""


def detect_endpoints(levels: np.ndarray) -> np.ndarray:
    """Each frame's level in decibels -> int32 (segments, 2): start and end frames."""
    if not len(levels):
        return np.zeros((0, 2), np.int32)
    stretches = np.array_split(levels.astype(np.float32), max(len(levels) // STRETCH_FRAMES, 1))
    above = np.concatenate([stretch - _background(stretch) for stretch in stretches])
    pulses = regions(above > EDGE_DB)
    peaks = np.maximum.reduceat(above, pulses[:, 0])
    strong = (peaks > PEAK_DB) & (pulses[:, 1] - pulses[:, 0] >= MIN_PULSE_FRAMES)
    return bridged(pulses[strong], MIN_PAUSE_FRAMES - 1)


def _background(levels: np.ndarray) -> float:
    quiet, loud = np.percentile(levels, [5, 95])
    return max(quiet, loud - MAX_BACKGROUND_DEPTH_DB)


def audible(levels: np.ndarray) -> np.ndarray:
    """The indices of those frames of one segment that are not pauses."""
    loud = np.sort(levels)[len(levels) * 9 // 10 :][:1]
    return np.flatnonzero(levels >= loud - AUDIBLE_RANGE_DB)


def one_voice(frames: np.ndarray) -> np.ndarray:
    """MLSF frames of one person in one recording -> vectors, normalised over that speech."""
    return mlsf.vectors(frames, audible(frames[:, mlsf.LEVEL]))
