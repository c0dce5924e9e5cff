"""How channels move a network's embeddings: the same speech, heard again through each."""

import numpy as np

from spkarchive.models.embedder import Embedder
from spkarchive.training import channels


def channel_moves(samples: np.ndarray, network: Embedder, rng: np.random.Generator) -> np.ndarray:
    """(channels, size), for one excerpt of speech. It needs no label."""
    length = len(samples)
    behind = (channels.hiss, channels.beat, channels.tones)[rng.integers(3)](length, rng)
    elsewhere = channels.mix(channels.microphone(samples, rng), behind, rng.uniform(10, 30))
    thinned = channels.codec(samples, rng)
    if rng.random() < 0.6:
        thinned = channels.low_pass(thinned, rng)
    versions = channels.telephone(samples, rng), elsewhere, thinned
    return np.array([network.embed(version) for version in versions]) - network.embed(samples)
