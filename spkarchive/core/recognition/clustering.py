"""Agglomerative clustering of voiceprints: the paper's CLR stage, for any scorer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spkarchive.core.recognition import normalisation
from spkarchive.core.recognition.backend import Fusion
from spkarchive.core.recognition.voiceprint import Voiceprint

BRIEF_SECONDS = 10.0
BRIEF_BONUS = 0.1
"""A brief speaker scores low even on themselves, and is more often a piece of someone else."""

_OFFSET_RANGE = -0.05, normalisation.MAX_OFFSET
_PRIOR_PAIRS = 3
_HALF_TRUSTED = 15.0  # seconds
_COHORT_SIZE = 40
_GROUP = 200  # speakers of a long show who are clustered among themselves first


class Merge(NamedTuple):
    score: float
    kept: int
    gone: int


def merges(voiceprints: Sequence[Voiceprint], fusion: Fusion) -> Iterator[Merge]:
    """Merge the closest pair and retrain its model, again and again, until one is left.

    A pair's score is the mean of each one's score under the other's model: half the CLR.
    It is reported less what the show's other pairs score.
    """
    if len(voiceprints) < 2:
        return
    speakers = list(voiceprints)
    models, tests = fusion.models(speakers), fusion.tests(speakers)
    scores = fusion.score(models, tests)
    pairs = (scores + scores.T) / 2
    np.fill_diagonal(pairs, -np.inf)
    seconds = np.array([speaker.seconds() for speaker in speakers])
    spaces = np.array([speaker.main_space() for speaker in speakers])
    bonus = _bonus(seconds)
    for _ in range(len(speakers) - 1):
        kept, gone = sorted(divmod(int((pairs + bonus + bonus[:, None]).argmax()), len(pairs)))
        score = pairs[kept, gone] + bonus[kept] + bonus[gone]
        pairs[kept, gone] = pairs[gone, kept] = -np.inf
        yield Merge(float(score - shared_channel(pairs, seconds, spaces)), kept, gone)
        speakers[kept] += speakers[gone]
        models[kept] = model = fusion.models([speakers[kept]])
        tests[kept] = test = fusion.tests([speakers[kept]])
        seconds[kept], seconds[gone] = speakers[kept].seconds(), 0
        spaces[kept], bonus[kept] = speakers[kept].main_space(), _bonus(seconds[kept])
        pairs[gone] = pairs[:, gone] = -np.inf
        row = (fusion.score(model, tests)[0] + fusion.score(models, test)[:, 0]) / 2
        pairs[kept] = pairs[:, kept] = np.where(np.isfinite(pairs[kept]), row, -np.inf)


def shared_channel(pairs: np.ndarray, seconds: np.ndarray, spaces: np.ndarray) -> float:
    """How much the show's room, codec or language lifts every score above the impostors'.

    Most pairs of speakers are two people, so it is the median score of the pairs of one gender
    and band. Brief speakers count little, and the fewer the pairs, the less of it is believed.
    """
    longest = np.argsort(-seconds, kind="stable")[:_COHORT_SIZE]
    trust = 1 - 1 / (1 + (seconds[longest] / _HALF_TRUSTED) ** 2)
    scores, spaces = pairs[np.ix_(longest, longest)], spaces[longest]
    counted = np.triu(np.isfinite(scores) & (spaces[:, None] == spaces))
    if not counted.any():
        return 0.0
    weights = np.outer(trust, trust)[counted]
    median = np.quantile(scores[counted], 0.5, weights=weights, method="inverted_cdf")
    return float(np.clip(median, *_OFFSET_RANGE) * weights.sum() / (weights.sum() + _PRIOR_PAIRS))


def cut(
    order: Iterable[Merge], count: int, threshold: float, fewest: int = 1, most: int | None = None
) -> np.ndarray:
    """The cluster, numbered from 0, of each of `count` speakers once the merges stop."""
    owners = np.arange(count)
    for left, merge in zip(range(count, fewest, -1), order, strict=False):
        if merge.score < threshold and left <= (most or count):
            break
        owners[owners == merge.gone] = merge.kept
    return np.unique(owners, return_inverse=True)[1]


def cluster(
    voiceprints: Sequence[Voiceprint],
    fusion: Fusion,
    threshold: float,
    fewest: int = 1,
    most: int | None = None,
) -> np.ndarray:
    """Each voiceprint's cluster, numbered from 0."""
    owners = np.arange(len(voiceprints))
    if len(voiceprints) > _GROUP:
        taken = 0
        for first in range(0, len(voiceprints), _GROUP):
            group = slice(first, first + _GROUP)
            owners[group] = taken + cluster(voiceprints[group], fusion, threshold, fewest)
            taken = owners[group].max() + 1
        voiceprints = pooled(voiceprints, owners)
    return cut(merges(voiceprints, fusion), len(voiceprints), threshold, fewest, most)[owners]


def pooled(voiceprints: Sequence[Voiceprint], owners: np.ndarray) -> list[Voiceprint]:
    """The sum of the voiceprints of each owner."""
    sums = [Voiceprint({})] * (owners.max(initial=-1) + 1)
    for voiceprint, owner in zip(voiceprints, owners, strict=True):
        sums[owner] += voiceprint
    return sums


def _bonus(seconds: np.ndarray) -> np.ndarray:
    return BRIEF_BONUS * np.log1p(BRIEF_SECONDS / seconds, dtype=np.float32)
