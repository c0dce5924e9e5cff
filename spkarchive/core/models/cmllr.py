"""Constrained MLLR: the affine map of a speaker's features that makes them likeliest under a UBM.

With xi = [1, x], the transform W (dimensions, 1 + dimensions) maximises
Q(W) = T log|det A| - 1/2 sum_i (w_i G_i w_i' - 2 w_i k_i'), where W = [b, A] (Gales, 1998).
"""

from typing import NamedTuple

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.models.mixture import Mixture

PRIOR_FRAMES = 500
"""Imaginary frames from the UBM itself, which keep a brief speaker's transform near identity."""
ITERATIONS = 10


class CmllrStatistics(NamedTuple):
    frames: float
    """T"""
    second: np.ndarray
    """(dimensions, 1 + dimensions, 1 + dimensions): G_i = sum_tm p(m|x_t) xi_t xi_t' / var_mi."""
    first: np.ndarray
    """(dimensions, 1 + dimensions): k_i = sum_tm p(m|x_t) xi_t mean_mi / var_mi."""


def accumulate(ubm: Mixture, frames: np.ndarray) -> CmllrStatistics:
    """The statistics of `frames` and of the prior, with the UBM's own alignment."""
    size = 1 + ubm.means.shape[1]
    precisions = (1 / ubm.variances).astype(np.float32)
    scaled_means = (ubm.means * precisions).astype(np.float32)
    centres = np.column_stack([np.ones(len(ubm.means)), ubm.means])
    counts = PRIOR_FRAMES * ubm.weights[:, None]
    second = np.einsum("mi,mj,mk->ijk", counts * precisions, centres, centres, optimize=True)
    second[:, range(1, size), range(1, size)] += (counts * precisions).T @ ubm.variances
    first = (counts * scaled_means).T @ centres
    for powers, posteriors in ubm.posteriors(frames):
        extended = powers[:, :size]
        products = (extended[:, :, None] * extended[:, None, :]).reshape(len(extended), -1)
        second += ((precisions.T @ posteriors) @ products).reshape(second.shape)
        first += (scaled_means.T @ posteriors) @ extended
    return CmllrStatistics(len(frames) + PRIOR_FRAMES, second, first)


def estimate(statistics: CmllrStatistics) -> np.ndarray:
    """W, by updating one row at a time."""
    return _update_rows(statistics.frames, np.linalg.inv(statistics.second), statistics.first)


@kernel
def _update_rows(frames: float, inverses: np.ndarray, first: np.ndarray) -> np.ndarray:
    """w_i = (alpha p_i + k_i) G_i^-1, where p_i is row i's cofactors and alpha a quadratic's root.

    A^-1 is kept up to date by the Sherman-Morrison formula. Its columns are the cofactors, up to
    a scale that alpha absorbs.
    """
    size = len(first)
    transform, inverse = np.eye(size, size + 1, 1), np.eye(size)
    cofactors = np.zeros(size + 1)
    for _ in range(ITERATIONS):
        for i in range(size):
            cofactors[1:] = inverse[:, i]
            along, fixed = inverses[i] @ cofactors, inverses[i] @ first[i]
            a, b = along @ cofactors, fixed @ cofactors
            row = (np.sqrt(b * b + 4 * a * frames) - b) / (2 * a) * along + fixed
            change = (row[1:] - transform[i, 1:]) @ inverse
            inverse -= np.outer(cofactors[1:], change) / (1 + change[i])
            transform[i] = row
    return transform


def cmllr_vector(ubm: Mixture, frames: np.ndarray) -> np.ndarray:
    """float32 (dimensions * (1 + dimensions),): a speaker's transform less the identity."""
    transform = estimate(accumulate(ubm, frames))
    return (transform - np.eye(len(transform), len(transform) + 1, 1)).ravel().astype(np.float32)
