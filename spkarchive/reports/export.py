"""The report of `export`."""

from spkarchive.reports.base import Report
from spkarchive.reports.wording import Printable, counted


class ExportReport(Report):
    """What was written."""

    output: Printable
    format: str
    shows: int

    def render(self) -> str:
        return f"Wrote {counted(self.shows, 'show')} to {self.output} as {self.format}."
