"""Keeps a show's samples aside while it is decoded, so that a network can hear excerpts later."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from spkarchive.archive.files import writing
from spkarchive.diarization.ear import Ear
from spkarchive.features.blocks import BLOCK_SAMPLES
from spkarchive.models.embedder import Embedder


class Spool:
    """In a nameless temporary file, 230 MB an hour: memory must not follow a show's length."""

    def __enter__(self) -> Self:
        with writing(tempfile.gettempdir()):
            self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def keep(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The same blocks of samples."""
        for block in blocks:
            with writing(f"a temporary file in {tempfile.gettempdir()}"):
                self._file.write(np.ascontiguousarray(block, np.float32).data)
                self._file.flush()
            yield block

    def ear(self, network: Embedder) -> Ear:
        def embed(start: int, end: int) -> np.ndarray:
            self._file.seek(4 * start * BLOCK_SAMPLES)
            stored = self._file.read(4 * (end - start) * BLOCK_SAMPLES)
            return network.embed(np.frombuffer(stored, np.float32))

        return Ear.fresh(network.size, embed)
