"""The GSV-SVM scorer: a linear SVM between one speaker's supervector and the impostors'."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.recognition.impostor_svms import ImpostorSvms, reliability
from spkarchive.core.recognition.scorer import SpaceScorer
from spkarchive.core.recognition.voiceprint import Voiceprint


class SvmScorer(SpaceScorer):
    """The score is the decision value plus 1, so that the impostors' margin lies at 0.

    Little speech gives a noisy supervector, which points away from every model. Dividing by
    its reliability lets one threshold serve short and long speakers.
    """

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        statistics = self.statistics(voiceprints)
        return self._svms.planes(self.space.directions(statistics)) / _reliability(statistics)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        statistics = self.statistics(voiceprints)
        ones = np.ones((len(voiceprints), 1), np.float32)
        return np.hstack([self.space.directions(statistics), ones]) / _reliability(statistics)

    @cached_property
    def _svms(self) -> ImpostorSvms:
        return ImpostorSvms(self.space.impostor_directions, self.space.parameters)


def _reliability(statistics: Statistics) -> np.ndarray:
    return reliability(statistics.counts.sum(axis=1, keepdims=True) / FRAME_RATE)
