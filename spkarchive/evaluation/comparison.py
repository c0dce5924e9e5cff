"""Paired bootstrap tests of a campaign's systems against its baseline."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from spkarchive.evaluation.figures import (
    Comparison,
    DiarizationResult,
    DiarizationRow,
    TrackingResult,
    TrackingRow,
)
from spkarchive.evaluation.options import Copy
from spkarchive.tuning.selection import RESAMPLES

Row = TypeVar("Row", DiarizationRow, TrackingRow)


def paired_bootstrap(own: np.ndarray, baseline: np.ndarray, seed: int) -> Comparison:
    """Tests the difference of two pooled rates, given as (shows, 2): numerator, denominator.

    Both systems are scored on the same resamples of the shows. With d* the difference on one,
    p = 2 min(P(d* <= 0), P(d* >= 0)). A resample can only repeat the shows' own signs, so p is
    at least 2^(1 - shows), the chance that all of them favour one system by luck.
    """
    count = len(own)
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    differences = _rate(drawn @ own) - _rate(drawn @ baseline)
    low, high = np.percentile(differences, [2.5, 97.5])
    tail = (1 + min(np.sum(differences <= 0), np.sum(differences >= 0))) / (1 + RESAMPLES)
    return Comparison(
        difference=float(_rate(own.sum(axis=0)) - _rate(baseline.sum(axis=0))),
        interval=(float(low), float(high)),
        p=float(np.clip(2 * tail, 2.0 ** (1 - count), 1)) if count > 1 else None,
    )


def der_terms(result: DiarizationResult) -> np.ndarray:
    return np.array(
        [
            (
                show.miss_seconds + show.false_alarm_seconds + show.confusion_seconds,
                show.scored_seconds,
            )
            for show in result.shows.values()
        ]
    )


def f_terms(result: TrackingResult) -> np.ndarray:
    """F = 2 found / (2 found + missed + false alarm)."""
    terms = []
    for show in result.shows.values():
        found_twice = 2 * (show.target_seconds - show.miss_seconds)
        terms.append((found_twice, found_twice + show.miss_seconds + show.false_alarm_seconds))
    return np.array(terms)


def compared(rows: Sequence[Row], baseline: Row, terms: Callable, seed: int) -> list[Row]:
    """The rows, each tested against `baseline` on every set that both were run on."""

    def tested(row: Row) -> Row:
        results: dict = dict(row.results)
        for name in row.results.keys() & baseline.results.keys():
            test = paired_bootstrap(terms(results[name]), terms(baseline.results[name]), seed)
            results[name] = results[name].model_copy(update={"against_baseline": test})
        return row.model_copy(update={"results": results})

    return [row if row is baseline else tested(row) for row in rows]


def against_originals(row: DiarizationRow, copies: Mapping[str, Copy], seed: int) -> DiarizationRow:
    """The row, with each perturbed copy of a set tested against the set itself."""
    results = dict(row.results)
    for name, (original, _) in copies.items():
        if name in results and original in results:
            test = paired_bootstrap(der_terms(results[name]), der_terms(results[original]), seed)
            results[name] = results[name].model_copy(update={"against_original": test})
    return row.model_copy(update={"results": results})


def _rate(sums: np.ndarray) -> np.ndarray:
    return sums[..., 0] / np.maximum(sums[..., 1], 1e-9)
