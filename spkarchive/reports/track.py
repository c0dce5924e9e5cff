"""The report of `track`."""

from spkarchive.reports.base import Entry, Report
from spkarchive.reports.tables import table
from spkarchive.reports.wording import counted, duration


class Tracked(Entry):
    name: str
    shows: int
    suggested_seconds: float
    confirmed_seconds: float


class TrackReport(Report):
    """How much speech bears each name."""

    method: str
    scoring: str
    unit: str
    threshold: float
    shows: int
    speech_seconds: float
    names: list[Tracked]
    """The one who speaks most first."""

    def render(self) -> str:
        if not self.names:
            return "The archive has no names to track: `spkarchive enroll` adds one."
        rows = (
            (n.name, f"{n.shows:,}", duration(n.suggested_seconds), duration(n.confirmed_seconds))
            for n in self.names
        )
        named = sum(name.suggested_seconds + name.confirmed_seconds for name in self.names)
        return (
            f"{table(('name', '>shows', '>suggested', '>confirmed'), rows)}\n\n"
            f"{duration(named)} of {duration(self.speech_seconds)} of speech in "
            f"{counted(self.shows, 'show')} bear a name ({self.method} on the {self.scoring} of "
            f"{self.unit}, threshold {self.threshold:.3g})."
        )
