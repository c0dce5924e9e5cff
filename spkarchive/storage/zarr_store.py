"""One dataset as one zipped Zarr v3 store, in xarray's conventions, whole or absent.

Arrays are uncompressed, and chunked along their first dimension only, so a chunk is just the
bytes of some rows. Whole arrays are therefore written and read with NumPy: Zarr's own API costs
more for a short show than diarizing it. Zarr does the slicing. Zip checks each member's CRC.
"""

import json
import math
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from spkarchive.errors import UserError
from spkarchive.locations import is_url
from spkarchive.storage.files import (
    DamagedStore,
    MissingStore,
    check_version,
    commit,
    locate,
    read_ranges,
    reading,
)
from spkarchive.storage.layout import Layout, Variable

if TYPE_CHECKING:
    import zarr
    from zarr.abc.store import Store as ZarrStore

_METADATA = "zarr.json"
_HEADER_BYTES = 30  # of a zip member, before its name
_READ_AHEAD_BYTES = 512 << 10
"""By default, S3 would send 50 MB of a table for one of its columns."""
_SMALL_BYTES = 1 << 20
"""Such a store is zipped in memory: in a file, each member costs several system calls."""
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, OSError, ValueError, RuntimeError, zlib.error)


class Grid(NamedTuple):
    """How an array lies in a store."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int

    @classmethod
    def of(cls, variable: Variable, shape: tuple[int, ...]) -> Self:
        rows = max(1, shape[0])
        if variable.chunk:  # Evened out, since the last chunk is stored at full size.
            rows = math.ceil(rows / math.ceil(rows / variable.chunk))
        return cls(variable.name, shape, variable.numpy_dtype, rows)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return self.chunk_rows, *(max(1, size) for size in self.shape[1:])

    def key(self, number: int) -> str:
        return f"{self.name}/c/{number}" + "/0" * (len(self.shape) - 1)

    def chunks(self) -> Iterator[tuple[str, slice]]:
        """Each chunk's key and rows."""
        rows = self.shape[0] if all(self.shape) else 0
        for number, first in enumerate(range(0, rows, self.chunk_rows)):
            yield self.key(number), slice(first, min(first + self.chunk_rows, rows))


@lru_cache(maxsize=256)  # Short shows have the same few shapes.
def _array_metadata(variable: Variable, grid: Grid) -> str:
    is_text = variable.dtype == "string"
    codec = ("vlen-utf8", {}) if is_text else ("bytes", {"endian": "little"})
    metadata = {
        "shape": grid.shape,
        "data_type": variable.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": grid.chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": "" if is_text else grid.dtype.type(0).item(),
        "codecs": [{"name": codec[0], "configuration": codec[1]}],
        "attributes": {"long_name": variable.meaning},
        "dimension_names": variable.dims,
        "zarr_format": 3,
        "node_type": "array",
    }
    return json.dumps(metadata)


@lru_cache(maxsize=256)
def _grid_in(metadata: bytes, name: str) -> Grid | None:
    """None if the array is compressed."""
    found = json.loads(metadata)
    if [codec["name"] for codec in found["codecs"]] not in (["bytes"], ["vlen-utf8"]):
        return None
    dtype = Variable(name, (), found["data_type"], "").numpy_dtype
    rows = found["chunk_grid"]["configuration"]["chunk_shape"][0]
    return Grid(name, tuple(found["shape"]), dtype, rows)


def _group_attributes(layout: Layout, attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {**attrs, "kind": layout.kind, "format_version": layout.version}


def _encode(rows: np.ndarray, grid: Grid) -> bytes | memoryview:
    """Strings are a count, then each one's length and bytes: Zarr's `vlen-utf8`."""
    if len(rows) < grid.chunk_rows:
        padding = np.zeros((grid.chunk_rows - len(rows), *grid.shape[1:]), grid.dtype)
        rows = np.concatenate([rows, padding])
    if grid.dtype.kind != "T":
        return np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
    texts = [text.encode() for text in rows.ravel().tolist()]
    pieces = (len(text).to_bytes(4, "little") + text for text in texts)
    return b"".join([len(texts).to_bytes(4, "little"), *pieces])


def _decode(chunk: bytes, grid: Grid) -> np.ndarray:
    if grid.dtype.kind != "T":
        return np.frombuffer(chunk, grid.dtype).reshape(grid.chunk_shape)
    texts, end = [], 4
    while (start := end + 4) <= len(chunk):
        end = start + int.from_bytes(chunk[end:start], "little")
        texts.append(chunk[start:end].decode())
    return np.array(texts, grid.dtype).reshape(grid.chunk_shape)


def write_store(
    location: str, layout: Layout, arrays: Mapping[Any, Any], attrs: Mapping[str, Any]
) -> None:
    """Commit `arrays` (arrays by name, or an xarray Dataset) with JSON attributes."""
    group = {"attributes": _group_attributes(layout, attrs), "zarr_format": 3, "node_type": "group"}
    documents, filled = {_METADATA: json.dumps(group)}, []
    for variable in layout.variables:
        if variable.name in arrays or not variable.optional:
            values = np.asarray(arrays[variable.name], variable.numpy_dtype)
            filled.append((grid := Grid.of(variable, values.shape), values))
            documents[f"{variable.name}/{_METADATA}"] = _array_metadata(variable, grid)
    buffer = BytesIO()
    is_small = sum(values.nbytes for _, values in filled) <= _SMALL_BYTES
    with commit(location, private=layout.private) as file:
        with zipfile.ZipFile(buffer if is_small else file, "w") as zipped:
            # A bare ZipInfo has a fixed date, not the time of writing.
            for key, document in documents.items():
                zipped.writestr(zipfile.ZipInfo(key), document)
            for grid, values in filled:
                for key, rows in grid.chunks():
                    zipped.writestr(zipfile.ZipInfo(key), _encode(values[rows], grid))
        file.write(buffer.getbuffer())


def create_group(store: "ZarrStore", layout: Layout, attrs: Mapping[str, Any]) -> None:
    """For a dataset that is not zipped, and is written through Zarr."""
    import zarr

    zarr.create_group(store, attributes=_group_attributes(layout, attrs), zarr_format=3)


def create_array(store: "ZarrStore", variable: Variable, shape: tuple[int, ...]) -> "zarr.Array":
    import zarr

    return zarr.create_array(
        store,
        name=variable.name,
        shape=shape,
        dtype=variable.numpy_dtype,
        chunks=Grid.of(variable, shape).chunk_shape,
        compressors=None,
        dimension_names=variable.dims,
        attributes={"long_name": variable.meaning},
        config={"write_empty_chunks": True},
        zarr_format=3,
    )


class Store:
    """An open store. `store[name]` reads only the chunks that it is then sliced for."""

    def __init__(self, location: str, layout: Layout) -> None:
        self.location, self.layout = location, layout
        with ExitStack() as stack:
            self._zipped = stack.enter_context(_open_zip(location))
            keys = (key.rpartition("/") for key in self._zipped.namelist())
            self._names = [name for name, _, last in keys if name and last == _METADATA]
            self.attrs: dict[str, Any] = json.loads(self.member(_METADATA)).get("attributes", {})
            self._check()
            self.close = stack.pop_all().close

    def _check(self) -> None:
        if self.attrs.get("kind") != self.layout.kind:
            raise DamagedStore.at(self.location, f"it is not a spkarchive {self.layout.kind} store")
        check_version(self.location, self.attrs.get("format_version"), self.layout.version)
        for variable in self.layout.variables:
            if not variable.optional and variable.name not in self:
                raise DamagedStore.at(self.location, f"variable {variable.name} is missing")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def member(self, key: str) -> bytes:
        """A missing chunk is damage, where Zarr would fill it with zeros."""
        try:
            return self._zipped.read(key)
        except KeyError:
            raise DamagedStore.at(self.location, f"{key} is missing") from None
        except _ZIP_ERRORS as error:
            raise DamagedStore.at(self.location, error) from None

    def _metadata(self, name: str) -> bytes:
        return self.member(f"{name}/{_METADATA}")

    def __getitem__(self, name: str) -> Any:
        import zarr
        from zarr.storage import MemoryStore, StorePath

        members: Any = _Members(self)
        path = StorePath(MemoryStore(members, read_only=True), name)
        return zarr.Array.from_dict(path, json.loads(self._metadata(name)))

    def grid(self, name: str) -> Grid:
        if not (grid := _grid_in(self._metadata(name), name)):
            raise DamagedStore.at(self.location, f"another program has compressed {name}")
        return grid

    def pieces(self, grid: Grid) -> Iterator[np.ndarray]:
        """A variable's rows, a chunk at a time. They are read-only."""
        return (self._piece(grid, *chunk) for chunk in grid.chunks())

    def _piece(self, grid: Grid, key: str, rows: slice) -> np.ndarray:
        try:
            return _decode(self.member(key), grid)[: rows.stop - rows.start]
        except ValueError:
            raise DamagedStore.at(self.location, f"{key} has the wrong size") from None

    def rows(self, name: str, first: int, last: int) -> np.ndarray:
        """As `self[name][first:last]`, without the import of Zarr."""
        grid = self.grid(name)
        pieces = [
            self._piece(grid, key, rows)[max(first - rows.start, 0) : last - rows.start]
            for key, rows in grid.chunks()
            if first < rows.stop and rows.start < last
        ]
        return np.concatenate([np.empty((0, *grid.shape[1:]), grid.dtype), *pieces])

    def load(self, *names: str) -> dict[str, np.ndarray]:
        """The named variables, or all."""
        arrays = {}
        for grid in map(self.grid, names or self._names):
            arrays[grid.name] = values = np.empty(grid.shape, grid.dtype)
            for (_, rows), piece in zip(grid.chunks(), self.pieces(grid), strict=True):
                values[rows] = piece
        return arrays

    def offsets(self) -> dict[str, int]:
        """Where each chunk begins in the file, by its key."""
        return {
            member.filename: member.header_offset + _HEADER_BYTES + len(member.filename)
            for member in self._zipped.infolist()
        }

    def verify(self) -> None:
        """Read every chunk, holding one at a time."""
        for grid in map(self.grid, self._names):
            deque(self.pieces(grid), maxlen=0)


class _Members:
    """As much of a dict as Zarr needs to read a store's chunks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getitem__(self, key: str) -> Any:
        from zarr.buffer.cpu import Buffer

        return Buffer.from_bytes(self._store.member(key))


class _Source:
    """An open file whose read errors `zipfile` cannot take for damage."""

    def __init__(self, file: Any, location: str) -> None:
        self._file, self._location = file, location
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read(size)
        except Exception:
            with reading(self._location):
                raise


@contextmanager
def _open_zip(location: str) -> Iterator[zipfile.ZipFile]:
    with ExitStack() as stack:
        with reading(location):
            if is_url(location):
                fs, path = locate(location)
                file = stack.enter_context(fs.open(path, "rb", block_size=_READ_AHEAD_BYTES))
            else:
                file = stack.enter_context(Path(location).open("rb"))
        try:
            zipped = zipfile.ZipFile(_Source(file, location))
        except _ZIP_ERRORS as error:
            raise DamagedStore.at(location, error) from None
        yield zipped


def load_store(location: str, layout: Layout) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """A store's arrays and attributes."""
    with Store(location, layout) as store:
        return store.load(), store.attrs


def verify_store(location: str, layout: Layout) -> None:
    """Raises `DamagedStore` unless every byte of the store is as it was written."""
    with Store(location, layout) as store:
        store.verify()


def checksum_variable(variable: Variable) -> Variable:
    """Holds the `row_checksums` of a variable, by which a `RowReader` checks single rows."""
    meaning = f"The CRC-32 of each row of {variable.name}."
    return Variable(f"{variable.name}_crc", variable.dims[:1], "uint32", meaning, optional=True)


def row_checksums(values: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(row.tobytes()) for row in values], np.uint32)


class RowReader:
    """Reads a few rows of a large store, each as a range of the file's bytes.

    The CRC of a chunk does not cover a part of it, so a variable that has no `checksum_variable`
    is read by whole chunks.
    """

    def __init__(self, location: str, layout: Layout, names: Sequence[str]) -> None:
        self._location, self._layout = location, layout
        with Store(location, layout) as store:
            self._grids = [store.grid(name) for name in names]
            small = [grid.name for grid in self._grids if len(grid.shape) == 1]
            small += [f"{name}_crc" for name in names if f"{name}_crc" in store]
            self._small = store.load(*small) if small else {}
            self._offsets = store.offsets()

    def read(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """`rows` are in rising order."""
        try:
            return {grid.name: self._read(grid, rows) for grid in self._grids}
        except MissingStore:
            raise UserError(f"a run replaced {self._location} as it was read: try again") from None

    def _read(self, grid: Grid, rows: np.ndarray) -> np.ndarray:
        name, (_, *shape), dtype, chunk = grid
        if name in self._small:
            return self._small[name][rows]
        size = dtype.itemsize * math.prod(shape)
        if not size:
            return np.zeros((len(rows), *shape), dtype)
        if f"{name}_crc" not in self._small:
            with Store(self._location, self._layout) as store:
                return store[name].oindex[rows]
        breaks = np.flatnonzero((np.diff(rows) != 1) | (rows[1:] % chunk == 0)) + 1
        ranges = []
        for first, last in pairwise([0, *breaks.tolist(), len(rows)]):
            number, within = divmod(int(rows[first]), chunk)
            if (offset := self._offsets.get(grid.key(number))) is None:
                raise DamagedStore.at(self._location, f"{grid.key(number)} is missing")
            ranges.append((offset + within * size, offset + (within + last - first) * size))
        content = b"".join(read_ranges(self._location, ranges))
        if len(content) != len(rows) * size:
            raise DamagedStore.at(self._location, "it is cut short")
        values = np.frombuffer(content, dtype).reshape(-1, *shape)
        if not np.array_equal(row_checksums(values), self._small[f"{name}_crc"][rows]):
            raise DamagedStore.at(self._location, f"a row of {name} fails its checksum")
        return values
