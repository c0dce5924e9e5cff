"""Baum-Welch statistics against a UBM, of speakers and of a model's impostors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

RELEVANCE = 10.0
"""The MAP factor with which supervectors are stored. Scorers pass the model's `map_factor`."""

_STEPS = 32  # per standard deviation; rounding is far below the noise of a supervector


@dataclass(frozen=True)
class Statistics:
    """Zeroth- and first-order statistics of one speaker, or of many along leading axes."""

    counts: np.ndarray
    """float32 (..., gaussians): frames per Gaussian."""
    sums: np.ndarray
    """float32 (..., gaussians, dimensions), centred on the UBM's means and whitened."""

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(self.counts + other.counts, self.sums + other.sums)

    def __getitem__(self, speakers: Any) -> "Statistics":
        return Statistics(self.counts[speakers], self.sums[speakers])

    def supervectors(self, map_factor: float = RELEVANCE) -> np.ndarray:
        """MAP-adapted means less the UBM's, variance-normalised: (..., gaussians, dimensions)."""
        return self.sums / (self.counts[..., None] + map_factor)

    @classmethod
    def from_supervectors(
        cls, counts: np.ndarray, supervectors: np.ndarray, map_factor: float = RELEVANCE
    ) -> "Statistics":
        counts = counts.astype(np.float32)
        return cls(counts, supervectors.astype(np.float32) * (counts[..., None] + map_factor))

    @classmethod
    def stack(cls, speakers: Sequence["Statistics"], shape: tuple[int, ...]) -> "Statistics":
        """Any number of speakers, even none, of a UBM whose means have that `shape`."""
        return cls(
            np.array([s.counts for s in speakers], np.float32).reshape(-1, shape[0]),
            np.array([s.sums for s in speakers], np.float32).reshape(-1, *shape),
        )


@dataclass(frozen=True)
class Impostors:
    counts: np.ndarray
    """float32 (impostors, gaussians)"""
    rounded: np.ndarray
    """int8 (impostors, gaussians, dimensions): supervectors, in steps."""
    nuisance: np.ndarray
    """float32 (directions, gaussians * dimensions): orthonormal directions in which one person's
    weighted supervector moves most from turn to turn and from channel to channel."""

    @classmethod
    def of(cls, statistics: Statistics, nuisance: np.ndarray) -> "Impostors":
        rounded = np.clip(np.rint(statistics.supervectors() * _STEPS), -127, 127).astype(np.int8)
        return cls(statistics.counts, rounded, nuisance.astype(np.float32))

    def __len__(self) -> int:
        return len(self.counts)

    def statistics(self) -> Statistics:
        return Statistics.from_supervectors(self.counts, self.rounded * np.float32(1 / _STEPS))
