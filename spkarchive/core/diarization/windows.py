"""The segmentation network's output for the windows of a show that it was run on.

In each window of 10 s the network finds up to three local speakers. Their numbers mean nothing
outside the window.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import BLOCK, BLOCK_SAMPLES, FRAME_RATE, SAMPLE_RATE
from spkarchive.core.models.segmentation import (
    FIELD_SAMPLES,
    LOCAL_SPEAKERS,
    STEP_SAMPLES,
    WINDOW_FRAMES,
    WINDOW_SAMPLES,
)

WINDOW_BLOCKS = WINDOW_SAMPLES // BLOCK_SAMPLES
HOP_BLOCKS = WINDOW_BLOCKS // 2
"""Windows start at multiples of this."""
WINDOWS_PER_BATCH = 4
LEVELS = 15
"""Probabilities are rounded to so many steps, which compress well."""

_CENTRES = (np.arange(WINDOW_BLOCKS * BLOCK) + 0.5) * (SAMPLE_RATE / FRAME_RATE)
_NEAREST = np.clip(np.rint((_CENTRES - FIELD_SAMPLES / 2) / STEP_SAMPLES), 0, WINDOW_FRAMES - 1)
_NETWORK_FRAME = _NEAREST.astype(int)
"""For each frame of 10 ms in a window, the network's nearest frame."""


class LocalActivity(NamedTuple):
    starts: np.ndarray
    """int32 (windows,): each window's first block, in order."""
    levels: np.ndarray
    """uint8 (windows, LOCAL_SPEAKERS, WINDOW_FRAMES): the probability of speaking, times LEVELS."""

    @classmethod
    def nothing(cls) -> "LocalActivity":
        return cls(np.zeros(0, np.int32), np.zeros((0, LOCAL_SPEAKERS, WINDOW_FRAMES), np.uint8))

    def without(self, spans: np.ndarray) -> "LocalActivity":
        """A copy in which nobody speaks in `spans`, (spans, 2) in frames."""
        levels = self.levels.copy()
        for start, end in spans:
            first = start - self.starts * BLOCK
            for row in np.flatnonzero((first < len(_NETWORK_FRAME)) & (first + end - start > 0)):
                erased = _NETWORK_FRAME[max(first[row], 0) : first[row] + end - start]
                levels[row, :, erased] = 0
        return LocalActivity(self.starts, levels)


class WindowScanner:
    """Runs the network on the windows of one show that are asked for, each once.

    `run` maps first blocks to probabilities (windows, LOCAL_SPEAKERS, WINDOW_FRAMES). Without it
    the audio is gone, and only the `stored` windows are known.
    """

    def __init__(
        self, stored: LocalActivity, run: Callable[[list[int]], np.ndarray] | None = None
    ) -> None:
        self._levels = dict(zip(stored.starts.tolist(), stored.levels, strict=True))
        self._run = run

    def scan(self, starts: Iterable[int]) -> None:
        new = sorted(set(starts) - self._levels.keys())
        if self._run is None:
            return
        for first in range(0, len(new), WINDOWS_PER_BATCH):
            batch = new[first : first + WINDOWS_PER_BATCH]
            levels = np.rint(self._run(batch) * LEVELS).astype(np.uint8)
            self._levels.update(zip(batch, levels, strict=True))

    def __contains__(self, start: int) -> bool:
        return start in self._levels

    def __getitem__(self, start: int) -> np.ndarray:
        """float32 (frames of 10 ms, LOCAL_SPEAKERS): the probability that each speaks."""
        return self._levels[start].T[_NETWORK_FRAME] / np.float32(LEVELS)

    def starts_within(self, first: int, last: int) -> list[int]:
        """Of the known windows that reach into the blocks from `first` to before `last`."""
        lowest = max(first // HOP_BLOCKS - 1, 0) * HOP_BLOCKS
        return [start for start in range(lowest, last, HOP_BLOCKS) if start in self]

    @property
    def activity(self) -> LocalActivity:
        if not (starts := sorted(self._levels)):
            return LocalActivity.nothing()
        levels = np.stack([self._levels[start] for start in starts])
        return LocalActivity(np.array(starts, np.int32), levels)
