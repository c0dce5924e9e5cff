"""Dumps of web radio streams: the links of chained Ogg, and ICY title blocks.

Each Ogg link has its own codec, sample rate and clock. With ICY, after every `interval` bytes of
audio the server puts one byte n and 16 n bytes of text, even inside a frame; n is 0 unless the
title has changed. FFmpeg takes those out only over HTTP.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from spkarchive.formats.audio.source import Section, Window

_CAPTURE = b"OggS\0"
_FIRST, _LAST = 2, 4  # page flags
_STEP_BYTES = 1 << 20
_MAX_HEADER_BYTES = 27 + 255


@dataclass
class _Link:
    start: int
    end: int = 0
    serials: set[bytes] = field(default_factory=set)
    damaged: bool = False
    first_granule: int | None = None
    closed: bool = False
    cut: bool = False

    def section(self, file: Window) -> Section:
        data = file.part(range(self.start, min(self.end, file.size)))
        granule = self.first_granule if len(self.serials) == 1 else None  # each has its own unit
        return Section(data, missing=int(self.cut), damaged=self.damaged, first_granule=granule)


def _pages(file: Window) -> Iterator[tuple[int, int, bytes]]:
    """The start, end and header of each page, passing over whatever is no page."""
    position = 0
    while position < file.size:
        base, data = position, file.at(position, _STEP_BYTES + _MAX_HEADER_BYTES)
        at = 0
        while 0 <= (found := data.find(_CAPTURE, at)) < min(_STEP_BYTES, len(data) - 27):
            sizes = data[found + 27 : found + 27 + data[found + 26]]
            at = found + 27 + data[found + 26] + sum(sizes)
            yield base + found, base + at, data[found : found + 27]
        position = base + max(at, _STEP_BYTES)


def ogg_links(file: Window) -> list[Section]:
    links = [_Link(0)]
    opening = True
    for start, end, header in _pages(file):
        flags, granule, serial = struct.unpack_from("<Bq4s", header, 5)
        if flags & _FIRST and not opening:
            links[-1].damaged |= start != links[-1].end
            links.append(_Link(start, start))
        link, opening = links[-1], bool(flags & _FIRST)
        if opening:
            link.serials.add(serial)
        link.damaged |= start != link.end or serial not in link.serials
        if granule > 0 and link.first_granule is None:
            link.first_granule = 0 if link.damaged else granule
        link.end, link.closed = end, bool(flags & _LAST)
    # Loggers and live streams stop without closing a link, but after a whole page. After a closed
    # link, more than a tag is another link whose pages are all lost.
    last = links[-1]
    last.cut = not 0 <= file.size - last.end < (4096 if last.closed else 1)
    return [link.section(file) for link in links]


_TITLE = b"StreamTitle='"
_SEARCHED_BYTES = 1 << 20
_INTERVALS_BYTES = range(1000, (1 << 17) + 1, 8)
_MIN_BLOCKS = 4


def without_icy(file: Window) -> Window:
    """`file` itself unless a title near its start is followed by blocks at a regular interval."""
    head = file.at(0, _SEARCHED_BYTES)
    if (title := head.find(_TITLE) - 1) < 0:
        return file
    sample = file.at(title, _SEARCHED_BYTES)
    window, titles = file.part(sample), sample.count(_TITLE)
    for interval in _INTERVALS_BYTES:
        blocks = list(_blocks(window, 0, interval))
        reach_the_end = len(blocks) >= _MIN_BLOCKS and blocks[-1].stop + interval >= len(sample)
        # Runs of zeros fit a wrong interval too, but it misses the titles. The last may be cut.
        if reach_the_end and sum(len(block) > 1 for block in blocks) >= titles - 1:
            break
    else:
        return file
    first = title
    while first > interval and head[first - interval - 1] == 0:
        first -= interval + 1
    audio, start = [], 0
    for block in _blocks(file, first, interval):
        audio.append(range(start, block.start))
        start = block.stop
    return file.part(*audio, range(start, file.size))


def _blocks(file: Window, position: int, interval: int) -> Iterator[range]:
    """The blocks from `position` on, until one is not where it should be."""
    while (head := file.at(position, 7)).startswith(b"\0") or head[1:] == b"Stream":
        block = range(position, position + 1 + 16 * head[0])
        yield block
        position = block.stop + interval
