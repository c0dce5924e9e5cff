"""From each block's speaker to turns, with the segmentation network's edges and overlap."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from spkarchive.core.diarization.windows import (
    HOP_BLOCKS,
    SPEECH_COUNT,
    WINDOW_BLOCKS,
    Cues,
    block_levels,
    is_alone,
)
from spkarchive.core.features.frames import (
    BLOCK,
    BLOCK_RATE,
    DB_PER_NEPER,
    ENERGY,
    FRAME_RATE,
    TELEPHONE,
    bridged,
    regions,
    runs,
)
from spkarchive.core.turns import NOBODY, Turns

OVERLAP_EDGE_COUNT, OVERLAP_PEAK_COUNT = 1.25, 1.6
"""Expected speakers. Overlap must reach the second, and lasts while they stay above the first,
since the network is slow to hear a voice that starts or ends under another."""
MAX_PAUSE_FRAMES = FRAME_RATE
"""A turn goes on through a pause up to this long, if nobody else speaks in it."""
MAX_INTERRUPTED_FRAMES = FRAME_RATE // 2
"""And through one up to this long, whoever speaks in it."""
PAUSE_DB, PEAK_BLOCKS = 30, 31
"""A frame so far under the peak of so many blocks is in a pause."""
HANGOVER_FRAMES = 4
VOTE_BLOCKS = 2 * BLOCK_RATE
"""A block's vote on who a local speaker is falls by 1 / e at this distance."""
NEARBY_BLOCKS = 30 * BLOCK_RATE
"""The same, for the guess that an interrupter is someone who spoke nearby."""
FIT_WEIGHT = 0.5
"""Of a block's log-likelihood in that guess."""
MIN_VOTES = 0.4
"""With fewer, the second of two speakers is guessed."""


def turns_of(speakers: np.ndarray) -> Turns:
    """Turns from each block's speaker. A turn runs on through a short pause."""
    found = runs(speakers)
    return joined_turns(found[found[:, 2] != NOBODY] * (BLOCK, BLOCK, 1))


def joined_turns(rows: np.ndarray) -> Turns:
    """Turns from pieces (start frame, end frame, speaker), which may overlap, in any order."""
    rows = rows[np.lexsort((rows[:, 0], rows[:, 2]))]
    rows = bridged(rows, MAX_INTERRUPTED_FRAMES)
    starts, ends = np.sort(rows[:, 0]), np.sort(rows[:, 1])
    pauses = np.column_stack([rows[:-1, 1], rows[1:, 0]])
    others = np.searchsorted(starts, pauses[:, 1]) - np.searchsorted(ends, pauses[:, 0], "right")
    silent = (others == 0) & (np.diff(pauses).ravel() <= MAX_PAUSE_FRAMES)
    rows[:-1, 1] = np.where(silent & (np.diff(rows[:, 2]) == 0), rows[1:, 0], rows[:-1, 1])
    rows = bridged(rows, 0)
    return Turns.from_rows(rows[np.lexsort((rows[:, 2], rows[:, 0]))])


def audible(features: np.ndarray) -> np.ndarray:
    """(frames,): false in pauses, which a turn may span but does not begin or end with."""
    energy = features[:, TELEPHONE, ENERGY]
    peak = np.repeat(maximum_filter1d(energy[::BLOCK], PEAK_BLOCKS), BLOCK)[: len(energy)]
    return maximum_filter1d(energy > peak - PAUSE_DB / DB_PER_NEPER, 2 * HANGOVER_FRAMES + 1)


def pieces_of(
    speakers: np.ndarray, spoken: np.ndarray, sounding: np.ndarray, fit: np.ndarray, cues: Cues
) -> np.ndarray:
    """(pieces, 3): start frame, end frame and speaker, of one part of a show.

    `speakers` labels the blocks in which one person speaks, and `spoken` is a mask that also has
    those of overlap. Where the network finds no speech, the frames that are `sounding` count.
    `fit` is (blocks, speakers): log-likelihoods.
    """
    known = np.flatnonzero(speakers != NOBODY)
    frames = np.arange(len(speakers) * BLOCK)
    nearest = known[np.searchsorted((known[1:] + known[:-1] + 1) * (BLOCK / 2), frames + 0.5)]
    widened = spoken | np.r_[spoken[1:], False] | np.r_[False, spoken[:-1]]
    count = cues.frame_counts
    speaking = np.repeat(widened, BLOCK) & (count >= SPEECH_COUNT)
    speaking |= np.repeat(spoken & ~(cues.counts >= SPEECH_COUNT), BLOCK) & sounding[: len(count)]
    lanes = np.full((2, len(frames)), NOBODY, np.int32)
    lanes[0, speaking] = speakers[nearest[speaking]]
    for start, end in regions(speaking & (count >= OVERLAP_EDGE_COUNT)).tolist():
        if count[start:end].max() < OVERLAP_PEAK_COUNT:
            continue
        for piece in range(start, end, HOP_BLOCKS * BLOCK):
            stop = min(piece + HOP_BLOCKS * BLOCK, end)
            pair = _overlapping(piece // BLOCK, -(-stop // BLOCK), speakers, fit, cues)
            lanes[: len(pair), piece:stop] = pair[:, None]
    found = np.vstack([runs(lane) for lane in lanes])
    return found[found[:, 2] != NOBODY]


def _overlapping(
    start: int, end: int, speakers: np.ndarray, fit: np.ndarray, cues: Cues
) -> np.ndarray:
    """The two speakers, or the only one, of the blocks from `start` to before `end`.

    Each local speaker who speaks there is whoever has the blocks nearby in which they speak alone.
    For one who never speaks alone, it is a guess from the sound and from who else is present.
    """
    votes = np.zeros(fit.shape[1])
    for first in range(start - WINDOW_BLOCKS + 1, end):
        if first in cues.windows:
            levels, blocks = block_levels(cues.windows[first]), first + np.arange(WINDOW_BLOCKS)
            distance = np.maximum(np.maximum(start - blocks, blocks + 1 - end), 0)
            labels = speakers.take(blocks, mode="clip")
            voters = is_alone(levels) & (labels != NOBODY)
            weights = levels[voters] * np.exp(-distance[voters, None] / VOTE_BLOCKS)
            weights *= levels[distance == 0].mean(axis=0) / (weights.sum(axis=0) + 1)
            votes += np.bincount(labels[voters], weights.sum(axis=1), len(votes))
    known = np.flatnonzero(speakers != NOBODY)
    nearby = np.bincount(
        speakers[known], np.exp(-np.abs(known - start) / NEARBY_BLOCKS), len(votes)
    )
    present = np.flatnonzero(nearby)
    votes, prior, fit = votes[present], np.log(nearby[present]) / 2, fit[start:end, present]
    main = np.lexsort((fit.sum(axis=0), votes))[-1]
    # Each block sounds like the louder of the two, so the other need only explain some of them.
    guess = prior + FIT_WEIGHT * np.maximum(fit, fit[:, [main]]).mean(axis=0)
    ranked = np.lexsort((guess, votes * (votes > MIN_VOTES)))[::-1]
    return present[np.r_[main, ranked[ranked != main][:1]]]
