"""The errors of linking at every threshold, on annotated shows."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.people import NO_VOICE, voice_id
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.linking import link_shows
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turn, labelled_turns
from spkarchive.tuning.clustering import error_columns
from spkarchive.tuning.selection import THRESHOLDS
from spkarchive.tuning.shows import AnnotatedShow, RunContext

TRIED = np.arange(-0.1, 1.2, 0.025)
"""Linking depends on its own earlier decisions, so each threshold is a run of its own."""

MOST_SWEPT = 60
"""Shows. The sweep scores every speaker against every other."""


class Diarized(NamedTuple):
    reference: Annotation
    turns: list[Turn]
    speakers: np.ndarray
    """(turns,): whose each turn is."""
    voiceprints: list[Voiceprint]


def linking_errors(
    shows: Sequence[Diarized], model: Model, backend: Backend, collar: float
) -> list[DiarizationErrors]:
    """Each show's part of the cross-show errors. A speaker with no voice is nobody else."""
    pairs = []
    linked = link_shows([show.voiceprints for show in shows], model, backend)
    for number, (show, voices) in enumerate(zip(shows, linked, strict=True)):
        turns = [
            turn._replace(speaker=f"{number}/{turn.speaker}" if v == NO_VOICE else voice_id(v))
            for turn, v in zip(show.turns, voices[show.speakers].tolist(), strict=True)
        ]
        pairs.append((show.reference, turns))
    return cross_show_errors(pairs, collar)


def errors_by_threshold(
    shows: Sequence[Diarized], model: Model, collar: float, decision: Calibrated
) -> np.ndarray:
    """(shows, thresholds, columns), with the columns of clustering."""
    backend = _Remembering(model, decision, [v for show in shows for v in show.voiceprints])
    errors = []
    for threshold in TRIED.tolist():
        backend.decision = decision.rescaled(1, threshold - decision.threshold)
        errors.append([error_columns(e) for e in linking_errors(shows, model, backend, collar)])
    nearest = np.abs(THRESHOLDS[:, None] - TRIED).argmin(axis=1)
    return np.array(errors).swapaxes(0, 1)[:, nearest]


class _Remembering(Backend):
    """Scores every pair of speakers once, and then only looks them up."""

    def __init__(self, model: Model, decision: Calibrated, everybody: list[Voiceprint]) -> None:
        super().__init__(model, "linking", decision=decision)
        side = super().prepare(everybody)
        self._table = super().scores(side, side)
        self._rows = {voiceprint: row for row, voiceprint in enumerate(everybody)}

    def prepare(self, voiceprints: Sequence[Voiceprint]) -> Any:
        return [self._rows[voiceprint] for voiceprint in voiceprints]

    def scores(self, speakers: Any, known: Any) -> np.ndarray:
        return self._table[speakers][:, known]


def recurring_people(shows: list[AnnotatedShow]) -> int:
    appearances = Counter(label for show in shows for label in show.labels)
    return sum(count > 1 for count in appearances.values())


def diarized(shows: list[AnnotatedShow], model: Model, context: RunContext) -> list[Diarized]:
    return context.each("Diarizing", partial(_diarized, model), shows)


def linking_sweep(
    shows: list[AnnotatedShow],
    model: Model,
    context: RunContext,
    _: Scoring,
    decisions: Sequence[Calibrated],
) -> list[np.ndarray]:
    found = diarized(shows[:MOST_SWEPT], model, context)
    sweep = partial(errors_by_threshold, found, model, context.collar)
    return context.each("Sweeping linking", sweep, decisions)


def _diarized(model: Model, show: AnnotatedShow) -> Diarized:
    _, found = show.diarize(model, DiarizerOptions())
    turns = labelled_turns(found.turns, show.seconds)
    return Diarized(show.reference, turns, found.turns.speaker, voiceprints_of(found))
