"""The report of `demo`."""

import shlex

from spkarchive.reports.base import Entry, Report
from spkarchive.reports.find import FindReport
from spkarchive.reports.scores import percent
from spkarchive.reports.tables import table
from spkarchive.reports.voices import VoicesReport
from spkarchive.reports.wording import Printable, counted, duration, short_clock

_SECONDS_PER_COLUMN = 2


class DemoTurn(Entry):
    start: float
    end: float
    speaker: str

    def line(self) -> str:
        first, last = (round(time / _SECONDS_PER_COLUMN) for time in (self.start, self.end))
        bar = " " * first + "#" * max(1, last - first)
        return f"  {short_clock(self.start)}-{short_clock(self.end)}  {self.speaker}  {bar}"


class DemoShow(Entry):
    id: str
    der: float
    turns: list[DemoTurn]

    def lines(self) -> list[str]:
        speakers = counted(len({turn.speaker for turn in self.turns}), "speaker")
        return [f"{self.id}: {speakers}", *(turn.line() for turn in self.turns), ""]


class DemoReport(Report):
    """Who spoke when in the bundled sample, and where one of them is heard."""

    folder: Printable | None
    """Where the sample, its archive, its turns and its pages were kept."""
    der: float
    """Against the sample's references, as a fraction."""
    shows: list[DemoShow]

    voices: VoicesReport
    """Before the first of them was named."""
    name: Printable
    found: FindReport
    """Where that name speaks."""

    def render(self) -> str:
        voices = (
            (voice.voice, duration(voice.seconds), str(voice.shows)) for voice in self.voices.voices
        )
        lines = [
            "1. Who speaks when",
            "$ spkarchive index shows --archive archive",
            "",
            *(line for show in self.shows for line in show.lines()),
            f"DER against the sample's references: {percent(self.der)} %.",
            "The sample is synthetic speech, and easier than real radio.",
            "",
            "2. One voice for each person, across all shows",
            "$ spkarchive voices --archive archive",
            "",
            table(("voice", ">airtime", ">shows"), voices),
            "",
            "3. Name a voice, and find it everywhere",
            f"$ spkarchive enroll {shlex.quote(self.name)} --voice {self.voices.voices[0].voice} "
            "--archive archive",
            f"$ spkarchive find {shlex.quote(self.name)} --archive archive",
            "",
            self.found.render(),
            "",
            "4. Look and listen",
            "$ spkarchive report --archive archive -o report",
            "",
        ]
        if self.folder is None:
            lines.append("`spkarchive demo DIR` keeps the audio, the archive and its pages.")
        else:
            lines.append(f"Open {self.folder}/report/index.html in a browser.")
            lines.append(f"To try the commands yourself: cd {shlex.quote(self.folder)}")
        return "\n".join(lines)
