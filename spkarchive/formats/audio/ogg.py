"""Splits a chained Ogg file into its links. Each has its own codec, sample rate and clock."""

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
