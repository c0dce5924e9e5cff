"""The scoring back end of linking and tracking: the fused scorers, and a task's decision."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from spkarchive.core.features.frames import TELEPHONE
from spkarchive.core.models.classes import COMMON, band_of
from spkarchive.core.models.model import Calibrated, Model, Tuning
from spkarchive.core.options import Scoring
from spkarchive.core.recognition.fusion import (
    COMMON_WEIGHT,
    Fusion,
    ScorerInputs,
    Term,
    fuse,
)
from spkarchive.core.recognition.impostor_svms import reliability
from spkarchive.core.recognition.normalisation import EMBEDDINGS, SUPERVECTORS, Comparison, Part
from spkarchive.core.recognition.scorer import EmbeddingScorer, SpaceScorer
from spkarchive.core.recognition.voiceprint import Voiceprint, min_seconds

Task = Literal["tracking", "linking"]

CROSS_BAND_BONUS, EMBEDDED_CROSS_BAND_BONUS, TELEPHONE_BONUS = 0.05, 0.09, 0.04
"""Added to the scores of supervectors and of embeddings where one side is by telephone, and to
the former where both are, since one person then scores lower."""
EMBEDDING_BIAS = 0.2
"""Taken off normalised cosines, so that they suit the same threshold as the other scores."""
COSINE_SCALE = 2.4
"""Brings the cosine of two supervectors to the scale of the GMM and SVM scores."""
EMBEDDING_NOISE_SECONDS = 1.0
"""With this much speech, half of an embedding's squared length is noise."""
EMBEDDED_SECONDS = 18.0
"""About the most that is embedded of a speaker."""


@dataclass(frozen=True)
class PreparedSpeakers:
    """Some people, ready to be compared any number of times. Only what is used is computed."""

    backend: "Backend"
    voiceprints: Sequence[Voiceprint]

    @cached_property
    def models(self) -> ScorerInputs:
        return self.backend.statistical.models(self.voiceprints)

    @cached_property
    def tests(self) -> ScorerInputs:
        return self.backend.statistical.tests(self.voiceprints)

    @cached_property
    def seconds(self) -> np.ndarray:
        return np.array([voiceprint.seconds() for voiceprint in self.voiceprints])

    @cached_property
    def spaces(self) -> np.ndarray:
        return np.array([voiceprint.main_space() for voiceprint in self.voiceprints], int)

    @cached_property
    def by_telephone(self) -> np.ndarray:
        return np.array([band_of(space) == TELEPHONE for space in self.spaces.tolist()], bool)

    @cached_property
    def embedded(self) -> np.ndarray:
        has_network = self.backend.embedding is not None
        return np.array([has_network and v.has_embedding for v in self.voiceprints], bool)

    @cached_property
    def embeddings(self) -> np.ndarray:
        """(speakers, size): unit vectors, or zero."""
        network, term = self.backend.model.network, self.backend.embedding
        vectors = np.zeros((len(self.voiceprints), network.size if network else 0), np.float32)
        if term and self.embedded.any():
            rows = np.flatnonzero(self.embedded)
            vectors[rows] = term.scorer.tests([self.voiceprints[row] for row in rows.tolist()])
        return vectors

    @cached_property
    def directions(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By space: the speakers who are in it, and their supervectors as unit vectors."""
        scorers = (term.scorer for term in self.backend.statistical.terms)
        by_space, found = {s.space.index: s for s in scorers if isinstance(s, SpaceScorer)}, {}
        for space, scorer in by_space.items():
            rows = np.flatnonzero(((self.spaces == space) | (space == COMMON)) & (self.seconds > 0))
            if len(rows):
                statistics = scorer.statistics([self.voiceprints[row] for row in rows.tolist()])
                found[space] = rows, scorer.space.whitened(statistics)
        return found

    @cached_property
    def own_cosines(self) -> np.ndarray:
        return _cosines(self, self)


def _cosines(ours: PreparedSpeakers, theirs: PreparedSpeakers) -> np.ndarray:
    """The cosines of supervectors that hold the common space and the speaker's own end to end."""
    total = np.zeros((len(ours.voiceprints), len(theirs.voiceprints)), np.float32)
    for space in ours.directions.keys() & theirs.directions.keys():
        (rows, a), (columns, b) = ours.directions[space], theirs.directions[space]
        total[np.ix_(rows, columns)] += (COMMON_WEIGHT if space == COMMON else 1) * (a @ b.T)
    return total / (1 + COMMON_WEIGHT)


def tuned_decisions(tuning: Tuning, task: Task) -> tuple[str, dict[str, Calibrated]]:
    """A task's default method, and its decisions by "method/scoring"."""
    if task == "linking" and tuning.linking_tuned:
        return tuning.linking_method, tuning.linking
    return tuning.tracking_method, tuning.tracking


class Backend:
    """The fusion and the decision of one task. `decision` replaces the model's, for tuning."""

    def __init__(
        self,
        model: Model,
        task: Task = "tracking",
        method: str | None = None,
        scoring: Scoring = "statistics",
        decision: Calibrated | None = None,
    ) -> None:
        self.model, self.scoring, self.min_seconds = model, scoring, min_seconds(model)
        self.method = method or tuned_decisions(model.tuning, task)[0]
        tuned, plain = (
            tuned_decisions(tuning, task)[1][f"{self.method}/{scoring}"]
            for tuning in (model.tuning, model.plain_tuning)
        )
        self.decision: Calibrated = decision or tuned
        if task == "linking" and (given := model.parameters.linking_threshold) is not None:
            self.decision = self.decision.model_copy(update={"threshold": given})
        # Two people are held to the threshold without a network unless both are embedded.
        self._unembedded_cost = np.float32(plain.threshold - tuned.threshold)

    def at_threshold(self, threshold: float) -> Self:
        """The same back end with another threshold. Confidences stay as they are."""
        other = copy(self)
        other.decision = self.decision.model_copy(update={"threshold": threshold})
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes the scorers from the model, which is less to send."""
        return {k: v for k, v in vars(self).items() if k not in ("statistical", "embedding")}

    @cached_property
    def statistical(self) -> Fusion:
        """All scorers but the embedding's."""
        return Fusion([t for t in self._terms() if not isinstance(t.scorer, EmbeddingScorer)])

    @cached_property
    def embedding(self) -> Term | None:
        return next((t for t in self._terms() if isinstance(t.scorer, EmbeddingScorer)), None)

    def _terms(self) -> list[Term]:
        return fuse(self.model, self.decision.svm_weight, self.scoring).terms

    def prepare(self, voiceprints: Sequence[Voiceprint]) -> PreparedSpeakers:
        return PreparedSpeakers(self, voiceprints)

    def scores(self, speakers: PreparedSpeakers, known: PreparedSpeakers) -> np.ndarray:
        """(speakers, known people): each speaker's raw score under each known person's model."""
        return self._unnormalised(known, speakers).raw.T

    def compare(self, models: PreparedSpeakers, pool: Sequence[PreparedSpeakers]) -> Comparison:
        """`pool` is in pieces, so that one which is used again and again is prepared once."""
        pool = [piece for piece in pool if piece.voiceprints]
        pieces = [self._unnormalised(models, piece) for piece in pool]
        embeddings = np.vstack([piece.embeddings for piece in pool])
        cosines = (
            np.block([[a.own_cosines if a is b else _cosines(a, b) for b in pool] for a in pool]),
            embeddings @ embeddings.T,
        )
        parts = [
            same[0]._replace(
                scores=np.hstack([part.scores for part in same]),
                weights=np.hstack([part.weights for part in same]),
                cosines=among_pool,
            )
            for *same, among_pool in zip(*(p.parts for p in pieces), cosines, strict=False)
        ]
        offsets = np.hstack([piece.offsets for piece in pieces])
        return Comparison(parts, offsets, self.model.parameters.cohort_normalisation)

    def compare_all(self, pool: PreparedSpeakers) -> Comparison:
        """A pool against itself. The supervectors' cosines have the weight of the SVMs."""
        matched, trust = pool.spaces[:, None] == pool.spaces, reliability(pool.seconds.clip(1))
        cosines = pool.own_cosines / np.where(matched, 1, COMMON_WEIGHT / (1 + COMMON_WEIGHT))
        scaled = (COSINE_SCALE * cosines / np.outer(trust, trust)).astype(np.float32)
        scores, weights = self.statistical.all_pairs(pool.voiceprints, scaled)
        supervectors, *embeddings = (fused := self._fused(scores, weights, pool, pool)).parts
        parts = [
            supervectors._replace(cosines=pool.own_cosines),
            *(part._replace(cosines=part.scores) for part in embeddings),
        ]
        return Comparison(parts, fused.offsets, self.model.parameters.cohort_normalisation)

    def _unnormalised(self, models: PreparedSpeakers, tests: PreparedSpeakers) -> Comparison:
        scores, weights = self.statistical.weighted_score(models.models, tests.tests)
        return self._fused(scores, weights, models, tests)

    def _fused(
        self,
        scores: np.ndarray,
        weights: np.ndarray,
        models: PreparedSpeakers,
        tests: PreparedSpeakers,
    ) -> Comparison:
        """Adds the embeddings to the supervectors' `scores`. The parts have no cosines yet."""
        embedded = np.outer(models.embedded, tests.embedded)
        network = embedded * np.float32(self.embedding.weight if self.embedding else 0)
        share, unknown = network / (network + weights), np.zeros(0)
        parts = [Part(scores, 1 - share, unknown, SUPERVECTORS)]
        if self.embedding:
            gain = np.outer(_embedding_gain(models.seconds), _embedding_gain(tests.seconds))
            cosines = models.embeddings @ tests.embeddings.T
            parts.append(Part(cosines, share * gain, unknown, EMBEDDINGS))
        offsets = -EMBEDDING_BIAS * share - self._unembedded_cost * ~embedded
        if self.scoring == "statistics":
            ours, theirs = models.by_telephone[:, None], tests.by_telephone
            across = CROSS_BAND_BONUS * (1 - share) + EMBEDDED_CROSS_BAND_BONUS * share
            offsets += (ours != theirs) * across + (ours & theirs) * (1 - share) * TELEPHONE_BONUS
        return Comparison(parts, offsets)


def _embedding_gain(seconds: np.ndarray) -> np.ndarray:
    """Makes up for the noise that turns the embedding of brief speech away from its person."""
    noise = EMBEDDING_NOISE_SECONDS / np.clip(seconds, 2, EMBEDDED_SECONDS)
    return np.sqrt((1 + noise) / (1 + EMBEDDING_NOISE_SECONDS / EMBEDDED_SECONDS), dtype="f4")
