"""The one table of turns, which `find`, the exports, `open_archive` and the pages all read.

It is made of plain arrays, since importing pandas would take longer than most questions do.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spkarchive.archive.labels import NOBODY, LabelledTurns
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.core.turns import speaker_label
from spkarchive.identities.gender import turn_genders
from spkarchive.progress import SILENT, Progress
from spkarchive.station.attached import Attached
from spkarchive.station.proposals import with_proposed_voice
from spkarchive.station.selection import AiringFilter, Query, Selection, TurnFilter, is_repeat
from spkarchive.station.timeline import factorize
from spkarchive.wording import printable

COLUMNS = (
    *("show", "start", "end", "speaker", "voice", "name", "confidence", "confirmed", "seconds"),
    *("date", "broadcast_time", "programme", "repeat", "gender", "gender_declared", "path"),
)
"""The attributes of people follow them, and then `text` if words were sought."""
RESERVED = {
    *COLUMNS,
    "broadcast",
    "text",
    "certainty",
    "airing",
    "person",
    "month",
    "speech",
    "words",
} - {"gender"}
"""What no attribute can be called."""


class Texts(NamedTuple):
    """A column of text."""

    codes: np.ndarray
    """Indices into `values`; -1 where there is none."""
    values: list[str]


Table = dict[str, Any]
"""Columns by name: arrays, or `Texts`."""


class Station(Attached):
    """Answers questions about one state of an archive."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*COLUMNS, *self.attributes.columns]))

    def turns(self, wanted: TurnFilter, progress: Progress = SILENT) -> Table:
        """One row for each turn and airing, in the order of broadcast."""
        wanted = with_proposed_voice(self, wanted, progress)
        columns = self.columns + ["text"] * bool(wanted.text)
        return self.table(Query(self, wanted, progress).run(), columns)

    def labelled(self, wanted: AiringFilter, progress: Progress = SILENT) -> LabelledTurns:
        """The same turns as arrays, in the order of show and start: twice if aired twice."""
        turns = Query(self, TurnFilter.of(wanted), progress, split=False).run().turns
        return turns[np.lexsort((turns.start, turns.show))]

    def table(self, selection: Selection, columns: Iterable[str]) -> Table:
        """Besides `self.columns` there are `Selection`'s `text`, `certainty` and `airing`, and
        `broadcast`, which is the time if that is known and else the date."""
        values = _Columns(self, selection)
        return {name: values[name] for name in columns}


class _Columns:
    """Computes only the columns that are asked for, since some must read more of the archive."""

    def __init__(self, station: Station, selection: Selection) -> None:
        self._station, self._selection, self._turns = station, selection, selection.turns

    def __getitem__(self, name: str) -> Any:
        station, selection, turns = self._station, self._selection, self._turns
        labels = station.labels
        match name:
            case "show":
                return _texts(turns.show, lambda row: labels.shows[row].id)
            case "path":
                return _texts(turns.show, lambda row: printable(labels.shows[row].location))
            case "start" | "end":
                return getattr(turns, name) / FRAME_RATE
            case "seconds" | "confirmed":
                return getattr(turns, name)
            case "speaker":
                return _texts(labels.speaker_numbers(turns), speaker_label, NOBODY)
            case "voice":
                return _texts(turns.voice, voice_id, NO_VOICE)
            case "name":
                return _texts(turns.name, labels.people.names.__getitem__, UNNAMED)
            case "confidence":
                return np.where(
                    turns.name != UNNAMED, turns.confidence.astype(float), np.nan
                ).round(4)
            case "date":
                return self._clock.astype("datetime64[D]")
            case "broadcast":
                return np.where(
                    np.isnat(self["broadcast_time"]),
                    self["date"].astype(object),
                    self._clock.astype(object),
                )
            case "broadcast_time":
                timed = station.timeline.timed[selection.airing]
                return np.where(timed, self._clock, np.datetime64("NaT", "s"))
            case "programme":
                programmes = station.programmes
                titles = programmes.title_of[programmes.stretches.at(selection.middle)]
                return _texts(titles, programmes.titles.__getitem__, -1)
            case "repeat":
                return is_repeat(station, selection)
            case "gender":
                declared = self._attribute("gender")
                guessed = turn_genders(labels, turns)
                codes = np.where(declared.codes < 0, guessed, len(GENDERS) + declared.codes)
                return _texts(codes, [*GENDERS, *declared.values].__getitem__, -1)
            case "gender_declared":
                return self._attribute("gender").codes >= 0
            case "text" if selection.text.dtype == object:
                return Texts(np.arange(len(selection)), selection.text.tolist())
            case "text":
                return Texts(np.full(len(selection), -1), [])
            case "certainty" | "airing":
                return getattr(selection, name)
        return self._attribute(name)

    @cached_property
    def _clock(self) -> np.ndarray:
        seconds = self._turns.start / FRAME_RATE
        return self._station.timeline.clock_times(self._selection.airing, seconds)

    def _attribute(self, column: str) -> Texts:
        values = self._station.attributes.values(self._station.labels.people.names, column)
        return _texts(self._turns.name, values.__getitem__, UNNAMED)


def _texts(
    numbers: np.ndarray, text_of: Callable[[int], str | None], missing: int | None = None
) -> Texts:
    """`values` are distinct, and in the order of the numbers."""
    distinct, codes = factorize(numbers)
    texts = [None if n == missing else text_of(n) for n in distinct.tolist()]
    values = [text for text in dict.fromkeys(texts) if text is not None]
    code_of: dict[str | None, int] = {text: code for code, text in enumerate(values)}
    return Texts(np.array([code_of.get(text, -1) for text in texts], np.int32)[codes], values)


def records(table: Table, rows: np.ndarray | slice = slice(None)) -> list[dict[str, Any]]:
    """Rows as plain Python values, with None for what is missing."""

    def values(name: str) -> list[Any]:
        if isinstance(column := table[name], Texts):
            return [None if n < 0 else column.values[n] for n in column.codes[rows].tolist()]
        if column.dtype.kind == "f":
            return [None if value != value else value for value in column[rows].tolist()]
        return column[rows].tolist()

    return [dict(zip(table, row, strict=True)) for row in zip(*map(values, table), strict=True)]
