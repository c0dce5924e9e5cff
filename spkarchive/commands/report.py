"""`report`: an archive as static pages."""

from typing import Literal

from spkarchive.errors import UserError
from spkarchive.identities.queries import open_labels
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job
from spkarchive.storage.files import remove, sizes_in, write_bytes
from spkarchive.web.pages import is_page
from spkarchive.web.site import SiteOptions, build_site
from spkarchive.wording import Printable, counted

_MARK = ".spkarchive-report"


class ReportJob(Job, SiteOptions):
    """Write an archive as static pages: an overview, and a page for each person and show."""

    command: Literal["report"] = "report"


class SiteReport(Report):
    """The pages that were written."""

    index: Printable
    """The page to open."""
    shows: int
    people: int
    """Names, and voices that come back."""
    without_audio: int
    """Shows whose pages cannot play."""

    def render(self) -> str:
        people = "1 person" if self.people == 1 else f"{self.people:,} people"
        text = f"Wrote pages for {counted(self.shows, 'show')} and {people}. Open {self.index}"
        if self.without_audio:
            text += (
                f"\n{counted(self.without_audio, 'show')} cannot be played: the audio was "
                "replaced, or is remote and needs --audio-url."
            )
        return text


def run(job: ReportJob, progress: Progress = SILENT) -> SiteReport:
    labels, output = open_labels(job.archive, progress), job.output.rstrip("/")
    before = sizes_in(output).keys()
    if _MARK not in before and any(not name.startswith(".") for name in before):
        raise UserError(f"{output} holds other files: give the report a new or empty folder")
    site = build_site(labels, job)
    write_bytes(f"{output}/{_MARK}", b"")
    progress.stage("Writing pages", len(site.shows) + len(site.people))
    written = set()
    for name, text in site.files():
        write_bytes(f"{output}/{name}", text.encode(), durable=False)
        written.add(name)
        progress.advance(is_page(name))
    # The page of a person who has since been forgotten must not stay behind.
    for name in filter(is_page, before - written):
        remove(f"{output}/{name}")
    return SiteReport(
        index=f"{output}/index.html",
        shows=len(site.shows),
        people=len(site.people),
        without_audio=sum(not show.audio for show in site.shows),
    )
