"""Thresholds for a new model, without annotated shows.

Both the new model and the tuned one it replaces score the same trials: halves of one speaker's
speech against each other, and against other speakers'. Each threshold keeps its place between
the mean scores of non-target and of target trials.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Decision, Model, Tuning
from spkarchive.core.options import Scoring
from spkarchive.core.recognition.fusion import NETWORK_SHARE, fuse
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.progress import Progress
from spkarchive.training.examples import Examples
from spkarchive.training.parts import Parts
from spkarchive.training.preparation import read_part

SCORERS: dict[str, tuple[float, Scoring]] = {
    "statistics": (0, "statistics"),
    "frames": (0, "frames"),
    "svm": (1, "statistics"),
}
_MAX_HALF_FRAMES = 2000  # the most frames on either side of a trial
_MAX_SPEAKERS = 16


def trial_sums(examples: Examples, model: Model) -> np.ndarray:
    """(scorers, non-target or target, sum of scores or their number), which add over parts."""
    narrow = dict(examples.excerpts(COMMON))
    spoken = defaultdict(list)
    for space in range(COMMON):
        for row, frames in examples.excerpts(space):
            spoken[examples.speaker[row], space].append((row, frames))
    halves = []
    owners: list[tuple[int, int]] = []
    for (speaker, space), excerpts in spoken.items():
        if len(excerpts) > 1 and len(owners) < _MAX_SPEAKERS:
            owners.append((speaker, space))
            for half in (excerpts[::2], excerpts[1::2]):
                sides = {
                    space: np.concatenate([matched for _, matched in half])[:_MAX_HALF_FRAMES],
                    COMMON: np.concatenate([narrow[row] for row, _ in half])[:_MAX_HALF_FRAMES],
                }
                statistics = {s: model.ubms[s].statistics(x) for s, x in sides.items()}
                halves.append(Voiceprint(statistics, {s: (x,) for s, x in sides.items()}))
    sums = np.zeros((len(SCORERS), 2, 2))
    if not owners:
        return sums
    speakers, spaces = np.array(owners).T
    same = np.eye(len(owners), dtype=bool)
    different = (spaces == spaces[:, None]) & (speakers != speakers[:, None])
    for row, (svm_weight, scoring) in enumerate(SCORERS.values()):
        fusion = fuse(model, svm_weight, scoring)
        scores = fusion.score(fusion.models(halves[::2]), fusion.tests(halves[1::2]))
        sums[row] = [(scores[trials].sum(), trials.sum()) for trials in (different, same)]
    return sums


def carry_over(tuning: Tuning, before: np.ndarray, after: np.ndarray, share: float = 1) -> Tuning:
    """Moves the thresholds of a model whose `trial_sums` are `before` to one with `after`.

    Those scorers make up `share` of the score; a network, which has not changed, is the rest.
    """
    means = [
        dict(zip(SCORERS, sums[..., 0] / sums[..., 1], strict=True)) for sums in (before, after)
    ]

    def moved(key: str, decision: Decision) -> Decision:
        weight = decision.svm_weight
        gmm = "frames" if key.endswith("frames") else "statistics"
        old, new = ((1 - weight) * mean[gmm] + weight * mean["svm"] for mean in means)
        new = old + share * (new - old)
        stretch = (new[1] - new[0]) / (old[1] - old[0])
        return decision.rescaled(float(stretch), float(new[0] - stretch * old[0]))

    return tuning.model_copy(
        update={
            task: {key: moved(key, decision) for key, decision in decisions.items()}
            for task, decisions in tuning
            if isinstance(decisions, dict)
        }
    )


def derive_thresholds(
    model: Model, base: Model, parts: Parts, pool: Pool, progress: Progress
) -> Model:
    progress.stage("Deriving thresholds")
    model = replace(
        model, tuning=base.tuning, spare_tuning=base.spare_tuning, compensation=base.compensation
    )
    sums = pool.map(partial(_trials, base, model), parts.trial_parts, ordered=True)
    before, after = sum(sums, np.zeros((2, len(SCORERS), 2, 2)))
    if not before[..., 1].all():
        progress.warn(
            "the thresholds stay as they were: no show or list has two speakers of one "
            "gender and band to compare. `spkarchive tune` chooses them on annotated shows."
        )
        return model
    return replace(
        model,
        tuning=carry_over(base.tuning, before, after),
        spare_tuning=carry_over(base.spare_tuning, before, after, 1 - NETWORK_SHARE),
    )


def _trials(base: Model, model: Model, locations: tuple[str, str]) -> np.ndarray:
    pairs = zip(locations, (base, model), strict=True)
    return np.array([trial_sums(read_part(location), scorer) for location, scorer in pairs])
