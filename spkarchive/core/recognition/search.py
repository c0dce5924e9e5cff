"""Finds, among the speakers of many shows, those who pass for some people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers
from spkarchive.core.recognition.calibration import MAX_GAIN, name_scores
from spkarchive.core.recognition.confidence import crowd_penalty, log_odds, purity, reliability
from spkarchive.core.recognition.hashing import hamming_similarity, row_similarity
from spkarchive.core.recognition.normalisation import COHORT_SIZE, Comparison, averaging
from spkarchive.core.recognition.speakers import Map, Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint

ROUND = 1024
"""Speakers who are scored for one person at a time, in the order of their Hamming similarity."""
MIN_HITS = 2
"""A round that finds fewer speakers is the last."""
ARCHIVE_COHORT = 320
"""Speakers from all over the archive who may normalise any score."""
SPEAKERS_PER_VOICE = 3
"""The most speakers of one voice in that cohort, so that the presenters do not fill it."""
SHOW_COHORT = 4
"""The speakers of a speaker's own show who may normalise their score."""
MIN_HAMMING_SIMILARITY = 3.0
"""Standard deviations. A less similar speaker of the show would get no weight, so is not read."""
VOICE_WEIGHT = 0.6
"""The most that a speaker's score takes from the other speakers of their voice."""
YOUNG_ARCHIVE = 2048
"""Up to so many speakers the cohort follows every change. Later it is renewed as they double."""
MIN_COHORT_SECONDS = 3.0

_BATCH = 256


class Hits(NamedTuple):
    speakers: np.ndarray
    people: np.ndarray
    scores: np.ndarray
    log_odds: np.ndarray
    purities: np.ndarray
    """Of the speakers, and so the same for all people."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def cohort_generation(speakers: int) -> int:
    """How many of an archive's speakers, from the first on, its cohort is drawn from."""
    return speakers if speakers <= YOUNG_ARCHIVE else 1 << speakers.bit_length() - 1


def cohort_state(speakers: Speakers) -> list[int]:
    """Changes whenever the scores of speakers who were searched before should be made again."""
    if (count := len(speakers.voices)) > YOUNG_ARCHIVE:
        return [cohort_generation(count)]
    return (
        np.c_[speakers.voices, _may_normalise(speakers), speakers.seconds * 100]
        .astype(int)
        .ravel()
        .tolist()
    )


def archive_cohort(speakers: Speakers) -> np.ndarray:
    """The rows of the cohort, spread evenly over the archive."""
    rows = np.flatnonzero(_may_normalise(speakers)[: cohort_generation(len(speakers.voices))])
    if len(rows) <= ARCHIVE_COHORT:
        return rows
    people = speakers.people(rows)
    order = np.lexsort((-speakers.seconds[rows], people))
    rank = np.arange(len(rows)) - np.searchsorted(people[order], people[order])
    rows = np.sort(rows[order[rank < SPEAKERS_PER_VOICE]])
    return rows[np.unique(np.linspace(0, len(rows) - 1, ARCHIVE_COHORT, dtype=int))]


def _may_normalise(speakers: Speakers) -> np.ndarray:
    return speakers.stored & ~speakers.repeated & (speakers.seconds >= MIN_COHORT_SECONDS)


def search(
    people: Sequence[Voiceprint],
    speakers: Speakers,
    rows: np.ndarray,
    backend: Backend,
    exact: bool = False,
    map_: Map = map,
) -> Hits:
    """The speakers in `rows` whose normalised score reaches the back end's threshold.

    Unless the search must be `exact`, sign hashes narrow it where that saves much work.
    """
    rows = rows[speakers.stored[rows]]
    if not (people and len(rows)):
        return Hits.joined([])
    searcher = _Searcher(people, speakers, rows, backend)
    if exact or len(rows) <= 4 * ROUND * len(people):
        return Hits.joined(list(map_(searcher.everybody_in, _batches(rows, ROUND))))
    return Hits.joined(list(map_(searcher.nearest_to, range(len(people)))))


def unnormalised_hits(
    voiceprints: Sequence[Voiceprint], people: PreparedSpeakers, backend: Backend
) -> Hits:
    """Hits by raw score, as in the paper, for units and scorings that have no stored cohort."""
    scores = np.zeros((len(voiceprints), len(people.voiceprints)), np.float32)
    for batch in _batches(np.arange(len(voiceprints)), _BATCH):
        scores[batch] = backend.scores(backend.prepare([voiceprints[i] for i in batch]), people)
    units, names = np.nonzero(scores >= backend.decision.threshold)
    seconds = backend.prepare(voiceprints).seconds[units], people.seconds[names]
    passed = scores[units, names]
    odds = log_odds(passed, backend.decision, *seconds)
    return Hits(units, names, passed, odds, np.ones(len(units)))


def _batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [np.sort(rows[first : first + size]) for first in range(0, len(rows), size)]


@dataclass(frozen=True)
class _Searcher:
    """Goes to each worker once, which then prepares the people and the cohort once."""

    people: Sequence[Voiceprint]
    speakers: Speakers
    rows: np.ndarray
    backend: Backend

    def everybody_in(self, rows: np.ndarray) -> Hits:
        return self._hits(self._models, rows)

    def nearest_to(self, person: int) -> Hits:
        sought, hashes = [self.people[person]], self.speakers.source.hashes
        alike = hamming_similarity(sought, hashes, self.rows, self.backend.model)[0]
        models, parts = self.backend.prepare(sought), []
        for batch in _batches(self.rows[np.argsort(-alike, kind="stable")], ROUND):
            hits = self._hits(models, batch)
            parts.append(hits._replace(people=hits.people + person))
            if len(hits.speakers) < MIN_HITS:
                break
        return Hits.joined(parts)

    def _hits(self, models: PreparedSpeakers, rows: np.ndarray) -> Hits:
        """The hits among `rows`. Only speakers whose raw scores could pass are normalised."""
        batches = _batches(rows, _BATCH)
        best = [self.backend.scores(self._read(batch), models).max(axis=1) for batch in batches]
        rows = np.concatenate(batches)
        batches = _batches(rows[np.concatenate(best) >= self._least(rows)], _BATCH // 2)
        return Hits.joined([self._normalised(models, batch) for batch in batches])

    def _least(self, rows: np.ndarray) -> np.ndarray:
        """The raw scores below which these speakers cannot pass."""
        return self.backend.decision.threshold + self._penalties[rows] - MAX_GAIN

    def _normalised(self, models: PreparedSpeakers, rows: np.ndarray) -> Hits:
        speakers, decision = self.speakers, self.backend.decision
        wanted = [np.r_[row, self._show_cohort(row)] for row in rows.tolist()]
        more = np.setdiff1d(np.concatenate(wanted), self._cohort_rows)
        pool = np.r_[self._cohort_rows, more]
        pieces = [self._cohort, self._read(more)]
        comparison = self.backend.compare(models, pieces)
        embedded = np.concatenate([piece.embedded for piece in pieces])
        order, found = np.argsort(pool), []
        for own in wanted:
            positions = order[np.searchsorted(pool, own, sorter=order)]
            near = np.flatnonzero(comparison.raw[:, positions[0]] >= self._least(own[0]))
            members = np.union1d(np.arange(len(self._cohort_rows)), positions)
            members, means = self._with_cohort(comparison, pool, members, positions[0])
            scores = name_scores(comparison.only(near, members).against_means(means))
            scores = np.minimum(scores, comparison.raw[near, positions[0]] + MAX_GAIN)
            scores = scores - self._penalties[own[0]]
            odds = log_odds(scores, decision, speakers.seconds[own[0]], models.seconds[near])
            part = comparison.parts[-1 if embedded[positions[0]] else 0]
            pure = purity(means[1:] @ part.cosines[positions[0], members], part.kind.mixed_cosines)
            columns = np.full(len(near), own[0]), near, scores, odds, np.full(len(near), pure)
            found.append(Hits(*(column[scores >= decision.threshold] for column in columns)))
        return Hits.joined(found)

    def _with_cohort(
        self, comparison: Comparison, pool: np.ndarray, members: np.ndarray, tested: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of `members` that score `tested`, and the matrix (people, those) of their means.

        The first person is the tested speaker, with some of the rest of their voice. The others
        are people, the nearest first. `members` and `tested` index the pool.
        """
        people, weights = self.speakers.people(pool[members]), self._weights[pool[members]]
        is_tested = members == tested
        same = people == people[is_tested]
        own = np.where(same & ~is_tested, VOICE_WEIGHT * weights / weights[same].sum(), 0)
        own[is_tested] = 1 - own.sum()
        _, owners = np.unique(people, return_inverse=True)
        cosines = sum(
            own[same] @ part.cosines[members[same]][:, members] for part in comparison.parts
        )
        alike = np.bincount(owners, weights * cosines) / np.bincount(owners, weights)
        alike[owners[is_tested]] = np.inf
        ranks = np.argsort(np.argsort(-alike, kind="stable"))[owners]
        kept = ranks <= COHORT_SIZE
        return members[kept], averaging(ranks[kept], np.where(same, own, weights)[kept])[1]

    def _show_cohort(self, row: int) -> np.ndarray:
        """The other speakers of the row's show who are most like it."""
        speakers = self.speakers
        rows = speakers.in_show(speakers.shows[row])
        rows = rows[self._usable[rows] & (rows != row)]
        alike = row_similarity(speakers.source.hashes, row, rows, self.backend.model)
        nearest = np.argsort(-alike, kind="stable")[:SHOW_COHORT]
        return rows[nearest[alike[nearest] >= MIN_HAMMING_SIMILARITY]]

    def _read(self, rows: np.ndarray) -> PreparedSpeakers:
        return self.backend.prepare(self.speakers.source.voiceprints(rows.tolist()))

    @cached_property
    def _models(self) -> PreparedSpeakers:
        return self.backend.prepare(self.people)

    @cached_property
    def _usable(self) -> np.ndarray:
        return _may_normalise(self.speakers)

    @cached_property
    def _cohort_rows(self) -> np.ndarray:
        return archive_cohort(self.speakers)

    @cached_property
    def _cohort(self) -> PreparedSpeakers:
        return self._read(self._cohort_rows)

    @cached_property
    def _weights(self) -> np.ndarray:
        return reliability(np.maximum(self.speakers.seconds, 0.1))

    @cached_property
    def _penalties(self) -> np.ndarray:
        """Each speaker's crowd penalty."""
        appearances = self.speakers.appearances()
        by_voice = crowd_penalty(int(np.count_nonzero(appearances)), appearances)
        return by_voice[np.maximum(self.speakers.voices, NO_VOICE)]
