"""Which programme was on air in each stretch of each airing, by the attached schedules."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spkarchive.core.features.frames import ranges
from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.formats.dates import instant
from spkarchive.formats.schedules import WEEKLY_DAY, Programme
from spkarchive.station.timeline import Stretches, Timeline
from spkarchive.wording import some

MAX_OPEN_SECONDS = 12 * 3600
"""A programme without an end lasts until the next one of its station, but no longer than this."""
_DAY_SECONDS = 86400


class Schedule(NamedTuple):
    """One attached file."""

    rows: list[Programme]
    path: str | None
    """It is only for the shows that `--path` chooses by this text."""
    since: str | None = None
    until: str | None = None
    """The first and last day of its weekly rows, in ISO 8601."""

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Schedule":
        return cls(**document)._replace(rows=[Programme(**row) for row in document["rows"]])

    def document(self) -> dict[str, Any]:
        return self._asdict() | {"rows": [row._asdict() for row in self.rows]}

    def dated(self, timeline: Timeline) -> tuple["Schedule", list[int]]:
        """With each weekly row once for each of its days on which a show aired, or near one.

        Also gives the row that each new one is from.
        """
        weekly = [n for n, row in enumerate(self.rows) if row.weekdays]
        sources = [n for n, row in enumerate(self.rows) if not row.weekdays]
        rows = [self.rows[n] for n in sources]
        for day in _days_around(timeline) if weekly else ():
            if (self.since or "") <= day.isoformat() <= (self.until or "9"):
                today = [n for n in weekly if day.weekday() in self.rows[n].weekdays]
                rows += [_on_day(self.rows[n], day) for n in today]
                sources += today
        return self._replace(rows=rows), sources


def _days_around(timeline: Timeline) -> list[date]:
    """From two days before each airing, since a row may run on that long, to the day after it."""
    first = timeline.start[timeline.timed] // _DAY_SECONDS - 2
    last = (timeline.start + timeline.seconds)[timeline.timed] // _DAY_SECONDS + 1
    days = ranges(first.astype(int), (last - first + 1).astype(int))
    return np.unique(days).astype("datetime64[D]").tolist()


def _on_day(row: Programme, day: date) -> Programme:
    def moved(time: Any) -> Any:
        if not isinstance(time, str):
            return time
        return (datetime.fromisoformat(time) + (day - WEEKLY_DAY)).isoformat()

    return row._replace(start=moved(row.start), end=moved(row.end), weekdays=())


def programme_times(rows: Sequence[Programme], zone: tzinfo | None) -> np.ndarray:
    """(rows, 2) Each start and end: instants or, in a recording, seconds into it.

    A start in the hour that occurs twice is the first such time that follows the row above, and
    an end is the first that follows its start.
    """
    times = np.zeros((len(rows), 2))
    latest: dict[tuple[str, str], float] = {}
    series = defaultdict(list)
    for number, row in enumerate(rows):
        key = row.station, row.recording
        start = latest[key] = _first_after(row.start, latest.get(key, -np.inf), zone)
        if isinstance(row.end, str):
            times[number] = start, _first_after(row.end, start, zone)
        else:
            times[number] = start, start + (row.end or np.nan)
        series[key].append(number)
    for numbers in series.values():
        start, end = times[numbers].T
        starts = np.r_[np.unique(start), np.inf]
        following = np.minimum(
            starts[np.searchsorted(starts, start, "right")], start + MAX_OPEN_SECONDS
        )
        times[numbers, 1] = np.where(np.isnan(end), following, end)
    return times


def _first_after(time: str | float, earlier: float, zone: tzinfo | None) -> float:
    if not isinstance(time, str):
        return time
    first = instant(moment := datetime.fromisoformat(time), zone)
    if first > earlier:
        return first
    second = instant(moment.replace(fold=1), zone)
    return second if second > earlier else first


class Programmes:
    """The rows of all schedules, end to end, placed on a timeline."""

    def __init__(self, schedules: Sequence[Schedule], timeline: Timeline) -> None:
        self._schedules: list[Schedule] = []
        weekly = []
        for schedule in schedules:
            dated, sources = schedule.dated(timeline)
            self._schedules.append(dated)
            weekly += [bool(schedule.rows[number].weekdays) for number in sources]
        self._timeline, self._is_weekly = timeline, np.array(weekly, bool)
        self._stations: dict[str, np.ndarray] = {}
        self.rows = [row for schedule in self._schedules for row in schedule.rows]
        spellings: dict[str, str] = {}
        for row in self.rows:
            spellings.setdefault(row.title.casefold(), row.title)
        self.titles = sorted(spellings.values(), key=str.casefold)
        numbers = {title.casefold(): number for number, title in enumerate(self.titles)}
        self.title_of = np.array([*(numbers[row.title.casefold()] for row in self.rows), -1])
        """By row, an index into `titles`; and -1 for the row NONE."""

    def titled(self, text: str) -> np.ndarray:
        """Like `title_of`: which rows have that title or, if none has, a title with those words."""
        key, keys = _words(text), list(map(_words, self.titles))
        chosen = [n for n, title in enumerate(self.titles) if title.casefold() == text.casefold()]
        chosen = chosen or [n for n, other in enumerate(keys) if key.strip() and key == other]
        chosen = chosen or [n for n, other in enumerate(keys) if key.strip() and key in other]
        if not chosen:
            hint = "`spkarchive attach schedule` adds some"
            if self.titles:
                near = get_close_matches(text, self.titles, 1)
                hint = f"did you mean {near[0]!r}?" if near else f"it has {some(self.titles)}"
            raise UserError(f"the archive has no programme {text!r}: {hint}")
        return np.isin(self.title_of, chosen)

    @cached_property
    def placed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each stretch that a row has in an airing: the row, and (n, 2) frames on the axis.

        In the order of painting: a row with a date covers a weekly one, a later schedule covers
        an earlier one, and a short programme, such as a bulletin, covers a longer one around it.
        """
        rows, spans, before = [np.zeros(0, int)], [np.zeros((0, 2), np.int64)], 0
        for schedule in self._schedules:
            times = programme_times(schedule.rows, self._timeline.zone)
            own, airings, seconds = self._overlaps(schedule, times)
            order = np.lexsort((own, (times[:, 0] - times[:, 1])[own]))
            rows.append(before + own[order])
            spans.append(self._timeline.on_axis(airings, seconds)[order])
            before += len(schedule.rows)
        order = np.argsort(~self._is_weekly[every := np.concatenate(rows)], kind="stable")
        return every[order], np.concatenate(spans)[order]

    @cached_property
    def stretches(self) -> Stretches:
        """Its values are rows."""
        rows, spans = self.placed
        return Stretches.painted(spans, rows.tolist())

    def _overlaps(self, schedule: Schedule, times: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row and airing that share some time, and the row's times in that airing."""
        timeline = self._timeline
        allowed = (
            timeline.with_path(schedule.path) if schedule.path else np.ones(len(timeline), bool)
        )
        by_station, in_recordings = defaultdict(list), []
        for number, row in enumerate(schedule.rows):
            if row.recording:
                in_recordings += [(number, n) for n in self._airings_by_id.get(row.recording, ())]
            else:
                by_station[row.station].append(number)
        pairs = [np.array(in_recordings, int).reshape(-1, 2)]
        for station, numbers in by_station.items():
            own = self._of_station(station) if station else allowed
            if len(by_station) == 1 and (schedule.path or not own.any()):
                own = allowed  # The paths of a single station need not name it.
            airings = np.flatnonzero(own & allowed & timeline.timed)
            starts = timeline.start[airings]
            ends = np.maximum.accumulate(starts + timeline.seconds[airings])
            first = np.searchsorted(ends, times[numbers, 0], "right")
            counts = np.maximum(np.searchsorted(starts, times[numbers, 1]) - first, 0)
            pairs.append(np.c_[np.repeat(numbers, counts), airings[ranges(first, counts)]])
        rows, airings = np.concatenate(pairs).T
        origins = timeline.start[airings]
        origins[: len(in_recordings)] = 0
        seconds = times[rows] - origins[:, None]
        shared = np.minimum(seconds[:, 1], timeline.seconds[airings]) > np.maximum(seconds[:, 0], 0)
        return rows[shared], airings[shared], seconds[shared]

    @cached_property
    def _airings_by_id(self) -> dict[str, list[int]]:
        airings = defaultdict(list)
        for number, show in enumerate(self._timeline.ids):
            airings[show].append(number)
        return airings

    def _of_station(self, station: str) -> np.ndarray:
        """Which airings' paths name the station: `Radio 4` is in `/logs/radio4/`, not `radio40`."""
        if station not in self._stations:
            name = re.compile(
                r"(?<!\S)" + " ?".join(re.findall(r"\d+|[^\d ]+", _words(station))) + " "
            )
            self._stations[station] = np.array([bool(name.search(p)) for p in self._paths], bool)
        return self._stations[station]

    @cached_property
    def _paths(self) -> list[str]:
        return list(map(_words, self._timeline.locations))


def _words(text: str) -> str:
    """Between spaces, so that `in` finds only whole words."""
    return f" {' '.join(terms(text))} "
