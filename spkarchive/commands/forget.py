"""`forget`: erase a person's speech, and keep only where it was."""

from contextlib import suppress
from typing import Literal

import numpy as np

from spkarchive.archive.labels import Labels
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.people import UNNAMED, Name, voice_id
from spkarchive.errors import UserError
from spkarchive.identities.corrections import Editor
from spkarchive.identities.forgetting import ForgetPlan, erase_from_logs, mentions, plan_forgetting
from spkarchive.identities.update import update_identities, writer_of
from spkarchive.indexing.cataloguing import has_uncatalogued, take_in_finished
from spkarchive.indexing.repair import keep_recognisable
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, Report
from spkarchive.settings import Job
from spkarchive.station.attached import Attached
from spkarchive.station.proposals import proposed_names
from spkarchive.storage.files import StorageError
from spkarchive.storage.lease import is_held
from spkarchive.web.publish import reports_of, rewrite_reports
from spkarchive.wording import Printable, counted, duration

ELSEWHERE = (
    "their speech where it was not recognised, and in shows that are yet to be indexed",
    "exports, clips, reports of which it has no record, backups and other copies of the archive",
    "any model that was trained on their speech, the archive's own copy included",
)


class ForgetJob(Job):
    """Erase a person from an archive, for good."""

    ARGUMENTS = ("name",)
    command: Literal["forget"] = "forget"
    archive: Location
    """The archive."""
    name: Name
    """A name, or a voice id."""
    yes: bool = False
    """Erase without asking. Otherwise the command asks, and a job only says what it would erase."""
    plan: str | None = None
    """The `plan` of an earlier preview: erase nothing unless it is still just that."""


class ForgetReport(Report):
    """What was erased, or would be; and what is out of reach."""

    person: str
    erased: bool
    """False if the job only said what it would erase."""
    plan: str
    """A hash of what is erased, for the job's `plan`."""
    voices: list[str]
    shows: list[str]
    confirmed_seconds: float
    suggested_seconds: float
    enrolled_seconds: float
    edits: int
    """Enrolments and corrections that hold the name."""
    listed: bool = False
    """Whether attached schedules or lists of people hold the name."""
    audio: list[Printable]
    """The files that the speech came from. They are never changed."""
    unreachable: list[Printable]
    reports: list[Printable] = []
    """The folders of the reports that are written again, without the person."""

    def render(self) -> str:
        speech = duration(self.confirmed_seconds + self.suggested_seconds)
        parts = {
            f"{speech} of speech in {counted(len(self.shows), 'show')}, with its features and "
            f"voiceprints; nobody confirmed {duration(self.suggested_seconds)} of it": self.shows,
            f"the speech of {', '.join(self.voices[:LISTED])} among it": self.voices,
            f"{duration(self.enrolled_seconds)} of enrolled speech": self.enrolled_seconds,
            f"{counted(self.edits, 'edit')} with the name": self.edits,
            "the name in attached schedules and lists of people": self.listed,
        }
        held = [part for part, present in parts.items() if present]
        shown = [f"what the report in {folder} shows of them" for folder in self.reports]
        lines = [
            f"{'Erased' if self.erased else 'To be erased for good'}: {self.person}",
            *(f"  {part}" for part in held or ["nothing new: they were forgotten before"]),
            *(f"  {part}" for part in shown if held),
            "Out of reach:",
            *(f"  the audio in {path}" for path in self.audio[:LISTED]),
        ]
        if len(self.audio) > LISTED:
            lines.append(f"  {len(self.audio) - LISTED:,} more audio files, which --json lists")
        return "\n".join([*lines, *(f"  {what}" for what in self.unreachable)])


def run(job: ForgetJob, progress: Progress = SILENT) -> ForgetReport:
    if not job.yes:
        return _with_reports(_report(_preview(job, progress)), reports_of(job.archive))
    with writer_of(job.archive, progress) as archive:
        plan = _plan(_caught_up(archive, progress), job.name, progress)
        if job.plan not in (None, plan.key):
            raise UserError(
                f"what the archive holds of {plan.person} has changed since the preview, so "
                "nothing was erased: run `spkarchive forget` again"
            )
        report = _report(plan)
        # What killed commands left may be this person's. It goes before the tombstone is written,
        # so that all that is left to do afterwards follows from the tombstone alone.
        archive.sweep(uncatalogued=True)
        keep_recognisable(archive, plan.shows)
        erase_from_logs(archive.root, plan.person)
        if tombstone := plan.tombstone():
            Editor(plan.labels).save([tombstone])
        update_identities(archive, None, progress)
        archive.commit()
        archive.sweep()
    report = _with_reports(report, rewrite_reports(job.archive, progress))
    return report.model_copy(update={"erased": True})


def _preview(job: ForgetJob, progress: Progress) -> ForgetPlan:
    """Writes nothing, except to finish what a stopped run left, as erasing would."""
    labels = Labels.open(job.archive)
    if (labels.waiting() or has_uncatalogued(labels.archive)) and not is_held(labels.archive.root):
        with suppress(StorageError), writer_of(job.archive, progress) as archive:
            labels = _caught_up(archive, progress)
    return _plan(labels, job.name, progress)


def _plan(labels: Labels, who: str, progress: Progress) -> ForgetPlan:
    """As in `find`, a name or alias in a list of people stands for the name that is enrolled."""
    station, people = Attached(labels), labels.people
    if people.index_of(who) == UNNAMED and station.attributes.person(who):
        who = next((people.names[n] for n in station.enrolled_as(who)), who)
    proposed = {voice: one.name for voice, one in proposed_names(station).items()}
    plan = plan_forgetting(labels, who, proposed, progress)
    for other in (people.names[n] for n in station.enrolled_as(plan.person)):
        if other != plan.person:
            progress.warn(f"{plan.person} is also enrolled as {other}: forget that name too")
    return plan


def _caught_up(archive: ArchiveWriter, progress: Progress) -> Labels:
    take_in_finished(archive, progress)
    update_identities(archive, None, progress)
    return Labels.open(archive.root)


def _with_reports(report: ForgetReport, folders: dict[str, bool]) -> ForgetReport:
    reached = [folder for folder, rewritten in folders.items() if rewritten]
    others = [f"the report that was written to {f}" for f in folders if f not in reached]
    return ForgetReport(
        **vars(report) | {"reports": reached, "unreachable": [*others, *report.unreachable]}
    )


def _report(plan: ForgetPlan) -> ForgetReport:
    turns = plan.turns
    shows = plan.shows
    clips = [edit for edit in plan.edits if edit.action == "enroll"]
    audio = {file.location for show in shows for file in show.files}
    return ForgetReport(
        person=plan.person,
        erased=False,
        plan=plan.key,
        voices=[voice_id(voice) for voice in np.unique(turns.voice).tolist() if voice],
        shows=sorted(show.id for show in shows),
        confirmed_seconds=round(turns.seconds[turns.confirmed].sum(), 2),
        suggested_seconds=round(turns.seconds[~turns.confirmed].sum(), 2),
        enrolled_seconds=round(sum(edit.seconds for edit in clips), 2),
        edits=len(plan.edits),
        listed=plan.listed,
        audio=sorted(audio | {edit.source for edit in clips}),
        unreachable=_unreachable(plan.labels, plan.person),
    )


def _unreachable(labels: Labels, name: str) -> list[str]:
    found = list(ELSEWHERE)
    if waiting := labels.waiting():
        found.append(f"{counted(len(waiting), 'show')} not searched yet, such as {waiting[0].id}")
    if named := [path for path in labels.archive.files if mentions(path, name)]:
        found.append(
            f"the name in {counted(len(named), 'path')} of the catalog, such as {named[0]}"
        )
    return found
