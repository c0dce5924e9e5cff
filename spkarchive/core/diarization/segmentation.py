"""The first half of diarization: from features to small clusters that each hold one speaker."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np

from spkarchive.core.diarization import bic, viterbi
from spkarchive.core.diarization.activity import (
    Activity,
    detect_activity,
    masked_phrases,
    with_network_counts,
    without_false_speakers,
)
from spkarchive.core.diarization.bic import detect_changes
from spkarchive.core.diarization.cues import OVERLAP_COUNT, Cues
from spkarchive.core.diarization.excerpts import SHORT_SHOW_BLOCKS, ExcerptEmbedder
from spkarchive.core.diarization.reconstruction import joined_turns, pieces_of, turns_of
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import change_penalties, renumbered, resegment
from spkarchive.core.diarization.windows import LocalActivity, WindowScanner
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE
from spkarchive.core.models.classes import MUSIC, SILENCE, SPEECH_OVER_MUSIC, is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import Parameters
from spkarchive.core.turns import NOBODY, Turns

PART_BLOCKS = 30 * 60 * BLOCK_RATE
"""The most blocks that are clustered together, which keeps time and memory linear."""
MIN_SPEECH_BLOCKS = BLOCK_RATE // 2
"""Less sound than this cannot be told from a click."""
RESEGMENTATIONS = 2
FINAL = 1

Stage = Literal["segments", "bic"]


@dataclass(frozen=True)
class Segmentation:
    """Small clusters that each hold one speaker. CLR clustering merges them into speakers."""

    speakers: np.ndarray
    """int32 (blocks,): each block's cluster, numbered from 0. NOBODY in overlap too."""
    activity: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""

    def turns(self, owners: np.ndarray) -> Turns:
        """The turns, given each cluster's speaker."""
        return turns_of(np.append(owners, NOBODY)[self.speakers])


class Segmenter(Protocol):
    """The stages before CLR clustering: BIC, the network, MLSF, or segments that were given."""

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation: ...


@dataclass(frozen=True)
class Resegmented(Segmentation):
    """Its turns are decoded anew with the final speakers' models."""

    features: np.ndarray
    scanner: WindowScanner

    def turns(self, owners: np.ndarray) -> Turns:
        speakers, pieces = np.append(owners, NOBODY)[self.speakers], [np.zeros((0, 3), np.int32)]
        for first, last, part in _parts(self.features):
            own, cues = speakers[first:last], Cues(self.scanner, first, last)
            if not len(alone := np.flatnonzero(own != NOBODY)):
                continue
            present, labels = np.unique(own[alone], return_inverse=True)
            moments = bic.block_moments(part, np.arange(last - first))
            penalties = change_penalties(np.diff(alone, prepend=alone[0]) > 1, cues.changes(alone))
            for _ in range(FINAL):
                fit = bic.log_likelihoods(moments, bic.pooled(moments[alone], labels))
                moved = viterbi.decode(fit[alone], penalties)
                if len(np.unique(moved)) == len(present):
                    labels = moved
            fit = bic.log_likelihoods(moments, bic.pooled(moments[alone], labels))
            own[alone] = labels
            found = pieces_of(own, is_speech(self.activity[first:last]), fit, cues)
            pieces.append(np.c_[found[:, :2] + first * BLOCK, present[found[:, 2]]])
        return joined_turns(np.vstack(pieces))


@dataclass(frozen=True)
class NetworkSegmenter:
    """The first paper's segmentation, guided by the network wherever `scanner` has its output."""

    scanner: WindowScanner

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation:
        found = segment(features, model, options.fewest, scanner=self.scanner)
        found = purify_clusters(found, embedder)
        return Resegmented(found.speakers, found.activity, features, self.scanner)


bic_segmenter = NetworkSegmenter(WindowScanner(LocalActivity.nothing()))


def segment(
    features: np.ndarray,
    model: Model,
    fewest: int = 1,
    until: Stage = "bic",
    scanner: WindowScanner | None = None,
) -> Segmentation:
    """Speech activity, change detection, BIC clustering and resegmentation, part by part."""
    count = len(features) // BLOCK
    speakers, kinds = np.full(count, NOBODY, np.int32), np.full(count, SILENCE, np.int8)
    for first, last, part in _parts(features):
        activity = detect_activity(part, model)
        own, sounds = _segment_part(part, activity, model.parameters, fewest, until)
        if scanner:
            cues, speech = Cues(scanner, first, last), np.flatnonzero(own != NOBODY)
            cues.scan(speech[1:][np.diff(own[speech]) != 0], speech, sounds == MUSIC)
            if cues.windows:
                activity = with_network_counts(activity, sounds, cues.counts)
                own, sounds = _segment_part(part, activity, model.parameters, fewest, until, cues)
        speakers[first:last] = np.where(own == NOBODY, NOBODY, own + speakers.max() + 1)
        kinds[first:last] = sounds
    return Segmentation(speakers, kinds)


def _segment_part(
    features: np.ndarray,
    activity: Activity,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's cluster and activity."""
    speakers, speech = np.full(len(activity.kinds), NOBODY, np.int32), activity.speech
    if cues:
        speech = speech[~(cues.counts[speech] >= OVERLAP_COUNT)]
    if len(speech) < MIN_SPEECH_BLOCKS:
        return speakers, activity.kinds
    found = _bic_clusters(features, speech, parameters, 1, until, cues)
    kinds = without_false_speakers(activity, speech, found)
    spoken = is_speech(kinds[speech])
    speech, found = speech[spoken], renumbered(found[spoken])
    if len(speech) and found.max() + 1 < fewest:
        found = _bic_clusters(features, speech, parameters, fewest, until, cues)
    speakers[speech] = found
    for phrase in masked_phrases(activity, kinds, speakers):
        speakers[phrase], kinds[phrase] = speakers[phrase.stop], SPEECH_OVER_MUSIC
    return speakers, kinds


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
    for first, last, part in _parts(features):
        kinds[first:last] = detect_activity(part, model).kinds
    return kinds


def _parts(features: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Parts of equal length: the first block, the one after the last, and float32 frames."""
    count = len(features) // BLOCK
    parts = -(-count // PART_BLOCKS) if count >= MIN_SPEECH_BLOCKS else 0
    for first, last in pairwise(np.linspace(0, count, parts + 1, dtype=int)):
        yield first, last, features[first * BLOCK : last * BLOCK].astype(np.float32)


def _bic_clusters(
    features: np.ndarray,
    speech: np.ndarray,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None,
) -> np.ndarray:
    """The cluster of each speech block. No step may leave fewer than `fewest` clusters."""
    moments = bic.block_moments(features, speech)
    after_pause = np.diff(speech, prepend=speech[0]) > 1
    changes = cues.changes(speech) if cues else np.full(len(speech), np.nan)
    labels = detect_changes(
        moments, after_pause, round(parameters.change_window_seconds * BLOCK_RATE)
    )
    if labels[-1] + 1 < fewest:
        pieces = max(min(fewest, len(speech) // MIN_SPEECH_BLOCKS), 1)
        return np.arange(len(speech), dtype=np.int32) * pieces // len(speech)
    cuts = np.cumsum(changes >= 0.5, dtype=np.int32)
    labels = renumbered(labels + cuts)
    apart = np.diff(cuts[np.unique(labels, return_index=True)[1]], prepend=0) > 0
    joined = bic.join_neighbours(bic.pooled(moments, labels), apart, parameters.neighbour_penalty)
    if joined[-1] + 1 >= fewest:
        labels = joined[labels]
    if until == "segments":
        return labels
    owners = bic.cluster(bic.pooled(moments, labels), parameters.cluster_penalty, fewest)
    labels = renumbered(owners)[labels]
    penalties = change_penalties(after_pause, changes)
    for _ in range(RESEGMENTATIONS):
        moved = resegment(moments, labels, penalties)
        if moved.max() + 1 >= fewest:
            labels = moved
    return labels
