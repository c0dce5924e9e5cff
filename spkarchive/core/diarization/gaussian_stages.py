"""The stages that model one part of a show by single Gaussians: BIC and resegmentation."""

from typing import Literal

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.activity import (
    Activity,
    masked_phrases,
    without_false_speakers,
)
from spkarchive.core.diarization.bic import detect_changes
from spkarchive.core.diarization.cues import OVERLAP_COUNT, Cues
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import change_penalties, renumbered, resegment
from spkarchive.core.features.frames import BLOCK_RATE, runs
from spkarchive.core.models.classes import SPEECH_OVER_MUSIC, is_speech
from spkarchive.core.parameters import Parameters
from spkarchive.core.turns import NOBODY

MIN_SPEECH_BLOCKS = BLOCK_RATE // 2
"""Less sound than this cannot be told from a click."""
RESEGMENTATIONS = 2
COARSE_PENALTY = 3.5
"""BIC's lambda at which clusters are whole speakers, or whole kinds of sound, but not pure."""
SHORT_TURN_BLOCKS = 2 * BLOCK_RATE
SHORT_TURN_DISCOUNT = 0.6
"""Of the price of a change, in the search for short turns: even a one-word reply then shows."""
PROBE_BLOCKS = 60 * BLOCK_RATE

Stage = Literal["segments", "bic"]


def cluster_part(
    features: np.ndarray,
    activity: Activity,
    novel: np.ndarray,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's cluster and activity. Only the `novel` blocks, a mask, get a cluster."""
    speakers, speech = np.full(len(activity.kinds), NOBODY, np.int32), activity.speech
    speech = speech[novel[speech]]
    if cues:
        speech = speech[~(cues.counts[speech] >= OVERLAP_COUNT)]
    if len(speech) < MIN_SPEECH_BLOCKS:
        return speakers, activity.kinds
    moments = bic.block_moments(features, speech)
    found = _bic_clusters(features, speech, moments, parameters, 1, until, cues)
    kinds = without_false_speakers(activity, speech, _coarse(moments, found))
    spoken = is_speech(kinds[speech])
    speech, found = speech[spoken], renumbered(found[spoken])
    if len(speech) and found.max() + 1 < fewest:
        found = _bic_clusters(features, speech, moments[spoken], parameters, fewest, until, cues)
    speakers[speech] = found
    for phrase in masked_phrases(activity, kinds, speakers):
        speakers[phrase], kinds[phrase] = speakers[phrase.stop], SPEECH_OVER_MUSIC
    return speakers, kinds


def _bic_clusters(
    features: np.ndarray,
    speech: np.ndarray,
    moments: np.ndarray,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None,
) -> np.ndarray:
    """The cluster of each speech block. No step may leave fewer than `fewest` clusters."""
    after_pause = np.diff(speech, prepend=speech[0]) > 1
    changes = cues.changes(speech) if cues else np.full(len(speech), np.nan)
    labels = detect_changes(
        moments, after_pause, round(parameters.change_window_seconds * BLOCK_RATE)
    )
    if labels[-1] + 1 < fewest:
        pieces = max(min(fewest, len(speech) // MIN_SPEECH_BLOCKS), 1)
        return np.arange(len(speech), dtype=np.int32) * pieces // len(speech)
    cuts = np.cumsum(changes >= 0.5, dtype=np.int32)
    labels = renumbered(labels + cuts)
    apart = np.diff(cuts[np.unique(labels, return_index=True)[1]], prepend=0) > 0
    joined = bic.join_neighbours(bic.pooled(moments, labels), apart, parameters.neighbour_penalty)
    if joined[-1] + 1 >= fewest:
        labels = joined[labels]
    if until == "segments":
        return labels
    owners = bic.cluster_many(bic.pooled(moments, labels), parameters.cluster_penalty, fewest)
    labels = owners[labels]
    penalties = change_penalties(features, speech, changes)
    for _ in range(RESEGMENTATIONS):
        moved = resegment(moments, labels, penalties)
        if moved.max() + 1 >= fewest:
            labels = moved
    return labels


def _coarse(moments: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each block's rough speaker: its cluster after BIC has gone on with `COARSE_PENALTY`."""
    return renumbered(bic.cluster(bic.pooled(moments, clusters), COARSE_PENALTY, 1))[clusters]


def speaker_fit(
    moments: np.ndarray, alone: np.ndarray, clusters: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    """(blocks, speakers): the log-likelihood under the best of each speaker's Gaussians.

    A speaker has one for each kind of sound that BIC tells apart, such as before and under rain.
    """
    gaussians, kinds = bic.pooled(moments[alone], clusters), []
    for rows in rows_by_label(speakers):
        own = gaussians[np.unique(clusters[rows])]
        kinds.append(bic.pooled(own, renumbered(bic.cluster(own, COARSE_PENALTY, 1))))
    firsts = np.cumsum([0, *map(len, kinds[:-1])])
    return np.maximum.reduceat(bic.log_likelihoods(moments, np.vstack(kinds)), firsts, axis=1)


def worth_scanning(features: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The blocks at which the network is run first.

    They are the middle of whatever may be a short turn, and one block in each minute of speech:
    at a change of speaker if there is one, since that is where people talk over each other.
    """
    if not len(speech := np.flatnonzero(clusters != NOBODY)):
        return speech
    moments = bic.block_moments(features, speech)
    labels = _coarse(moments, renumbered(clusters[speech]))
    penalties = change_penalties(features, speech, np.full(len(speech), np.nan))
    start, end, _ = runs(resegment(moments, labels, penalties * np.float32(SHORT_TURN_DISCOUNT))).T
    short = (start + end)[end - start < SHORT_TURN_BLOCKS] // 2
    candidates = np.r_[short, start[1:], np.arange(0, len(speech), PROBE_BLOCKS)]
    probes = candidates[np.unique(candidates // PROBE_BLOCKS, return_index=True)[1]]
    return speech[np.r_[short, probes]]
