"""The paper's two clustering algorithms, stage by stage, for two speakers or more.

Both go by a segment's lead: the frame score of its likeliest speaker less that of the next.
With two models that is |ΔS|. With one model it is twice the frame score's distance from 50 %.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.interviews.svm import (
    Classifier,
    Trainer,
    against_each_other,
    against_world,
    frame_scores,
    lbg,
)
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.parameters import DEFAULTS, Parameters

SEED_FRAMES = 2 * FRAME_RATE
"""A segment longer than this may start a speaker."""
TRAINING_FRAMES = FRAME_RATE
"""A segment longer than this may train a model."""

# These three bound the work of the first three stages, which the paper lets grow as a square.
GROWTH = 0.5
"""A speaker gains one segment between two trainings, or this share of those it has."""
SCORED_FRAMES = 200
"""Of a segment, evenly spread."""
FRAMES_PER_CODEWORD = 16
MOST_SEGMENTS = 200
"""That the initial clustering takes, evenly spread."""

Members = list[list[int]]
"""Each speaker's segments."""


class Algorithm(NamedTuple):
    train: Trainer
    trusted: Callable[[int, int], int]
    """How many of a speaker's segments train the final model, given how many they have, and
    how many a speaker has on average."""


TWO_MODELS = Algorithm(against_world, lambda own, average: -(-own // 2))
ONE_MODEL = Algorithm(against_each_other, lambda own, average: -(-min(own, average) // 2))


@dataclass(frozen=True)
class Interview:
    segments: Sequence[np.ndarray]
    """The MLSF vectors of each; none is empty."""
    lengths: np.ndarray
    """In frames, pauses included."""
    world: Sequence[np.ndarray]
    """The small and the large world codebook."""
    parameters: Parameters = DEFAULTS

    def longer_than(self, frames: int, fewest: int) -> np.ndarray:
        """Those segments. With under `fewest`, the bar drops to half the length that gives them."""
        needed = np.sort(self.lengths)[-fewest:][0]
        return np.flatnonzero(self.lengths > (frames if needed > frames else needed // 2))

    def models(self, train: Trainer, members: Members, final: bool = False) -> Classifier:
        world = self.world[final]
        speech = ([self.segments[s] for s in own] for own in members)
        return train(
            [codebook(segments, len(world)) for segments in speech], world, self.parameters
        )

    def scores(self, models: Classifier, segments: np.ndarray) -> np.ndarray:
        return frame_scores(models, [spread(self.segments[s], SCORED_FRAMES) for s in segments])


def final_classifier(interview: Interview, algorithm: Algorithm, speakers: int) -> Classifier:
    """The first three stages. There are at least two `speakers`, and a segment for each."""
    members = initial_models(interview, speakers)
    members = initial_clustering(interview, algorithm, members)
    return final_models(interview, algorithm, members)


def initial_models(interview: Interview, speakers: int) -> Members:
    """Stage 1. The biggest segment is one speaker; the least like those so far is the next."""
    seeds = [int(interview.lengths.argmax())]
    candidates = interview.longer_than(SEED_FRAMES, speakers)
    similarity = np.zeros(len(candidates))
    while len(seeds) < speakers:
        model = interview.models(against_world, [seeds[-1:]])
        similarity = np.maximum(similarity, interview.scores(model, candidates)[:, 0])
        similarity[candidates == seeds[-1]] = np.inf
        seeds.append(int(candidates[similarity.argmin()]))
    return [[seed] for seed in seeds]


def initial_clustering(interview: Interview, algorithm: Algorithm, members: Members) -> Members:
    """Stage 2. Each speaker takes the segments that are most clearly theirs, and is retrained."""
    left = interview.longer_than(TRAINING_FRAMES, len(members))
    left = spread(np.setdiff1d(left, np.concatenate(members)), MOST_SEGMENTS)
    while len(left):
        ranked = _ranked(interview, interview.models(algorithm.train, members), left)
        taken = [
            best[: max(int(GROWTH * len(own)), 1)]
            for own, best in zip(members, ranked, strict=True)
        ]
        if not any(taken):  # only ties are left
            break
        members = [own + more for own, more in zip(members, taken, strict=True)]
        left = np.setdiff1d(left, np.concatenate(members))
    return members


def final_models(interview: Interview, algorithm: Algorithm, members: Members) -> Classifier:
    """Stage 3. Large codebooks, from the clearer half of each speaker's segments."""
    segments = interview.longer_than(TRAINING_FRAMES, len(members))
    ranked = _ranked(interview, interview.models(algorithm.train, members), segments)
    average = -(-len(segments) // len(members))
    trusted = [
        best[: algorithm.trusted(len(best), average)] or own
        for own, best in zip(members, ranked, strict=True)
    ]
    return interview.models(algorithm.train, trusted, final=True)


def final_clustering(interview: Interview, models: Classifier, fewest: int = 1) -> np.ndarray:
    """Stage 4. Each segment goes to the speaker with the highest frame score.

    The SVMs' mean decision values settle a tie. While under `fewest` speakers have segments,
    another takes the one that it lost most narrowly.
    """
    scores = frame_scores(models, interview.segments)
    best = scores == scores.max(axis=1, keepdims=True)
    speakers = scores.argmax(axis=1)
    for tied in np.flatnonzero(best.sum(axis=1) > 1).tolist():
        values = models(interview.segments[tied]).mean(axis=0)
        speakers[tied] = np.where(best[tied], values, -np.inf).argmax()
    losses = scores.max(axis=1, keepdims=True) - scores
    while len(set(speakers)) < min(fewest, scores.shape[1]):
        held = np.bincount(speakers, minlength=scores.shape[1])
        possible = np.where(np.outer(held[speakers] > 1, held == 0), losses, np.inf)
        segment, speaker = np.unravel_index(possible.argmin(), possible.shape)
        speakers[segment] = speaker
    return speakers


def codebook(segments: Sequence[np.ndarray], size: int) -> np.ndarray:
    return lbg(spread(np.concatenate(segments), FRAMES_PER_CODEWORD * size), size)


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows, evenly spaced."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _ranked(interview: Interview, models: Classifier, segments: np.ndarray) -> Members:
    """The segments in which each speaker leads, the clearest first."""
    scores = interview.scores(models, segments)
    second, best = np.sort(scores, axis=1)[:, -2:].T
    order = np.lexsort((-interview.lengths[segments], second - best))
    order = order[best[order] > second[order]]
    leaders = scores.argmax(axis=1)[order]
    return [segments[order[leaders == speaker]].tolist() for speaker in range(scores.shape[1])]
