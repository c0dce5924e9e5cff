"""Annotated shows, diarized and linked as an archive's are, and the errors of linking."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.shows import speech_seconds
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.metrics.annotation import Annotation, Pair
from spkarchive.core.metrics.der import cross_show_errors
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.linking import link_all, score_all
from spkarchive.core.recognition.speakers import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turn, Turns, labelled_turns
from spkarchive.indexing.diarizing import diarize_audio
from spkarchive.tuning.clustering import error_columns
from spkarchive.tuning.selection import THRESHOLDS
from spkarchive.tuning.shows import AnnotatedShow, RunContext, key_without

LINKING_THRESHOLDS = np.arange(0, 0.91, 0.03)
"""Linking depends on its own earlier decisions, so each threshold is a run of its own."""
MAX_SWEPT_SHOWS = 60


class Diarized(NamedTuple):
    """What an archive would hold of a show, and the show's reference."""

    reference: Annotation
    turns: list[Turn]
    frame_turns: Turns
    """The same turns, in frames and with the speakers' numbers."""
    voiceprints: list[Voiceprint]
    seconds: np.ndarray
    """(speakers,)"""

    def labelled(self, labels: np.ndarray) -> Pair:
        """The reference, and the turns with another label for each speaker."""
        pairs = zip(self.turns, labels[self.frame_turns.speaker].tolist(), strict=True)
        return self.reference, [turn._replace(speaker=str(label)) for turn, label in pairs]


def diarized(shows: list[AnnotatedShow], model: Model, context: RunContext) -> list[Diarized]:
    """By the model's default diarizer. Tracking and linking diarize each show once between them."""
    known = context.cache("diarized", key_without(model, "tracking", "linking"))
    new = {show.features: show for show in shows if show.features not in known}
    found = context.each("Diarizing", partial(_diarized, model), [*new.values()])
    known.update(zip(new, found, strict=True))
    return [known[show.features]._replace(reference=show.reference) for show in shows]


def _diarized(model: Model, show: AnnotatedShow) -> Diarized:
    _, found = diarize_audio(
        show.audio, model, DiarizerOptions(), show.channel, show.track, stored=show.stored(model)
    )
    turns, voiceprints = labelled_turns(found.turns, show.seconds), voiceprints_of(found)
    return Diarized(show.reference, turns, found.turns, voiceprints, speech_seconds(found))


def linked_speakers(shows: Sequence[Diarized], model: Model, backend: Backend) -> Speakers:
    """The shows' speakers, with the voices that a new archive would give them."""
    speakers = _unlinked(shows, model)
    link_all(speakers, backend)
    return speakers


def _unlinked(shows: Sequence[Diarized], model: Model) -> Speakers:
    return Speakers.of([s.voiceprints for s in shows], model, [s.seconds for s in shows])


def with_voices(shows: Sequence[Diarized], linked: Speakers) -> list[Pair]:
    """The turns with their voices as labels. A speaker with no voice has a label of their own."""
    return [show.labelled(linked.people(linked.in_show(n))) for n, show in enumerate(shows)]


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
            found = cross_show_errors(with_voices(shows, speakers), collar)
            by_outcome[outcome] = list(map(error_columns, found))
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
