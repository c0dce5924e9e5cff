"""Finds, among the speakers of many shows, those who pass for some people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers
from spkarchive.core.recognition.confidence import crowd_penalty, log_odds, reliability
from spkarchive.core.recognition.hashing import hamming_similarity, row_similarity
from spkarchive.core.recognition.normalisation import MAX_GAIN, Cohort
from spkarchive.core.recognition.speakers import Map, Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint

ROUND = 1024
"""Speakers who are scored for one person at a time, in the order of their Hamming similarity."""
MIN_HITS = 2
"""A round that finds fewer is the last."""
ARCHIVE_COHORT = 320
"""Speakers from all over the archive who may normalise any score."""
SPEAKERS_PER_VOICE = 3
"""In that cohort, so that the presenters do not fill it."""
SHOW_COHORT = 4
"""The speakers of a speaker's own show who may normalise their score."""
MIN_HAMMING_SIMILARITY = 3.0
"""Standard deviations. A less similar speaker of the show would get no weight, so is not read."""
VOICE_WEIGHT = 0.5
"""The most that a speaker's score takes from the other speakers of their voice."""
SUPERVECTOR_LOSS = 0.03
"""Given back, since similar strangers explain this much of a true score even on a clean channel."""
YOUNG_ARCHIVE = 2048
"""Up to so many speakers the cohort follows every change. Later it is renewed as they double."""
MIN_COHORT_SECONDS = 3.0

_BATCH = 256


class Hits(NamedTuple):
    speakers: np.ndarray
    people: np.ndarray
    scores: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0)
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
    """Rows, spread evenly over the archive."""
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
    """As in the paper, for units and scorings that an archive keeps no cohort of."""
    scores = np.zeros((len(voiceprints), len(people.voiceprints)), np.float32)
    for batch in _batches(np.arange(len(voiceprints)), _BATCH):
        scores[batch] = backend.scores(backend.prepare([voiceprints[i] for i in batch]), people)
    units, names = np.nonzero(scores >= backend.decision.threshold)
    seconds = backend.prepare(voiceprints).seconds[units], people.seconds[names]
    passed = scores[units, names]
    return Hits(units, names, passed, log_odds(passed, backend.decision, *seconds))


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
        """Only the speakers whose raw scores could pass are read again, with their shows'."""
        least = self.backend.decision.threshold - MAX_GAIN
        passed = np.concatenate(
            [
                batch[self.backend.scores(self._read(batch), models).max(axis=1) >= least]
                for batch in _batches(rows, _BATCH)
            ]
        )
        batches = _batches(passed, _BATCH // 2)
        return Hits.joined([self._normalised(models, batch) for batch in batches])

    def _normalised(self, models: PreparedSpeakers, rows: np.ndarray) -> Hits:
        speakers, decision = self.speakers, self.backend.decision
        wanted = [np.r_[row, self._show_cohort(row)] for row in rows.tolist()]
        more = np.setdiff1d(np.concatenate(wanted), self._cohort_rows)
        pool = np.r_[self._cohort_rows, more]
        comparison = self.backend.compare(models, [self._cohort, self._read(more)])
        people, shows, order = speakers.people(pool), speakers.shows[pool], np.argsort(pool)
        weights, found = reliability(speakers.seconds[pool]), [np.zeros((0, 3))]
        supervectors = comparison.parts[0].weights
        for own in wanted:
            positions = order[np.searchsorted(pool, own, sorter=order)]
            tested, members = positions[0], np.union1d(range(len(self._cohort_rows)), positions)
            members = members.astype(int)
            same = members[(people[members] == people[tested]) & (members != tested)]
            share = VOICE_WEIGHT * weights[same].sum() / (weights[same].sum() + weights[tested])
            mix = np.r_[1 - share, share * weights[same] / weights[same].sum()]
            raw = comparison.raw[:, tested]
            if len(near := np.flatnonzero(raw >= decision.threshold - MAX_GAIN)):
                cohort = Cohort(comparison, near, members, people, shows)
                mixed = cohort.scores(np.r_[tested, same], people[tested]) @ mix
                mixed += SUPERVECTOR_LOSS * comparison.normalise * supervectors[near, tested]
                capped = np.minimum(mixed, raw[near] + MAX_GAIN)
                found.append(np.c_[np.full(len(near), own[0]), near, capped])
        hit, model_of, scores = np.vstack(found).T
        hit, model_of = hit.astype(int), model_of.astype(int)
        scores -= self._penalties[np.maximum(speakers.voices[hit], NO_VOICE)]
        odds = log_odds(scores, decision, speakers.seconds[hit], models.seconds[model_of])
        return Hits(*(c[scores >= decision.threshold] for c in (hit, model_of, scores, odds)))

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
    def _penalties(self) -> np.ndarray:
        """By voice."""
        appearances = self.speakers.appearances()
        return crowd_penalty(int(np.count_nonzero(appearances)), appearances)
