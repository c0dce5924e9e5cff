"""Archive-wide tables of turns and speakers: many summaries, end to end, in immutable parts."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.manifest import Part
from spkarchive.archive.reader import REPAIR, Archive, fingerprint_in, summary_name
from spkarchive.archive.shows import STATISTICS_KEY, SUMMARY
from spkarchive.storage.files import ZIPPED, DamagedStore, size_of
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, checksum_variable, row_checksums, write_store

TABLES_FOLDER = "tables"
ROWS_PER_PART = 4096
"""Shows and speakers together: about 70 MB, which a reader holds at once."""

_COLUMNS = [variable for variable in SUMMARY.variables if not variable.optional]
_DIM_OF = {variable.name: variable.dims[0] for variable in _COLUMNS}
_CHECKSUMS = {variable.name: checksum_variable(variable) for variable in _COLUMNS if variable.chunk}

TABLE = Layout(
    "table",
    2,
    "The summaries of many shows, end to end.",
    (
        Variable("summary", ("show",), "string", "The show's summary, within the archive."),
        *(
            Variable(f"{dim}_show", (dim,), "int32", f"The position of the {dim}'s show.")
            for dim in dict.fromkeys(_DIM_OF.values())
        ),
        *_COLUMNS,
        *_CHECKSUMS.values(),
    ),
    STATISTICS_KEY,
)


@dataclass(frozen=True)
class Table:
    """Some variables of some shows, all under one statistics key."""

    shows: list[Show]
    arrays: dict[str, np.ndarray]
    owners: dict[str, np.ndarray]
    """For "turn", "region" and "speaker", if they were read: each row's position in `shows`."""

    @classmethod
    def of_summary(cls, root: str, show: Show, names: Sequence[str] = ()) -> Self:
        with Store(f"{root}/{summary_name(show)}", SUMMARY) as store:
            arrays = store.load(*(names or _DIM_OF))
        owners = {_DIM_OF[name]: np.zeros(len(rows), np.int32) for name, rows in arrays.items()}
        return cls([show], arrays, owners)

    @classmethod
    def of_part(cls, location: str, live: Mapping[str, Show], names: Sequence[str] = ()) -> Self:
        """The rows of the shows in `live`, which goes by summary name; others are superseded."""
        with Store(location, TABLE) as store:
            summaries = _summaries(store)
            arrays = store.load(*(names or _DIM_OF))
            dims = {_DIM_OF[name] for name in arrays}
            owners = {dim: store.load(f"{dim}_show")[f"{dim}_show"] for dim in dims}
        kept = np.array([summary in live for summary in summaries])
        if not kept.all():
            arrays = {name: rows[kept[owners[_DIM_OF[name]]]] for name, rows in arrays.items()}
            positions = np.cumsum(kept, dtype=np.int32) - 1
            owners = {dim: positions[owner[kept[owner]]] for dim, owner in owners.items()}
        return cls([live[summary] for summary in summaries if summary in live], arrays, owners)

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        firsts = np.cumsum([0, *(len(table.shows) for table in tables[:-1])], dtype=np.int32)
        return cls(
            [show for table in tables for show in table.shows],
            {name: np.concatenate([t.arrays[name] for t in tables]) for name in tables[0].arrays},
            {
                dim: np.concatenate(
                    [t.owners[dim] + n for t, n in zip(tables, firsts, strict=True)]
                )
                for dim in tables[0].owners
            },
        )

    def by_show(self, name: str) -> Iterator[tuple[Show, np.ndarray]]:
        """Each show with its rows of one variable."""
        ends = np.searchsorted(self.owners[_DIM_OF[name]], np.arange(1, len(self.shows)))
        return zip(self.shows, np.split(self.arrays[name], ends), strict=True)


def rows_of(show: Show) -> int:
    return 1 + show.speakers


def write_part(root: str, table: Table) -> Part:
    name = f"{TABLES_FOLDER}/{uuid4().hex}{ZIPPED}"
    arrays: dict[str, Any] = {
        "summary": [summary_name(show) for show in table.shows],
        **{f"{dim}_show": owners for dim, owners in table.owners.items()},
        **table.arrays,
    }
    for column in _COLUMNS:
        if crc := _CHECKSUMS.get(column.name):
            arrays[column.name] = np.asarray(arrays[column.name], column.numpy_dtype)
            arrays[crc.name] = row_checksums(arrays[column.name])
    location = f"{root}/{name}"
    write_store(location, TABLE, arrays, {"statistics_key": table.shows[0].statistics_key})
    return Part(name=name, rows=sum(map(rows_of, table.shows)), bytes=size_of(location) or 0)


def summaries_in(location: str) -> list[str]:
    with Store(location, TABLE) as store:
        return _summaries(store)


def _summaries(store: Store) -> list[str]:
    return store.load("summary")["summary"].tolist()


def lacks_checksums(location: str) -> bool:
    """Whether a part is of format 1."""
    with Store(location, TABLE) as store:
        return store.attrs["format_version"] == 1


def drop_superseded_rows(archive: Archive, fingerprints: Container[str]) -> list[Part]:
    """The archive's parts, after rewriting those with superseded rows of the given shows.

    A damaged part cannot be cleaned, so it is left out, and `index` compacts its shows again.
    """
    live = {summary_name(show): show for show in archive.shows.values()}
    parts = []
    for part in archive.manifest.tables:
        location = archive.locate(part.name)
        with suppress(DamagedStore):
            superseded = (name for name in summaries_in(location) if name not in live)
            if not any(fingerprint_in(name) in fingerprints for name in superseded):
                parts.append(part)
            elif (table := Table.of_part(location, live)).shows:
                parts.append(write_part(archive.root, table))
    return parts


def read_tables(
    archive: Archive, names: Sequence[str], note: Callable[[str], None], comparable: bool = True
) -> Iterator[Table]:
    """Every show once, a part at a time, with the named variables of `SUMMARY`.

    Unless `comparable` is turned off, shows whose statistics are not against the archive's UBMs
    are left out. A show that no intact part holds comes from its own summary.
    """
    key = archive.manifest.recipe.statistics_key
    unread = {
        summary_name(show): show
        for show in archive.shows.values()
        if show.statistics_key == key or not comparable
    }
    for part in archive.manifest.tables:
        try:
            table = Table.of_part(archive.locate(part.name), unread, names)
        except DamagedStore as error:
            note(f"{error}; reading its shows one by one. To mend it, {REPAIR}")
            continue
        for show in table.shows:
            del unread[summary_name(show)]
        if table.shows:
            yield table
    for show in unread.values():
        try:
            yield Table.of_summary(archive.root, show, names)
        except DamagedStore as error:
            raise DamagedStore(f"show {show.id}: {error}; {REPAIR}") from None
