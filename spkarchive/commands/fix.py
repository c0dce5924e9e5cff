"""`fix`: each correction is one edit, which holds from the moment that it is written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from spkarchive.archive.broadcast import compile_pattern, time_in
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit, Span, add_edit, remove_edit
from spkarchive.archive.labels import NOBODY, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import UNNAMED, Name, name_key, voice_id, voice_number
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.identities.lookup import ShowFinder, admissible, seconds_in
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import BUSY, Entry, Report
from spkarchive.settings import Action, Job, Time
from spkarchive.wording import Printable, clock, counted, duration, printable, table

_SPAN = {"start", "end"}

_SPEAKER_LABEL = re.compile(r"(.+_)?S\d{2,}")  # As `export` writes for those who have no other.


class FixJob(Job):
    """Correct an archive. Corrections hold at once, also during a run, and outlive any redo."""

    ACTIONS = {
        "merge": Action(
            "Say that voices are one person. The oldest id stays, and the others lead to it.",
            ("voices",),
        ),
        "assign": Action(
            "Say who speaks in a stretch of a show. A name learns from it.",
            ("name", "show", "start"),
            ("end",),
        ),
        "not": Action(
            "Say that a show, a stretch of it or a voice is not that person.",
            ("name",),
            ("show", "start", "end"),
            flags=("voices",),
        ),
        "ignore": Action(
            "Hide voices, such as an advert's, in past and future shows.", ("voices",)
        ),
        "import": Action(
            "Confirm the names and voice ids of Audacity labels.", ("labels",), flags=("show",)
        ),
        "dates": Action("Say where the shows' paths hold their broadcast time.", ("pattern",)),
        "list": Action("List all corrections and enrolments."),
        "undo": Action("Take back a correction or an enrolment.", optional=("edit",)),
    }
    command: Literal["fix"] = "fix"
    archive: Location
    """The archive."""
    action: Literal["merge", "assign", "not", "ignore", "import", "dates", "list", "undo"]
    name: Name | None = None
    """Who the speech is, or is not: a name or a voice id."""
    voices: list[str] = []
    """Voice ids."""
    show: str | None = None
    """A show's id, or the path of its audio."""
    start: Time | None = None
    """Seconds, or 1:10.5. Without an end: all turns of whoever speaks at that time."""
    end: Time | None = None
    """Seconds, or 1:10.5."""
    labels: Location | None = None
    """Audacity labels with names or voice ids: a file or a folder, named like the shows."""
    pattern: str | None = None
    """Where paths hold the broadcast time, such as %d-%m-%Y/%H%M; * is any part of a name."""
    edit: str | None = None
    """The id of the edit to undo; by default, the latest."""

    @model_validator(mode="after")
    def _fits_the_action(self) -> Self:
        action = self.ACTIONS[self.action]
        needed, optional = set(action.required), {*action.optional, *action.flags}
        given = self.model_dump(exclude_defaults=True).keys() - {"archive", "action"}
        if missing := needed - given:
            raise ValueError(f"{self.action} needs {' and '.join(sorted(missing))}")
        if extra := given - needed - optional:
            raise ValueError(f"{self.action} takes no {' or '.join(sorted(extra))}")
        if self.action == "not" and bool(self.show) == bool(self.voices):
            raise ValueError("give either a show or a voice that is not this person")
        if ("end" in given and "start" not in given) or (given & _SPAN and not self.show):
            raise ValueError("an end needs a start, and a start needs a show")
        return self


class EditEntry(Entry):
    id: str
    """What `fix undo` takes."""
    made: datetime
    action: str
    says: Printable


class FixReport(Report):
    """The edits that were made, listed or undone."""

    action: str
    edits: list[EditEntry]
    tracked: bool = True
    """False if a run was writing to the archive. The edit holds, and that run learns from it."""

    def render(self) -> str:
        if self.action == "list":
            rows = ((e.id, f"{e.made.astimezone():%Y-%m-%d %H:%M}", e.says) for e in self.edits)
            return table(("edit", "made", "says"), rows) if self.edits else "No edits."
        verb = "Undone" if self.action == "undo" else "Saved"
        lines = [f"{verb}: {edit.says} (edit {edit.id})" for edit in self.edits]
        return "\n".join((lines or ["Nothing new."]) + ([] if self.tracked else [BUSY]))


def run(job: FixJob, progress: Progress = SILENT) -> FixReport:
    labels = Labels.open(job.archive)
    root, tracked = labels.archive.root, True
    if job.action == "list":
        return FixReport(action=job.action, edits=list(map(_entry, labels.edits)))
    if job.action == "undo":
        edits = [_to_undo(job, labels)]
        remove_edit(root, edits[0])
    else:
        edits = list(_edits(job, labels, progress))
        for edit in edits:
            add_edit(root, edit)
    if any(edit.name or edit.spans for edit in edits):  # What names are learnt from has changed.
        from spkarchive.identities.update import update_unless_busy

        tracked = update_unless_busy(job.archive, progress)
    return FixReport(action=job.action, edits=list(map(_entry, edits)), tracked=tracked)


def _edits(job: FixJob, labels: Labels, progress: Progress) -> Iterator[Edit]:
    people = labels.people
    voices = list(dict.fromkeys(map(people.as_typed, job.voices)))
    merged_into = np.unique(people.merged_into[voices])
    if job.action == "merge":
        if len(merged_into) < 2:
            raise UserError("a merge needs two voices that are not one already")
        if len(names := sorted(set(people.name_of[merged_into].tolist()) - {UNNAMED})) > 1:
            raise UserError(
                f"these voices are named {people.names[names[0]]} and {people.names[names[1]]}: "
                "first take the wrong name away, with `spkarchive fix not NAME --voice ID`"
            )
        yield Edit(action="merge", voices=voices)
    elif job.action == "ignore":
        yield Edit(action="ignore", voices=voices)
    elif job.pattern:
        yield _dates(job.pattern, labels, progress)
    elif job.labels:
        yield from _imported(job.labels, job.show, labels, progress)
    elif job.name and job.show:
        spans = _spans(job, ShowFinder(labels.archive)[job.show], labels)
        yield (_assignment if job.action == "assign" else _denial)(job.name, spans, labels)
    elif job.name:
        if (person := people.person(job.name)).name == UNNAMED:
            raise UserError("to part two voices, undo their merge: see `spkarchive fix list`")
        yield from (Edit(action="not", name=people.label(person), voices=[v]) for v in voices)


def _assignment(who: str, spans: list[Span], labels: Labels, source: str = "") -> Edit:
    people = labels.people
    if voice_number(who) is not None:
        voice = people.voice(who)
        if people.name_of[voice] == UNNAMED:
            return Edit(action="assign", voices=[people.as_typed(who)], spans=spans, source=source)
        who = people.names[people.name_of[voice]]
    name = people.spelling(admissible(who, labels.edits))
    return Edit(action="assign", name=name, spans=spans, source=source)


def _denial(who: str, spans: list[Span], labels: Labels) -> Edit:
    person = labels.people.person(who)
    if person.voice:
        return Edit(action="not", voices=[labels.people.as_typed(who)], spans=spans)
    return Edit(action="not", name=labels.people.label(person), spans=spans)


def _spans(job: FixJob, show: Show, labels: Labels) -> list[Span]:
    if job.start is None:
        return [_span(show, 0, show.seconds)]
    start = seconds_in(job.start)
    if job.end is not None:
        return [_span(show, start, seconds_in(job.end))]
    place = labels.ledger.places.get(show.id)
    turns = labels.turns_in([] if place is None else [place], with_ignored=True)
    # `find` shows a start to a tenth of a second, which may fall just before the turn.
    frame = round(start * FRAME_RATE) + FRAME_RATE // 20
    heard = turns.speaker[(turns.start <= frame) & (frame < turns.end) & (turns.speaker != NOBODY)]
    if not len(heard):
        raise UserError(f"no speaker is known at {clock(start)} in {show.id}: give an end too")
    return labels.spans_of(turns[turns.speaker == heard[0]])


def _span(show: Show, start: float, end: float) -> Span:
    if start >= show.seconds:
        raise UserError(f"{show.id} ends at {clock(show.seconds)}, before {clock(start)}")
    span = Span(show.id, round(start * FRAME_RATE), round(min(end, show.seconds) * FRAME_RATE))
    if span.end <= span.start:
        raise UserError(f"the end, {clock(end)}, must come after the start, {clock(start)}")
    return span


def _imported(location: str, given: str | None, labels: Labels, progress: Progress) -> list[Edit]:
    """One edit per person, so that `forget` can delete theirs alone."""
    annotations, finder = read_hypotheses(location), ShowFinder(labels.archive)
    if given and len(annotations) > 1:
        raise UserError(f"{location} has labels of {len(annotations)} shows: leave out the show")
    spans, passed = defaultdict(list), 0
    spellings: dict[str, str] = {}
    for show_id, annotation in annotations.items():
        if not (show := finder[given] if given else finder.get(show_id)):
            raise UserError(f"{location}: the archive has no show {show_id!r}; name it with --show")
        for start, end, label in annotation.turns:
            if _SPEAKER_LABEL.fullmatch(label) or end - start < 1 / FRAME_RATE:
                passed += 1
                continue
            spellings.setdefault(name_key(label), label.replace("_", " "))
            try:
                spans[name_key(label)].append(_span(show, start, end))
            except UserError as error:
                raise UserError(f"{location}: {error}; are these another show's labels?") from None
    if not spans:
        raise UserError(f"{location}: no label holds a name or a voice id")
    if passed:
        progress.note(f"{counted(passed, 'label')} passed over: a speaker such as S01 is no name")
    return [_assignment(spellings[key], spans[key], labels, printable(location)) for key in spans]


def _dates(pattern: str, labels: Labels, progress: Progress) -> Edit:
    compiled, shows = compile_pattern(pattern), list(labels.archive.shows.values())
    dated = sum(time_in(show.location, compiled) is not None for show in shows)
    if shows and not dated:
        raise UserError(f"the pattern {pattern!r} fits no show's path, such as {shows[0].location}")
    progress.note(f"The pattern dates {dated:,} of {counted(len(shows), 'show')}.")
    return Edit(action="dates", source=pattern)


def _to_undo(job: FixJob, labels: Labels) -> Edit:
    if job.edit is None:
        if not labels.edits:
            raise UserError("there is no edit to undo")
        latest = labels.edits[-1]
        if latest.action in ("enroll", "forget"):  # Neither can simply be made again.
            raise UserError(
                f"the latest edit says: {_says(latest)}. To undo it, give its id, {latest.id}"
            )
        return latest
    found = [edit for edit in labels.edits if edit.id == job.edit.strip().lower()]
    if not found:
        raise UserError(f"there is no edit {job.edit!r}: `spkarchive fix list` lists them")
    return found[0]


def _entry(edit: Edit) -> EditEntry:
    return EditEntry(id=edit.id, made=edit.made, action=edit.action, says=_says(edit))


def _says(edit: Edit) -> str:
    voices = " and ".join(map(voice_id, edit.voices))
    match edit.action:
        case "enroll":
            return f"{duration(edit.seconds)} of {edit.name} enrolled from {edit.source}"
        case "merge":
            return f"{voices} are one voice"
        case "ignore":
            return f"ignore {voices}"
        case "dates":
            return f"paths hold the broadcast time as {edit.source}"
        case "forget":
            return "a person is forgotten, and stays out of redone shows and of enrolment"
    verb = "is" if edit.action == "assign" else "is not"
    if edit.name and edit.voices:
        return f"{voices} {verb} {edit.name}"
    return f"{_where(edit.spans)} {verb} {edit.name or voices}"


def _where(spans: list[Span]) -> str:
    show, start, end = spans[0]
    if len(spans) == 1:
        return f"{show} from {clock(start / FRAME_RATE)} to {clock(end / FRAME_RATE)}"
    shows = {span.show for span in spans}
    seconds = sum(span.end - span.start for span in spans) / FRAME_RATE
    return f"{duration(seconds)} of {counted(len(shows), 'show') if len(shows) > 1 else show}"
