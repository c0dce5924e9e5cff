"""Takes the title blocks out of a dump of a web radio stream. FFmpeg does so only over HTTP.

After every `interval` bytes of audio, the server puts one byte n and 16 n bytes of text, even in
the middle of a frame. n is 0 unless the title has changed.
"""

from collections.abc import Iterator

from spkarchive.formats.audio.source import Window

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
