"""All that an export can say about a turn, and the CSV table that says it."""

from collections.abc import Iterable
from typing import NamedTuple

from spkarchive.formats.fields import format_score
from spkarchive.reports.spreadsheets import csv_text


class Row(NamedTuple):
    """One turn. What is not known is None."""

    show: str
    path: str
    """Where the show's audio was last seen."""
    start: float
    end: float
    speaker: str
    voice: str | None = None
    name: str | None = None
    confidence: float | None = None
    """That the name is right."""
    confirmed: bool = False
    """Whether a person gave or confirmed the name."""
    gender: str | None = None
    """A guess, `female` or `male`. It is written only when asked for."""


def format_csv(rows: Iterable[Row], gender: bool) -> str:
    columns = Row._fields if gender else Row._fields[:-1]
    return csv_text(columns, (_cells(row)[: len(columns)] for row in rows))


def _cells(row: Row) -> list[object]:
    figures = {
        "start": f"{row.start:.3f}",
        "end": f"{row.end:.3f}",
        "confidence": format_score(row.confidence, ""),
    }
    return list((row._asdict() | figures).values())
