"""What a container or an MPEG frame says of its start and length, to compare with the samples."""

import re
import struct
from functools import lru_cache
from typing import Any, NamedTuple

from spkarchive.formats.audio.source import Window

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_USUAL_OGG_PAGE_SECONDS, _MAX_OGG_PAGE_SECONDS = 1, 10
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_TS_PACKET_BYTES = (188, 192, 204)
_TRAILER_BYTES = 4 << 20
_WTV_SECTORS_OFFSET, _WTV_SECTOR_BYTES = 0x5C, 4096
_SIGNATURES = {
    "caf": rb"caff\0\x01",
    "flv": rb"(?s)FLV\x01.\0\0\0\x09",
    "tta": rb"TTA1[\x01\x02]\0",
    "voc": rb"Creative Voice",
    "wv": rb"(?s)wvpk.{5}\x04.{6}\0\0\0\0",  # a block that starts at sample 0
}
"""What a file starts with, in the formats whose end shows only once the last packet is read."""
MIN_BYTES_PER_SECOND = 1000


def format_of(stream: Any) -> str:
    return str(stream.container.format.name.split(",")[0])


def start_of(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def declared_seconds(stream: Any, file: Window, first_page: float | None) -> float:
    """From the stream's first sample to its last; 0 where FFmpeg could only estimate that.

    `first_page` is the time at which the first page of an Ogg stream ends.
    """
    name, container = format_of(stream), stream.container
    alone = len(container.streams) == 1
    if name == "matroska":
        if tag := re.match(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - start_of(stream)
        if alone and container.duration and not stream.duration:
            return float(container.duration / 1e6 - start_of(stream))
    if name == "asf" and alone:
        return _asf_properties(file)[1] - start_of(stream)
    seconds = float((stream.duration or 0) * stream.time_base)
    if name in ("flac", "ogg"):  # counted from zero
        joined_late = first_page if first_page and first_page > 2 * _USUAL_OGG_PAGE_SECONDS else 0
        return seconds - max(start_of(stream), joined_late)
    return seconds if name in ("mov", "ape", "wv", "mxf", "nistsphere") else 0


def _asf_properties(file: Window) -> tuple[int, float]:
    """The size in bytes and the length in seconds; zeros for a live stream."""
    head = file.at(0, 1 << 20)
    at = head.find(_ASF_FILE_PROPERTIES)
    if not 0 <= at <= len(head) - 92:
        return 0, 0
    size, _, _, play, _, preroll, flags = struct.unpack_from("<6QI", head, at + 40)
    return (0, 0) if flags & 1 else (size, play / 1e7 - preroll / 1e3)


def lost_opening(
    stream: Any, opening: float, offset: int, after_junk: bool, first_page: float | None
) -> float:
    """Seconds lost before `opening`, the first time on the file's clock.

    A clock may start at any time, so audio counts as lost only where unreadable bytes could hold
    it. The first sound packet is at byte `offset`, and `after_junk` if a bad one came before.
    """
    name, container, lost = format_of(stream), stream.container, 0.0
    if name == "flac" and after_junk:
        lost = opening
    elif name in ("matroska", "asf") and container.duration:  # These skip junk without a sign.
        expected = container.size * opening / (container.duration / 1e6)
        lost = opening if 0.7 * expected < offset < 1.5 * expected + 2**14 else 0
    elif first_page is not None and opening > first_page - 0.01:
        joined_late = first_page > _MAX_OGG_PAGE_SECONDS
        lost = opening - first_page + _USUAL_OGG_PAGE_SECONDS if joined_late else opening
    return lost if lost * MIN_BYTES_PER_SECOND < offset else 0


def starts_abruptly(stream: Any, file: Window) -> bool:
    """Whether a transport stream has damage so early that no timestamp comes before it."""
    if format_of(stream) != "mpegts":
        return False
    head = file.at(0, 16384)
    return not any(
        set(head[at::size]) == set(b"G") for size in _TS_PACKET_BYTES for at in range(size)
    )


def ends_abruptly(stream: Any, file: Window) -> bool:
    name = format_of(stream)
    if name == "mpegts":
        return not any(file.at(max(0, file.size - size), 1) == b"G" for size in (188, 204))
    if name == "asf":
        return _asf_properties(file)[0] > file.size
    if name == "flv":  # each tag is followed by its size
        size = int.from_bytes(file.at(file.size - 4, 4), "big")
        tag = file.at(max(0, file.size - 4 - size), 4)
        return int.from_bytes(tag[1:], "big") != size - 11
    if name == "avi":
        end = 0
        while (head := file.at(end, 8)).startswith(b"RIFF"):
            end += 8 + int.from_bytes(head[4:], "little")
        return end > file.size
    return name == "matroska" and _matroska_end(file) > file.size


def is_joined(stream: Any, file: Window) -> bool:
    """Whether a second file follows, in a format where FFmpeg would read only the first."""
    name = format_of(stream)
    if name in ("asf", "wtv"):
        sectors = int.from_bytes(file.at(_WTV_SECTORS_OFFSET, 4), "little")
        end = _asf_properties(file)[0] if name == "asf" else sectors * _WTV_SECTOR_BYTES
        return 0 < end < file.size and file.at(end, 16) == file.at(0, 16)
    position = 0
    while name == "mov" and position + 16 <= file.size:
        size, box, long_size = struct.unpack(">I4sQ", file.at(position, 16))
        if position and box == b"ftyp":
            return True
        position += max(8, long_size if size == 1 else size or file.size)
    return False


def is_followed(stream: Any, file: Window, last_packet: int) -> bool:
    """As `is_joined`, for formats whose end is only known once the last packet has been read."""
    signature = _SIGNATURES.get(format_of(stream))
    trailer = file.at(last_packet + 1, _TRAILER_BYTES) if signature and last_packet else b""
    return bool(signature and re.search(signature, trailer))


def _matroska_end(file: Window) -> int:
    head = file.at(0, 256)
    at = head.find(_MATROSKA_SEGMENT, 0, len(head) - 12) + 4
    width = 9 - head[at].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[at : at + width], "big") & unknown
    return file.size if at < 4 or size == unknown else at + width + size


_LOW_KBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_KBITS = {  # by (MPEG-1, layer)
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): _LOW_KBITS,
    (False, 3): _LOW_KBITS,
}
_FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]|VBRI.{10})(.{4})", re.S)


class FrameHeader(NamedTuple):
    size: int
    seconds: float


@lru_cache(maxsize=1024)
def frame_header(head: bytes) -> FrameHeader:
    """Of the frame that starts with these three bytes; zeros if none does."""
    bits = int.from_bytes(head, "big")
    version, layer = bits >> 11 & 3, 4 - (bits >> 9 & 3)
    bit_rate, rate, padding = bits >> 4 & 15, bits >> 2 & 3, bits >> 1 & 1
    if bits >> 13 != 0x7FF or version == 1 or layer == 4 or bit_rate in (0, 15) or rate == 3:
        return FrameHeader(0, 0)
    hertz = (44100, 48000, 32000)[rate] >> (2, 0, 1, 0)[version]
    samples = 384 if layer == 1 else 576 if layer == 3 and version != 3 else 1152
    slot = 4 if layer == 1 else 1
    slots = samples * 125 * _KBITS[version == 3, layer][bit_rate - 1] // (slot * hertz)
    return FrameHeader(slot * (slots + padding), samples / hertz)


def counted_seconds(frame: bytes) -> float:
    """The length that a Xing, Info or VBRI frame declares; 0 for any other frame."""
    count = _FRAME_COUNT.search(frame, 4, 60)
    return int.from_bytes(count[1], "big") * frame_header(frame[:3]).seconds if count else 0
