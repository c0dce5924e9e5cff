"""When each show went out, by a date in its path or in its BWF header.

One recording under several dated names is one show with several airings.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from spkarchive.archive.attachments import zone_of
from spkarchive.archive.catalog import ShowFile
from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import Labels
from spkarchive.errors import UserError
from spkarchive.formats.dates import Moment, instant, is_placeholder, later, parse_moment

_FIELDS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2}
_ZONE = r"""(?P<zone>
    [-_ ]?(?i:UTC|GMT)[-+](?:0\d|1[0-4]|\d)(?::?(?:00|30|45))?(?!\d)
    | (?:[Zz]|[-_ ]?(?i:UTC|GMT))(?![A-Za-z+])
    # `0600-0700` is no offset, but `T060000-0700` and `06:00:00 -0700` are.
    | (?:\ ?\+|(?:(?<=T\d{6})|(?<=T\d\d:\d\d:\d\d)|(?<=[.,]\d{3})|(?<=:\d\d:\d\d)\ )-)
      (?:0\d|1[0-4]):?(?:00|30|45)
    | \+(?:0\d|1[0-4])
)?"""
_YEAR_FIRST = re.compile(
    r"""(?<!\d)(?P<Y>(?:19|20)\d\d)
    # The same between all three; or anything, and single digits, if the day is a folder.
    (?=(?P<between>[-_./]?)\d\d(?P=between)\d\d | [-_./]?\d\d[-_./]?\d\d/ | [-_./]\d\d?[-_./]\d\d?/)
    [-_./]?(?P<m>\d\d?+)[-_./]?(?P<d>\d\d?+)
    (?:
        (?:
            [-_ ]{1,3} | [Tt] | (?P<folder>/) | \ at\ (?=\d[.:]\d\d)
            | (?:[.@]|\ at\ |\ ?\()(?=\d\d[-.:h]?\d\d)
        )?
        (?!(?:19|20)\d\d(?P<again>[-_./]?)[01]\d(?P=again)[0-3]\d)  # A second date is no time.
        (?P<H>
            [01]\d|2[0-3]
            | \d(?=[:h]\d\d | [-.]\d\d[-.]\d\d | (?:[.:]\d\d)?\s?(?i:[ap]\.?m)(?![A-Za-z]))
        )
        (?:
            [-_.:h/]?(?P<M>[0-5]\d)
            # `06.00-07.00` has no seconds. Their fraction may follow with or without a mark.
            (?:(?!(?<=[.:h]\d\d)-\d\d[.:h]\d\d)[-_.:m]?(?P<S>[0-5]\d)(?:[.,]\d{1,9}|-?\d{3}(?!\d))?)?
            # An hour alone, but not the count in `2026-03-31 10 years on` or `31/01_intro`.
            | (?=[hZ/]|\s?(?i:[ap]\.?m(?![a-z]))|\.\w+$|$|(?(folder)(?!)|[-_]))
        )
        (?:\s?(?P<half>[AaPp])\.?[Mm](?![A-Za-z]))?  # `_AM` may be the station's band.
        """
    + _ZONE
    + r")?(?!\d)",
    re.VERBOSE,
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`%Y %y %m %d %H %M %S` stand for digits, and `*` for any part of one file or folder name."""
    seen: set[str] = set()
    expression = ""
    for token in re.findall(r"%.?|\*+|.", pattern.strip("*")):
        field = token[1:]
        if token.startswith("*"):
            expression += "[^/]*?"
        elif not token.startswith("%"):
            expression += re.escape(token)
        elif field in _FIELDS:
            digits = f"(?P<{field}>[0-9]{{{_FIELDS[field]}}})"
            expression += f"(?P={field})" if field in seen else digits
            seen.add(field)
        else:
            raise UserError(f"the pattern {pattern!r} has {token}: use %Y %y %m %d %H %M %S and *")
    if not ({"m", "d"} <= seen and {"Y", "y"} & seen):
        raise UserError(f"the pattern {pattern!r} needs a year (%Y or %y), %m and %d")
    if expression.endswith("Z") and "H" in seen:
        return re.compile(expression[:-1] + "(?P<zone>Z)")
    return re.compile(expression + f"(?x:{_ZONE})" * ("H" in seen))


def time_in(path: str, pattern: re.Pattern[str], after: int = 0) -> Moment | None:
    """A real date that `pattern` finds in `path`, of those that end past index `after`.

    The deepest name comes first, and in it the first date, since a logger may add when it stopped.
    """
    for found in sorted(pattern.finditer(path), key=lambda one: -path.count("/", 0, one.end())):
        if found.end() > after:
            with suppress(ValueError):
                return _moment(found.groupdict())
    return None


def _moment(fields: dict[str, str]) -> Moment:
    year = fields.get("Y") or datetime.strptime(fields["y"], "%y").year
    day = date(int(year), int(fields["m"]), int(fields["d"]))
    if not fields.get("H"):
        return day
    hour, minute, second = (int(fields.get(key) or 0) for key in "HMS")
    if fields.get("half") and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"].lower() == "p")
    return datetime.combine(day, time(hour, minute, second), _zone(fields.get("zone")))


def _zone(text: str | None) -> tzinfo | None:
    if not text:
        return None
    if not (offset := re.search(r"([-+])(\d\d??):?(\d\d)?$", text)):
        return UTC
    sign, hours, minutes = offset.groups("0")
    return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))


def _believed(moment: Moment | None) -> Moment | None:
    """A logger whose clock was never set names its files after the first day of 1970."""
    return None if moment and moment.timetuple()[:3] == (1970, 1, 1) else moment


class Dating:
    """Dates files by the patterns among an archive's edits, and else by the built-in rules."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._patterns = [compile_pattern(e.source) for e in reversed(edits) if e.action == "dates"]

    def of(self, location: str, path_id: str, recorded: str) -> Moment | None:
        """`path_id` is the file's path below the folder given, and `recorded` its BWF time.

        In order: the user's patterns, a date in the file's name, the header (which may hold the
        day that a tape was digitised), and a date in a folder from the given one downwards.
        """
        for pattern in self._patterns:
            if moment := time_in(location, pattern):
                return moment
        header = parse_moment(recorded) if recorded else None
        if header and is_placeholder(header):
            header = None
        if named := _believed(time_in(location, _YEAR_FIRST, location.rfind("/"))):
            return header if isinstance(header, datetime) and header.date() == named else named
        above_given = "/".join(location.split("/")[: -path_id.count("/") - 2])
        return header or _believed(time_in(location, _YEAR_FIRST, len(above_given)))


class Airing(NamedTuple):
    time: Moment | None
    """When the show began, by the station's clocks; None if none of its files has a date."""
    location: str
    """The file that gives this time. It may be gone: the audio is at the show's `location`."""
    zone: tzinfo | None
    """The station's. None stands for this machine's."""

    @property
    def start(self) -> float:
        """An instant, for sorting. Airings without a date come last."""
        return instant(self.time, self.zone)

    def time_at(self, seconds: float) -> Moment | None:
        """When that second of the show went out."""
        return self.time and later(self.time, seconds, self.zone)


def airings(labels: Labels, zone_name: str | None = None) -> dict[int, list[Airing]]:
    """At least one airing for each key of `labels.shows`, the earliest first.

    `zone_name` stands in for the station's zone.
    """
    dating, zone_name = Dating(labels.edits), zone_name or zone_of(labels.edits)
    zone = ZoneInfo(zone_name) if zone_name else None
    return {row: _airings_of(show.files, dating, zone) for row, show in labels.shows.items()}


def _airings_of(files: Iterable[ShowFile], dating: Dating, zone: tzinfo | None) -> list[Airing]:
    """One airing for each distinct time. Files with the same time, or with none, are copies."""
    found = []
    for file in files:
        if isinstance(moment := dating.of(*file), datetime) and moment.tzinfo:
            moment = later(moment, 0, zone)
        found.append(Airing(moment, file.location, zone))
    if len(found) == 1:
        return found
    # A copy that is named by the day alone is no second airing beside one with that day's time.
    timed_days = {one.time.date() for one in found if isinstance(one.time, datetime)}
    dated = {one.start: one for one in reversed(found) if one.time and one.time not in timed_days}
    return [dated[start] for start in sorted(dated)] or found[:1]
