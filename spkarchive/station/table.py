"""The one table of turns, which `find`, the exports, `open_archive` and the pages all read."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spkarchive.archive.labels import NOBODY, LabelledTurns
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.core.turns import speaker_label
from spkarchive.identities.gender import turn_genders
from spkarchive.progress import SILENT, Progress
from spkarchive.station.attached import Attached
from spkarchive.station.filters import AiringFilter, TurnFilter
from spkarchive.station.selection import Query, Selection, is_repeat
from spkarchive.wording import printable

COLUMNS = (
    *("show", "start", "end", "speaker", "voice", "name", "confidence", "confirmed", "seconds"),
    *("date", "broadcast", "programme", "repeat", "gender", "gender_declared", "path"),
)
"""The attributes of people follow them, and then `text` if words were sought."""
RESERVED = {*COLUMNS, "text", "certainty", "airing", "person", "month", "speech", "words"} - {
    "gender"
}
"""What no attribute can be called."""


class Station(Attached):
    """Answers questions about one state of an archive."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*COLUMNS, *self.attributes.columns]))

    def turns(self, wanted: TurnFilter | None = None, progress: Progress = SILENT) -> pd.DataFrame:
        """One row for each turn and airing, in the order of broadcast. Text is categorical."""
        wanted = wanted or TurnFilter()
        columns = self.columns + ["text"] * bool(wanted.text)
        return self.table(Query(self, wanted, progress).run(), columns)

    def labelled(self, wanted: AiringFilter, progress: Progress = SILENT) -> LabelledTurns:
        """The same turns as arrays, in the order of show and start: twice if aired twice."""
        turns = Query(self, TurnFilter.of(wanted), progress, split=False).run().turns
        return turns[np.lexsort((turns.start, turns.show))]

    def table(self, selection: Selection, columns: Iterable[str]) -> pd.DataFrame:
        """Besides `self.columns` there are `text`, `certainty` and `airing`: see `Selection`."""
        values = _Columns(self, selection)
        return pd.DataFrame({name: values[name] for name in columns}, copy=False)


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
                return self._clock.astype("datetime64[D]").astype("datetime64[s]")
            case "broadcast":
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
                genders = list(dict.fromkeys([*GENDERS, *declared.categories]))
                codes = declared.set_categories(genders).codes
                guessed = turn_genders(labels, turns)
                return pd.Categorical.from_codes(np.where(codes < 0, guessed, codes), genders)
            case "gender_declared":
                return self._attribute("gender").codes >= 0
            case "text" | "certainty" | "airing":
                return getattr(selection, name)
        return self._attribute(name)

    @cached_property
    def _clock(self) -> np.ndarray:
        seconds = self._turns.start / FRAME_RATE
        return self._station.timeline.clock_times(self._selection.airing, seconds)

    def _attribute(self, column: str) -> pd.Categorical:
        values = self._station.attributes.values(self._station.labels.people.names, column)
        return _texts(self._turns.name, values.__getitem__, UNNAMED)


def _texts(
    numbers: np.ndarray, text_of: Callable[[int], str | None], missing: int | None = None
) -> pd.Categorical:
    codes, values = pd.factorize(numbers)
    texts = pd.Series([None if n == missing else text_of(n) for n in values.tolist()], dtype=object)
    text_codes, categories = pd.factorize(texts)
    return pd.Categorical.from_codes(text_codes[codes], categories, validate=False)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain Python values, with None for what is missing."""

    def values(name: str) -> Sequence[Any]:
        column = table[name]
        if column.dtype.kind == "M":
            return column.to_numpy(f"datetime64[{'D' if name == 'date' else 's'}]").tolist()
        return column.to_numpy(object, na_value=None).tolist()

    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*map(values, names), strict=True)]
