"""The report of `enroll`."""

from spkarchive.reports.base import Entry
from spkarchive.reports.files import FilesReport, problem_lines
from spkarchive.reports.tables import table
from spkarchive.reports.wording import duration

BUSY = "A run is writing to the archive. It tracks the change when it ends; or run `track` then."


class Enrolled(Entry):
    name: str
    added_seconds: float
    """The speech that this run added; 0 if the name had it all."""
    left_out_seconds: float = 0
    """Other people's speech in the same recordings."""
    found_seconds: float = 0
    """The speech in the archive that now bears the name."""
    shows: int = 0


class EnrollReport(FilesReport):
    """The names that were taught, and how much of each the archive holds."""

    names: list[Enrolled]
    tracked: bool
    """False if a run was writing to the archive. That run then tracks the names."""

    def render(self) -> str:
        rows = (
            (
                entry.name,
                duration(entry.added_seconds) if entry.added_seconds else "nothing new",
                duration(entry.left_out_seconds) if entry.left_out_seconds else "",
                duration(entry.found_seconds),
                f"{entry.shows:,}",
            )
            for entry in self.names
        )
        lines = [table(("name", ">enrolled", ">others left out", ">found", ">shows"), rows)]
        lines += [] if self.tracked else [BUSY]
        return "\n".join([*lines, *problem_lines("Not enrolled", self.failed)])
