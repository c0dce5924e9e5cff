"""Viterbi decoding with a penalty for each change of state, and resegmentation by it."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from spkarchive.core.diarization import bic
from spkarchive.core.features.frames import DB_PER_NEPER, ENERGY, TELEPHONE, in_blocks
from spkarchive.core.jit import kernel

PENALTY = 150.0
PENALTY_IN_DIP = 90.0
PENALTY_AFTER_PAUSE = 40.0
"""For a change of speaker, in nats."""
DIP_DB, DIP_BLOCKS = (15, 30), 21
"""How far under the peak of so many blocks a dip in the energy begins, and where it is whole."""
FEWEST_FRAMES = 100
"""A Gaussian of fewer frames fits only its own, so it is not offered."""


@kernel
def decode(scores: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The state at each step, given log scores (steps, states).

    `penalties[t]` is the price of being in another state at step `t` than at the step before.
    """
    steps, states = scores.shape
    path = np.zeros(steps, np.int32)
    if steps == 0:
        return path
    leaders = np.zeros(steps, np.int32)
    stayed = np.ones((steps, states), np.bool_)
    best = np.zeros(states, np.float32)
    for t in range(steps):
        leader = 0
        for s in range(states):
            if best[s] > best[leader]:
                leader = s
        leaders[t], top = leader, best[leader]
        for s in range(states):
            stayed[t, s] = best[s] - top >= -penalties[t]
            best[s] = max(best[s] - top, -penalties[t]) + scores[t, s]
    state = np.int32(np.argmax(best))
    for t in range(steps - 1, -1, -1):
        path[t] = state
        if not stayed[t, state]:
            state = leaders[t]
    return path


def change_penalties(features: np.ndarray, speech: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """float32: the price of a change of speaker at each of the `speech` blocks.

    It is low after a pause or a dip. `changes` is the network's probability of one, or NaN.
    """
    energy = in_blocks(features[:, TELEPHONE, ENERGY]).mean(axis=1)
    dip_db = (maximum_filter1d(energy, DIP_BLOCKS) - energy) * DB_PER_NEPER
    plain = np.interp(
        np.maximum(dip_db[speech], dip_db[speech - 1]), DIP_DB, (PENALTY, PENALTY_IN_DIP)
    )
    plain[np.diff(speech, prepend=speech[0]) > 1] = PENALTY_AFTER_PAUSE
    guided = plain * (1 - changes) ** 2
    return np.where(np.isnan(changes), plain, guided).astype(np.float32)


def resegment(moments: np.ndarray, speakers: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Each block's speaker, numbered from 0. Speakers that lose all their blocks are gone."""
    models = bic.pooled(moments, speakers)
    frames = models[:, 0, 0]
    scores = bic.log_likelihoods(moments, models[frames >= min(FEWEST_FRAMES, frames.max())])
    return renumbered(decode(scores, penalties))


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]
