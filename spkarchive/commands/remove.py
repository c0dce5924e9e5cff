"""`remove`: take shows out of an archive, and keep them out."""

import os
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import Field

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import read_edits
from spkarchive.archive.reader import Archive
from spkarchive.archive.stores import stored_bytes
from spkarchive.errors import UserError
from spkarchive.formats.paths import clean_id
from spkarchive.identities.update import update_identities, writer_of
from spkarchive.indexing.cataloguing import take_in_finished
from spkarchive.indexing.repair import keep_recognisable
from spkarchive.locations import Location, is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, Report
from spkarchive.settings import Job
from spkarchive.storage.files import key_of
from spkarchive.web.publish import reports_of, rewrite_reports
from spkarchive.wording import Printable, counted, duration


class RemoveJob(Job):
    """Take shows out of an archive, with all that it holds of them. Later runs leave them out."""

    ARGUMENTS = ("shows",)
    command: Literal["remove"] = "remove"
    archive: Location
    """The archive."""
    shows: list[str] = Field(min_length=1)
    """Show ids, patterns of ids such as '2019/*', or the audio's files or folders."""
    yes: bool = False
    """Remove without asking. Otherwise the command asks, and a job only says what it would do."""
    plan: str | None = None
    """The `plan` of an earlier preview: remove nothing unless it is still just that."""


class RemoveReport(Report):
    """What was removed, or would be."""

    removed: bool
    """False if the job only said what it would remove."""
    plan: str
    """A hash of the shows' ids, for the job's `plan`."""
    shows: list[str]
    already_removed: list[str]
    spared: list[str]
    """Shows that a folder or pattern matches, but that have a file outside it too."""
    hours: float
    stored_bytes: int
    corrections: int
    """Edits about these shows. They stay, and hold again if a show is taken back."""
    enrolments: int
    """Speech from these shows that is enrolled under a name. It stays until it is undone."""
    audio: list[Printable]
    """The shows' files. They are never changed."""
    reports: dict[Printable, bool] = {}
    """The folder of each report, and whether it is written again without the shows."""

    def render(self) -> str:
        spared = [
            f"Kept, since a file elsewhere holds it too (name it by its id to remove it): {show}"
            for show in self.spared[:LISTED]
        ]
        if not self.shows:
            earlier = f"{counted(len(self.already_removed), 'show')} had been removed already."
            return "\n".join([earlier] * bool(self.already_removed) + spared)
        state = "Removed" if self.removed else "To be removed"
        lines = [
            f"{state}: {counted(len(self.shows), 'show')}, "
            f"{duration(self.hours * 3600)} of audio, {self.stored_bytes / 1e6:,.1f} MB",
            *(f"  {show}" for show in self.shows[:LISTED]),
        ]
        if len(self.shows) > LISTED:
            lines.append(f"  and {len(self.shows) - LISTED:,} more, which --json lists")
        if len(self.audio) > len(self.shows):
            lines.append(f"A show goes with all its airings. The {len(self.audio):,} files are:")
            lines += [f"  {path}" for path in self.audio[:LISTED]]
            lines += [f"  and {len(self.audio) - LISTED:,} more"] * (len(self.audio) > LISTED)
        lines += spared
        if self.corrections:
            lines.append(
                f"Names no longer learn from {counted(self.corrections, 'correction')} there."
            )
        if self.enrolments:
            lines.append(
                f"{counted(self.enrolments, 'enrolment')} from there: kept; see `fix list`."
            )
        lines += [
            f"The report in {folder} is {'written again' if reached else 'out of reach'}."
            for folder, reached in self.reports.items()
        ]
        lines.append(
            "The audio is not touched, and `index --include-removed` takes a show back from it."
        )
        return "\n".join(lines)


def run(job: RemoveJob, progress: Progress = SILENT) -> RemoveReport:
    if not job.yes:
        return _plan(Archive(job.archive), job.shows)
    with writer_of(job.archive, progress) as archive:
        take_in_finished(archive, progress)  # A killed run may have left a later state of a show.
        report = _plan(archive, job.shows)
        if job.plan not in (None, report.plan):
            raise UserError(
                "other shows match since the preview, so none was removed: run "
                "`spkarchive remove` again"
            )
        keep_recognisable(archive, (archive.shows[show_id] for show_id in report.shows))
        for show_id in report.shows:
            archive.removed.put(archive.shows[show_id]._replace(problem="", log=""))
        archive.shows.drop(report.shows)
        archive.commit()  # From here on, any later command that writes finishes the removal.
        update_identities(archive, None, progress)
        archive.commit()
        archive.sweep()
    reports = rewrite_reports(job.archive, progress)
    return RemoveReport(**vars(report) | {"removed": True, "reports": reports})


def _plan(archive: Archive, typed: list[str]) -> RemoveReport:
    known = {**archive.removed, **archive.shows}
    meant: dict[str, set[str]] = defaultdict(set)
    for text in typed:
        for show_id, covered in _files_meant(text, known).items():
            meant[show_id] |= covered
    ids = sorted(i for i, covered in meant.items() if covered == _files(known[i]))
    shows = {i: archive.shows[i] for i in ids if i in archive.shows}
    files = {file.location for show in shows.values() for file in show.files}
    edits = read_edits(archive.root)
    corrections = (edit for edit in edits if edit.action not in ("enroll", "forget"))
    return RemoveReport(
        removed=False,
        plan=key_of(list(shows)),
        shows=list(shows),
        already_removed=[show_id for show_id in ids if show_id not in shows],
        spared=sorted({i for i in meant if i in archive.shows}.difference(ids)),
        hours=sum(show.seconds for show in shows.values()) / 3600,
        stored_bytes=sum(map(stored_bytes, shows.values())),
        corrections=sum(any(span.show in shows for span in edit.spans) for edit in corrections),
        enrolments=sum(edit.action == "enroll" and edit.source in files for edit in edits),
        audio=sorted(files),
        reports=reports_of(archive.root),
    )


def _files(show: Show) -> set[str]:
    return {file.location for file in show.files}


def _files_meant(text: str, shows: dict[str, Show]) -> dict[str, set[str]]:
    """The files that the text covers, by show id. A show's id or one of its paths covers them all.

    The text is an id, else the path of a file or folder, else a pattern or folder of ids. Each
    file counts with the id that it suggests, since a show keeps its first id when it is renamed.
    """
    for show_id in (text, clean_id(text)) if text else ():
        if show_id in shows:
            return {show_id: _files(shows[show_id])}
    path = text.rstrip("/")
    if text and not is_url(text):
        with suppress(OSError, RuntimeError, ValueError):
            path = os.path.abspath(Path(text).expanduser())  # noqa: PTH100 (links stay as typed)

    def by_path(show: Show) -> set[str]:
        files = _files(show)
        return files if path in files else {file for file in files if file.startswith(f"{path}/")}

    def matches(show_id: str) -> bool:
        return fnmatchcase(show_id, text) or show_id.startswith(f"{text.rstrip('/')}/")

    def by_id(show: Show) -> set[str]:
        files = {file.location for file in show.files if matches(file.suggested_id)}
        return files or ({show.location} if matches(show.id) else set())

    for covered in (by_path, by_id) if path else ():
        if found := {show.id: files for show in shows.values() if (files := covered(show))}:
            return found
    raise UserError(f"the archive has no show {text!r}: give its id, or the path of its audio")
