"""Labels for each kind of corpus: simulated speech, and shows whose turns are known."""

from collections.abc import Iterator, Sequence

import numpy as np

from spkarchive.core.diarization.segmentation import NOBODY, detect_speech
from spkarchive.core.diarization.speakers import condition_scores, rows_by_label, speech_of
from spkarchive.core.features.frames import BLOCK_RATE, FRAME_RATE, regions
from spkarchive.core.features.frontend import extract
from spkarchive.core.metrics.annotation import Annotation, Region
from spkarchive.core.models.classes import GENDERS, SPEECH, is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.parameters import Parameters
from spkarchive.training import augmentation, simulation
from spkarchive.training.examples import Excerpt

UNKNOWN = -1

BlockLabels = tuple[np.ndarray, list[Excerpt]]
"""Each block's activity, and who speaks in which blocks."""


def simulated(
    recordings: Sequence[simulation.Recording],
    backgrounds: simulation.Backgrounds,
    parameters: Parameters,
    rng: np.random.Generator,
) -> tuple[np.ndarray, BlockLabels]:
    """The features and labels of a programme simulated from clean speech."""
    activity: list[np.ndarray] = [np.zeros(0, np.int8)]
    excerpts = []

    def broadcast() -> Iterator[np.ndarray]:
        first = 0
        for cut in simulation.edit(recordings, backgrounds, rng):
            if cut.recording is not None:
                blocks = first + np.flatnonzero(is_speech(cut.activity))
                excerpts.append(
                    Excerpt(blocks, cut.recording.speaker, cut.recording.gender, cut.band, cut.take)
                )
            activity.append(cut.activity)
            first += len(cut.activity)
            yield augmentation.noise_floor(cut.samples, rng)

    features = extract(broadcast(), parameters)
    return features, (np.concatenate(activity), excerpts)


def by_reference(
    features: np.ndarray, reference: Annotation, model: Model, repeats: Sequence[Region] = ()
) -> BlockLabels:
    """A show's labels: speakers from the reference, kinds of speech and non-speech by the model.

    `repeats` were aired before, and get no label.
    """
    activity = detect_speech(features, model)
    names = sorted({turn.speaker for turn in reference.turns})
    numbers = {name: number for number, name in enumerate(names)}
    speakers, talking = np.full(len(activity), NOBODY), np.zeros(len(activity), np.int32)
    for start, end, name in reference.turns:
        talking[_span(start, end)] += speakers[_span(start, end)] != numbers[name]
        speakers[_span(start, end)] = numbers[name]
    annotated = np.zeros(len(activity), bool)
    for region in reference.uem or [(0, len(features) / FRAME_RATE)]:
        annotated[_span(*region)] = True
    for region in (*reference.gaps, *repeats):
        annotated[_span(*region)] = False
    for start, end in regions((talking > 0) & ~is_speech(activity)):
        if end - start > 2 * BLOCK_RATE:  # too long for a pause: speech that the model misses
            activity[start:end] = SPEECH
    activity[~annotated | ((talking == 0) & is_speech(activity))] = UNKNOWN
    speakers[talking > 1] = NOBODY
    genders = {numbers[n]: GENDERS.index(g) for n, g in reference.genders.items() if n in numbers}
    return activity, _speakers(features, activity, speakers, model, genders)


def _span(start: float, end: float) -> slice:
    return slice(max(round(start * BLOCK_RATE), 0), max(round(end * BLOCK_RATE), 0))


def _speakers(
    features: np.ndarray,
    activity: np.ndarray,
    speakers: np.ndarray,
    model: Model,
    genders: dict[int, int],
) -> list[Excerpt]:
    """Each speaker's speech, divided by band: one person may be on a line, and then come in."""
    found = []
    spoken = is_speech(activity)
    for speaker, blocks in enumerate(rows_by_label(np.where(spoken, speakers, NOBODY))):
        if len(blocks):
            pieces = np.array_split(blocks, -(-len(blocks) // (20 * BLOCK_RATE)))
            scores = np.array([condition_scores(speech_of(features, p), model) for p in pieces])
            gender = genders.get(speaker, int(scores.max(axis=2).sum(axis=0).argmax()))
            bands = np.repeat(scores[:, gender].argmax(axis=1), [len(p) for p in pieces])
            found += [Excerpt(blocks[bands == b], speaker, gender, b) for b in np.unique(bands)]
    return found
