"""The table of turns as one Parquet file, and as JSON for each show."""

import io
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import numpy as np

from spkarchive.archive.airings import airings
from spkarchive.archive.labels import Labels
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.formats.dates import Moment
from spkarchive.locations import is_url
from spkarchive.progress import Progress
from spkarchive.reports import Entry
from spkarchive.station.proposals import with_proposed_voice
from spkarchive.station.search import said_in
from spkarchive.station.selection import Query, TurnFilter
from spkarchive.station.table import COLUMNS, Station, Texts, records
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
    broadcast_time: datetime | None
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


def in_milliseconds(column: np.ndarray) -> np.ndarray:
    """Dates and times in the coarsest unit that Parquet has for both. Other columns stay."""
    return column.astype("datetime64[ms]") if column.dtype.kind == "M" else column


def write_parquet(
    labels: Labels, wanted: TurnFilter, output: str, overwrite: bool, progress: Progress
) -> int:
    """Write `turns.parquet` in the folder `output`, or the file of that name. Gives the shows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table, content = Station(labels).turns(wanted, progress), io.BytesIO()

    def column(values: np.ndarray | Texts) -> pa.Array:
        if isinstance(values, Texts):
            codes = pa.array(values.codes, mask=values.codes < 0)
            return pa.DictionaryArray.from_arrays(codes, pa.array(values.values, pa.string()))
        return pa.array(in_milliseconds(values), from_pandas=True)  # NaN and NaT become null.

    columns = pa.table({name: column(values) for name, values in table.items()})
    # Without Arrow's own schema, readers get plain text, whose unused values no group-by lists.
    pq.write_table(columns, content, ROWS_PER_GROUP, compression="zstd", store_schema=False)
    location, stem = output, "turns"
    if output.endswith(PARQUET) and (is_url(output) or not Path(output).is_dir()):
        location, _, stem = output.removesuffix(PARQUET).rpartition("/")
    with OutputFolder(location, overwrite) as folder:
        folder.write(stem, {PARQUET: content.getvalue()})
    return len(table["show"].values)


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
    wanted = with_proposed_voice(station, wanted, progress)
    labels, selection = station.labels, Query(station, wanted, progress).run()
    table = station.table(selection, {*station.columns, "text"} - {"show", "path"})
    attributes = [name for name in station.columns if name not in COLUMNS]
    order = np.argsort(selection.turns.show, kind="stable")
    heard, firsts = np.unique(selection.turns.show[order], return_index=True)
    rows_of = dict(zip(heard.tolist(), np.split(order, firsts)[1:], strict=True))
    shows = sorted(labels.shows if wanted == TurnFilter() else rows_of)
    aired = airings(labels)
    if wanted.text is None:
        station.transcripts.note_other_channels(progress.note)
    for first in range(0, len(shows), SHOWS_PER_BATCH):
        batch = shows[first : first + SHOWS_PER_BATCH]
        transcribed = {n for n in batch if labels.shows[n].id in station.transcripts.file_of}
        everyone = labels.turns_in(transcribed, with_ignored=True)
        for number in batch:
            show, rows = labels.shows[number], rows_of.get(number, np.zeros(0, int))
            turns = records(table, rows)
            if number in transcribed and wanted.text is None:
                words, whole = station.transcripts.words(show.id), everyone[everyone.show == number]
                texts = said_in(number, words, whole, selection.turns[rows])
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
