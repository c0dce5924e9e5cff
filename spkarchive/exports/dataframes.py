"""`spkarchive.open_archive`: an archive as pandas tables and lazy xarray datasets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from spkarchive.archive.broadcast import broadcast_times
from spkarchive.archive.labels import NOBODY, Labels
from spkarchive.archive.ledger import numbers_within
from spkarchive.archive.reader import summary_name
from spkarchive.archive.shows import FEATURES, SPEAKER_VARIABLES
from spkarchive.archive.tables import TABLE
from spkarchive.core.features.frames import BANDS, FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.core.turns import speaker_label
from spkarchive.errors import UserError
from spkarchive.identities.lookup import ShowFinder
from spkarchive.locations import Location
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store


def open_archive(path: str | Path) -> "OpenArchive":
    """Open an archive for reading. It takes no lock, and shows the archive as it is now."""
    return OpenArchive(Labels.open(TypeAdapter(Location).validate_python(path)))


class OpenArchive:
    def __init__(self, labels: Labels) -> None:
        self._labels, self._archive = labels, labels.archive

    def __repr__(self) -> str:
        return f"<archive {self._archive.root}: {len(self._labels.shows):,} shows>"

    @cached_property
    def shows(self) -> pd.DataFrame:
        """By id: `path`, `seconds` and `broadcast`."""
        times, shows = broadcast_times(self._labels), self._labels.shows
        rows = [(show.id, show.location, show.seconds, times[p]) for p, show in shows.items()]
        frame = pd.DataFrame(rows, columns=["show", "path", "seconds", "broadcast"], dtype=object)
        kinds = {"show": str, "seconds": float, "broadcast": "datetime64[s]"}
        return frame.astype(kinds).set_index("show").sort_index()

    @cached_property
    def turns(self) -> pd.DataFrame:
        """`show`, `start`, `end`, `speaker`, `voice`, `name`, `confidence` and `confirmed`."""
        labels = self._labels
        turns = labels.turns
        numbers = labels.speaker_numbers(turns)
        frame = pd.DataFrame(
            {
                "show": _texts(turns.show, lambda place: labels.shows[place].id, NOBODY),
                "start": turns.start / FRAME_RATE,
                "end": turns.end / FRAME_RATE,
                "speaker": _texts(numbers, speaker_label, NOBODY),
                "voice": _texts(turns.voice, voice_id, NO_VOICE),
                "name": _texts(turns.name, labels.people.names.__getitem__, UNNAMED),
                "confidence": np.where(turns.name != UNNAMED, turns.confidence, np.nan),
                "confirmed": turns.confirmed,
            }
        )
        return frame.sort_values("show", kind="stable", ignore_index=True)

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
        """Each speaker's statistics, read as they are used; `show` and `label` say whose."""
        key = self._archive.manifest.recipe.statistics_key
        live = {summary_name(s): s for s in self._labels.shows.values() if s.statistics_key == key}
        parts = [
            self._speakers(self._archive.locate(p.name), live)
            for p in self._archive.manifest.tables
        ]
        parts = [part for part in parts if part.sizes["speaker"]]
        return xr.concat(parts, "speaker") if parts else xr.Dataset()

    def _speakers(self, location: str, live: Mapping) -> xr.Dataset:
        with Store(location, TABLE) as store:
            summaries, owners = store["summary"][...].tolist(), store["speaker_show"][...]
            variables = {v.name: _labelled(v, _lazy(store, v)) for v in SPEAKER_VARIABLES}
        shows = np.array([live[s].id if s in live else "" for s in summaries], object)[owners]
        labels = np.array([speaker_label(n) for n in numbers_within(owners)], object)
        whole = xr.Dataset(variables, {"show": ("speaker", shows), "label": ("speaker", labels)})
        return whole if all(shows) else whole.isel(speaker=np.flatnonzero(shows != ""))


def _texts(numbers: np.ndarray, text_of: Any, missing: int) -> pd.Series:
    values, places = np.unique(numbers, return_inverse=True)
    texts = [None if value == missing else text_of(value) for value in values.tolist()]
    return pd.Series(np.array(texts, object)[places])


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
