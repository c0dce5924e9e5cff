"""Trains the classifiers that tell speech, music and noise apart, one task each."""

import warnings
from functools import partial

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.models.classes import ACTIVITIES
from spkarchive.core.models.model import Classifier
from spkarchive.progress import Progress
from spkarchive.storage.zarr_store import Store
from spkarchive.training.parts import Parts
from spkarchive.training.preparation import PART

COMMITTEE = 2
MOST_EXAMPLES = 300_000

UNITS = 96
EPOCHS = 16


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


def train_classifier(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0) + np.float32(1e-3)
    fitted = MLPClassifier(
        (UNITS,),
        alpha=0.02,
        batch_size=min(512, len(inputs)),
        learning_rate_init=3e-3,
        max_iter=EPOCHS,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit((inputs - mean) / deviation, labels)
    weights = fitted.coefs_[0] / deviation[:, None]
    hidden = np.vstack([fitted.intercepts_[0] - mean @ weights, weights])
    output = np.zeros((1 + UNITS, len(ACTIVITIES)), np.float32)
    output[0] = -30  # an activity that the corpus lacks is never chosen
    output[:, fitted.classes_] = np.vstack([fitted.intercepts_[1], fitted.coefs_[1]])
    return Classifier(hidden.astype(np.float32), output)
