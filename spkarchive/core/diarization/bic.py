"""Speaker change detection and BIC clustering, on single Gaussians with full covariances.

A Gaussian is kept as moments, which add: the sum of the outer products of the rows [1, cepstra].
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from spkarchive.core.features.frames import BLOCK, CEPSTRA, ENERGY, STUDIO, TELEPHONE
from spkarchive.core.jit import kernel

SIZE = 1 + CEPSTRA
RIDGE = 1e-3
"""Added to each variance, so that a few frames or a steady tone still make a Gaussian."""

CHANGE_SPACING_BLOCKS = 10
"""The fewest blocks between two changes."""

GROUP_SEGMENTS = 100
"""So many that follow each other are clustered among themselves first."""

_PARAMETERS = SIZE * (SIZE + 1) // 2 - 1


def block_moments(features: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """float32 (len(blocks), SIZE, SIZE), of the studio band."""
    moments = np.empty((len(blocks), SIZE, SIZE), np.float32)  # NumPy asks for huge pages.
    _fill_moments(features, blocks, moments)
    return moments


@kernel
def _fill_moments(features: np.ndarray, blocks: np.ndarray, moments: np.ndarray) -> None:
    rows = np.ones((BLOCK, SIZE), np.float32)
    for b in range(len(blocks)):
        for t in range(BLOCK):
            for d in range(CEPSTRA):
                rows[t, 1 + d] = features[blocks[b] * BLOCK + t, STUDIO, d]
        for i in range(SIZE):
            for j in range(SIZE):
                total = np.float32(0)
                for t in range(BLOCK):
                    total += rows[t, i] * rows[t, j]
                moments[b, i, j] = total


@kernel
def pooled(moments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """float64 (labels, SIZE, SIZE): the sum of the moments that bear each label; -1 is none."""
    sums = np.zeros((labels.max() + 1, SIZE, SIZE))
    for b in np.flatnonzero(labels >= 0):
        for i in range(SIZE):
            for j in range(SIZE):
                sums[labels[b], i, j] += moments[b, i, j]
    return sums


def gaussians_by_level(speech: np.ndarray) -> np.ndarray:
    """(2, SIZE, SIZE): the moments of all frames, and of the quieter half: the background."""
    rows = np.ones((len(speech), SIZE), np.float32)
    rows[:, 1:], energy = speech[:, STUDIO, :CEPSTRA], speech[:, TELEPHONE, ENERGY].astype("f4")
    quiet = rows[energy <= np.median(energy)]
    return np.array([rows.T @ rows, quiet.T @ quiet], float)


def log_likelihoods(moments: np.ndarray, gaussians: np.ndarray) -> np.ndarray:
    """float32 (blocks, gaussians): of each block's frames, less a constant."""
    normalised = gaussians / gaussians[:, :1, :1] + np.diag([0] + [RIDGE] * CEPSTRA)
    forms = np.linalg.inv(normalised)
    forms[:, 0, 0] += np.linalg.slogdet(normalised)[1]
    return moments.reshape(-1, SIZE**2) @ (-0.5 * forms).reshape(-1, SIZE**2).T.astype(np.float32)


def divergence(moments: np.ndarray, window: int) -> np.ndarray:
    """At the start of each block, between diagonal Gaussians of `window` blocks either side."""
    powers = np.hstack([moments[:, 0, 1:], np.diagonal(moments, axis1=1, axis2=2)[:, 1:]]) / BLOCK
    padded = np.pad(powers, ((window, window), (0, 0)), mode="symmetric")
    means, squares = np.hsplit(uniform_filter1d(padded, window, axis=0)[window // 2 :], 2)
    deviations = np.sqrt(np.maximum(squares - means**2, 0) + RIDGE)
    before, after = (
        slice(0, len(moments)),
        slice(window, window + len(moments)),
    )
    distance = (means[after] - means[before]) ** 2 / (deviations[after] * deviations[before])
    return distance.sum(axis=1)


def detect_changes(moments: np.ndarray, after_pause: np.ndarray, window: int) -> np.ndarray:
    """Each speech block's segment. A segment starts after a pause, or where divergence peaks."""
    curve = divergence(moments, window)
    curve[after_pause] = np.inf
    starts = curve >= maximum_filter1d(curve, 2 * CHANGE_SPACING_BLOCKS + 1)
    starts[1:] &= curve[1:] != curve[:-1]
    starts[0] = False
    return np.cumsum(starts, dtype=np.int32)


@kernel
def join_neighbours(gaussians: np.ndarray, parted: np.ndarray, weight: float) -> np.ndarray:
    """Each segment's group, after joining those that follow each other and that BIC finds alike.

    A segment that is `parted` is known to start with a change of speaker.
    """
    groups = np.zeros(len(gaussians), np.int32)
    work, nothing = np.empty((SIZE, SIZE)), np.zeros((SIZE, SIZE))
    current = gaussians[0].copy()
    for s in range(1, len(gaussians)):
        apart = _cost(current, nothing, work) + _cost(gaussians[s], nothing, work)
        groups[s] = groups[s - 1]
        if parted[s] or _loss(current, gaussians[s], apart, weight, work) == np.inf:
            groups[s] += 1
            current[:] = 0
        current += gaussians[s]
    return groups


def cluster_many(gaussians: np.ndarray, weight: float, fewest: int) -> np.ndarray:
    """Each Gaussian's cluster, numbered from 0. Neighbours in time are clustered first, because
    the work of `cluster` grows as the cube of their number."""
    owners = np.arange(len(gaussians))
    for group in np.array_split(owners.copy(), -(-len(owners) // GROUP_SEGMENTS)):
        owners[group] = group[cluster(gaussians[group], weight, fewest)]
    owners = np.unique(owners, return_inverse=True)[1]
    again = cluster(pooled(gaussians, owners), weight, fewest)
    return np.unique(again, return_inverse=True)[1][owners].astype(np.int32)


@kernel
def cluster(gaussians: np.ndarray, weight: float, fewest: int) -> np.ndarray:
    """Each Gaussian's cluster, as the index of its first member.

    Of the pairs whose delta BIC, with the penalty times `weight`, is negative, the one that loses
    least likelihood merges first. In the order of delta BIC itself, whose penalty grows with size,
    one large cluster would swallow all short turns.
    """
    count = len(gaussians)
    gaussians = gaussians.copy()
    owners = np.arange(count)
    work, nothing = np.empty((SIZE, SIZE)), np.zeros((SIZE, SIZE))
    costs = np.empty(count)
    losses = np.full((count, count), np.inf)
    for i in range(count):
        costs[i] = _cost(gaussians[i], nothing, work)
        for j in range(i):
            losses[j, i] = _loss(gaussians[i], gaussians[j], costs[i] + costs[j], weight, work)
    for _ in range(count - fewest):
        kept, gone = divmod(int(np.argmin(losses)), count)
        if losses[kept, gone] == np.inf:
            break
        gaussians[kept] += gaussians[gone]
        costs[kept] = _cost(gaussians[kept], nothing, work)
        for j in range(count):
            losses[gone, j] = losses[j, gone] = np.inf
            if owners[j] == gone:
                owners[j] = kept
            if owners[j] == j and j != kept:
                loss = _loss(gaussians[kept], gaussians[j], costs[kept] + costs[j], weight, work)
                losses[(j, kept) if j < kept else (kept, j)] = loss
    return owners


@kernel
def costs(gaussians: np.ndarray) -> np.ndarray:
    """Of each Gaussian: half its frames times the log determinant of its covariance."""
    found, work, nothing = np.empty(len(gaussians)), np.empty((SIZE, SIZE)), np.zeros((SIZE, SIZE))
    for g in range(len(gaussians)):
        found[g] = _cost(gaussians[g], nothing, work)
    return found


@kernel
def _loss(a: np.ndarray, b: np.ndarray, apart: float, weight: float, work: np.ndarray) -> float:
    """The log-likelihood that merging loses; infinite if that is more than BIC's penalty."""
    loss = _cost(a, b, work) - apart
    return loss if loss < weight * 0.5 * _PARAMETERS * np.log(a[0, 0] + b[0, 0]) else np.inf


@kernel
def _cost(a: np.ndarray, b: np.ndarray, work: np.ndarray) -> float:
    """Half the frames times the log determinant of the covariance of `a` and `b` together."""
    frames = a[0, 0] + b[0, 0]
    for i in range(SIZE):  # The matrix is symmetric, so its upper triangle will do.
        for j in range(i, SIZE):
            work[i, j] = (a[i, j] + b[i, j]) / frames
    determinant = 1.0
    for i in range(SIZE):  # Gaussian elimination; the first step takes the mean out
        pivot = work[i, i] + (RIDGE if i else 0.0)
        determinant *= pivot
        for k in range(i + 1, SIZE):
            factor = work[i, k] / pivot
            for j in range(k, SIZE):
                work[k, j] -= factor * work[i, j]
    return 0.5 * frames * np.log(determinant)
