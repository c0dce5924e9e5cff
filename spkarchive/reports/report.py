"""The report of `report`."""

from spkarchive.reports.base import Report
from spkarchive.reports.wording import Printable, counted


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
