"""`index`: take in what is new, redo what must be redone, and update voices and names."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from spkarchive.archive.catalog import failures, partial_shows
from spkarchive.archive.reader import Archive, has_lost_its_manifest, is_archive, no_archive
from spkarchive.archive.reports import known_reports
from spkarchive.compute.profiles import chosen_profile
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile, find_audio
from spkarchive.identities.erasure import erase_forgotten
from spkarchive.indexing.changes import MAX_TRIES, is_excluded
from spkarchive.indexing.compaction import complete
from spkarchive.indexing.dry_run import Plan, dry_run
from spkarchive.indexing.ingest import Ingest
from spkarchive.indexing.options import IndexOptions
from spkarchive.indexing.recipe import chosen_model, open_writer, require_apart
from spkarchive.indexing.repair import find_damage, redo_shows, take_prints
from spkarchive.indexing.session import Session
from spkarchive.logs import traceback_without_message
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, FileProblem, FilesReport, UnmatchedSegments, problem_lines
from spkarchive.settings import Job
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.lease import Lease
from spkarchive.wording import Printable, counted, pace, printable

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
    """Files with the same sound as another. They are one show, with an airing for each date."""
    retagged: int = 0
    """Files whose bytes have changed, but not their sound."""
    excluded: int = 0
    """Files that `exclude` matched."""
    removed: int = 0
    """Files of shows that `remove` took out. They count as unchanged too."""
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
    newly_failed: list[FileProblem] = []
    """Those of `failed` that failed in this run. They make the exit status 3."""
    unmatched: UnmatchedSegments | None = None
    """With `segments`, the ids that match nothing."""
    plan: Plan | None = None
    """With `dry_run`, what a run would do."""

    def exit_status(self) -> int:
        return 3 if self.newly_failed else 0

    def render(self) -> str:
        if self.plan:
            return self.plan.render(self.unchanged, LISTED)
        others = {
            "redone": self.redone,
            "unchanged": self.unchanged,
            "moved": self.moved,
            "with the same sound as another": self.copies,
            "retagged": self.retagged,
            "excluded": self.excluded,
            "kept out by `remove`": self.removed,
            "left for the next run": self.left,
            "failed": len(self.newly_failed),
            "failed earlier, which `status` lists": len(self.failed) - len(self.newly_failed),
        }
        counts = [counted(self.new, "new show"), *(f"{n:,} {k}" for k, n in others.items() if n)]
        lines = [f"{', '.join(counts)}."]
        if self.audio_seconds:
            lines.append(f"{pace(self.audio_seconds, self.seconds)}.")
        lines.append(f"{self.archive} holds {counted(self.shows, 'show')}.")
        lines += problem_lines("Read in part", self.partial, LISTED)
        lines += problem_lines("Failed", self.newly_failed, LISTED)
        if self.newly_failed:
            lines.append(
                "A file is tried again when it changes, or with --retry-failed; after a fault of "
                f"the machine or the network, also by the next {MAX_TRIES - 1} runs."
            )
        return "\n".join(lines)


def run(job: IndexJob, progress: Progress = SILENT) -> IndexReport:
    started = datetime.now(UTC)
    chosen_profile(job)  # A mistake in it shows also on a night with nothing new.
    progress.stage("Looking for audio")
    found = list(find_audio(job.audio))
    files = [file for file in found if not is_excluded(file, job.exclude)]
    excluded = len(found) - len(files)
    if job.exclude and found and not excluded:
        progress.note(f"No file matches --exclude {' or '.join(job.exclude)}.")
    if has_lost_its_manifest(job.archive):
        if not job.verify:
            raise no_archive(job.archive)
    elif not is_archive(job.archive):
        if not files:
            raise UserError(
                f"no audio files in {', '.join(job.audio)}"
                if job.audio
                else f"{job.archive} is not an archive: name the audio to index"
            )
        require_apart(job.archive, files)
    elif job.audio and not found:  # As when a share is not mounted.
        progress.warn(f"no audio files in {', '.join(job.audio)}")
    model = chosen_model(job, progress)  # Before anything is written.
    if job.dry_run:
        plan = dry_run(job, model, files, progress)
        return IndexReport(
            archive=job.archive,
            shows=len(Archive(job.archive).shows) if is_archive(job.archive) else 0,
            unchanged=len(files) - len(plan.files) - plan.moved,
            moved=plan.moved,
            excluded=excluded,
            seconds=round((datetime.now(UTC) - started).total_seconds(), 3),
            partial=[],
            failed=[],
            plan=plan,
        )
    with (
        Lease(job.archive, progress) as lease,
        Session(job, files, open_writer(job, model, lease, progress), progress, started) as session,
    ):
        try:
            session.commit()
            ingest = _index(session, files)
        except BaseException as error:
            _log.error("the run stopped\n%s", traceback_without_message(error))
            with suppress(UserError):
                session.commit(stopped=True)
            raise
        session.commit(finished=True)
        session.archive.sweep()
        session.log.remove_oldest()
        _rewrite_reports(session.archive.root, progress)
        return _report(session, ingest, files).model_copy(update={"excluded": excluded})


def _index(session: Session, files: list[AudioFile]) -> Ingest:
    archive = session.archive
    # A `forget` or `remove` may have been stopped.
    erase_forgotten(archive, session.forgotten, session.progress, session.job.verify)
    stored = archive.stored()
    whole_archive = session.job.verify or session.job.redo
    session.expected_tasks = len(files) + len(
        archive.shows if whole_archive else archive.outdated()
    )
    damaged = find_damage(session, stored)
    take_prints(session, damaged)
    ingest = Ingest(session, files)
    ingest.run(stored)
    redo_shows(session, damaged, ingest.named())
    ingest.reread_copies()
    session.commit()
    complete(session, damaged)
    return ingest


def _rewrite_reports(root: str, progress: Progress) -> None:
    """A `forget` or `remove` may have been stopped before it did."""
    try:
        if known_reports(root):
            from spkarchive.web.publish import rewrite_reports  # Brings pandas.

            rewrite_reports(root, progress)
    except DamagedStore as error:
        progress.warn(str(error))


def _report(session: Session, ingest: Ingest, files: list[AudioFile]) -> IndexReport:
    archive = session.archive
    seen = [archive.files[file.location] for file in files if file.location in archive.files]
    failed, placement = failures(seen, archive.shows.values()), ingest.placement
    newly_failed = session.failed | set(map(printable, session.failed))
    held = (placement.show_at(file.location) for file in files) if archive.removed else ()
    return IndexReport(
        archive=archive.root,
        shows=len(archive.shows),
        new=len(session.new),
        redone=len(session.done) - len(session.new),
        unchanged=ingest.unchanged,
        moved=placement.moved,
        copies=placement.copies,
        retagged=placement.retagged,
        removed=sum(show is not None and show.id in archive.removed for show in held),
        left=session.left,
        audio_seconds=session.audio_seconds,
        seconds=round(session.seconds, 3),
        partial=partial_shows(session.done.values()),
        failed=failed + session.lost,
        newly_failed=[problem for problem in failed if problem.path in newly_failed] + session.lost,
        unmatched=ingest.unmatched,
    )
