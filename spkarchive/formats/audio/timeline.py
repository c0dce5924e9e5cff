"""Decodes packets while keeping time: follows the file's clock, and puts silence in its gaps.

Decoders and demuxers skip damage without a sign, so it is found from outside: by the timestamps
of a container, or, in a bare stream of frames, by the bytes that no frame accounts for.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import av

from spkarchive.formats.audio import declared_length
from spkarchive.formats.audio.containers import BARE
from spkarchive.formats.audio.declared_length import (
    counted_seconds,
    format_of,
    frame_header,
    start_of,
)
from spkarchive.formats.audio.headers import tag_bytes
from spkarchive.formats.audio.source import (
    JOINED,
    Damage,
    Section,
    Seek,
    SeekError,
    Silence,
    Skip,
    UnreadableError,
    check_length,
)
from spkarchive.wording import clock

_JITTER_SECONDS = 0.1
"""How far, beyond one frame, the timestamps of a sound file may stray from the samples counted."""
_EXACT_JITTER_SECONDS = {"flac": 0.001, "mpegts": 0.03}
"""The whole allowance in formats whose timestamps are more exact."""
_MIN_STEP_SECONDS, _MAX_STEP_SECONDS = -1, 3600
"""A step beyond these is a clock that was reset."""
_DRIFT_WINDOW_SECONDS, _MIN_SLIP_SECONDS, _MAX_DRIFT = 2, 0.03, 0.025
"""Drift is the median of clock minus samples over a window. It is corrected once it reaches the
least slip, by at most `_MAX_DRIFT` of the window."""
_SHORTFALL_SECONDS = 0.3
"""How far a whole stream may fall short of the length that it declares."""
_MUX_DELAY_SECONDS = 5
"""How much of a broadcast stream may follow its last packet of audio."""
_RUN_UP_SECONDS = 2
"""Decoded before the time sought, since a frame depends on those before it."""
_SEEKABLE = ("asf", "flac", "flv", "matroska", "mov", "mpegts", "mxf", "ogg")
"""Containers in which FFmpeg gives true timestamps after a seek."""
_PADDING_BYTES = 4096
"""Padding, or tags that have no header, beside the tags of a sound file."""
_END_TAG = re.compile(rb"APETAGEX|LYRICS(200|END)|TAG.{125}$", re.DOTALL)
_HLS_TIMESTAMP = re.compile(rb"com\.apple\.streaming\.transportStreamTimestamp\0(.{8})", re.DOTALL)
_HLS_CLOCK_HZ = 90_000
_ADTS_SYNC = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")


class Slip(NamedTuple):
    """Samples to repeat (if positive) or to drop, so that their count follows the file's clock."""

    seconds: float


@dataclass
class PacketDecoder(ABC):
    stream: Any
    section: Section
    damage: Damage
    position: float
    """The time reached, in seconds from the start of the show."""
    seek: Seek
    opening: float
    """The first time on the file's clock, of the picture and of the tracks that are read."""
    add_to_hash: Callable[[Any], None]
    """Is given each packet that is decoded."""
    _origin: float | None = None
    """The file's clock minus `position`."""
    _lags: list[float] = field(default_factory=list)
    """Clock minus samples, at each timestamp since `_window_start`."""
    _window_start: float = 0
    _last_lag: float = 0

    @abstractmethod
    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Decoded frames, between `Silence`, `Slip` and `Skip`. A None packet is a failed read."""

    def _keep_time(self, time: float, jitter: float) -> Silence | Slip | None:
        """What must come before audio that the file's clock puts at `time`."""
        lag = math.inf if self._origin is None else time - self._origin - self.position
        correction: Silence | Slip | None = None
        if not _MIN_STEP_SECONDS < lag < _MAX_STEP_SECONDS:
            if 0 < lag < math.inf:
                self.damage.lost(self.position)
            self._origin, lag = time - self.position, 0
        elif lag > jitter + min(max(0, self._last_lag), _SHORTFALL_SECONDS):
            correction, lag = self._lose(lag), 0
        else:
            self._last_lag = lag
            self._lags.append(lag)
            if (window := self.position - self._window_start) < _DRIFT_WINDOW_SECONDS:
                return None
            if abs(drift := median(self._lags)) > _MIN_SLIP_SECONDS:
                correction = Slip(math.copysign(min(abs(drift), _MAX_DRIFT * window), drift))
                self.position += correction.seconds
                lag -= correction.seconds
        self._lags, self._window_start, self._last_lag = [], self.position, lag
        return correction

    def _jump(self, origin: float) -> bool:
        """Seek to shortly before the time sought, if that is worth it. `origin` is as `_origin`."""
        if (target := self.seek.to - _RUN_UP_SECONDS) < self.position + _RUN_UP_SECONDS:
            return False
        try:
            timestamp = int((origin + target) / self.stream.time_base)
            self.stream.container.seek(timestamp, stream=self.stream)
        except av.FFmpegError:
            raise SeekError from None
        return True

    def _skip_to(self, position: float) -> Skip:
        """Call with the position at which a jump has landed."""
        if position > self.seek.to:
            raise SeekError
        skipped, self.position = position - self.position, position
        self._window_start = position
        return Skip(skipped)

    def _hash(self, packet: Any) -> None:
        """Without the ADTS header, which an AAC frame has only in some containers."""
        data = memoryview(packet)
        if self.stream.codec_context.name == "aac" and _ADTS_SYNC.match(data):
            data = data[7 if data[1] & 1 else 9 :]  # The lowest bit says that there is no CRC.
        self.add_to_hash(data)

    def _lose(self, seconds: float) -> Silence:
        self.damage.lost(self.position, seconds)
        return self._pad(seconds)

    def _pad(self, seconds: float) -> Silence:
        self.position += seconds
        return Silence(seconds)

    def _flush(self) -> Iterator[Any]:
        try:
            frames = self.stream.codec_context.decode(None)
        except av.FFmpegError:
            self.damage.lost(self.position)
            return
        for frame in frames:
            self.position += frame.samples / frame.sample_rate
            yield frame


class _ByTimestamps(PacketDecoder):
    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        stream, name = self.stream, format_of(self.stream)
        decode, tick = stream.codec_context.decode, float(stream.time_base)
        granule = self.section.first_granule
        first_page = None if granule is None else granule * tick
        # FFmpeg may count the first page of a live Ogg stream from zero, whatever its clock says.
        trusted_from = first_page - _SHORTFALL_SECONDS if first_page else -math.inf
        known_damage, jitter = self.damage.count, _EXACT_JITTER_SECONDS.get(name)
        damaged = declared_length.starts_abruptly(stream, self.section.data)
        began, declared, reached, jumped = None, 0.0, 0, False
        may_jump = self.seek.length and name in _SEEKABLE and self._has_one_clock()
        for packet in packets:
            try:
                frames = None if packet is None else decode(packet)
            except av.FFmpegError:
                frames = None
            if frames is None:
                damaged = True
                continue
            self._hash(packet)
            reached = packet.pos or reached
            if began is None:
                declared = yield from self._begin(reached, damaged, first_page)
                began = self.position
            # Reading a WAV file to its end makes the last packet look corrupt.
            damaged = damaged or (packet.is_corrupt and name not in ("wav", "w64"))
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                if frame.pts is not None and (time := frame.pts * tick) >= trusted_from:
                    if self._origin is None:  # Bad packets may have come before this one.
                        self._origin = start_of(stream) - began if damaged else time - self.position
                    elif jumped:
                        yield self._skip_to(time - self._origin)
                        jumped = False
                    allowed = 0.001 if damaged else jitter or _JITTER_SECONDS + seconds
                    if correction := self._keep_time(time, allowed):
                        yield correction
                if damaged:
                    self.damage.lost(self.position)
                    damaged = False
                self.position += seconds
                yield frame
            if may_jump and self._origin is not None:
                may_jump, jumped = False, self._jump(self._origin)
        yield from self._flush()
        if began is not None:
            self._check_end(self.position - began, declared, reached, damaged)
            if self.section.damaged and self.damage.count == known_damage:
                span = f"{clock(began)} and {clock(self.position)}"
                self.damage.note(began, f"damaged between {span}")

    def _begin(self, offset: int, after_junk: bool, first_page: float | None) -> Any:
        """Yields the silence before the first sample, and returns the declared length or 0."""
        stream, opening = self.stream, self.opening
        lost = declared_length.lost_opening(stream, opening, offset, after_junk, first_page)
        if lost > _EXACT_JITTER_SECONDS.get(format_of(stream), _SHORTFALL_SECONDS):
            yield self._lose(lost)
        if _JITTER_SECONDS < (delay := start_of(stream) - opening) < _MAX_STEP_SECONDS:
            yield self._pad(delay)
        # Segments and cuts declare their own length, their end, or the length of their source.
        if opening - lost > _SHORTFALL_SECONDS:
            return 0
        declared = declared_length.declared_seconds(stream, self.section.data, first_page)
        check_length(declared)
        return declared

    def _has_one_clock(self) -> bool:
        """Whether the file's clock spans the show. It does not in files joined end to end."""
        stream = self.stream
        lengths = (
            (stream.duration or 0) * stream.time_base,
            (stream.container.duration or 0) / 1e6,
        )
        spans = [length - start for length in lengths for start in (0, self.opening)]
        if format_of(stream) == "mpegts":  # Its length is from its last timestamp.
            return any(abs(span - self.seek.length) < 1 for span in spans)
        return max(spans) > self.seek.length - 1

    def _check_end(self, decoded: float, declared: float, reached: int, damaged: bool) -> None:
        stream, file, name = self.stream, self.section.data, format_of(self.stream)
        if declared_length.is_followed(stream, file, reached):
            raise UnreadableError(JOINED)
        # Where no length is declared, the bytes left show a track that stops or changes its number.
        streamed = name in ("mpegts", "mpeg", "flv")
        unread = decoded * (file.size - reached) / reached if streamed and reached else 0
        if declared - decoded > _EXACT_JITTER_SECONDS.get(name, _SHORTFALL_SECONDS):
            self.damage.cut_short(self.position, declared - decoded)
        elif unread > _MUX_DELAY_SECONDS:
            self.damage.cut_short(self.position, unread)
        elif damaged or self.section.missing or declared_length.ends_abruptly(stream, file):
            self.damage.cut_short(self.position)


class _ByBytes(PacketDecoder):
    """Lost bytes are turned into time at the mean bit rate so far: exact when it is constant.

    FFmpeg seeks by counting frames, which leaves out the gaps, and cannot seek in unparsed AAC.
    There the frames before the time sought are counted here, without decoding them.
    """

    def follow(self, packets: Iterator[Any]) -> Iterator[Any]:
        codec, file, tick = self.stream.codec_context, self.section.data, self.stream.time_base
        decode, mpeg, ac3 = codec.decode, codec.name.startswith("mp"), codec.name.endswith("ac3")
        declared = counted_seconds(file.at(tag_bytes(file, 0), _PADDING_BYTES).lstrip(b"\0"))
        check_length(declared)
        expected, good_bytes, good_seconds, frame_seconds = self.section.start, 0, 0.0, 0.0
        last_size, last_head, is_capture = 0, b"", False
        may_jump = self.seek.length and not self.seek.has_gaps and (mpeg or ac3)
        count_until = self.seek.to - _RUN_UP_SECONDS if mpeg or codec.name == "aac" else 0
        counted, jump_origin = 0.0, None
        for packet in packets:
            if packet is None:
                continue
            size, at, head = packet.size, packet.pos, bytes(packet)[:3]
            if at is None or jump_origin is not None:
                expected = at = at or expected
            if mpeg:
                header = frame_header(head)
                if header.size != size:
                    continue
                changed, frame_seconds = header.seconds != frame_seconds, header.seconds
                if changed and good_bytes and at > expected:  # junk can look like one frame
                    continue
            elif ac3 and at + size == file.size and size < last_size - 2:
                continue  # the decoder would hide that the last frame is cut
            counting = 1 < self.position < count_until and (mpeg or head == last_head)
            try:
                frames = () if counting else decode(packet)
            except av.FFmpegError:
                continue
            self._hash(packet)
            if at > expected:
                is_capture = is_capture or not (good_bytes or tag_bytes(file, expected))
                pace = good_seconds / good_bytes if good_bytes else 8 / (codec.bit_rate or 128_000)
                yield from self._between_frames(expected, at, pace, first=not good_bytes)
            expected, last_size, last_head = at + size, size, head
            if counting:
                self.position, counted = self.position + frame_seconds, counted + frame_seconds
            elif counted:
                yield Skip(counted)
                counted = 0
            elif jump_origin is not None:
                yield self._skip_to(float(packet.pts * tick) - jump_origin)
                jump_origin = None
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                frame_seconds = frame_seconds if mpeg else seconds  # MP3's first frame is trimmed.
                self.position += seconds
                yield frame
            if counting or frames:
                good_bytes, good_seconds = good_bytes + size, good_seconds + frame_seconds
            if may_jump and frames and packet.pts is not None and self.position > 0.5:
                origin = float((packet.pts + packet.duration) * tick) - self.position
                may_jump, count_until = False, 0
                jump_origin = origin if self._jump(origin) else None
        yield from self._flush()
        # A capture that starts inside a frame ends inside one, and a WAV chunk may be padded.
        spare_bytes = 2 * last_size if is_capture else 1
        self._check_end(declared, expected, good_seconds / max(good_bytes, 1), spare_bytes)

    def _between_frames(
        self, start: int, end: int, pace: float, first: bool
    ) -> Iterator[Silence | Slip]:
        """Accounts for the bytes from `start` to `end`, at `pace` seconds a byte."""
        file = self.section.data
        tags = tag_bytes(file, start)
        if not (first or tags):
            yield self._lose((end - start) * pace)
            return
        if stamp := _HLS_TIMESTAMP.search(file.at(start, min(tags, _PADDING_BYTES))):
            time = int.from_bytes(stamp[1], "big") / _HLS_CLOCK_HZ
            if correction := self._keep_time(time, _JITTER_SECONDS):
                yield correction
        # A file starts here. Its padding and its Xing frame hold no sound. A frame or two may be
        # dropped: a capture starts inside one, and the parser takes one for part of the tags.
        rest = file.at(start + tags, _PADDING_BYTES)
        frame = rest.lstrip(b"\0") if tags else rest
        silent = len(rest) - len(frame)
        silent += frame_header(frame[:3]).size if counted_seconds(frame) else 0
        seconds = (end - start - tags - silent) * pace
        if seconds > _SHORTFALL_SECONDS:
            yield self._lose(seconds)
        elif seconds > 0 and not first:
            yield self._pad(seconds)

    def _check_end(self, declared: float, reached: int, pace: float, spare_bytes: int) -> None:
        file = self.section.data
        left = file.size - reached - tag_bytes(file, reached)
        complete = declared and abs(declared - self.position) < _SHORTFALL_SECONDS
        tagged = left < _PADDING_BYTES and _END_TAG.search(file.at(reached, _PADDING_BYTES))
        if self.section.missing:
            self.damage.cut_short(self.position, self.section.missing * pace)
        elif declared - self.position > _SHORTFALL_SECONDS:
            self.damage.cut_short(self.position, declared - self.position)
        elif left > (_PADDING_BYTES if complete or tagged else spare_bytes):
            self.damage.cut_short(self.position, left * pace)


def decoder_type(stream: Any) -> type[PacketDecoder]:
    name = format_of(stream)
    wrapped = name in ("wav", "w64") and stream.codec_context.name.startswith("mp")
    return _ByBytes if wrapped or name in BARE else _ByTimestamps
