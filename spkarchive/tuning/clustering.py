"""The errors of clustering at every threshold, on annotated shows."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from spkarchive.archive.shows import read_features
from spkarchive.core.diarization.clustering import Merge, cut, merges
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.pair_scores import stopping_rule
from spkarchive.core.diarization.pipeline import cluster_statistics, default_segmenter
from spkarchive.core.diarization.windows import WindowScanner
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Decision, Model
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.recognition.fusion import Fusion, fuse
from spkarchive.core.recognition.scorer import Scorer
from spkarchive.core.recognition.svm import SvmScorer
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import labelled_turns
from spkarchive.storage.files import key_of
from spkarchive.tuning.selection import THRESHOLDS
from spkarchive.tuning.shows import AnnotatedShow, RunContext, key_without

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


def clustering_sweep(
    shows: list[AnnotatedShow],
    model: Model,
    context: RunContext,
    scoring: Scoring,
    decisions: Sequence[Decision],
) -> list[np.ndarray]:
    """A `Sweep`, once its first three arguments are given. No weight is swept twice."""
    known = context.cache("clustering", key_without(model, "clustering", "tracking", "linking"))
    which = scoring, key_of([(show.features, ascii(show.reference)) for show in shows])
    weights = [decision.svm_weight for decision in decisions]
    if new := [weight for weight in dict.fromkeys(weights) if (which, weight) not in known]:
        sweep = partial(_sweep, model, scoring, new, context.collar)
        found = context.each(f"Sweeping clustering on {scoring}", sweep, shows)
        for weight, errors in zip(new, np.stack(found, axis=1), strict=True):
            known[which, weight] = errors
    return [known[which, weight] for weight in weights]


class _CachedSvms(Scorer):
    """Trains each cluster's SVM once, though the merges of many weights pass through it."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._models = scorer, dict[bytes, np.ndarray]()

    def share(self, voiceprint: Voiceprint) -> float:
        return self._scorer.share(voiceprint)

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        keys = [voiceprint.statistics[COMMON].counts.tobytes() for voiceprint in voiceprints]
        if new := {k: v for k, v in zip(keys, voiceprints, strict=True) if k not in self._models}:
            self._models.update(zip(new, self._scorer.models([*new.values()]), strict=True))
        return np.array([self._models[key] for key in keys])

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return self._scorer.tests(voiceprints)


def _sweep(
    model: Model, scoring: Scoring, svm_weights: list[float], collar: float, show: AnnotatedShow
) -> np.ndarray:
    """(weights, thresholds, columns)"""
    features = read_features(show.features)
    embedder = ExcerptEmbedder(excerpts, None) if (excerpts := show.excerpts_for(model)) else None
    scanner = WindowScanner(windows) if (windows := show.windows_for(model)) else None
    segmenter = default_segmenter(model, scanner)
    segmentation = segmenter(features, model, DiarizerOptions(), embedder)
    clusters = cluster_statistics(features, segmentation, model, scoring, embedder)
    rule, count = stopping_rule(clusters, model.parameters), len(clusters.speakers)
    scored: dict[bytes, DiarizationErrors] = {}  # Most weights pass through the same clusters.

    def errors_of(owners: np.ndarray) -> DiarizationErrors:
        if (key := owners.tobytes()) not in scored:
            turns = segmentation.turns(owners)
            pair = show.reference, labelled_turns(turns, show.seconds)
            scored[key] = cross_show_errors([pair], collar)[0]
        return scored[key]

    cached = cache(lambda scorer: _CachedSvms(scorer) if isinstance(scorer, SvmScorer) else scorer)
    fusions = (
        Fusion(
            [term._replace(scorer=cached(term.scorer)) for term in fuse(model, w, scoring).terms]
        )
        for w in svm_weights
    )
    orders = (list(merges(clusters, fusion, rule)) for fusion in fusions)
    return np.array([errors_by_threshold(order, count, errors_of) for order in orders])
