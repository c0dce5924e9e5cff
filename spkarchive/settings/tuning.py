"""The numbers of a model that are chosen on development shows."""

from typing import Self

from pydantic import Field

from spkarchive.settings.base import Settings


class Decision(Settings):
    """How the scorers are fused, and from which score two speakers are one person."""

    svm_weight: float = Field(ge=0, le=1)
    """The SVM's share of the score; the GMM has the rest."""
    threshold: float

    def rescaled(self, stretch: float, shift: float) -> Self:
        """The same decision for scores that have become `stretch * score + shift`."""
        return self.model_copy(update={"threshold": stretch * self.threshold + shift})


class Calibrated(Decision):
    """A decision that can also say how likely it is to be right."""

    even: float
    """The score at which the best match is as often right as wrong."""
    slope: float = Field(gt=0)
    """How fast the log-odds of being right grow with the score."""

    def rescaled(self, stretch: float, shift: float) -> Self:
        calibration = {"even": stretch * self.even + shift, "slope": self.slope / stretch}
        return super().rescaled(stretch, shift).model_copy(update=calibration)


_WEIGHTS = {"gmm": 0.0, "svm": 1.0, "fusion": 0.3}


def _calibrated(scoring: str, slope: float, **thresholds: float) -> dict[str, Calibrated]:
    return {
        f"{method}/{scoring}": Calibrated(
            svm_weight=_WEIGHTS[method],
            threshold=threshold,
            even=threshold - 2 / slope,
            slope=slope,
        )
        for method, threshold in thresholds.items()
    }


def _untuned(statistics: float, frames: float) -> dict[str, Decision]:
    return {
        f"{method}/{scoring}": Decision(svm_weight=weight, threshold=threshold)
        for method, weight in _WEIGHTS.items()
        for scoring, threshold in (("statistics", statistics), ("frames", frames))
    }


class Tuning(Settings):
    method: str = "gmm"
    """The method used unless another is asked for."""
    compensate: bool = True
    """Project the channel's directions out of supervectors (NAP)."""
    normalise: bool = True
    """Measure a GMM score against the scores of the impostors (Z-norm)."""
    clustering: dict[str, Decision] = _untuned(0.4, 0.2)
    """Within a show, by "method/scoring"."""
    tracking_method: str = "fusion"
    """The method of tracking, unless another is asked for."""
    tracking: dict[str, Calibrated] = {
        **_calibrated("statistics", 28, gmm=0.35, svm=0.42, fusion=0.36),
        **_calibrated("frames", 25, gmm=0.02, svm=0.4, fusion=0.18),
    }
    """Between a speaker and a name, by "method/scoring"."""
    linking_method: str = "gmm"
    linking: dict[str, Calibrated] = _calibrated("statistics", 33, gmm=0.34, svm=0.4, fusion=0.36)
    """Between a speaker and a voice, by "method/statistics": linking reads no frames."""
