"""The interview method of the second paper, step by step."""

from dataclasses import dataclass, replace

import numpy as np

from spkarchive.core.diarization import viterbi
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.given import GroupedSegments, painted_blocks
from spkarchive.core.diarization.interviews.clustering import (
    ONE_MODEL,
    TWO_MODELS,
    Interview,
    final_classifier,
    final_clustering,
)
from spkarchive.core.diarization.interviews.speech import audible, detect_endpoints
from spkarchive.core.diarization.interviews.svm import Classifier
from spkarchive.core.diarization.segmentation import NOBODY, Segmentation, detect_speech, segment
from spkarchive.core.diarization.viterbi import renumbered
from spkarchive.core.features import mlsf
from spkarchive.core.features.frames import BLOCK, block_spans, runs
from spkarchive.core.features.mlsf import LEVEL
from spkarchive.core.models.classes import is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions

ALGORITHMS = {"mlsf-two-models": TWO_MODELS, "mlsf-one-model": ONE_MODEL}
PENALTY, PENALTY_WHEN_QUIET, PENALTY_AFTER_PAUSE = 35.0, 20.0, 10.0
"""For a change of speaker, in frames that are classified in the wrong model."""


def by_changes(features: np.ndarray, model: Model, fewest: int) -> Segmentation:
    """Speech, cut at pauses and where the distance between two adjacent windows peaks."""
    return segment(features, model, fewest, until="segments")


def by_energy(features: np.ndarray, lines: np.ndarray, model: Model) -> Segmentation:
    """Cut at pauses alone. Energy takes music and noise for speech, so the model rules them out."""
    activity = detect_speech(features, model)
    spoken = np.flatnonzero(is_speech(activity))
    segments = np.full(len(activity), NOBODY, np.int32)
    if len(spoken):
        spans = block_spans(detect_endpoints(lines[:, LEVEL]), len(activity))
        segments[spoken] = painted_blocks(spans, np.arange(len(spans)), len(activity))[spoken]
    return Segmentation(segments, activity)


@dataclass(frozen=True)
class MlsfSegmenter:
    """A `Segmenter` whose clusters are the paper's speakers. CLR may then merge them."""

    lines: np.ndarray
    """The show's MLSF frames."""
    segments: np.ndarray | None = None
    """(segments, 2) in frames, for the paper's experiment with reference segments."""

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation:
        if self.segments is None:
            return _segment_and_cluster(features, self.lines, model, options)
        interview, _ = _interview(self.lines, self.segments, model)
        speakers = _speakers(interview, _models(interview, options), options.fewest)
        return GroupedSegments.of(self.segments, speakers, len(features) // BLOCK)


def _segment_and_cluster(
    features: np.ndarray, lines: np.ndarray, model: Model, options: DiarizerOptions
) -> Segmentation:
    by_pauses = options.segmenter == "energy"
    found = (
        by_energy(features, lines, model)
        if by_pauses
        else by_changes(features, model, options.fewest)
    )
    spans = runs(found.speakers)
    spans = spans[spans[:, 2] != NOBODY, :2]
    interview, rows = _interview(lines, spans * BLOCK, model)
    models = _models(interview, options)
    speakers = None
    if models is not None and not by_pauses:
        speakers = _resegment(interview, rows, models, found.speakers != NOBODY)
    if speakers is None or speakers.max() + 1 < options.fewest:
        whole = _speakers(interview, models, options.fewest)
        speakers = painted_blocks(spans, whole, len(found.speakers))
    return replace(found, speakers=speakers)


def _interview(
    lines: np.ndarray, segments: np.ndarray, model: Model
) -> tuple[Interview, np.ndarray]:
    """The interview's audible MLSF vectors by segment, and the frame that each comes from."""
    loud = [start + audible(lines[start:end, mlsf.LEVEL]) for start, end in segments]
    rows = np.concatenate([np.zeros(0, int), *loud])
    vectors = np.split(mlsf.vectors(lines, rows), np.cumsum(list(map(len, loud)), dtype=int))[:-1]
    return Interview(vectors, segments[:, 1] - segments[:, 0], model.world, model.parameters), rows


def _models(interview: Interview, options: DiarizerOptions) -> Classifier | None:
    """The final speaker models; None if there are fewer than two speakers to find."""
    asked = options.most or max(options.fewest, 2)
    speakers = min(asked, len(interview.segments))
    if speakers < 2:
        return None
    return final_classifier(interview, ALGORITHMS[str(options.method)], speakers)


def _speakers(interview: Interview, models: Classifier | None, fewest: int) -> np.ndarray:
    if models is None:
        return np.zeros(len(interview.segments), np.int32)
    return final_clustering(interview, models, fewest)


def _resegment(
    interview: Interview, rows: np.ndarray, models: Classifier, spoken: np.ndarray
) -> np.ndarray:
    """Stage 4 for each block, by Viterbi, since a segment may still hold a change of speaker."""
    blocks, classified = np.flatnonzero(spoken), models(np.concatenate(interview.segments)) > 0
    counts = [np.bincount(rows[own] // BLOCK, minlength=len(spoken)) for own in classified.T]
    quiet = np.bincount(rows // BLOCK, minlength=len(spoken))[blocks] < BLOCK // 3
    penalties = np.where(quiet, PENALTY_WHEN_QUIET, PENALTY).astype(np.float32)
    penalties[1:][np.diff(blocks) > 1] = PENALTY_AFTER_PAUSE
    speakers = np.full(len(spoken), NOBODY, np.int32)
    scores = np.column_stack(counts)[blocks].astype(np.float32)
    speakers[blocks] = renumbered(viterbi.decode(scores, penalties))
    return speakers
