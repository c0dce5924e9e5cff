"""The first half of diarization: from features to small, pure speakers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.activity import (
    detect_activity,
    masked_phrases,
    without_false_speakers,
)
from spkarchive.core.diarization.bic import detect_changes
from spkarchive.core.diarization.excerpts import SHORT_SHOW_BLOCKS, ExcerptEmbedder
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import renumbered, resegment
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE, bridged, runs
from spkarchive.core.models.classes import SILENCE, SPEECH_OVER_MUSIC, is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.turns import Turns

WINDOW_BLOCKS = 30 * 60 * BLOCK_RATE
"""The most blocks that are clustered together, which keeps time and memory linear."""
MIN_SPEECH_BLOCKS = BLOCK_RATE // 2
"""Blocks. Less sound than this cannot be told from a click."""
NEIGHBOUR_PENALTY = 1.5
CLUSTER_PENALTY = 2.5
"""BIC's lambda. Both are low: later stages can merge speakers, but not split them."""
RESEGMENTATIONS = 2

MAX_PAUSE_BLOCKS = 10
"""A turn goes on through a pause up to this long."""
NOBODY = -1
Stage = Literal["segments", "bic"]


@dataclass(frozen=True)
class Segmentation:
    """Small clusters that each hold one speaker. CLR clustering merges them into speakers."""

    speakers: np.ndarray
    """int32 (blocks,): each block's cluster, numbered from 0, or NOBODY."""
    activity: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""

    def turns(self, owners: np.ndarray) -> Turns:
        """The turns, given each cluster's speaker."""
        return turns_of(np.append(owners, NOBODY)[self.speakers])


class Segmenter(Protocol):
    """The stages before CLR clustering: BIC, MLSF, or segments that were given."""

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation: ...


def bic_segmenter(
    features: np.ndarray, model: Model, options: DiarizerOptions, embedder: ExcerptEmbedder | None
) -> Segmentation:
    """The first paper's segmentation. An embedding network then splits its mixed clusters."""
    return purify_clusters(segment(features, model, options.fewest), embedder)


def turns_of(speakers: np.ndarray) -> Turns:
    """Turns from each block's speaker. A turn runs on through a short pause."""
    found = runs(speakers)
    joined = bridged(found[found[:, 2] != NOBODY], MAX_PAUSE_BLOCKS)
    return Turns.from_rows(joined * (BLOCK, BLOCK, 1))


def segment(
    features: np.ndarray, model: Model, fewest: int = 1, until: Stage = "bic"
) -> Segmentation:
    """Speech activity, change detection, BIC clustering and resegmentation, window by window."""
    count = len(features) // BLOCK
    speakers, kinds = np.full(count, NOBODY, np.int32), np.full(count, SILENCE, np.int8)
    for first, last, window in _windows(features):
        activity = detect_activity(window, model)
        kinds[first:last] = activity.kinds
        speech = activity.speech
        if len(speech) < MIN_SPEECH_BLOCKS:
            continue
        found = _speakers(window, speech, 1, until)
        kinds[first:last] = without_false_speakers(activity, found)
        spoken = is_speech(kinds[first + speech])
        speech, found = speech[spoken], renumbered(found[spoken])
        if len(speech) and found.max() + 1 < fewest:
            found = _speakers(window, speech, fewest, until)
        speakers[first + speech] = found + speakers.max() + 1
        own, sounds = speakers[first:last], kinds[first:last]
        for phrase in masked_phrases(activity, sounds, own):
            own[phrase], sounds[phrase] = own[phrase.stop], SPEECH_OVER_MUSIC
    return Segmentation(speakers, kinds)


def purify_clusters(found: Segmentation, embedder: ExcerptEmbedder | None) -> Segmentation:
    """Divide each speaker in whom the ear hears more than one person."""
    if embedder is None:
        return found
    speakers, taken = found.speakers.copy(), 0
    short_show = int(np.sum(speakers != NOBODY)) <= SHORT_SHOW_BLOCKS
    for blocks in rows_by_label(found.speakers):
        speakers[blocks] = taken + renumbered(embedder.split_by_person(blocks, short_show))
        taken = speakers[blocks].max() + 1
    return Segmentation(speakers, found.activity)


def detect_speech(features: np.ndarray, model: Model) -> np.ndarray:
    """Each block's activity alone."""
    kinds = np.full(len(features) // BLOCK, SILENCE, np.int8)
    for first, last, window in _windows(features):
        kinds[first:last] = detect_activity(window, model).kinds
    return kinds


def _windows(features: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Windows of equal length: the first block, the one after the last, and float32 frames."""
    count = len(features) // BLOCK
    windows = -(-count // WINDOW_BLOCKS) if count >= MIN_SPEECH_BLOCKS else 0
    for first, last in pairwise(np.linspace(0, count, windows + 1, dtype=int)):
        yield first, last, features[first * BLOCK : last * BLOCK].astype(np.float32)


def _speakers(features: np.ndarray, speech: np.ndarray, fewest: int, until: Stage) -> np.ndarray:
    """The speaker of each speech block. No step may leave fewer than `fewest` speakers."""
    moments = bic.block_moments(features, speech)
    after_pause = np.diff(speech, prepend=speech[0]) > 1
    labels = detect_changes(moments, after_pause)
    if labels[-1] + 1 < fewest:
        pieces = max(min(fewest, len(speech) // MIN_SPEECH_BLOCKS), 1)
        return np.arange(len(speech), dtype=np.int32) * pieces // len(speech)
    joined = bic.join_neighbours(bic.pooled(moments, labels), NEIGHBOUR_PENALTY)
    if joined[-1] + 1 >= fewest:
        labels = joined[labels]
    if until == "segments":
        return labels
    labels = renumbered(bic.cluster(bic.pooled(moments, labels), CLUSTER_PENALTY, fewest))[labels]
    for _ in range(RESEGMENTATIONS):
        moved = resegment(moments, labels, after_pause)
        if moved.max() + 1 >= fewest:
            labels = moved
    return labels
