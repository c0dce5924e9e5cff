"""The report of `fix`."""

from datetime import datetime

from spkarchive.reports.base import Entry, Report
from spkarchive.reports.enroll import BUSY
from spkarchive.reports.tables import table
from spkarchive.reports.wording import Printable


class EditEntry(Entry):
    id: str
    """What `fix undo` takes."""
    made: datetime
    action: str
    says: Printable


class FixReport(Report):
    """The edits that were made, listed or undone."""

    action: str
    edits: list[EditEntry]
    tracked: bool = True
    """False if a run was writing to the archive. The edit holds, and that run learns from it."""

    def render(self) -> str:
        if self.action == "list":
            rows = ((e.id, f"{e.made.astimezone():%Y-%m-%d %H:%M}", e.says) for e in self.edits)
            return table(("edit", "made", "says"), rows) if self.edits else "No edits."
        verb = "Undone" if self.action == "undo" else "Saved"
        lines = [f"{verb}: {edit.says} (edit {edit.id})" for edit in self.edits]
        return "\n".join((lines or ["Nothing new."]) + ([] if self.tracked else [BUSY]))
