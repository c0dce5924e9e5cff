"""Files that failed or were read in part, as reports list them."""

from collections.abc import Iterator, Sequence

from spkarchive.reports.base import Entry, Report
from spkarchive.reports.wording import Printable

LISTED = 20
"""The most files that a report prints in a list that may be long."""


class FileProblem(Entry):
    path: Printable
    show: str | None = None
    """The show's id, if it has one."""
    cause: Printable


class FilesReport(Report):
    """Of a job in which a file fails alone."""

    failed: list[FileProblem]

    def exit_status(self) -> int:
        return 3 if self.failed else 0


def problem_lines(
    title: str, problems: Sequence[FileProblem], most: int | None = None
) -> Iterator[str]:
    if problems:
        yield f"\n{title} ({len(problems):,}):"
        for problem in problems[:most]:
            yield f"  {problem.path}: {problem.cause}"
        if most and len(problems) > most:
            yield f"  and {len(problems) - most:,} more, which --json lists"
