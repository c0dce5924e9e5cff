"""A model: everything that training and tuning give, as one value."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from spkarchive.core.features.frames import FRONT_END
from spkarchive.core.models.embedding import Compensation, EmbeddingNetwork
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.models.onnx import OnnxNetwork
from spkarchive.core.models.plugged import EmbeddingPlug
from spkarchive.core.models.segmentation import SegmentationNetwork
from spkarchive.core.models.statistics import Impostors
from spkarchive.core.parameters import DEFAULTS, Parameters, TrainedParameters, checked_changes
from spkarchive.core.plugs import load_plug
from spkarchive.errors import UserError
from spkarchive.settings import Settings

_WEIGHTS = {"gmm": 0.0, "svm": 1.0, "fusion": 0.3}


@dataclass(frozen=True)
class Classifier:
    hidden: np.ndarray
    """float32 (1 + inputs, units); the first row is the bias."""
    output: np.ndarray
    """float32 (1 + units, classes), likewise."""

    def posteriors(self, inputs: np.ndarray) -> np.ndarray:
        """(examples, inputs) -> (examples, classes)"""
        units = np.maximum(inputs @ self.hidden[1:] + self.hidden[0], 0)
        logits = self.output[1:].T @ units.T + self.output[:1].T
        odds = np.exp(logits - logits.max(axis=0))
        return (odds / odds.sum(axis=0)).T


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
    linking_tuned: bool = False
    """Whether `linking` was chosen on cohort-normalised scores. If not, linking decides as
    tracking does."""


@dataclass(frozen=True, eq=False)
class Model:
    activity: tuple[Mixture, ...]
    """By `ACTIVITIES`, over the context of a block."""
    classifiers: tuple[Classifier, ...]
    """A committee that also tells the activities apart."""
    conditions: tuple[Mixture, ...]
    """By gender and band, in the order of `SPACES`, over unwarped frames."""
    ubms: tuple[Mixture, ...]
    """By `SPACES`, over warped frames."""
    impostors: tuple[Impostors, ...]
    """By `SPACES`."""
    world: tuple[np.ndarray, ...]
    """LBG codebooks of many speakers' MLSF vectors: the small one, then the large one."""
    tuning: Tuning = field(default_factory=Tuning)
    spare_tuning: Tuning = field(default_factory=Tuning)
    """For when the model gets a network or, if it has one, for when it loses it."""
    network: EmbeddingNetwork | None = None
    compensation: Compensation | None = None
    """For the network that the thresholds were tuned with. It stays when the network goes."""
    segmentation: SegmentationNetwork | None = None
    parameters: Parameters = DEFAULTS
    cmllr_impostors: np.ndarray | None = None
    """float16 (impostors, coefficients): their CMLLR transforms under the common UBM."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """What the model was made from. It has no bearing on results."""

    @property
    def plain_tuning(self) -> Tuning:
        """For speakers who have no embedding."""
        return self.spare_tuning if self.network else self.tuning

    @property
    def knows_network(self) -> bool:
        """Whether it has the network that it was tuned with."""
        return bool(self.network and self.compensation and self.compensation.fits(self.network))

    def with_network(self, network: EmbeddingNetwork | None) -> "Model":
        if (network is None) == (self.network is None):
            return self if network is self.network else replace(self, network=network)
        return replace(self, network=network, tuning=self.spare_tuning, spare_tuning=self.tuning)

    def with_segmentation(self, network: SegmentationNetwork | None) -> "Model":
        return self if network is self.segmentation else replace(self, segmentation=network)

    def without_networks(self) -> "Model":
        return self.with_network(None).with_segmentation(None)

    def with_parameters(self, changes: Mapping[str, Any]) -> "Model":
        """The model with other values for parameters that need no training."""
        changes = checked_changes(changes)
        if lacking := self.lacks_training_for(changes):
            flags = " ".join(f"--parameter {name}={changes[name]}" for name in lacking)
            raise UserError(
                f"the model was not trained for this {' and '.join(lacking)}: "
                f"make one with `spkarchive train {flags}`"
            )
        try:
            parameters = self.parameters.changed(changes)
        except ValueError as error:
            raise UserError(str(error)) from None
        model = self if parameters == self.parameters else replace(self, parameters=parameters)
        model._check_can_run()
        return model

    def lacks_training_for(self, changes: Mapping[str, Any]) -> list[str]:
        """The parameters among `changes` whose values need more than this model holds."""
        return [
            name
            for name, value in changes.items()
            if (name in TrainedParameters.model_fields and value != getattr(self.parameters, name))
            or (name == "nap_rank" and value > len(self.impostors[0].nuisance))
            or (name == "cmllr_weight" and value and self.cmllr_impostors is None)
        ]

    def _check_can_run(self) -> None:
        """Also imports the plugs, so that a run stops before its first show if it may not."""
        if self.parameters.last_stage == "embedding" and self.network is None:
            raise UserError("last_stage = embedding needs an embedding network, and there is none")
        if isinstance(self.network, EmbeddingPlug):
            load_plug(self.network.name, "embedding")
        for setting in ("scorer_plug", "segmenter_plug"):
            if name := getattr(self.parameters, setting):
                load_plug(name, setting)

    @cached_property
    def statistics_key(self) -> str:
        """Statistics and embeddings can be compared only if they were made under the same key."""
        return _digest((self.ubms, self.network))

    @cached_property
    def trained_key(self) -> str:
        """Equal for models that differ only in their parameters."""
        return replace(self, parameters=DEFAULTS).key

    @cached_property
    def key(self) -> str:
        """Equal for models that give equal results."""
        return _digest(tuple(getattr(self, f.name) for f in fields(self) if f.name != "provenance"))


def _digest(value: Any) -> str:
    digest = hashlib.sha256(FRONT_END.encode())
    for piece in _pieces(value):
        digest.update(piece)
    return digest.hexdigest()[:16]


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, OnnxNetwork):
        yield value.key.encode()
    elif isinstance(value, Parameters):
        if changed := value.non_default():  # So a parameter that is added later changes no key.
            yield json.dumps(changed, sort_keys=True).encode()
    elif isinstance(value, Tuning) and not value.linking_tuned:  # As format 1 has it.
        yield value.model_dump_json(exclude={"linking_tuned"}).encode()
    elif is_dataclass(value):
        yield from _pieces(tuple(getattr(value, f.name) for f in fields(value)))
    elif value is not None:
        yield value.model_dump_json().encode()
