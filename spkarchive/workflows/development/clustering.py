"""Sweeps the clustering of annotated shows, from their stored features."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spkarchive.archive.shows import read_features
from spkarchive.diarization.ear import Ear
from spkarchive.diarization.pipeline import turns_of
from spkarchive.diarization.segmentation import NOBODY, segment, split_mixed
from spkarchive.diarization.speakers import describe, rows_by_label
from spkarchive.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.models.bundle import Model
from spkarchive.recognition.agglomeration import merges
from spkarchive.recognition.fusion import fuse
from spkarchive.settings.diarizer import Scoring
from spkarchive.settings.tuning import Decision
from spkarchive.sweeps.clustering import errors_by_threshold
from spkarchive.workflows.development.bench import Bench
from spkarchive.workflows.development.shows import Show
from spkarchive.workflows.turn_files import labelled_turns


class ClusteringSweep:
    """A `Sweep` that does no set of weights twice."""

    def __init__(self, shows: list[Show], model: Model, bench: Bench) -> None:
        self._shows, self._model, self._bench = shows, model, bench
        self._known: dict[tuple[Scoring, Decision], np.ndarray] = {}

    def __call__(self, scoring: Scoring, decisions: Sequence[Decision]) -> list[np.ndarray]:
        wanted = [decision.model_copy(update={"threshold": 0.0}) for decision in decisions]
        if new := [d for d in dict.fromkeys(wanted) if (scoring, d) not in self._known]:
            sweep = partial(_sweep, self._model, scoring, new, self._bench.collar)
            found = self._bench.each(f"Sweeping clustering on {scoring}", sweep, self._shows)
            for decision, errors in zip(new, np.stack(found, axis=1), strict=True):
                self._known[scoring, decision] = errors
        return [self._known[scoring, decision] for decision in wanted]


def _sweep(
    model: Model, scoring: Scoring, decisions: list[Decision], collar: float, show: Show
) -> np.ndarray:
    """(decisions, thresholds, columns)"""
    features = read_features(show.features)
    ear = Ear(heard, None) if (heard := show.heard_by(model)) else None
    found = split_mixed(segment(features, model), ear)
    voiceprints = [
        describe(features, blocks, model, keep_frames=scoring == "frames", ear=ear).voiceprint
        for blocks in rows_by_label(found.speakers)
    ]
    judged: dict[bytes, DiarizationErrors] = {}  # Most weights pass through the same clusters.

    def judge(owners: np.ndarray) -> DiarizationErrors:
        if (key := owners.tobytes()) not in judged:
            turns = turns_of(np.append(owners, NOBODY)[found.speakers])
            pair = show.reference, labelled_turns(turns, show.seconds)
            judged[key] = cross_show_errors([pair], collar)[0]
        return judged[key]

    orders = (list(merges(voiceprints, fuse(model, d.svm_weight, scoring))) for d in decisions)
    return np.array([errors_by_threshold(order, len(voiceprints), judge) for order in orders])
