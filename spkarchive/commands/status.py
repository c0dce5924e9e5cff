"""`status`: read from the catalog alone, so it is quick and can be asked during a run."""

from datetime import datetime
from typing import Any, Literal

from spkarchive.archive.catalog import failures, partial_shows
from spkarchive.archive.reader import Archive
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, Report, problem_lines
from spkarchive.settings import Job
from spkarchive.storage.lease import is_held
from spkarchive.storage.model_choice import (
    HOW_TO_GET,
    describe_networks,
)
from spkarchive.storage.networks import PUBLISHED, Role
from spkarchive.wording import Printable, counted, duration, pace


class StatusJob(Job):
    """Say what an archive holds, and which files failed or were read in part."""

    command: Literal["status"] = "status"
    archive: Location
    """The archive."""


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
    networks: list[Role]
    """The networks that the model holds."""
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
            "Method": describe_networks(self.networks),
        }
        if len(self.networks) < len(PUBLISHED):
            facts["Method"] += f"; for both, {HOW_TO_GET}, then `index --redo --networks`"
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


def run(job: StatusJob, progress: Progress = SILENT) -> StatusReport:
    archive = Archive(job.archive)
    manifest, shows = archive.manifest, archive.shows.values()
    recipe = manifest.recipe
    held: dict[Role, bool] = {"segmentation": recipe.segmentation, "embedding": recipe.network}
    return StatusReport(
        archive=archive.root,
        shows=len(shows),
        hours=sum(show.seconds for show in shows) / 3600,
        speech_hours=sum(show.speech_seconds for show in shows) / 3600,
        speakers=sum(show.speakers for show in shows),
        stored_bytes=sum(show.features_bytes + show.summary_bytes for show in shows)
        + sum(part.bytes for part in (*manifest.tables, *manifest.shows, *manifest.files)),
        model=manifest.recipe.model_key,
        networks=[role for role in held if held[role]],
        settings=manifest.recipe.options,
        shows_with_features=sum(show.features_bytes > 0 for show in shows),
        outdated=len(archive.outdated()),
        last_run=_last_run(archive),
        partial=partial_shows(shows),
        failed=failures(archive.files.values(), shows),
    )


def _last_run(archive: Archive) -> LastRun | None:
    last = archive.manifest.last_run
    if last is None:
        return None
    state = "finished" if last.finished else "running" if is_held(archive.root) else "stopped"
    return LastRun.model_validate({"state": state, **last.model_dump(exclude={"finished"})})
