"""LBG codebooks, and Gaussian-kernel SVMs between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from spkarchive.core.jit import kernel
from spkarchive.core.parameters import Parameters

ITERATIONS = 3
"""Of Lloyd's algorithm, after each split."""

_CHUNK = 256

_KERNEL_VALUES = 1 << 17  # computed at a time, so that they stay in the processor's cache

Classifier = Callable[[np.ndarray], np.ndarray]
"""Vectors -> (frames, speakers): positive where a frame is classified in a speaker's model."""
Trainer = Callable[[Sequence[np.ndarray], np.ndarray, Parameters], Classifier]
"""The speakers' codebooks, the world codebook of their size, and the parameters -> their
classifier."""


def lbg(vectors: np.ndarray, size: int) -> np.ndarray:
    """float32 (size, dimensions), for a `size` that is a power of two.

    With no more vectors than codewords, the codebook is the vectors, repeated to fill it.
    """
    vectors = vectors.astype(np.float32)
    if len(vectors) <= size:
        return vectors[np.arange(size) * len(vectors) // size]
    codebook, cells = vectors.mean(axis=0, keepdims=True), np.zeros(len(vectors), np.intp)
    while len(codebook) < size:
        codebook = _split(vectors, cells, codebook)
        for _ in range(ITERATIONS):
            cells = nearest(vectors, codebook)
            codebook = _centroids(vectors, cells, codebook)
    return codebook


def nearest(vectors: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Each vector's cell."""
    halves = np.square(codebook).sum(axis=1) / 2
    chunks = (vectors[first : first + _CHUNK] for first in range(0, len(vectors), _CHUNK))
    return np.concatenate([(chunk @ codebook.T - halves).argmax(axis=1) for chunk in chunks])


def _split(vectors: np.ndarray, cells: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Twice the codewords: each moves a little both ways along its cell's spread."""
    offsets = vectors - codebook[cells]
    signs = np.sign(offsets.sum(axis=1, keepdims=True))
    nudges = _centroids(offsets * signs, cells, np.zeros_like(codebook)) / 16
    return np.vstack([codebook + nudges, codebook - nudges])


@kernel
def _centroids(vectors: np.ndarray, cells: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """An empty cell takes a vector out of the fullest, so that no codeword is wasted."""
    counts = np.zeros(len(codebook), np.int64)
    sums = np.zeros_like(codebook)
    for t in range(len(vectors)):
        counts[cells[t]] += 1
        for d in range(vectors.shape[1]):
            sums[cells[t], d] += vectors[t, d]
    left = counts.copy()
    for cell in range(len(codebook)):
        if counts[cell]:
            source, row, weight = sums, cell, 1 / counts[cell]
        else:
            fullest = np.argmax(left)
            left[fullest] -= 1
            source, row, weight = vectors, np.flatnonzero(cells == fullest)[left[fullest]], 1.0
        for d in range(vectors.shape[1]):
            sums[cell, d] = source[row, d] * weight
    return sums


@dataclass(frozen=True)
class Machines:
    """Two-class SVMs that share their support vectors, and so their kernel values."""

    support: np.ndarray
    weights: np.ndarray
    """(support vectors, machines)."""
    offsets: np.ndarray
    gamma: float
    """The kernel is exp(-gamma |x - y|²)."""

    def decisions(self, vectors: np.ndarray) -> np.ndarray:
        """float32 (frames, machines): positive for the first of a machine's two classes."""
        support, step = (
            _columns(self.support, self.gamma),
            max(_KERNEL_VALUES // len(self.support), 32),
        )
        values = np.empty((len(vectors), len(self.offsets)), np.float32)
        for first in range(0, len(vectors), step):
            chunk = slice(first, first + step)
            values[chunk] = _kernel(vectors[chunk], support) @ self.weights + self.offsets
        return values


def train(
    codebooks: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]], parameters: Parameters
) -> Machines:
    """One machine for each pair of codebooks, which are all of one size."""
    from sklearn import config_context
    from sklearn.svm import SVC

    codewords, size = np.concatenate(codebooks, dtype=np.float32), len(codebooks[0])
    weights = np.zeros((len(codewords), len(pairs)), np.float32)
    offsets = np.zeros(len(pairs), np.float32)
    for machine, pair in enumerate(pairs):
        rows = np.add.outer(np.multiply(pair, size), np.arange(size)).ravel()
        gram = _kernel(codewords[rows], _columns(codewords[rows], parameters.mlsf_gamma))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(kernel="precomputed", C=parameters.mlsf_cost)
            svm.fit(gram, np.arange(2 * size) < size)
        weights[rows[svm.support_], machine] = svm.dual_coef_[0]
        offsets[machine] = svm.intercept_[0]
    used = weights.any(axis=1)
    return Machines(codewords[used], weights[used], offsets, parameters.mlsf_gamma)


def against_world(
    codebooks: Sequence[np.ndarray], world: np.ndarray, parameters: Parameters
) -> Classifier:
    """A model for each speaker. A frame may be classified in several of them, or in none."""
    pairs = [(speaker, len(codebooks)) for speaker in range(len(codebooks))]
    return train([*codebooks, world], pairs, parameters).decisions


def against_each_other(
    codebooks: Sequence[np.ndarray], world: np.ndarray, parameters: Parameters
) -> Classifier:
    """One model, with a class for each speaker. Beyond two, the machines of all pairs vote."""
    pairs = list(combinations(range(len(codebooks)), 2))
    machines = train(codebooks, pairs, parameters)
    first, second = np.eye(len(codebooks), dtype=np.float32)[np.transpose(pairs)]

    def classify(vectors: np.ndarray) -> np.ndarray:
        values = machines.decisions(vectors)
        votes = (np.sign(values) + np.tanh(values) / len(codebooks)) @ (first - second)
        return votes - np.sort(votes, axis=1)[:, -2:].mean(axis=1, keepdims=True)

    return classify


def frame_scores(classify: Classifier, segments: Sequence[np.ndarray]) -> np.ndarray:
    """(segments, speakers): the share of a segment's frames classified in each model (eq. 1)."""
    lengths = np.array([len(vectors) for vectors in segments])
    classified = classify(np.concatenate(segments)) > 0
    counts = np.add.reduceat(classified, np.cumsum(lengths) - lengths, dtype=np.int32)
    return counts / lengths[:, None]


def _columns(codewords: np.ndarray, gamma: float) -> np.ndarray:
    """With a row [x, 1, |x|²], column y gives -gamma |x - y|²."""
    squares = np.square(codewords).sum(axis=1)
    return np.vstack([2 * codewords.T, -squares, -np.ones_like(squares)]) * np.float32(gamma)


def _kernel(vectors: np.ndarray, columns: np.ndarray) -> np.ndarray:
    rows = np.ones((len(vectors), len(columns)), np.float32)
    rows[:, :-2] = vectors
    rows[:, -1] = np.square(rows[:, :-2]).sum(axis=1)
    exponents = rows @ columns
    return np.exp(exponents, out=exponents)
