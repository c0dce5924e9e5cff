"""Clusters segments that were found elsewhere, and leaves their edges as they are."""

import numpy as np

from spkarchive.diarization import bic, gaussians
from spkarchive.diarization.ear import Ear
from spkarchive.diarization.pipeline import attribute, summarize
from spkarchive.diarization.resegmentation import renumbered
from spkarchive.diarization.result import Diarization
from spkarchive.diarization.segmentation import CLUSTER_PENALTY, NOBODY, Segmentation
from spkarchive.diarization.speakers import rows_by_label
from spkarchive.features.blocks import BLOCK, block_spans
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SILENCE
from spkarchive.settings.diarizer import DiarizerOptions

_TOGETHER = 500  # segments that BIC clusters at a time, which keeps its time linear


def cluster_segments(
    features: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    segments: np.ndarray,
    ear: Ear | None = None,
) -> Diarization:
    """`segments` is (segments, 2): start and end frames, in order. There is at least one."""
    spans, groups = block_spans(segments, len(features) // BLOCK), np.zeros(0, np.int32)
    for some in np.array_split(spans, -(-len(spans) // _TOGETHER)):
        moments = np.array([_moments(features[start * BLOCK : end * BLOCK]) for start, end in some])
        owners = bic.cluster(moments, CLUSTER_PENALTY, options.fewest)
        groups = np.append(groups, renumbered(owners) + groups.max(initial=-1) + 1)
    return merge_groups(features, model, options, segments, groups, ear)


def merge_groups(
    features: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    segments: np.ndarray,
    groups: np.ndarray,
    ear: Ear | None,
) -> Diarization:
    """Make speakers of the groups of segments, merging those that are one person."""
    count = len(features) // BLOCK
    spans = block_spans(segments, count)
    painted = painted_blocks(spans, groups, count)
    found = Segmentation(painted, np.full(count, SILENCE, np.int8))
    turns = attribute(features, model, options, found, ear).turns
    people = painted_blocks(turns[:, :2] // BLOCK, turns[:, 2], count)
    speakers = np.zeros(len(segments), np.int32)
    for rows in filter(len, rows_by_label(groups)):
        blocks = np.concatenate([np.arange(*span) for span in spans[rows]])
        speakers[rows] = np.bincount(people[blocks]).argmax()
    return summarize(features, model, np.column_stack([segments, renumbered(speakers)]))


def painted_blocks(spans: np.ndarray, labels: np.ndarray, blocks: int) -> np.ndarray:
    """Each block's label, from 0 without gaps, or NOBODY. Of two spans, the shorter one shows."""
    painted = np.full(blocks, NOBODY, np.int32)
    for row in np.argsort(spans[:, 0] - spans[:, 1], kind="stable"):
        painted[slice(*spans[row])] = labels[row]
    painted[painted != NOBODY] = renumbered(painted[painted != NOBODY])
    return painted


def _moments(features: np.ndarray) -> np.ndarray:
    blocks = np.arange(len(features) // BLOCK)
    return gaussians.block_moments(features.astype(np.float32), blocks).sum(axis=0, dtype=float)
