"""The figures in the reports of `score` and of campaigns. Rates are fractions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean, pstdev
from typing import Any, Self

import numpy as np

from spkarchive.core.metrics.annotation import error_rate
from spkarchive.core.metrics.changes import ChangeErrors
from spkarchive.core.metrics.der import DiarizationErrors
from spkarchive.core.metrics.tracking import DetCurve, TrackingErrors, TrackingScores, Trials
from spkarchive.core.turns import Turn
from spkarchive.reports import Entry
from spkarchive.wording import percent

MOST_POINTS = 1000
"""The most points of a DET curve in a report."""
CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.8, 0.9, 0.97)
CONFIDENT = 0.9


class DerFigures(Entry):
    """Rates are fractions."""

    der: float
    """The diarization error rate: the sum of the next three."""
    miss: float
    false_alarm: float
    confusion: float
    purity_error: float
    """The share of hypothesis speech that is not its label's main reference speaker's."""
    coverage_error: float
    """The share of reference speech that does not have its speaker's main label."""
    jer: float
    """The Jaccard error rate; always with no collar, and with overlap."""
    change_miss: float
    """Missed speaker changes, over true ones."""
    change_false_alarm: float
    """False speaker changes, over true and false ones."""
    changes: int
    """True speaker changes."""
    scored_seconds: float
    """Reference speaker time, which the DER and its parts are shares of."""
    miss_seconds: float
    false_alarm_seconds: float
    confusion_seconds: float

    @classmethod
    def of(cls, errors: DiarizationErrors, changes: ChangeErrors) -> Self:
        return cls(
            der=errors.der,
            miss=error_rate(errors.missed, errors.reference),
            false_alarm=error_rate(errors.false_alarm, errors.reference),
            confusion=error_rate(errors.confused, errors.reference),
            purity_error=errors.purity_error,
            coverage_error=errors.coverage_error,
            jer=errors.jer,
            change_miss=changes.miss_rate,
            change_false_alarm=changes.false_alarm_rate,
            changes=changes.true,
            scored_seconds=round(errors.reference, 6),
            miss_seconds=round(errors.missed, 6),
            false_alarm_seconds=round(errors.false_alarm, 6),
            confusion_seconds=round(errors.confused, 6),
        )

    def row(self, label: str) -> list[str]:
        rates = (self.der, self.miss, self.false_alarm, self.confusion)
        others = (self.purity_error, self.coverage_error, self.jer)
        return [label, f"{self.scored_seconds:.2f}", *map(percent, rates + others)]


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


class Comparison(Entry):
    """A paired bootstrap test, over shows."""

    difference: float
    """This figure less the one that it is tested against."""
    interval: tuple[float, float]
    """Of the difference, 95 %."""
    p: float | None
    """Two-sided; None with only one show."""


class GroupErrors(Entry):
    scored_seconds: float
    error: float
    """The share that is missed or confused. False alarms belong to no speaker."""


class DiarizationResult(DerFigures):
    der_interval: tuple[float, float]
    """95 %, by resampling shows."""
    shows: dict[str, DerFigures]
    der_no_collar: float | None = None
    groups: dict[str, GroupErrors] = {}
    """By the reference speakers' gender, and by their band."""
    against_baseline: Comparison | None = None
    against_original: Comparison | None = None
    """For a perturbed copy of a set: against the same system on the set itself."""
    der_reversed: float | None = None
    """Across shows: the DER when the last show is linked first."""
    wrong_gender: dict[str, float] = {}
    """Across shows, by reference gender: the share of its detected speech whose voice lacks it."""


class FoundSpeech(Entry):
    """What a system finds in shows that have no references."""

    shows: int
    seconds: float
    speech: float
    """The time of all turns, as a share of that of the shows."""
    labels: int
    """Speakers or, across shows, voices."""
    largest: float
    """The share of the speech that the label with the most has."""

    @classmethod
    def of(cls, turns: Iterable[Turn], show_seconds: Sequence[float]) -> Self:
        by_label: dict[str, float] = defaultdict(float)
        for start, end, label in turns:
            by_label[label] += end - start
        speech = sum(by_label.values())
        return cls(
            shows=len(show_seconds),
            seconds=round(sum(show_seconds), 2),
            speech=error_rate(speech, sum(show_seconds)),
            labels=len(by_label),
            largest=error_rate(max(by_label.values(), default=0), speech),
        )


class DiarizationRow(Entry):
    system: str
    is_default: bool = False
    """Whether this is what the model does when nothing else is asked for."""
    svm_weight: float | None = None
    threshold: float | None = None
    sweep: str | None = None
    """The system that this is one point of, if it has lists of values."""
    values: dict[str, Any] = {}
    """Of the swept parameters."""
    model: str | None = None
    """The file that was given or trained, before any tuning."""
    model_key: str | None = None
    networks: list[str] = []
    results: dict[str, DiarizationResult]
    """By set."""
    unannotated: dict[str, FoundSpeech] = {}
    """By set, for those without references."""


class WeightPoint(Entry):
    svm_weight: float
    threshold: float
    dev_der: float
    eval_der: float


class ConfidenceBin(Entry):
    least: float
    """It holds the confidences from this one to the next bin's."""
    seconds: float
    """Of named speech."""
    confidence: float
    """The mean, by duration."""
    right: float
    """The share of that speech whose name is right."""


class Calibration(Entry):
    """How well the confidence of a suggested name tells the chance that it is right."""

    bins: list[ConfidenceBin]
    """Those that hold any speech."""
    error: float
    """The expected calibration error: |confidence - right| of the bins, averaged by duration."""
    confident_right: float | None
    """The share that is right, of the speech with a confidence of 0.9 or more."""
    confident_share: float | None
    """The share with such a confidence, of the speech that is rightly named."""

    @classmethod
    def of(cls, trials: Trials) -> Self | None:
        """The trials' scores are confidences. None if no speech got a name."""
        confidence, right, wrong = (column[np.isfinite(trials.scores)] for column in trials)
        seconds, bins = right + wrong, []
        if not seconds.any():
            return None
        for least, limit in pairwise([*CONFIDENCE_EDGES, np.inf]):
            if total := seconds[inside := (confidence >= least) & (confidence < limit)].sum():
                bins.append(
                    ConfidenceBin(
                        least=least,
                        seconds=round(total, 6),
                        confidence=(confidence * seconds)[inside].sum() / total,
                        right=right[inside].sum() / total,
                    )
                )
        sure = confidence >= CONFIDENT
        return cls(
            bins=bins,
            error=sum(b.seconds * abs(b.confidence - b.right) for b in bins) / seconds.sum(),
            confident_right=right[sure].sum() / seconds[sure].sum()
            if seconds[sure].any()
            else None,
            confident_share=right[sure].sum() / right.sum() if right.any() else None,
        )


class TrackingResult(PooledTracking):
    f_interval: tuple[float, float]
    """95 %, by resampling shows."""
    shows: dict[str, TrackingFigures] = {}
    calibration: Calibration | None = None
    against_baseline: Comparison | None = None


class TrackingRow(Entry):
    system: str
    unit: str
    """What is given a name: "segments", "bic" clusters or "speakers"."""
    svm_weight: float
    threshold: float
    sweep: str | None = None
    values: dict[str, Any] = {}
    """Like `sweep`, as in `DiarizationRow`."""
    model_key: str | None = None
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
