"""`attach`: each is one edit, so it holds at once, also during a run, and can be undone."""

from datetime import date
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from spkarchive.archive.labels import Labels
from spkarchive.core.people import voice_id
from spkarchive.errors import UserError
from spkarchive.identities.corrections import track_after_edit
from spkarchive.locations import Location, is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, Entry, FileProblem, FilesReport, problem_lines
from spkarchive.settings import Action, Job
from spkarchive.station.attached import Attached
from spkarchive.station.attaching import Attachment, add_people, add_schedules
from spkarchive.station.attaching_words import add_transcripts
from spkarchive.station.proposals import proposed_names
from spkarchive.wording import Printable, counted, printable

_SCHEDULE_SETTINGS = ("timezone", "date_order", "path", "since", "until")


class AttachJob(Job):
    """Add a schedule, a list of people or transcripts. A file replaces what it said before."""

    ACTIONS = {
        "schedule": Action(
            "Give turns their programme, from CSV or XLSX with a title, a start, and an end or a "
            "length; and optionally a date or days of the week, station, presenter and guests.",
            ("files",),
            flags=_SCHEDULE_SETTINGS,
        ),
        "people": Action(
            "Give names their aliases and attributes, from CSV or XLSX with a name and any other "
            "columns, such as party or gender.",
            ("files",),
        ),
        "transcripts": Action(
            "Give shows their words, from SRT, WebVTT, CTM or the JSON of Whisper or WhisperX.",
            ("files",),
        ),
    }
    command: Literal["attach"] = "attach"
    archive: Location
    """The archive."""
    action: Literal["schedule", "people", "transcripts"]
    files: list[Location] = Field(min_length=1)
    """Files, or folders of them."""
    timezone: str | None = None
    """The zone of the station's clocks, such as Europe/Paris. By default, the one that was last
    given, or else this machine's."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2024 starts with the day or the month, if the file does not show that."""
    path: str | None = None
    """The schedule is only for shows whose id or path holds this text."""
    since: date | None = None
    """The first day of the rows that give days of the week, such as Mon-Fri, and no date."""
    until: date | None = None
    """Their last day."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone, such as Europe/Paris") from None

    @model_validator(mode="after")
    def _fits_the_action(self) -> Self:
        given = [key for key in _SCHEDULE_SETTINGS if getattr(self, key)]
        if given and self.action != "schedule":
            raise ValueError(f"only a schedule takes `{given[0]}`")
        if remote := next(filter(is_url, self.files), None):
            raise ValueError(f"{remote} is not on this machine: download it first")
        return self


class ProposedName(Entry):
    voice: str
    name: Printable
    programmes: int
    """Those that list the person and have the voice."""
    of_programmes: int
    """Those in the archive that list the person."""


class AttachReport(FilesReport):
    """What was attached."""

    action: str
    edit: str | None
    """What `fix undo` takes; None if nothing was new."""
    attached: int
    """Programmes, people or transcripts."""
    unchanged: int
    """Those of files that say what they said before."""
    replaced: list[Printable]
    """Files that had been attached before, and now say something else."""
    unmatched: list[FileProblem]
    """Rows that match nothing yet, which are kept; and transcripts of no show, which are not."""
    failed: list[FileProblem]
    """Rows and files that cannot be read."""
    proposals: list[ProposedName]
    """Names that the schedules suggest for voices that have none."""

    def render(self) -> str:
        lines = ["Nothing new."]
        if self.edit:
            lines = [f"Attached {_counted(self.attached, self.action)} (edit {self.edit})."]
        if self.unchanged:
            lines.append(f"Unchanged: {_counted(self.unchanged, self.action)}.")
        if self.replaced:
            files = (
                self.replaced[0] if len(self.replaced) == 1 else counted(len(self.replaced), "file")
            )
            lines.append(
                f"It replaces what {files} said before; `spkarchive fix undo {self.edit}` "
                "brings that back."
            )
        title = "Not attached" if self.action == "transcripts" else "Kept, but matching nothing yet"
        lines += problem_lines(title, self.unmatched, LISTED)
        lines += problem_lines("Not read", self.failed, LISTED)
        if self.proposals:
            lines.append(
                "\nThe schedule suggests names, which `spkarchive enroll NAME --voice ID` gives:"
            )
            lines += [
                f"  {one.voice} may be {one.name}: heard in {one.programmes:,} of their "
                + counted(one.of_programmes, "programme")
                for one in self.proposals[:LISTED]
            ]
        return "\n".join(lines)


def _counted(number: int, action: str) -> str:
    if action == "people":
        return f"{number:,} {'person' if number == 1 else 'people'}"
    return counted(number, "programme" if action == "schedule" else "transcript")


def run(job: AttachJob, progress: Progress = SILENT) -> AttachReport:
    labels = Labels.open(job.archive)
    attachment, edit = Attachment(labels, job.action), None
    try:
        if job.action == "schedule":
            add_schedules(
                attachment, job.files, job.date_order, job.timezone, job.path, job.since, job.until
            )
        elif job.action == "people":
            add_people(attachment, job.files, progress)
        else:
            add_transcripts(attachment, job.files, progress)
        if attachment.sources:
            others = f" and {len(job.files) - 1:,} more" if job.files[1:] else ""
            what = _counted(attachment.taken, job.action)
            edit = attachment.save(f"{what} attached from {printable(job.files[0])}{others}")
    except BaseException:
        attachment.discard()
        raise
    if attachment.has_forgotten:
        track_after_edit(job.archive, "The list is attached.", progress)
    if not (edit or attachment.unchanged):
        first, *rest = attachment.failed + attachment.unmatched
        more = f" ({len(rest):,} more could not be taken either)" if rest else ""
        raise UserError(f"{first.path}: {first.cause}{more}")
    proposals = proposed_names(Attached(labels.refreshed())) if job.action == "schedule" else {}
    return AttachReport(
        action=job.action,
        edit=edit.id if edit else None,
        attached=attachment.taken,
        unchanged=attachment.unchanged,
        replaced=[
            source.path for source in attachment.sources if source.path in attachment.earlier
        ],
        unmatched=attachment.unmatched,
        failed=attachment.failed,
        proposals=[
            ProposedName(voice=voice_id(voice), **proposal._asdict())
            for voice, proposal in sorted(proposals.items(), key=lambda one: -one[1].programmes)
        ],
    )
