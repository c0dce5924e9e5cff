"""The source audio of an archive's shows, with silence where speech was forgotten.

All that plays or copies a show's sound reads it through `Playback`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import forgotten_spans
from spkarchive.archive.fingerprint import Identity, still_holds
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE, SAMPLE_RATE
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.audio.source import Chunk
from spkarchive.formats.discovery import find_audio

MARGIN_SECONDS = 0.2
"""Silenced on either side of a forgotten turn, whose edges are not exact."""


class Playback:
    def __init__(self, labels: Labels) -> None:
        self._files = labels.archive.files
        self.forgotten = forgotten_spans(labels.edits)

    def require(self, show: Show) -> None:
        """Raise `UserError` unless the show's file still holds it, as loggers reuse names.

        Only a file whose size or time has changed is read.
        """
        now, seen = next(find_audio([show.location]), None), self._files.get(show.location)
        state = (now.size, now.modified) if now else None
        if seen and state == (seen.size, seen.modified) and seen.fingerprint == show.fingerprint:
            return
        if not _still_holds(show.location, show.identity, state):
            raise UserError(f"{show.location}: the file has changed since the show was indexed")

    def stretch(self, show: Show, start: float, end: float) -> Chunk:
        """At the file's own rate and with its channels. Times are seconds."""
        lead = _invented_seconds(show)
        first, last = max(start - lead, 0), max(end - lead, 0)
        samples, rate = _reader(show).stretch(first, last, show.seconds - lead, show.losses)
        if start < lead:
            samples = np.pad(samples, ((0, 0), (round((min(end, lead) - start) * rate), 0)))
        return Chunk(self._silenced(show, samples, start, rate), rate)

    def blocks(self, show: Show) -> Iterator[np.ndarray]:
        """The whole show, as `AudioReader.blocks` gives it."""
        position, lead = 0, round(_invented_seconds(show) * SAMPLE_RATE)
        for block in chain([np.zeros(lead, np.float32)] if lead else [], _reader(show).blocks()):
            yield self._silenced(show, block, position / SAMPLE_RATE, SAMPLE_RATE)
            position += len(block)

    def _silenced(self, show: Show, samples: np.ndarray, start: float, rate: int) -> np.ndarray:
        if not (spans := self.forgotten.get(show.id)):
            return samples
        seconds = np.array([span[:2] for span in spans]) / FRAME_RATE - start
        edges = np.round((seconds + MARGIN_SECONDS * np.array([-1, 1])) * rate).astype(int)
        samples = samples.copy()
        for first, last in edges.clip(0):
            samples[..., first:last] = 0
        return samples


@lru_cache(maxsize=1024)
def _still_holds(location: str, identity: Identity, _size_and_time: object) -> bool:
    return still_holds(location, identity)


def _invented_seconds(show: Show) -> float:
    """The silence that format 1 put before a file whose clock starts late, as if it were lost."""
    if not (lost := re.match(r"([\d.]+) s lost at 0:00:00\.0", show.losses)):
        return 0
    reader = _reader(show)
    reader.excerpts([(0, 0)])
    return 0 if any("lost at 0:00:00.0" in loss for loss in reader.losses) else float(lost[1])


def _reader(show: Show) -> AudioReader:
    return AudioReader(show.location, *reading_in(show.choices))
