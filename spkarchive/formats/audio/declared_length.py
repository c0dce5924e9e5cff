"""What a container says of its own length, to hold against what was decoded."""

import re
import struct
from typing import Any, BinaryIO

from spkarchive.formats.audio.source import read_at

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_USUAL_PAGE, _LONGEST_PAGE = 1, 10
"""Seconds of sound in an Ogg page."""
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_TS_PACKET_BYTES = (188, 192, 204)


def format_of(stream: Any) -> str:
    return str(stream.container.format.name.split(",")[0])


def start_of(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def promised_seconds(stream: Any, file: BinaryIO, first_page: float | None) -> float:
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
        joined_late = first_page if first_page and first_page > 2 * _USUAL_PAGE else 0
        return seconds - max(start_of(stream), joined_late)
    return seconds if name in ("mov", "ape", "wv", "mxf", "nistsphere") else 0


def _asf_properties(file: BinaryIO) -> tuple[int, float]:
    """The size in bytes and the length in seconds; zeros for a live stream."""
    head = read_at(file, 0, 1 << 20)
    at = head.find(_ASF_FILE_PROPERTIES)
    if not 0 <= at <= len(head) - 92:
        return 0, 0
    size, _, _, play, _, preroll, flags = struct.unpack_from("<6QI", head, at + 40)
    return (0, 0) if flags & 1 else (size, play / 1e7 - preroll / 1e3)


def lost_opening(stream: Any, file: BinaryIO, opening: float, first_page: float | None) -> float:
    """Seconds lost before `opening`, the first time that FFmpeg found in the file.

    A broadcast or a live stream may be joined at any time; other files start at zero.
    """
    if first_page is None:
        name = format_of(stream)
        recorded = name in ("flac", "matroska") or (name == "asf" and _asf_properties(file)[0])
        return opening if recorded else 0
    if opening < first_page - 0.01:
        return 0
    return opening if first_page < _LONGEST_PAGE else opening - first_page + _USUAL_PAGE


def starts_abruptly(stream: Any, file: BinaryIO) -> bool:
    """Whether a transport stream has damage so early that no timestamp comes before it."""
    if format_of(stream) != "mpegts":
        return False
    head = read_at(file, 0, 16384)
    return not any(
        set(head[at::size]) == set(b"G") for size in _TS_PACKET_BYTES for at in range(size)
    )


def ends_abruptly(stream: Any, file: BinaryIO, length: int) -> bool:
    name = format_of(stream)
    if name == "mpegts":
        return not any(read_at(file, max(0, length - size), 1) == b"G" for size in (188, 204))
    if name == "asf":
        return _asf_properties(file)[0] > length
    if name == "flv":  # each tag is followed by its size
        size = int.from_bytes(read_at(file, length - 4, 4), "big")
        tag = read_at(file, max(0, length - 4 - size), 4)
        return int.from_bytes(tag[1:], "big") != size - 11
    if name == "avi":
        end = 0
        while (head := read_at(file, end, 8)).startswith(b"RIFF"):
            end += 8 + int.from_bytes(head[4:], "little")
        return end > length
    return name == "matroska" and _matroska_end(file, length) > length


def is_joined(stream: Any, file: BinaryIO, length: int) -> bool:
    """Whether a second file follows, in a format where FFmpeg would read only the first."""
    name = format_of(stream)
    if name == "asf":
        end = _asf_properties(file)[0]
        return 0 < end < length and read_at(file, end, 16) == read_at(file, 0, 16)
    position = 0
    while name == "mov" and position + 16 <= length:
        size, box, long_size = struct.unpack(">I4sQ", read_at(file, position, 16))
        if position and box == b"ftyp":
            return True
        position += max(8, long_size if size == 1 else size or length)
    return False


def _matroska_end(file: BinaryIO, length: int) -> int:
    head = read_at(file, 0, 256)
    at = head.find(_MATROSKA_SEGMENT, 0, len(head) - 12) + 4
    width = 9 - head[at].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[at : at + width], "big") & unknown
    return length if at < 4 or size == unknown else at + width + size
