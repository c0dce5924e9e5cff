"""`enroll`: keep a person's speech as an edit, then track the name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from spkarchive.archive.archive import Archive, is_archive
from spkarchive.archive.clips import is_complete, write_clip
from spkarchive.archive.edits import Edit, add_edit, remove_edit
from spkarchive.archive.labels import Labels
from spkarchive.archive.lease import Lease
from spkarchive.archive.model_store import load_model
from spkarchive.archive.people import Person
from spkarchive.archive.voices import describe_voices
from spkarchive.compute.pool import Crash, open_pool_if
from spkarchive.compute.preflight import Needs
from spkarchive.diarization.enrolment import LEAST_SECONDS, Enrolment, own_speech
from spkarchive.errors import UserError
from spkarchive.formats.discovery import require_audio
from spkarchive.formats.tables import read_speakers
from spkarchive.progress import SILENT, Progress
from spkarchive.recognition.voiceprint import Voiceprint
from spkarchive.recognition.voices import UNNAMED, voice_id
from spkarchive.reports.enroll import Enrolled, EnrollReport
from spkarchive.reports.files import FileProblem
from spkarchive.reports.wording import printable
from spkarchive.settings.jobs.enroll import EnrollJob
from spkarchive.settings.jobs.index import IndexJob
from spkarchive.settings.people import name_key
from spkarchive.workflows.decoding import Failure
from spkarchive.workflows.indexing.opening import open_writer
from spkarchive.workflows.indexing.recipe import chosen_model
from spkarchive.workflows.recognising.names import Teaching, teachings
from spkarchive.workflows.recognising.recordings import (
    Clip,
    Listener,
    Request,
    listed_requests,
    range_of,
    why_not,
)
from spkarchive.workflows.recognising.references import Excerpter, annotated_shows
from spkarchive.workflows.recognising.steps import recognise_unless_busy
from spkarchive.workflows.recognising.typed import admissible

FILES_FOR_A_CLUSTER = 200
"""Fewer are done before one has started."""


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
        taught = {name_key(teaching.name): teaching for teaching in teachings(labels)}
        names = [
            enrolled
            for key, clips in heard.items()
            if (enrolled := _enrol(job, labels, clips, taught.get(key), failed, progress))
        ]
    if not names:
        causes = [f"{problem.path}: {problem.cause}" for problem in failed]
        raise UserError("\n".join(causes) or "there is nobody to enrol")
    tracked = recognise_unless_busy(job.archive, progress)
    return EnrollReport(names=list(_counted(job.archive, names)), tracked=tracked, failed=failed)


def _name_voice(labels: Labels, name: str, voice: str) -> Enrolled:
    """What the person heard is the voice's sample, so its speaker alone counts as confirmed."""
    people = labels.people
    name, number = people.spelling(admissible(name, labels.edits)), people.voice(voice)
    turns = labels.turns_in(labels.shows_of(Person(voice=number)))
    described = describe_voices(turns, np.array([number]), people)
    if not described:
        raise UserError(f"{voice} is ignored, or has no speech left: see `spkarchive fix list`")
    if (before := people.name_of[number]) != UNNAMED:
        if people.names[before] == name:
            return Enrolled(name=name, added_seconds=0)
        raise UserError(
            f"{voice_id(number)} is named {people.names[before]}. If that is wrong, first run "
            f"`spkarchive fix not` with that name and --voice {voice_id(number)}"
        )
    confirmed = described[0].model_turns
    edit = Edit(
        action="assign",
        name=name,
        voices=[people.as_typed(voice)],
        spans=labels.spans_of(confirmed),
    )
    add_edit(labels.archive.root, edit)
    return Enrolled(name=name, added_seconds=round(confirmed.seconds.sum(), 2))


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
    first = IndexJob(archive=job.archive, model=job.model, embedding=job.embedding, verify=True)
    if not is_archive(job.archive):
        load_model(job.model, job.embedding)  # Before anything is written.
        with Lease(job.archive, brief=True) as lease:
            if not is_archive(job.archive):
                open_writer(first, lease, progress).commit()
    labels = Labels.open(job.archive)
    root, recipe = labels.archive.root, labels.archive.manifest.recipe
    if first.chooses_a_model and chosen_model(first, root, recipe).key != recipe.model_key:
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
        hear = Excerpter(archive.model_location, known)
        tasks = list(annotated_shows(job.reference, job, archive))
    else:
        hear, tasks = Listener(archive.model_location, job, known), list(requests.items())
    progress.stage("Listening", len(tasks))
    needs = Needs(reads=[(archive.model_location,)])
    with open_pool_if(len(tasks) >= FILES_FOR_A_CLUSTER, job, len(tasks), needs, progress) as pool:
        for task, result in pool.attempt(hear, tasks, ordered=True):
            if isinstance(result, Crash | Failure):
                failed.append(FileProblem(path=task[0], cause=result.cause))
            else:
                yield from result
            progress.advance()


def _enrol(
    job: EnrollJob,
    labels: Labels,
    clips: list[Clip],
    taught: Teaching | None,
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
        add_edit(labels.archive.root, edit)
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
    people = [Person(labels.people.place_of(entry.name)) for entry in names]
    turns = labels.turns_in(labels.shows_of(people[0])) if len(people) == 1 else labels.turns
    for entry, person in zip(names, people, strict=True):
        own = turns[turns.of(person)]
        found = {
            "found_seconds": round(float(own.seconds.sum()), 2),
            "shows": len(np.unique(own.show)),
        }
        yield entry.model_copy(update=found)
