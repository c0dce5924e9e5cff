"""`index`: take in what is new, redo what must be redone, and gather the tables."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from spkarchive.archive.catalog import failures, partial_shows
from spkarchive.archive.reader import Archive, is_archive
from spkarchive.compute.profiles import chosen_profile
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile, find_audio
from spkarchive.identities.erasure import erase_forgotten
from spkarchive.indexing.compaction import complete
from spkarchive.indexing.dry_run import Plan, dry_run
from spkarchive.indexing.ingest import Ingest
from spkarchive.indexing.options import IndexOptions
from spkarchive.indexing.recipe import chosen_model, open_writer, require_apart
from spkarchive.indexing.repair import find_damage, redo_shows
from spkarchive.indexing.session import Session
from spkarchive.logs import traceback_without_message
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, FileProblem, FilesReport, UnmatchedSegments, problem_lines
from spkarchive.settings import Job
from spkarchive.storage.lease import Lease
from spkarchive.wording import Printable, counted, pace

_log = logging.getLogger(__name__)


class IndexJob(Job, IndexOptions):
    """Diarize the shows that an archive does not hold yet, and add them to it."""

    ARGUMENTS = ("audio",)
    command: Literal["index"] = "index"


class IndexReport(FilesReport):
    """What one run added to an archive."""

    archive: Printable
    shows: int
    """Shows in the archive now."""
    new: int = 0
    redone: int = 0
    """Shows whose file had grown, whose stores were damaged, or whose settings had changed."""
    unchanged: int
    """Files that were not read again, other than those in `failed`."""
    moved: int = 0
    copies: int = 0
    """Files with the same content as another. They are one show."""
    left: int = 0
    """Files and shows that `stop_at` left for the next run."""
    audio_seconds: float = 0
    """The length of the new and the redone shows."""
    seconds: float
    """Wall-clock time."""
    partial: list[FileProblem]
    """New and redone shows of which a part could not be read."""
    failed: list[FileProblem]
    """Files and shows that failed, in this run or, if they were not tried again, earlier."""
    unmatched: UnmatchedSegments | None = None
    """With `segments`, the ids that match nothing."""
    plan: Plan | None = None
    """With `dry_run`, what a run would do."""

    def render(self) -> str:
        if self.plan:
            return self.plan.render(self.unchanged, LISTED)
        others = {
            "redone": self.redone,
            "unchanged": self.unchanged,
            "moved": self.moved,
            "with the same content as another": self.copies,
            "left for the next run": self.left,
            "failed": len(self.failed),
        }
        counts = [counted(self.new, "new show"), *(f"{n:,} {k}" for k, n in others.items() if n)]
        lines = [f"{', '.join(counts)}."]
        if self.audio_seconds:
            lines.append(f"{pace(self.audio_seconds, self.seconds)}.")
        lines.append(f"{self.archive} holds {counted(self.shows, 'show')}.")
        lines += problem_lines("Read in part", self.partial, LISTED)
        lines += problem_lines("Failed", self.failed, LISTED)
        if self.failed:
            lines.append("A file is tried again when it changes, or with --retry-failed.")
        return "\n".join(lines)


def run(job: IndexJob, progress: Progress = SILENT) -> IndexReport:
    started = datetime.now(UTC)
    chosen_profile(job)  # A mistake in it shows also on a night with nothing new.
    progress.stage("Looking for audio")
    files = list(find_audio(job.audio))
    if not is_archive(job.archive):
        if not files:
            raise UserError(
                f"no audio files in {', '.join(job.audio)}"
                if job.audio
                else f"{job.archive} is not an archive: name the audio to index"
            )
        require_apart(job.archive, files)
    elif job.audio and not files:  # As when a share is not mounted.
        progress.warn(f"no audio files in {', '.join(job.audio)}")
    model = chosen_model(job, progress)  # Before anything is written.
    if job.dry_run:
        plan = dry_run(job, model, files, progress)
        return IndexReport(
            archive=job.archive,
            shows=len(Archive(job.archive).shows) if is_archive(job.archive) else 0,
            unchanged=len(files) - len(plan.files),
            seconds=round((datetime.now(UTC) - started).total_seconds(), 3),
            partial=[],
            failed=[],
            plan=plan,
        )
    with (
        Lease(job.archive, progress) as lease,
        Session(job, files, open_writer(job, model, lease, progress), progress, started) as session,
    ):
        session.commit()
        try:
            ingest = _index(session, files)
        except BaseException as error:
            _log.error("the run stopped\n%s", traceback_without_message(error))
            with suppress(UserError):
                session.commit()
            raise
        session.commit(finished=True)
        session.archive.sweep()
        session.log.remove_oldest()
        return _report(session, ingest, files)


def _index(session: Session, files: list[AudioFile]) -> Ingest:
    archive = session.archive
    erase_forgotten(archive, session.forgotten, session.progress)  # `forget` may have been stopped.
    stored = archive.stored()
    whole_archive = session.job.verify or session.job.redo
    session.expected_tasks = len(files) + len(
        archive.shows if whole_archive else archive.outdated()
    )
    damaged = find_damage(session, stored)
    ingest = Ingest(session, files)
    ingest.run(stored)
    redo_shows(session, damaged, ingest.named())
    session.commit()
    complete(session, damaged)
    return ingest


def _report(session: Session, ingest: Ingest, files: list[AudioFile]) -> IndexReport:
    archive = session.archive
    seen = [archive.files[file.location] for file in files if file.location in archive.files]
    return IndexReport(
        archive=archive.root,
        shows=len(archive.shows),
        new=len(session.new),
        redone=len(session.done) - len(session.new),
        unchanged=ingest.unchanged,
        moved=ingest.moved,
        copies=ingest.copies,
        left=session.left,
        audio_seconds=session.audio_seconds,
        seconds=round(session.seconds, 3),
        partial=partial_shows(session.done.values()),
        failed=failures(seen, archive.shows.values()),
        unmatched=ingest.unmatched,
    )
