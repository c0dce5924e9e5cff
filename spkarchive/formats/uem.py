"""UEM, the regions to score: `show channel start end`."""

from collections.abc import Iterable

from spkarchive.formats.fields import as_show, records
from spkarchive.formats.times import parse_span
from spkarchive.metrics.annotation import Region


def format_uem(show_id: str, seconds: float) -> str:
    return f"{as_show(show_id)} 1 0.000 {seconds:.3f}\n"


def parse_uem(lines: Iterable[str]) -> dict[str, list[Region]]:
    shows: dict[str, list[Region]] = {}
    for fields in records(lines):
        if len(fields) != 4:
            raise ValueError(f"{len(fields)} fields where UEM has 4: show, channel, start, end")
        shows.setdefault(as_show(fields[0]), []).append(parse_span(*fields[2:]))
    return shows
