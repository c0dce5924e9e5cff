"""The first half of diarization: from features to small clusters that each hold one speaker."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from spkarchive.core.diarization import bic, viterbi
from spkarchive.core.diarization.activity import (
    detect_activity,
    with_network_counts,
)
from spkarchive.core.diarization.cues import Cues
from spkarchive.core.diarization.excerpts import SHORT_SHOW_BLOCKS, ExcerptEmbedder
from spkarchive.core.diarization.gaussian_stages import (
    MIN_SPEECH_BLOCKS,
    Stage,
    cluster_part,
    speaker_fit,
    worth_scanning,
)
from spkarchive.core.diarization.reconstruction import audible, joined_turns, pieces_of, turns_of
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import change_penalties, renumbered
from spkarchive.core.diarization.windows import LocalActivity, WindowScanner
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE
from spkarchive.core.features.frontend import as_float32
from spkarchive.core.models.classes import MUSIC, SILENCE, is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.repeats.fingerprint import AudioFingerprint, audio_fingerprint
from spkarchive.core.repeats.matching import first_copies
from spkarchive.core.turns import NOBODY, Turns

PART_BLOCKS = 30 * 60 * BLOCK_RATE
"""The most blocks that are clustered together, which keeps time and memory linear."""
MAX_REPLY_BLOCKS = 2 * BLOCK_RATE
"""After a longer pause, a speaker does not take over from the one before."""


@dataclass(frozen=True)
class Segmentation:
    """Small clusters that each hold one speaker. CLR clustering merges them into speakers."""

    speakers: np.ndarray
    """int32 (blocks,): each block's cluster, numbered from 0. NOBODY in overlap too."""
    activity: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""
    fingerprint: AudioFingerprint | None = field(default=None, kw_only=True)
    """The show's, if it was searched for repeats."""

    @property
    def evidence(self) -> np.ndarray:
        """`speakers`, with NOBODY in the blocks that must not count in a cluster's statistics."""
        return self.speakers

    def changes(self) -> np.ndarray:
        """(changes, 3), as in `Clusters`."""
        before, after, _ = _changes_in(self.evidence)
        return np.c_[before, after, np.zeros(len(after))]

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
    sources: np.ndarray
    """(blocks,): the block of which each is a repeat, or itself."""
    penalties: np.ndarray
    """float32 (blocks,): the price of a change of speaker, where one person speaks."""

    @property
    def evidence(self) -> np.ndarray:
        return np.where(self.sources == np.arange(len(self.sources)), self.speakers, NOBODY)

    def changes(self) -> np.ndarray:
        before, after, blocks = _changes_in(self.evidence)
        return np.c_[before, after, self.penalties[blocks] / viterbi.PENALTY]

    def turns(self, owners: np.ndarray) -> Turns:
        speakers, pieces = np.append(owners, NOBODY)[self.speakers], [np.zeros((0, 3), np.int32)]
        for first, last, part in _parts(self.features):
            own, cues = speakers[first:last], Cues(self.scanner, first, last)
            if not len(alone := np.flatnonzero(own != NOBODY)):
                continue
            present, labels = np.unique(own[alone], return_inverse=True)
            moments = bic.block_moments(part, np.arange(last - first))
            fit = speaker_fit(moments, alone, self.speakers[first:last][alone], labels)
            moved = viterbi.decode(fit[alone], self.penalties[first + alone])
            moved = np.where(np.isin(labels, moved), moved, labels)  # No speaker may vanish.
            own[alone] = moved if len(np.unique(moved)) == len(present) else labels
            found = pieces_of(own, is_speech(self.activity[first:last]), audible(part), fit, cues)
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
        return purify_clusters(found, embedder) if embedder else found


NO_NETWORK = WindowScanner(LocalActivity.nothing())
bic_segmenter = NetworkSegmenter(NO_NETWORK)


def segment(
    features: np.ndarray,
    model: Model,
    fewest: int = 1,
    until: Stage = "bic",
    scanner: WindowScanner = NO_NETWORK,
) -> Resegmented:
    """Speech activity, change detection, BIC clustering and resegmentation, part by part.

    Speech that the show repeats is clustered once, and its copies take its labels.
    """
    count, fingerprint = len(features) // BLOCK, audio_fingerprint(features)
    sources = first_copies(fingerprint, count)
    speakers, kinds = np.full(count, NOBODY, np.int32), np.full(count, SILENCE, np.int8)
    penalties = np.zeros(count, np.float32)
    for first, last, part in _parts(features):
        activity, here = detect_activity(part, model), np.arange(first, last)
        kinds[here] = activity.kinds
        sources[here] = np.where(is_speech(kinds[sources[here]]), sources[here], here)
        novel = sources[here] == here
        own, sounds = cluster_part(part, activity, novel, model.parameters, fewest, until)
        cues = Cues(scanner, first, last)
        if scanner is not NO_NETWORK:
            with_copies = np.r_[speakers[:first], _numbered_on(own, speakers)][sources[here]]
            cues.scan(worth_scanning(part, with_copies), sounds == MUSIC)
            if cues.windows:
                activity = with_network_counts(activity, sounds, cues.counts)
                own, sounds = cluster_part(
                    part, activity, novel, model.parameters, fewest, until, cues
                )
        speakers[here], kinds[here] = _numbered_on(own, speakers), sounds
        speakers[here], kinds[here] = speakers[sources[here]], kinds[sources[here]]
        if len(alone := np.flatnonzero(speakers[here] != NOBODY)):
            penalties[first + alone] = change_penalties(part, alone, cues.changes(alone))
    return Resegmented(
        speakers, kinds, features, scanner, sources, penalties, fingerprint=fingerprint
    )


def _changes_in(clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cluster before and after each change without a long pause, and the block after it."""
    blocks = np.flatnonzero(clusters != NOBODY)
    found = np.flatnonzero((np.diff(clusters[blocks]) != 0) & (np.diff(blocks) < MAX_REPLY_BLOCKS))
    return clusters[blocks[found]], clusters[blocks[found + 1]], blocks[found + 1]


def _numbered_on(clusters: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return np.where(clusters == NOBODY, NOBODY, clusters + earlier.max() + 1)


def purify_clusters(found: Resegmented, embedder: ExcerptEmbedder) -> Resegmented:
    """Divide each cluster whose excerpts' embeddings are those of more than one person."""
    speakers, taken = found.evidence, 0
    short_show = int(np.sum(speakers != NOBODY)) <= SHORT_SHOW_BLOCKS
    for blocks in rows_by_label(found.evidence):
        speakers[blocks] = taken + renumbered(embedder.split_by_person(blocks, short_show))
        taken = speakers[blocks].max() + 1
    return replace(found, speakers=speakers[found.sources])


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
        yield first, last, as_float32(features[first * BLOCK : last * BLOCK])
