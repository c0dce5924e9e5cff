"""The table of turns as a plain DataFrame, as one Parquet file, and as JSON for each show."""

import io
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from spkarchive.archive.airings import airings
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.words import NO_TURN, Words, turn_of_words
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.formats.dates import Moment
from spkarchive.locations import is_url
from spkarchive.progress import Progress
from spkarchive.reports import Entry
from spkarchive.station.filters import TurnFilter
from spkarchive.station.selection import Query
from spkarchive.station.table import COLUMNS, Station, records
from spkarchive.wording import Printable

ROWS_PER_GROUP = 1 << 17
SHOWS_PER_BATCH = 128
PARQUET = ".parquet"


class TurnEntry(Entry):
    """One turn in one airing. It is cut where a programme or a repeat starts or ends."""

    start: float
    """Seconds into the show."""
    end: float
    seconds: float
    speaker: str | None
    """Within the show; None where no speech was found."""
    voice: str | None
    name: str | None
    confidence: float | None
    """That the name is right."""
    confirmed: bool
    """Whether a person gave the name. If not, it is a suggestion."""
    date: date | None
    broadcast: datetime | None
    """By the station's clocks; None if the time of day is unknown."""
    programme: str | None
    repeat: bool
    """Whether it had been aired before."""
    gender: str | None
    gender_declared: bool
    """Whether a list of people gives the gender. If not, it is guessed from the voice."""
    attributes: dict[str, str]
    """The person's other columns in the lists of people."""
    text: str | None
    """The words; None if the show has no transcript."""


class ShowDocument(Entry):
    """One show, as `export --format json` writes it."""

    format_version: Literal[1] = 1
    show: str
    path: Printable
    """Where its audio was last seen."""
    seconds: float
    airings: list[Moment]
    """When it began each time; only the day if the time of day is unknown."""
    turns: list[TurnEntry]
    """Those that the filters leave, once for each airing."""


def plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """With text columns in place of categorical ones, whose unused values group-bys would list."""

    def as_text(column: pd.Series) -> pd.Series:
        texts = pd.Index(column.cat.categories, dtype=str).array
        return pd.Series(texts.take(column.cat.codes.to_numpy(), allow_fill=True), column.index)

    texts = {name: as_text(table[name]) for name in table.select_dtypes("category")}
    # Parquet has no times in seconds.
    return table.assign(**texts).astype(dict.fromkeys(("date", "broadcast"), "datetime64[ms]"))


def write_parquet(
    labels: Labels, wanted: TurnFilter, output: str, overwrite: bool, progress: Progress
) -> int:
    """Write `turns.parquet` in the folder `output`, or the file of that name. Gives the shows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table, content = Station(labels).turns(wanted, progress), io.BytesIO()
    # Types are given, since a column without any value would have none.
    types = {"O": pa.string(), "M": pa.timestamp("ms"), "f": pa.float64(), "b": pa.bool_()}
    schema = pa.schema([(name, types[column.dtype.kind]) for name, column in table.items()])
    with pq.ParquetWriter(content, schema, compression="zstd") as writer:
        for first in range(0, len(table), ROWS_PER_GROUP):
            rows = plain_table(table[first : first + ROWS_PER_GROUP])
            writer.write_table(pa.Table.from_pandas(rows, schema, preserve_index=False))
    location, stem = output, "turns"
    if output.endswith(PARQUET) and (is_url(output) or not Path(output).is_dir()):
        location, _, stem = output.removesuffix(PARQUET).rpartition("/")
    with OutputFolder(location, overwrite) as folder:
        folder.write(stem, {PARQUET: content.getvalue()})
    return table["show"].nunique()


def write_json(
    labels: Labels, wanted: TurnFilter, output: str, overwrite: bool, progress: Progress
) -> int:
    """Write `<show>.json` for each show in the folder `output`, and give their number."""
    written = 0
    with OutputFolder(output, overwrite) as folder:
        for document in _documents(Station(labels), wanted, progress):
            folder.write(document.show, {".json": document.model_dump_json(indent=1).encode()})
            written += 1
    return written


def _documents(station: Station, wanted: TurnFilter, progress: Progress) -> Iterator[ShowDocument]:
    """For the shows in which the filters leave a turn; without a filter, for all."""
    labels, selection = station.labels, Query(station, wanted, progress).run()
    table = station.table(selection, [*station.columns, "text"]).drop(columns=["show", "path"])
    attributes = [name for name in station.columns if name not in COLUMNS]
    rows_of = pd.Series(selection.turns.show).groupby(selection.turns.show).indices
    shows = sorted(labels.shows if wanted == TurnFilter() else rows_of)
    aired = airings(labels)
    for first in range(0, len(shows), SHOWS_PER_BATCH):
        batch = shows[first : first + SHOWS_PER_BATCH]
        transcribed = {n for n in batch if labels.shows[n].id in station.transcripts.file_of}
        everyone = labels.turns_in(transcribed, with_ignored=True)
        for number in batch:
            show, rows = labels.shows[number], rows_of.get(number, np.zeros(0, int))
            turns = records(table.iloc[rows])
            if number in transcribed and wanted.text is None:
                words = station.transcripts.words(show.id)
                texts = _said(words, everyone[everyone.show == number], selection.turns[rows])
                turns = [turn | {"text": text} for turn, text in zip(turns, texts, strict=True)]
            for turn in turns:
                turn["attributes"] = {key: text for key in attributes if (text := turn.pop(key))}
            yield ShowDocument(
                show=show.id,
                path=show.location,
                seconds=show.seconds,
                airings=[airing.time for airing in aired[number] if airing.time],
                turns=[TurnEntry(**turn) for turn in turns],
            )
            progress.advance()


def _said(words: Words, whole: LabelledTurns, pieces: LabelledTurns) -> Iterator[str]:
    """The words of each of `pieces`, which are cut from some of a show's `whole` turns."""
    owners = turn_of_words(np.c_[words.start, words.end], np.c_[whole.start, whole.end])
    rows = np.flatnonzero(owners != NO_TURN)
    owners, middles = owners[rows], (words.start + words.end)[rows] // 2
    middles = np.clip(middles, whole.start[owners], whole.end[owners] - 1)
    speakers = whole.speaker[owners]
    for speaker, start, end in np.c_[pieces.speaker, pieces.start, pieces.end].tolist():
        yield " ".join(
            words[rows[(speakers == speaker) & (start <= middles) & (middles < end)]].text
        )
