"""The interview diarizer of the second paper, step by step.

Its clusters end as the default method's do, which merges those that prove to be one person.
"""

from dataclasses import replace

import numpy as np

from spkarchive.diarization import viterbi
from spkarchive.diarization.ear import Ear
from spkarchive.diarization.given import merge_groups, painted_blocks
from spkarchive.diarization.pipeline import attribute
from spkarchive.diarization.resegmentation import renumbered
from spkarchive.diarization.result import Diarization
from spkarchive.diarization.segmentation import NOBODY
from spkarchive.features import mlsf
from spkarchive.features.blocks import BLOCK, runs
from spkarchive.interviews.clustering import (
    ONE_MODEL,
    TWO_MODELS,
    Interview,
    final_classifier,
    final_clustering,
)
from spkarchive.interviews.segmenters import by_changes, by_energy
from spkarchive.interviews.speech import audible
from spkarchive.interviews.svm import Classifier
from spkarchive.models.bundle import Model
from spkarchive.settings.diarizer import DiarizerOptions

ALGORITHMS = {"mlsf-two-models": TWO_MODELS, "mlsf-one-model": ONE_MODEL}
PENALTY, PENALTY_WHEN_QUIET, PENALTY_AFTER_PAUSE = 35.0, 20.0, 10.0
"""For a change of speaker, in frames that are classified in the wrong model."""


def diarize_interview(
    features: np.ndarray,
    lines: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    ear: Ear | None = None,
) -> Diarization:
    """`lines` are the show's MLSF frames."""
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
    return attribute(features, model, _merging(options), replace(found, speakers=speakers), ear)


def cluster_interview(
    features: np.ndarray,
    lines: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    segments: np.ndarray,
    ear: Ear | None = None,
) -> Diarization:
    """The paper's experiment with given `segments`: (segments, 2), start and end frames."""
    interview, _ = _interview(lines, segments, model)
    speakers = _speakers(interview, _models(interview, options), options.fewest)
    return merge_groups(features, model, _merging(options), segments, speakers, ear)


def _interview(
    lines: np.ndarray, segments: np.ndarray, model: Model
) -> tuple[Interview, np.ndarray]:
    """Also the frames that its vectors come from."""
    heard = [start + audible(lines[start:end, mlsf.LEVEL]) for start, end in segments]
    rows = np.concatenate([np.zeros(0, int), *heard])
    vectors = np.split(mlsf.vectors(lines, rows), np.cumsum(list(map(len, heard)), dtype=int))[:-1]
    return Interview(vectors, segments[:, 1] - segments[:, 0], model.world), rows


def _models(interview: Interview, options: DiarizerOptions) -> Classifier | None:
    """None where there is nobody to tell apart."""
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


def _merging(options: DiarizerOptions) -> DiarizerOptions:
    return options.model_copy(update={"method": None, "segmenter": None})
