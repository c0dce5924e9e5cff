"""Choices that hold on other shows: the middle of a flat optimum, never a lucky spike."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d

STEP = 0.01
THRESHOLDS = np.round(np.arange(-1, 2 + STEP / 2, STEP), 2)
"""Every scorer gives strangers about 0 and the same person about 1."""
DRIFT = 0.05
"""The width of the smoothing: about how far a poor codec or room moves the best threshold."""
RELATIVE_SLACK, ABSOLUTE_SLACK = 0.1, 0.002
"""A loss within a tenth of the least, or within 0.2 points of it, is as good."""
RESAMPLES = 2000

LOST, AT_STAKE = 0, 1
"""The first two columns of any task's errors, in seconds. Their ratio is to be made least."""

Key = TypeVar("Key")


def loss(errors: np.ndarray, column: int = LOST, whole: int = AT_STAKE) -> np.ndarray:
    """(..., columns) -> (...): one column as a share of another."""
    return errors[..., column] / np.maximum(errors[..., whole], 1e-9)


def smoothed(losses: np.ndarray) -> np.ndarray:
    """(..., thresholds): the loss to expect at each threshold if the scores drift."""
    return gaussian_filter1d(losses, DRIFT / STEP, axis=-1, mode="nearest")


def plateau(losses: np.ndarray) -> tuple[int, int]:
    """The first and last index of the unbroken run of good losses around the least."""
    best = int(losses.argmin())
    worse = np.flatnonzero(losses > losses[best] + _slack(losses[best]))
    below, above = worse[worse < best], worse[worse > best]
    return int(below.max(initial=-1)) + 1, int(above.min(initial=len(losses))) - 1


def nearest(threshold: float) -> int:
    return int(np.abs(THRESHOLDS - threshold).argmin())


def choose_threshold(losses: np.ndarray, earlier: float) -> int:
    """An index into `THRESHOLDS`.

    A plateau that runs off the grid has no middle: the shows set no bound on that side. The
    `earlier` threshold then stays, if it lies on the plateau.
    """
    first, last = plateau(smoothed(losses))
    if first == 0 or last == len(THRESHOLDS) - 1:
        return int(np.clip(nearest(earlier), first, last))
    return (first + last + 1) // 2


def choose_weight(losses: np.ndarray) -> int:
    """Of (weights in order, thresholds): the row in the middle of the good ones."""
    first, last = plateau(gaussian_filter1d(smoothed(losses).min(axis=1), 1, mode="nearest"))
    return (first + last) // 2


def first_of_the_best(losses: Mapping[Key, float]) -> Key:
    """The first system that is as good as the best."""
    least = min(losses.values())
    return next(key for key, own in losses.items() if own <= least + _slack(least))


def interval(
    shows: np.ndarray, figure: Callable[[np.ndarray], float], seed: int
) -> tuple[float, float]:
    """The 95 % bootstrap interval of a `figure` of the sum of (shows, components)."""
    count = len(shows)
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    low, high = np.percentile([figure(sums) for sums in drawn @ shows], [2.5, 97.5])
    return float(low), float(high)


def _slack(least: float) -> float:
    return max(RELATIVE_SLACK * least, ABSOLUTE_SLACK)
