"""Learns a network's channel compensation from any recordings of speech."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.diarization.ear import excerpts_of
from spkarchive.diarization.segmentation import listen
from spkarchive.errors import UserError
from spkarchive.features.blocks import BLOCK_SAMPLES
from spkarchive.features.frontend import extract
from spkarchive.formats.audio import AudioReader
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SPEECH
from spkarchive.models.compensation import Compensation
from spkarchive.models.embedder import Embedder
from spkarchive.training.moves import channel_moves
from spkarchive.workflows.development.bench import Bench

EXCERPTS = 400
"""A quarter of them gives most of the gain."""
OPENING = 600
"""The seconds that are read of a recording."""


class Recording(NamedTuple):
    location: str
    channel: int | None = None
    track: int | None = None


def compensated(model: Model, recordings: Sequence[Recording], bench: Bench) -> Model:
    """The model as it is, if it has no network or knows it already."""
    if model.network is None or model.knows_network or not recordings:
        return model
    chosen = recordings[:: -(-len(recordings) // EXCERPTS)]
    task = partial(_moves, model, model.network, -(-EXCERPTS // len(chosen)))
    found = bench.each("Hearing speech through other channels", task, list(enumerate(chosen)))
    return replace(model, compensation=Compensation.of(model.network, np.concatenate(found)))


def _moves(model: Model, network: Embedder, count: int, task: tuple[int, Recording]) -> np.ndarray:
    seed, recording = task
    moves, rng = [np.zeros((0, network.size), np.float32)], np.random.default_rng(seed)
    try:
        [samples] = AudioReader(*recording).excerpts([(0, OPENING)])
    except UserError:  # An archive's audio may be gone.
        return moves[0]
    speech = np.flatnonzero(listen(extract([samples]), model) == SPEECH)
    for start, end in excerpts_of(speech, count) * BLOCK_SAMPLES:
        moves.append(channel_moves(samples[start:end], network, rng))
    return np.concatenate(moves)
