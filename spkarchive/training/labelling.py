"""Labels for each kind of corpus: edited speech, annotated shows, and shows with no labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from spkarchive.diarization.conditions import condition_scores
from spkarchive.diarization.pipeline import diarize
from spkarchive.diarization.segmentation import NOBODY, listen
from spkarchive.diarization.speakers import rows_by_label, speech_of
from spkarchive.features.blocks import BLOCK, BLOCK_RATE, regions
from spkarchive.features.frames import FRAME_RATE
from spkarchive.features.frontend import extract
from spkarchive.metrics.annotation import Annotation
from spkarchive.models.bundle import Model
from spkarchive.models.classes import GENDERS, SPEECH, is_speech
from spkarchive.settings.diarizer import DiarizerOptions
from spkarchive.training import channels, scenes
from spkarchive.training.examples import Excerpt

UNKNOWN = -1

Labels = tuple[np.ndarray, list[Excerpt]]
"""Each block's activity, and who speaks in which blocks."""


def edited(
    recordings: Sequence[scenes.Recording],
    backgrounds: scenes.Backgrounds,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Labels]:
    """The features and labels of a programme edited from clean speech."""
    activity: list[np.ndarray] = [np.zeros(0, np.int8)]
    excerpts = []

    def broadcast() -> Iterator[np.ndarray]:
        first = 0
        for cut in scenes.edit(recordings, backgrounds, rng):
            if cut.recording is not None:
                blocks = first + np.flatnonzero(is_speech(cut.activity))
                excerpts.append(
                    Excerpt(blocks, cut.recording.speaker, cut.recording.gender, cut.band, cut.take)
                )
            activity.append(cut.activity)
            first += len(cut.activity)
            yield channels.noise_floor(cut.samples, rng)

    features = extract(broadcast())
    return features, (np.concatenate(activity), excerpts)


def by_model(features: np.ndarray, model: Model) -> Labels:
    found = diarize(features, model, DiarizerOptions())
    activity = listen(features, model)
    speakers = np.full(len(activity), NOBODY)
    for start, end, speaker in found.turns:
        speakers[start // BLOCK : end // BLOCK] = speaker
    activity[is_speech(activity) & (speakers == NOBODY)] = UNKNOWN
    return activity, _speakers(features, activity, speakers, model, {})


def by_reference(features: np.ndarray, reference: Annotation, model: Model) -> Labels:
    """The reference says who speaks; the model tells the kinds of speech and non-speech apart."""
    activity = listen(features, model)
    names = sorted({turn.speaker for turn in reference.turns})
    numbers = {name: number for number, name in enumerate(names)}
    speakers, talking = np.full(len(activity), NOBODY), np.zeros(len(activity), np.int32)
    for start, end, name in reference.turns:
        talking[_span(start, end)] += speakers[_span(start, end)] != numbers[name]
        speakers[_span(start, end)] = numbers[name]
    annotated = np.zeros(len(activity), bool)
    for region in reference.uem or [(0, len(features) / FRAME_RATE)]:
        annotated[_span(*region)] = True
    for region in reference.gaps:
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
