"""Chooses a decoder from the header, then mixes, resamples and counts what it gives."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import BinaryIO

import numpy as np

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio.headers import Extent, find_extent
from spkarchive.formats.audio.mixing import Mixer, as_float, select_channel
from spkarchive.formats.audio.source import (
    Chunk,
    Losses,
    Silence,
    UnreadableError,
    check_length,
    downloaded_once,
    opened,
)

_BLOCK = 20 * SAMPLE_RATE
_LOUDEST = 2.0**32
"""Float files on an integer scale reach 2^31; anything greater is damage."""


class AudioReader:
    """One recording as float32 mono at 16 kHz. `channel` and `track` count from 1.

    Reading raises `UserError` when nothing can be read. Once `blocks` is exhausted, `seconds` is
    the length counted, and `losses` says what was lost and where; it is empty for a sound file.
    """

    def __init__(self, location: str, channel: int | None = None, track: int | None = None) -> None:
        self.location, self.channel, self.track = location, channel, track
        self.seconds = 0.0
        self.losses: list[str] = []

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole recording, in blocks of 20 to 30 s and a shorter last one."""
        losses, count = Losses(), 0
        with downloaded_once(self.location), opened(self.location) as file:
            pieces = self._decode(file, self._extent(file), losses)
            for block in _gathered(self._resampled(pieces, losses)):
                count += len(block)
                self.seconds = count / SAMPLE_RATE
                check_length(self.seconds)
                yield block
            if not count:
                raise UnreadableError("it holds no audio samples")
        self.losses = losses.describe()

    def excerpts(self, spans: Sequence[tuple[float, float]]) -> list[np.ndarray]:
        """The samples of each (start, end) in seconds; fewer where the recording ends first.

        Compressed audio is decoded once, from its start to the last span, because seeking in it
        would not give the times that `blocks` counts. `losses` has those that were met on the way.
        """
        losses = Losses()
        with opened(self.location) as file:
            extent = self._extent(file)
            if extent and extent.plain:
                found = [self._sought(file, extent, *span, losses) for span in spans]
            else:
                found = _cut(self._resampled(self._decode(file, extent, losses), losses), spans)
        self.losses = losses.describe()
        return found

    def stretch(self, start: float, end: float, seconds: float = 0, losses: str = "") -> Chunk:
        """Float32 samples from `start` to `end`, at the file's own rate and with its channels."""
        parts, rate = [], SAMPLE_RATE
        with opened(self.location) as file:
            extent = self._extent(file)
            position: float = math.floor(start) if extent and extent.plain else 0
            for piece in self._decode(file, extent, Losses(), int(position)):
                if isinstance(piece, Silence):
                    position += piece.seconds
                    continue
                samples, rate = select_channel(piece, self.channel)
                first, last = (max(0, round((time - position) * rate)) for time in (start, end))
                parts.append(as_float(samples[:, first:last]))
                position += samples.shape[1] / rate
                if position >= end:
                    break
        return Chunk(np.hstack(parts) if parts else np.zeros((1, 0), np.float32), rate)

    def _sought(
        self, file: BinaryIO, extent: Extent, start: float, end: float, losses: Losses
    ) -> np.ndarray:
        first = max(0, math.floor(start) - 1)  # the resampler needs a run-up
        pieces = self._decode(file, extent, losses, first)
        return _cut(self._resampled(pieces, losses, first), [(start - first, end - first)])[0]

    def _extent(self, file: BinaryIO) -> Extent | None:
        if not file.seek(0, io.SEEK_END):
            raise UnreadableError("the file is empty")
        extent = find_extent(file)
        if extent and self.track not in (None, 1):
            raise UnreadableError(f"it has no audio track {self.track}, only 1")
        return extent

    def _decode(
        self, file: BinaryIO, extent: Extent | None, losses: Losses, start: int = 0
    ) -> Iterator[Chunk | Silence]:
        """Only uncompressed audio takes a `start`."""
        # Each library is imported only for the files that need it.
        if extent and extent.plain:
            from spkarchive.formats.audio.pcm import read_pcm

            return read_pcm(file, extent, losses, start)
        from spkarchive.formats.audio.compressed import read_compressed

        return read_compressed(file, extent, self.track, losses)

    def _resampled(
        self, pieces: Iterable[Chunk | Silence], losses: Losses, position: float = 0
    ) -> Iterator[np.ndarray]:
        mixer = Mixer()

        def mono(chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
            nonlocal position
            for chunk in chunks:
                yield mixer.mix(_finite(select_channel(chunk, self.channel), position, losses))
                position += chunk.samples.shape[1] / chunk.rate

        for rate, run in groupby(pieces, lambda piece: getattr(piece, "rate", None)):
            if rate:
                yield from _resample(mono(p for p in run if isinstance(p, Chunk)), rate)
                continue
            seconds = sum(piece.seconds for piece in run if isinstance(piece, Silence))
            position += seconds
            check_length(position)
            for left in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
                yield np.zeros(min(left, SAMPLE_RATE), np.float32)


def _finite(chunk: Chunk, at: float, losses: Losses) -> Chunk:
    """`chunk` with zeros in place of samples that are no numbers."""
    samples = chunk.samples
    if samples.dtype.kind != "f" or -_LOUDEST <= samples.min() <= samples.max() <= _LOUDEST:
        return chunk
    sound = np.abs(samples) <= _LOUDEST
    bad = np.flatnonzero(~sound.all(axis=0))
    losses.damaged(at + bad[0] / chunk.rate, (bad[-1] - bad[0]) / chunk.rate)
    return Chunk(np.where(sound, samples, np.float32(0)), chunk.rate)


def _resample(parts: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    if rate == SAMPLE_RATE:
        yield from parts
        return
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, "float32")
    try:
        for part in parts:
            yield resampler.resample_chunk(part)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    finally:
        del resampler  # A traceback would keep it, and soxr would report a leak as a worker ends.


def _gathered(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, count = [], 0
    for part in parts:
        held.append(part)
        count += len(part)
        if count >= _BLOCK:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)


def _cut(parts: Iterable[np.ndarray], spans: Sequence[tuple[float, float]]) -> list[np.ndarray]:
    bounds = np.round(np.reshape(spans, (-1, 2)) * SAMPLE_RATE)
    found: list[list[np.ndarray]] = [[np.zeros(0, np.float32)] for _ in spans]
    for part in parts:
        for index in np.flatnonzero((bounds[:, 0] < len(part)) & (bounds[:, 1] > 0)):
            first, last = bounds[index].clip(0, len(part)).astype(int)
            found[index].append(part[first:last])
        bounds -= len(part)
        if (bounds <= 0).all():
            break
    return [np.concatenate(pieces) for pieces in found]
