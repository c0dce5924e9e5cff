"""The scorers that are fused only when a parameter asks for them: CMLLR-SVM, and a user's own."""

from collections.abc import Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.cmllr import cmllr_vector
from spkarchive.core.models.model import Model
from spkarchive.core.plugs import load_plug, running
from spkarchive.core.recognition.impostor_svms import ImpostorSvms, reliability
from spkarchive.core.recognition.scorer import Scorer, unit
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError


class CmllrScorer(Scorer):
    """A linear SVM between a speaker's CMLLR transform and the impostors'.

    The transforms are of the common UBM, and each coefficient is standardised over the impostors.
    A voiceprint without frames, as an archive stores it, is left to the other scorers.
    """

    def __init__(self, model: Model) -> None:
        impostors = np.asarray(model.cmllr_impostors, np.float32)
        self._ubm = model.ubms[COMMON]
        self._mean, self._deviation = impostors.mean(axis=0), impostors.std(axis=0) + 1e-6
        self._svms = ImpostorSvms(self._standardised(impostors), model.parameters)
        self._transforms: WeakKeyDictionary[Voiceprint, np.ndarray] = WeakKeyDictionary()

    def share(self, voiceprint: Voiceprint) -> float:
        return float(COMMON in voiceprint.frames)

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return self._svms.planes(self._vectors(voiceprints)) / self._reliability(voiceprints)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        vectors = np.pad(self._vectors(voiceprints), ((0, 0), (0, 1)), constant_values=1)
        return vectors / self._reliability(voiceprints)

    def _vectors(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        for voiceprint in voiceprints:
            if voiceprint not in self._transforms:
                frames = np.concatenate(voiceprint.frames[COMMON])
                self._transforms[voiceprint] = cmllr_vector(self._ubm, frames)
        return self._standardised(np.array([self._transforms[v] for v in voiceprints]))

    def _standardised(self, transforms: np.ndarray) -> np.ndarray:
        return unit((transforms - self._mean) / self._deviation)

    @staticmethod
    def _reliability(voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return reliability(np.array([[v.seconds()] for v in voiceprints], np.float32))


class ScorerPlug(Scorer):
    """A user's scorer, whose failures are reported under its name."""

    def __init__(self, name: str, model: Model) -> None:
        make = load_plug(name, "scorer_plug")
        with running(name):
            self._name, self._scorer = name, make(model)
        if not isinstance(self._scorer, Scorer):
            raise UserError(f"{name} must take a model and give a Scorer")

    def share(self, voiceprint: Voiceprint) -> float:
        with running(self._name):
            return float(self._scorer.share(voiceprint))

    def models(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        with running(self._name):
            return np.asarray(self._scorer.models(voiceprints))

    def tests(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        with running(self._name):
            return np.asarray(self._scorer.tests(voiceprints))

    def score(self, models: np.ndarray, tests: np.ndarray) -> np.ndarray:
        with running(self._name):
            scores = np.asarray(self._scorer.score(models, tests), np.float32)
        if scores.shape != (len(models), len(tests)) or not np.isfinite(scores).all():
            raise UserError(f"{self._name} must give one finite score for each model and test")
        return scores


@lru_cache(maxsize=2)
def extra_scorers(model: Model) -> list[tuple[Scorer, float]]:
    """Each with its weight, where the built-in scorers together weigh 1."""
    parameters = model.parameters
    shares: list[tuple[Scorer, float]] = []
    if parameters.cmllr_weight:
        shares.append((CmllrScorer(model), parameters.cmllr_weight))
    if parameters.scorer_plug:
        shares.append((ScorerPlug(parameters.scorer_plug, model), parameters.scorer_plug_weight))
    # Even at a share of 1, the built-in scorers judge the pairs that no other can.
    rest = max(1 - sum(share for _, share in shares), 1e-4)
    return [(scorer, share / rest) for scorer, share in shares]
