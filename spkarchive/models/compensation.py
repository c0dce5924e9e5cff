"""Channel compensation for one embedding network."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkarchive.models.embedder import Embedder

SAME_NETWORK = 0.9
"""The cosine of two signatures. Other weights give about 0, and another export about 1."""
_HALVED = 3.0  # times the mean variance: a direction in which channels move so far counts half


@dataclass(frozen=True)
class Compensation:
    signature: np.ndarray
    """float32: that of the network which this is for."""
    matrix: np.ndarray
    """float32 (size, size): shrinks an embedding along the directions in which channels move it."""

    @classmethod
    def of(cls, network: Embedder, moves: np.ndarray) -> Self:
        """`moves` are (examples, size): an embedding through some channel, less the plain one."""
        variances, directions = np.linalg.eigh(moves.T @ moves)
        kept = 1 / (1 + variances / (_HALVED * variances.mean() + 1e-12))
        return cls(network.signature, ((directions * kept) @ directions.T).astype(np.float32))

    def fits(self, network: Embedder) -> bool:
        return (
            len(self.signature) == network.size
            and float(self.signature @ network.signature) >= SAME_NETWORK
        )
