"""`index`: take in what is new, redo what must be redone, and gather the tables."""

from contextlib import suppress
from datetime import UTC, datetime

from spkarchive.archive.archive import is_archive
from spkarchive.archive.lease import Lease
from spkarchive.archive.model_store import load_model
from spkarchive.archive.problems import failures, partial_shows
from spkarchive.compute.profiles import chosen_profile
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile, find_audio
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.index import IndexReport
from spkarchive.settings.jobs.index import IndexJob
from spkarchive.workflows.indexing.completion import complete
from spkarchive.workflows.indexing.intake import Intake
from spkarchive.workflows.indexing.opening import open_writer, require_apart
from spkarchive.workflows.indexing.session import Session
from spkarchive.workflows.indexing.upkeep import find_damage, redo_shows
from spkarchive.workflows.recognising.erasing import erase_forgotten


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
        load_model(job.model, job.embedding)  # Before anything is written.
    elif job.audio and not files:  # As when a share is not mounted.
        progress.warn(f"no audio files in {', '.join(job.audio)}")
    if job.dry_run:
        from spkarchive.workflows.indexing.planning import dry_run  # It loads every decoder.

        return dry_run(job, files, progress)
    with (
        Lease(job.archive, progress) as lease,
        Session(job, files, open_writer(job, lease, progress), progress, started) as session,
    ):
        session.commit()
        try:
            intake = _index(session, files)
        except BaseException:
            with suppress(UserError):
                session.commit()
            raise
        session.commit(finished=True)
        session.archive.sweep()
        return _report(session, intake, files)


def _index(session: Session, files: list[AudioFile]) -> Intake:
    archive = session.archive
    erase_forgotten(archive, session.forgotten, session.progress)  # `forget` may have been stopped.
    stored = archive.stored()
    whole_archive = session.job.verify or session.job.redo
    session.expected_tasks = len(files) + len(
        archive.shows if whole_archive else archive.outdated()
    )
    damaged = find_damage(session, stored)
    intake = Intake(session, files)
    intake.run(stored)
    redo_shows(session, damaged, intake.named())
    session.commit()
    complete(session, damaged)
    return intake


def _report(session: Session, intake: Intake, files: list[AudioFile]) -> IndexReport:
    archive = session.archive
    seen = [archive.files[file.location] for file in files if file.location in archive.files]
    return IndexReport(
        archive=archive.root,
        shows=len(archive.shows),
        new=len(session.new),
        redone=len(session.done) - len(session.new),
        unchanged=intake.unchanged,
        moved=intake.moved,
        copies=intake.copies,
        left=session.left,
        audio_seconds=session.audio_seconds,
        seconds=round(session.seconds, 3),
        partial=partial_shows(session.done.values()),
        failed=failures(seen, archive.shows.values()),
        unmatched=intake.unmatched,
    )
