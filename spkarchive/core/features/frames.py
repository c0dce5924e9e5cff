"""A show's frames of 10 ms, the blocks of 0.1 s in which it is labelled, and spans of either.

Features are float16 (frames, bands, cepstra and energy).
"""

import mmap
import tempfile
import threading
import time
import weakref
from typing import IO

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

MEMORY_BYTES = 256 << 20
"""Eleven hours of the default features. The frames of a longer show stay on disk."""
RELEASE_SECONDS = 0.05


def in_blocks(frames: np.ndarray) -> np.ndarray:
    """(frames, ...) -> a view (blocks, BLOCK, ...), without a last incomplete block."""
    count = len(frames) // BLOCK
    return frames[: count * BLOCK].reshape(count, BLOCK, *frames.shape[1:])


def runs(labels: np.ndarray) -> np.ndarray:
    """int32 (runs, 3): start, end and label of each run of equal labels."""
    is_edge = np.ones(len(labels) + 1, bool)
    is_edge[1:-1] = labels[1:] != labels[:-1]
    (edges,) = is_edge.nonzero()
    return np.array([edges[:-1], edges[1:], labels[edges[:-1]]], np.int32).T.copy()


def regions(mask: np.ndarray) -> np.ndarray:
    """int32 (regions, 2): start and end of each run of True."""
    found = runs(mask)
    return found[found[:, 2] == 1, :2]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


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


class FrameBuffer:
    """Float16 frames of one `shape`. It grows in place, so a show is never held twice."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._held = shape, bytearray()
        self._file: IO[bytes] | None = None

    def extend(self, frames: np.ndarray) -> None:
        self._held.extend(np.ascontiguousarray(frames, np.float16).reshape(-1).data.cast("B"))
        if len(self._held) > MEMORY_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (`array` closes it)
            self._file.write(self._held)
            self._held.clear()

    def array(self) -> np.ndarray:
        """All frames, as (frames, *shape). Call it once."""
        if self._file is None:
            return np.frombuffer(self._held, np.float16).reshape(-1, *self._shape)
        with self._file as file:
            file.write(self._held)
            file.flush()
            mapping = mmap.mmap(file.fileno(), 0)
        self._held.clear()
        threading.Thread(target=_release_pages, args=[weakref.ref(mapping)], daemon=True).start()
        return np.frombuffer(mapping, np.float16).reshape(-1, *self._shape)


def _release_pages(reference: "weakref.ref[mmap.mmap]") -> None:
    """Hand the pages that were read back to the kernel's cache, while the mapping lives.

    They would else count as the worker's memory, by which SLURM and Dask end a process.
    """
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(RELEASE_SECONDS)
