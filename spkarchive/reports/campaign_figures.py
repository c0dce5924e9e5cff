"""The parts of a campaign's report. Rates are fractions; results are by "dev" and "eval"."""

from collections.abc import Sequence
from statistics import fmean, pstdev
from typing import Self

from spkarchive.reports.base import Entry
from spkarchive.reports.score_der import DerFigures
from spkarchive.reports.score_tracking import PooledTracking


class Spread(Entry):
    least: float
    most: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(
            least=min(values), most=max(values), mean=fmean(values), deviation=pstdev(values)
        )


class CorpusFigures(Entry):
    shows: int
    seconds: float
    people: int
    speakers_per_show: Spread
    speaker_seconds: Spread
    """Of one speaker in one show."""
    turn_seconds: Spread


class DiarizationResult(DerFigures):
    der_interval: tuple[float, float]
    """95 %, by resampling shows."""
    shows: dict[str, DerFigures]


class DiarizationRow(Entry):
    system: str
    is_default: bool = False
    """Whether this is what the model does when nothing else is asked for."""
    svm_weight: float | None = None
    threshold: float | None = None
    results: dict[str, DiarizationResult]


class WeightPoint(Entry):
    svm_weight: float
    threshold: float
    dev_der: float
    eval_der: float


class TrackingResult(PooledTracking):
    f_interval: tuple[float, float]
    """95 %, by resampling shows."""


class TrackingRow(Entry):
    system: str
    unit: str
    """What is given a name: "segments", "bic" clusters or "speakers"."""
    svm_weight: float
    threshold: float
    results: dict[str, TrackingResult]


class Strangers(Entry):
    names: int
    """Enrolled, none of whom speaks in the evaluation shows."""
    named: float
    """The share of the speech that gets one of those names."""


class Ablation(Entry):
    """On the development shows, by method."""

    compensate: bool
    normalise: bool
    der: dict[str, float]
    f: dict[str, float]
