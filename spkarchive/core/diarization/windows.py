"""The segmentation network's output for the windows of a show that it was run on.

In each window of 10 s the network finds up to three local speakers. Their numbers mean nothing
outside the window, and are trusted only against their neighbours in time: over a whole window it
may take two people in one room for one. So who is who is left to the clustering.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import (
    BLOCK,
    BLOCK_RATE,
    BLOCK_SAMPLES,
    FRAME_RATE,
    SAMPLE_RATE,
    in_blocks,
)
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
REACH_BLOCKS = 20 * BLOCK_RATE
"""Around a window of conversation, all windows this near are scanned too."""
SHORT_PART_BLOCKS = 180 * BLOCK_RATE
"""A show up to this long is scanned throughout."""
MIN_OVERLAP_BLOCKS = 3
"""With so much overlap, a window holds conversation."""
SPEECH_COUNT, OVERLAP_COUNT = 0.5, 1.5
"""The expected number of speakers from which one person speaks, and from which two do."""

_FRAMES = WINDOW_BLOCKS * BLOCK
_WEIGHTS = np.float32(0.05) + np.hanning(_FRAMES).astype(np.float32)
"""Of a window's frames: near its ends the network lacks context."""
_CENTRES = (np.arange(_FRAMES) + 0.5) * (SAMPLE_RATE / FRAME_RATE)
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


def block_levels(window: np.ndarray) -> np.ndarray:
    """(frames, local speakers) -> (blocks, local speakers)"""
    return in_blocks(window).mean(axis=1)


def is_alone(levels: np.ndarray) -> np.ndarray:
    """(steps, local speakers) -> (steps,): whether exactly one person speaks."""
    count = levels.sum(axis=1)
    return (count >= SPEECH_COUNT) & (count < OVERLAP_COUNT)


def is_conversation(window: np.ndarray) -> bool:
    return bool(np.sum(block_levels(window).sum(axis=1) >= OVERLAP_COUNT) >= MIN_OVERLAP_BLOCKS)


@dataclass(frozen=True)
class Cues:
    """How many speak, and where the speaker changes, in the blocks from `first` to before `last`.

    All times count from `first`.
    """

    scanner: WindowScanner
    first: int
    last: int

    def scan(self, wanted: np.ndarray, music: np.ndarray) -> None:
        """Run the network where it decides something. Call this before reading anything.

        That is at the `wanted` blocks, and from there outwards for as long as it finds
        conversation. `music` is a mask; it is never scanned.
        """
        from scipy.ndimage import maximum_filter1d  # Queries import this module, and not SciPy.

        count = self.last - self.first
        final = max(-(-(self.last - WINDOW_BLOCKS) // HOP_BLOCKS), 0)

        def centred_on(blocks: np.ndarray) -> set[int]:
            hops = np.rint((self.first + blocks - WINDOW_BLOCKS / 2) / HOP_BLOCKS).astype(int)
            return set((np.unique(np.clip(hops, 0, final)) * HOP_BLOCKS).tolist())

        if self.last <= SHORT_PART_BLOCKS:
            wanted = np.flatnonzero(~music)
        done: set[int] = set()
        while new := centred_on(wanted) - done:
            self.scanner.scan(new)
            done |= new
            busy = [s for s in new if s in self.scanner and is_conversation(self.scanner[s])]
            middles = np.zeros(count, bool)
            middles[np.clip(np.array(busy, int) + HOP_BLOCKS - self.first, 0, count - 1)] = True
            wanted = np.flatnonzero(maximum_filter1d(middles, 2 * REACH_BLOCKS + 1) & ~music)

    @cached_property
    def windows(self) -> dict[int, np.ndarray]:
        """(frames, local speakers) by first block, which is negative for one of the last part."""
        starts = self.scanner.starts_within(self.first, self.last)
        return {start - self.first: self.scanner[start] for start in starts}

    @cached_property
    def frame_counts(self) -> np.ndarray:
        """(frames,): the expected number of speakers; NaN where nothing was scanned."""
        frames = (self.last - self.first) * BLOCK
        sums, weights = np.zeros((2, frames + 2 * _FRAMES), np.float32)
        for start, window in self.windows.items():
            here = slice(start * BLOCK + _FRAMES, start * BLOCK + 2 * _FRAMES)
            sums[here] += _WEIGHTS * window.sum(axis=1)
            weights[here] += _WEIGHTS
        return _mean(sums, weights)[_FRAMES:-_FRAMES]

    @cached_property
    def counts(self) -> np.ndarray:
        """The same for blocks."""
        return in_blocks(self.frame_counts).mean(axis=1)

    def changes(self, blocks: np.ndarray) -> np.ndarray:
        """For each of the sorted `blocks`: the share of the windows in which its local speaker is
        not that of the one before it. NaN where no window holds both."""
        sums, weights = np.zeros((2, len(blocks)), np.float32)
        for start, window in self.windows.items():
            low, high = np.searchsorted(blocks, [start, start + WINDOW_BLOCKS])
            levels, inside = block_levels(window), blocks[low:high] - start
            alone = np.flatnonzero(is_alone(levels))
            if len(inside) > 1 and len(alone):
                nearest = alone[np.abs(inside[:, None] - alone).argmin(axis=1)]
                weight = np.minimum(_WEIGHTS[inside[1:] * BLOCK], _WEIGHTS[inside[:-1] * BLOCK])
                sums[low + 1 : high] += weight * (np.diff(levels[nearest].argmax(axis=1)) != 0)
                weights[low + 1 : high] += weight
        return _mean(sums, weights)


def _mean(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0)
