"""Times of broadcast, whose time of day or time zone may be unknown."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Annotated, Any

from pydantic import BeforeValidator

Moment = datetime | date
"""A plain date has an unknown time of day. A time without a zone is by the station's clocks."""

_DAY = re.compile(r"\d{4}-?\d\d-?\d\d")
_CLOCK_EPOCHS = {date(year, 1, 1) for year in (1904, 1970, 1980, 2000, 2001)} | {date(1969, 12, 31)}


def has_time(moment: Moment) -> bool:
    return isinstance(moment, datetime)


def instant(moment: Moment | None, zone: tzinfo | None) -> float:
    """Seconds since 1970 in UTC, and infinite for None. A date is its midnight.

    A time without a zone is in `zone`, or else in this machine's.
    """
    if moment is None:
        return math.inf
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time.min)
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def later(moment: Moment, seconds: float, zone: tzinfo | None) -> Moment:
    """What the clocks of `zone` show `seconds` after `moment`. A date stays as it is."""
    if not isinstance(moment, datetime):
        return moment
    then = datetime.fromtimestamp(instant(moment, zone) + seconds, UTC)
    if moment.tzinfo:  # A fixed offset, since times of one zone compare by their clocks alone.
        return then.astimezone(timezone(then.astimezone(zone).utcoffset() or timedelta()))
    return datetime.fromtimestamp(then.timestamp(), zone).replace(tzinfo=None)


def clock_time(moment: Moment) -> datetime:
    """Without its zone. A date is its midnight."""
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time.min)
    return moment.replace(tzinfo=None)


def shown(moment: Moment) -> str:
    """Such as `2026-03-31`, `2026-03-31 06:00:00` or `2026-03-31 06:00:00+00:00`."""
    return moment.isoformat(" ", "seconds") if isinstance(moment, datetime) else moment.isoformat()


def in_order(since: Moment, until: Moment) -> bool:
    """Whether the period holds any time. A date as `until` counts to its end."""
    last = until if has_time(until) else datetime.combine(until, time.max)
    return instant(since, UTC) <= instant(last, UTC)


def parse_moment(text: str) -> Moment:
    """An ISO 8601 date, or a date and time. Raises ValueError for anything else."""
    text = text.strip()
    try:
        return (date if _DAY.fullmatch(text) else datetime).fromisoformat(text)
    except ValueError:
        raise ValueError("give a day as YYYY-MM-DD, or a time as YYYY-MM-DDTHH:MM") from None


def is_placeholder(moment: Moment) -> bool:
    """Whether a header's date is impossible, or the first day of a clock that was never set."""
    day = clock_time(moment).date()
    return day.year <= 1900 or day > date.today() + timedelta(days=1) or day in _CLOCK_EPOCHS


def _parsed(value: Any) -> Any:
    return value if isinstance(value, date) else parse_moment(str(value))


TypedMoment = Annotated[Moment, BeforeValidator(_parsed)]
"""The type of a setting such as `since`."""
