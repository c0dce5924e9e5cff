"""The report of `find`."""

from datetime import datetime

from spkarchive.reports.base import Entry
from spkarchive.reports.files import problem_lines
from spkarchive.reports.listing import (
    SUGGESTIONS,
    Listing,
    entries_csv,
    shown_name,
)
from spkarchive.reports.tables import table
from spkarchive.reports.wording import Printable, clock, counted, duration


class FoundTurn(Entry):
    show: str
    broadcast: datetime | None
    """When the turn went on air, if the show's time is known."""
    start: float
    end: float
    seconds: float
    voice: str | None
    name: str | None
    confidence: float
    """That this is the person sought."""
    confirmed: bool
    """Whether a person gave the name. If not, it is a suggestion."""
    path: Printable
    clip: Printable | None = None


class Airtime(Entry):
    person: str
    """A name; or a voice id, for speech that has no name."""
    show: str | None = None
    month: str | None = None
    """Such as `2024-03`. In sums by month, None stands for the shows without a date."""
    seconds: float
    confirmed_seconds: float
    shows: int
    turns: int


class FindReport(Listing):
    """Turns in the order of their broadcast, or sums of airtime."""

    by: str | None
    seconds: float
    shows: int
    turns: list[FoundTurn]
    airtime: list[Airtime]

    def render(self) -> str:
        if self.as_csv:
            return (
                entries_csv(Airtime, self.airtime)
                if self.by
                else entries_csv(FoundTurn, self.turns)
            )
        if not self.shows:
            return "Nothing found."
        lines = [self._airtime_table() if self.by else self._turn_table(), ""]
        lines.append(f"{duration(self.seconds)} in {counted(self.shows, 'show')}.")
        if any(turn.name and not turn.confirmed for turn in self.turns):
            lines.append(SUGGESTIONS)
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])

    def _turn_table(self) -> str:
        rows = (
            (
                turn.show,
                turn.broadcast.isoformat(" ", "seconds") if turn.broadcast else "",
                clock(turn.start),
                f"{turn.seconds:.1f} s",
                f"{turn.confidence:.2f}",
                turn.voice or "",
                shown_name(turn.name, turn.confirmed),
            )
            for turn in self.turns
        )
        return table(
            ("show", "broadcast", ">start", ">length", ">confidence", "voice", "name"), rows
        )

    def _airtime_table(self) -> str:
        periods = [self.by] if self.by in ("show", "month") else []
        rows = (
            (
                *(getattr(entry, period) or "no date" for period in periods),
                entry.person,
                duration(entry.seconds),
                duration(entry.confirmed_seconds),
                f"{entry.shows:,}",
                f"{entry.turns:,}",
            )
            for entry in self.airtime
        )
        return table((*periods, "person", ">airtime", ">confirmed", ">shows", ">turns"), rows)
