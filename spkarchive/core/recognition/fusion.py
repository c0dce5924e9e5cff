"""Score-level fusion: the weighted mean of the scorers that apply to a pair of speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import TELEPHONE
from spkarchive.core.models.classes import COMMON, SPACES, band_of
from spkarchive.core.models.model import Model
from spkarchive.core.options import Scoring
from spkarchive.core.recognition.extra_scorers import extra_scorers
from spkarchive.core.recognition.gmm import FramesScorer, StatisticsScorer
from spkarchive.core.recognition.scorer import EmbeddingScorer, Scorer, Space
from spkarchive.core.recognition.svm import SvmScorer
from spkarchive.core.recognition.voiceprint import Voiceprint

COMMON_WEIGHT = 0.6
"""The common space's weight, beside 1 for the space of the speakers' own gender and band."""
TELEPHONE_BIAS = 0.1
"""Taken off scores in a telephone space, where one line makes all callers somewhat alike."""
NETWORK_SHARE = 0.75
"""The embeddings' share of the score between two speakers of one gender and band."""
NETWORK_BIAS = 0.25
"""Taken off the embeddings' cosines, so that they suit the other scores' threshold."""


class Term(NamedTuple):
    scorer: Scorer
    weight: float
    bias: float = 0.0


@dataclass(frozen=True)
class ScorerInputs:
    """Models or tests of some speakers. A scorer's row is zero where it does not apply."""

    shares: np.ndarray
    """(terms, speakers)"""
    rows: dict[int, np.ndarray]
    """By term, for the terms that apply to any of the speakers."""

    def __setitem__(self, speaker: int, one: "ScorerInputs") -> None:
        self.shares[:, speaker] = one.shares[:, 0]
        for term, rows in one.rows.items():
            self.rows[term][speaker] = rows[0]


class Fusion:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [term for term in terms if term.weight > 0]

    def models(self, voiceprints: Sequence[Voiceprint]) -> ScorerInputs:
        return self._prepare(voiceprints, lambda scorer: scorer.models)

    def tests(self, voiceprints: Sequence[Voiceprint]) -> ScorerInputs:
        return self._prepare(voiceprints, lambda scorer: scorer.tests)

    def score(self, models: ScorerInputs, tests: ScorerInputs) -> np.ndarray:
        """(models, tests)"""
        return self.weighted_score(models, tests)[0]

    def weighted_score(
        self, models: ScorerInputs, tests: ScorerInputs
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the summed weight of the scorers behind each."""
        total = np.zeros((models.shares.shape[1], tests.shares.shape[1]), np.float32)
        weights = np.full_like(total, 1e-12)
        for index in sorted(models.rows.keys() & tests.rows.keys()):
            scorer, weight, bias = self.terms[index]
            here = np.outer(weight * models.shares[index], tests.shares[index])
            total += here * (scorer.score(models.rows[index], tests.rows[index]) - bias)
            weights += here
        return total / weights, weights

    def all_pairs(
        self, voiceprints: Sequence[Voiceprint], for_svms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `weighted_score`, of some speakers on each other: the mean of both directions.

        The scores `for_svms` stand in for the SVMs, which would have to be trained for everybody.
        """
        shares = self._shares(voiceprints)
        weighted = shares.T * np.array([term.weight for term in self.terms], np.float32)
        total, weights = np.zeros_like(for_svms), weighted @ shares + np.float32(1e-12)
        for index, (scorer, _, bias) in enumerate(self.terms):
            if not isinstance(scorer, SvmScorer) and len(rows := np.flatnonzero(shares[index])):
                scored, pairs = [voiceprints[row] for row in rows.tolist()], np.ix_(rows, rows)
                scores = scorer.score(scorer.models(scored), scorer.tests(scored)) - bias
                here = np.outer(weighted[rows, index], shares[index, rows])
                total[pairs] += here * (scores - for_svms[pairs])
        return for_svms + (total + total.T) / (2 * weights), weights

    def _shares(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        return np.array([[t.scorer.share(v) for v in voiceprints] for t in self.terms], "f4")

    def _prepare(self, voiceprints: Sequence[Voiceprint], step: Callable) -> ScorerInputs:
        shares, rows = self._shares(voiceprints), {}
        for index, term in enumerate(self.terms):
            scored = np.flatnonzero(shares[index]).tolist()
            if scored:
                found = step(term.scorer)([voiceprints[i] for i in scored])
                rows[index] = np.zeros((len(voiceprints), *found.shape[1:]), found.dtype)
                rows[index][scored] = found
        return ScorerInputs(shares, rows)


def fuse(model: Model, svm_weight: float, scoring: Scoring = "statistics") -> Fusion:
    """The GMM and SVM scorers of every space of the model, and its network if it has one."""
    terms = []
    for space, scorers in enumerate(_scorers(model)):
        weight = COMMON_WEIGHT if space == COMMON else 1
        bias = TELEPHONE_BIAS * (space != COMMON and band_of(space) == TELEPHONE)
        terms.append(Term(scorers[scoring], weight * (1 - svm_weight), bias))
        terms.append(Term(scorers["svm"], weight * svm_weight, bias))
    if model.network:
        weight = (1 + COMMON_WEIGHT) * NETWORK_SHARE / (1 - NETWORK_SHARE)
        fitting = model.tuning.compensate and model.knows_network
        scorer = EmbeddingScorer(model.compensation if fitting else None)
        if model.parameters.last_stage == "embedding":  # The others score speakers without one.
            terms = [term._replace(weight=term.weight * 1e-4) for term in terms]
        terms.append(Term(scorer, weight, NETWORK_BIAS))
    if not (model.parameters.cmllr_weight or model.parameters.scorer_plug):
        return Fusion(terms)
    built_in = (1 + COMMON_WEIGHT) / (1 - NETWORK_SHARE * bool(model.network))
    return Fusion([*terms, *(Term(s, built_in * weight) for s, weight in extra_scorers(model))])


@lru_cache(maxsize=2)
def _scorers(model: Model) -> list[dict[str, Scorer]]:
    """Kept, since they hold what is computed once from the impostors."""
    z_norm = model.tuning.normalise if model.parameters.z_norm is None else model.parameters.z_norm
    spaces = (
        Space(
            index,
            model.ubms[index],
            model.impostors[index],
            model.tuning.compensate,
            model.parameters,
        )
        for index in range(len(SPACES))
    )
    return [
        {
            "statistics": StatisticsScorer(space, z_norm),
            "frames": FramesScorer(space),
            "svm": SvmScorer(space),
        }
        for space in spaces
    ]
