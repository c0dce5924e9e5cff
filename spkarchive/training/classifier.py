"""Trains one member of the committee that tells speech, music and noise apart."""

import warnings

import numpy as np

from spkarchive.models.classes import ACTIVITIES
from spkarchive.models.classifier import Classifier

UNITS = 96
EPOCHS = 16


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
