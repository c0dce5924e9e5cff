"""Gives the speakers of show after show their voices.

Scoring does not depend on which voices the earlier speakers got, so shows can be scored in any
order, on any machine. The decisions are made in order, by agglomerative clustering: a show's
speakers join voices, and those voices may then merge with others.

A voice is compared by the mean score of its speakers. Summing their statistics instead would let
a voice drift towards its channel, and then match every caller on that line.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from spkarchive.core.people import MAX_CONFIDENCE, NO_VOICE
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.calibration import pair_scores
from spkarchive.core.recognition.confidence import (
    confidences,
    crowd_penalty,
    log_odds,
    reliability,
)
from spkarchive.core.recognition.hashing import nearest_rows
from spkarchive.core.recognition.normalisation import COHORT_SIZE, Comparison, averaging
from spkarchive.core.recognition.speakers import Map, Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint

SPEAKERS_PER_TASK = 32
NEIGHBOURS = 8
"""The earlier speakers that are scored for a speaker because their sign hashes are nearest."""
LATEST = 160
"""The earlier speakers that are scored for every show, since they are like it in its sound."""
METHOD_SHARE = 0.6
"""The share of the back end's method in a new speaker's supervector score, beside the cosine."""
CANDIDATES = 5
"""The voices that count as rivals for a speaker."""
SAME_SHOW_COST = 0.15
"""Taken off the score of two people whom the diarizer has kept apart in one show."""


class Scored(NamedTuple):
    """Some speakers of one show, the longest first, and a pool that includes them."""

    rows: np.ndarray
    pool: np.ndarray
    """Rows, in rising order."""
    positions: np.ndarray
    """(pool,): where each is in `comparison`, which the shows of one task share."""
    comparison: Comparison
    """The task's pool against itself."""
    scores: np.ndarray
    """(rows, the task's pool): of the supervectors, by the back end's method."""

    def among(self, chosen: np.ndarray) -> Comparison:
        """Some of the pool against themselves. `chosen` is a mask, and includes all of `rows`."""
        positions, own = self.positions[chosen], self.pool[chosen].searchsorted(self.rows)
        comparison = self.comparison.only(positions, positions)
        scores = comparison.parts[0].scores
        scores[own] += METHOD_SHARE * (self.scores[:, positions] - scores[own])
        scores[:, own] = scores[own].T
        return comparison


class Link(NamedTuple):
    voice: int
    confidence: float
    rival: int = NO_VOICE
    """The voice that is likeliest to be the same person as `voice`."""
    rival_confidence: float = 0.0


@dataclass(frozen=True)
class ShowScorer:
    backend: Backend
    speakers: Speakers
    eligible: np.ndarray
    """Which rows may stand for their voice, once they have one."""
    linked: np.ndarray
    """Which rows had a voice when the run began."""

    def __call__(self, groups: list[np.ndarray]) -> list[Scored]:
        """Scores all groups of rows together, since their pools mostly overlap."""
        source, backend, rows = self.speakers.source, self.backend, np.concatenate(groups)
        voiceprints = source.voiceprints(rows.tolist())
        remaining = iter(voiceprints)
        pools = [self._pool(group, list(islice(remaining, len(group)))) for group in groups]
        pool = np.unique(np.concatenate(pools))
        tests = backend.prepare(source.voiceprints(pool.tolist()))
        comparison = backend.compare_all(tests)
        scores = backend.statistical.score(backend.prepare(voiceprints).models, tests.tests)
        by_group = np.split(scores, np.cumsum([len(group) for group in groups[:-1]], dtype=int))
        return [
            Scored(group, own, pool.searchsorted(own), comparison, its_scores)
            for group, own, its_scores in zip(groups, pools, by_group, strict=True)
        ]

    def _pool(self, rows: np.ndarray, voiceprints: list[Voiceprint]) -> np.ndarray:
        """The rows that some speakers of one show are scored against."""
        speakers = self.speakers
        in_show = speakers.in_show(speakers.shows[rows[0]])
        known = self.eligible & self.linked
        known[: in_show[0]], known[in_show] = self.eligible[: in_show[0]], False
        earlier = np.flatnonzero(known)
        same_show = speakers.longest_first(in_show[self.eligible[in_show]])[:SPEAKERS_PER_TASK]
        chosen = [rows, same_show, earlier[-LATEST:]]
        if len(earlier) > LATEST:
            hashes = speakers.source.hashes
            chosen += nearest_rows(voiceprints, hashes, earlier, NEIGHBOURS, self.backend.model)
        return np.unique(np.concatenate(chosen))


def score_shows(
    speakers: Speakers,
    waiting: np.ndarray,
    backend: Backend,
    trusted: np.ndarray | bool = True,
    map_: Map = map,
) -> Iterator[Scored]:
    """The rows in `waiting`, in order. Only `trusted` speakers may stand for their voice."""
    eligible = speakers.stored & ~speakers.repeated & trusted
    eligible &= speakers.seconds >= backend.min_seconds.to_start_a_voice
    shows = np.split(waiting, np.flatnonzero(np.diff(speakers.shows[waiting])) + 1)
    tasks: list[list[np.ndarray]] = []
    for rows in map(speakers.longest_first, shows):
        for first in range(0, len(rows), SPEAKERS_PER_TASK):
            group = rows[first : first + SPEAKERS_PER_TASK]
            if not tasks or sum(map(len, tasks[-1])) + len(group) > SPEAKERS_PER_TASK:
                tasks.append([])
            tasks[-1].append(group)
    for scored in map_(ShowScorer(backend, speakers, eligible, speakers.voices > NO_VOICE), tasks):
        yield from scored


class _Pairs(NamedTuple):
    """The people of a pool, and their scores with each other."""

    people: np.ndarray
    """As from `Speakers.people`, in rising order."""
    scores: np.ndarray
    """(people, people): -inf for two who may not be joined."""
    log_odds: np.ndarray
    """(people, people): -inf unless the second is another voice, with speech in another show."""

    def likeliest(self, person: int) -> dict[int, float]:
        """The log-odds of the voices that a person may be, the best first."""
        odds = self.log_odds[self.people.searchsorted(person)]
        best = np.argsort(-odds, kind="stable")[:CANDIDATES]
        best = best[np.isfinite(odds[best])]
        return dict(zip(self.people[best].tolist(), odds[best].tolist(), strict=True))


class Linker:
    """Writes its decisions into `speakers`."""

    def __init__(
        self,
        speakers: Speakers,
        backend: Backend,
        next_voice: int = 1,
        edited: Container[int] = (),
    ) -> None:
        """No two `edited` voices merge."""
        self.next_voice = next_voice
        self.merged: dict[int, int] = {}
        """The voices that proved to be an older one, and that one."""
        self._speakers, self._decision = speakers, backend.decision
        self._founding = backend.min_seconds.to_start_a_voice
        self._edited, self._merged_edited = edited, set[int]()
        known = speakers.appearances()
        self._appearances = np.pad(known, (0, next_voice + len(speakers.voices) - len(known)))
        self._voices = int(np.count_nonzero(known))

    def link(self, scored: Scored) -> list[tuple[int, Link]]:
        """Decides the scored rows, and gives each with its link.

        In each round, all people are joined who are each other's best match and pass.
        """
        refused: list[tuple[int, int]] = []
        offers: dict[int, dict[int, float]] = {}
        joined: dict[int, int] = {}
        while True:
            pairs = self._pairs(scored, refused)
            for row in scored.rows.tolist():
                if row not in joined:
                    offers[row] = pairs.likeliest(-1 - row)
            if not (matches := _mutual_best(pairs.scores, self._decision.threshold)):
                break
            for match in matches:
                person, voice = pairs.people[list(match)].tolist()
                if person < 0:
                    joined[-1 - person] = voice
                    offers[-1 - person][voice] = pairs.log_odds[match]
                    self._assign(-1 - person, voice)
                elif self._may_merge(person, voice):
                    self._merge(person, voice, pairs.log_odds[np.ix_(match, match)].max())
                else:
                    refused.append((person, voice))
        links = []
        for row, person in zip(
            scored.rows.tolist(), self._speakers.people(scored.rows).tolist(), strict=True
        ):
            voice, confidence = self._conclude(row, joined.get(row), offers[row])
            rivals = pairs.likeliest(person) if voice != NO_VOICE else {}
            links.append((row, Link(voice, confidence, *_best_rival(rivals))))
        return links

    def _pairs(self, scored: Scored, refused: list[tuple[int, int]]) -> _Pairs:
        speakers, chosen = self._speakers, self._nearest(scored)
        rows = scored.pool[chosen]
        people, means = averaging(speakers.people(rows), self._weights(rows))
        members, shows = (means > 0).astype(np.float32), speakers.shows[rows]
        attends = (members @ (shows[:, None] == np.unique(shows)) > 0).astype(np.float32)
        meetings = attends @ attends.T
        comparison = scored.among(chosen).between_means(means, shows)
        scores = pair_scores(comparison, meetings.diagonal())
        appearances = self._appearances[np.maximum(people, NO_VOICE)] * (people > NO_VOICE)
        scores = scores - crowd_penalty(self._voices, np.maximum.outer(appearances, appearances))
        scores -= SAME_SHOW_COST * (meetings > 0)
        seconds = members @ speakers.seconds[rows]
        odds = log_odds(scores, self._decision, seconds[:, None], seconds)

        is_new = np.isin(people, speakers.people(scored.rows))
        is_known = (people > NO_VOICE) & (members @ (shows != speakers.shows[scored.rows[0]]) > 0)
        candidates = is_known & ~np.eye(len(people), dtype=bool)
        allowed = is_new[:, None] & candidates & (meetings < 2)
        allowed |= allowed.T
        for pair in refused:
            allowed[np.ix_(*[np.isin(people, pair)] * 2)] = False
        return _Pairs(
            people, np.where(allowed, scores, -np.inf), np.where(candidates, odds, -np.inf)
        )

    def _nearest(self, scored: Scored) -> np.ndarray:
        """(pool,): the speakers of the scored rows' people, and of the people nearest to each."""
        people, own = self._speakers.people(scored.pool), scored.pool.searchsorted(scored.rows)
        labels, means = averaging(people, self._weights(scored.pool))
        raw = scored.comparison.raw[scored.positions[own]][:, scored.positions] @ means.T
        nearest = labels[np.argsort(-raw, kind="stable")[:, : 1 + COHORT_SIZE]]
        return np.isin(people, np.r_[people[own], nearest.ravel()])

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        """The speakers' weights in the mean of their voice. A repeat has almost none."""
        return np.where(
            self._speakers.repeated[rows], 1e-6, reliability(self._speakers.seconds[rows])
        )

    def _assign(self, row: int, voice: int) -> None:
        self._speakers.voices[row] = voice
        self._appearances[voice] += not self._speakers.repeated[row]

    def _conclude(
        self, row: int, joined: int | None, offers: dict[int, float]
    ) -> tuple[int, float]:
        """A speaker's voice and confidence. `offers` are the log-odds by voice before joining.

        A speaker who `joined` no voice starts one, given enough speech.
        """
        speakers = self._speakers
        if joined is not None:
            rivals = [
                odds for v, odds in offers.items() if self._current(v) != speakers.voices[row]
            ]
            odds = np.array([offers[joined], *rivals])
            speakers.confidences[row] = confidences(odds, np.zeros(len(odds), int))[0]
        elif speakers.seconds[row] >= self._founding:
            self._assign(row, self.next_voice)
            self.next_voice, self._voices = self.next_voice + 1, self._voices + 1
            speakers.confidences[row] = MAX_CONFIDENCE
        else:
            speakers.voices[row], speakers.confidences[row] = NO_VOICE, 0
        return int(speakers.voices[row]), float(speakers.confidences[row])

    def _current(self, voice: int) -> int:
        while voice in self.merged:
            voice = self.merged[voice]
        return voice

    def _may_merge(self, voice: int, other: int) -> bool:
        """Whether neither edits nor two common shows, anywhere in the archive, keep them apart."""
        if self._is_edited(voice) and self._is_edited(other):
            return False
        ours, theirs = (self._speakers.shows[self._speakers.voices == v] for v in (voice, other))
        return len(np.intersect1d(ours, theirs)) < 2

    def _is_edited(self, voice: int) -> bool:
        return voice in self._edited or voice in self._merged_edited

    def _merge(self, kept: int, gone: int, odds: float) -> None:
        """`kept` is the older voice. The other's speakers are no surer than the merge."""
        speakers, moved = self._speakers, self._speakers.voices == gone
        self.merged[gone] = kept
        if self._is_edited(gone):
            self._merged_edited.add(kept)
        speakers.voices[moved] = kept
        speakers.confidences[moved] = speakers.confidences[moved].clip(0, _probability(odds))
        self._appearances[kept] += self._appearances[gone]
        self._voices -= 1


def _mutual_best(scores: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """The pairs of rows, the lower first, that pass and are each other's best match."""
    best, rows = scores.argmax(axis=1), np.arange(len(scores))
    mutual = (best[best] == rows) & (rows < best) & (scores[rows, best] >= threshold)
    return list(zip(rows[mutual].tolist(), best[mutual].tolist(), strict=True))


def _best_rival(rivals: dict[int, float]) -> tuple[int, float]:
    """The first voice of some log-odds by voice, with its probability."""
    for voice, odds in rivals.items():
        return voice, _probability(odds)
    return NO_VOICE, 0.0


def _probability(odds: float) -> float:
    return float(confidences(np.array([odds]))[0])


def score_all(speakers: Speakers, backend: Backend) -> list[Scored]:
    """Every speaker who is long enough to join a voice."""
    joining = speakers.stored & (speakers.seconds >= backend.min_seconds.to_join_a_voice)
    return list(score_shows(speakers, np.flatnonzero(joining), backend))


def link_all(speakers: Speakers, backend: Backend, scored: Sequence[Scored] | None = None) -> None:
    """Gives `speakers` the voices that a new archive would. `scored` saves scoring them again."""
    speakers.voices[:] = NO_VOICE
    linker = Linker(speakers, backend)
    for some in score_all(speakers, backend) if scored is None else scored:
        linker.link(some)
