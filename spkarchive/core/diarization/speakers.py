"""From labelled blocks to speakers with a gender, a bandwidth and a voiceprint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.bic import SIZE, gaussians_by_level
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.features.frames import (
    BANDS,
    BLOCK_RATE,
    CEPSTRA,
    ENERGY,
    STUDIO,
    TELEPHONE,
    block_spans,
    in_blocks,
)
from spkarchive.core.features.frontend import as_float32
from spkarchive.core.models.classes import GENDERS, space_of
from spkarchive.core.models.model import Model
from spkarchive.core.recognition.voiceprint import Voiceprint, voiceprint
from spkarchive.core.turns import Turns

CONDITION_DIMENSIONS = CEPSTRA + 1
GENDER_MARGIN_NATS = 1.0
"""Nats per frame. A gender that wins by less is no reason to keep two speakers apart."""
_MOST_FRAMES = 3000

PLENTY_BLOCKS = 80
"""From so much speech on, every other frame says as much as all."""
PIECE_BLOCKS = 3000
"""Blocks of one speaker's speech that are handled at a time."""
PHRASE_BLOCKS, MAX_GAP_BLOCKS = 35, BLOCK_RATE // 2
"""A stretch of speech as long as the first is no fragment. It runs on through the second."""


class Condition(NamedTuple):
    gender: int
    band: int

    @property
    def space(self) -> int:
        return space_of(self.gender, self.band)


def condition_frames(speech: np.ndarray) -> np.ndarray:
    """Unwarped cepstra of the louder frames, and their energy outside the telephone band.

    The quiet frames would describe the music or noise behind the speaker.
    """
    some = as_float32(speech[:: max(2, -(-len(speech) // _MOST_FRAMES))])
    loud = some[some[:, TELEPHONE, ENERGY] >= np.median(some[:, TELEPHONE, ENERGY])]
    loud[:, STUDIO, ENERGY] -= loud[:, TELEPHONE, ENERGY]
    return loud[:, STUDIO, :CONDITION_DIMENSIONS]


def condition_scores(speech: np.ndarray, model: Model) -> np.ndarray:
    """(genders, bands): log-likelihood per frame."""
    frames = condition_frames(speech)
    scores = [gmm.log_likelihoods(frames).mean() for gmm in model.conditions]
    return np.reshape(scores, (len(GENDERS), len(BANDS)))


def likeliest(scores: np.ndarray) -> Condition:
    return Condition(*divmod(int(scores.argmax()), len(BANDS)))


def plausible_spaces(scores: np.ndarray) -> list[int]:
    """The likeliest condition's space and, where the gender is in doubt, the other gender's."""
    band = likeliest(scores).band
    return [
        space_of(int(g), band)
        for g in np.flatnonzero(scores[:, band] > scores.max() - GENDER_MARGIN_NATS)
    ]


@dataclass(frozen=True)
class Speaker:
    """Speakers add, like their voiceprints."""

    blocks: np.ndarray
    evidence: np.ndarray
    """(genders, bands): log-likelihood per frame, times the number of blocks."""
    halves: tuple[Voiceprint, Voiceprint]
    """Of the earlier and the later half of the speech. Those of a sum hold a half of each part."""
    embedding: np.ndarray | None
    gaussians: np.ndarray
    """See `bic.gaussians_by_level`."""

    def __add__(self, other: "Speaker") -> "Speaker":
        embeddings = [one.embedding for one in (self, other) if one.embedding is not None]
        return Speaker(
            np.concatenate([self.blocks, other.blocks]),
            self.evidence + other.evidence,
            (self.halves[0] + other.halves[0], self.halves[1] + other.halves[1]),
            np.sum(embeddings, axis=0) if embeddings else None,
            self.gaussians + other.gaussians,
        )

    @property
    def voiceprint(self) -> Voiceprint:
        return replace(self.halves[0] + self.halves[1], embedding=self.embedding)

    @property
    def condition(self) -> Condition:
        return likeliest(self.evidence)

    @cached_property
    def fragmentation(self) -> float:
        """From 0 for one stretch of speech, or long ones, towards 1 for many short ones."""
        starts = np.flatnonzero(np.diff(np.sort(self.blocks)) > MAX_GAP_BLOCKS) + 1
        lengths = np.diff(starts, prepend=0, append=len(self.blocks))
        usual = float(np.average(lengths, weights=lengths))
        return max(1 - usual / PHRASE_BLOCKS, 0) * (1 - 1 / len(lengths))


class Clusters(NamedTuple):
    """What CLR clustering starts from."""

    speakers: Sequence[Speaker]
    changes: np.ndarray
    """(changes, 5): the cluster before, the one after, the probability that the change lies
    within one person's phrase, whether there is a pause, and the segmentation network's
    probability of a change, or NaN."""

    @property
    def have_embeddings(self) -> bool:
        return any(one.embedding is not None and one.embedding.any() for one in self.speakers)

    def grouped(self, owners: np.ndarray) -> "Clusters":
        """With the clusters of each owner added up. Those of the owner -1 are left out."""
        speakers = [reduce(add, (self.speakers[i] for i in rows)) for rows in rows_by_label(owners)]
        changes = np.c_[owners[self.changes[:, :2].astype(int)], self.changes[:, 2:]]
        return Clusters(speakers, changes[changes[:, :2].min(axis=1) >= 0])


def speech_of(features: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The frames of those blocks, end to end."""
    return in_blocks(features)[blocks].reshape(-1, *features.shape[1:])


def rows_by_label(labels: np.ndarray) -> list[np.ndarray]:
    """The indices that have each label, from 0 up."""
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 1))
    return np.split(order, starts)[1:]


def own_blocks(turns: Turns, count: int) -> list[np.ndarray]:
    """Each speaker's blocks of `count`, less those that are shared, unless nothing else is left."""
    spans = block_spans(turns.spans, count)
    own = [
        np.unique(np.concatenate([np.arange(*span) for span in spans[rows]]))
        for rows in rows_by_label(turns.speaker)
    ]
    alone = np.bincount(np.concatenate([np.arange(count), *own])) == 2
    return [blocks[alone[blocks]] if alone[blocks].any() else blocks for blocks in own]


def speaker_statistics(
    features: np.ndarray,
    blocks: np.ndarray,
    model: Model,
    spaces: Sequence[int] | None = None,
    keep_frames: bool = False,
    embedder: ExcerptEmbedder | None = None,
) -> Speaker:
    """The one person who speaks in `blocks`; by default in the spaces that they may belong to."""
    spread = blocks[:: -(-len(blocks) // 150)]
    scores = condition_scores(speech_of(features, spread), model)
    spaces = plausible_spaces(scores) if spaces is None else spaces
    stride = 1 if keep_frames or len(blocks) < PLENTY_BLOCKS else 2
    halves, gaussians = [Voiceprint({})] * 2, np.zeros((2, SIZE, SIZE))
    pieces = -(-len(blocks) // PIECE_BLOCKS)
    for number, piece in enumerate(np.array_split(blocks, pieces)):
        speech = as_float32(speech_of(features, piece))
        gaussians += gaussians_by_level(speech)
        for half, frames in enumerate(np.array_split(speech, 2)):
            side = (2 * number + half) // pieces
            halves[side] += voiceprint(frames, model, spaces, keep_frames, stride)
    embedding = embedder.embedding(blocks) if embedder else None
    return Speaker(blocks, scores * len(blocks), (halves[0], halves[1]), embedding, gaussians)
