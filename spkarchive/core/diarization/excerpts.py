"""Chooses the excerpts of a show that an embedding network is run on.

BIC's clusters are nearly pure, so a few seconds of each are enough. Only a cluster whose
excerpts disagree, or a short show, is embedded throughout.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import BLOCK_RATE

EXCERPT_BLOCKS = 3 * BLOCK_RATE
SHORT_EXCERPT_BLOCKS = 2 * BLOCK_RATE
"""Where a cluster is searched for a second person, whose turns may be short."""
MIN_EXCERPT_BLOCKS = BLOCK_RATE // 2
SHORT_SHOW_BLOCKS = 180 * BLOCK_RATE
"""Blocks of speech up to which a show is embedded throughout."""
MOST_EXCERPTS = 40
"""Of one cluster of a longer show, even one whose excerpts disagree."""
IDENTITY_EXCERPTS = 6
"""Of each final speaker, for linking and tracking."""
MIN_SAME_COSINE = 0.45
"""The cosine below which two excerpts may be two people."""


class ExcerptEmbeddings(NamedTuple):
    """The excerpts of a show that a network has embedded."""

    spans: np.ndarray
    """int32 (excerpts, 2): start and end blocks."""
    vectors: np.ndarray
    """float16 (excerpts, size), of unit length."""

    @classmethod
    def nothing(cls, size: int) -> "ExcerptEmbeddings":
        return cls(np.zeros((0, 2), np.int32), np.zeros((0, size), np.float16))


class ExcerptEmbedder:
    """Embeds excerpts of one show. With no `embed`, only the stored `excerpts` are known."""

    def __init__(
        self, excerpts: ExcerptEmbeddings, embed: Callable[[int, int], np.ndarray] | None
    ) -> None:
        self.excerpts, self._embed = excerpts, embed

    @classmethod
    def fresh(cls, size: int, embed: Callable[[int, int], np.ndarray]) -> "ExcerptEmbedder":
        return cls(ExcerptEmbeddings.nothing(size), embed)

    def embedding(self, blocks: np.ndarray, fewest: int = 0) -> np.ndarray:
        """The sum of one person's excerpts, each times its seconds; zero if none can be had."""
        rows = self._select(blocks, max(fewest, _excerpt_count(len(blocks))))
        seconds = np.diff(self.excerpts.spans[rows]).astype(np.float32).ravel() / BLOCK_RATE
        return seconds @ self.excerpts.vectors[rows].astype(np.float32)

    def split_by_person(self, blocks: np.ndarray, short_show: bool) -> np.ndarray:
        """For each of one cluster's blocks, which of the people in the cluster speaks there."""
        from scipy.cluster.hierarchy import fcluster, linkage

        if short_show:
            self._select(blocks, len(blocks), SHORT_EXCERPT_BLOCKS)
        rows = self._select(blocks, _excerpt_count(len(blocks)))
        if self._cosines(rows).min(initial=1) >= MIN_SAME_COSINE:
            return np.zeros(len(blocks), np.int32)
        rows = self._select(blocks, MOST_EXCERPTS, SHORT_EXCERPT_BLOCKS)
        distances = np.maximum(1 - self._cosines(rows)[np.triu_indices(len(rows), 1)], 0)
        people = fcluster(linkage(distances, "average"), 1 - MIN_SAME_COSINE, "distance") - 1
        start, end = self.excerpts.spans[rows].T
        away = np.maximum(start - blocks[:, None], blocks[:, None] + 1 - end)
        return people[away.argmin(axis=1)]

    def _cosines(self, rows: np.ndarray) -> np.ndarray:
        """Between excerpts, corrected for length: a short one is noisy, and so far from all."""
        lengths = np.diff(self.excerpts.spans[rows]).ravel()
        trust = np.sqrt(lengths / (lengths + BLOCK_RATE) * (1 + BLOCK_RATE / EXCERPT_BLOCKS))
        vectors = self.excerpts.vectors[rows] / trust[:, None]
        return vectors @ vectors.T

    def _select(self, blocks: np.ndarray, wanted: int, length: int = EXCERPT_BLOCKS) -> np.ndarray:
        """The rows of the excerpts that lie mostly in `blocks`, after embedding up to `wanted`."""
        blocks, spans = np.sort(blocks), self.excerpts.spans
        inside = np.diff(np.searchsorted(blocks, spans)).ravel()
        rows = np.flatnonzero(2 * inside > np.diff(spans).ravel())
        if self._embed is None or len(rows) >= wanted:
            return rows
        new = excerpts_of(blocks, wanted - len(rows), spans[rows], length)
        vectors = np.array([self._embed(start, end) for start, end in new], np.float16)
        self.excerpts = ExcerptEmbeddings(
            np.vstack([spans, new], dtype=np.int32),
            np.vstack([self.excerpts.vectors, vectors.reshape(-1, self.excerpts.vectors.shape[1])]),
        )
        return np.r_[rows, len(spans) : len(spans) + len(new)]


def excerpts_of(
    blocks: np.ndarray, count: int, taken: Iterable[np.ndarray] = (), length: int = EXCERPT_BLOCKS
) -> np.ndarray:
    """(excerpts, 2): whole ones from inside turns, each as far as can be from those taken."""
    candidates = tiles(blocks, length)
    start, end, margin = candidates.T
    merit = np.minimum(end - start, length) / length + 0.2 * (margin > 0)
    middles = (start + end) / 2
    chosen: list[int] = []
    apart = np.full(len(candidates), np.inf)
    for first, last in taken:
        apart = np.minimum(apart, np.maximum(first - middles, middles - last))
    while len(chosen) < count and (apart > 0).any():
        worth = merit + 0.1 * np.log1p(np.clip(apart, 0, 1e5))
        chosen.append(best := int(np.where(apart > 0, worth, -np.inf).argmax()))
        apart = np.minimum(apart, np.maximum(start[best] - middles, middles - end[best]))
    return candidates[chosen, :2]


def _excerpt_count(blocks: int) -> int:
    """Excerpts for so much speech: one for every 5 s up to four, then one every two minutes."""
    return min(1 + min(blocks // (5 * BLOCK_RATE), 3) + blocks // (120 * BLOCK_RATE), 12)


def tiles(blocks: np.ndarray, length: int = EXCERPT_BLOCKS) -> np.ndarray:
    """(excerpts, 3): start, end and blocks to the nearer edge, tiling each unbroken stretch."""
    found = []
    for stretch in np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1):
        if len(stretch) >= MIN_EXCERPT_BLOCKS:
            start, end = int(stretch[0]), int(stretch[-1]) + 1
            count = max(round((end - start) / length), 1)
            edges = [start + (end - start) * i // count for i in range(count + 1)]
            found += [(a, b, min(a - start, end - b)) for a, b in pairwise(edges)]
    return np.array(found, np.int32).reshape(-1, 3)
