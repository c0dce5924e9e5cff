"""What follows from the matches: where else a stretch airs, which airing is first, and the items.

Every match points to the first copy of its audio that was indexed, its source. So a stretch of a
source stands for that audio wherever it airs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE, regions

MIN_REPEAT_FRAMES = 5 * FRAME_RATE
_EDGE_FRAMES = FRAME_RATE
"""Edges that are closer than this are the same edge."""


class Match(NamedTuple):
    """Frames `start` to `end` of a show are the audio of `source` from `source_start` on."""

    show: int
    start: int
    end: int
    source: int
    source_start: int


class Stretch(NamedTuple):
    show: int
    start: int
    end: int
    """Frames, like `start`."""


class Copies:
    def __init__(self, matches: np.ndarray) -> None:
        """`matches` are (matches, 5), with the columns of `Match`, by show and time."""
        self.matches = matches
        self._by_source = matches[np.argsort(matches[:, 3], kind="stable")]
        self._shows, self._sources = matches[:, 0].copy(), self._by_source[:, 3].copy()

    def _in(self, show: int) -> list[Match]:
        first, last = np.searchsorted(self._shows, [show, show + 1])
        return [Match(*row) for row in self.matches[first:last].tolist()]

    def _of(self, source: int) -> np.ndarray:
        first, last = np.searchsorted(self._sources, [source, source + 1])
        return self._by_source[first:last]

    def in_sources(self, stretch: Stretch) -> Iterator[tuple[Stretch, int]]:
        """The stretch in pieces, each as a stretch of its source, with its start in the show."""
        show, done, end = stretch
        for match in self._in(show):
            first, last = max(match.start, done), min(match.end, end)
            if first < last:
                if done < first:
                    yield Stretch(show, done, first), done
                shift = match.source_start - match.start
                yield Stretch(match.source, first + shift, last + shift), first
                done = last
        if done < end:
            yield Stretch(show, done, end), done

    def airings(self, audio: Stretch, margin: int = 0) -> list[tuple[Stretch, int]]:
        """Where a stretch of a source airs, itself first, each with its frames less the source's.

        With a `margin`, an airing may reach that far beyond the edges that were found.
        """
        show, start, end, _, source_start = self._of(audio.show).T
        shift = start - source_start
        first = np.maximum(audio.start + shift, np.maximum(start - margin, 0))
        last = np.minimum(audio.end + shift, end + margin)
        inside = (audio.start + shift < end) & (audio.end + shift > start)
        rows = np.c_[show, first, last, shift][inside].tolist()
        return [(audio, 0), *((Stretch(*row[:3]), row[3]) for row in rows)]

    def elsewhere(self, stretch: Stretch, margin: int = 0) -> Iterator[tuple[Stretch, int]]:
        """The other airings of any part of the stretch, each with its frames less the stretch's."""
        for audio, start in self.in_sources(stretch):
            for airing, shift in self.airings(audio, margin):
                moved = shift + audio.start - start
                if moved or airing.show != stretch.show:
                    yield airing, moved

    def aired_before(self, rank: np.ndarray) -> np.ndarray:
        """(stretches, 3): all airings but the first, where `rank` orders the shows.

        A show that has left the archive has the rank infinity.
        """
        matches = self._by_source
        overtaken = np.unique(matches[rank[matches[:, 0]] < rank[matches[:, 3]], 3])
        later = matches[~np.isin(matches[:, 3], overtaken), :3].tolist()
        for source in overtaken.tolist():
            airings = [Match(*row) for row in self._of(source).tolist()]
            length = max(one.source_start + one.end - one.start for one in airings)
            if np.isfinite(rank[source]):
                airings.append(Match(source, 0, length, source, 0))
            aired = np.zeros(length, bool)
            for show, start, end, _, first in sorted(airings, key=lambda m: (rank[m.show], m[:2])):
                own = aired[first : first + end - start]
                repeated = [[0, len(own)]] if own.all() else _snapped(regions(own), len(own))
                later += [[show, start + a, start + b] for a, b in repeated]
                own[:] = True
        return np.array(sorted(later), np.int32).reshape(-1, 3)

    def items(self, whole: Iterable[Stretch] = ()) -> Iterator[tuple[Stretch, list[Stretch]]]:
        """Each item as a stretch of its source, with its airings.

        A source is cut where most of its matches begin and end. So an advert that usually airs
        alone is an item, and a bulletin stays whole although a part of it is quoted once.
        `whole` are stretches that are known to air again, although no match says so.
        """
        more: dict[int, list[tuple[int, int]]] = {}
        for stretch in whole:
            for audio, _ in self.in_sources(stretch):
                more.setdefault(audio.show, []).append(audio[1:])
        for source in sorted({*self._sources.tolist(), *more}):
            _, start, end, _, first = self._of(source).T
            starts, ends = _same_edges(first), _same_edges(first + end - start)
            counts = Counter([*zip(starts, ends, strict=True), *more.get(source, [])])
            free = np.ones(max(last for _, last in counts), bool)
            for a, b in sorted(counts, key=lambda span: (-counts[span], span[0] - span[1])):
                for item in (Stretch(source, *span) for span in (a + regions(free[a:b])).tolist()):
                    if item.end - item.start >= MIN_REPEAT_FRAMES:
                        yield item, [one for one, _ in self.airings(item) if _is_long(one)]
                free[a:b] = False


def _is_long(airing: Stretch) -> bool:
    return airing.end - airing.start >= MIN_REPEAT_FRAMES - _EDGE_FRAMES


def _same_edges(edges: np.ndarray) -> list[int]:
    """Each edge as the median of those that follow each other closely."""
    ordered = np.sort(edges)
    group = np.cumsum(np.diff(ordered, prepend=0) > _EDGE_FRAMES)
    middle = (np.searchsorted(group, group) + np.searchsorted(group, group, "right")) // 2
    return ordered[middle][np.searchsorted(ordered, edges)].tolist()


def _snapped(spans: np.ndarray, length: int) -> list[list[int]]:
    """Without slivers, and with edges near 0 or `length` moved there."""
    spans = spans[spans[:, 1] - spans[:, 0] > _EDGE_FRAMES]
    spans[spans <= _EDGE_FRAMES], spans[spans >= length - _EDGE_FRAMES] = 0, length
    return spans.tolist()
