"""Collects a show's frames. Those of a very long show stay on disk, and are read as needed."""

import mmap
import tempfile
import threading
import time
import weakref
from typing import IO

import numpy as np

MEMORY_BYTES = 256 << 20
"""Eleven hours of the default features."""
RELEASE_SECONDS = 0.05


class FrameBuffer:
    """Float16 frames of one `shape`. It grows in place, so a show is never held twice."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._held = shape, bytearray()
        self._file: IO[bytes] | None = None

    def extend(self, frames: np.ndarray) -> None:
        self._held.extend(np.ascontiguousarray(frames, np.float16).reshape(-1).data.cast("B"))
        if len(self._held) > MEMORY_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (`array` closes it)
            self._file.write(self._held)
            self._held.clear()

    def array(self) -> np.ndarray:
        """All frames, as (frames, *shape). Call it once."""
        if self._file is None:
            return np.frombuffer(self._held, np.float16).reshape(-1, *self._shape)
        with self._file as file:
            file.write(self._held)
            file.flush()
            mapping = mmap.mmap(file.fileno(), 0)
        self._held.clear()
        threading.Thread(target=_release_pages, args=[weakref.ref(mapping)], daemon=True).start()
        return np.frombuffer(mapping, np.float16).reshape(-1, *self._shape)


def _release_pages(reference: "weakref.ref[mmap.mmap]") -> None:
    """Hand the pages that were read back to the kernel's cache, while the mapping lives.

    They would else count as the worker's memory, by which SLURM and Dask end a process.
    """
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(RELEASE_SECONDS)
