"""What the segmentation network says of a part of a show: how many speak, and where that changes.

Its local speakers are trusted only against their neighbours in time. Over a whole window it may
take two people in one room for one, so who is who is left to the clustering.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from spkarchive.core.diarization.windows import HOP_BLOCKS, WINDOW_BLOCKS, WindowScanner
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE, in_blocks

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
    """For the blocks from `first` to before `last`. All times count from `first`."""

    scanner: WindowScanner
    first: int
    last: int

    def scan(self, wanted: np.ndarray, music: np.ndarray) -> None:
        """Run the network where it decides something. Call this before reading anything.

        That is at the `wanted` blocks, and from there outwards for as long as it finds
        conversation. `music` is a mask; it is never scanned.
        """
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
