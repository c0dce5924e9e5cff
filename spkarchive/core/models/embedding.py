"""A speaker embedding network in ONNX, such as CAM++, and its channel compensation."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from spkarchive.core.features.filterbank import FILTERS, filter_banks
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.onnx import OnnxNetwork

_HISS = np.float32(10 ** (-42 / 20))
"""Fills the holes that a thrifty codec leaves in the spectrum, which make all voices more alike."""

SAME_NETWORK = 0.9
"""The cosine of two signatures. Other weights give about 0, and another export about 1."""
_HALVED = 3.0  # times the mean variance: a direction in which channels move so far counts half


@dataclass(frozen=True, eq=False)
class EmbeddingNetwork(OnnxNetwork):
    """Maps (batch, frames, FILTERS) filter banks to (batch, size) embeddings."""

    stored_signature: np.ndarray | None = None
    """With it, scoring what has been heard needs no runtime."""

    @property
    def size(self) -> int:
        """Of an embedding."""
        return len(self.signature)

    @cached_property
    def signature(self) -> np.ndarray:
        """The embedding of a fixed noise, which every export of the same weights shares.

        Raises ValueError for a file that is no such network.
        """
        if self.stored_signature is not None:
            return self.stored_signature
        found = self.try_on(_noise(200 * FILTERS).reshape(1, -1, FILTERS))
        if found.ndim != 2 or len(found) != 1 or not np.isfinite(found).all():
            raise ValueError(f"it gives the shape {found.shape}, not one finite vector")
        return _unit(found[0])

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """A unit vector."""
        filled = samples + _HISS * samples.std() * np.resize(_noise(SAMPLE_RATE), len(samples))
        return _unit(np.nan_to_num(self.run(filter_banks(filled)[None])[0]))


@cache
def _noise(count: int) -> np.ndarray:
    """From the one generator whose numbers NumPy promises never to change."""
    return np.random.RandomState(0).standard_normal(count).astype(np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return (vector / (np.linalg.norm(vector) + 1e-12)).astype(np.float32)


@dataclass(frozen=True)
class Compensation:
    signature: np.ndarray
    """float32: that of the network which this is for."""
    matrix: np.ndarray
    """float32 (size, size): shrinks an embedding along the directions in which channels move it."""

    @classmethod
    def of(cls, network: EmbeddingNetwork, moves: np.ndarray) -> Self:
        """`moves` are (examples, size): an embedding through some channel, less the plain one."""
        variances, directions = np.linalg.eigh(moves.T @ moves)
        kept = 1 / (1 + variances / (_HALVED * variances.mean() + 1e-12))
        return cls(network.signature, ((directions * kept) @ directions.T).astype(np.float32))

    def fits(self, network: EmbeddingNetwork) -> bool:
        return (
            len(self.signature) == network.size
            and float(self.signature @ network.signature) >= SAME_NETWORK
        )
