"""Trains the activity classifiers, one task each, on bounded samples of the corpus."""

from functools import partial

import numpy as np

from spkarchive.archive.corpus import PART
from spkarchive.archive.store import Store
from spkarchive.compute.pool import Pool
from spkarchive.models.classifier import Classifier
from spkarchive.progress import Progress
from spkarchive.training.classifier import train_classifier
from spkarchive.workflows.training.parts import Parts

COMMITTEE = 2
MOST_EXAMPLES = 300_000


def train_classifiers(
    parts: Parts, seed: int, pool: Pool, progress: Progress
) -> tuple[Classifier, ...]:
    progress.stage("Training the activity classifiers")
    share = MOST_EXAMPLES / float(parts.total("blocks"))
    seeds = range(seed, seed + COMMITTEE)
    return tuple(pool.map(partial(_train, parts.locations, share), seeds, ordered=True))


def _train(locations: list[str], share: float, seed: int) -> Classifier:
    rng = np.random.default_rng(seed)
    inputs, labels = [], []
    for location in locations:
        with Store(location, PART) as store:
            context, activity = store.load("context", "activity").values()
        drawn = rng.random(len(activity)) < share
        inputs.append(context[drawn])
        labels.append(activity[drawn])
    return train_classifier(np.concatenate(inputs, dtype=np.float32), np.concatenate(labels), seed)
