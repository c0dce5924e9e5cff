"""`review`: name and correct voices by ear, in a browser."""

import threading
import webbrowser
from contextlib import suppress
from typing import Literal

from pydantic import Field

from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job
from spkarchive.wording import counted


class ReviewJob(Job):
    """Name and correct voices by ear, in a browser. It runs until Ctrl-C."""

    command: Literal["review"] = "review"
    archive: Location
    """The archive."""
    port: int | None = Field(default=None, ge=0, le=65535)
    """The port to listen on; by default 8741, or any other if that is taken."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. This machine's name, or 0.0.0.0, lets colleagues in."""
    browser: bool = True
    """Open the page in a browser."""


class ReviewReport(Report):
    """What was done until the server stopped."""

    edits: int
    """Made or undone."""

    def render(self) -> str:
        return f"Stopped. {counted(self.edits, 'edit')} saved."


def run(job: ReviewJob, progress: Progress = SILENT) -> ReviewReport:
    from spkarchive.web.server import ReviewServer

    progress.stage("Opening the archive")
    server = ReviewServer(job.archive, job.host, job.port, progress)
    with server, suppress(KeyboardInterrupt):
        progress.note("Ctrl-C stops the server.")
        print(f"Open {server.address}", flush=True)
        if server.shared:
            progress.warn(
                "whoever has this address can listen and edit, and nothing is encrypted: "
                "use it on a network that you trust"
            )
        if job.browser:  # In a thread, since some browsers return only when they are closed.
            address = server.single_use_address
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.wait()
    return ReviewReport(edits=server.review.edits)
