"""When a show was broadcast: by a pattern in its path, or by its BWF header."""

import re
from datetime import datetime

from spkarchive.archive.labels import Labels
from spkarchive.errors import UserError

_FIELDS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2}
_YEAR_FIRST = re.compile(
    r"(?<!\d)(?P<Y>(?:19|20)\d\d)(?P<between>[-_./]?)(?P<m>\d\d)(?P=between)(?P<d>\d\d)"
    r"(?:[-_ T/]?(?P<H>[01]\d|2[0-3])[-_.:h]?(?P<M>[0-5]\d)(?:[-_.:]?(?P<S>[0-5]\d))?)?(?!\d)"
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
    return re.compile(expression)


def time_in(path: str, pattern: re.Pattern[str]) -> datetime | None:
    """The last match that is a real time, since a file's name says more than its folders."""
    for found in reversed(list(pattern.finditer(path))):
        fields = found.groupdict()
        try:
            year = fields.get("Y") or datetime.strptime(fields["y"], "%y").year
            month, day, hour, minute, second = (int(fields.get(key) or 0) for key in "mdHMS")
            return datetime(int(year), month, day, hour, minute, second)
        except ValueError:
            continue
    return None


def broadcast_times(labels: Labels) -> dict[int, datetime | None]:
    """By `labels.shows`: from the user's patterns, the header, or a year-first date in the path."""
    patterns = [compile_pattern(e.source) for e in reversed(labels.edits) if e.action == "dates"]

    def time_of(path: str, header: str) -> datetime | None:
        for pattern in patterns:
            if time := time_in(path, pattern):
                return time
        return datetime.fromisoformat(header) if header else time_in(path, _YEAR_FIRST)

    return {place: time_of(show.location, show.recorded) for place, show in labels.shows.items()}
