"""Where the samples of a WAV, RF64, W64, AIFF, AU or SPHERE file lie, whatever its header says."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from typing import BinaryIO, Literal, NamedTuple

from spkarchive.errors import UserError
from spkarchive.formats.audio.source import JOINED, UnreadableError, opened, read_at
from spkarchive.formats.dates import Moment, is_placeholder

_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....(WAVE|AVI )|riff\.\x91|FORM....AIF|NIST_1A|fLaC|OggS|ID3[\2-\4]"
    rb"|caff|\.snd|....ftyp(?!hei|avif|mif)|\x1aE\xdf\xa3|0&\xb2u|FLV\1|#!AMR|\0\0\1\xba"
    rb"|\xff[\xe2\xe3\xf0-\xfd]|(G.{187}){3}",
    re.DOTALL,
)
_PLAIN_WAV = (1, 3, 6, 7)  # integer, float, A-law, mu-law
_PLAIN_AU = (1, 2, 3, 4, 5, 6, 7, 27)
_PLAIN_AIFC = (b"none", b"sowt", b"twos", b"fl32", b"fl64", b"ulaw", b"alaw", b"in24", b"in32")
_MAX_CHUNKS = 1000
_UNKNOWN_SIZES = (0x7F000000, 2**31, 2**32)
"""Writers that cannot go back to the header leave a size near one of these in it."""


class Extent(NamedTuple):
    """The bytes of a file that are audio."""

    start: int
    end: int
    missing: int
    """Bytes that the header promises and the file lacks."""
    plain: bool
    """Whether each sample has the same size, and needs no codec."""
    damaged: bool = False
    """Whether damage is known before decoding."""
    first_granule: int | None = None
    """In Ogg, the clock at the end of the first page of sound; 0 if that page is lost."""


class _Layout(NamedTuple):
    """How a family of formats writes its chunks."""

    first: int
    name_bytes: int
    size_bytes: int
    order: Literal["little", "big"]
    align: int
    counted: int = 0
    """Bytes of a chunk's own header that its size includes."""


_RIFF = _Layout(12, 4, 4, "little", 2)
_IFF = _Layout(12, 4, 4, "big", 2)
_W64 = _Layout(40, 16, 8, "little", 8, counted=24)
_LAYOUTS = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"BW64": _RIFF,
    b"RIFX": _IFF,
    b"FORM": _IFF,
    b"riff": _W64,
}


def looks_like_audio(location: str) -> bool:
    try:
        with opened(location) as file:
            return bool(_SIGNATURE.match(file.read(600)))
    except UserError:
        return False


def _chunks(file: BinaryIO, layout: _Layout, position: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and size of each chunk from `position`, until something else comes."""
    length = layout.name_bytes + layout.size_bytes
    end = file.seek(0, io.SEEK_END)
    for _ in range(_MAX_CHUNKS):
        head = read_at(file, position, length)
        if len(head) < length or not re.match(rb"[\w ]{4}", head):
            return
        size = max(0, int.from_bytes(head[layout.name_bytes :], layout.order) - layout.counted)
        yield head[:4], position + length, size
        position += length + size + -size % layout.align
        if position >= end:
            return


def tag_bytes(file: BinaryIO, position: int) -> int:
    """The length of the ID3 and APE tags that start at `position`."""
    end = position
    while True:
        head = read_at(file, end, 24)
        if re.match(rb"ID3[\2-\4]..[\0-\x7f]{4}", head, re.DOTALL):
            end += 10 + sum(byte << 7 * (3 - index) for index, byte in enumerate(head[6:10]))
        elif head.startswith(b"APETAGEX"):
            end += 32 + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"TAG"):
            end += 227 if head.startswith(b"TAG+") else 128
        else:
            return end - position


def _only_metadata(file: BinaryIO, layout: _Layout, position: int, length: int) -> bool:
    """Whether chunks, tags and padding fill the file from `position` on.

    One plausible chunk proves nothing: samples look like one too often.
    """
    # Not every writer pads a chunk of odd size.
    for start in {position, position + -position % layout.align}:
        ends = [start]
        for name, body, size in _chunks(file, layout, start):
            if name in _LAYOUTS:
                raise UnreadableError(JOINED)
            ends.append(body + size)
        for end in ends:
            if 0 <= length - end < 8 or (end < length and end + tag_bytes(file, end) == length):
                return True
            if start < end < length and not any(read_at(file, end, 4096)):
                return True
    return False


def find_extent(file: BinaryIO) -> Extent | None:
    """None for a file of another format."""
    length = file.seek(0, io.SEEK_END)
    head = read_at(file, 0, 1024)
    if head.startswith(b"NIST_1A"):
        return _sphere_extent(head, length)
    if head.startswith(b".snd") and len(head) >= 16:
        start, size, coding = struct.unpack_from(">3I", head, 4)
        end, missing = _data_end(file, _IFF, start, size, length)
        return Extent(start, end, missing, coding in _PLAIN_AU)
    layout = _LAYOUTS.get(head[:4])
    if layout is None or not (layout is _W64 or head[8:12] in (b"WAVE", b"AIFF", b"AIFC")):
        return None
    plain, long_size = head[8:12] == b"AIFF", None
    for name, start, size in _chunks(file, layout, layout.first):
        body = read_at(file, start, 26)
        if name == b"fmt ":
            tag = body[24:26] if body[:2] == b"\xfe\xff" else body[:2]
            plain = int.from_bytes(tag, layout.order) in _PLAIN_WAV
        elif name == b"COMM":
            plain = plain or body[18:22].lower() in _PLAIN_AIFC
        elif name == b"ds64":
            long_size = int.from_bytes(body[8:16], "little")
        elif name in (b"data", b"SSND"):
            skip = 8 + int.from_bytes(body[:4], "big") if name == b"SSND" else 0
            size = long_size if long_size is not None and size == 2**32 - 1 else size
            end, missing = _data_end(file, layout, start + skip, max(0, size - skip), length)
            return Extent(start + skip, end, missing, plain)
    raise UnreadableError("its header is damaged or cut short: no audio data follows it")


def _data_end(
    file: BinaryIO, layout: _Layout, start: int, size: int, length: int
) -> tuple[int, int]:
    """Where the samples end, and how many bytes of them are missing."""
    if start + size > length:
        unknown = size >= 2**62 or any(abs(size - mark) < 2**13 for mark in _UNKNOWN_SIZES)
        return length, 0 if unknown else start + size - length
    for end in range(start + size, length + 1, 2**32):  # a 32-bit size wraps
        if _only_metadata(file, layout, end, length):
            return end, 0
    return length, 0


def _sphere_extent(head: bytes, length: int) -> Extent:
    fields = {key: int(value) for key, value in re.findall(rb"(\w+) -\w+ (\d{1,18})\s", head)}
    start = int(head[8:15]) if head[8:15].strip().isdigit() else 1024
    if b"embedded-" in head:
        return Extent(start, length, 0, plain=False)
    size = fields.get(b"sample_count", 0) * fields.get(b"channel_count", 1)
    size *= fields.get(b"sample_n_bytes", 1)
    return Extent(start, length, max(0, start + size - length), plain=True)


def origination_time(location: str) -> Moment | None:
    """When a Broadcast Wave file says that its recording began, in the recorder's local time.

    It is a plain date if the header has no time of day.
    """
    with opened(location) as file:
        layout = _LAYOUTS.get(file.read(4))
        for name, start, _ in _chunks(file, layout, layout.first) if layout else ():
            if name == b"bext":
                return _bext_moment(read_at(file, start + 320, 18))
    return None


def _bext_moment(stamp: bytes) -> Moment | None:
    """Ten bytes of date and eight of time. EBU Tech 3285 allows any separator in them."""
    day = re.match(rb"(\d{4})\D?(\d\d?)\D?(\d\d?)", stamp[:10])
    clock = re.match(rb" ?(\d\d?)\D?(\d\d)(?:\D?(\d\d))?", stamp[10:])
    moment: Moment | None = None
    with suppress(ValueError):
        if day:
            moment = date(*map(int, day.groups()))
            if clock:
                hour, minute, second = map(int, clock.groups(b"0"))
                moment = datetime.combine(moment, time(hour, minute, second))
    return None if moment is None or is_placeholder(moment) else moment
