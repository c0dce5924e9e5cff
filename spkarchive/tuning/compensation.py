"""Learns a network's channel compensation from any recordings of speech."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spkarchive.compute.isolation import Failure, read_span
from spkarchive.core.diarization.excerpts import excerpts_of
from spkarchive.core.diarization.segmentation import detect_speech
from spkarchive.core.features.frames import BLOCK_SAMPLES
from spkarchive.core.features.frontend import extract
from spkarchive.core.models.classes import SPEECH
from spkarchive.core.models.embedding import Compensation, EmbeddingNetwork
from spkarchive.core.models.model import Model
from spkarchive.formats.audio import AudioReader
from spkarchive.training import augmentation
from spkarchive.tuning.shows import RunContext

EXCERPTS = 400
"""The excerpts of speech that the compensation is learnt from."""
OPENING_SECONDS = 600
"""Only the start of each recording is read."""


def compensated(model: Model, recordings: Sequence[AudioReader], context: RunContext) -> Model:
    """The model with a compensation for its embedding network, if it has the network and none."""
    if model.network is None or _has_learnt(model) or not recordings:
        return model
    chosen = recordings[:: -(-len(recordings) // EXCERPTS)]
    task = partial(_offsets, model, model.network, -(-EXCERPTS // len(chosen)))
    found = context.each("Learning the channel compensation", task, list(enumerate(chosen)))
    offsets = np.concatenate(found)
    if not len(offsets):
        context.progress.warn(
            f"no speech could be read from audio such as {chosen[0].location}, so channels stay "
            "in the network's embeddings; tune again with the audio to take them out"
        )
    return replace(model, compensation=Compensation.of(model.network, offsets))


def _has_learnt(model: Model) -> bool:
    """False for the identity matrix, which is what learning from no speech gives."""
    if not (model.compensation and model.knows_network):
        return False
    matrix = model.compensation.matrix
    return not np.array_equal(matrix, np.eye(len(matrix)))


def _offsets(
    model: Model, network: EmbeddingNetwork, count: int, task: tuple[int, AudioReader]
) -> np.ndarray:
    seed, recording = task
    offsets, rng = [np.zeros((0, network.size), np.float32)], np.random.default_rng(seed)
    samples = read_span(recording, 0, OPENING_SECONDS)
    if isinstance(samples, Failure):  # An archive's audio may be gone.
        return offsets[0]
    speech = np.flatnonzero(detect_speech(extract([samples]), model) == SPEECH)
    for start, end in excerpts_of(speech, count) * BLOCK_SAMPLES:
        offsets.append(channel_offsets(samples[start:end], network, rng))
    return np.concatenate(offsets)


def channel_offsets(
    samples: np.ndarray, network: EmbeddingNetwork, rng: np.random.Generator
) -> np.ndarray:
    """(channels, size): how far three simulated channels move the embedding of one excerpt."""
    make_noise = (augmentation.hiss, augmentation.beat, augmentation.tones)[rng.integers(3)]
    noise = make_noise(len(samples), rng)
    noisy = augmentation.mix(augmentation.microphone(samples, rng), noise, rng.uniform(10, 30))
    coded = augmentation.codec(samples, rng)
    if rng.random() < 0.6:
        coded = augmentation.low_pass(coded, rng)
    versions = augmentation.telephone(samples, rng), noisy, coded
    return np.array([network.embed(version) for version in versions]) - network.embed(samples)
