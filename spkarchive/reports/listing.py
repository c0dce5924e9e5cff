"""What `voices` and `find` share: rows about people, as a table or as CSV."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import Field

from spkarchive.reports.base import Entry
from spkarchive.reports.files import FileProblem, FilesReport
from spkarchive.reports.spreadsheets import csv_text

SUGGESTIONS = "A name with ? is a suggestion; `spkarchive fix` confirms or denies it."


class Listing(FilesReport):
    failed: list[FileProblem]
    """Shows from which no clip could be cut."""
    as_csv: bool = Field(default=False, exclude=True)


def entries_csv(kind: type[Entry], entries: Iterable[Entry]) -> str:
    rows = (vars(entry).values() for entry in entries)
    return csv_text(kind.model_fields, rows).removesuffix("\n")


def day(time: datetime | None) -> str:
    return time.date().isoformat() if time else ""


def shown_name(name: str | None, confirmed: bool) -> str:
    return f"{name}?" if name and not confirmed else name or ""
