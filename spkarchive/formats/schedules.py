"""Reads a programme schedule as stations keep it, in CSV or XLSX."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from spkarchive.core.people import plain_name
from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.formats.calendar_words import (
    Language,
    is_weekday,
    language_of,
    month_number,
    weekdays_in,
)
from spkarchive.formats.spreadsheets import SECONDS_PER_UNIT, names_in
from spkarchive.formats.tables import Sheet, SheetRow, read_sheets
from spkarchive.formats.text import parse_seconds

DateOrder = Literal["dmy", "mdy"]

WEEKLY_DAY = date(2001, 1, 1)
MAX_PROGRAMME = timedelta(days=7)
MAX_PAST_MIDNIGHT = timedelta(hours=12)
"""An end before the start is on the next day, if the programme is then at most this long."""
DAY_START, NOON, EVENING = (timedelta(hours=hours) for hours in (6, 12, 18))
"""A station's day may run on until `DAY_START`."""

_UTC = ("z", "utc", "gmt")
_MORE_NAMES = re.compile(r"(?i)(?:co-? ?)?(?:presenter|host|guest)s?[ _]?\d*")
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
_CLOCK = re.compile(
    r"(?P<h>\d\d?)(?:[:.h]?(?P<m>[0-5]\d)(?:[:.]?(?P<s>[0-5]\d(?:[.,]\d+)?))?)?\s*(?:h|uhr)?"
    r"\s*(?:(?P<half>[ap])(?:\.?m\.?)?)?\s*(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
)
_DATE_AND_CLOCK = re.compile(
    r"(.*?\d)(?:t|,?\s+(?:at\s+)?)(\d\d?(?:[:h]|\.\d\d(?![.\d])|\s*[ap]\.?m).*)"
)
_TIME = r"\d\d?(?:[:.h]?\d\d|\s*[ap]\.?m|[ap]\b|h)[^-\u2013]*?"
_RANGE = re.compile(rf"((?:.*\d,?\s+(?:at\s+)?)?{_TIME})\s*[-\u2013]\s*({_TIME})")
_WESTERN_OFFSET = re.compile(r"(?::\d\d:\d\d(?:\.\d+)?-\d\d:?\d\d|\s-\d{4})$")
"""As programs write it. `06:00-09:00` is a range instead."""
_HALF = re.compile(r"\d\s*([ap])(?:\.?m|\b)")
_REMARK = re.compile(r"\([^()]*\)")
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?((?:19|20)\d\d|\d\d)\b")
_SERIAL = re.compile(r"(?:[1-5]\d{4}|0(?=[.,]\d{3}|[.,]\d$))(?:[.,]\d+)?")
"""Days since `_SERIAL_EPOCH`, as a spreadsheet shows a date or time without its format."""
_SERIAL_EPOCH = datetime(1899, 12, 30)
_FIRST_WORD = re.compile(r"([^\W\d]+)\.?,?\s*")
_DATE_FILLERS = {"st", "nd", "rd", "th", "of", "the", "er", "le", "den", "de"}
_LENGTH = re.compile(
    r"(?:pt)?(?:([\d.]+)\s*h(?:ours?|rs?)?)?\s*(?:([\d.]+)\s*(?:m|mn|mins?|minutes?|'|$))?"
    r"\s*(?:([\d.]+)\s*s(?:ecs?|econds?)?)?"
)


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
    order, language = order or _date_order(days_given), language_of(words)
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
    text = " ".join(first.cells.get("start", "").lower().split())
    return not _DATE_AND_CLOCK.fullmatch(text) and not re.match(r"\d{5}[.,]", text)


class _Days:
    """A row without a date has that of the row above, or the next one after midnight.

    Where stations are listed one after another under one date, each starts on that date. Days of
    the week make a row weekly, as long as the sheet has given no date.
    """

    def __init__(self, sheet: Sheet, order: DateOrder, language: Language) -> None:
        self.order, self._language = order, language
        self._zone = "Z" if sheet.units["start"] in _UTC else ""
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
            self._give(_date(text, self.order))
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
                _date(text, self.order)
            except ValueError:
                return False
        self._read(text)
        return True

    def start_of(self, row: SheetRow) -> datetime:
        text, station = row.cells.get("date", ""), row.cells.get("station", "")
        try:
            day, clock, zone = _moment(row.cells["start"], self.order)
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
    if both := _range(cells):
        cells["start"], cells["end"] = both
    start: str | float
    end: str | float | None = None
    if "length" in cells and "end" not in cells:
        end = _length(cells["length"], sheet.units["length"])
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
                _check_range(begins, ends, _length(cells["length"], sheet.units["length"]))
    listed = [cells.get("presenters", ""), cells.get("guests", "")]
    listed += [cell for heading, cell in row.others.items() if _MORE_NAMES.fullmatch(heading)]
    names = [name for cell in listed for name in names_in(_REMARK.sub(" ", cell))]
    title, station = (plain_name(cells.get(key, "")) for key in ("title", "station"))
    weekdays = () if "recording" in cells else days.weekdays
    return Programme(title, start, end, cells.get("recording", ""), station, names, weekdays)


def _range(cells: dict[str, str]) -> tuple[str, str] | None:
    """The start and the end, if the column `start` holds both."""
    text = " ".join(cells["start"].lower().split())
    if len(text) > 100 or _WESTERN_OFFSET.search(text) or not (found := _RANGE.fullmatch(text)):
        return None
    start, end = found.groups()
    if cells.get("end", end).lower() != end:
        return None
    if (half := _HALF.search(end)) and not _HALF.search(start):  # 6:00-9:00 pm, 11:00-1:00 pm
        first, last = (_CLOCK.match(text) for text in (start.rpartition(" ")[2], end))
        same_half = first and last and int(first["h"]) % 12 <= int(last["h"]) % 12
        start += "am" if (half[1] == "a") == bool(same_half) else "pm"
    return start, end


def _check_range(start: datetime, end: datetime, length: float) -> None:
    """A length beside `18:30-05:00` shows whether that was meant as an offset from UTC."""
    seconds = (end.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds()
    if not length / 2 <= seconds <= 2 * length:
        raise ValueError(
            "the range of times does not fit the length; write an offset from UTC as "
            "2024-03-31T18:30-05:00"
        )


def _end(cells: dict[str, str], start: datetime, order: DateOrder) -> datetime:
    day, clock, zone = _moment(cells["end"], order)
    if "end date" in cells:
        day = _date(cells["end date"], order)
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


def _moment(text: str, order: DateOrder) -> tuple[date | None, timedelta, str]:
    """The date if there is one, the time since midnight (up to 48 h), and any offset from UTC."""
    plain = " ".join(text.lower().split())
    if _SERIAL.fullmatch(plain):
        days, seconds = divmod(round(float(plain.replace(",", ".")) * 86400), 86400)
        day = (_SERIAL_EPOCH + timedelta(days)).date() if days > 1 else None
        return day, timedelta(seconds=seconds), ""
    day = None
    if not _CLOCK.fullmatch(plain) and (both := _DATE_AND_CLOCK.fullmatch(plain)):
        day, plain = _date(both[1], order), both[2]
    plain = {"noon": "12:00", "midnight": "0:00"}.get(re.sub(r"^12(:00)? ?", "", plain), plain)
    if not (found := _CLOCK.fullmatch(plain)) or int(found["h"]) > (12 if found["half"] else 47):
        raise ValueError(f"{text!r} is not a time; write 18:30, or 2024-03-31 18:30")
    hours = int(found["h"]) % 12 + 12 * (found["half"] == "p") if found["half"] else int(found["h"])
    rest = 60 * int(found["m"] or 0) + float((found["s"] or "0").replace(",", "."))
    zone = "Z" if found["zone"] in _UTC else found["zone"] or ""
    return day, timedelta(hours=hours, seconds=rest), zone


@lru_cache(maxsize=64)
def _date(text: str, order: DateOrder) -> date:
    plain = _without_weekday(text)
    plain = re.sub(r"[ t]0?0:00(:00(\.0+)?)?z?$", "", plain)  # A workbook's dates have a time.
    with suppress(ValueError):
        if _SERIAL.fullmatch(plain) and not plain.startswith("0"):
            return (_SERIAL_EPOCH + timedelta(int(plain[:5]))).date()
        if found := _YEAR_FIRST.fullmatch(plain):
            return date(*map(int, filter(None, found.groups())))
        if found := _YEAR_LAST.fullmatch(plain):
            first, between, second, year = found.groups()
            form = "%m %d" if order == "mdy" and between != "." else "%d %m"
            form += " %Y" if len(year) == 4 else " %y"
            return datetime.strptime(f"{first} {second} {year}", form).date()
    words = re.findall(r"\d+|[^\d ]+", " ".join(terms(text)))
    names = [word for word in words if not word.isdecimal() and word not in _DATE_FILLERS]
    numbers = [word for word in words if word.isdecimal()]
    if names and len(numbers) == 2 and all(map(is_weekday, names[:-1])):
        form = "%d %Y %m" if len(numbers[1]) == 4 else "%d %y %m"
        with suppress(ValueError):
            day = datetime.strptime(f"{' '.join(numbers)} {month_number(names[-1])}", form).date()
            if 1900 <= day.year < 2100:
                return day
    raise ValueError(f"{text!r} is not a date; write 2024-03-31")


def _without_weekday(text: str) -> str:
    plain = " ".join(text.lower().split())
    first = _FIRST_WORD.match(plain)
    return plain[first.end() :] if first and is_weekday("".join(terms(first[1]))) else plain


def _date_order(texts: Sequence[tuple[str, str]]) -> DateOrder:
    """What the dates themselves show. Those with dots always start with the day."""
    seen: dict[str, tuple[str, str]] = {}
    for where, text in texts:
        found = _YEAR_LAST.match(_without_weekday(text))
        if found and found[2] != "." and (first := int(found[1])) != (second := int(found[3])):
            kind = "dmy" if first > 12 else "mdy" if second > 12 else "either"
            seen.setdefault(kind, (where, found[0]))
    if seen and ("dmy" in seen) == ("mdy" in seen):
        where, text = seen.get("mdy") or seen["either"]
        raise UserError(
            f"{where}: the file does not show whether {text!r} starts with the day or the month; "
            "give --date-order dmy or mdy"
        )
    return "mdy" if "mdy" in seen else "dmy"


def _length(text: str, unit: str) -> float:
    """In seconds. A bare number is minutes and `1:30` is hours, unless the heading has a unit."""
    plain, seconds = text.lower().replace(",", "."), 0.0
    scale = SECONDS_PER_UNIT.get(unit, 60)
    if re.fullmatch(r"[1-9]\d?\.\d{3}", plain) and 1000 * float(plain) * scale <= 86400:
        raise ValueError(
            f"the {text[-4]!r} in {text!r} may mark thousands or decimals; write whole numbers"
        )
    with suppress(ValueError):
        if ":" in plain:
            in_minutes = plain.count(":") == 2 or unit.startswith("m")
            seconds = parse_seconds(plain) * (1 if in_minutes else 60)
        elif re.fullmatch(r"[\d.]+(e[+-]\d+)?", plain):
            if unit not in SECONDS_PER_UNIT and re.fullmatch(r"0\.\d{3,}", plain):
                seconds = round(float(plain) * 86400)  # A time that has lost its format.
            else:
                seconds = float(plain) * scale
        elif found := _LENGTH.fullmatch(plain):
            hours, minutes, rest = (float(part or 0) for part in found.groups())
            seconds = 3600 * hours + 60 * minutes + rest
    if not 0 < seconds <= 86400:
        raise ValueError(f"{text!r} is not a length of up to a day; write 90 min, or 1:30:00")
    return seconds
