"""The report of `score tracking`."""

from typing import Any, Self

import numpy as np

from spkarchive.metrics.detection import DetCurve
from spkarchive.metrics.tracking import TrackingErrors, TrackingScores
from spkarchive.reports.base import Entry, Report
from spkarchive.reports.scores import Unmatched, percent
from spkarchive.reports.tables import score_table

MOST_POINTS = 1000

_HEADINGS = ("name", "target s", "missed s", "false s", "recall", "precision", "F")


class TrackingFigures(Entry):
    """Rates are fractions."""

    recall: float
    precision: float
    f: float
    target_seconds: float
    """The scored time in which the name speaks."""
    miss_seconds: float
    false_alarm_seconds: float

    @classmethod
    def of(cls, errors: TrackingErrors) -> Self:
        return cls(
            recall=errors.recall,
            precision=errors.precision,
            f=errors.f,
            target_seconds=round(errors.target, 6),
            miss_seconds=round(errors.missed, 6),
            false_alarm_seconds=round(errors.false_alarm, 6),
        )

    def row(self, label: str) -> list[str]:
        times = (self.target_seconds, self.miss_seconds, self.false_alarm_seconds)
        rates = (self.recall, self.precision, self.f)
        return [label, *(f"{time:.2f}" for time in times), *(f"{rate:.3f}" for rate in rates)]


class DetPoints(Entry):
    """The DET curve: the rates when scores at or above each threshold are accepted."""

    threshold: list[float]
    miss: list[float]
    false_alarm: list[float]

    @classmethod
    def of(cls, curve: DetCurve) -> Self:
        """A long curve is thinned, and keeps its point of least cost."""
        finite = np.flatnonzero(np.isfinite(curve.thresholds))
        if len(finite) > MOST_POINTS:
            spread = np.linspace(0, len(finite) - 1, MOST_POINTS - 1).round().astype(int)
            finite = finite[np.union1d(spread, [curve.dcf[finite].argmin()])]
        return cls(
            threshold=curve.thresholds[finite].tolist(),
            miss=curve.miss[finite].tolist(),
            false_alarm=curve.false_alarm[finite].tolist(),
        )


class PooledTracking(TrackingFigures):
    """Over all names."""

    mean_f: float
    """The mean of each name's F. One that never speaks has 1 if never claimed, else 0."""
    mean_f_speaking: float | None
    """The mean over the names that speak."""
    eer: float | None
    """The equal error rate. Like the next two, it needs a score on every turn."""
    min_dcf: float | None
    """The least detection cost: 10 x 0.01 x miss + 0.99 x false alarm."""
    det: DetPoints | None

    @classmethod
    def pooling(cls, scores: TrackingScores, curve: DetCurve | None, **others: Any) -> Self:
        """`others` are the fields that a subclass adds."""
        return cls(
            **dict(TrackingFigures.of(scores.pooled)),
            mean_f=scores.mean_f,
            mean_f_speaking=scores.mean_f_speaking,
            eer=curve.eer if curve else None,
            min_dcf=curve.min_dcf if curve else None,
            det=DetPoints.of(curve) if curve else None,
            **others,
        )


class TrackingReport(PooledTracking, Report):
    """How well names were tracked, pooled over all names and for each. Rates are fractions."""

    collar: float
    unmatched: Unmatched
    other_labels: list[str]
    """Labels of the hypothesis that are not among the targets, and were not scored."""
    names: dict[str, TrackingFigures]

    def render(self) -> str:
        rows = (figures.row(name) for name, figures in self.names.items())
        text = f"{score_table(_HEADINGS, rows, self.row('all'))}\n\nMean F {self.mean_f:.3f}"
        if self.mean_f_speaking is not None:
            text += f"; over the names that speak, {self.mean_f_speaking:.3f}"
        if self.eer is None:
            return f"{text}.\nNo DET curve: it needs a score on every turn, and a name that speaks."
        return f"{text}.\nEER {percent(self.eer)} %, minimum DCF {self.min_dcf:.4f}."
