"""Settings that the commands about names and voices share."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import Field

from spkarchive.formats.spreadsheets import csv_text
from spkarchive.identities.queries import ShowFilter
from spkarchive.locations import Folder
from spkarchive.reports import Entry, FileProblem, FilesReport

SUGGESTIONS = "A name with ? is a suggestion; `spkarchive fix` confirms or denies it."


class ListingOptions(ShowFilter):
    csv: bool = False
    """Print CSV instead of a table."""
    clips: Folder | None = None
    """A folder for the audio of each row, as WAV files."""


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
