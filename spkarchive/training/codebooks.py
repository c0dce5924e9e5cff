"""Trains the world codebooks on a bounded sample of the corpus's MLSF vectors."""

from functools import partial, reduce

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.diarization.interviews.svm import SIZES, lbg
from spkarchive.core.models.model import Model
from spkarchive.progress import Progress
from spkarchive.storage.zarr_store import Store
from spkarchive.training.impostors import Draw
from spkarchive.training.parts import Parts
from spkarchive.training.preparation import PART

MOST_VECTORS = 100 * max(SIZES)
FEWEST_VECTORS = 4 * max(SIZES)
"""With fewer, as from stored features, which have no MLSF, the starting model's are kept."""


def train_world(
    parts: Parts, base: Model | None, seed: int, pool: Pool, progress: Progress
) -> tuple[np.ndarray, ...]:
    progress.stage("Training the world codebooks")
    draws = pool.map(partial(_draw, seed), enumerate(parts.locations), ordered=True)
    vectors = reduce(partial(Draw.joined, most=MOST_VECTORS), draws).rows
    if base is not None and len(vectors) < FEWEST_VECTORS:
        progress.note("The corpus has too little audio for world codebooks; the model's are kept.")
        return base.world
    return tuple(pool.map(partial(lbg, vectors), SIZES, ordered=True))


def _draw(seed: int, part: tuple[int, str]) -> Draw:
    number, location = part
    with Store(location, PART) as store:
        vectors = store.load("world")["world"]
    return Draw(np.random.default_rng([seed, number, 2]).random(len(vectors)), vectors)
