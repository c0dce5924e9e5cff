"""Linear SVMs between one speaker's vector and the impostors', for supervectors and CMLLR."""

import numpy as np

from spkarchive.core.parameters import Parameters
from spkarchive.core.recognition.scorer import non_targets

HALF_RELIABLE_SECONDS = 6.0
"""With this much speech, half of a vector's squared length is the speaker, and half is noise."""


class ImpostorSvms:
    """All vectors are of unit length."""

    def __init__(self, impostors: np.ndarray, parameters: Parameters) -> None:
        self._impostors, self._gram = impostors, impostors @ impostors.T
        self._parameters = parameters

    def planes(self, vectors: np.ndarray) -> np.ndarray:
        """Each vector's SVM as [w, b + 1], so that the impostors' margin scores 0."""
        from sklearn import config_context

        kernels = vectors @ self._impostors.T
        kernels[~non_targets(kernels)] = -np.inf
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return np.array([self._train(*row) for row in zip(vectors, kernels, strict=True)])

    def _train(self, vector: np.ndarray, kernels: np.ndarray) -> np.ndarray:
        """Against the nearest impostors, since only those can become support vectors."""
        from sklearn.svm import SVC

        count = min(self._parameters.svm_impostors, np.isfinite(kernels).sum())
        near = np.argsort(-kernels)[:count]
        gram = np.ones((1 + len(near), 1 + len(near)))
        gram[0, 1:] = gram[1:, 0] = kernels[near]
        gram[1:, 1:] = self._gram[near][:, near]
        svm = SVC(kernel="precomputed", C=self._parameters.svm_cost)
        svm.fit(gram, np.arange(len(gram)) == 0)
        weights = np.zeros(len(gram), np.float32)
        weights[svm.support_] = svm.dual_coef_[0]
        support = np.flatnonzero(weights[1:])
        normal = weights[0] * vector + weights[1:][support] @ self._impostors[near[support]]
        return np.append(normal, np.float32(svm.intercept_[0] + 1))


def reliability(seconds: np.ndarray) -> np.ndarray:
    """The expected cosine between a vector from so much speech and the speaker's true one."""
    return np.sqrt(seconds / (seconds + HALF_RELIABLE_SECONDS))
