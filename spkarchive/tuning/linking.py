"""Annotated shows, diarized and linked as an archive's are, and the errors of linking."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.shows import speech_seconds
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.linking import link_all, score_all
from spkarchive.core.recognition.speakers import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turn, labelled_turns
from spkarchive.tuning.clustering import error_columns
from spkarchive.tuning.selection import THRESHOLDS
from spkarchive.tuning.shows import AnnotatedShow, RunContext

LINKING_THRESHOLDS = np.arange(0, 0.91, 0.03)
"""Linking depends on its own earlier decisions, so each threshold is a run of its own."""
MAX_SWEPT_SHOWS = 60


class Diarized(NamedTuple):
    reference: Annotation
    turns: list[Turn]
    speakers: np.ndarray
    """(turns,): each turn's speaker."""
    voiceprints: list[Voiceprint]
    seconds: np.ndarray
    """(speakers,)"""


def diarized(shows: list[AnnotatedShow], model: Model, context: RunContext) -> list[Diarized]:
    return context.each("Diarizing", partial(_diarized, model), shows)


def _diarized(model: Model, show: AnnotatedShow) -> Diarized:
    _, found = show.diarize(model, DiarizerOptions())
    turns, voiceprints = labelled_turns(found.turns, show.seconds), voiceprints_of(found)
    return Diarized(show.reference, turns, found.turns.speaker, voiceprints, speech_seconds(found))


def linked_speakers(shows: Sequence[Diarized], model: Model, backend: Backend) -> Speakers:
    """With the voices that a new archive of these shows would give them."""
    speakers = _unlinked(shows, model)
    link_all(speakers, backend)
    return speakers


def _unlinked(shows: Sequence[Diarized], model: Model) -> Speakers:
    return Speakers.of([s.voiceprints for s in shows], model, [s.seconds for s in shows])


def linking_errors(
    shows: Sequence[Diarized], model: Model, backend: Backend, collar: float
) -> list[DiarizationErrors]:
    """Each show's part of the cross-show errors. A speaker with no voice is nobody else."""
    return _errors(shows, linked_speakers(shows, model, backend), collar)


def _errors(shows: Sequence[Diarized], linked: Speakers, collar: float) -> list[DiarizationErrors]:
    pairs = []
    for number, show in enumerate(shows):
        people = linked.people(linked.in_show(number))[show.speakers].tolist()
        turns = [t._replace(speaker=str(p)) for t, p in zip(show.turns, people, strict=True)]
        pairs.append((show.reference, turns))
    return cross_show_errors(pairs, collar)


def errors_by_threshold(
    shows: Sequence[Diarized], model: Model, collar: float, decision: Calibrated
) -> np.ndarray:
    """(shows, thresholds, columns), with the columns of clustering."""
    backend, speakers = Backend(model, "linking", decision=decision), _unlinked(shows, model)
    scored, errors = score_all(speakers, backend), []
    by_outcome: dict[bytes, list[tuple[float, float, float]]] = {}
    for threshold in LINKING_THRESHOLDS.tolist():
        link_all(speakers, backend.at_threshold(threshold), scored)
        if (outcome := speakers.voices.tobytes()) not in by_outcome:
            by_outcome[outcome] = list(map(error_columns, _errors(shows, speakers, collar)))
        errors.append(by_outcome[outcome])
    nearest = np.abs(THRESHOLDS[:, None] - LINKING_THRESHOLDS).argmin(axis=1)
    return np.array(errors).swapaxes(0, 1)[:, nearest]


def recurring_people(shows: list[AnnotatedShow]) -> int:
    appearances = Counter(label for show in shows for label in show.labels)
    return sum(count > 1 for count in appearances.values())


def linking_sweep(
    shows: list[AnnotatedShow],
    model: Model,
    context: RunContext,
    _: Scoring,
    decisions: Sequence[Calibrated],
) -> list[np.ndarray]:
    found = diarized(shows[:MAX_SWEPT_SHOWS], model, context)
    sweep = partial(errors_by_threshold, found, model, context.collar)
    return context.each("Sweeping linking", sweep, decisions)
