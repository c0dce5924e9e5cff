"""Times of broadcast, whose time of day or time zone may be unknown."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator

Moment = datetime | date
"""A plain date has an unknown time of day. A time without a zone is in this machine's zone."""

_DAY = re.compile(r"\d{4}-?\d\d-?\d\d")
_CLOCK_EPOCHS = {date(year, 1, 1) for year in (1904, 1970, 1980, 2000, 2001)} | {date(1969, 12, 31)}


def has_time(moment: Moment) -> bool:
    return isinstance(moment, datetime)


def later(moment: Moment, seconds: float) -> Moment:
    """The moment `seconds` into a show that began at `moment`. A date stays as it is."""
    return moment + timedelta(seconds=seconds) if has_time(moment) else moment


def local_time(moment: Moment) -> datetime:
    """A time without a zone, for sorting and for tables. A date counts from its midnight."""
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time.min)
    return moment.astimezone().replace(tzinfo=None) if moment.tzinfo else moment


def shown(moment: Moment) -> str:
    """Such as `2026-03-31`, `2026-03-31 06:00:00` or `2026-03-31 06:00:00+00:00`."""
    return moment.isoformat(" ", "seconds") if isinstance(moment, datetime) else moment.isoformat()


def within(moment: Moment, since: Moment | None, until: Moment | None) -> bool:
    """Whether `moment` may lie from `since` to `until`, both included. A date is its whole day."""
    return (since is None or local_time(since) <= _last(moment)) and (
        until is None or local_time(moment) <= _last(until)
    )


def _last(moment: Moment) -> datetime:
    return local_time(moment) if has_time(moment) else datetime.combine(moment, time.max)


def parse_moment(text: str) -> Moment:
    """An ISO 8601 date, or a date and time. Raises ValueError for anything else."""
    text = text.strip()
    try:
        return (date if _DAY.fullmatch(text) else datetime).fromisoformat(text)
    except ValueError:
        raise ValueError("give a day as YYYY-MM-DD, or a time as YYYY-MM-DDTHH:MM") from None


def is_placeholder(moment: Moment) -> bool:
    """Whether a header's date is impossible, or the first day of a clock that was never set."""
    day = local_time(moment).date()
    return day.year <= 1900 or day > date.today() + timedelta(days=1) or day in _CLOCK_EPOCHS


def _parsed(value: Any) -> Any:
    return value if isinstance(value, date) else parse_moment(str(value))


TypedMoment = Annotated[Moment, BeforeValidator(_parsed)]
"""The type of a setting such as `since`."""
