"""Finds, among the speakers of many shows, those who match some people."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.models.model import Model
from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers
from spkarchive.core.recognition.hashing import (
    NO_SPACE,
    SignHashes,
    hamming_similarity,
    sign_hashes,
)
from spkarchive.core.recognition.normalisation import (
    MAX_OFFSET,
    archive_cohort,
    cohort_offset,
    show_cohort,
)
from spkarchive.core.recognition.voiceprint import Voiceprint

ROUND = 1024
"""Speakers who are scored for one person at a time, in the order of their sketches' likeness."""
FEWEST_HITS = 2
"""A round that finds fewer is the last."""

_BATCH = 256


@dataclass(frozen=True)
class Speakers:
    """A row each, in the order of their shows. Linking fills in `voices` and `confidences`."""

    shows: np.ndarray
    seconds: np.ndarray
    voices: np.ndarray
    confidences: np.ndarray
    hashes: SignHashes
    voiceprints: Callable[[Sequence[int]], list[Voiceprint]]
    """Reads those of some rows."""

    @classmethod
    def of(cls, shows: Sequence[Sequence[Voiceprint]], model: Model) -> Self:
        """Speakers who are all in memory, and not yet linked."""
        voiceprints = [voiceprint for show in shows for voiceprint in show]
        return cls(
            shows=np.repeat(np.arange(len(shows)), [len(show) for show in shows]),
            seconds=np.array([voiceprint.seconds() for voiceprint in voiceprints]),
            voices=np.full(len(voiceprints), NO_VOICE),
            confidences=np.zeros(len(voiceprints)),
            hashes=sign_hashes(voiceprints, model),
            voiceprints=lambda rows: [voiceprints[row] for row in rows],
        )

    def in_show(self, show: int) -> np.ndarray:
        return np.arange(*self.shows.searchsorted(np.array([show, show + 1], self.shows.dtype)))

    def show_cohort(self, row: int) -> np.ndarray:
        """The witnesses that a speaker's own show gives."""
        rows, spaces = self.in_show(self.shows[row]), self.hashes.spaces
        return show_cohort(rows[spaces[rows] == spaces[row]], self.seconds)


class Hits(NamedTuple):
    speakers: np.ndarray
    people: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    @classmethod
    def passing(cls, scores: np.ndarray, threshold: float) -> Self:
        """Of scores (speakers, people)."""
        speakers, people = np.nonzero(scores >= threshold)
        return cls(speakers, people, scores[speakers, people])


def scores_of(
    voiceprints: Sequence[Voiceprint], people: PreparedSpeakers, backend: Backend
) -> np.ndarray:
    """(voiceprints, people), in batches that stay small in memory."""
    parts = [
        backend.scores(backend.prepare(voiceprints[first : first + _BATCH]), people)
        for first in range(0, len(voiceprints), _BATCH)
    ]
    return np.vstack([np.zeros((0, len(people.voiceprints)), np.float32), *parts])


def search(
    people: Sequence[Voiceprint],
    speakers: Speakers,
    rows: np.ndarray,
    model: Model,
    backend: Backend,
) -> Hits:
    """Among the speakers in `rows`. All are scored, unless sketches make it much less work."""
    rows = rows[speakers.hashes.spaces[rows] != NO_SPACE]
    if not (people and len(rows)):
        return Hits.joined([])
    if len(rows) <= 4 * ROUND * len(people):
        rescorer = _Rescorer(people, speakers, backend)
        return Hits.joined([rescorer.hits(batch) for batch in _rounds(rows)])
    parts = []
    for number, person in enumerate(people):
        rescorer = _Rescorer([person], speakers, backend)
        alike = hamming_similarity([person], speakers.hashes, rows, model)[0]
        for batch in _rounds(rows[np.argsort(-alike, kind="stable")]):
            hits = rescorer.hits(batch)
            parts.append(hits._replace(people=hits.people + number))
            if len(hits.speakers) < FEWEST_HITS:
                break
    return Hits.joined(parts)


def _rounds(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (np.sort(rows[first : first + ROUND]) for first in range(0, len(rows), ROUND))


class _Rescorer:
    """Scores speakers against some people, less the lift that shows or the archive bear out."""

    def __init__(self, people: Sequence[Voiceprint], speakers: Speakers, backend: Backend) -> None:
        self._people, self._speakers, self._backend = backend.prepare(people), speakers, backend
        spaces = speakers.hashes.spaces
        linked = np.flatnonzero((speakers.voices > NO_VOICE) & (spaces != NO_SPACE))
        self._offsets = {
            space: cohort_offset(self._scores(cohort_rows))
            for space, cohort_rows in archive_cohort(linked, speakers.voices, spaces).items()
        }

    def hits(self, rows: np.ndarray) -> Hits:
        """`rows` are in rising order."""
        speakers, threshold = self._speakers, self._backend.decision.threshold
        raw, spaces = self._scores(rows), speakers.hashes.spaces
        offsets = np.zeros_like(raw)
        for space, level in self._offsets.items():
            offsets[spaces[rows] == space] = level
        # Only where the show's own lift could overturn a match is it worth reading more speakers.
        doubtful = np.flatnonzero(
            ((raw - offsets >= threshold) & (raw - MAX_OFFSET < threshold)).any(axis=1)
        )
        show_cohort = [speakers.show_cohort(row) for row in rows[doubtful].tolist()]
        unread = np.setdiff1d(np.concatenate([rows, *show_cohort]), rows)
        known = np.r_[rows, unread]
        order, scores = np.argsort(known), np.vstack([raw, self._scores(unread)])
        for place, cohort_rows in zip(doubtful, show_cohort, strict=True):
            in_show = cohort_offset(
                scores[order[np.searchsorted(known, cohort_rows, sorter=order)]]
            )
            offsets[place] = np.maximum(offsets[place], in_show)
        hits = Hits.passing(raw - offsets, threshold)
        return hits._replace(speakers=rows[hits.speakers])

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        batches = (
            self._speakers.voiceprints(batch.tolist())
            for batch in np.array_split(rows, 1 + len(rows) // ROUND)
        )
        return np.vstack([scores_of(batch, self._people, self._backend) for batch in batches])
