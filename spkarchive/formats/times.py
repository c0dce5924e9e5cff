"""Times as people type them, and as annotations hold them."""

import re

MAX_SECONDS = 1e8
"""Over three years: no show is that long."""

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)")


def parse_seconds(text: str) -> float:
    """`70.5`, `70,5`, `1:10.5` or `0:01:10.5`. Anything else raises `ValueError`."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = _typed_seconds(text)
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"the time {text!r} is not between 0 and {MAX_SECONDS:,.0f} seconds")
    return seconds


def _typed_seconds(text: str) -> float:
    plain = text.strip().replace(",", ".")
    if clock := _CLOCK.fullmatch(plain):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    try:
        return float(plain)
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write seconds (70.5) or 1:10.5") from None


def parse_span(start: str, end: str) -> tuple[float, float]:
    span = parse_seconds(start), parse_seconds(end)
    if span[1] < span[0]:
        raise ValueError(f"the end, {end}, comes before the start, {start}")
    return span
