"""The report of `index`."""

from spkarchive.reports.files import LISTED, FileProblem, FilesReport, problem_lines
from spkarchive.reports.plan import Plan
from spkarchive.reports.segments import UnmatchedSegments
from spkarchive.reports.wording import Printable, counted, pace


class IndexReport(FilesReport):
    """What one run added to an archive."""

    archive: Printable
    shows: int
    """Shows in the archive now."""
    new: int = 0
    redone: int = 0
    """Shows whose file had grown, whose stores were damaged, or whose settings had changed."""
    unchanged: int
    """Files that were not read again, other than those in `failed`."""
    moved: int = 0
    copies: int = 0
    """Files with the same content as another. They are one show."""
    left: int = 0
    """Files and shows that `stop_at` left for the next run."""
    audio_seconds: float = 0
    """The length of the new and the redone shows."""
    seconds: float
    """Wall-clock time."""
    partial: list[FileProblem]
    """New and redone shows of which a part could not be read."""
    failed: list[FileProblem]
    """Files and shows that failed, in this run or, if they were not tried again, earlier."""
    unmatched: UnmatchedSegments | None = None
    """With `segments`, the ids that match nothing."""
    plan: Plan | None = None
    """With `dry_run`, what a run would do."""

    def render(self) -> str:
        if self.plan:
            return self.plan.render(self.unchanged, LISTED)
        others = {
            "redone": self.redone,
            "unchanged": self.unchanged,
            "moved": self.moved,
            "with the same content as another": self.copies,
            "left for the next run": self.left,
            "failed": len(self.failed),
        }
        counts = [counted(self.new, "new show"), *(f"{n:,} {k}" for k, n in others.items() if n)]
        lines = [f"{', '.join(counts)}."]
        if self.audio_seconds:
            lines.append(f"{pace(self.audio_seconds, self.seconds)}.")
        lines.append(f"{self.archive} holds {counted(self.shows, 'show')}.")
        lines += problem_lines("Read in part", self.partial, LISTED)
        lines += problem_lines("Failed", self.failed, LISTED)
        if self.failed:
            lines.append("A file is tried again when it changes, or with --retry-failed.")
        return "\n".join(lines)
