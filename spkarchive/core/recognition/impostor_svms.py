"""Linear SVMs between one speaker's vector and the impostors', for supervectors and CMLLR."""

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.parameters import Parameters
from spkarchive.core.recognition.scorer import non_targets

HALF_RELIABLE_SECONDS = 6.0
"""With this much speech, half of a vector's squared length is the speaker, and half is noise."""
TOLERANCE = 1e-4
"""Of the margins at which training stops."""


class ImpostorSvms:
    """All vectors are of unit length."""

    def __init__(self, impostors: np.ndarray, parameters: Parameters) -> None:
        self._impostors, self._gram = impostors, impostors @ impostors.T
        self._parameters = parameters

    def planes(self, vectors: np.ndarray) -> np.ndarray:
        """Each vector's SVM as [w, b + 1], so that the impostors' margin scores 0."""
        kernels = vectors @ self._impostors.T
        kernels[~non_targets(kernels)] = -np.inf
        return np.array([self._train(*row) for row in zip(vectors, kernels, strict=True)])

    def _train(self, vector: np.ndarray, kernels: np.ndarray) -> np.ndarray:
        """Against the nearest impostors, since only those can become support vectors."""
        count = min(self._parameters.svm_impostors, np.isfinite(kernels).sum())
        near = np.argsort(-kernels)[:count]
        gram = np.ones((1 + len(near), 1 + len(near)), np.float32)
        gram[0, 1:] = gram[1:, 0] = kernels[near]
        gram[1:, 1:] = self._gram[near].take(near, axis=1)
        weights, intercept = _solve_dual(gram, float(self._parameters.svm_cost))
        support = np.flatnonzero(weights[1:])
        normal = weights[0] * vector + weights[1:][support] @ self._impostors[near[support]]
        return np.append(normal, np.float32(intercept + 1))


@kernel
def _solve_dual(gram: np.ndarray, cost: float) -> tuple[np.ndarray, float]:
    """float32 weights y * alpha and the intercept, where only the first example is positive.

    Sequential minimal optimisation with second-order selection, as in LIBSVM. Importing that from
    scikit-learn would cost each worker a second and 100 MB, and each call more than its solving.
    """
    count = len(gram)
    weights, errors = np.zeros(count), np.full(count, -1.0)  # errors = y - gram @ weights
    lower, upper = np.full(count, -cost), np.zeros(count)
    errors[0], lower[0], upper[0] = 1, 0, cost
    highest = lowest = 0.0
    for _ in range(1000 * count):
        up, highest, lowest = 0, -np.inf, np.inf
        for k in range(count):
            if weights[k] < upper[k] and errors[k] > highest:
                up, highest = k, errors[k]
            if weights[k] > lower[k] and errors[k] < lowest:
                lowest = errors[k]
        if highest - lowest < TOLERANCE:
            break
        down, best, step = 0, 0.0, 0.0
        for k in range(count):
            gap = highest - errors[k]
            if weights[k] > lower[k] and gap > 0:
                curvature = max(gram[up, up] + gram[k, k] - 2 * gram[up, k], 1e-12)
                if gap * gap > best * curvature:
                    down, best, step = k, gap * gap / curvature, gap / curvature
        step = min(step, upper[up] - weights[up], weights[down] - lower[down])
        weights[up] = min(weights[up] + step, upper[up])
        weights[down] = max(weights[down] - step, lower[down])
        for k in range(count):
            errors[k] -= step * (gram[up, k] - gram[down, k])
    return weights.astype(np.float32), (highest + lowest) / 2


def reliability(seconds: np.ndarray) -> np.ndarray:
    """The expected cosine between a vector from so much speech and the speaker's true one."""
    return np.sqrt(seconds / (seconds + HALF_RELIABLE_SECONDS))
