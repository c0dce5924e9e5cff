"""Reads single rows of a store. Zarr would read a chunk of 2 MB for each row of 8 kB."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spkarchive.archive.damage import DamagedStore
from spkarchive.archive.files import read_ranges
from spkarchive.archive.layout import Layout
from spkarchive.archive.store import Store
from spkarchive.errors import UserError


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
        except FileNotFoundError:
            raise UserError(f"a run replaced {self._location} as it was read: try again") from None
        if sum(map(len, pieces)) != len(rows) * size:
            raise DamagedStore.at(self._location, "it is cut short")
        return np.frombuffer(b"".join(pieces), dtype).reshape(-1, *shape)
