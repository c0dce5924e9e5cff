"""`enroll`: keep a person's speech as an edit, then track the name."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from spkarchive.archive.clips import is_complete, write_clip
from spkarchive.archive.edits import Edit, remove_edit
from spkarchive.archive.labels import Labels
from spkarchive.archive.people import Person
from spkarchive.archive.reader import Archive, is_archive
from spkarchive.compute.isolation import Failure, log_failure
from spkarchive.compute.pool import Crash
from spkarchive.compute.preflight import Needs
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool_if
from spkarchive.core.diarization.enrolment import LEAST_SECONDS, Enrolment, own_speech
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import Name, name_key
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError
from spkarchive.formats.discovery import require_audio
from spkarchive.formats.spreadsheets import read_speakers
from spkarchive.identities.corrections import Editor
from spkarchive.identities.lookup import admissible
from spkarchive.identities.names import EnrolmentSources, enrolment_sources
from spkarchive.identities.recordings import (
    Clip,
    RecordingReader,
    ReferenceReader,
    Request,
    annotated_shows,
    listed_requests,
    range_of,
    why_not,
)
from spkarchive.identities.update import update_unless_busy
from spkarchive.indexing.options import IndexOptions
from spkarchive.indexing.recipe import chosen_model, open_writer
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import BUSY, Entry, FileProblem, FilesReport, problem_lines
from spkarchive.settings import AudioOptions, Job, Time
from spkarchive.storage.lease import Lease
from spkarchive.storage.model_choice import (
    NetworkOptions,
)
from spkarchive.storage.models import load_model
from spkarchive.wording import duration, printable, table

FILES_FOR_A_CLUSTER = 200
"""Fewer are done before one has started."""


class EnrollJob(Job, AudioOptions, NetworkOptions, ClusterOptions):
    """Teach an archive a name, or more of one, and track it through every show."""

    ARGUMENTS = ("name", "audio")
    command: Literal["enroll"] = "enroll"
    archive: Location
    """The archive, which is made if there is none."""
    name: Name | None = None
    """The person's name."""
    audio: builtins.list[Location] = []
    """Recordings of that person; or, with `reference`, shows that the archive does not hold."""
    start: Time | None = None
    """Where the person's speech starts in the one recording: seconds, or 1:10.5."""
    end: Time | None = None
    """Where it ends."""
    voice: str | None = None
    """The id of a voice that is this person."""
    list: Location | None = None
    """A CSV file with the columns `speaker` and `audio`, and perhaps `start`, `end` and `band`."""
    reference: Location | None = None
    """Annotations of shows, whose speakers become names. Their audio is in the archive, beside
    the annotations, or given in place of a name and its recordings."""
    targets: Location | None = None
    """A CSV file with the column `speaker`: the only speakers of `reference` to enrol."""
    force: bool = False
    """Take the main speaker of each recording, even if in doubt who that is."""
    model: Location | None = None
    """The model of a new archive; by default the bundled one."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        recordings = bool(self.audio and not self.reference)
        if sum(map(bool, (recordings, self.voice, self.list, self.reference))) != 1:
            raise ValueError("give one of NAME AUDIO..., NAME --voice ID, --list and --reference")
        if bool(self.name) != bool(recordings or self.voice):
            raise ValueError(
                "a name goes with audio or a voice; lists and references have their own"
            )
        if self.targets and not self.reference:
            raise ValueError("targets choose among the speakers of a reference")
        if (self.start, self.end) != (None, None) and not (recordings and len(self.audio) == 1):
            raise ValueError("start and end are for one recording; a list can give more ranges")
        return self


class Enrolled(Entry):
    name: str
    added_seconds: float
    """The speech that this run added; 0 if the name had it all."""
    left_out_seconds: float = 0
    """Other people's speech in the same recordings."""
    found_seconds: float = 0
    """The speech in the archive that now bears the name."""
    shows: int = 0


class EnrollReport(FilesReport):
    """The names that were taught, and how much of each the archive holds."""

    names: list[Enrolled]
    tracked: bool
    """False if a run was writing to the archive. That run then tracks the names."""

    def render(self) -> str:
        rows = (
            (
                entry.name,
                duration(entry.added_seconds) if entry.added_seconds else "nothing new",
                duration(entry.left_out_seconds) if entry.left_out_seconds else "",
                duration(entry.found_seconds),
                f"{entry.shows:,}",
            )
            for entry in self.names
        )
        lines = [table(("name", ">enrolled", ">others left out", ">found", ">shows"), rows)]
        lines += [] if self.tracked else [BUSY]
        return "\n".join([*lines, *problem_lines("Not enrolled", self.failed)])


def run(job: EnrollJob, progress: Progress = SILENT) -> EnrollReport:
    failed: list[FileProblem] = []
    if job.name and job.voice:
        names = [_name_voice(Labels.open(job.archive), job.name, job.voice)]
    else:
        requests = _requests(job)
        labels = _open(job, progress)
        heard = defaultdict(list)
        for one in _hear(job, labels, requests, failed, progress):
            heard[name_key(one.name)].append(one)
        taught = {name_key(sources.name): sources for sources in enrolment_sources(labels)}
        names = [
            enrolled
            for key, clips in heard.items()
            if (enrolled := _enrol(job, labels, clips, taught.get(key), failed, progress))
        ]
    if not names:
        causes = [f"{problem.path}: {problem.cause}" for problem in failed]
        raise UserError("\n".join(causes) or "there is nobody to enrol")
    tracked = update_unless_busy(job.archive, progress)
    return EnrollReport(names=list(_counted(job.archive, names)), tracked=tracked, failed=failed)


def _name_voice(labels: Labels, name: str, voice: str) -> Enrolled:
    editor = Editor(labels)
    frames = sum(s.end - s.start for edit in editor.name_voice(name, voice) for s in edit.spans)
    return Enrolled(name=editor.labels.people.spelling(name), added_seconds=frames / FRAME_RATE)


def _requests(job: EnrollJob) -> dict[str, list[Request]]:
    """By file."""
    if job.list:
        return listed_requests(read_speakers(job.list))
    requests = defaultdict(list)
    if job.name:
        for file in require_audio(job.audio):
            requests[file.location].append(Request(job.name, range_of(job.start, job.end)))
    return requests


def _open(job: EnrollJob, progress: Progress) -> Labels:
    choice = job.model_dump(include={"archive", "model", *NetworkOptions.model_fields})
    first = IndexOptions(**choice, verify=True)
    if is_archive(job.archive) and not first.chooses_a_model:
        return Labels.open(job.archive)
    model = chosen_model(first, progress)  # Before anything is written.
    if not is_archive(job.archive):
        with Lease(job.archive, brief=True) as lease:
            if not is_archive(job.archive):
                open_writer(first, model, lease, progress).commit()
    labels = Labels.open(job.archive)
    if first.chooses_a_model and model.key != labels.archive.manifest.recipe.model_key:
        raise UserError(
            f"{job.archive} has another model or network: leave that out, or move the archive to "
            "it with `spkarchive index --redo`"
        )
    return labels


def _hear(
    job: EnrollJob,
    labels: Labels,
    requests: dict[str, list[Request]],
    failed: list[FileProblem],
    progress: Progress,
) -> Iterator[Clip]:
    archive = labels.archive
    network = load_model(archive.model_location).network
    known = frozenset(
        edit.digest
        for edit in labels.edits
        if edit.action == "enroll"
        and is_complete(archive.root, edit, network.key if network else None)
    )
    hear: Callable[[Any], list[Clip] | Failure]
    tasks: Sequence[Any]
    if job.reference:
        hear = ReferenceReader(archive.model_location, known)
        tasks = list(annotated_shows(job.reference, job.audio, job.targets, job, archive))
    else:
        hear, tasks = RecordingReader(archive.model_location, job, known), list(requests.items())
    progress.stage("Listening", len(tasks))
    needs = Needs(reads=[(archive.model_location,)])
    with open_pool_if(len(tasks) >= FILES_FOR_A_CLUSTER, job, len(tasks), needs, progress) as pool:
        for task, result in pool.attempt(hear, tasks, ordered=True):
            if isinstance(result, Crash | Failure):
                log_failure(task[0], result)
                failed.append(FileProblem(path=task[0], cause=result.cause))
            else:
                yield from result
            progress.advance()


def _enrol(
    job: EnrollJob,
    labels: Labels,
    clips: list[Clip],
    taught: EnrolmentSources | None,
    failed: list[FileProblem],
    progress: Progress,
) -> Enrolled | None:
    """Keep what the clips hold of one person, if that and what was known is enough."""
    try:
        name = labels.people.spelling(admissible(clips[0].name, labels.edits))
    except UserError as error:
        failed.append(FileProblem(path=clips[0].origin.location, cause=str(error)))
        return None
    new = list({clip.digest: clip for clip in clips if clip.speakers is not None}.values())
    known = taught.voiceprint(labels.archive, progress.note) if taught and new else Voiceprint({})
    kept = _own(job, labels.archive, name, new, known, failed)
    added = sum(enrolment.seconds for _, enrolment in kept)
    if not kept and all(clip.speakers is not None for clip in clips):
        return None
    if kept and known.seconds() + added < LEAST_SECONDS:
        cause = (
            f"only {added:.1f} s of speech found for {name}, and a name needs {LEAST_SECONDS:g} s"
        )
        failed.append(FileProblem(path=kept[0][0].origin.location, cause=cause))
        return None
    for clip, enrolment in kept:
        source = printable(clip.origin.location)
        edit = Edit(
            action="enroll", name=name, source=source, seconds=enrolment.seconds, digest=clip.digest
        )
        write_clip(labels.archive.root, edit, enrolment, clip.origin)
        Editor(labels).save([edit])
        for earlier in taught.clips if taught else ():
            if earlier.digest == clip.digest:  # It was damaged, or not heard by this network.
                remove_edit(labels.archive.root, earlier)
    heard = sum(speaker.seconds for clip, _ in kept for speaker in clip.speakers or ())
    return Enrolled(
        name=name, added_seconds=round(added, 2), left_out_seconds=round(heard - added, 2)
    )


def _own(
    job: EnrollJob,
    archive: Archive,
    name: str,
    clips: list[Clip],
    known: Voiceprint,
    failed: list[FileProblem],
) -> list[tuple[Clip, Enrolment]]:
    spoken = [(clip, clip.speakers) for clip in clips if clip.speakers]
    silent = f"0.0 s of speech found for {name}"
    failed += [
        FileProblem(path=clip.origin.location, cause=silent) for clip in clips if not clip.speakers
    ]
    if job.force:
        return [(clip, speakers[0]) for clip, speakers in spoken]
    kept = []
    choices = own_speech([s for _, s in spoken], known, load_model(archive.model_location))
    for (clip, speakers), choice in zip(spoken, choices, strict=True):
        if isinstance(choice, Enrolment):
            kept.append((clip, choice))
        else:
            cause = f"{why_not(choice, speakers, name)} (--force takes its main speaker anyway)"
            failed.append(FileProblem(path=clip.origin.location, cause=cause))
    return kept


def _counted(location: str, names: list[Enrolled]) -> Iterator[Enrolled]:
    labels = Labels.open(location)
    people = [Person(labels.people.index_of(entry.name)) for entry in names]
    turns = labels.turns_in(labels.shows_of(people[0])) if len(people) == 1 else labels.turns
    for entry, person in zip(names, people, strict=True):
        own = turns[turns.of(person)]
        found = {
            "found_seconds": round(float(own.seconds.sum()), 2),
            "shows": len(np.unique(own.show)),
        }
        yield entry.model_copy(update=found)
