"""Settings, report fields and wording that `find` and `voices` share."""

from collections.abc import Iterable

from pydantic import Field

from spkarchive.formats.dates import Moment
from spkarchive.formats.spreadsheets import csv_text
from spkarchive.locations import Folder, Location
from spkarchive.reports import Entry, FileProblem, FilesReport
from spkarchive.station.selection import AiringFilter

SUGGESTIONS = "A name with ? is a suggestion; `spkarchive fix` confirms or denies it."


class ListingOptions(AiringFilter):
    archive: Location
    """The archive."""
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


def day(time: Moment | None) -> str:
    return f"{time:%Y-%m-%d}" if time else ""


def shown_name(name: str | None, confirmed: bool) -> str:
    return f"{name}?" if name and not confirmed else name or ""
