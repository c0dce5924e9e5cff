"""The first half of diarization: from features to small, pure speakers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from spkarchive.diarization import bic, gaussians
from spkarchive.diarization.activity import detect_activity, drowned_phrases, without_false_speakers
from spkarchive.diarization.changes import detect_changes
from spkarchive.diarization.ear import SHORT_SHOW, Ear
from spkarchive.diarization.resegmentation import renumbered, resegment
from spkarchive.diarization.speakers import rows_by_label
from spkarchive.features.blocks import BLOCK, BLOCK_RATE
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SILENCE, SPEECH_OVER_MUSIC, is_speech

WINDOW = 30 * 60 * BLOCK_RATE
"""The most blocks that are clustered together, which keeps time and memory linear."""
SHORTEST = BLOCK_RATE // 2
"""Blocks. Less sound than this cannot be told from a click."""
NEIGHBOUR_PENALTY = 1.5
CLUSTER_PENALTY = 2.5
"""BIC's lambda. Both are low: later stages can merge speakers, but not split them."""
RESEGMENTATIONS = 2

NOBODY = -1
Stage = Literal["segments", "bic"]


@dataclass(frozen=True)
class Segmentation:
    speakers: np.ndarray
    """int32 (blocks,): numbered from 0, or NOBODY."""
    activity: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""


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
        if len(speech) < SHORTEST:
            continue
        found = _speakers(window, speech, 1, until)
        kinds[first:last] = without_false_speakers(activity, found)
        spoken = is_speech(kinds[first + speech])
        speech, found = speech[spoken], renumbered(found[spoken])
        if len(speech) and found.max() + 1 < fewest:
            found = _speakers(window, speech, fewest, until)
        speakers[first + speech] = found + speakers.max() + 1
        own, sounds = speakers[first:last], kinds[first:last]
        for phrase in drowned_phrases(activity, sounds, own):
            own[phrase], sounds[phrase] = own[phrase.stop], SPEECH_OVER_MUSIC
    return Segmentation(speakers, kinds)


def split_mixed(found: Segmentation, ear: Ear | None) -> Segmentation:
    """Divide each speaker in whom the ear hears more than one person."""
    if ear is None:
        return found
    speakers, taken = found.speakers.copy(), 0
    short_show = int(np.sum(speakers != NOBODY)) <= SHORT_SHOW
    for blocks in rows_by_label(found.speakers):
        speakers[blocks] = taken + renumbered(ear.people_in(blocks, short_show))
        taken = speakers[blocks].max() + 1
    return Segmentation(speakers, found.activity)


def listen(features: np.ndarray, model: Model) -> np.ndarray:
    """Each block's activity alone."""
    kinds = np.full(len(features) // BLOCK, SILENCE, np.int8)
    for first, last, window in _windows(features):
        kinds[first:last] = detect_activity(window, model).kinds
    return kinds


def _windows(features: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Windows of equal length: the first block, the one after the last, and float32 frames."""
    count = len(features) // BLOCK
    windows = -(-count // WINDOW) if count >= SHORTEST else 0
    for first, last in pairwise(np.linspace(0, count, windows + 1, dtype=int)):
        yield first, last, features[first * BLOCK : last * BLOCK].astype(np.float32)


def _speakers(features: np.ndarray, speech: np.ndarray, fewest: int, until: Stage) -> np.ndarray:
    """The speaker of each speech block. No step may leave fewer than `fewest` speakers."""
    moments = gaussians.block_moments(features, speech)
    after_pause = np.diff(speech, prepend=speech[0]) > 1
    labels = detect_changes(moments, after_pause)
    if labels[-1] + 1 < fewest:
        pieces = max(min(fewest, len(speech) // SHORTEST), 1)
        return np.arange(len(speech), dtype=np.int32) * pieces // len(speech)
    joined = bic.join_neighbours(gaussians.pooled(moments, labels), NEIGHBOUR_PENALTY)
    if joined[-1] + 1 >= fewest:
        labels = joined[labels]
    if until == "segments":
        return labels
    labels = renumbered(bic.cluster(gaussians.pooled(moments, labels), CLUSTER_PENALTY, fewest))[
        labels
    ]
    for _ in range(RESEGMENTATIONS):
        moved = resegment(moments, labels, after_pause)
        if moved.max() + 1 >= fewest:
            labels = moved
    return labels
