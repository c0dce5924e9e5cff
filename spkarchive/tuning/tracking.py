"""The errors of tracking at every threshold, with strangers in mind.

In development shows most people are enrolled; in an archive most are not. So each speaker is
tried twice: as they are, and as a stranger, with their own name taken away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from spkarchive.archive.shows import read_features
from spkarchive.core.diarization.enrolment import Enrolment, enrolled_voiceprint
from spkarchive.core.diarization.units import Units, units_of
from spkarchive.core.metrics.annotation import TICKS, Annotation, cut, depth, spans
from spkarchive.core.metrics.tracking import Trials, tracking_trials
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import Scoring, Unit
from spkarchive.core.people import UNNAMED
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers
from spkarchive.core.recognition.confidence import confidences, log_odds, reliability
from spkarchive.core.recognition.search import Hits, search, unnormalised_hits
from spkarchive.core.recognition.speakers import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turn, Turns, labelled_turns
from spkarchive.tuning.linking import diarized, linked_speakers
from spkarchive.tuning.selection import THRESHOLDS, Chosen, calibrated
from spkarchive.tuning.shows import AnnotatedShow, RunContext
from spkarchive.tuning.targets import Names

FOUND_TWICE = 2
CLAIMED_AND_TRUE = 3
STRANGERS_NAMED = 4
SPEECH = 5
"""Columns whose ratios are the plain F, and the share of strangers' speech that gets a name."""
OWN_SHARE = 0.1
"""A name that speaks for more than this share of a unit's time counts as the unit's own."""

_STORED: tuple[Unit, Scoring] = ("speakers", "statistics")
"""What `track` does from an archive's summaries."""


@dataclass(frozen=True)
class Scored:
    """One show's speakers, or smaller units, against every name."""

    reference: Annotation
    turns: list[Turn]
    units: np.ndarray
    """(turns,): the unit of each turn."""
    names: list[str]
    scores: np.ndarray
    """(units, names)"""
    compared_seconds: np.ndarray
    """(units, names): the speech of the unit or of the name, whichever is less."""
    purities: np.ndarray
    """(units, names)"""

    def best(self, decision: Calibrated) -> tuple[np.ndarray, np.ndarray]:
        """By unit, as `track` gives them: the name or UNNAMED, and its confidence or 0."""
        odds = log_odds(self.scores, decision, self.compared_seconds, np.inf)
        passed, sure = self.scores >= decision.threshold, np.zeros(self.scores.shape)
        sure[passed] = confidences(odds[passed], np.nonzero(passed)[0], len(self.names))
        sure *= self.purities
        return np.where(passed.any(axis=1), sure.argmax(axis=1), UNNAMED), sure.max(axis=1)

    def named_turns(self, decision: Calibrated) -> list[Turn]:
        names = self.best(decision)[0][self.units]
        pairs = zip(self.turns, names.tolist(), strict=True)
        return [turn._replace(speaker=self.names[name]) for turn, name in pairs if name != UNNAMED]

    def trials(self, collar: float, every_name: bool) -> Trials:
        """Each turn against its best name, as tracking decides, or against all, for a DET curve."""
        scores = {
            turn._replace(speaker=self.names[name]): float(row[name])
            for turn, row in zip(self.turns, self.scores[self.units], strict=True)
            for name in (range(len(row)) if every_name else [int(row.argmax())])
        }
        return tracking_trials(self.reference, scores, self.names, collar)

    @property
    def seconds(self) -> np.ndarray:
        """(units,): annotated time."""
        return self._times[:, -1]

    @property
    def own(self) -> np.ndarray:
        """(units, names): whether the name speaks in the unit."""
        return self._times[:, :-1] > OWN_SHARE * self.seconds[:, None]

    @property
    def as_strangers(self) -> np.ndarray:
        """(units,): the best score among the names that are not the unit's own."""
        return self.scores.max(axis=1, where=~self.own, initial=-np.inf)

    @cached_property
    def _times(self) -> np.ndarray:
        """(units, names + 1): annotated seconds in which each name speaks, then all of them."""
        guess, truth = spans(self.turns), spans(self.reference.turns)
        edges, lengths = cut(self.reference, guess, truth)
        speakers = np.array([turn.speaker for turn in self.reference.turns], dtype=object)
        speaking = [lengths * (depth(edges, truth[speakers == name]) > 0) for name in self.names]
        elapsed = np.pad(np.cumsum([*speaking, lengths], axis=1), ((0, 0), (1, 0))).T / TICKS
        start, end = np.searchsorted(edges, guess.T)
        times = np.zeros((len(self.scores), len(self.names) + 1))
        np.add.at(times, self.units, elapsed[end] - elapsed[start])
        return times


def errors_by_threshold(show: Scored, strangers: float, collar: float) -> np.ndarray:
    """(thresholds, columns). The loss is 1 - F, had the show aired `strangers` more times
    with nobody in it enrolled."""
    trials = show.trials(collar, every_name=False)
    accepted = trials.scores >= THRESHOLDS[:, None]
    found, false = accepted @ trials.target, accepted @ trials.non_target
    named = (show.as_strangers >= THRESHOLDS[:, None]) @ show.seconds
    both = trials.target.sum() + found + false
    total = both + strangers * named
    speech = np.full(len(THRESHOLDS), show.seconds.sum())
    return np.column_stack([total - 2 * found, total, 2 * found, both, named, speech])


def best_matches(shows: list[Scored], strangers: float) -> np.ndarray:
    """(3, matches): each annotated speaker's best score, its reliability, and 1 if it is right.

    Each speaker is also tried `strangers` times without their own name.
    """
    matches = []
    for show in shows:
        units = np.flatnonzero(show.seconds > 0)
        as_stranger = np.where(show.own, -np.inf, show.scores)
        for scores in [show.scores, *[as_stranger] * round(strangers)]:
            best = units, scores.argmax(axis=1)[units]
            matches.append([scores[best], reliability(show.compared_seconds[best]), show.own[best]])
    joined = np.hstack(matches)
    return joined[:, np.isfinite(joined[0])]


class Tracker(NamedTuple):
    decision: Calibrated
    scoring: Scoring = "statistics"
    unit: Unit = "speakers"


def score_shows(
    shows: list[AnnotatedShow],
    names: Names,
    trackers: Sequence[Tracker],
    model: Model,
    context: RunContext,
) -> list[list[Scored]]:
    """The scores by tracker and show. The speakers are those of the model's default diarizer."""
    frames = any(tracker.scoring == "frames" for tracker in trackers)
    people = context.each(
        "Training the names", partial(_voiceprint, model, frames), [*names.values()]
    )
    named, scored = dict(zip(names, people, strict=True)), {}
    found = diarized(shows, model, context)
    if stored := [t for t in trackers if (t.unit, t.scoring) == _STORED]:
        speakers = linked_speakers(found, model, Backend(model, "linking"))
        task = partial(_search_speakers, model, people, speakers)
        for tracker, table in zip(stored, context.each("Tracking", task, stored), strict=True):
            scored[tracker] = [
                Scored(reference, turns, own.speaker, list(names), *table[:, speakers.in_show(n)])
                for n, (reference, turns, own, *_) in enumerate(found)
            ]
    if others := [t for t in trackers if t not in scored]:
        tasks = [(show, one.frame_turns) for show, one in zip(shows, found, strict=True)]
        by_show = context.each("Tracking", _UnitSearch(model, named, others), tasks)
        scored |= dict(zip(others, map(list, zip(*by_show, strict=True)), strict=True))
    return [scored[tracker] for tracker in trackers]


@dataclass
class TrackingSweep:
    """A `Sweep` that keeps its scores, to calibrate the chosen decisions."""

    searches: list[tuple[Names, list[AnnotatedShow]]]
    model: Model
    strangers: float
    context: RunContext
    unit: Unit = "speakers"
    scored: dict[tuple[Scoring, str], list[Scored]] = field(default_factory=dict)

    def __call__(self, scoring: Scoring, decisions: Sequence[Calibrated]) -> list[np.ndarray]:
        trackers = [Tracker(decision, scoring, self.unit) for decision in decisions]
        found = [score_shows(s, n, trackers, self.model, self.context) for n, s in self.searches]
        errors = []
        for decision, *parts in zip(decisions, *found, strict=True):
            shows = self.scored[scoring, _weights(decision)] = [s for part in parts for s in part]
            rows = [errors_by_threshold(s, self.strangers, self.context.collar) for s in shows]
            errors.append(np.array(rows))
        return errors

    def shows(self, scoring: Scoring, decision: Calibrated) -> list[Scored]:
        return self.scored[scoring, _weights(decision)]

    def calibrate(self, scoring: Scoring, chosen: Chosen[Calibrated]) -> Chosen[Calibrated]:
        matches = best_matches(self.shows(scoring, chosen.decision), self.strangers)
        return replace(chosen, decision=calibrated(chosen.decision, *matches))


def _weights(decision: Calibrated) -> str:
    return decision.model_dump_json(exclude={"threshold", "even", "slope"})


def _voiceprint(model: Model, keep_frames: bool, parts: Sequence[Enrolment]) -> Voiceprint:
    return reduce(add, (enrolled_voiceprint(part, model, keep_frames) for part in parts))


def _backend(model: Model, tracker: Tracker) -> Backend:
    """The tracker's back end without a threshold, so that a search returns every score."""
    return Backend(model, scoring=tracker.scoring, decision=tracker.decision).at_threshold(-np.inf)


def _table(hits: Hits, seconds: Sequence[float], people: Sequence[Voiceprint]) -> np.ndarray:
    """(3, units, names): the `scores`, `compared_seconds` and `purities` of `Scored`."""
    compared = np.minimum.outer(seconds, [person.seconds() for person in people])
    scores, purities = np.full(compared.shape, THRESHOLDS[0] - 1), np.ones(compared.shape)
    scores[hits.speakers, hits.people] = hits.scores
    purities[hits.speakers, hits.people] = hits.purities
    return np.array([scores, compared, purities])


def _search_speakers(
    model: Model, people: list[Voiceprint], speakers: Speakers, tracker: Tracker
) -> np.ndarray:
    rows = np.arange(len(speakers.voices))
    hits = search(people, speakers, rows, _backend(model, tracker), exact=True)
    return _table(hits, speakers.seconds.tolist(), people)


@dataclass
class _UnitSearch:
    """Scores a show for the trackers that read features. Each worker prepares the names once."""

    model: Model
    names: dict[str, Voiceprint]
    trackers: list[Tracker]

    @cached_property
    def _prepared(self) -> list[PreparedSpeakers]:
        return [_backend(self.model, t).prepare([*self.names.values()]) for t in self.trackers]

    def __call__(self, task: tuple[AnnotatedShow, Turns]) -> list[Scored]:
        show, speaker_turns = task
        features = read_features(show.features)
        described: dict[tuple[Unit, Scoring], Units] = {}
        scored = []
        for (_, scoring, unit), people in zip(self.trackers, self._prepared, strict=True):
            if (unit, scoring) not in described:
                described[unit, scoring] = units_of(
                    features, speaker_turns, self.model, unit, scoring == "frames"
                )
            turns, voiceprints = described[unit, scoring]
            hits = unnormalised_hits(voiceprints, people, people.backend)
            table = _table(hits, [v.seconds() for v in voiceprints], people.voiceprints)
            timed = labelled_turns(turns, show.seconds)
            scored.append(Scored(show.reference, timed, turns.speaker, list(self.names), *table))
        return scored
