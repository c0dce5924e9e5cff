"""Speech activity detection: Viterbi decoding over a GMM per kind of sound."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from spkarchive.core.diarization import viterbi
from spkarchive.core.diarization.windows import SPEECH_COUNT
from spkarchive.core.features.context import SUMMARY, context
from spkarchive.core.features.frames import (
    BLOCK_RATE,
    CEPSTRA,
    DB_PER_NEPER,
    ENERGY,
    STUDIO,
    TELEPHONE,
    in_blocks,
    regions,
)
from spkarchive.core.models.classes import (
    MUSIC,
    NOISE,
    SILENCE,
    SPEECH,
    SPEECH_OVER_MUSIC,
    is_speech,
)
from spkarchive.core.models.model import Model

MIXTURE_WEIGHT = 0.1
"""Of the GMMs' log-likelihoods, whose dimensions overlap, beside the classifiers' log posterior."""
MUSIC_BIAS_NATS = 1.5
"""Nats per block. Speech lost to its bed cannot be found again, while a singer can be dropped."""
ROOM_NOISE_NATS = 6.0
"""Per block, against speech and music, in what is surely room noise."""
FORMANT_NORMS = 1.5, 1.9
"""The norm of the cepstra from the third on: noise below the first, and speech above the second."""
QUIET_DB = 3, 10
"""Under the peak of `LEVEL_BLOCKS` around: from where a sound may be room noise, and fully so."""
DISTANT_DB = 15
"""A voice so far under that peak may be in the background."""
CLEAN_DB = 25, 35
"""From that peak down to the noise floor: from where formants would show, and surely so."""
PHRASE_BLOCKS, FLOOR_BLOCKS, LEVEL_BLOCKS = 15, 10 * BLOCK_RATE, 60 * BLOCK_RATE
PENALTY = 4.0
"""For a change of activity, in nats."""
MAX_NON_SPEECH = 0.6
"""Clusters whose mean probability of non-speech is above this are dropped."""
BRIEF_BLOCKS = 4 * BLOCK_RATE
"""That probability counts double for a cluster this brief."""
MIN_MISSED_BLOCKS, MIN_MISSED_POSTERIOR = 10, 0.75
"""Of speech that is kept although the network finds nobody in it."""
MAX_PHRASE_BLOCKS = 6 * BLOCK_RATE
MIN_PHRASE_POSTERIOR = 0.05
"""The posterior of speech in a phrase that its bed nearly drowns. Music alone gets next to none."""


@dataclass(frozen=True)
class Activity:
    kinds: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""
    posteriors: np.ndarray
    """(blocks, activities): the mean of the classifiers' posteriors."""
    loudness: np.ndarray
    """(blocks,): amplitude, from 0 to 1 at the loudest frame nearby."""
    voice: np.ndarray
    """(blocks,): see `voice_and_room_noise`."""

    @property
    def speech(self) -> np.ndarray:
        """The indices of the blocks that hold speech."""
        return np.flatnonzero(is_speech(self.kinds))


def detect_activity(features: np.ndarray, model: Model) -> Activity:
    described = context(features)
    posteriors = np.mean([member.posteriors(described) for member in model.classifiers], axis=0)
    summary = np.ascontiguousarray(described[:, :SUMMARY])
    likelihoods = np.column_stack([gmm.log_likelihoods(summary) for gmm in model.activity])
    scores = np.log(posteriors + np.float32(1e-3)) + np.float32(MIXTURE_WEIGHT) * likelihoods
    scores[:, MUSIC] -= MUSIC_BIAS_NATS
    voice, room_noise = voice_and_room_noise(features)
    scores[:, :NOISE] -= ROOM_NOISE_NATS * room_noise[:, None]
    penalties = np.full(len(scores), PENALTY, np.float32)
    kinds = viterbi.decode(np.ascontiguousarray(scores), penalties)
    return Activity(kinds, posteriors, np.exp(described[:, 0] / 2), voice)


def voice_and_room_noise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(blocks,) each, from 0 to 1: how much the loud frames nearby sound like a voice in the
    foreground, and how much they sound like rustling or breath.

    Such noise comes and goes as speech does, which is all that the classifiers read. But it has no
    formants, so its higher cepstra are small. Speech under loud noise has few too, so only a quiet
    sound in a clean recording counts.
    """
    blocks = in_blocks(features)
    loudest = blocks[np.arange(len(blocks)), blocks[:, :, TELEPHONE, ENERGY].argmax(axis=1)]
    energy = loudest[:, TELEPHONE, ENERGY]
    level = maximum_filter1d(energy, PHRASE_BLOCKS)
    weights = np.exp((energy - level) / 2) + np.float32(1e-3)
    norms = np.linalg.norm(loudest[:, STUDIO, 2:CEPSTRA], axis=1)
    total, weight = uniform_filter1d([norms * weights, weights], PHRASE_BLOCKS)
    formants = np.interp(total / weight, FORMANT_NORMS, (0, 1))
    peak, floor = maximum_filter1d(energy, LEVEL_BLOCKS), minimum_filter1d(energy, FLOOR_BLOCKS)
    under_db = (peak - level) * DB_PER_NEPER
    quiet = np.interp(under_db, QUIET_DB, (0, 1))
    clean = np.interp((peak - floor) * DB_PER_NEPER, CLEAN_DB, (0, 1))
    return formants * (under_db < DISTANT_DB), (1 - formants) * quiet * clean


def with_network_counts(activity: Activity, kinds: np.ndarray, counts: np.ndarray) -> Activity:
    """The network's decision between speech, noise and silence, where it has made one.

    It has no class for music, so what `kinds` has as music stays music. It also misses some
    distorted voices, so a whole phrase that the classifiers are sure of stays speech.
    `counts` is the expected number of speakers in each block, or NaN.
    """
    speaking, silent = counts >= SPEECH_COUNT, counts < SPEECH_COUNT
    for start, end in regions(silent & (kinds == SPEECH)).tolist():
        sure = activity.posteriors[start:end, SPEECH] * activity.voice[start:end]
        belief = np.average(sure, weights=activity.loudness[start:end])
        if end - start >= MIN_MISSED_BLOCKS and belief > MIN_MISSED_POSTERIOR:
            silent[start:end] = False
    posteriors = activity.posteriors.copy()
    posteriors[speaking, SPEECH] += posteriors[speaking, NOISE:].sum(axis=1)
    posteriors[speaking, NOISE:] = 0
    kinds = np.where(speaking & (kinds >= NOISE), SPEECH, kinds)
    kinds = np.where(silent & (kinds == SPEECH), SILENCE, kinds)
    kinds = np.where(silent & (kinds == SPEECH_OVER_MUSIC), MUSIC, kinds)
    return replace(activity, kinds=kinds, posteriors=posteriors)


def without_false_speakers(
    activity: Activity, speech: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    """Each block's activity, once singers and sound effects have lost their speech.

    `speakers` labels the speech blocks. A cluster is dropped whole, by the probability of
    non-speech in its louder blocks and by how brief it is.
    """
    kinds = activity.kinds.copy()
    weights = activity.loudness[speech]
    others = activity.posteriors[speech, MUSIC:].T
    sums = np.column_stack([np.bincount(speakers, weights * column) for column in others])
    doubts = sums / np.bincount(speakers, weights)[:, None]

    brevity = 1 + BRIEF_BLOCKS / np.bincount(speakers)
    false = (doubts.sum(axis=1) * brevity > MAX_NON_SPEECH)[speakers]
    kinds[speech[false]] = MUSIC + doubts.argmax(axis=1)[speakers[false]]
    return kinds


def masked_phrases(activity: Activity, kinds: np.ndarray, speakers: np.ndarray) -> list[slice]:
    """What was taken for music in the middle of one speaker's talk, but has a trace of speech.

    `kinds` and `speakers` label every block.
    """
    gaps = (slice(start, end) for start, end in regions(~is_speech(kinds)).tolist())
    return [
        gap
        for gap in gaps
        if gap.start > 0
        and gap.stop < min(len(kinds), gap.start + MAX_PHRASE_BLOCKS)
        and speakers[gap.start - 1] == speakers[gap.stop] >= 0
        and np.mean(kinds[gap] == MUSIC) > 0.5
        and activity.posteriors[gap, :MUSIC].sum(axis=1).mean() > MIN_PHRASE_POSTERIOR
    ]
