"""A whole archive as one plain Zarr dataset, for people who bring their own xarray code."""

import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import zarr
from zarr.storage import LocalStore

from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import numbers_within
from spkarchive.archive.shows import SPEAKER_VARIABLES, STATISTICS_KEY
from spkarchive.archive.tables import Table
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.turns import speaker_label
from spkarchive.errors import UserError
from spkarchive.locations import is_url
from spkarchive.storage.files import files_in, locate, reaching, read_bytes, remove, writing
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import create_array, create_group

if TYPE_CHECKING:
    from pandas import DataFrame

ROWS_PER_CHUNK = 1 << 14

DATASET = Layout(
    "dataset",
    2,
    "An archive's shows, turns and speakers, as `export --format zarr` writes them.",
    (
        Variable("show", ("show",), "string", "The show's id."),
        Variable("show_path", ("show",), "string", "Where the show's audio was last seen."),
        Variable("show_seconds", ("show",), "float64", "The show's length."),
        Variable("turn_show", ("turn",), "int32", "The position of the turn's show."),
        Variable("turn_speaker", ("turn",), "int32", "The position of the turn's speaker."),
        Variable("turn_start", ("turn",), "float64", "Seconds from the start of the show."),
        Variable("turn_end", ("turn",), "float64", "Seconds from the start of the show."),
        Variable("speaker_show", ("speaker",), "int32", "The position of the speaker's show."),
        Variable("speaker_number", ("speaker",), "int32", "Within the show, counted from 1."),
        Variable("voice", ("speaker",), "string", "The voice of most of the speech, or empty."),
        Variable("name", ("speaker",), "string", "Likewise, whether confirmed or suggested."),
        Variable("broadcast", ("speaker",), "float64", "When the show first began, if known."),
        *(replace(one, optional=one.name == "gender") for one in SPEAKER_VARIABLES),
    ),
    STATISTICS_KEY | {"coordinates": (str, "The variables that xarray opens as coordinates.")},
)
COORDINATES = ("voice", "name", "broadcast")
_GROUP = "zarr.json"
_ARRAY_FILE = re.compile(rf"({'|'.join(v.name for v in DATASET.variables)})/(zarr\.json|c(/\d+)+)")


def sources(gender: bool) -> list[str]:
    """The variables that `write_dataset` needs of each table."""
    return ["turns", *(one.name for one in SPEAKER_VARIABLES if gender or one.name != "gender")]


def write_dataset(folder: str, tables: Iterable[Table], labels: Labels) -> None:
    """Build the dataset in a scratch folder, a table at a time, and then put it in its place."""
    with writing(folder):
        earlier = list(_earlier_export(folder))
        if is_url(folder):
            with tempfile.TemporaryDirectory(prefix="spkarchive-") as scratch:
                _fill(LocalStore(scratch), tables, labels)
                _upload(Path(scratch), folder.rstrip("/"), earlier)
            return
        target = Path(folder).resolve()
        # In plain sight and under one name, so that the next export removes what a kill leaves.
        work = target.with_name(f"{target.name}.spkarchive-unfinished")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        try:
            _fill(LocalStore(work / "new"), tables, labels)
            if target.exists():
                target.rename(work / "old")
            (work / "new").rename(target)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _earlier_export(folder: str) -> Iterator[str]:
    """The files in a folder, which must be those of an earlier export, whole or not."""
    for name, _ in files_in(folder):
        if not (_is_our_group(folder) if name == _GROUP else _ARRAY_FILE.fullmatch(name)):
            raise UserError(f"{folder} holds other files: give the Zarr export a folder of its own")
        yield name


def _is_our_group(folder: str) -> bool:
    try:
        group = json.loads(read_bytes(f"{folder.rstrip('/')}/{_GROUP}") or b"")
        return group["attributes"]["kind"] == DATASET.kind
    except (ValueError, KeyError, TypeError):
        return False


def _upload(scratch: Path, url: str, earlier: list[str]) -> None:
    """Nothing opens without the group's metadata, so that goes first and comes last."""
    fs, path = locate(url)
    remove(f"{url}/{_GROUP}")
    arrays = [file for file in scratch.glob("*/**/*") if file.is_file()]
    with reaching(url):
        if stale := [f"{path}/{name}" for name in earlier if name != _GROUP]:
            fs.rm(stale)
        fs.put(list(map(str, arrays)), [f"{path}/{file.relative_to(scratch)}" for file in arrays])
        fs.put_file(str(scratch / _GROUP), f"{path}/{_GROUP}")


def _fill(store: LocalStore, tables: Iterable[Table], labels: Labels) -> None:
    from spkarchive.exports.dataframes import speaker_coordinates  # It loads pandas and xarray.

    key = labels.archive.manifest.recipe.statistics_key
    create_group(store, DATASET, {"statistics_key": key, "coordinates": " ".join(COORDINATES)})
    coordinates = speaker_coordinates(labels).drop_duplicates(["show", "label"])
    coordinates = coordinates.set_index(["show", "label"])
    arrays: dict[str, zarr.Array] = {}
    shows = speakers = 0
    for table in tables:
        columns = _columns(table, shows, speakers) | _coordinates(table, coordinates)
        for variable in DATASET.variables:
            if variable.name not in columns:
                continue
            rows = np.asarray(columns[variable.name], variable.numpy_dtype)
            if variable.name not in arrays:
                chunk = variable.chunk or ROWS_PER_CHUNK
                shape = (chunk, *rows.shape[1:])
                arrays[variable.name] = create_array(store, replace(variable, chunk=chunk), shape)
                arrays[variable.name].resize((0, *shape[1:]))
            arrays[variable.name].append(rows)
        shows, speakers = shows + len(table.shows), speakers + len(table.owners["speaker"])
    if arrays:
        arrays["broadcast"].update_attributes({"units": "seconds since 1970-01-01"})
    with warnings.catch_warnings():
        # Zarr warns that this is not in its specification; without it, plain `open_zarr` warns.
        warnings.simplefilter("ignore")
        zarr.consolidate_metadata(store)


def _coordinates(table: Table, known: "DataFrame") -> dict[str, object]:
    """`known` is by show and label. It lacks the speakers who are not linked yet."""
    owners = table.owners["speaker"]
    speakers = zip(owners.tolist(), numbers_within(owners).tolist(), strict=True)
    found = known.reindex([(table.shows[show].id, speaker_label(n)) for show, n in speakers])
    since_1970 = found["broadcast"].to_numpy("datetime64[s]") - np.datetime64(0, "s")
    return {
        "voice": found["voice"].fillna("").tolist(),
        "name": found["name"].fillna("").tolist(),
        "broadcast": since_1970 / np.timedelta64(1, "s"),
    }


def _columns(table: Table, shows_before: int, speakers_before: int) -> dict[str, object]:
    start, end, number = table.arrays["turns"].T
    turn_show, speaker_show = table.owners["turn"], table.owners["speaker"]
    seconds = np.array([show.seconds for show in table.shows])
    return {
        "show": [show.id for show in table.shows],
        "show_path": [show.location.encode(errors="replace").decode() for show in table.shows],
        "show_seconds": seconds,
        "turn_show": shows_before + turn_show,
        "turn_speaker": speakers_before + np.searchsorted(speaker_show, turn_show) + number,
        "turn_start": start / FRAME_RATE,
        "turn_end": np.minimum(end / FRAME_RATE, seconds[turn_show]),
        "speaker_show": shows_before + speaker_show,
        "speaker_number": numbers_within(speaker_show) + 1,
        **table.arrays,
    }
