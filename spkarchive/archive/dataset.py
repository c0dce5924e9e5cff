"""A whole archive as one plain Zarr dataset, for people who bring their own xarray code."""

import json
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import zarr
from zarr.storage import LocalStore

from spkarchive.archive.files import writing
from spkarchive.archive.layout import Layout, Variable
from spkarchive.archive.ledger import numbers_within
from spkarchive.archive.shows import SPEAKER_VARIABLES, STATISTICS_KEY
from spkarchive.archive.store import create_array, create_group
from spkarchive.archive.tables import Table
from spkarchive.errors import UserError
from spkarchive.features.frames import FRAME_RATE

ROWS_PER_CHUNK = 1 << 14

DATASET = Layout(
    "dataset",
    1,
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
        *(replace(one, optional=one.name == "gender") for one in SPEAKER_VARIABLES),
    ),
    STATISTICS_KEY,
)


def sources(gender: bool) -> list[str]:
    """The variables that `write_dataset` needs of each table."""
    return ["turns", *(one.name for one in SPEAKER_VARIABLES if gender or one.name != "gender")]


def write_dataset(folder: str, tables: Iterable[Table], statistics_key: str) -> None:
    """Build the dataset beside `folder`, a table at a time, and then put it in its place."""
    if "://" in folder:
        raise UserError(f"{folder}: a Zarr export needs a local folder, so that it appears whole")
    target = Path(folder).resolve()
    with writing(folder):
        if target.exists() and any(target.iterdir()) and not _is_export(target):
            raise UserError(f"{folder} holds other files: give the Zarr export a folder of its own")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".spkarchive-", dir=target.parent))
        try:
            _fill(LocalStore(scratch / "new"), tables, statistics_key)
            if target.exists():
                target.rename(scratch / "old")
            (scratch / "new").rename(target)
        finally:
            shutil.rmtree(scratch)


def _is_export(folder: Path) -> bool:
    """Whether the folder holds an earlier export and nothing else."""
    ours = {"zarr.json", *(variable.name for variable in DATASET.variables)}
    try:
        kind = json.loads((folder / "zarr.json").read_bytes())["attributes"]["kind"]
    except (OSError, ValueError, KeyError):
        return False
    return kind == DATASET.kind and all(entry.name in ours for entry in folder.iterdir())


def _fill(store: LocalStore, tables: Iterable[Table], statistics_key: str) -> None:
    create_group(store, DATASET, {"statistics_key": statistics_key})
    arrays: dict[str, zarr.Array] = {}
    shows = speakers = 0
    for table in tables:
        columns = _columns(table, shows, speakers)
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
    with warnings.catch_warnings():
        # Zarr warns that this is not in its specification; without it, plain `open_zarr` warns.
        warnings.simplefilter("ignore")
        zarr.consolidate_metadata(store)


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
