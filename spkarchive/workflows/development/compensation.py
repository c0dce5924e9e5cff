"""Learns a network's channel compensation from any recordings of speech."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spkarchive.diarization.ear import excerpts_of
from spkarchive.diarization.segmentation import listen
from spkarchive.features.blocks import BLOCK_SAMPLES
from spkarchive.features.frontend import extract
from spkarchive.formats.audio import AudioReader
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SPEECH
from spkarchive.models.compensation import Compensation
from spkarchive.models.embedder import Embedder
from spkarchive.training.moves import channel_moves
from spkarchive.workflows.decoding import Failure, read_span
from spkarchive.workflows.development.bench import Bench

EXCERPTS = 400
"""A quarter of them gives most of the gain."""
OPENING = 600
"""The seconds that are read of a recording."""


def compensated(model: Model, recordings: Sequence[AudioReader], bench: Bench) -> Model:
    """The model as it is, if it has no network or has learnt its compensation already."""
    if model.network is None or _has_learnt(model) or not recordings:
        return model
    chosen = recordings[:: -(-len(recordings) // EXCERPTS)]
    task = partial(_moves, model, model.network, -(-EXCERPTS // len(chosen)))
    found = bench.each("Hearing speech through other channels", task, list(enumerate(chosen)))
    moves = np.concatenate(found)
    if not len(moves):
        bench.progress.warn(
            f"no speech could be read from audio such as {chosen[0].location}, so channels stay "
            "in the network's embeddings; tune again with the audio to take them out"
        )
    return replace(model, compensation=Compensation.of(model.network, moves))


def _has_learnt(model: Model) -> bool:
    """One that was learnt from no speech changes nothing."""
    if not (model.compensation and model.knows_network):
        return False
    matrix = model.compensation.matrix
    return not np.array_equal(matrix, np.eye(len(matrix)))


def _moves(
    model: Model, network: Embedder, count: int, task: tuple[int, AudioReader]
) -> np.ndarray:
    seed, recording = task
    moves, rng = [np.zeros((0, network.size), np.float32)], np.random.default_rng(seed)
    samples = read_span(recording, 0, OPENING)
    if isinstance(samples, Failure):  # An archive's audio may be gone.
        return moves[0]
    speech = np.flatnonzero(listen(extract([samples]), model) == SPEECH)
    for start, end in excerpts_of(speech, count) * BLOCK_SAMPLES:
        moves.append(channel_moves(samples[start:end], network, rng))
    return np.concatenate(moves)
