"""`diarize`: audio to files of turns, with no archive in between."""

from collections.abc import Collection
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from spkarchive.archive.model_store import load_model
from spkarchive.compute.bundles import attempt_bundled
from spkarchive.compute.pool import Crash, InProcessPool, open_pool
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile, require_audio
from spkarchive.formats.ids import TakenIds, unique_id
from spkarchive.formats.writers import suffix_of
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.diarize import DiarizedShow, DiarizeReport
from spkarchive.reports.files import FileProblem
from spkarchive.reports.segments import UnmatchedSegments
from spkarchive.settings.jobs.diarize import DiarizeJob
from spkarchive.workflows.decoding import Failure, isolated
from spkarchive.workflows.diarizing import diarize_audio
from spkarchive.workflows.identifying import Roster
from spkarchive.workflows.model_files import warn_if_untuned
from spkarchive.workflows.segments import Given, match_segments
from spkarchive.workflows.turn_files import show_rows, speaker_label, write_show

_Diarized = tuple[np.ndarray, np.ndarray, dict[str, str], float, str]
"""Turns, genders, names by speaker, the show's seconds, and what could not be read."""


def run(job: DiarizeJob, progress: Progress = SILENT) -> DiarizeReport:
    files = require_audio(job.audio)
    # Loaded here, so that a bad one is one error, before any cluster.
    model = load_model(job.model, job.embedding)
    warn_if_untuned(model, progress)
    ids = _ids(files)
    segments, unmatched = _segments(job, ids.values(), progress)
    roster = Roster.read(job.identify, model, progress) if job.identify else None
    tasks = [(file, segments.get(ids[file])) for file in files]
    shows, partly_read, failed = {}, [], []
    reads = [some_of([file.location for file in files]), *([(job.model,)] if job.model else [])]
    alone = len(files) == 1 and job.cluster is None
    progress.stage("Diarizing", sum(file.size for file in files))
    with (
        nullcontext(InProcessPool())
        if alone
        else open_pool(job, len(files), Needs(reads), progress) as pool
    ):
        work = partial(_diarize_file, job, roster)
        for (file, _), result in attempt_bundled(pool, work, tasks, lambda task: task[0].size):
            if isinstance(result, Failure | Crash):
                failed.append(FileProblem(path=file.location, cause=result.cause))
                progress.advance(file.size)
                continue
            show_id, (frames, genders, names, seconds, losses) = ids[file], result
            turns = [
                row._replace(speaker=name, name=name) if (name := names.get(row.speaker)) else row
                for row in show_rows(show_id, file.location, seconds, frames, genders)
            ]
            write_show(job, show_id, file.location, seconds, turns)
            shows[show_id] = DiarizedShow(
                path=file.location,
                seconds=seconds,
                speech_seconds=round(sum(turn.end - turn.start for turn in turns), 3),
                speakers=len({turn.speaker for turn in turns}),
                names=sorted(names.values()),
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
) -> tuple[dict[str, Given], UnmatchedSegments | None]:
    if job.segments is None:
        return {}, None
    for show in ids if "://" not in job.output else ():
        target = Path(job.output, show + suffix_of(job.format))
        if target.exists() and target.resolve().is_relative_to(Path(job.segments).resolve()):
            raise UserError(f"{target} holds given segments, so it is kept: choose another folder")
    found, unmatched = match_segments(job.segments, {show: (show,) for show in ids}, progress)
    return {show: Given(turns, keep_speakers=False) for show, turns in found.items()}, unmatched


def _diarize_file(
    job: DiarizeJob, roster: Roster | None, task: tuple[AudioFile, Given | None]
) -> _Diarized | Failure:
    (file, given), model = task, load_model(job.model, job.embedding)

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
