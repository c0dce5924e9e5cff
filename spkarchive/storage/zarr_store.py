"""One dataset as one zipped Zarr v3 store, in xarray's conventions, whole or absent.

Zarr's own API does the reading and writing: xarray's costs more per store than a short show's
numerics, and every worker would have to import pandas. So does making and parsing the arrays'
metadata, which is therefore cached, and a trip to Zarr's thread, of which a store needs only one.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
import zarr
from zarr.abc.store import Store as ZarrStore
from zarr.buffer.cpu import Buffer
from zarr.core.sync import sync
from zarr.storage import MemoryStore, StorePath

from spkarchive.errors import UserError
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

_METADATA = "zarr.json"
_HEADER_BYTES = 30  # of a zip member, before its name
_EVERY_CHUNK: Any = {"write_empty_chunks": True}
_READ_AHEAD_BYTES = 512 << 10
"""By default, S3 would send 50 MB of a table for one of its columns."""
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, OSError, ValueError, RuntimeError)


class _Members(MutableMapping[str, Buffer]):
    """A zip file's members as Zarr's keys. Zip checks each member's CRC as it is read."""

    def __init__(self, zipped: zipfile.ZipFile, location: str) -> None:
        self._zipped, self._location = zipped, location

    def __getitem__(self, key: str) -> Buffer:
        if self._zipped.mode == "w":
            raise KeyError(key)
        try:
            return Buffer.from_bytes(self._zipped.read(key))
        except KeyError:
            if "/c/" in key or key.endswith("/c"):  # Zarr would fill a missing chunk with zeros.
                raise DamagedStore.at(self._location, f"chunk {key} is missing") from None
            raise
        except _ZIP_ERRORS as error:
            raise DamagedStore.at(self._location, error) from None

    def __setitem__(self, key: str, value: Buffer) -> None:
        # A bare ZipInfo has a fixed date, not the time of writing.
        self._zipped.writestr(zipfile.ZipInfo(key), value.as_numpy_array().data)

    def __delitem__(self, key: str) -> None:
        raise TypeError("a zipped store is written once")

    def __iter__(self) -> Iterator[str]:
        return iter(self._zipped.namelist())

    def __len__(self) -> int:
        return len(self._zipped.namelist())


def create_group(store: ZarrStore, layout: Layout, attrs: Mapping[str, Any]) -> None:
    attributes = {**attrs, "kind": layout.kind, "format_version": layout.version}
    zarr.create_group(store, attributes=attributes, zarr_format=3)


def create_array(store: ZarrStore, variable: Variable, shape: tuple[int, ...]) -> zarr.Array:
    chunks = [max(1, size) for size in shape]
    if variable.chunk:
        # Evened out, since the last chunk is stored at full size.
        chunks[0] = math.ceil(chunks[0] / math.ceil(chunks[0] / variable.chunk))
    return zarr.create_array(
        store,
        name=variable.name,
        shape=shape,
        dtype=variable.numpy_dtype,
        chunks=tuple(chunks),
        compressors=None,
        dimension_names=variable.dims,
        attributes={"long_name": variable.meaning},
        config=_EVERY_CHUNK,
        zarr_format=3,
    )


@lru_cache(maxsize=1024)
def _document(variable: Variable, shape: tuple[int, ...]) -> bytes:
    """The metadata of such an array, as Zarr writes it."""
    written: dict[str, Any] = {}
    create_array(MemoryStore(written), variable, shape)
    return written[f"{variable.name}/{_METADATA}"].to_bytes()


@lru_cache(maxsize=1024)
def _parsed(document: bytes) -> Any:
    return zarr.Array.from_dict(StorePath(MemoryStore()), json.loads(document)).metadata


def _array(store: ZarrStore, name: str, document: bytes) -> zarr.AsyncArray:
    return zarr.AsyncArray(_parsed(document), StorePath(store, name), _EVERY_CHUNK)


async def _write(arrays: list[tuple[zarr.AsyncArray, np.ndarray]]) -> None:
    for array, values in arrays:
        if values.size:
            await array.setitem(..., values)


async def _read(arrays: dict[str, zarr.AsyncArray]) -> dict[str, np.ndarray]:
    return {name: np.asarray(await array.getitem(...)) for name, array in arrays.items()}


def write_store(
    location: str, layout: Layout, arrays: Mapping[Any, Any], attrs: Mapping[str, Any]
) -> None:
    """Commit `arrays` (arrays by name, or an xarray Dataset) with JSON attributes."""
    with commit(location, private=layout.private) as file, zipfile.ZipFile(file, "w") as zipped:
        members, filled = _Members(zipped, location), []
        store = MemoryStore(members)  # type: ignore[arg-type]
        create_group(store, layout, attrs)
        for variable in layout.variables:
            if variable.name in arrays or not variable.optional:
                values = np.asarray(arrays[variable.name], variable.numpy_dtype)
                document = _document(variable, values.shape)
                members[f"{variable.name}/{_METADATA}"] = Buffer.from_bytes(document)
                filled.append((_array(store, variable.name, document), values))
        sync(_write(filled))


class Store:
    """An open store. `store[name]` reads only the chunks that it is then sliced for."""

    def __init__(self, location: str, layout: Layout) -> None:
        self.location, self.layout = location, layout
        with ExitStack() as stack:
            zipped = stack.enter_context(_open_zip(location))
            self._zipped, members = zipped, _Members(zipped, location)
            self._store = MemoryStore(members, read_only=True)  # type: ignore[arg-type]
            self._documents = {
                key.rpartition("/")[0]: members[key].to_bytes()
                for key in members
                if key.endswith(_METADATA)
            }
            group = json.loads(self._documents.pop("", "{}"))
            self.attrs: dict[str, Any] = group.get("attributes", {})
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
        return name in self._documents

    def __getitem__(self, name: str) -> Any:
        return zarr.Array(self._array(name))

    def _array(self, name: str) -> zarr.AsyncArray:
        return _array(self._store, name, self._documents[name])

    def load(self, *names: str) -> dict[str, np.ndarray]:
        """The named variables, or all."""
        return sync(_read({name: self._array(name) for name in names or self._documents}))

    def offsets(self) -> dict[str, int]:
        """Where each chunk begins in the file, by its key. Nothing is compressed."""
        return {
            member.filename: member.header_offset + _HEADER_BYTES + len(member.filename)
            for member in self._zipped.infolist()
        }

    def verify(self) -> None:
        """Read every chunk, holding one at a time."""
        for name in self._documents:
            array = self[name]
            for start in range(0, array.shape[0], array.chunks[0]):
                array[start : start + array.chunks[0]]


class _Source:
    """An open file whose read errors `zipfile` cannot take for damage."""

    def __init__(self, file: Any, location: str) -> None:
        self._file, self._location = file, location
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        with reading(self._location):
            return self._file.read(size)


@contextmanager
def _open_zip(location: str) -> Iterator[zipfile.ZipFile]:
    fs, path = locate(location)
    with reading(location):
        file = fs.open(path, "rb", block_size=_READ_AHEAD_BYTES)
    with file:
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


class RowReader:
    """Chunks lie in the zip file uncompressed, so a row is a range of bytes.

    No checksum covers a part of a chunk: `index --verify` is what finds damage there.
    """

    def __init__(self, location: str, layout: Layout, names: Sequence[str]) -> None:
        self._location = location
        with Store(location, layout) as store:
            arrays = {name: store[name] for name in names}
            self._small = {name: array[...] for name, array in arrays.items() if array.ndim == 1}
            self._offsets = store.offsets()
        self._arrays = {n: (a.dtype, a.shape[1:], a.chunks[0]) for n, a in arrays.items()}

    def read(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """`rows` are in rising order."""
        return {name: self._read(name, rows) for name in self._arrays}

    def _read(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name in self._small:
            return self._small[name][rows]
        dtype, shape, chunk = self._arrays[name]
        size = dtype.itemsize * math.prod(shape)
        if not size:
            return np.zeros((len(rows), *shape), dtype)
        breaks = np.flatnonzero((np.diff(rows) != 1) | (rows[1:] % chunk == 0)) + 1
        ranges = []
        for first, last in pairwise([0, *breaks.tolist(), len(rows)]):
            number, within = divmod(int(rows[first]), chunk)
            start = self._offsets[f"{name}/c/{number}" + "/0" * len(shape)] + within * size
            ranges.append((start, start + (last - first) * size))
        try:
            pieces = read_ranges(self._location, ranges)
        except MissingStore:
            raise UserError(f"a run replaced {self._location} as it was read: try again") from None
        if sum(map(len, pieces)) != len(rows) * size:
            raise DamagedStore.at(self._location, "it is cut short")
        return np.frombuffer(b"".join(pieces), dtype).reshape(-1, *shape)
