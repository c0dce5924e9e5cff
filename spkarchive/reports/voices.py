"""The report of `voices`."""

from datetime import datetime

from spkarchive.reports.base import Entry
from spkarchive.reports.files import problem_lines
from spkarchive.reports.listing import (
    SUGGESTIONS,
    Listing,
    day,
    entries_csv,
    shown_name,
)
from spkarchive.reports.tables import table
from spkarchive.reports.wording import Printable, clock, counted, duration


class VoiceEntry(Entry):
    voice: str
    name: str | None
    confirmed: bool
    """Whether a person gave the voice that name. If not, it is a suggestion."""
    seconds: float
    shows: int
    first: datetime | None
    """When the earliest of its shows was broadcast, as far as that is known."""
    last: datetime | None
    sample_show: str
    sample_path: Printable
    sample_start: float
    sample_end: float
    clip: Printable | None = None
    """The sample as a file, if that was asked for."""


class VoicesReport(Listing):
    """An archive's voices, the one that speaks most first."""

    total: int
    """All voices in the chosen shows, listed or not."""
    voices: list[VoiceEntry]

    def render(self) -> str:
        if self.as_csv:
            return entries_csv(VoiceEntry, self.voices)
        if not self.voices:
            return "No voices."
        rows = (
            (
                voice.voice,
                shown_name(voice.name, voice.confirmed),
                duration(voice.seconds),
                f"{voice.shows:,}",
                day(voice.first),
                day(voice.last),
                voice.clip or f"{voice.sample_path} at {clock(voice.sample_start)}",
            )
            for voice in self.voices
        )
        lines = [
            table(("voice", "name", ">airtime", ">shows", "first", "last", "sample"), rows),
            "",
        ]
        lines.append(f"{len(self.voices):,} of {counted(self.total, 'voice')}.")
        if any(voice.name and not voice.confirmed for voice in self.voices):
            lines.append(SUGGESTIONS)
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])
