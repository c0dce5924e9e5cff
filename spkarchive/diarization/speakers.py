"""From labelled blocks to speakers with a gender, a band and a voiceprint."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkarchive.diarization import conditions
from spkarchive.diarization.ear import Ear
from spkarchive.features.blocks import block_spans, in_blocks
from spkarchive.models.bundle import Model
from spkarchive.recognition.voiceprint import Voiceprint, voiceprint

PIECE = 3000
"""Blocks of one speaker's speech that are handled at a time."""


@dataclass(frozen=True)
class Speaker:
    """Speakers add, like their voiceprints."""

    blocks: np.ndarray
    evidence: np.ndarray
    """(genders, bands): log-likelihood per frame, times the number of blocks."""
    voiceprint: Voiceprint

    def __add__(self, other: "Speaker") -> "Speaker":
        blocks = np.concatenate([self.blocks, other.blocks])
        return Speaker(blocks, self.evidence + other.evidence, self.voiceprint + other.voiceprint)

    @property
    def condition(self) -> conditions.Condition:
        return conditions.likeliest(self.evidence)


def speech_of(features: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The frames of those blocks, end to end."""
    return in_blocks(features)[blocks].reshape(-1, *features.shape[1:])


def rows_by_label(labels: np.ndarray) -> list[np.ndarray]:
    """The indices that have each label, from 0 up."""
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 1))
    return np.split(order, starts)[1:]


def own_blocks(turns: np.ndarray, count: int) -> list[np.ndarray]:
    """Each speaker's blocks of `count`, less those that are shared, unless nothing else is left."""
    spans = block_spans(turns[:, :2], count)
    own = [
        np.unique(np.concatenate([np.arange(*span) for span in spans[rows]]))
        for rows in rows_by_label(turns[:, 2])
    ]
    alone = np.bincount(np.concatenate([np.arange(count), *own])) == 2
    return [blocks[alone[blocks]] if alone[blocks].any() else blocks for blocks in own]


def describe(
    features: np.ndarray,
    blocks: np.ndarray,
    model: Model,
    spaces: Sequence[int] | None = None,
    keep_frames: bool = False,
    ear: Ear | None = None,
) -> Speaker:
    """The one person who speaks in `blocks`; by default in the spaces that they may belong to."""
    spread = blocks[:: -(-len(blocks) // 300)]
    scores = conditions.condition_scores(speech_of(features, spread), model)
    spaces = conditions.plausible_spaces(scores) if spaces is None else spaces
    total = Voiceprint({}, embedding=ear.embedding(blocks) if ear else None)
    for piece in np.array_split(blocks, -(-len(blocks) // PIECE)):
        total += voiceprint(speech_of(features, piece), model, spaces, keep_frames)
    return Speaker(blocks, scores * len(blocks), total)
