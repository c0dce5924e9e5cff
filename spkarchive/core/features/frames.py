"""A show's time base: frames of 10 ms, and blocks of 0.1 s in which it is labelled.

Features are float16 (frames, bands, cepstra and energy).
"""

import numpy as np

SAMPLE_RATE = 16000
FRAME_RATE = 100
"""Frame `t` stands for the time from `t / FRAME_RATE` to `(t + 1) / FRAME_RATE`."""

BANDS = ("studio", "telephone")
STUDIO, TELEPHONE = range(2)

CEPSTRA = 15
ENERGY = CEPSTRA
"""Index of the natural log of the band's energy, which follows the cepstra."""

DB_PER_NEPER = 10 / np.log(10).item()
"""Decibels in one unit of that log."""

FRONT_END = "plp15-1"
"""Names what made stored features. Change it whenever their values would change."""

BLOCK = 10
"""Frames in a block."""
BLOCK_RATE = FRAME_RATE // BLOCK
BLOCK_SAMPLES = SAMPLE_RATE // BLOCK_RATE


def in_blocks(frames: np.ndarray) -> np.ndarray:
    """(frames, ...) -> a view (blocks, BLOCK, ...), without a last incomplete block."""
    count = len(frames) // BLOCK
    return frames[: count * BLOCK].reshape(count, BLOCK, *frames.shape[1:])


def runs(labels: np.ndarray) -> np.ndarray:
    """int32 (runs, 3): start, end and label of each run of equal labels."""
    starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]][: len(labels)])
    ends = np.r_[starts[1:], len(labels)][: len(starts)]
    return np.column_stack([starts, ends, labels[starts]]).astype(np.int32)


def regions(mask: np.ndarray) -> np.ndarray:
    """int32 (regions, 2): start and end of each run of True."""
    found = runs(mask)
    return found[found[:, 2] == 1, :2]


def bridged(spans: np.ndarray, longest: int) -> np.ndarray:
    """(spans, start, end and any labels), in order: neighbours whose labels agree are joined
    across gaps of up to `longest`."""
    opens = np.ones(len(spans), bool)
    opens[1:] = (spans[1:, 0] - spans[:-1, 1] > longest) | (spans[1:, 2:] != spans[:-1, 2:]).any(1)
    joined = spans[opens]
    joined[:, 1] = spans[np.roll(opens, -1), 1]
    return joined


def block_spans(segments: np.ndarray, blocks: int) -> np.ndarray:
    """Start and end frames -> the nearest start and end blocks, at least one apart."""
    start, end = np.clip((segments + BLOCK // 2) // BLOCK, 0, blocks).T
    start = np.minimum(start, blocks - 1)
    return np.column_stack([start, np.maximum(end, start + 1)])
