"""Reads a programme schedule as stations keep it, in CSV or XLSX."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from spkarchive.core.people import plain_name
from spkarchive.errors import UserError
from spkarchive.formats.calendar_words import (
    Language,
    language_of,
    weekdays_in,
)
from spkarchive.formats.schedule_times import (
    UTC_WORDS,
    DateOrder,
    date_order,
    has_date,
    parse_date,
    parse_length,
    parse_moment,
    parse_range,
)
from spkarchive.formats.spreadsheets import names_in
from spkarchive.formats.tables import Sheet, SheetRow, read_sheets
from spkarchive.formats.text import parse_seconds

WEEKLY_DAY = date(2001, 1, 1)
MAX_PROGRAMME = timedelta(days=7)
MAX_PAST_MIDNIGHT = timedelta(hours=12)
"""An end before the start is on the next day, if the programme is then at most this long."""
DAY_START, NOON, EVENING = (timedelta(hours=hours) for hours in (6, 12, 18))
"""A station's day may run on until `DAY_START`."""

_MORE_NAMES = re.compile(r"(?i)(?:co-? ?)?(?:presenter|host|guest)s?[ _]?\d*")
_REMARK = re.compile(r"\([^()]*\)")
_TITLES = ("programme", "program", "show", "emission", "sendung", "programa", "programma")
_HEADINGS = {
    "title": (
        *(f"{kind} {word}" for kind in _TITLES[:3] for word in ("title", "name")),
        *(*_TITLES[:2], "title", "titre", "titel", "titulo", "titolo", *_TITLES[2:], "name"),
    ),
    "start": (
        *("start time", "start", "starts", "start date time", "begin", "begins", "from"),
        *("debut", "heure de debut", "beginn", "von", "inicio", "hora de inicio", "inizio"),
        *("aanvang", "air time", "tx time", "time", "heure", "horaire", "uhrzeit", "zeit"),
        *("hora", "horario", "ora", "orario", "tijd"),
    ),
    "end": (
        *("end time", "end", "ends", "end date time", "stop", "finish", "to", "until"),
        *("fin", "heure de fin", "ende", "bis", "hora de fin", "fine", "einde"),
    ),
    "length": (
        *("length", "duration", "dur", "minutes", "mins"),
        *("duree", "dauer", "duracion", "durata", "duur"),
    ),
    "date": (
        *("date", "start date", "air date", "broadcast date", "tx date", "datum", "fecha", "data"),
        *("day", "days", "weekday", "jour", "jours", "tag", "wochentag", "dia", "dias"),
        *("giorno", "dag"),
    ),
    "end date": ("end date",),
    "station": (
        *("station", "channel", "service", "network"),
        *("chaine", "sender", "emisora", "emittente", "zender"),
    ),
    "presenters": (
        *("presenter", "presenters", "host", "hosts", "presented by", "presentateur", "animateur"),
        *("moderation", "moderator", "presentador", "conduttore", "presentator"),
    ),
    "guests": ("guests", "guest", "invites", "invite", "gaste", "invitados", "ospiti", "gasten"),
    "recording": ("recording",),
}


class Programme(NamedTuple):
    title: str
    start: str | float
    """ISO 8601, by the station's clocks unless it has an offset; or seconds into `recording`."""
    end: str | float | None
    """ISO 8601, or the length in seconds; None if it lasts until the next one starts."""
    recording: str
    """A show's id, for a programme that is placed in a recording rather than in time."""
    station: str
    names: list[str]
    """Its presenters and guests."""
    weekdays: Sequence[int] = ()
    """If it airs every week, its days, with 0 for Monday. Its times are then as on `WEEKLY_DAY`."""


def read_schedule(
    path: str | Path, order: DateOrder | None, refuse: Callable[[str, str], None]
) -> Iterator[tuple[str, Programme]]:
    """Each programme, after where its row is. `refuse` is told where a bad row is, and why."""
    sheets = read_sheets(path, _HEADINGS, ("title", "start"))
    days_given = [found for sheet in sheets for found in _days_given(sheet)]
    words = {text for _, text in days_given if not re.search(r"\d", text)}
    order, language = order or date_order(days_given), language_of(words)
    dates_only = True
    for sheet in sheets:
        days = _Days(sheet, order, language)
        _restore_zeros(sheet)
        if not sheet.units.get("length", "absent") and any(map(_is_minutes_long, sheet.rows)):
            sheet.units["length"] = "mm:ss"
        for row in sheet.rows:
            try:
                if not days.take(_lone_cell(row)):
                    dates_only = False
                    row.check("title", "start")
                    yield row.where, _programme(row, sheet, days)
            except (ValueError, OverflowError) as error:
                refuse(row.where, str(error))
    if dates_only:
        raise UserError(f"{path}: it has dates, but no programme below them")


def _is_minutes_long(row: SheetRow) -> bool:
    """A length of `30:00` is not in hours, and so neither is the `05:00` beside it."""
    found = re.fullmatch(r"(\d{1,4}):\d\d", row.cells.get("length", ""))
    return bool(found and int(found[1]) > 24)


def _restore_zeros(sheet: Sheet) -> None:
    """A spreadsheet saves `0030` as `30`, which beside `600` or `1800` is no hour."""
    rows = [row.cells for row in sheet.rows if "recording" not in row.cells]
    bare = [(row, key) for row in rows for key in ("start", "end") if row.get(key, "").isdecimal()]
    if any(re.fullmatch(r"\d\d?00", row[key]) for row, key in bare):
        for row, key in bare:
            row[key] = row[key].zfill(3)


def _lone_cell(row: SheetRow) -> str:
    """Empty unless the row has only one cell."""
    texts = [*row.cells.values(), *row.others.values()]
    return texts[0] if len(texts) == 1 else ""


def _days_given(sheet: Sheet) -> Iterator[tuple[str, str]]:
    """Each text that may hold a date or days of the week, after where it is."""
    if sheet.rows and _takes_caption(sheet):
        yield from ((sheet.rows[0].where, caption) for caption in sheet.captions)
    for row in sheet.rows:
        cells = (row.cells.get(key) for key in ("date", "start", "end", "end date"))
        yield from ((row.where, text) for text in (_lone_cell(row), *cells) if text)


def _takes_caption(sheet: Sheet) -> bool:
    """Whether the first row has nothing but a time of day to say when it aired."""
    first = sheet.rows[0]
    if "date" in sheet.units or "recording" in first.cells or _lone_cell(first):
        return False
    return not has_date(first.cells.get("start", ""))


class _Days:
    """A row without a date has that of the row above, or the next one after midnight.

    Where stations are listed one after another under one date, each starts on that date. Days of
    the week make a row weekly, as long as the sheet has given no date.
    """

    def __init__(self, sheet: Sheet, order: DateOrder, language: Language) -> None:
        self.order, self._language = order, language
        self._zone = "Z" if sheet.units["start"] in UTC_WORDS else ""
        self._day: date | None = None
        self._clocks: list[timedelta] = []
        """The starts on `_day` so far."""
        self._given: date | None = None
        self._stations: set[str] = set()
        """Those listed since a date was last given."""
        self._run: tuple[object, list[timedelta]] = None, []
        """The date and station that the latest rows all give, and their starts."""
        self._is_dated = False
        self.weekdays: list[int] = []
        if sheet.rows and _takes_caption(sheet):
            any(map(self.take, sheet.captions))

    def _give(self, day: date | None) -> None:
        self._day = self._given = day
        self._clocks, self._stations = [], set()
        self._is_dated, self.weekdays = self._is_dated or day is not None, []

    def _read(self, text: str) -> None:
        """Go on to a date, or to days of the week. Among dates, those must be the next day's."""
        weekdays = weekdays_in(text, self._language)
        latest = self._given
        self._give(None)  # If it is bad, so are the rows below.
        if not weekdays:
            self._give(parse_date(text, self.order))
        elif not self._is_dated:
            self._give(WEEKLY_DAY)
            self._is_dated, self.weekdays = False, weekdays
        elif latest and len(weekdays) == 1 and (ahead := (weekdays[0] - latest.weekday()) % 7) < 2:
            self._give(latest + timedelta(ahead))
        else:
            raise ValueError(
                f"{text!r} stands among dates; write its date, or put weekly rows above all dates"
            )

    def take(self, text: str) -> bool:
        """Whether the text is a date or days of the week, which then hold for the rows below."""
        if not weekdays_in(text, self._language):
            try:
                parse_date(text, self.order)
            except ValueError:
                return False
        self._read(text)
        return True

    def start_of(self, row: SheetRow) -> datetime:
        text, station = row.cells.get("date", ""), row.cells.get("station", "")
        try:
            day, clock, zone = parse_moment(row.cells["start"], self.order)
        except ValueError:
            if text:
                self._read(text)  # For the rows below.
            raise
        if day:
            self._give(day)
        elif text:
            self._read(text)
        elif station and station not in self._stations:
            self._day, self._clocks = self._given, []
        if self._day is None:
            raise ValueError(
                "the date is missing; write it in the start, or in a column date or day"
            )
        if self._ends_the_day(text, station, clock) if text and not day else self._is_next(clock):
            self._day, self._clocks = self._day + timedelta(days=1), []
        self._stations.add(station)
        start = _at(self._day, clock, zone or self._zone)
        self._clocks = [*self._clocks[: start.date() == self._day], clock % timedelta(days=1)]
        self._day = start.date()
        return start

    def _is_next(self, clock: timedelta) -> bool:
        """Not if the clocks go back, nor for a bulletin that is listed after its magazine."""
        if not self._clocks:
            return False
        back = self._clocks[-1] - clock
        return back > timedelta(hours=1) and (clock <= self._clocks[0] or back >= NOON)

    def _ends_the_day(self, text: str, station: str, clock: timedelta) -> bool:
        """Whether rows of one date have run in order from the morning to past midnight."""
        starts = self._run[1] if self._run[0] == (text, station) else []
        is_late = bool(
            starts
            and clock < min(starts[0], DAY_START)
            and starts[0] < NOON
            and max(starts) >= EVENING
            and all(a - b <= timedelta(hours=1) for a, b in pairwise(starts))
        )
        self._run = (text, station), starts
        starts.append(clock + timedelta(days=is_late))
        return is_late


def _programme(row: SheetRow, sheet: Sheet, days: _Days) -> Programme:
    cells = row.cells
    if both := parse_range(cells["start"], cells.get("end")):
        cells["start"], cells["end"] = both
    start: str | float
    end: str | float | None = None
    if "length" in cells and "end" not in cells:
        end = parse_length(cells["length"], sheet.units["length"])
    if "recording" in cells:
        start = parse_seconds(cells["start"])
        if "end" in cells and (end := parse_seconds(cells["end"]) - start) <= 0:
            raise ValueError(f"the end, {cells['end']}, is not after the start")
    else:
        begins = days.start_of(row)
        start = begins.isoformat()
        if "end" in cells:
            end = (ends := _end(cells, begins, days.order)).isoformat()
            if both and "length" in cells:
                _check_range(begins, ends, parse_length(cells["length"], sheet.units["length"]))
    listed = [cells.get("presenters", ""), cells.get("guests", "")]
    listed += [cell for heading, cell in row.others.items() if _MORE_NAMES.fullmatch(heading)]
    names = [name for cell in listed for name in names_in(_REMARK.sub(" ", cell))]
    title, station = (plain_name(cells.get(key, "")) for key in ("title", "station"))
    weekdays = () if "recording" in cells else days.weekdays
    return Programme(title, start, end, cells.get("recording", ""), station, names, weekdays)


def _check_range(start: datetime, end: datetime, length: float) -> None:
    """A length beside `18:30-05:00` shows whether that was meant as an offset from UTC."""
    seconds = (end.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds()
    if not length / 2 <= seconds <= 2 * length:
        raise ValueError(
            "the range of times does not fit the length; write an offset from UTC as "
            "2024-03-31T18:30-05:00"
        )


def _end(cells: dict[str, str], start: datetime, order: DateOrder) -> datetime:
    day, clock, zone = parse_moment(cells["end"], order)
    if "end date" in cells:
        day = parse_date(cells["end date"], order)
    end = _at(day or start.date(), clock if day else clock % timedelta(days=1), zone)
    end = end.replace(tzinfo=end.tzinfo or start.tzinfo)
    length = end - start.replace(tzinfo=start.tzinfo or end.tzinfo)
    whole_day = clock >= timedelta(days=1)
    overnight = whole_day or not clock or length + timedelta(days=1) <= MAX_PAST_MIDNIGHT
    if not day and length <= timedelta() and overnight:
        return end + timedelta(days=1)
    # `02:30` to `02:15` is right on the night that the clocks go back: see `station.programmes`.
    if length <= -timedelta(hours=1) or length > MAX_PROGRAMME:
        raise ValueError(f"the end, {cells['end']}, is not within a week after the start")
    return end


def _at(day: date, clock: timedelta, zone: str) -> datetime:
    return datetime.fromisoformat((datetime.combine(day, time()) + clock).isoformat() + zone)
