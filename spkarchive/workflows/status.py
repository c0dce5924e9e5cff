"""`status`: read from the catalog alone, so it is quick and can be asked during a run."""

from spkarchive.archive.archive import Archive
from spkarchive.archive.lease import is_held
from spkarchive.archive.problems import failures, partial_shows
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.status import LastRun, StatusReport
from spkarchive.settings.jobs.status import StatusJob


def run(job: StatusJob, progress: Progress = SILENT) -> StatusReport:
    archive = Archive(job.archive)
    manifest, shows = archive.manifest, archive.shows.values()
    return StatusReport(
        archive=archive.root,
        shows=len(shows),
        hours=sum(show.seconds for show in shows) / 3600,
        speech_hours=sum(show.speech_seconds for show in shows) / 3600,
        speakers=sum(show.speakers for show in shows),
        stored_bytes=sum(show.features_bytes + show.summary_bytes for show in shows)
        + sum(part.bytes for part in (*manifest.tables, *manifest.shows, *manifest.files)),
        model=manifest.recipe.model_key,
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
