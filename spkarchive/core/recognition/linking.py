"""Gives the speakers of show after show their voices.

Scoring does not depend on which voices the earlier speakers got, so shows can be scored in any
order, on any machine. The decisions are cheap, and are made in order.

A voice is compared by the mean score of its speakers. Summing their statistics instead would let
a voice drift towards its channel, and then swallow every caller on that line.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from spkarchive.core.people import MAX_CONFIDENCE, NO_VOICE
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.confidence import (
    confidences,
    crowd_penalty,
    log_odds,
    reliability,
)
from spkarchive.core.recognition.hashing import nearest_rows
from spkarchive.core.recognition.normalisation import Cohort, Comparison, told_apart
from spkarchive.core.recognition.speakers import Map, Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint

SPEAKERS_PER_TASK = 32
NEIGHBOURS = 8
"""The earlier speakers that are scored for a speaker because their sign hashes are nearest."""
LATEST = 160
"""The earlier speakers that are scored for every show, since they are like it in its sound."""
CANDIDATES = 5
"""The voices whose scores are normalised for a speaker."""
NEAR_MISS = 0.15
"""A voice whose raw score is further below the threshold is no candidate."""
SAME_SHOW_COST = 0.1
"""Taken off the score of a voice that the diarizer has kept apart from the speaker."""
HALF_KNOWN_PEOPLE = 6
"""A cohort of so many people is taken to leave half as much again of what it took off a score."""
MERGE_RATIO = 0.6
"""Two voices that a speaker passes for are one if they are this share as alike as the best pair."""


class Scored(NamedTuple):
    """Some speakers of one show, the longest first, against a pool that includes them."""

    rows: np.ndarray
    pool: np.ndarray
    """Rows, in rising order."""
    comparison: Comparison


class Link(NamedTuple):
    voice: int
    confidence: float
    rival: int = NO_VOICE
    """The likeliest other voice."""
    rival_confidence: float = 0.0


@dataclass(frozen=True)
class ShowScorer:
    backend: Backend
    speakers: Speakers
    eligible: np.ndarray
    """Which rows may stand for their voice, once they have one."""
    linked: np.ndarray
    """Which rows had a voice when the run began."""

    def __call__(self, groups: list[np.ndarray]) -> tuple[Scored, list[np.ndarray]]:
        """All groups of rows against all their pools, which mostly overlap; and each one's pool."""
        source, backend, rows = self.speakers.source, self.backend, np.concatenate(groups)
        voiceprints = source.voiceprints(rows.tolist())
        remaining = iter(voiceprints)
        pools = [self._pool(group, list(islice(remaining, len(group)))) for group in groups]
        pool = np.unique(np.concatenate(pools))
        tests = backend.prepare(source.voiceprints(pool.tolist()))
        return Scored(rows, pool, backend.compare(backend.prepare(voiceprints), [tests])), pools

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
) -> Iterable[Scored]:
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
    results = map_(ShowScorer(backend, speakers, eligible, speakers.voices > NO_VOICE), tasks)
    for groups, (scored, pools) in zip(tasks, results, strict=True):
        first = 0
        for rows, pool in zip(groups, pools, strict=True):
            models = slice(first, first := first + len(rows))
            yield Scored(rows, pool, scored.comparison.only(models, scored.pool.searchsorted(pool)))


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

    def link(self, scored: Scored) -> Iterator[tuple[int, Link]]:
        """Decides each of the scored rows, and gives it with its link."""
        speakers = self._speakers
        for model, row in enumerate(scored.rows.tolist()):
            link = self._decide(scored, model)
            speakers.voices[row], speakers.confidences[row] = link.voice, link.confidence
            self._appearances[link.voice] += not speakers.repeated[row]
            yield row, link

    def _decide(self, scored: Scored, model: int) -> Link:
        speakers, row, pool = self._speakers, scored.rows[model], scored.pool
        people = speakers.people(pool)
        others = np.flatnonzero((pool != row) & ~speakers.repeated[pool])
        cohort = Cohort(
            scored.comparison,
            np.array([model]),
            others,
            people,
            speakers.shows[pool],
        )
        candidates = self._candidates(scored, model)
        unknown = HALF_KNOWN_PEOPLE / (HALF_KNOWN_PEOPLE + len(np.unique(people)))
        scores = {}
        for voice, members in candidates.items():
            normalised = cohort.scores(members, voice)[0]
            taken_off = np.maximum(scored.comparison.raw[model, members] - normalised, 0)
            scores[voice] = self._score(row, voice, pool[members], normalised - unknown * taken_off)
        ranked = sorted(scores, key=lambda voice: -scores[voice])
        odds = [
            log_odds(
                scores[voice],
                self._decision,
                speakers.seconds[row],
                speakers.seconds[pool[candidates[voice]]].sum(),
            )
            for voice in ranked
        ]
        rivals = dict(zip(ranked, odds, strict=True))
        if not ranked or scores[ranked[0]] < self._decision.threshold:
            return self._new_voice(row, rivals)
        best = voice = ranked[0]
        own = rivals.pop(best)
        least = max(self._decision.threshold, MERGE_RATIO * scores[best])
        for rival in ranked[1:]:
            if scores[rival] >= least and self._may_merge(voice, rival, scores[rival]):
                pair = candidates[best], candidates[rival]
                if _alike(scored, model, *pair, cohort.but(rival, *cohort.maybe_the_same(0, best))):
                    voice = self._merge(voice, rival)
                    del rivals[rival]
        sure = confidences(np.array([own, *rivals.values()]), np.zeros(1 + len(rivals), int))[0]
        return Link(voice, float(sure), *_best_rival(rivals))

    def _candidates(self, scored: Scored, model: int) -> dict[int, np.ndarray]:
        """The voices of the highest raw scores, each with its speakers' positions in the pool."""
        speakers, pool = self._speakers, scored.pool
        elsewhere = speakers.shows[pool] != speakers.shows[scored.rows[model]]
        positions = np.flatnonzero(elsewhere & (speakers.voices[pool] > NO_VOICE))
        voices, owners = np.unique(speakers.voices[pool[positions]], return_inverse=True)
        means = np.bincount(owners, scored.comparison.raw[model, positions]) / np.bincount(owners)
        best = np.argsort(-means, kind="stable")[:CANDIDATES]
        best = best[means[best] >= self._decision.threshold - NEAR_MISS]
        return {int(voices[owner]): positions[owners == owner] for owner in best}

    def _score(self, row: int, voice: int, members: np.ndarray, scores: np.ndarray) -> float:
        speakers = self._speakers
        mean = np.average(scores, weights=reliability(speakers.seconds[members]))
        present = voice in speakers.voices[speakers.in_show(speakers.shows[row])]
        penalty = crowd_penalty(self._voices, self._appearances[voice])
        return float(mean - penalty - SAME_SHOW_COST * present)

    def _new_voice(self, row: int, rivals: dict[int, np.ndarray]) -> Link:
        if self._speakers.seconds[row] < self._founding:
            return Link(NO_VOICE, 0.0)
        self.next_voice += 1
        self._voices += 1
        return Link(self.next_voice - 1, MAX_CONFIDENCE, *_best_rival(rivals))

    def _may_merge(self, voice: int, other: int, score: float) -> bool:
        if self._is_edited(voice) and self._is_edited(other):
            return False
        ours, theirs = (self._speakers.shows[self._speakers.voices == v] for v in (voice, other))
        score -= SAME_SHOW_COST * bool(np.isin(ours, theirs).any())
        return score >= self._decision.threshold and not told_apart(ours, theirs)

    def _is_edited(self, voice: int) -> bool:
        return voice in self._edited or voice in self._merged_edited

    def _merge(self, voice: int, other: int) -> int:
        kept, gone = sorted((voice, other))
        self.merged[gone] = kept
        if self._is_edited(gone):
            self._merged_edited.add(kept)
        self._speakers.voices[self._speakers.voices == gone] = kept
        self._appearances[kept] += self._appearances[gone]
        self._voices -= 1
        return kept


def _alike(
    scored: Scored, model: int, best: np.ndarray, rival: np.ndarray, cohort: np.ndarray
) -> bool:
    """Whether two voices resemble each other too. The speaker may be a mix of two people."""
    speaker = np.searchsorted(scored.pool, scored.rows[model])
    models = np.r_[speaker, rival[:NEIGHBOURS]]
    cosines = scored.comparison.of_cosines(models)
    own, *theirs = cosines.normalised(np.arange(len(models)), best, cohort).mean(axis=1)
    return bool(np.mean(theirs) >= MERGE_RATIO * own)


def _best_rival(rivals: dict[int, np.ndarray]) -> tuple[int, float]:
    """From log-odds by voice, the best first."""
    for voice, odds in rivals.items():
        return voice, float(confidences(np.array([odds]))[0])
    return NO_VOICE, 0.0


def score_all(speakers: Speakers, backend: Backend) -> list[Scored]:
    """Every speaker who is long enough to join a voice."""
    joining = speakers.stored & (speakers.seconds >= backend.min_seconds.to_join_a_voice)
    return list(score_shows(speakers, np.flatnonzero(joining), backend))


def link_all(speakers: Speakers, backend: Backend, scored: Sequence[Scored] | None = None) -> None:
    """Gives `speakers` the voices that a new archive would. `scored` saves scoring them again."""
    speakers.voices[:] = NO_VOICE
    linker = Linker(speakers, backend)
    for some in score_all(speakers, backend) if scored is None else scored:
        list(linker.link(some))
