"""Turns that the user gives with `--segments`: whose they are, and how they fit the audio."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from spkarchive.errors import UserError
from spkarchive.features.blocks import BLOCK
from spkarchive.features.frames import FRAME_RATE
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.progress import Progress
from spkarchive.reports.segments import UnmatchedSegments
from spkarchive.reports.wording import duration, some
from spkarchive.turns import Turn
from spkarchive.workflows.decoding import Decoded
from spkarchive.workflows.matching import match_ids, no_match

MOST_OVERLAP = 20
"""The segments of a show may add up to this many times its length."""


class Given(NamedTuple):
    turns: np.ndarray
    """(turns, 3): start frame, end frame and speaker, in order."""
    keep_speakers: bool
    """If not, the turns are only segments, to be clustered."""

    def fitted(self, decoded: Decoded) -> np.ndarray:
        """The turns within the audio, with their speakers numbered without gaps."""
        frames = len(decoded.features)
        last = self.turns[:, 0].max(initial=0)
        if last > frames + FRAME_RATE and not decoded.losses:
            raise UserError(
                f"one of its segments starts at {last / FRAME_RATE:.1f} s, but the audio ends at "
                f"{decoded.seconds:.1f} s; are they of another recording, or not in seconds?"
            )
        turns = self.turns[(self.turns[:, 0] < frames) & (frames >= BLOCK)]
        turns[:, 1] = np.minimum(turns[:, 1], frames)
        turns[:, 2] = np.unique(turns[:, 2], return_inverse=True)[1]
        if (total := np.sum(turns[:, 1] - turns[:, 0])) > MOST_OVERLAP * frames:
            raise UserError(
                f"its segments add up to {duration(total / FRAME_RATE)}, more than {MOST_OVERLAP} "
                "times its length; are their ends given as durations?"
            )
        return turns


def match_segments(
    source: str,
    shows: Mapping[str, tuple[str, ...]],
    progress: Progress,
    others: Collection[str] = (),
) -> tuple[dict[str, np.ndarray], UnmatchedSegments]:
    """The turns of each of `shows`, which are as `match_ids` takes them.

    `others` are ids that need no audio in this run.
    """
    read = {show: found.turns for show, found in read_hypotheses(source).items()}
    matched = match_ids(shows, read).ids
    unmatched = UnmatchedSegments(
        without_segments=sorted(
            {ids[0] for ids in shows.values()} - {shows[s][0] for s in matched}
        ),
        without_audio=sorted(read.keys() - matched.values() - set(others)),
    )
    if not matched and read.keys().isdisjoint(others):
        raise UserError(no_match(source, read, "the audio", unmatched.without_segments))
    for ids, consequence in (
        (unmatched.without_segments, f"not in {source}, so diarized as without it"),
        (unmatched.without_audio, f"in {source}, but no one file of the audio has that id"),
    ):
        if ids:
            progress.warn(f"{consequence}: {some(ids)}")
    return {show: in_frames(read[show_id]) for show, show_id in matched.items()}, unmatched


def in_frames(turns: list[Turn]) -> np.ndarray:
    """Speakers are numbered as they first speak, so that the order of lines does not matter."""
    numbers: dict[str, int] = {}
    rows = [
        (start * FRAME_RATE, end * FRAME_RATE, numbers.setdefault(speaker, len(numbers)))
        for start, end, speaker in sorted(turns)
    ]
    frames = np.clip(np.round(rows), 0, np.iinfo(np.int32).max).astype(np.int32).reshape(-1, 3)
    return frames[frames[:, 1] > frames[:, 0]]
