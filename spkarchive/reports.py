"""What every command returns, and the entries that several reports share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, ConfigDict

from spkarchive.wording import Printable

LISTED = 20
"""The most files that a report prints in a list that may be long."""

BUSY = "A run is writing to the archive. It tracks the change when it ends; or run `track` then."


class Entry(BaseModel):
    """A report, or any part of one."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Report(Entry):
    """The result of a job. `--json` prints its fields; otherwise the terminal gets `render()`."""

    @abstractmethod
    def render(self) -> str: ...

    def exit_status(self) -> int:
        return 0


class FileProblem(Entry):
    path: Printable
    show: str | None = None
    """The show's id, if it has one."""
    cause: Printable
    log: str | None = None
    """The log of the run in which it failed, within the archive."""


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
        if logs := sorted({problem.log for problem in problems[:most] if problem.log}):
            yield f"Details are in the archive's {', '.join(logs)}."


class UnmatchedSegments(Entry):
    without_segments: list[Printable]
    """Shows that the annotations lack."""
    without_audio: list[Printable]
    """Ids in the annotations that match no show, or several."""
