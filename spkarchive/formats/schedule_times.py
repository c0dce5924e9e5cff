"""Reads the dates, times of day, ranges and lengths in the cells of a schedule."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.formats.calendar_words import is_weekday, month_number
from spkarchive.formats.spreadsheets import SECONDS_PER_UNIT
from spkarchive.formats.text import parse_seconds

DateOrder = Literal["dmy", "mdy"]

UTC_WORDS = ("z", "utc", "gmt")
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


def has_date(text: str) -> bool:
    """Whether a date stands before the time of day."""
    plain = " ".join(text.lower().split())
    return bool(_DATE_AND_CLOCK.fullmatch(plain) or re.match(r"\d{5}[.,]", plain))


def parse_range(cell: str, end_cell: str | None) -> tuple[str, str] | None:
    """The start and the end, if the cell holds both and any `end_cell` agrees."""
    text = " ".join(cell.lower().split())
    if len(text) > 100 or _WESTERN_OFFSET.search(text) or not (found := _RANGE.fullmatch(text)):
        return None
    start, end = found.groups()
    if end_cell is not None and end_cell.lower() != end:
        return None
    if (half := _HALF.search(end)) and not _HALF.search(start):  # 6:00-9:00 pm, 11:00-1:00 pm
        first, last = (_CLOCK.match(text) for text in (start.rpartition(" ")[2], end))
        same_half = first and last and int(first["h"]) % 12 <= int(last["h"]) % 12
        start += "am" if (half[1] == "a") == bool(same_half) else "pm"
    return start, end


def parse_moment(text: str, order: DateOrder) -> tuple[date | None, timedelta, str]:
    """The date if there is one, the time since midnight (up to 48 h), and any offset from UTC."""
    plain = " ".join(text.lower().split())
    if _SERIAL.fullmatch(plain):
        days, seconds = divmod(round(float(plain.replace(",", ".")) * 86400), 86400)
        day = (_SERIAL_EPOCH + timedelta(days)).date() if days > 1 else None
        return day, timedelta(seconds=seconds), ""
    day = None
    if not _CLOCK.fullmatch(plain) and (both := _DATE_AND_CLOCK.fullmatch(plain)):
        day, plain = parse_date(both[1], order), both[2]
    plain = {"noon": "12:00", "midnight": "0:00"}.get(re.sub(r"^12(:00)? ?", "", plain), plain)
    if not (found := _CLOCK.fullmatch(plain)) or int(found["h"]) > (12 if found["half"] else 47):
        raise ValueError(f"{text!r} is not a time; write 18:30, or 2024-03-31 18:30")
    hours = int(found["h"]) % 12 + 12 * (found["half"] == "p") if found["half"] else int(found["h"])
    rest = 60 * int(found["m"] or 0) + float((found["s"] or "0").replace(",", "."))
    zone = "Z" if found["zone"] in UTC_WORDS else found["zone"] or ""
    return day, timedelta(hours=hours, seconds=rest), zone


@lru_cache(maxsize=64)
def parse_date(text: str, order: DateOrder) -> date:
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


def date_order(texts: Sequence[tuple[str, str]]) -> DateOrder:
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


def parse_length(text: str, unit: str) -> float:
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
