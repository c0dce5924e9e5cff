"""EM training of the activity models, condition models and UBMs, with checkpoints."""

from collections.abc import Collection
from functools import partial, reduce

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.diarization import speakers
from spkarchive.core.features import context
from spkarchive.core.models.classes import ACTIVITIES, COMMON, SPACES
from spkarchive.core.models.mixture import (
    Mixture,
    Moments,
    expect,
    maximise,
    prior,
    scatter,
    single_gaussian,
)
from spkarchive.progress import Progress
from spkarchive.storage.files import ZIPPED, DamagedStore, key_of
from spkarchive.storage.layout import Layout
from spkarchive.storage.models import mixture_variables, pack_mixtures, unpack_mixtures
from spkarchive.storage.zarr_store import load_store, write_store
from spkarchive.training.examples import Examples
from spkarchive.training.impostors import count_people
from spkarchive.training.options import TrainOptions
from spkarchive.training.parts import Parts
from spkarchive.training.plan import Plan
from spkarchive.training.preparation import read_part

CHECKPOINT = Layout(
    "training-checkpoint",
    1,
    "The mixtures after the last finished EM iteration.",
    mixture_variables("float64"),
    {"history": (dict, "Each mixture's size and log-likelihood at each iteration so far.")},
)

Families = dict[str, tuple[Mixture, ...]]
History = dict[str, list[dict[str, float]]]

Totals = dict[tuple[str, int], Moments]
"""By family and member."""

FAMILIES = {  # title, members
    "activity": ("activity", ACTIVITIES),
    "conditions": ("condition", SPACES[:COMMON]),
    "ubms": ("UBM", SPACES),
}
PRIOR_FRAMES = 100
"""Per Gaussian: the weight that an earlier model keeps, so that scarce data cannot ruin it."""
PRIOR_PEOPLE = 50
"""It also weighs as much as this many of the corpus's people. A UBM that moves to a few people
makes all others alike, since they then differ from it in the same way."""


def train_mixtures(
    parts: Parts,
    job: TrainOptions,
    plan: Plan,
    fresh: Collection[str],
    pool: Pool,
    progress: Progress,
) -> tuple[Families, History]:
    """Runs EM. The families in `fresh` grow from one Gaussian; the others go on from the base.

    The others stay as they are if the features change, since the base then cannot count the people.
    """
    base, steps = plan.base, job.iterations + bool(fresh)
    shapes = {  # Gaussians, dimensions
        "activity": (32, context.SUMMARY),
        "conditions": (64, speakers.CONDITION_DIMENSIONS),
        "ubms": (plan.parameters.gaussians, plan.parameters.dimensions),
    }
    start = {
        family: (single_gaussian(shapes[family][1]),) * len(members)
        if family in fresh
        else getattr(base, family)
        for family, (_, members) in FAMILIES.items()
    }
    trained = [family for family in FAMILIES if family in fresh or not plan.new_features]
    checkpoint = f"{parts.folder}/checkpoint-{key_of(shapes, sorted(fresh), steps)}{ZIPPED}"
    families, history = _resume(checkpoint) or (start, {})
    done = max(map(len, history.values()), default=0)
    if done:
        progress.note(f"Resuming after EM iteration {done}.")
    going_on = len(fresh) < len(trained)
    people = count_people(parts, base, job.seed, pool, progress) if base and going_on else []
    progress.stage("Training the mixtures", steps - done)
    for step in range(done, steps):
        if step == 1:
            rng = np.random.default_rng(job.seed)
            for family in sorted(fresh):
                families[family] = tuple(
                    scatter(single, shapes[family][0], rng) for single in families[family]
                )
        expecting = partial(_expect, {name: families[name] for name in trained}, parts.derived)
        totals = reduce(_added, pool.map(expecting, parts.tasks, True))
        updated: Families = families | dict.fromkeys(trained, ())
        for (family, member), moments in totals.items():
            if moments.frames:
                title, names = FAMILIES[family]
                history.setdefault(f"{title} {names[member]}", []).append(
                    {
                        "gaussians": len(moments.sums),
                        "log_likelihood": moments.log_likelihood / moments.frames,
                    }
                )
            if family not in fresh:
                earlier = getattr(base, family)[member]
                share = PRIOR_PEOPLE / people[COMMON if family == "activity" else member]
                frames = max(PRIOR_FRAMES * len(earlier.weights), share * moments.frames)
                moments += prior(earlier, frames)
            updated[family] += (maximise(moments),)
        families = updated
        write_store(checkpoint, CHECKPOINT, pack_mixtures(families), {"history": history})
        last = history[f"UBM {SPACES[COMMON]}"][-1]
        progress.note(
            f"EM iteration {step + 1} of {steps}: {last['gaussians']} Gaussians, "
            f"log-likelihood {last['log_likelihood']:.4f} per frame of the common UBM"
        )
        progress.advance()
    return families, history


def _resume(checkpoint: str) -> tuple[Families, History] | None:
    try:
        arrays, attrs = load_store(checkpoint, CHECKPOINT)
    except DamagedStore:
        return None
    return unpack_mixtures(arrays), attrs["history"]


def _expect(families: Families, derived: frozenset[int], task: list[tuple[int, str]]) -> Totals:
    """The E step on some parts, one at a time."""

    def moments(examples: Examples) -> Totals:
        return {
            (family, member): expect(gmm, examples.frames(family, member, derived))
            for family, mixtures in families.items()
            for member, gmm in enumerate(mixtures)
        }

    return reduce(_added, (moments(read_part(location)) for _, location in task))


def _added(totals: Totals, more: Totals) -> Totals:
    return {key: moments + more[key] for key, moments in totals.items()}
