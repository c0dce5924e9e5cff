"""The errors of clustering at every threshold, on annotated shows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from spkarchive.archive.shows import read_features
from spkarchive.core.diarization.clustering import Merge, cut, merges
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.pipeline import cluster_statistics, default_segmenter
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.model import Decision, Model
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.recognition.fusion import fuse
from spkarchive.core.turns import labelled_turns
from spkarchive.tuning.selection import THRESHOLDS
from spkarchive.tuning.shows import AnnotatedShow, RunContext

WRONG = 2
"""The column of all errors, after those of the speaker error and the reference's time."""


def error_columns(errors: DiarizationErrors) -> tuple[float, float, float]:
    wrong = errors.missed + errors.false_alarm + errors.confused
    return errors.confused, errors.reference, wrong


def errors_by_threshold(
    order: Sequence[Merge], count: int, errors_of: Callable[[np.ndarray], DiarizationErrors]
) -> np.ndarray:
    """(thresholds, columns). `errors_of` scores the clusters of the `count` speakers."""
    lowest = np.minimum.accumulate([merge.score for merge in order])
    passed = (lowest >= THRESHOLDS[:, None]).sum(axis=1)
    _, distinct, same_as = np.unique(passed, return_index=True, return_inverse=True)
    outcomes = (cut(order, count, threshold) for threshold in THRESHOLDS[distinct])
    return np.array([error_columns(errors_of(owners)) for owners in outcomes])[same_as]


class ClusteringSweep:
    """A `Sweep` that does no set of weights twice."""

    def __init__(self, shows: list[AnnotatedShow], model: Model, context: RunContext) -> None:
        self._shows, self._model, self._context = shows, model, context
        self._known: dict[tuple[Scoring, Decision], np.ndarray] = {}

    def __call__(self, scoring: Scoring, decisions: Sequence[Decision]) -> list[np.ndarray]:
        wanted = [decision.model_copy(update={"threshold": 0.0}) for decision in decisions]
        if new := [d for d in dict.fromkeys(wanted) if (scoring, d) not in self._known]:
            sweep = partial(_sweep, self._model, scoring, new, self._context.collar)
            found = self._context.each(f"Sweeping clustering on {scoring}", sweep, self._shows)
            for decision, errors in zip(new, np.stack(found, axis=1), strict=True):
                self._known[scoring, decision] = errors
        return [self._known[scoring, decision] for decision in wanted]


def _sweep(
    model: Model, scoring: Scoring, decisions: list[Decision], collar: float, show: AnnotatedShow
) -> np.ndarray:
    """(decisions, thresholds, columns)"""
    features = read_features(show.features)
    embedder = ExcerptEmbedder(excerpts, None) if (excerpts := show.excerpts_for(model)) else None
    segmenter = default_segmenter(model, show.windows_for(model))
    segmentation = segmenter(features, model, DiarizerOptions(), embedder)
    clusters = cluster_statistics(features, segmentation, model, scoring, embedder)
    weights, count = clusters.weights(model.parameters), len(clusters.speakers)
    scored: dict[bytes, DiarizationErrors] = {}  # Most weights pass through the same clusters.

    def errors_of(owners: np.ndarray) -> DiarizationErrors:
        if (key := owners.tobytes()) not in scored:
            turns = segmentation.turns(owners)
            pair = show.reference, labelled_turns(turns, show.seconds)
            scored[key] = cross_show_errors([pair], collar)[0]
        return scored[key]

    orders = (
        list(merges(clusters, fuse(model, d.svm_weight, scoring), weights)) for d in decisions
    )
    return np.array([errors_by_threshold(order, count, errors_of) for order in orders])
