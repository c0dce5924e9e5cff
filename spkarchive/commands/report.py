"""`report`: an archive as static pages."""

from typing import Literal

from spkarchive.identities.queries import open_labels
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, FileProblem, Report, problem_lines
from spkarchive.settings import Job
from spkarchive.web.publish import SiteOptions, check_audio_root, publish
from spkarchive.wording import Printable, counted


class ReportJob(Job, SiteOptions):
    """Write an archive as static pages: an overview, and a page for each person and show."""

    command: Literal["report"] = "report"


class SiteReport(Report):
    """The pages that were written."""

    index: Printable
    """The page to open."""
    shows: int
    people: int
    """The names and voices that have a page."""
    without_audio: int
    """Shows whose pages cannot play."""
    unplayable: list[FileProblem] = []
    """Those shows, each with its cause."""

    def render(self) -> str:
        people = "1 person" if self.people == 1 else f"{self.people:,} people"
        text = f"Wrote pages for {counted(self.shows, 'show')} and {people}. Open {self.index}"
        return "\n".join([text, *problem_lines("Will not play", self.unplayable, LISTED)])


def run(job: ReportJob, progress: Progress = SILENT) -> SiteReport:
    labels = open_labels(job.archive, progress)
    check_audio_root(labels, job)
    written = publish(labels, job, progress)
    return SiteReport(
        index=f"{job.output.rstrip('/')}/index.html",
        without_audio=len(written.unplayable),
        **written._asdict(),
    )
