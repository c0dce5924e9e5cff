"""Agglomerative clustering by the cross-likelihood ratio (CLR): merge the best pair, retrain."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.pair_scores import PairScores
from spkarchive.core.diarization.speakers import Clusters
from spkarchive.core.recognition.fusion import Fusion

GROUP_CLUSTERS = 200
"""So many clusters of a long show are merged among themselves first."""


class Merge(NamedTuple):
    score: float
    kept: int
    gone: int


def cluster(
    clusters: Clusters,
    fusion: Fusion,
    rule: type[PairScores],
    threshold: float,
    fewest: int = 1,
    most: int | None = None,
    order: Iterable[Merge] | None = None,
) -> np.ndarray:
    """Each cluster's speaker, numbered from 0. `order` is their `merges`, if those are at hand."""
    owners = np.arange(count := len(clusters.speakers))
    if count > GROUP_CLUSTERS:
        taken = 0
        for group in np.array_split(np.arange(count), -(-count // GROUP_CLUSTERS)):
            rows = np.full(count, -1)
            rows[group] = np.arange(len(group))
            found = cluster(clusters.grouped(rows), fusion, rule, threshold, fewest)
            owners[group], taken = taken + found, taken + found.max() + 1
        clusters, order = clusters.grouped(owners), None
    order = order or merges(clusters, fusion, rule)
    return cut(order, len(clusters.speakers), threshold, fewest, most)[owners]


def cut(
    order: Iterable[Merge], count: int, threshold: float, fewest: int = 1, most: int | None = None
) -> np.ndarray:
    """The speaker, numbered from 0, of each of `count` clusters once the merges stop."""
    owners = np.arange(count)
    for left, merge in zip(range(count, fewest, -1), order, strict=False):
        if merge.score < threshold and left <= (most or count):
            break
        owners[owners == merge.gone] = merge.kept
    return np.unique(owners, return_inverse=True)[1]


def merges(clusters: Clusters, fusion: Fusion, rule: type[PairScores]) -> Iterator[Merge]:
    """Merge the best pair and retrain its models, again and again, until one cluster is left."""
    if len(clusters.speakers) < 2:
        return
    pairs = rule(clusters, fusion)
    while len(left := pairs.left) > 1:
        scores = np.where(np.tri(len(left), dtype=bool), -np.inf, pairs.scores())
        made: list[list[int]] = []
        # Models are trained several times faster together, so sure pairs need not wait for that.
        while not made or scores.max() > rule.SURE_SCORE:
            best = np.unravel_index(scores.argmax(), scores.shape)
            made.append(left[[*best]].tolist())
            yield Merge(float(scores[best]), *made[-1])
            scores[[*best]] = scores[:, [*best]] = -np.inf
        pairs.merge(made)
