"""From recordings of one person to the voiceprint of a name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spkarchive.core.diarization.excerpts import MIN_EXCERPT_BLOCKS, tiles
from spkarchive.core.diarization.pipeline import diarize
from spkarchive.core.diarization.segmentation import detect_speech
from spkarchive.core.diarization.speakers import (
    condition_scores,
    likeliest,
    plausible_spaces,
    speaker_statistics,
    speech_of,
)
from spkarchive.core.features.frames import (
    BANDS,
    BLOCK,
    BLOCK_RATE,
    FRAME_RATE,
    SAMPLE_RATE,
    TELEPHONE,
)
from spkarchive.core.models.classes import is_speech, space_of
from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.confidence import log_odds
from spkarchive.core.recognition.voiceprint import Voiceprint, min_seconds

EXCERPTS = 10
"""Of one recording, that a network embeds."""
CLEAR_SHARE = 2 / 3
"""Of a clip's speech, for its main speaker to be the person without any other sign of it."""
UNLIKELY_LOG_ODDS = -4.0
"""Below these, a clip is not the person who was enrolled before."""

Doubt = Literal["several people", "someone else"]


@dataclass(frozen=True)
class Enrolment:
    """Speech of one person from one recording: all that a name needs, under any model."""

    speech: np.ndarray
    """float16 (frames, bands, values), end to end."""
    band: int
    excerpts: np.ndarray
    """(excerpts, 2): the start and end, in seconds of the recording, of what a network embeds."""
    mlsf: np.ndarray | None = None
    """The same frames as the second paper has them, where the audio was at hand."""
    embedding: np.ndarray | None = None
    network: str = ""
    """The key of the network that made the embedding."""

    @property
    def seconds(self) -> float:
        return len(self.speech) / FRAME_RATE


def enrolled_voiceprint(
    enrolment: Enrolment, model: Model, keep_frames: bool = False
) -> Voiceprint:
    """Studio speech gives a telephone model too, from the band that a line would pass.

    A speaker whose gender was guessed wrongly meets the name in the common space. In the other
    gender's spaces any two women, or two men, would seem alike, as both differ from its impostors.
    """
    plausible = plausible_spaces(condition_scores(enrolment.speech, model))
    bands = {enrolment.band, TELEPHONE}
    spaces = [space_of(space // len(BANDS), band) for space in plausible for band in bands]
    blocks = np.arange(len(enrolment.speech) // BLOCK)
    found = speaker_statistics(enrolment.speech, blocks, model, spaces, keep_frames).voiceprint
    return replace(
        found, embedding=None if needs_embedding(enrolment, model) else enrolment.embedding
    )


def needs_embedding(enrolment: Enrolment, model: Model) -> bool:
    """Whether its embedding, or the lack of one, is not that of the model's network."""
    return enrolment.network != (model.network.key if model.network else "")


def embedded(
    enrolment: Enrolment, samples: Sequence[np.ndarray], network: EmbeddingNetwork
) -> Enrolment:
    """With its embedding, from the `samples` of its excerpts."""
    total = np.zeros(network.size, np.float32)
    for excerpt in samples:
        total += network.embed(excerpt) * np.float32(len(excerpt) / SAMPLE_RATE)
    return replace(enrolment, embedding=total, network=network.key)


def speakers_in(
    features: np.ndarray, model: Model, lines: np.ndarray | None = None
) -> list[Enrolment]:
    """Everybody who speaks in a clip, the one who speaks most first."""
    turns = diarize(features, model, DiarizerOptions()).turns
    found = (
        speech_within(features, turns.of(speaker).spans, model, lines)
        for speaker in np.unique(turns.speaker)
    )
    return sorted(filter(None, found), key=lambda enrolment: -enrolment.seconds)


def speech_within(
    features: np.ndarray, spans: np.ndarray, model: Model, lines: np.ndarray | None = None
) -> Enrolment | None:
    """The speech in `spans`, (spans, 2) in frames, which are known to hold one person."""
    inside = np.zeros(len(features) // BLOCK, bool)
    for start, end in (spans + BLOCK // 2) // BLOCK:
        inside[start:end] = True
    blocks = np.flatnonzero(inside)
    blocks = blocks[is_speech(detect_speech(speech_of(features, blocks), model))]
    if not len(blocks):
        return None
    speech = speech_of(features, blocks)
    band = likeliest(condition_scores(speech, model)).band
    mlsf = None if lines is None else speech_of(lines, blocks)
    return Enrolment(speech, band, _excerpts(inside, blocks) / BLOCK_RATE, mlsf)


def _excerpts(inside: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """(excerpts, 2) in blocks: of the half that holds most speech, some from all over."""
    spans = tiles(np.flatnonzero(inside))[:, :2]
    spoken = np.diff(np.searchsorted(speech, spans)).ravel()
    best = np.sort(np.argsort(-spoken, kind="stable")[: max(EXCERPTS, len(spans) // 2)])
    best = best[spoken[best] >= MIN_EXCERPT_BLOCKS]
    return spans[best[np.linspace(0, len(best) - 1, min(EXCERPTS, len(best)), dtype=int)]]


def own_speech(
    clips: Sequence[Sequence[Enrolment]], known: Voiceprint, model: Model
) -> list[Enrolment | Doubt]:
    """Which speaker of each clip, as `speakers_in` gives them, is the person being enrolled.

    It is the one who passes for the person as far as they are `known`, also from the clearer
    clips; or else the one who clearly speaks most.
    """
    backend, chosen = Backend(model), {}
    margins = [2 * clip[0].seconds - sum(speaker.seconds for speaker in clip) for clip in clips]
    for number in np.argsort(np.negative(margins), kind="stable").tolist():
        clip = clips[number]
        chosen[number] = choice = _choose(clip, known, model, backend)
        if isinstance(choice, Enrolment) and len(chosen) < len(clips):
            known += enrolled_voiceprint(choice, model)
    return [chosen[number] for number in range(len(clips))]


def _choose(
    clip: Sequence[Enrolment], known: Voiceprint, model: Model, backend: Backend
) -> Enrolment | Doubt:
    clear = clip[0].seconds >= CLEAR_SHARE * sum(speaker.seconds for speaker in clip)
    enough = min_seconds(model).to_enrol
    if known.seconds() >= enough and (clip[1:] or clip[0].seconds >= enough):
        voiceprints = [
            replace(
                speaker_statistics(
                    speaker.speech, np.arange(len(speaker.speech) // BLOCK), model
                ).voiceprint,
                embedding=speaker.embedding,
            )
            for speaker in clip
        ]
        scores = backend.scores(backend.prepare(voiceprints), backend.prepare([known]))[:, 0]
        if scores.max() >= backend.decision.threshold:
            return clip[int(scores.argmax())]
        odds = log_odds(scores[0], backend.decision, clip[0].seconds, known.seconds())
        if clear and clip[0].seconds >= enough and odds < UNLIKELY_LOG_ODDS:
            return "someone else"
    return clip[0] if clear else "several people"
