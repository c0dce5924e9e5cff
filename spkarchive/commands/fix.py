"""`fix`: each correction is one edit, which holds from the moment that it is written."""

from difflib import get_close_matches
from typing import Literal, Self

from pydantic import model_validator

from spkarchive.archive.airings import compile_pattern, time_in
from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import Labels
from spkarchive.core.people import Name
from spkarchive.errors import UserError
from spkarchive.identities.attributes import Attributes
from spkarchive.identities.corrections import Editor, needs_tracking, track_after_edit
from spkarchive.identities.history import EditEntry, entry_of, history
from spkarchive.identities.label_files import edits_from_labels
from spkarchive.identities.lookup import seconds_in
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import BUSY, Report
from spkarchive.settings import Action, Job, Time
from spkarchive.wording import counted, table


class FixJob(Job):
    """Correct an archive. Corrections hold at once, also during a run, and outlive any redo."""

    ACTIONS = {
        "merge": Action(
            "Say that voices are one person. The oldest id stays, and the others lead to it.",
            ("voices",),
        ),
        "apart": Action("Say that two voices are two people.", ("voices",)),
        "assign": Action(
            "Say who speaks in a stretch of a show. A name learns from it.",
            ("name", "show"),
            ("start", "end"),
            flags=("speaker",),
        ),
        "not": Action(
            "Say that a show, a stretch of it or a voice is not that person.",
            ("name",),
            ("show", "start", "end"),
            flags=("speaker", "voices"),
        ),
        "ignore": Action(
            "Hide voices, such as an advert's, in past and future shows; or speech in one show.",
            optional=("voices",),
            flags=("show", "start", "end", "speaker"),
        ),
        "rename": Action("Change a name, in all edits and results.", ("name", "new_name")),
        "import": Action(
            "Confirm the names and voice ids that were changed in Audacity labels.",
            ("labels",),
            flags=("show",),
        ),
        "dates": Action("Say where the shows' paths hold their broadcast time.", ("pattern",)),
        "list": Action("List all corrections and enrolments."),
        "undo": Action("Take back a correction or an enrolment.", optional=("edit",)),
    }
    command: Literal["fix"] = "fix"
    archive: Location
    """The archive."""
    action: Literal[
        "merge", "apart", "assign", "not", "ignore", "rename", "import", "dates", "list", "undo"
    ]
    name: Name | None = None
    """Who the speech is, or is not: a name or a voice id."""
    new_name: Name | None = None
    """What the person is called from now on. If the archive has that name, the two become one."""
    voices: list[str] = []
    """Voice ids."""
    show: str | None = None
    """A show's id, or the path of its audio."""
    start: Time | None = None
    """Seconds, or 1:10.5. Without an end: all turns of whoever speaks at that time."""
    end: Time | None = None
    """Seconds, or 1:10.5."""
    speaker: str | None = None
    """A speaker of the show, such as S02: all their turns, or which of two who overlap."""
    labels: Location | None = None
    """Audacity labels with names or voice ids: a file or a folder, named like the shows."""
    pattern: str | None = None
    """Where paths hold the broadcast time, such as %d-%m-%Y/%H%M; * is any part of a name."""
    edit: str | None = None
    """The id of the edit or the step to undo; by default, all that the latest command did."""

    @model_validator(mode="after")
    def _fits_the_action(self) -> Self:
        action = self.ACTIONS[self.action]
        needed, optional = set(action.required), {*action.optional, *action.flags}
        given = self.model_dump(exclude_defaults=True).keys() - {"archive", "action"}
        if missing := needed - given:
            raise ValueError(f"{self.action} needs {' and '.join(sorted(missing))}")
        if extra := given - needed - optional:
            raise ValueError(f"{self.action} takes no {' or '.join(sorted(extra))}")
        if self.action in ("not", "ignore") and bool(self.show) == bool(self.voices):
            raise ValueError("give either a show or a voice")
        if self.action == "assign" and not given & {"start", "speaker"}:
            raise ValueError("assign needs a start or a speaker")
        if "end" in given and "start" not in given:
            raise ValueError("an end needs a start")
        if given & {"start", "speaker"} and not self.show:
            raise ValueError("a start or a speaker needs a show")
        return self


class FixReport(Report):
    """The edits that were made, listed or undone."""

    action: str
    edits: list[EditEntry]
    tracked: bool = True
    """False if a run was writing to the archive. The edit holds, and that run learns from it."""

    def render(self) -> str:
        if self.action == "list":
            return _listing(self.edits) if self.edits else "No edits."
        verb = "Undone" if self.action == "undo" else "Saved"
        lines = [f"{verb}: {edit.says} (edit {edit.id})" for edit in self.edits]
        return "\n".join((lines or ["Nothing new."]) + ([] if self.tracked else [BUSY]))


def _listing(edits: list[EditEntry]) -> str:
    rows = [
        (
            e.id,
            "" if e.step == e.id else e.step,
            f"{e.made.astimezone():%Y-%m-%d %H:%M}",
            e.by,
            e.says,
        )
        for e in edits
    ]
    columns = list(zip(("edit", "step", "made", "by", "says"), *rows, strict=True))
    headings, *rows = zip(*(column for column in columns if any(column[1:])), strict=True)
    return table(headings, rows)


def run(job: FixJob, progress: Progress = SILENT) -> FixReport:
    try:
        return _fix(job, progress)
    except KeyboardInterrupt as stop:
        if job.action == "undo" and not hasattr(stop, "__notes__"):
            stop.add_note("Before you undo again, see what is left with `spkarchive fix list`.")
        raise


def _fix(job: FixJob, progress: Progress) -> FixReport:
    labels = Labels.open(job.archive)
    if job.action == "list":
        return FixReport(action=job.action, edits=history(labels))
    editor = Editor(labels)
    edits = _edit(job, editor, progress)
    if job.action in ("assign", "import"):
        _tell_new_names(labels.people.names, editor.labels.people.names, progress)
    if job.action == "rename" and edits:
        _warn_if_unlisted(edits[0], Attributes.of(labels), progress)
    people = (labels if job.action == "undo" else editor.labels).people
    report = FixReport(action=job.action, edits=[entry_of(edit, people) for edit in edits])
    if not needs_tracking(edits):
        return report
    tracked = track_after_edit(job.archive, report.render(), progress)
    return report.model_copy(update={"tracked": tracked})


def _edit(job: FixJob, editor: Editor, progress: Progress) -> list[Edit]:
    name = job.name or ""
    if job.labels:
        return editor.save(edits_from_labels(editor, job.labels, job.show, progress))
    if job.pattern:
        _try_pattern(job.pattern, editor.labels, progress)
        return editor.set_dates(job.pattern)
    if job.show:
        start, end = (None if time is None else seconds_in(time) for time in (job.start, job.end))
        spans = editor.select(job.show, start, end, job.speaker)
        if job.action == "ignore":
            return editor.ignore_speech(spans)
        return (editor.assign if job.action == "assign" else editor.deny)(name, spans)
    match job.action:
        case "merge":
            return editor.merge(job.voices)
        case "apart":
            return editor.keep_apart(job.voices)
        case "not":
            return editor.deny_voices(name, job.voices)
        case "rename":
            return editor.rename(name, job.new_name or "")
        case "ignore":
            for warning in editor.hidden_names(job.voices):
                progress.warn(warning)
            return editor.ignore(job.voices)
    return editor.undo(job.edit)


def _tell_new_names(before: list[str], after: list[str], progress: Progress) -> None:
    """A slip of the keyboard makes a new person."""
    for name in sorted(set(after) - set(before)):
        near = get_close_matches(name, before, 1, cutoff=0.75)
        hint = f" If you meant {near[0]}, `spkarchive fix rename` joins the two." if near else ""
        progress.note(f"{name} is a new name.{hint}")


def _warn_if_unlisted(rename: Edit, listed: Attributes, progress: Progress) -> None:
    """The row does not follow, since the old name may have been someone else's."""
    if listed.person(rename.source) and not listed.person(rename.name):
        progress.warn(
            f"the list of people has {rename.source} but not {rename.name}: if that row is "
            "theirs, add the new name to it and attach the list again"
        )


def _try_pattern(pattern: str, labels: Labels, progress: Progress) -> None:
    compiled, shows = compile_pattern(pattern), list(labels.archive.shows.values())
    dated = sum(time_in(show.location, compiled) is not None for show in shows)
    if shows and not dated:
        raise UserError(f"the pattern {pattern!r} fits no show's path, such as {shows[0].location}")
    progress.note(f"The pattern dates {dated:,} of {counted(len(shows), 'show')}.")
