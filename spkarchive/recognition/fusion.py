"""Score-level fusion: a weighted mean over the scorers that can judge both speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spkarchive.features.frames import TELEPHONE
from spkarchive.models.bundle import Model
from spkarchive.models.classes import COMMON, SPACES, band_of
from spkarchive.recognition.gmm import FramesScorer, StatisticsScorer
from spkarchive.recognition.neural import NeuralScorer
from spkarchive.recognition.scorer import Scorer
from spkarchive.recognition.space import Space
from spkarchive.recognition.svm import SvmScorer
from spkarchive.recognition.voiceprint import Voiceprint
from spkarchive.settings.diarizer import Scoring

COMMON_WEIGHT = 0.6
"""Of the common space, beside 1 for the space of the speakers' own gender and band."""
TELEPHONE_HANDICAP = 0.1
"""Taken off scores in a telephone space, where one line makes all callers somewhat alike."""
NETWORK_SHARE = 0.75
"""Of the score between two speakers of one gender and band."""
NETWORK_HANDICAP = 0.25
"""Taken off its cosines, so that they suit about the same threshold as the other scores."""


class Term(NamedTuple):
    scorer: Scorer
    weight: float
    handicap: float = 0.0


@dataclass(frozen=True)
class Prepared:
    """Models or tests of some speakers. A scorer's row is zero where it cannot judge."""

    shares: np.ndarray
    """(terms, speakers)"""
    rows: dict[int, np.ndarray]
    """By term, for the terms that can judge any of the speakers."""

    def __setitem__(self, speaker: int, one: "Prepared") -> None:
        self.shares[:, speaker] = one.shares[:, 0]
        for term, rows in one.rows.items():
            self.rows[term][speaker] = rows[0]


class Fusion:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [term for term in terms if term.weight > 0]

    def models(self, voiceprints: Sequence[Voiceprint]) -> Prepared:
        return self._prepare(voiceprints, lambda scorer: scorer.models)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> Prepared:
        return self._prepare(voiceprints, lambda scorer: scorer.tests)

    def score(self, models: Prepared, tests: Prepared) -> np.ndarray:
        """(models, tests)"""
        total = np.zeros((models.shares.shape[1], tests.shares.shape[1]), np.float32)
        weights = np.full_like(total, 1e-12)
        for index in sorted(models.rows.keys() & tests.rows.keys()):
            scorer, weight, handicap = self.terms[index]
            here = np.outer(weight * models.shares[index], tests.shares[index])
            total += here * (scorer.score(models.rows[index], tests.rows[index]) - handicap)
            weights += here
        return total / weights

    def _prepare(self, voiceprints: Sequence[Voiceprint], step: Callable) -> Prepared:
        shares = np.array([[t.scorer.share(v) for v in voiceprints] for t in self.terms], "f4")
        rows = {}
        for index, term in enumerate(self.terms):
            judged = np.flatnonzero(shares[index]).tolist()
            if judged:
                found = step(term.scorer)([voiceprints[i] for i in judged])
                rows[index] = np.zeros((len(voiceprints), *found.shape[1:]), found.dtype)
                rows[index][judged] = found
        return Prepared(shares, rows)


def fuse(model: Model, svm_weight: float, scoring: Scoring = "statistics") -> Fusion:
    """The GMM and SVM scorers of every space of the model, and its network if it has one."""
    terms = []
    for space, scorers in enumerate(_scorers(model)):
        weight = COMMON_WEIGHT if space == COMMON else 1
        handicap = TELEPHONE_HANDICAP * (space != COMMON and band_of(space) == TELEPHONE)
        terms.append(Term(scorers[scoring], weight * (1 - svm_weight), handicap))
        terms.append(Term(scorers["svm"], weight * svm_weight, handicap))
    if model.network:
        weight = (1 + COMMON_WEIGHT) * NETWORK_SHARE / (1 - NETWORK_SHARE)
        fitting = model.tuning.compensate and model.knows_network
        scorer = NeuralScorer(model.compensation if fitting else None)
        terms.append(Term(scorer, weight, NETWORK_HANDICAP))
    return Fusion(terms)


@lru_cache(maxsize=2)
def _scorers(model: Model) -> list[dict[str, Scorer]]:
    """Kept, since they hold what is computed once from the impostors."""
    spaces = (
        Space(index, model.ubms[index], model.impostors[index], model.tuning.compensate)
        for index in range(len(SPACES))
    )
    return [
        {
            "statistics": StatisticsScorer(space, model.tuning.normalise),
            "frames": FramesScorer(space),
            "svm": SvmScorer(space),
        }
        for space in spaces
    ]
