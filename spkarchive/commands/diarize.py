"""`diarize`: audio to files of turns, with no archive in between."""

from collections.abc import Collection
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from spkarchive.compute.isolation import Failure, isolated, log_failure
from spkarchive.compute.pool import Crash, InProcessPool, attempt_batched
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool
from spkarchive.core.diarization.given import GivenTurns
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import ParameterOptions
from spkarchive.core.turns import Turns, speaker_label
from spkarchive.errors import UserError
from spkarchive.exports.output_folder import OutputFolder, SomeonesWork
from spkarchive.exports.turn_files import (
    OutputOptions,
    require_distinct_ids,
    show_rows,
    write_turns,
)
from spkarchive.formats.discovery import AudioFile, require_audio
from spkarchive.formats.pairing import match_segments
from spkarchive.formats.paths import TakenIds, unique_id
from spkarchive.formats.writers import TurnFormat, suffix_of
from spkarchive.identities.interviews import Roster
from spkarchive.indexing.diarizing import diarize_audio
from spkarchive.locations import Folder, Location, is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, FilesReport, UnmatchedSegments, problem_lines
from spkarchive.settings import AudioOptions, Job
from spkarchive.storage.model_choice import (
    NetworkOptions,
    apply_networks,
)
from spkarchive.storage.models import load_model, warn_if_untuned
from spkarchive.wording import Printable, clock, counted, duration, table

_Diarized = tuple[Turns, np.ndarray, dict[str, str], float, str]
"""Turns, genders, names by speaker, the show's seconds, and what could not be read."""


class DiarizeJob(
    Job,
    OutputOptions,
    AudioOptions,
    DiarizerOptions,
    NetworkOptions,
    ParameterOptions,
    ClusterOptions,
):
    """Say who spoke when in each show, without an archive."""

    ARGUMENTS = ("audio",)
    command: Literal["diarize"] = "diarize"
    audio: list[Location] = Field(min_length=1)
    """Audio files, folders (searched recursively) or lists of files."""
    output: Folder | None = None
    """The folder to write to. Without it, nothing is written and the report holds the turns."""
    format: TurnFormat = "rttm"
    """The format of each show's file."""
    model: Location | None = None
    """The model; by default the bundled one."""
    segments: Location | None = None
    """Annotations, a file or a folder, whose segments are clustered. Their labels are ignored."""
    identify: Location | None = None
    """An archive, whose enrolled names label the speakers that an mlsf method finds."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.segments and self.segmenter:
            raise ValueError("give segments or a segmenter, but not both")
        if not self.output and (self.uem or self.gender or self.format != "rttm"):
            raise ValueError("format, gender and uem are for files: give an output folder too")
        if self.identify and not self.for_interviews:
            raise ValueError("identify needs an mlsf method; with the others, `index` gives names")
        return self


class DiarizedTurn(Entry):
    start: float
    end: float
    speaker: str


class DiarizedShow(Entry):
    path: Printable
    seconds: float
    speech_seconds: float
    speakers: int
    names: list[Printable]
    """Of those speakers who were identified."""
    turns: list[DiarizedTurn] = []
    """Empty if they were written to a file."""


class DiarizeReport(FilesReport):
    """The shows that were diarized, by id."""

    output: Printable | None
    format: str
    shows: dict[str, DiarizedShow]
    partial: list[FileProblem]
    unmatched: UnmatchedSegments | None = None
    """With `segments`, the ids that match nothing."""

    def render(self) -> str:
        lines = [
            f"{show_id}: {counted(show.speakers, 'speaker')}, "
            f"{duration(show.speech_seconds)} of speech in {duration(show.seconds)}"
            + (f"; identified {', '.join(show.names)}" if show.names else "")
            for show_id, show in self.shows.items()
        ]
        lines.append(
            f"Wrote {counted(len(self.shows), 'show')} to {self.output} as {self.format}."
            if self.output
            else self._turn_table()
        )
        lines += problem_lines("Read in part", self.partial)
        lines += problem_lines("Failed", self.failed)
        return "\n".join(lines)

    def _turn_table(self) -> str:
        rows = (
            (show_id, clock(turn.start, 2), clock(turn.end, 2), turn.speaker)
            for show_id, show in self.shows.items()
            for turn in show.turns
        )
        return "\n" + table(("show", ">start", ">end", "speaker"), rows)


def run(job: DiarizeJob, progress: Progress = SILENT) -> DiarizeReport:
    files = require_audio(job.audio)
    # Loaded here, so that a bad one is one error, before any cluster.
    model = apply_networks(load_model(job.model), job, progress, by_default=not job.for_interviews)
    model = model.with_parameters(job.model_parameters)
    warn_if_untuned(model, progress)
    ids = _ids(files)
    require_distinct_ids(job, ids.values())
    segments, unmatched = _segments(job, ids.values(), progress)
    roster = Roster.read(job.identify, model, progress) if job.identify else None
    tasks = [(file, segments.get(ids[file])) for file in files]
    shows, partly_read, failed = {}, [], []
    reads = [some_of([file.location for file in files])]
    alone = len(files) == 1 and job.cluster is None
    progress.stage("Diarizing", sum(file.size for file in files))
    with (
        nullcontext(InProcessPool())
        if alone
        else open_pool(job, len(files), Needs(reads), progress) as pool,
        OutputFolder(job.output, job.overwrite) if job.output else nullcontext() as folder,
    ):
        work = partial(_diarize_file, job, model, roster)
        for (file, _), result in attempt_batched(pool, work, tasks, lambda task: task[0].size):
            if isinstance(result, Failure | Crash):
                log_failure(file.location, result)
                failed.append(FileProblem(path=file.location, cause=result.cause))
                progress.advance(file.size)
                continue
            show_id, (frames, genders, names, seconds, losses) = ids[file], result
            turns = [
                row._replace(speaker=name, name=name) if (name := names.get(row.speaker)) else row
                for row in show_rows(show_id, file.location, seconds, frames, genders)
            ]
            try:
                if folder:
                    write_turns(job, folder, show_id, seconds, turns)
            except SomeonesWork as error:
                failed.append(FileProblem(path=file.location, show=show_id, cause=str(error)))
                progress.advance(file.size, seconds)
                continue
            shows[show_id] = DiarizedShow(
                path=file.location,
                seconds=seconds,
                speech_seconds=round(sum(turn.end - turn.start for turn in turns), 3),
                speakers=len({turn.speaker for turn in turns}),
                names=sorted(names.values()),
                turns=[]
                if job.output
                else [DiarizedTurn.model_validate(turn, from_attributes=True) for turn in turns],
            )
            if losses:
                partly_read.append(FileProblem(path=file.location, show=show_id, cause=losses))
            progress.advance(file.size, seconds)
    return DiarizeReport(
        output=job.output,
        format=job.format,
        shows=dict(sorted(shows.items())),
        partial=sorted(partly_read, key=lambda problem: problem.path),
        failed=sorted(failed, key=lambda problem: problem.path),
        unmatched=unmatched,
    )


def _ids(files: list[AudioFile]) -> dict[AudioFile, str]:
    taken, ids = TakenIds(), {}
    for file in files:
        ids[file] = unique_id(file.suggested_id, taken)
        taken.add(ids[file])
    return ids


def _segments(
    job: DiarizeJob, ids: Collection[str], progress: Progress
) -> tuple[dict[str, GivenTurns], UnmatchedSegments | None]:
    if job.segments is None:
        return {}, None
    for show in ids if job.output and not is_url(job.output) else ():
        target = Path(str(job.output), show + suffix_of(job.format))
        if target.exists() and target.resolve().is_relative_to(Path(job.segments).resolve()):
            raise UserError(f"{target} holds given segments, so it is kept: choose another folder")
    found, unmatched = match_segments(job.segments, {show: (show,) for show in ids}, progress)
    return {
        show: GivenTurns(turns, keep_speakers=False) for show, turns in found.items()
    }, unmatched


def _diarize_file(
    job: DiarizeJob, model: Model, roster: Roster | None, task: tuple[AudioFile, GivenTurns | None]
) -> _Diarized | Failure:
    file, given = task

    def work() -> _Diarized:
        decoded, found = diarize_audio(
            file.location, model, job, job.channel, job.audio_track, given
        )
        named = {}
        if roster and decoded.mlsf is not None:
            named = roster.identify(decoded.mlsf, found, model)
        names = {speaker_label(speaker): name for speaker, name in named.items()}
        return found.turns, found.gender, names, decoded.seconds, decoded.losses

    return isolated(file.location, work)
