"""`forget`: erase a person's speech, and keep only where it was."""

from typing import Literal

import numpy as np

from spkarchive.archive.edits import (
    Edit,
    forgetting,
    name_digest,
    remove_edit,
    remove_strays,
)
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.people import Person
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.people import NO_VOICE, UNNAMED, Name, name_key, voice_id
from spkarchive.errors import UserError
from spkarchive.identities.corrections import Editor
from spkarchive.identities.queries import describe_voices
from spkarchive.identities.update import update_identities, writer_of
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, Report
from spkarchive.settings import Job
from spkarchive.wording import Printable, counted, duration

ELSEWHERE = (
    "their speech where it was not recognised, and in shows that are yet to be indexed",
    "exports, reports, clips, backups and other copies of the archive",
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


class ForgetReport(Report):
    """What was erased, or would be; and what is out of reach."""

    person: str
    erased: bool
    """False if the job only said what it would erase."""
    voices: list[str]
    shows: list[str]
    confirmed_seconds: float
    suggested_seconds: float
    enrolled_seconds: float
    edits: int
    """Enrolments and corrections that hold the name."""
    audio: list[Printable]
    """The files that the speech came from. They are never changed."""
    unreachable: list[Printable]

    def render(self) -> str:
        speech = duration(self.confirmed_seconds + self.suggested_seconds)
        lines = [
            f"{'Erased' if self.erased else 'To be erased for good'}: {self.person}",
            f"  {speech} of speech in {counted(len(self.shows), 'show')}, with its features and "
            f"voiceprints; nobody confirmed {duration(self.suggested_seconds)} of it",
            f"  {duration(self.enrolled_seconds)} of enrolled speech, and "
            f"{counted(self.edits, 'edit')}",
            *(
                [f"  the speech of {', '.join(self.voices[:LISTED])} among it"]
                if self.voices
                else []
            ),
            "Out of reach:",
            *(f"  the audio in {path}" for path in self.audio[:LISTED]),
        ]
        if len(self.audio) > LISTED:
            lines.append(f"  {len(self.audio) - LISTED:,} more audio files, which --json lists")
        return "\n".join([*lines, *(f"  {what}" for what in self.unreachable)])


def run(job: ForgetJob, progress: Progress = SILENT) -> ForgetReport:
    if not job.yes:
        return _plan(Labels.open(job.archive), job.name)[0]
    with writer_of(job.archive, progress) as archive:
        update_identities(
            archive, None, progress
        )  # Which also finishes a `forget` that was stopped.
        labels = Labels.open(job.archive)
        report, tombstone, theirs = _plan(labels, job.name)
        if tombstone.spans or not forgetting(labels.edits, report.person):
            Editor(labels).save([tombstone])
        for edit in theirs:
            remove_edit(archive.root, edit)
        update_identities(archive, None, progress)
        _clear_leftovers(archive)
    return report.model_copy(update={"erased": True})


def _plan(labels: Labels, who: str) -> tuple[ForgetReport, Edit, list[Edit]]:
    """What would go; the edit that says where it was; and the edits that hold the name."""
    people = labels.people
    if people.index_of(who) == UNNAMED and forgetting(labels.edits, who):
        person, name = Person(), who
    else:
        person = people.person(who)
        if person.voice and people.name_of[person.voice] != UNNAMED:
            person = Person(name=int(people.name_of[person.voice]))
        name = people.label(person)
    theirs = [edit for edit in labels.edits if edit.name and name_key(edit.name) == name_key(name)]
    turns = _speech_of(labels, person, theirs)
    if person.voice and not len(turns):
        raise UserError(f"{name} has no speech left to erase")
    tombstone = Edit(
        action="forget",
        spans=[s._replace(anchor=None) for s in labels.spans_of(turns)],
        kept=labels.talked_over(turns),
    )
    shows = [labels.shows[place] for place in np.unique(turns.show).tolist()]
    clips = [edit for edit in theirs if edit.action == "enroll"]
    report = ForgetReport(
        person=name,
        erased=False,
        voices=[voice_id(voice) for voice in np.unique(turns.voice).tolist() if voice],
        shows=sorted(show.id for show in shows),
        confirmed_seconds=round(turns.seconds[turns.confirmed].sum(), 2),
        suggested_seconds=round(turns.seconds[~turns.confirmed].sum(), 2),
        enrolled_seconds=round(sum(edit.seconds for edit in clips), 2),
        edits=len(theirs),
        audio=sorted({*(show.location for show in shows), *(edit.source for edit in clips)}),
        unreachable=_unreachable(labels, name),
    )
    return report, tombstone.model_copy(update={"digest": name_digest(name, tombstone.id)}), theirs


def _speech_of(labels: Labels, person: Person, theirs: list[Edit]) -> LabelledTurns:
    """What bears the name, and the unnamed rest of each voice that mostly does."""
    turns = labels.turns_in(labels.shows if person != Person() else [], with_ignored=True)
    own = turns.of(person)
    if person.name == UNNAMED:
        return turns[own & ~turns.confirmed]
    heard = np.setdiff1d(turns.voice[own], NO_VOICE)
    voices = [
        v.number for v in describe_voices(turns, heard, labels.people) if v.name == person.name
    ]
    rest = np.isin(turns.voice, voices) & (turns.name == UNNAMED)
    for edit in theirs:
        for show, start, end, _ in edit.spans if edit.action == "not" else ():
            here = turns.show == labels.ledger.places.get(show)
            rest &= ~(here & (turns.start < end) & (turns.end > start))
    return turns[own | rest]


def _unreachable(labels: Labels, name: str) -> list[str]:
    found = list(ELSEWHERE)
    if waiting := labels.waiting():
        found.append(f"{counted(len(waiting), 'show')} yet to be tracked, such as {waiting[0].id}")
    key = name_key(name)
    if named := [path for path in labels.archive.files if key in name_key(path)]:
        found.append(
            f"the name in {counted(len(named), 'path')} of the catalog, such as {named[0]}"
        )
    return found


def _clear_leftovers(archive: ArchiveWriter) -> None:
    """What killed commands left behind may be this person's, and nothing says whether it is."""
    archive.commit()
    archive.sweep()
    remove_strays(archive.root)
