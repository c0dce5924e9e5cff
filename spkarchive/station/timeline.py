"""All airings of an archive in the order of their broadcast, laid end to end on one axis.

Programmes, repeats and periods are stretches of that axis, so one sorted search places every turn
in them. Instants are seconds since 1970 in UTC, which keeps lengths true when the clocks change.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, datetime, timedelta
from fnmatch import translate
from functools import cached_property
from os.path import commonprefix
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from spkarchive.archive.airings import Airing, airings
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE, ranges
from spkarchive.formats.dates import Moment, has_time, instant

NONE = -1
MAX_JOIN_SECONDS = 30
"""A file that starts this close to the end of another goes on from it."""

_EPOCH = datetime(1970, 1, 1)


def matching(pairs: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All (i, j) with `pairs[i] == keys[j]`, in the order of i and j. `keys` is sorted."""
    first, last = np.searchsorted(keys, pairs), np.searchsorted(keys, pairs, "right")
    return np.repeat(np.arange(len(pairs)), last - first), ranges(first, last - first)


def factorize(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with `return_inverse`, but without a sort where the numbers lie close."""
    least, most = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    if most - least > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    present = np.zeros(most - least + 1, bool)
    present[numbers := numbers - least] = True
    return np.flatnonzero(present) + least, (np.cumsum(present) - 1)[numbers]


@dataclass(frozen=True)
class Stretches:
    """A step function: `values[i]` holds from `edges[i]` to the next edge, and NONE elsewhere."""

    edges: np.ndarray
    values: np.ndarray

    @classmethod
    def painted(cls, spans: np.ndarray, values: Iterable[int]) -> Self:
        """From (n, 2) starts and ends. Where they overlap, the later row counts."""
        edges = np.unique(spans)
        steps = np.full(len(edges), NONE)
        for (first, last), value in zip(
            np.searchsorted(edges, spans).tolist(), values, strict=True
        ):
            steps[first:last] = value
        changes = np.diff(steps, prepend=NONE) != 0
        return cls(edges[changes], steps[changes])

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.r_[NONE, self.values][np.searchsorted(self.edges, times, "right")]


def cut(spans: np.ndarray, edges: np.ndarray, margin: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The pieces of (n, 2) `spans` between sorted `edges`, and the span that each is from.

    An edge within `margin` of a span's start or end does not cut it.
    """
    first = np.searchsorted(edges, spans[:, 0] + margin, "right")
    cuts = np.maximum(np.searchsorted(edges, spans[:, 1] - margin) - first, 0)
    owners = np.repeat(np.arange(len(spans)), cuts + 1)
    pieces = spans[owners]
    inner = np.flatnonzero(owners[1:] == owners[:-1])
    pieces[inner, 1] = pieces[inner + 1, 0] = edges[ranges(first, cuts)]
    return pieces, owners


class Timeline:
    """Arrays with one entry for each airing. Those without a date come last."""

    def __init__(self, labels: Labels, zone: str | None) -> None:
        self.zone, shows = ZoneInfo(zone) if zone else None, labels.shows
        found = [
            (row, airing, number)
            for row, own in airings(labels, zone).items()
            for number, airing in enumerate(own)
        ]
        starts = self._starts([airing for _, airing, _ in found])
        order = sorted(range(len(found)), key=lambda n: (starts[n], shows[found[n][0]].id))
        found = [found[n] for n in order]
        self.show = np.array([row for row, _, _ in found], int)
        """A key of `Labels.shows`."""
        self.ids = [shows[row].id for row, _, _ in found]
        self.locations = [airing.location for _, airing, _ in found]
        """The file that dates the airing."""
        self.again = np.array([number > 0 for _, _, number in found], bool)
        """Whether the whole show had been aired before."""
        self.start = np.array(starts)[order]
        """An instant: the day's midnight unless `timed`, and infinite without a date."""
        self.timed = np.array([isinstance(airing.time, datetime) for _, airing, _ in found], bool)
        self.seconds = np.array([shows[row].seconds for row, _, _ in found])
        self.offset = np.r_[0, np.cumsum((self.seconds + 1) * FRAME_RATE, dtype=np.int64)]
        """(airings + 1,) Where each starts on the axis, in frames."""

    def __len__(self) -> int:
        return len(self.show)

    def _starts(self, found: list[Airing]) -> list[float]:
        """In the hour that occurs twice, `0200_1.mp3` beside `0200.mp3` is the second 02:00."""
        starts = [airing.start for airing in found]
        rivals = defaultdict(list)
        for number, start in enumerate(starts):
            rivals[start].append(number)
        for numbers in rivals.values():
            if len(numbers) == 1 or not isinstance(moment := found[numbers[0]].time, datetime):
                continue
            second = max(starts[numbers[0]], instant(moment.replace(fold=1), self.zone))
            stems = {n: found[n].location.rpartition(".")[0] for n in numbers}
            for n, stem in stems.items():
                if any(stem != other and stem.startswith(other) for other in stems.values()):
                    starts[n] = second
        return starts

    def with_path(self, pattern: str) -> np.ndarray:
        """Which airings' id or path holds the text, in which `*` and `?` are wildcards."""
        match = re.compile(translate(f"*{pattern.replace('[', '[[]')}*")).match
        pairs = zip(self.ids, self.locations, strict=True)
        return np.array([bool(match(show) or match(path)) for show, path in pairs], bool)

    def airing_at(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offset, frames, "right") - 1

    def on_axis(self, airings: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(n, 2) frames on the axis, from (n, 2) seconds into airings, which may lie outside."""
        frames = np.round(seconds * FRAME_RATE)
        frames = np.clip(frames, 0, np.diff(self.offset)[airings, None]).astype(np.int64)
        return self.offset[airings, None] + frames

    def period(self, since: Moment | None, until: Moment | None) -> np.ndarray:
        """(airings, 2) The stretch of the axis that each airing has within the period.

        An airing whose time of day is unknown is taken whole if its day touches the period.
        """
        first = first_day = -np.inf
        if since and since.year > MINYEAR:
            first = instant(since, self.zone)
            first_day = instant(datetime.fromtimestamp(first, self.zone).date(), self.zone)
        last = np.inf
        if until and until.year < MAXYEAR:
            last = instant(until if has_time(until) else until + timedelta(days=1), self.zone)
        seconds = np.zeros((len(self), 2))
        seconds[self.timed] = np.array([first, last]) - self.start[self.timed, None]
        seconds[~self.timed & (first_day <= self.start) & (self.start < last), 1] = np.inf
        return self.on_axis(np.arange(len(self)), seconds)

    def _utc_offset(self, at: float) -> float:
        wall = datetime.fromtimestamp(at, self.zone).replace(tzinfo=None)
        return round((wall - _EPOCH).total_seconds() - at)

    def clock_times(self, airings: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """datetime64[s] by the station's clocks; the midnight of an airing that is not `timed`."""
        at = self.start[airings] + seconds * self.timed[airings]
        offsets = np.zeros((len(self), 2))
        for airing in np.flatnonzero(np.bincount(airings[np.isfinite(at)])).tolist():
            start = self.start[airing]
            offsets[airing] = (
                self._utc_offset(start),
                self._utc_offset(start + self.seconds[airing]),
            )
        offset = offsets[airings, 0]
        changing = np.flatnonzero(offset != offsets[airings, 1])
        offset[changing] = list(map(self._utc_offset, at[changing].tolist()))
        wall = np.floor(np.where(np.isfinite(at), at + offset, 0)).astype(np.int64)
        return np.where(np.isfinite(at), wall.astype("datetime64[s]"), np.datetime64("NaT", "s"))

    @cached_property
    def following(self) -> np.ndarray:
        """The airing that goes on where each ends, or NONE: paths differ only in their digits."""
        following = np.full(len(self), NONE)
        ends = self.start + self.seconds
        first = np.searchsorted(self.start, ends - MAX_JOIN_SECONDS)
        last = np.searchsorted(self.start, ends + MAX_JOIN_SECONDS, "right")
        shapes = [re.sub(r"\d+", "0", location) for location in self.locations]
        for airing in np.flatnonzero(self.timed & (first < last)).tolist():
            # Of `radio1/` and `radio2/`, the one whose path starts most like this airing's.
            shared = {
                n: len(commonprefix([self.locations[airing], self.locations[n]]))  # noqa: RUF071
                for n in range(max(first[airing], airing + 1), last[airing])
                if self.timed[n] and shapes[n] == shapes[airing]
            }
            following[airing] = max(shared, key=shared.__getitem__, default=NONE)
        return following
