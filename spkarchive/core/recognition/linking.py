"""Gives the speakers of show after show their voices.

Scoring does not depend on which voices the earlier speakers got, so shows can be scored in any
order, on any machine. The decisions are made in order, by agglomerative clustering: a show's
speakers join voices, and those voices may then merge with others. The voices that resemble a new
speaker are first cut in two, so that a recent link lasts only if it still passes.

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
"""The earlier speakers that are scored for every show. Only they can still leave their voice."""
CANDIDATES = 5
"""The nearest voices to a new speaker: its rivals, and the only ones that may be cut."""
SAME_SHOW_COST = 0.15
"""Taken off the score of two people whom the diarizer has kept apart in one show."""


class Scored(NamedTuple):
    """Some speakers of one show, the longest first, and a pool that includes them."""

    rows: np.ndarray
    pool: np.ndarray
    """Rows, in rising order."""
    first_latest: int
    """The row of the first of the `LATEST` speakers."""
    positions: np.ndarray
    """(pool,): where each is in `comparison`, which the shows of one task share."""
    comparison: Comparison
    """The task's pool against itself."""


class Rival(NamedTuple):
    """The other voice that is likeliest to be the same person as a speaker's voice."""

    voice: int = NO_VOICE
    confidence: float = 0.0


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
        source, backend = self.speakers.source, self.backend
        remaining = iter(source.voiceprints(np.concatenate(groups).tolist()))
        pools = [self._pool(group, list(islice(remaining, len(group)))) for group in groups]
        pool = np.unique(np.concatenate([own for own, _ in pools]))
        comparison = backend.compare_all(backend.prepare(source.voiceprints(pool.tolist())))
        return [
            Scored(group, own, first_latest, pool.searchsorted(own), comparison)
            for group, (own, first_latest) in zip(groups, pools, strict=True)
        ]

    def _pool(self, rows: np.ndarray, voiceprints: list[Voiceprint]) -> tuple[np.ndarray, int]:
        """The rows that some speakers of one show are scored against, and the first latest one."""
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
        return np.unique(np.concatenate(chosen)), int(earlier[-LATEST:].min(initial=len(known)))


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


@dataclass(frozen=True)
class _Group:
    """The speakers that one show's decisions read. The arrays have a value for each member."""

    rows: np.ndarray
    comparison: Comparison
    people: np.ndarray
    """As from `Speakers.people`. Deciding changes these, and only then the speakers' voices."""
    earlier: np.ndarray
    """Who has a voice, and is in another show."""
    deciding: np.ndarray
    """Who is new, or is one of the latest speakers and in a voice that resembles a new one."""


class _Offers(NamedTuple):
    """The people that somebody may be, the likeliest first."""

    members: np.ndarray
    """One member of each."""
    log_odds: np.ndarray


class _Pairs(NamedTuple):
    """The people of a group, and their scores with each other."""

    people: np.ndarray
    """In rising order."""
    members: np.ndarray
    """One member of each."""
    scores: np.ndarray
    """(people, people): -inf for two who may not be joined."""
    log_odds: np.ndarray
    """(people, people)"""
    known: np.ndarray
    """Which people have an earlier member."""

    def likeliest(self, person: int) -> _Offers:
        odds = self.log_odds[self.people.searchsorted(person)]
        others = np.flatnonzero(self.known & (self.people != person))
        best = others[np.argsort(-odds[others], kind="stable")[:CANDIDATES]]
        return _Offers(self.members[best], odds[best])


class Linker:
    """Writes its decisions into `speakers`."""

    def __init__(
        self,
        speakers: Speakers,
        backend: Backend,
        next_voice: int = 1,
        edited: Container[int] = (),
    ) -> None:
        """No `edited` voice is cut, and no two of them merge."""
        self.next_voice = next_voice
        self.merged: dict[int, int] = {}
        """The voices that proved to be an older one, and that one."""
        self._speakers, self._decision = speakers, backend.decision
        self._founding = backend.min_seconds.to_start_a_voice
        self._edited, self._merged_edited = edited, set[int]()
        self._appearances = speakers.appearances()
        self._voices = int(np.count_nonzero(self._appearances))

    def link(self, scored: Scored) -> list[tuple[int, Rival]]:
        """Decides the scored rows, and gives each row that has got another voice with its rival."""
        speakers, group = self._speakers, self._group(scored)
        self._cut_voices(group)
        pairs, sure = self._agglomerate(group)
        people, rows = group.people.copy(), group.rows
        new = rows.searchsorted(scored.rows)
        decided = np.r_[new, np.flatnonzero(group.earlier & (people != speakers.voices[rows]))]
        for member in decided.tolist():
            if group.people[member] < 0 and speakers.seconds[rows[member]] >= self._founding:
                group.people[people == people[member]] = self.next_voice
                self.next_voice, self._voices = self.next_voice + 1, self._voices + 1
        voices, rivals = np.maximum(group.people, NO_VOICE), []
        self._assign(rows[decided], voices[decided], sure[decided])
        for member, row in zip(decided.tolist(), rows[decided].tolist(), strict=True):
            rival, others = Rival(), pairs.likeliest(people[member])
            if voices[member] != NO_VOICE and len(others.members):
                rival = Rival(int(voices[others.members[0]]), _probability(others.log_odds[0]))
            rivals.append((row, rival))
        return rivals

    def _group(self, scored: Scored) -> _Group:
        """The scored rows, and the speakers of the people who are nearest to each."""
        speakers, pool = self._speakers, scored.pool
        people, own = speakers.people(pool), pool.searchsorted(scored.rows)
        labels, means = averaging(people, self._weights(pool))
        raw = scored.comparison.raw[scored.positions[own]][:, scored.positions]
        nearest_first = np.argsort(-raw @ means.T, kind="stable")
        ranks = np.argsort(nearest_first)[:, labels.searchsorted(people)]  # (own, pool)
        chosen = np.isin(people, people[own]) | (ranks <= COHORT_SIZE).any(axis=0)
        earlier = (people > NO_VOICE) & (speakers.shows[pool] != speakers.shows[scored.rows[0]])
        # The group is a fitting cohort only for the voices that are like a new speaker.
        alike = (ranks <= CANDIDATES) & (raw >= self._decision.threshold)
        resembling = people[alike[~speakers.repeated[scored.rows]].any(axis=0)]
        deciding = earlier & np.isin(people, resembling) & (pool >= scored.first_latest)
        deciding[own] = True
        comparison = scored.comparison.only(scored.positions[chosen], scored.positions[chosen])
        return _Group(pool[chosen], comparison, people[chosen], earlier[chosen], deciding[chosen])

    def _cut_voices(self, group: _Group) -> None:
        """Cuts each deciding voice between its two least similar speakers.

        The side with most speech keeps the voice, and so does every speaker who is not deciding.
        """
        for voice in np.unique(group.people[group.deciding & group.earlier]).tolist():
            members = np.flatnonzero(group.people == voice)
            if len(members) < 2 or self._is_edited(voice):
                continue
            scores = group.comparison.raw[np.ix_(members, members)]
            np.fill_diagonal(scores, np.inf)
            one, other = np.unravel_index(scores.argmin(), scores.shape)
            side, free = scores[one] > scores[other], group.deciding[members]
            seconds = np.where(free, self._speakers.seconds[group.rows[members]], np.inf)
            leaving = members[free & (side == (seconds[side].sum() < seconds[~side].sum()))]
            group.people[leaving] = -1 - group.rows[leaving[:1]]

    def _agglomerate(self, group: _Group) -> tuple[_Pairs, np.ndarray]:
        """In each round, joins all people who are each other's best match and pass.

        Gives the people who are left, and the confidence of each member who had no voice.
        """
        people, sure = group.people, np.full(len(group.rows), MAX_CONFIDENCE)
        refused: list[tuple[int, int]] = []
        joins: list[tuple[np.ndarray, float, _Offers]] = []
        while matches := _mutual_best(
            (pairs := self._pairs(group, refused)).scores, self._decision.threshold
        ):
            for match in matches:
                (gone, kept), odds = pairs.people[list(match)].tolist(), pairs.log_odds[match]
                if gone < 0:
                    joins.append((people == gone, odds, pairs.likeliest(gone)))
                elif self._may_merge(gone, kept):
                    kept, gone = gone, kept
                    self._merge(kept, gone, odds)
                    sure[people == gone] = sure[people == gone].clip(0, _probability(odds))
                else:
                    refused.append((gone, kept))
                    continue
                people[people == gone] = kept
        for joined, odds, offers in joins:
            rivals = offers.log_odds[people[offers.members] != people[joined][0]]
            sure[joined] = sure[joined].clip(0, _probability(odds, *rivals))
        return pairs, sure

    def _pairs(self, group: _Group, refused: list[tuple[int, int]]) -> _Pairs:
        speakers, rows = self._speakers, group.rows
        people, means = averaging(group.people, self._weights(rows))
        members, shows = (means > 0).astype(np.float32), speakers.shows[rows]
        attends = (members @ (shows[:, None] == np.unique(shows)) > 0).astype(np.float32)
        meetings = attends @ attends.T
        attended = meetings.diagonal()
        scores = pair_scores(group.comparison.between_means(means, shows), attended)
        appearances = self._appearances[np.maximum(people, NO_VOICE)] * (people > NO_VOICE)
        scores = scores - crowd_penalty(self._voices, np.maximum.outer(appearances, appearances))
        scores -= SAME_SHOW_COST * (meetings > 0)
        seconds = members @ speakers.seconds[rows]
        odds = log_odds(scores, self._decision, seconds[:, None], seconds)

        known = members @ group.earlier > 0
        allowed = np.outer(members @ group.deciding > 0, known) & (meetings < 2)
        allowed &= np.add.outer(attended, attended) - meetings > 1  # Not both in one show only.
        allowed |= allowed.T
        for pair in refused:
            allowed[np.ix_(*[np.isin(people, pair)] * 2)] = False
        scores = np.where(allowed, scores, -np.inf)
        return _Pairs(people, members.argmax(axis=1), scores, odds, known)

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        """The speakers' weights in the mean of their voice. A repeat has almost none."""
        return np.where(
            self._speakers.repeated[rows], 1e-6, reliability(self._speakers.seconds[rows])
        )

    def _assign(self, rows: np.ndarray, voices: np.ndarray, sure: np.ndarray) -> None:
        speakers, counted = self._speakers, ~self._speakers.repeated[rows]
        lacking = max(self.next_voice - len(self._appearances), 0)
        self._appearances = np.pad(self._appearances, (0, lacking))
        np.subtract.at(self._appearances, np.maximum(speakers.voices[rows], NO_VOICE), counted)
        np.add.at(self._appearances, voices, counted)
        speakers.voices[rows], speakers.confidences[rows] = voices, sure * (voices != NO_VOICE)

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


def _probability(*odds: float) -> float:
    """Of the first of some rivals' log-odds."""
    return float(confidences(np.array(odds), np.zeros(len(odds), int))[0])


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
