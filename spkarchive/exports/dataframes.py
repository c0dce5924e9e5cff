"""`spkarchive.open_archive`: an archive as pandas tables and lazy xarray datasets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import numbers_within
from spkarchive.archive.reader import summary_name
from spkarchive.archive.shows import FEATURES, SPEAKER_VARIABLES
from spkarchive.archive.tables import TABLE
from spkarchive.core.features.frames import BANDS, FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.core.turns import speaker_label
from spkarchive.errors import UserError
from spkarchive.exports.tables import in_milliseconds
from spkarchive.formats.toml import validated
from spkarchive.identities.lookup import ShowFinder
from spkarchive.locations import Location
from spkarchive.station.selection import TurnFilter
from spkarchive.station.table import Station, Texts
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store
from spkarchive.wording import printable


def open_archive(path: str | Path) -> "OpenArchive":
    """Open an archive for reading. It takes no lock, and shows the archive as it is now."""
    return OpenArchive(Labels.open(TypeAdapter(Location).validate_python(path)))


class OpenArchive:
    def __init__(self, labels: Labels) -> None:
        self._labels, self._archive, self._station = labels, labels.archive, Station(labels)

    def __repr__(self) -> str:
        return f"<archive {self._archive.root}: {len(self._labels.shows):,} shows>"

    @cached_property
    def shows(self) -> pd.DataFrame:
        """By id: `path`, `seconds`, and the `date` and `broadcast` time of the first airing."""
        return first_airings(self._station).set_index("show").sort_index()

    @cached_property
    def turns(self) -> pd.DataFrame:
        """One row for each turn and airing, as `export --format parquet` writes them."""
        return self.find()

    def find(self, **filters: Any) -> pd.DataFrame:
        """The rows of `turns` that the filters of `spkarchive.find` leave, such as `text=`."""
        table = self._station.turns(validated(TurnFilter, filters, "find", Path()))
        return pd.DataFrame({name: _series(column) for name, column in table.items()}, copy=False)

    def features(self, show: str) -> xr.Dataset:
        """One show's frames, read as they are used."""
        found = ShowFinder(self._archive)[show]
        if not (location := self._archive.features_location(found)):
            raise UserError(f"the archive keeps no features of {found.id}")
        [variable] = FEATURES.variables
        with Store(location, FEATURES) as store:
            frames = _lazy(store, variable)
        coordinates = {
            "time": ("frame", np.arange(len(frames)) / FRAME_RATE),
            "bandwidth": list(BANDS),
        }
        return xr.Dataset({variable.name: _labelled(variable, frames)}, coordinates)

    @cached_property
    def supervectors(self) -> xr.Dataset:
        """Each speaker's statistics, read as they are used, with the coordinates of whose."""
        key = self._archive.manifest.recipe.statistics_key
        shows = self._labels.shows
        live = {summary_name(s): n for n, s in shows.items() if s.statistics_key == key}
        live = {name: n for name, n in live.items() if self._labels.ledger.summary[n] == name}
        coordinates = speaker_coordinates(self._labels)
        parts = [
            self._speakers(self._archive.locate(part.name), live, coordinates)
            for part in self._archive.manifest.tables
        ]
        parts = [part for part in parts if part.sizes["speaker"]]
        return xr.concat(parts, "speaker") if parts else xr.Dataset()

    def _speakers(
        self, location: str, live: Mapping[str, int], coordinates: pd.DataFrame
    ) -> xr.Dataset:
        """`live` gives the ledger's show for each summary that is not superseded."""
        with Store(location, TABLE) as store:
            summaries, owners = store["summary"][...].tolist(), store["speaker_show"][...]
            whole = xr.Dataset({v.name: _labelled(v, _lazy(store, v)) for v in SPEAKER_VARIABLES})
        shows = np.array([live.get(summary, -1) for summary in summaries], int)[owners]
        kept = np.flatnonzero(shows >= 0)
        rows = self._labels.ledger.first_speakers[shows[kept]] + numbers_within(owners)[kept]
        whole = whole if len(kept) == len(shows) else whole.isel(speaker=kept)
        return whole.assign_coords(
            {name: ("speaker", column.to_numpy()) for name, column in coordinates.loc[rows].items()}
        )


def _series(column: np.ndarray | Texts) -> Any:
    """Text is not categorical, since a group-by would then list its unused values."""
    if isinstance(column, Texts):
        return pd.Index(column.values, dtype=str).array.take(column.codes, allow_fill=True)
    return in_milliseconds(column)


def first_airings(station: Station) -> pd.DataFrame:
    """By the keys of `Labels.shows`: `show`, `path`, `seconds`, `date` and `broadcast`."""
    timeline = station.timeline
    first = np.flatnonzero(~timeline.again)
    shows = [station.labels.shows[number] for number in timeline.show[first].tolist()]
    times = timeline.clock_times(first, np.zeros(len(first)))
    columns = {
        "show": [show.id for show in shows],
        "path": [printable(show.location) for show in shows],
        "seconds": timeline.seconds[first],
        "broadcast": np.where(timeline.timed[first], times, np.datetime64("NaT", "s")),
        "date": times.astype("datetime64[D]").astype(times.dtype),
    }
    return pd.DataFrame(columns, timeline.show[first])


def speaker_coordinates(labels: Labels) -> pd.DataFrame:
    """By the ledger's row: each speaker's `show`, `label`, `voice`, `name` and `broadcast`.

    The voice and name are those of most of the speaker's speech, or else empty. `broadcast` is
    when their show first began, and missing if the time of day is unknown.
    """
    ledger, turns = labels.ledger, labels.turns_in(labels.shows, with_ignored=True)
    rows = pd.RangeIndex(len(ledger.voice))
    spoken = pd.DataFrame({"row": turns.speaker, "seconds": turns.seconds})

    def main(numbers: np.ndarray, missing: int, text_of: Callable[[int], str]) -> pd.Series:
        sums = spoken.assign(number=numbers).groupby(["row", "number"], as_index=False).sum()
        most = sums.sort_values("seconds").drop_duplicates("row", keep="last").set_index("row")
        most = most["number"].reindex(rows, fill_value=missing)
        return most.map({n: "" if n == missing else text_of(n) for n in most.unique().tolist()})

    shows = first_airings(Station(labels)).reindex(ledger.speaker_show).set_axis(rows)
    columns = {
        "show": shows["show"].fillna(""),
        "label": list(map(speaker_label, numbers_within(ledger.speaker_show).tolist())),
        "voice": main(turns.voice, NO_VOICE, voice_id),
        "name": main(turns.name, UNNAMED, labels.people.names.__getitem__),
        "broadcast": shows["broadcast"],
    }
    return pd.DataFrame(columns, rows)


def _labelled(variable: Variable, values: da.Array) -> tuple:
    return variable.dims, values, {"long_name": variable.meaning}


def _lazy(store: Store, variable: Variable) -> da.Array:
    array = store[variable.name]
    source = _Source(store.location, store.layout, variable.name, array.shape, array.dtype)
    return da.from_array(
        source, array.chunks, name=False, meta=np.zeros((0,) * array.ndim, array.dtype)
    )


@dataclass(frozen=True)
class _Source:
    """Opens its store for each read, so that no file stays open and any worker can read it."""

    location: str
    layout: Layout
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, selection: Any) -> np.ndarray:
        with Store(self.location, self.layout) as store:
            return store[self.name][selection]
