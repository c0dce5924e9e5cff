"""`status`: opens no show's store, so it is quick, and can be asked during a run."""

from datetime import UTC, datetime
from typing import Any, Literal

from spkarchive.archive.catalog import failures, partial_shows
from spkarchive.archive.reader import Archive
from spkarchive.archive.run_log import log_name
from spkarchive.archive.stores import SHARED_STORES, stored_bytes
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, Report, problem_lines
from spkarchive.settings import Job
from spkarchive.storage.files import sizes_in
from spkarchive.storage.lease import is_held
from spkarchive.storage.networks import HOW_TO_GET, PUBLISHED, Role, describe_networks
from spkarchive.wording import Printable, counted, duration, pace


class StatusJob(Job):
    """Say what an archive holds, and which files failed or were read in part."""

    command: Literal["status"] = "status"
    archive: Location
    """The archive."""


class LastRun(Entry):
    state: Literal["running", "finished", "stopped"]
    killed: bool
    """Whether it stopped without being able to say so, as after `kill -9` or a power cut."""
    started: datetime
    seconds: float
    """Wall-clock time up to its last commit."""
    shows: int
    audio_seconds: float
    left: int
    """Files and shows that it has not reached."""
    total: int
    """Files and shows that it set out to read, redo or verify."""
    seconds_left: float | None
    """While it runs, an estimate of the time that those still take."""
    log: str
    """Its log, within the archive."""

    def render(self) -> str:
        state = "killed" if self.killed else self.state
        text = f"{self.started.astimezone():%Y-%m-%d %H:%M}, {state}: {counted(self.shows, 'show')}"
        if self.audio_seconds:
            text += f", {pace(self.audio_seconds, self.seconds)}"
        if self.left:
            text += f"; {self.left:,} left of {max(self.total, self.left):,}"
        if self.seconds_left is not None:
            text += f", about {duration(self.seconds_left)} to go"
        if self.state == "stopped":
            text += f". See {self.log}; the same command goes on from there"
        return text


class StatusReport(Report):
    """What an archive holds."""

    archive: Printable
    shows: int
    removed: int
    """Shows that `remove` took out."""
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
        if self.last_run:
            facts["Last run"] = self.last_run.render()
        if self.removed:
            facts["Removed"] = counted(self.removed, "show")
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
        removed=len(archive.removed),
        hours=sum(show.seconds for show in shows) / 3600,
        speech_hours=sum(show.speech_seconds for show in shows) / 3600,
        speakers=sum(show.speakers for show in shows),
        stored_bytes=_stored_bytes(archive),
        model=manifest.recipe.model_key,
        networks=[role for role in held if held[role]],
        settings=manifest.recipe.options,
        shows_with_features=sum(show.features_bytes > 0 for show in shows),
        outdated=len(archive.outdated()),
        last_run=_last_run(archive),
        partial=partial_shows(shows),
        failed=failures(archive.files.values(), shows),
    )


def _stored_bytes(archive: Archive) -> int:
    manifest = archive.manifest
    folders = (sizes_in(archive.locate(store.folder)) for store in SHARED_STORES)
    return (
        sum(map(stored_bytes, archive.shows.values()))
        + sum(sum(sizes.values()) for sizes in folders)
        + sum(part.bytes for part in manifest.catalog_parts)
    )


def _last_run(archive: Archive) -> LastRun | None:
    last = archive.manifest.last_run
    if last is None:
        return None
    running = not (last.finished or last.stopped) and is_held(archive.root)
    seconds_left = None
    if running and last.expected_end:
        seconds_left = max((last.expected_end - datetime.now(UTC)).total_seconds(), 0)
    return LastRun(
        state="finished" if last.finished else "running" if running else "stopped",
        killed=not (last.finished or last.stopped or running),
        seconds_left=seconds_left,
        log=log_name(last.started),
        **last.model_dump(include=set(LastRun.model_fields)),
    )
