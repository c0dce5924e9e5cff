"""The errors of tracking at every threshold, with strangers in mind.

In development shows most people are enrolled; in an archive most are not. So each speaker is
tried twice: as they are, and as a stranger, with their own name taken away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.enrolment import enrolled_voiceprint
from spkarchive.core.diarization.units import Units, units_of, voiceprints_of
from spkarchive.core.metrics.annotation import TICKS, Annotation, cut, depth, spans
from spkarchive.core.metrics.tracking import Trials, tracking_trials
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import DiarizerOptions, Scoring, Unit
from spkarchive.core.people import UNNAMED
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers, best_names
from spkarchive.core.recognition.normalisation import normalised
from spkarchive.core.recognition.search import scores_of
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turn, labelled_turns
from spkarchive.tuning.selection import THRESHOLDS, Chosen, calibrated
from spkarchive.tuning.shows import AnnotatedShow, RunContext
from spkarchive.tuning.targets import Names

FOUND_TWICE = 2
CLAIMED_AND_TRUE = 3
STRANGERS_NAMED = 4
SPEECH = 5
"""Columns whose ratios are the plain F, and the share of strangers' speech that gets a name."""
OWN_SHARE = 0.1
"""Of a speaker's time, from which a name is no stranger to them."""

_STORED: tuple[Unit, Scoring] = ("speakers", "statistics")
"""What `track` does from an archive's summaries."""


@dataclass(frozen=True)
class Scored:
    """One show's speakers, or smaller units, against every name."""

    reference: Annotation
    turns: list[Turn]
    units: np.ndarray
    """(turns,): whose each turn is."""
    names: list[str]
    scores: np.ndarray
    """(units, names)"""

    def named_turns(self, decision: Calibrated) -> list[Turn]:
        names = best_names(self.scores, decision)[0][self.units]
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
        """(units,): the best score of a name that is somebody else's."""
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
    """(thresholds, columns). The loss is 1 - F, had the show been heard `strangers` more times
    with nobody in it enrolled."""
    trials = show.trials(collar, every_name=False)
    accepted = trials.scores >= THRESHOLDS[:, None]
    found, false = accepted @ trials.target, accepted @ trials.non_target
    named = (show.as_strangers >= THRESHOLDS[:, None]) @ show.seconds
    both = trials.target.sum() + found + false
    at_stake = both + strangers * named
    speech = np.full(len(THRESHOLDS), show.seconds.sum())
    return np.column_stack([at_stake - 2 * found, at_stake, 2 * found, both, named, speech])


def best_matches(shows: list[Scored], strangers: float) -> tuple[np.ndarray, np.ndarray]:
    """Each annotated speaker's best score and whether it is right; strangers as often as asked."""
    scores, right = [], []
    for show in shows:
        heard = show.seconds > 0
        best = show.scores.argmax(axis=1)[:, None]
        others = np.repeat(show.as_strangers[heard], round(strangers))
        others = others[np.isfinite(others)]
        scores += [show.scores.max(axis=1)[heard], others]
        right += [np.take_along_axis(show.own, best, 1)[heard, 0], np.zeros(len(others), bool)]
    return np.concatenate(scores), np.concatenate(right)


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
    """[tracker][show]. The speakers are those of the model's default diarizer."""
    found = context.each("Tracking", _Search(model, names, list(trackers)), shows)
    return [list(scored) for scored in zip(*found, strict=True)]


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


class _Search:
    """Goes to each worker once, and prepares the names there once."""

    def __init__(self, model: Model, names: Names, trackers: list[Tracker]) -> None:
        self._model, self._names, self._trackers = model, names, trackers
        self._known: list[tuple[Backend, PreparedSpeakers]] = []

    def __call__(self, show: AnnotatedShow) -> list[Scored]:
        self._known = self._known or self._prepare()
        features, found = show.diarize(self._model, DiarizerOptions())
        described = {_STORED: Units(found.turns, voiceprints_of(found))}
        scored = []
        for (_, scoring, unit), (backend, known) in zip(self._trackers, self._known, strict=True):
            if (unit, scoring) not in described:
                described[unit, scoring] = units_of(
                    features, found.turns, self._model, unit, scoring == "frames"
                )
            turns, voiceprints = described[unit, scoring]
            scores = scores_of(voiceprints, known, backend)
            if (unit, scoring) == _STORED:
                scores = normalised(scores, voiceprints)
            timed = labelled_turns(turns, show.seconds)
            scored.append(Scored(show.reference, timed, turns.speaker, list(self._names), scores))
        return scored

    def _prepare(self) -> list[tuple[Backend, PreparedSpeakers]]:
        frames = any(tracker.scoring == "frames" for tracker in self._trackers)
        voiceprints: list[Voiceprint] = [
            reduce(add, (enrolled_voiceprint(part, self._model, frames) for part in parts))
            for parts in self._names.values()
        ]
        judges = [
            Backend(self._model, scoring=t.scoring, decision=t.decision) for t in self._trackers
        ]
        return [(backend, backend.prepare(voiceprints)) for backend in judges]
