"""Scores between people heard in different recordings, and what follows from a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from spkarchive.models.bundle import Model
from spkarchive.models.classes import band_of
from spkarchive.recognition.fusion import Fusion, Prepared, fuse
from spkarchive.recognition.voiceprint import Voiceprint
from spkarchive.recognition.voices import SUREST, UNNAMED
from spkarchive.settings.diarizer import Scoring
from spkarchive.settings.tuning import Calibrated

Task = Literal["tracking", "linking"]
OTHER_BAND = 0.06
"""Added between studio and telephone speech, which score lower for the same person."""


@dataclass(frozen=True)
class Side:
    """Some people, ready to be compared any number of times. Only what is used is computed."""

    fusion: Fusion
    voiceprints: Sequence[Voiceprint]

    @cached_property
    def models(self) -> Prepared:
        return self.fusion.models(self.voiceprints)

    @cached_property
    def tests(self) -> Prepared:
        return self.fusion.tests(self.voiceprints)

    @cached_property
    def bands(self) -> np.ndarray:
        """The band that most of each one's speech was heard in."""
        return np.array([band_of(voiceprint.main_space()) for voiceprint in self.voiceprints])

    @cached_property
    def heard(self) -> np.ndarray:
        return np.array([voiceprint.is_heard for voiceprint in self.voiceprints], bool)


class Judge:
    """The fusion and the decision of one task. `decision` replaces the model's, for tuning."""

    def __init__(
        self,
        model: Model,
        task: Task = "tracking",
        method: str | None = None,
        scoring: Scoring = "statistics",
        decision: Calibrated | None = None,
    ) -> None:
        self.method = method or getattr(model.tuning, f"{task}_method")
        key = f"{self.method}/{scoring}"
        tuned, plain = (getattr(tuning, task)[key] for tuning in (model.tuning, model.plain_tuning))
        self.decision: Calibrated = decision or tuned
        self._fusion = fuse(model, self.decision.svm_weight, scoring)
        self._bonus = np.float32(OTHER_BAND * (scoring == "statistics"))
        # Two people are held to the threshold without a network unless it has heard them both.
        self._unheard = np.float32(plain.threshold - tuned.threshold)

    def prepare(self, voiceprints: Sequence[Voiceprint]) -> Side:
        return Side(self._fusion, voiceprints)

    def scores(self, speakers: Side, known: Side) -> np.ndarray:
        """(speakers, known people): each speaker's speech under each known person's model."""
        scores = self._fusion.score(known.models, speakers.tests).T
        if self._unheard:
            scores = scores - self._unheard * ~np.outer(speakers.heard, known.heard)
        return scores + self._bonus * (speakers.bands[:, None] != known.bands)


def confidence(scores: np.ndarray, decision: Calibrated) -> np.ndarray:
    """The probability that a best match with this score is the right person."""
    return np.minimum((1 + np.tanh(decision.slope * (scores - decision.even) / 2)) / 2, SUREST)


def best_names(scores: np.ndarray, decision: Calibrated) -> tuple[np.ndarray, np.ndarray]:
    """Of scores (speakers, names): each speaker's name or UNNAMED, and the best score."""
    best = scores.max(axis=1, initial=-np.inf)
    names = scores.argmax(axis=1) if scores.size else 0
    return np.where(best >= decision.threshold, names, UNNAMED), best
