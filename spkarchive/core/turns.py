"""Who speaks when in one show: in frames inside the package, in seconds for users."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from spkarchive.core.features.frames import FRAME_RATE

MAJORITY = 0.5
NOBODY = -1
"""The label of a block or frame that has no speaker."""


class Turn(NamedTuple):
    """A stretch of one speaker's speech."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True, eq=False)
class Turns:
    """The turns of one show, in order of start. Those of different speakers may overlap."""

    start: np.ndarray
    end: np.ndarray
    """int32 frames, like `start`."""
    speaker: np.ndarray
    """int32: the speaker's number within the show, from 0."""

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> Self:
        """From rows of start, end and speaker, which is how turns are stored."""
        return cls(*np.array(rows, np.int32).reshape(-1, 3).T)

    @classmethod
    def from_spans(cls, spans: np.ndarray, speaker: np.ndarray | int = 0) -> Self:
        """From (turns, 2) start and end frames."""
        return cls.from_rows(np.c_[spans, np.broadcast_to(speaker, len(spans))])

    def rows(self) -> np.ndarray:
        """(turns, 3): start, end and speaker."""
        return np.column_stack([self.start, self.end, self.speaker])

    @property
    def spans(self) -> np.ndarray:
        """(turns, 2): start and end."""
        return np.column_stack([self.start, self.end])

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.rows().tolist())

    def __getitem__(self, selection: np.ndarray | slice) -> Self:
        return type(self)(self.start[selection], self.end[selection], self.speaker[selection])

    def of(self, speaker: int) -> Self:
        return self[self.speaker == speaker]

    def with_speakers(self, speaker: np.ndarray | int) -> Self:
        return self.from_spans(self.spans, speaker)

    def renumbered(self) -> Self:
        """With the speakers in the same order, numbered without gaps."""
        return self.with_speakers(np.unique(self.speaker, return_inverse=True)[1])


def speaker_label(number: int) -> str:
    return f"S{number + 1:02d}"


def labelled_turns(turns: Turns, seconds: float) -> list[Turn]:
    """The turns in seconds, cut off at the end of the show."""
    return [
        Turn(start / FRAME_RATE, min(end / FRAME_RATE, seconds), speaker_label(speaker))
        for start, end, speaker in turns
    ]


def in_frames(turns: list[Turn]) -> Turns:
    """Speakers are numbered as they first speak, so that the order of lines does not matter."""
    numbers: dict[str, int] = {}
    rows = [
        (start * FRAME_RATE, end * FRAME_RATE, numbers.setdefault(speaker, len(numbers)))
        for start, end, speaker in sorted(turns)
    ]
    frames = np.clip(np.round(rows), 0, np.iinfo(np.int32).max).astype(np.int32).reshape(-1, 3)
    return Turns.from_rows(frames[frames[:, 1] > frames[:, 0]])


def shared_frames(new: Turns, old: Turns, counts: tuple[int, int]) -> np.ndarray:
    """(new speakers, old speakers): the frames in which both speak."""
    cuts = np.unique(np.r_[new.spans, old.spans])
    speaking = [np.zeros((count, max(len(cuts) - 1, 0)), bool) for count in counts]
    for lanes, turns in zip(speaking, (new, old), strict=True):
        edges = np.searchsorted(cuts, turns.spans)
        for (first, last), speaker in zip(edges, turns.speaker, strict=True):
            lanes[speaker, first:last] = True
    return (speaking[0] * np.diff(cuts).astype(float)) @ speaking[1].T


def map_labels(shared: np.ndarray, enough: np.ndarray) -> np.ndarray:
    """For each row of `shared`: the column that has most of it and `enough` frames, or -1."""
    best = shared.max(axis=1, initial=0)
    found = (best >= MAJORITY * shared.sum(axis=1)) & (best >= enough) & (best > 0)
    return np.where(found, shared.argmax(axis=1) if shared.size else -1, -1)
