"""The neural scorer: the cosine between two people's mean embeddings, less their channels."""

from collections.abc import Sequence

import numpy as np

from spkarchive.models.compensation import Compensation
from spkarchive.recognition.scorer import Scorer
from spkarchive.recognition.space import unit
from spkarchive.recognition.voiceprint import Voiceprint


class NeuralScorer(Scorer):
    def __init__(self, compensation: Compensation | None) -> None:
        self._compensation = compensation

    def share(self, voiceprint: Voiceprint) -> float:
        return float(voiceprint.is_heard)

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        vectors = np.array([voiceprint.embedding for voiceprint in voiceprints], np.float32)
        return unit(vectors @ self._compensation.matrix if self._compensation else vectors)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return self.models(voiceprints)
