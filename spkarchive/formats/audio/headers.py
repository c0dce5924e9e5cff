"""Where the samples of a WAV, RF64, W64, AIFF, AU or SPHERE file lie, whatever its header says.

libsndfile and FFmpeg stop at the size in the header, and at the first `data` chunk. Recorders
leave wrong sizes and further chunks, so the sizes are checked here. The format is left to them.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from typing import Literal, NamedTuple

from spkarchive.errors import UserError
from spkarchive.formats.audio.source import JOINED, Section, UnreadableError, Window, opened
from spkarchive.formats.dates import Moment, is_placeholder

_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....(WAVE|AVI )|riff\.\x91|FORM....AIF|NIST_1A|fLaC|OggS|ID3[\2-\4]"
    rb"|caff|\.snd|....ftyp(?!hei|avif|mif)|\x1aE\xdf\xa3|0&\xb2u|FLV\1|#!AMR|\0\0\1\xba"
    rb"|\xff[\xe2\xe3\xf0-\xfd]|(G.{187}){3}|ICY 200|\.RMF|\x06\x0e\+4",
    re.DOTALL,
)
_MPEG_WAV_TAGS = (0x50, 0x55)
_AAC_WAV_TAGS = (0xFF, 0x1600, 0x1601, 0x1602, 0x1610, 0x706D, 0xA106)
_AAC_SYNC = rb"^\0*(\xff[\xf0\xf1\xf8\xf9]|\x56[\xe0-\xff])"
"""Of an ADTS or a LOAS frame."""
_MAX_CHUNKS = 1000
_MAX_HEADER_BYTES = 1 << 20
_MAX_SIZE = 2**32 - 1
_UNKNOWN_SIZES = (0x7F000000, 2**31, 2**32)
"""Writers that cannot go back to the header leave a size near one of these in it."""
_SAMPLE_CHUNKS = (b"data", b"SSND")
_FORMAT_CHUNKS = (b"fmt ", b"COMM", b"wave")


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


def _chunks(file: Window, layout: _Layout, position: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and size of each chunk from `position` on."""
    length = layout.name_bytes + layout.size_bytes
    for _ in range(_MAX_CHUNKS):
        if len(head := file.at(position, length)) < length:
            return
        size = max(0, int.from_bytes(head[layout.name_bytes :], layout.order) - layout.counted)
        yield head[:4], position + length, size
        position += length + size + -size % layout.align


def tag_bytes(file: Window, position: int) -> int:
    """The length of the ID3 and APE tags that start at `position`."""
    end = position
    while True:
        head = file.at(end, 24)
        if re.match(rb"ID3[\2-\4]..[\0-\x7f]{4}", head, re.DOTALL):
            end += 10 + sum(byte << 7 * (3 - index) for index, byte in enumerate(head[6:10]))
        elif head.startswith(b"APETAGEX"):
            end += 32 + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"TAG"):
            end += 227 if head.startswith(b"TAG+") else 128
        else:
            return end - position


def find_sections(file: Window) -> list[Section]:
    """Empty for a file of another format, or one whose header is not understood."""
    head = file.at(0, 1024)
    if head.startswith(b"NIST_1A"):
        return [_sphere_section(file, head)]
    if head.startswith(b".snd") and len(head) >= 12:
        start, size = struct.unpack_from(">2I", head, 4)
        end, missing, _ = _data_end(file, _IFF, start, size)
        return [Section(file.part(range(end)), start, missing, may_be_pcm=True)]
    layout = _LAYOUTS.get(head[:4])
    if layout and (layout is _W64 or head[8:12] in (b"WAVE", b"AIFF", b"AIFC")):
        return _chunked_sections(file, layout, b"WAVE" if layout is _W64 else head[8:12])
    return []


def _chunked_sections(file: Window, layout: _Layout, kind: bytes) -> list[Section]:
    """One for each chunk of samples, in the format that was last declared before it."""
    formats: dict[bytes, bytes] = {}
    found: list[tuple[dict[bytes, bytes], range, int]] = []
    long_size = _MAX_SIZE
    position: int | None = layout.first
    while position is not None:
        chunks, position = _chunks(file, layout, position), None
        for name, start, size in chunks:
            if name in _FORMAT_CHUNKS:
                formats = formats | {name: file.at(start, min(size, _MAX_HEADER_BYTES))}
            elif name == b"ds64":
                long_size = int.from_bytes(file.at(start + 8, 8), "little")
            elif name in _SAMPLE_CHUNKS:
                skip = 8 + int.from_bytes(file.at(start, 4), "big") if name == b"SSND" else 0
                size = max(0, (long_size if size == _MAX_SIZE else size) - skip)
                end, missing, position = _data_end(file, layout, start + skip, size)
                found.append((formats, range(start + skip, end), missing))
                break
    if not formats:
        return []
    sections = []
    for own, samples, missing in [entry for entry in found if entry[1]] or found[:1]:
        own = own or formats  # The format may follow the samples.
        header = _plain_header(layout, kind, own, len(samples))
        tag = int.from_bytes(own.get(b"fmt ", b"")[:2], layout.order)
        if tag in _AAC_WAV_TAGS:
            if not re.search(_AAC_SYNC, file.at(samples.start, 16)):
                raise UnreadableError(
                    "it is AAC in WAV without frame headers, of which FFmpeg decodes only the "
                    "start: write it again as M4A or ADTS"
                )
            sections.append(Section(file.part(samples), missing=missing))
        else:
            data = file.part(header, samples)
            sections.append(Section(data, len(header), missing, tag not in _MPEG_WAV_TAGS))
    return sections


def _plain_header(layout: _Layout, kind: bytes, formats: dict[bytes, bytes], size: int) -> bytes:
    """A WAV or AIFF header that holds only the format, and `size` bytes of samples."""

    def opening(name: bytes, size: int) -> bytes:
        return name + min(size, _MAX_SIZE).to_bytes(4, layout.order)

    body = kind + b"".join(
        opening(name, len(content)) + content + bytes(len(content) % 2)
        for name, content in formats.items()
    )
    if kind == b"WAVE":
        magic, body = b"RIFX" if layout is _IFF else b"RIFF", body + opening(b"data", size)
    else:
        magic, body = b"FORM", body + opening(b"SSND", size + 8) + bytes(8)
    return opening(magic, len(body) + size) + body


def _data_end(file: Window, layout: _Layout, start: int, size: int) -> tuple[int, int, int | None]:
    """Where the samples end, how many bytes of them are missing, and where the next chunk is."""
    if start + size > file.size:
        unknown = size >= 2**62 or any(abs(size - mark) < 2**13 for mark in _UNKNOWN_SIZES)
        return file.size, 0 if unknown else start + size - file.size, None
    for end in range(start + size, file.size + 1, 2**32):  # A 32-bit size wraps.
        for following in (end + -end % layout.align, end):  # Not every writer pads a chunk.
            if _samples_have_ended(file, layout, following):
                return end, 0, following
    return file.size, 0, None


def _samples_have_ended(file: Window, layout: _Layout, position: int) -> bool:
    """Whether chunks lead from `position` to more samples, or to the file's end, tags or padding.

    One plausible chunk proves nothing: samples look like one too often.
    """
    ends = [position]
    for name, start, size in _chunks(file, layout, position):
        if name in _LAYOUTS:
            raise UnreadableError(JOINED)
        if name in _SAMPLE_CHUNKS:
            return True
        if not re.match(rb"[ -~\xa9]{4}", name):
            break
        ends.append(start + size)
    return any(
        file.size - end < 8
        or end + tag_bytes(file, end) == file.size
        or (end > position and not any(file.at(end, 4096)))
        for end in ends
        if end <= file.size
    )


def _sphere_section(file: Window, head: bytes) -> Section:
    if coding := re.search(rb"sample_coding -s\d+ (\w+,embedded-[\w.-]+)", head):
        if not coding[1].startswith(b"pcm,embedded-shorten"):
            raise UnreadableError(
                f"it is NIST SPHERE coded as {coding[1].decode()}, which FFmpeg cannot decode: "
                "convert it with sph2pipe"
            )
        return Section(file)
    fields = {key: int(value) for key, value in re.findall(rb"(\w+) -\w+ (\d{1,18})\s", head)}
    start = int(head[8:15]) if head[8:15].strip().isdigit() else 1024
    size = fields.get(b"sample_count", 0) * fields.get(b"channel_count", 1)
    size *= fields.get(b"sample_n_bytes", 1)
    return Section(file, start, max(0, start + size - file.size), may_be_pcm=True)


def origination_time(location: str) -> Moment | None:
    """When a Broadcast Wave file says that its recording began, in the recorder's local time.

    It is a plain date if the header has no time of day.
    """
    with opened(location) as source:
        file = Window.whole(source)
        layout = _LAYOUTS.get(file.at(0, 4))
        for name, start, _ in _chunks(file, layout, layout.first) if layout else ():
            if name == b"bext":
                return _bext_moment(file.at(start + 320, 18))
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
