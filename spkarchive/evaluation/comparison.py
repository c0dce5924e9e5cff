"""The bootstrap over shows: intervals, and paired tests of systems against the baseline."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from spkarchive.evaluation.figures import (
    Comparison,
    DerFigures,
    DiarizationRow,
    TrackingFigures,
    TrackingRow,
)
from spkarchive.evaluation.options import Copy

Row = TypeVar("Row", DiarizationRow, TrackingRow)

RESAMPLES = 2000


def interval(terms: np.ndarray, seed: int) -> tuple[float, float]:
    """The 95 % interval of a pooled rate, given as (shows, 2): numerator, denominator."""
    return _middle_95(_resampled_rates(terms, seed))


def paired_bootstrap(own: np.ndarray, baseline: np.ndarray, seed: int) -> Comparison:
    """Tests the difference of two pooled rates, given as for `interval`.

    Both systems are scored on the same resamples of the shows. With d* the difference on one,
    p = 2 min(P(d* <= 0), P(d* >= 0)). A resample can only repeat the shows' own signs, so p is
    at least 2^(1 - shows), the chance that all of them favour one system by luck.
    """
    count = len(own)
    differences = _resampled_rates(own, seed) - _resampled_rates(baseline, seed)
    tail = (1 + min(np.sum(differences <= 0), np.sum(differences >= 0))) / (1 + RESAMPLES)
    return Comparison(
        difference=float(_rate(own.sum(axis=0)) - _rate(baseline.sum(axis=0))),
        interval=_middle_95(differences),
        p=float(np.clip(2 * tail, 2.0 ** (1 - count), 1)) if count > 1 else None,
    )


def der_terms(shows: Mapping[str, DerFigures]) -> np.ndarray:
    return np.array(
        [
            (
                show.miss_seconds + show.false_alarm_seconds + show.confusion_seconds,
                show.scored_seconds,
            )
            for show in shows.values()
        ]
    )


def f_terms(shows: Mapping[str, TrackingFigures]) -> np.ndarray:
    """F = 2 found / (2 found + missed + false alarm); 1 with nothing to find and none claimed."""
    terms = []
    for show in shows.values():
        found_twice = 2 * (show.target_seconds - show.miss_seconds)
        terms.append((found_twice, found_twice + show.miss_seconds + show.false_alarm_seconds))
    return np.array(terms) + np.finfo(float).tiny


def compared(rows: Sequence[Row], baseline: Row, terms: Callable, seed: int) -> list[Row]:
    """The rows, each tested against `baseline` on every set that both were run on."""

    def tested(row: Row) -> Row:
        results: dict = dict(row.results)
        for name in row.results.keys() & baseline.results.keys():
            own, other = terms(results[name].shows), terms(baseline.results[name].shows)
            test = paired_bootstrap(own, other, seed)
            results[name] = results[name].model_copy(update={"against_baseline": test})
        return row.model_copy(update={"results": results})

    return [row if row is baseline else tested(row) for row in rows]


def against_originals(row: DiarizationRow, copies: Mapping[str, Copy], seed: int) -> DiarizationRow:
    """The row, with each perturbed copy of a set tested against the set itself."""
    results = dict(row.results)
    for name, (original, _) in copies.items():
        if name in results and original in results:
            own, other = der_terms(results[name].shows), der_terms(results[original].shows)
            test = paired_bootstrap(own, other, seed)
            results[name] = results[name].model_copy(update={"against_original": test})
    return row.model_copy(update={"results": results})


def _resampled_rates(terms: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES,). One seed draws the same shows for every system."""
    count = len(terms)
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return _rate(drawn @ terms)


def _rate(sums: np.ndarray) -> np.ndarray:
    """Of (..., 2). As in `score`, an error where nobody speaks has the rate 1."""
    part, whole = sums[..., 0], sums[..., 1]
    return np.divide(part, whole, out=np.array(part > 0, float), where=whole > 0)


def _middle_95(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
