"""Trains the world codebooks on a bounded sample of the corpus's MLSF vectors."""

from functools import partial, reduce

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.diarization.interviews.svm import lbg
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.storage.zarr_store import Store
from spkarchive.training.impostors import Sample, quota
from spkarchive.training.parts import Parts
from spkarchive.training.plan import MLSF, Plan
from spkarchive.training.preparation import PART

MOST_VECTORS_PER_CODEWORD = 100
FEWEST_VECTORS_PER_CODEWORD = 4
"""With fewer, as from stored features, which have no MLSF, the starting model's are kept."""


def train_world(
    parts: Parts, plan: Plan, seed: int, pool: Pool, progress: Progress
) -> tuple[np.ndarray, ...]:
    progress.stage("Training the world codebooks")
    sizes = plan.parameters.mlsf_initial_codewords, plan.parameters.mlsf_final_codewords
    most, fewest = MOST_VECTORS_PER_CODEWORD * sizes[1], FEWEST_VECTORS_PER_CODEWORD * sizes[1]
    tasks = parts.tasks
    draws = pool.map(partial(_draw, seed, quota(most, len(tasks))), tasks, ordered=True)
    vectors = reduce(partial(Sample.joined, most=most), draws).rows
    if plan.base and len(vectors) < fewest:
        if changed := plan.changed(*MLSF):
            raise UserError(
                f"too little data: another {changed[0]} needs new world codebooks, from "
                f"{fewest:,} MLSF vectors, and the corpus gives {len(vectors):,}. "
                "An archive gives none: name audio"
            )
        progress.note("The corpus has too little audio for world codebooks; the model's are kept.")
        return plan.base.world
    return tuple(pool.map(partial(lbg, vectors), sizes, ordered=True))


def _draw(seed: int, most: int, task: list[tuple[int, str]]) -> Sample:
    return reduce(partial(Sample.joined, most=most), (_vectors(seed, *part) for part in task))


def _vectors(seed: int, number: int, location: str) -> Sample:
    with Store(location, PART) as store:
        vectors = store.load("world")["world"]
    return Sample.of(vectors, np.random.default_rng([seed, number, 2]))
