"""Turns that were found elsewhere. Their edges stay as they are."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.segmentation import NOBODY, Segmentation
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import renumbered
from spkarchive.core.features.frames import BLOCK, FRAME_RATE, block_spans
from spkarchive.core.models.classes import SILENCE
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.turns import Turns
from spkarchive.errors import UserError

MOST_OVERLAP = 20
"""The segments of a show may add up to this many times its length."""

_TOGETHER = 500  # segments that BIC clusters at a time, which keeps its time linear


class GivenTurns(NamedTuple):
    turns: Turns
    keep_speakers: bool
    """If not, the turns are only segments, to be clustered."""

    def fitted(self, frames: int, is_partial: bool) -> Turns:
        """The turns within a show of so many frames, with speakers numbered without gaps."""
        last = self.turns.start.max(initial=0)
        if last > frames + FRAME_RATE and not is_partial:
            raise UserError(
                f"one of its segments starts at {last / FRAME_RATE:.1f} s, but the audio ends at "
                f"{frames / FRAME_RATE:.1f} s; are they of another recording, or not in seconds?"
            )
        turns = self.turns[(self.turns.start < frames) & (frames >= BLOCK)].renumbered()
        turns = replace(turns, end=np.minimum(turns.end, frames))
        if (total := np.sum(turns.end - turns.start)) > MOST_OVERLAP * frames:
            raise UserError(
                f"its segments add up to {total / FRAME_RATE:,.0f} s, more than {MOST_OVERLAP} "
                "times its length; are their ends given as durations?"
            )
        return turns


@dataclass(frozen=True)
class GroupedSegments(Segmentation):
    """Given segments in groups. The segments become the turns, with their own edges."""

    segments: np.ndarray
    """(segments, 2): start and end frames."""
    groups: np.ndarray

    @classmethod
    def of(cls, segments: np.ndarray, groups: np.ndarray, blocks: int) -> Self:
        painted = painted_blocks(block_spans(segments, blocks), groups, blocks)
        return cls(painted, np.full(blocks, SILENCE, np.int8), segments, groups)

    def turns(self, owners: np.ndarray) -> Turns:
        """Each group goes to the speaker who has most of its blocks."""
        spans = block_spans(self.segments, len(self.speakers))
        speakers = np.zeros(len(spans), np.int32)
        for rows in filter(len, rows_by_label(self.groups)):
            blocks = np.concatenate([np.arange(*span) for span in spans[rows]])
            speakers[rows] = np.bincount(owners[self.speakers[blocks]]).argmax()
        return Turns.from_spans(self.segments, speakers)


@dataclass(frozen=True)
class GivenSegmenter:
    """A `Segmenter` that groups given segments by BIC."""

    segments: np.ndarray
    """(segments, 2): start and end frames, in order. There is at least one."""

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation:
        count, groups = len(features) // BLOCK, np.zeros(0, np.int32)
        spans = block_spans(self.segments, count)
        for some in np.array_split(spans, -(-len(spans) // _TOGETHER)):
            moments = np.array([_moments(features[a * BLOCK : b * BLOCK]) for a, b in some])
            owners = bic.cluster(moments, model.parameters.cluster_penalty, options.fewest)
            groups = np.append(groups, renumbered(owners) + groups.max(initial=-1) + 1)
        return GroupedSegments.of(self.segments, groups, count)


def painted_blocks(spans: np.ndarray, labels: np.ndarray, blocks: int) -> np.ndarray:
    """Each block's label, from 0 without gaps, or NOBODY. Of two spans, the shorter one shows."""
    painted = np.full(blocks, NOBODY, np.int32)
    for row in np.argsort(spans[:, 0] - spans[:, 1], kind="stable"):
        painted[slice(*spans[row])] = labels[row]
    painted[painted != NOBODY] = renumbered(painted[painted != NOBODY])
    return painted


def _moments(features: np.ndarray) -> np.ndarray:
    blocks = np.arange(len(features) // BLOCK)
    return bic.block_moments(features.astype(np.float32), blocks).sum(axis=0, dtype=float)
