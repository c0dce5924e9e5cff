"""The report of `status`."""

from datetime import datetime
from typing import Any, Literal

from spkarchive.reports.base import Entry, Report
from spkarchive.reports.files import FileProblem, problem_lines
from spkarchive.reports.wording import Printable, counted, duration, pace


class LastRun(Entry):
    state: Literal["running", "finished", "stopped"]
    started: datetime
    seconds: float
    """Wall-clock time up to its last commit."""
    shows: int
    audio_seconds: float
    left: int
    """Files and shows that it has not reached."""


class StatusReport(Report):
    """What an archive holds."""

    archive: Printable
    shows: int
    hours: float
    speech_hours: float
    speakers: int
    """Counted show by show."""
    stored_bytes: int
    model: str
    """The key of the archive's model."""
    settings: dict[str, Any]
    shows_with_features: int
    outdated: int
    """Shows that are yet to be redone with the archive's model and settings."""
    last_run: LastRun | None
    partial: list[FileProblem]
    failed: list[FileProblem]

    def render(self) -> str:
        settings = "".join(f", {name} {value}" for name, value in self.settings.items())
        facts = {
            "Archive": self.archive,
            "Shows": f"{self.shows:,}, of which {self.shows_with_features:,} with features",
            "Audio": f"{duration(self.hours * 3600)}, with {duration(self.speech_hours * 3600)} "
            f"of speech by {counted(self.speakers, 'speaker')} (counted per show)",
            "Stored": f"{self.stored_bytes / 1e6:,.1f} MB",
            "Model": f"{self.model[:12]}{settings}",
        }
        if run := self.last_run:
            done = f", {pace(run.audio_seconds, run.seconds)}" if run.audio_seconds else ""
            done += f"; {run.left:,} left" if run.left else ""
            started = f"{run.started.astimezone():%Y-%m-%d %H:%M}"
            facts["Last run"] = f"{started}, {run.state}: {counted(run.shows, 'show')}{done}"
        if self.outdated:
            facts["To redo"] = f"{counted(self.outdated, 'show')}; the next `index` takes them up"
        lines = [f"{name:<9} {fact}" for name, fact in facts.items()]
        lines += problem_lines("Read in part", self.partial)
        lines += problem_lines("Failed", self.failed)
        return "\n".join(lines)
