"""A voiceprint: one person's Baum-Welch statistics and embedding."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.features.warping import speaker_features
from spkarchive.core.models.classes import COMMON, band_of
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Statistics

PLENTY_FRAMES = 15 * FRAME_RATE
"""From this many frames on, only every other one is used, since their windows overlap."""


class MinSeconds(NamedTuple):
    """The least speech that a voiceprint needs."""

    to_join_a_voice: float
    to_start_a_voice: float
    to_enrol: float


def min_seconds(model: Model) -> MinSeconds:
    """An embedding needs far less speech than a supervector."""
    return MinSeconds(2.5, 5.0, 4.0) if model.network else MinSeconds(5.0, 10.0, 10.0)


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """Voiceprints add: the sum stands for all the speech of both."""

    statistics: Mapping[int, Statistics]
    """By index into `SPACES`. All of the speech is in the common space."""
    frames: Mapping[int, tuple[np.ndarray, ...]] = field(default_factory=dict)
    """The warped frames behind the statistics, where they are to be scored one by one."""
    embedding: np.ndarray | None = None
    """The sum of the embedded excerpts' unit vectors, each times its seconds."""

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        embedded = [v.embedding for v in (self, other) if v.embedding is not None]
        return Voiceprint(
            _sum(self.statistics, other.statistics),
            _sum(self.frames, other.frames),
            sum(embedded[1:], embedded[0]) if embedded else None,
        )

    def seconds(self, space: int = COMMON) -> float:
        return self._seconds.get(space, 0.0)

    @cached_property
    def _seconds(self) -> dict[int, float]:
        return {s: float(found.counts.sum()) / FRAME_RATE for s, found in self.statistics.items()}

    @property
    def has_embedding(self) -> bool:
        """Whether any of the speech was embedded."""
        return self.embedding is not None and bool(self.embedding.any())

    def main_space(self) -> int:
        """The gender and band that most of the speech is in."""
        return max(range(COMMON), key=self.seconds)


def voiceprint(
    features: np.ndarray,
    model: Model,
    spaces: Iterable[int],
    keep_frames: bool = False,
    stride: int | None = None,
) -> Voiceprint:
    """The voiceprint of speech (frames, bands, values), in `spaces` and in the common space.

    Only one frame in `stride` is read; by default every other one, if there are plenty.
    """
    wanted = sorted({*spaces, COMMON})
    stride = stride or (1 if keep_frames or len(features) < PLENTY_FRAMES else 2)
    warped = {
        b: speaker_features(features[:, b], stride, model.parameters)
        for b in set(map(band_of, wanted))
    }
    statistics = {s: model.ubms[s].statistics(warped[band_of(s)], stride) for s in wanted}
    kept = wanted if keep_frames else [COMMON] if model.parameters.cmllr_weight else []
    return Voiceprint(statistics, {s: (warped[band_of(s)].astype(np.float16),) for s in kept})


def _sum(a: Mapping, b: Mapping) -> dict:
    return {**a, **b, **{space: a[space] + b[space] for space in a.keys() & b.keys()}}
