"""`export`: write an archive's turns, reading its tables a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import read_edits
from spkarchive.archive.labels import NOBODY, LabelledTurns, Labels
from spkarchive.archive.reader import Archive
from spkarchive.archive.tables import Table, read_tables
from spkarchive.archive.transcripts import NO_WORDS, Transcripts
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.core.turns import Turns, speaker_label
from spkarchive.errors import UserError
from spkarchive.exports.dataset import sources, write_dataset
from spkarchive.exports.output_folder import OutputFolder, SomeonesWork
from spkarchive.exports.tables import write_json, write_parquet
from spkarchive.exports.turn_files import (
    WITH_WORDS,
    OutputOptions,
    require_distinct_ids,
    show_rows,
    write_turns,
)
from spkarchive.formats.writers import LabelKind, Row, TurnFormat
from spkarchive.identities.attributes import Attributes
from spkarchive.identities.gender import voice_genders
from spkarchive.identities.queries import open_labels
from spkarchive.locations import Folder, Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import LISTED, Report
from spkarchive.settings import Job
from spkarchive.station.search import without_ignored
from spkarchive.station.selection import TurnFilter
from spkarchive.wording import Printable, counted, printable

_GenderOf = Callable[[int, int, str | None], str | None]


class ExportJob(Job, OutputOptions, TurnFilter):
    """Write an archive's results in a form that other tools read."""

    command: Literal["export"] = "export"
    archive: Location
    """The archive."""
    output: Folder
    """The folder to write to."""
    format: Literal[TurnFormat, "txt", "json", "parquet", "zarr"] = "rttm"
    """One file per show; or, as parquet or zarr, one for all. vtt, srt, txt and json hold the
    words of attached transcripts. Only json and parquet take the filters of `find`."""
    labels: Literal[LabelKind, "music"] = "speaker"
    """What a turn is labelled with: its speaker within the show, its voice, or its name.
    With music, the stretches of music that nobody speaks over are written instead of turns."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """Leave out names, or with voice labels voices, that are less sure; 1 leaves the confirmed."""

    @model_validator(mode="after")
    def _format_has_labels(self) -> Self:
        if self.format in ("json", "parquet"):
            if self.labels == "music" or self.uem:
                raise ValueError(f"{self.format} holds turns, and neither music nor a uem")
            return self
        if filters := TurnFilter.of(self, min_confidence=0).model_dump(exclude_defaults=True):
            raise ValueError(f"only json and parquet can be filtered by `{min(filters)}`")
        if self.format == "txt" and self.labels == "music":
            raise ValueError("txt holds words, which music has not")
        if self.format == "zarr" and self.labels != "speaker":
            raise ValueError("a Zarr export has speakers only: choose csv for the rest")
        if self.min_confidence and self.labels not in ("name", "voice") and self.format != "csv":
            raise ValueError("only names and voices have a confidence: set `labels` to one of them")
        return self


class ExportReport(Report):
    """What was written."""

    output: Printable
    format: str
    shows: int

    def render(self) -> str:
        return f"Wrote {counted(self.shows, 'show')} to {self.output} as {self.format}."


def run(job: ExportJob, progress: Progress = SILENT) -> ExportReport:
    archive = Archive(job.archive)
    if not archive.shows:
        raise UserError(f"{job.archive} holds no shows: `spkarchive status` says what failed")
    progress.stage("Exporting", len(archive.shows))
    if job.format == "zarr":
        shows = _export_dataset(archive, job, progress)
    elif job.format in ("json", "parquet"):
        write = write_json if job.format == "json" else write_parquet
        labels = open_labels(job.archive, progress)
        shows = write(labels, TurnFilter.of(job), job.output, job.overwrite, progress)
    else:
        shows = _export_files(archive, job, progress)
    return ExportReport(output=job.output, format=job.format, shows=shows)


def _export_files(archive: Archive, job: ExportJob, progress: Progress) -> int:
    label: LabelKind = "speaker" if job.labels == "music" else job.labels
    labels = None
    require_distinct_ids(job, archive.shows)
    if job.labels == "music":
        shows = _music(archive, progress)
    else:
        if job.labels != "speaker" or job.format == "csv":
            labels = open_labels(job.archive, progress)
        shows = _turns(archive, labels, job, progress)
    kept, said = [], job.format in WITH_WORDS and job.labels != "music"
    transcripts = Transcripts(archive.root, read_edits(archive.root) if said else [], archive.shows)
    transcripts.note_other_channels(progress.note)
    if job.format == "txt" and not transcripts.file_of:
        raise UserError(NO_WORDS)
    with OutputFolder(job.output, job.overwrite) as folder:
        for show, rows in shows:
            has_words = show.id in transcripts.file_of or job.format == "txt"
            words = transcripts.words(show.id) if has_words else None
            if words and labels:
                words = without_ignored(labels, show.id, words)
            try:
                write_turns(job, folder, show.id, show.seconds, rows, label, words)
            except SomeonesWork as error:
                kept.append(error)
    if kept:
        lines = [str(kept[0]), *(f"  so is {error.location}" for error in kept[1:LISTED])]
        written = len(archive.shows) - len(kept)
        raise UserError(
            "\n".join([*lines, f"Wrote {written:,} of {counted(len(archive.shows), 'show')}."])
        )
    return len(archive.shows)


def _tables(
    archive: Archive, names: Sequence[str], progress: Progress, comparable: bool
) -> Iterator[Table]:
    for table in read_tables(archive, names, progress.note, comparable):
        yield table
        progress.advance(len(table.shows))


def _music(archive: Archive, progress: Progress) -> Iterator[tuple[Show, list[Row]]]:
    for table in _tables(archive, ["music"], progress, comparable=False):
        for show, regions in table.by_show("music"):
            spans = np.minimum(regions / FRAME_RATE, show.seconds).tolist()
            yield show, [Row(show.id, printable(show.location), a, b, "music") for a, b in spans]


def _turns(
    archive: Archive, labels: Labels | None, job: ExportJob, progress: Progress
) -> Iterator[tuple[Show, list[Row]]]:
    if outdated := archive.outdated():
        progress.note(
            f"{counted(len(outdated), 'show')}, such as {outdated[0].id}, still had the turns of "
            "an earlier model or earlier settings: see `spkarchive status`"
        )
    unlinked = {show.id for show in labels.waiting()} if labels else set()
    gender_of = _genders(labels, job) if labels and job.gender else _speakers_gender
    for table in _tables(archive, ["turns", "gender"], progress, comparable=False):
        labelled = _labelled(labels, table.shows, job) if labels else {}
        for (show, turns), (_, genders) in zip(
            table.by_show("turns"), table.by_show("gender"), strict=True
        ):
            if labels and show.id not in unlinked:
                rows = list(_rows(show, labelled.get(show.id), genders, labels, gender_of))
            else:
                rows = show_rows(
                    show.id, show.location, show.seconds, Turns.from_rows(turns), genders
                )
            if job.labels == "voice":  # A label of their own, so that no two shows share one.
                rows = [
                    row._replace(voice=row.voice or f"{show.id}_{row.speaker}")
                    for row in rows
                    if row.voice or row.speaker
                ]
            if job.labels in ("voice", "name") and job.format != "csv":
                rows = _joined(rows, job.labels)
            yield show, rows


def _joined(rows: list[Row], label: str) -> list[Row]:
    """Edits cut turns into pieces. Those that adjoin and would be written alike become one."""
    joined: list[Row] = []
    ending: dict[tuple[object, ...], int] = {}
    for row in rows:
        key = (row.voice,) if label == "voice" else (row.name, row.confidence, row.confirmed)
        at = ending.pop((*key, row.start), len(joined)) if key[0] else len(joined)
        if at == len(joined):
            joined.append(row)
        else:
            joined[at] = joined[at]._replace(end=row.end)
        ending[*key, row.end] = at
    return joined


def _labelled(labels: Labels, shows: list[Show], job: ExportJob) -> dict[str, LabelledTurns]:
    indices = {labels.ledger.show_indices.get(show.id, -1) for show in shows}
    turns = labels.turns_in(indices & labels.shows.keys(), with_ignored=job.labels == "speaker")
    least = np.float32(job.min_confidence)
    turns = replace(turns, name=np.where(turns.confidence >= least, turns.name, UNNAMED))
    if job.labels == "voice":
        turns = replace(turns, voice=np.where(turns.link >= least, turns.voice, NO_VOICE))
    return {labels.shows[index].id: own for index, own in turns.grouped(turns.show)}


def _speakers_gender(name: int, voice: int, guess: str | None) -> str | None:
    return guess


def _genders(labels: Labels, job: ExportJob) -> _GenderOf:
    """The gender that a list of people declares, or else the voice's, or else the speaker's."""
    attributes = Attributes.of(labels)
    declared = dict(enumerate(attributes.values(labels.people.names, "gender")))
    of_voice = voice_genders(labels)

    def gender_of(name: int, voice: int, guess: str | None) -> str | None:
        gender = declared.get(name) or (GENDERS[n] if (n := of_voice[voice]) >= 0 else guess)
        return gender if job.format == "csv" or gender in GENDERS else None  # NIST has only two.

    return gender_of


def _rows(
    show: Show,
    turns: LabelledTurns | None,
    genders: np.ndarray,
    labels: Labels,
    gender_of: _GenderOf,
) -> Iterator[Row]:
    if turns is None:
        return
    columns = turns.start, turns.end, turns.voice, turns.name, turns.confidence, turns.confirmed
    for speaker, start, end, voice, name, confidence, confirmed in zip(
        *(column.tolist() for column in (labels.speaker_numbers(turns), *columns)), strict=True
    ):
        yield Row(
            show=show.id,
            path=printable(show.location),
            start=start / FRAME_RATE,
            end=min(end / FRAME_RATE, show.seconds),
            speaker="" if speaker == NOBODY else speaker_label(speaker),
            voice=voice_id(voice) if voice else None,
            name=None if name == UNNAMED else labels.people.names[name],
            confidence=None if name == UNNAMED else round(confidence, 4),
            confirmed=confirmed,
            gender=gender_of(name, voice, None if speaker == NOBODY else GENDERS[genders[speaker]]),
        )


def _export_dataset(archive: Archive, job: ExportJob, progress: Progress) -> int:
    key = archive.manifest.recipe.statistics_key
    others = [show for show in archive.shows.values() if show.statistics_key != key]
    if others:
        message = (
            f"{counted(len(others), 'show')}, such as {others[0].id}, cannot be exported as Zarr "
            "until redone with the archive's model: see `spkarchive status`"
        )
        if len(others) == len(archive.shows):
            raise UserError(message)
        progress.note(message)
    tables = _tables(archive, sources(job.gender), progress, comparable=True)
    write_dataset(job.output, tables, Labels.open(archive.root))
    return len(archive.shows) - len(others)
