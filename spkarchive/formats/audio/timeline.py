"""Decodes packets while keeping time: finds what is missing, and puts silence in its place.

Decoders and demuxers skip damage without a word, so it is found from outside: by the timestamps
of a container, or, in a bare stream of frames, by the bytes that no frame accounts for.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import av

from spkarchive.formats.audio import declared_length
from spkarchive.formats.audio.headers import Extent, tag_bytes
from spkarchive.formats.audio.mpeg import counted_seconds, frame_header
from spkarchive.formats.audio.source import Losses, Silence, check_length, read_at

BARE = ("mp3", "aac", "ac3", "eac3", "loas")
"""Formats that are a stream of frames, with no container."""
_JITTER = 0.1
"""Seconds, beyond one frame, by which sound timestamps may stray from the samples counted."""
_EXACT_JITTER = {"flac": 0.001, "mpegts": 0.03}
"""The whole allowance in formats whose timestamps are more exact."""
_DRIFT = 0.001
"""How much faster than its samples a capture's clock may run."""
_CLOCK_JUMP = 3600
"""A longer gap, in seconds, is a clock that was reset."""
_SHORTFALL = 0.3
"""Seconds by which a whole stream may fall short of the length that it declares."""
_MUX_DELAY = 5
"""Seconds of a broadcast stream that may follow its last packet of audio."""
_PADDING = 4096
"""Bytes of padding, or of tags that have no header, beside the tags of a sound file."""
_END_TAG = re.compile(rb"APETAGEX|LYRICS(200|END)|TAG.{125}$", re.DOTALL)


@dataclass
class Timeline(ABC):
    stream: Any
    file: BinaryIO
    extent: Extent
    losses: Losses
    position: float
    """The time reached, in seconds."""

    @abstractmethod
    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Decoded frames, and `Silence` for what is missing. A packet of None is a failed read."""

    def _lose(self, seconds: float) -> Silence:
        self.losses.damaged(self.position, seconds)
        return self._pass(seconds)

    def _pass(self, seconds: float) -> Silence:
        self.position += seconds
        return Silence(seconds)

    def _flush(self) -> Iterator[Any]:
        try:
            frames = self.stream.codec_context.decode(None)
        except av.FFmpegError:
            self.losses.damaged(self.position, 0)
            return
        for frame in frames:
            self.position += frame.samples / frame.sample_rate
            yield frame


class _ByTimestamps(Timeline):
    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        decode, tick = self.stream.codec_context.decode, float(self.stream.time_base)
        granule = self.extent.first_granule
        first_page = None if granule is None else granule * tick
        # FFmpeg may count the first page of a live Ogg stream from zero, whatever its clock says.
        trusted_from = first_page - _SHORTFALL if first_page else -math.inf
        promised = declared_length.promised_seconds(self.stream, self.file, first_page)
        check_length(promised)
        known_losses = self.losses.count
        yield from self._lead(first_page)
        began, origin, reached = self.position, None, 0
        damaged = declared_length.starts_abruptly(self.stream, self.file)
        jitter = _EXACT_JITTER.get(declared_length.format_of(self.stream))
        # Reading a WAV file to its end makes the last packet look corrupt.
        flagged = declared_length.format_of(self.stream) not in ("wav", "w64")
        for packet in packets:
            try:
                frames = None if packet is None else decode(packet)
            except av.FFmpegError:
                frames = None
            if frames is None:
                damaged = True
                continue
            damaged = damaged or (packet.is_corrupt and flagged)
            reached = packet.pos or reached
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                if frame.pts is not None and frame.pts * tick >= trusted_from:
                    if origin is None:
                        origin = frame.pts * tick - self.position
                        if damaged:  # the first packets were lost
                            origin = declared_length.start_of(self.stream) - began
                    gap = frame.pts * tick - origin - self.position
                    if not -1 < gap < _CLOCK_JUMP:
                        origin += gap
                        damaged = damaged or gap > 0
                    elif gap > (0 if damaged else jitter or _JITTER + seconds):
                        yield self._lose(gap)
                    else:
                        origin += max(-_DRIFT * seconds, min(gap, _DRIFT * seconds))
                if damaged:
                    self.losses.damaged(self.position, 0)
                    damaged = False
                self.position += seconds
                yield frame
        yield from self._flush()
        self._check_end(began, promised, reached, damaged)
        if self.extent.damaged and self.losses.count == known_losses:
            self.losses.damaged_between(began, self.position)

    def _lead(self, first_page: float | None) -> Iterator[Silence]:
        """The time before the first sample, which a player's clock counts."""
        container = self.stream.container
        opening = (container.start_time or 0) / 1e6
        lost = declared_length.lost_opening(self.stream, self.file, opening, first_page)
        if (
            _EXACT_JITTER.get(declared_length.format_of(self.stream), _SHORTFALL)
            < lost
            < _CLOCK_JUMP
        ):
            yield self._lose(lost)
        after_picture = declared_length.start_of(self.stream) - opening
        if container.streams.video and _JITTER < after_picture < _CLOCK_JUMP:
            yield self._pass(after_picture)

    def _check_end(self, began: float, promised: float, reached: int, damaged: bool) -> None:
        stream, end, decoded = self.stream, self.extent.end, self.position - began
        # Where nothing is promised, the bytes left show a track that stops, or changes its number.
        streamed = declared_length.format_of(stream) in ("mpegts", "mpeg", "flv")
        unread = decoded * (end - reached) / reached if streamed and reached else 0
        slack = _SHORTFALL + _DRIFT * min(promised, 1000)
        if promised - decoded > _EXACT_JITTER.get(declared_length.format_of(stream), slack):
            self.losses.cut_short(self.position, promised - decoded)
        elif unread > _MUX_DELAY:
            self.losses.cut_short(self.position, unread)
        elif (
            damaged or self.extent.missing or declared_length.ends_abruptly(stream, self.file, end)
        ):
            self.losses.cut_short(self.position)


class _ByBytes(Timeline):
    """Lost bytes are turned into time at the mean bit rate so far: exact when it is constant."""

    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        codec, file = self.stream.codec_context, self.file
        decode, mpeg = codec.decode, codec.name.startswith("mp")
        ac3, last_size = codec.name.endswith("ac3"), 0
        promised = counted_seconds(read_at(file, tag_bytes(file, 0), _PADDING).lstrip(b"\0"))
        check_length(promised)
        expected, good_bytes, good_seconds, frame_seconds = self.extent.start, 0, 0.0, 0.0
        for packet in packets:
            if packet is None:
                continue
            size, at = packet.size, packet.pos
            if at is None:
                at = expected
            if mpeg:
                header = frame_header(bytes(packet)[:3])
                if header.size != size:
                    continue
                changed, frame_seconds = header.seconds != frame_seconds, header.seconds
                if changed and good_bytes and at > expected:  # junk can look like one frame
                    continue
            elif ac3 and at + size == self.extent.end and size < last_size - 2:
                continue  # the decoder would hide that the last frame is cut
            last_size = size
            try:
                frames = decode(packet)
            except av.FFmpegError:
                continue
            if at > expected:
                pace = good_seconds / good_bytes if good_bytes else 8 / (codec.bit_rate or 128_000)
                yield from self._skipped(expected, at, pace, first=not good_bytes)
            expected = at + size
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                good_bytes += size
                good_seconds += frame_seconds or seconds  # the decoder trims the first frame
                self.position += seconds
                yield frame
        yield from self._flush()
        self._check_end(promised, expected, good_seconds / max(good_bytes, 1))

    def _skipped(self, start: int, end: int, pace: float, first: bool) -> Iterator[Silence]:
        tags = tag_bytes(self.file, start)
        if not (first or tags):
            yield self._lose((end - start) * pace)
            return
        # A file starts here. Its padding and its Xing frame hold no sound. A frame or two may be
        # dropped: a capture starts inside one, and the parser takes one for part of the tags.
        rest = read_at(self.file, start + tags, _PADDING)
        frame = rest.lstrip(b"\0") if tags else rest
        silent = len(rest) - len(frame)
        silent += frame_header(frame[:3]).size if counted_seconds(frame) else 0
        seconds = (end - start - tags - silent) * pace
        if seconds > _SHORTFALL:
            yield self._lose(seconds)
        elif seconds > 0 and not first:
            yield self._pass(seconds)

    def _check_end(self, promised: float, reached: int, pace: float) -> None:
        left = self.extent.end - reached - tag_bytes(self.file, reached)
        complete = promised and abs(promised - self.position) < _SHORTFALL
        tagged = left < _PADDING and _END_TAG.search(read_at(self.file, reached, _PADDING))
        if self.extent.missing:
            self.losses.cut_short(self.position, self.extent.missing * pace)
        elif promised - self.position > _SHORTFALL:
            self.losses.cut_short(self.position, promised - self.position)
        elif left > (_PADDING if complete or tagged else 1):  # a WAV chunk may be padded by one
            self.losses.cut_short(self.position, left * pace)


def timeline_type(stream: Any) -> type[Timeline]:
    name = declared_length.format_of(stream)
    wrapped = name in ("wav", "w64") and stream.codec_context.name.startswith("mp")
    return _ByBytes if wrapped or name in BARE else _ByTimestamps
