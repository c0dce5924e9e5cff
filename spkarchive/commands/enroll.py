"""`enroll`: keep a person's speech as an edit, then track the name."""

import builtins
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import model_validator

from spkarchive.archive.labels import Labels
from spkarchive.archive.reader import is_archive
from spkarchive.compute.preflight import Needs
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool_if
from spkarchive.core.people import Name
from spkarchive.errors import UserError
from spkarchive.formats.discovery import require_audio
from spkarchive.formats.spreadsheets import read_speakers, read_voice_names
from spkarchive.identities.enrolment import Enrolled, Enroller, with_totals
from spkarchive.identities.recordings import (
    RecordingReader,
    ReferenceReader,
    Request,
    annotated_shows,
    listed_requests,
    range_of,
)
from spkarchive.identities.update import update_unless_busy
from spkarchive.indexing.options import IndexOptions
from spkarchive.indexing.recipe import chosen_model, open_writer
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import BUSY, FilesReport, problem_lines
from spkarchive.settings import AudioOptions, Job, Time
from spkarchive.storage.lease import Lease
from spkarchive.storage.model_choice import NetworkOptions
from spkarchive.wording import duration, some, table

FILES_FOR_A_CLUSTER = 200
"""Fewer files are read in less time than a cluster takes to start."""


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
    """A CSV file with the columns `speaker` and `audio`, and perhaps `start`, `end` and `band`; or
    the output of `voices --csv`, with names filled in."""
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
    voices = read_voice_names(job.list) if job.list else None
    if job.name and job.voice:
        voices = [(job.voice, job.name, job.archive)]
    requests = {} if voices else _requests(job, progress)
    labels = Labels.open(job.archive) if voices else _open(job, progress)
    archive, enroller = labels.archive, Enroller(labels, progress, job.force)
    tasks: Sequence[Any] = list(requests.items())
    if job.reference:
        shows = annotated_shows(job.reference, job.audio, job.targets, job, archive, progress.warn)
        tasks = list(shows)
    many, needs = len(tasks) >= FILES_FOR_A_CLUSTER, Needs(reads=[(archive.model_location,)])
    with open_pool_if(many, job, max(len(tasks), len(archive.shows)), needs, progress) as pool:
        if voices:
            names = enroller.name_voices(voices)
        else:
            progress.stage("Reading speech", len(tasks))
            reader = _reader(job, archive.model_location, enroller.known_digests())
            clips = list(enroller.read(pool, reader, tasks))
            if job.reference and not enroller.failed:
                annotated = {name for show in tasks for name in show.names.values()}
                if lacking := annotated - {clip.name for clip in clips}:
                    progress.warn(f"not enrolled, being erased or never alone: {some(lacking)}")
            names = enroller.enrol(clips)
        if not names:
            causes = [f"{problem.path}: {problem.cause}" for problem in enroller.failed]
            raise UserError("\n".join(causes) or "there is nobody to enrol")
        tracked = update_unless_busy(job.archive, progress, pool)
    names = with_totals(Labels.open(job.archive), names)
    return EnrollReport(names=names, tracked=tracked, failed=enroller.failed)


def _requests(job: EnrollJob, progress: Progress) -> dict[str, list[Request]]:
    """What is to be read from each file."""
    if job.list:
        return listed_requests(read_speakers(job.list, progress.warn))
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


def _reader(job: EnrollJob, model: str, known: frozenset[str]) -> RecordingReader | ReferenceReader:
    return ReferenceReader(model, known) if job.reference else RecordingReader(model, job, known)
