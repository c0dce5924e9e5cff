"""The settings of a campaign."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.options import DiarizerOptions, System
from spkarchive.core.parameters import ParameterOptions, checked_changes
from spkarchive.locations import Folder, Location
from spkarchive.settings import Settings
from spkarchive.storage.model_choice import NetworkOptions
from spkarchive.training.options import AnnotatedShows, TrainOptions, TuningOptions

DEV, EVAL = "dev", "eval"
"""The names of the `development` and `evaluation` shows among the sets."""
MOST_VARIANTS = 500

FROM_CAMPAIGN = {"seed", "workers", "cluster"}
"""The settings of `train` that a campaign passes on from its own."""

_TRAINING: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in TrainOptions.model_fields.items()
    if name not in {"output", "model", "development", *FROM_CAMPAIGN, *NetworkOptions.model_fields}
}
if TYPE_CHECKING:
    Training = Settings
else:
    Training = create_model("Training", __base__=Settings, __module__=__name__, **_TRAINING)


def _checked_sweeps(given: Any) -> dict[str, Any]:
    """As `checked_changes`, but a value may be a list."""
    if not isinstance(given, Mapping):
        return checked_changes(given)
    checked: dict[str, Any] = {}
    for key, values in given.items():
        if not isinstance(values, list | tuple):
            checked |= checked_changes({key: values})
        elif not values:
            raise ValueError(f"{key} has an empty list of values")
        else:
            pairs = [checked_changes({key: value}).popitem() for value in values]
            checked[pairs[0][0]] = list(dict.fromkeys(value for _, value in pairs))
    return checked


class SystemOptions(DiarizerOptions, NetworkOptions):
    """One way of diarizing and tracking. What it does not give is the campaign's."""

    model: Location | None = None
    """A model of its own."""
    model_parameters: Annotated[dict[str, Any], BeforeValidator(_checked_sweeps)] = {}
    """Parameters by name. A list of values is a sweep; several lists give every combination."""
    segments: Literal["reference"] | None = None
    """Cluster the reference's segments, rather than find them."""

    @property
    def system(self) -> System | None:
        """What has to be tuned for it; None for the default method, and for the mlsf methods."""
        if self.method == "gmm" or self.method == "svm" or self.method == "fusion":
            return System(self.method, self.scoring)
        return None

    @property
    def sweeps(self) -> dict[str, list[Any]]:
        return {key: own for key, own in self.model_parameters.items() if isinstance(own, list)}


class EvaluationSet(AnnotatedShows):
    only: list[str] = []
    """Patterns such as `vox_*`: the ids of the shows to take; by default, all."""
    cross_show: bool | None = None
    """Whether to link voices across these shows; by default, as the campaign says."""


class CampaignOptions(TuningOptions, NetworkOptions, ParameterOptions, ClusterOptions):
    output: Folder
    """The folder for the report, each system's turns, the models and the stored work."""
    title: str = "Evaluation campaign"
    about: str = ""
    """What a reader of the report should know about the corpus."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Of the resampling of shows."""
    evaluation: EvaluationSet | None = None
    """The shows to report on. Nothing is chosen on them."""
    sets: dict[str, EvaluationSet] = {}
    """More shows to report on, by the name of each set."""
    networks: bool | None = None
    """Whether the systems use the published networks; by default only a model's own are used."""
    development: AnnotatedShows | None = None
    """The shows to tune on. Without them, the model's thresholds are used as they are."""
    model: Location | None = None
    """The model to take, or to start training from; by default the bundled one."""
    train: bool = False
    """Train a model first, as `training` says."""
    training: Training | None = None
    """The corpus and other settings of `train`."""
    systems: dict[str, SystemOptions] = Field(default={"default": SystemOptions()}, min_length=1)
    """The systems to compare, by name. Those that name gmm, svm or fusion also track."""
    baseline: str | None = None
    """The system that the others are tested against; by default the first."""
    others: dict[str, Location] = Field(default={})
    """Other programs' turns for the evaluation shows, by name."""
    compensate: bool | None = None
    """Whether to compensate for the channel (NAP); by default, as the model does."""
    normalise: bool | None = None
    """Whether to normalise GMM scores (Z-norm); by default, as the model does."""
    ablation: bool = False
    """Also tune with and without each of those two, and report on the development shows."""
    cross_show: bool = False
    """Also link voices across the evaluation shows, and report the cross-show DER."""
    crowd: Location | None = None
    """A CSV list of more people to enrol, to see how many strangers a longer list names."""
    crowd_size: int = Field(default=115, ge=1, le=10000)
    """The length to which the list of names is filled from `crowd`."""

    @property
    def evaluation_sets(self) -> dict[str, EvaluationSet]:
        return ({EVAL: self.evaluation} if self.evaluation else {}) | self.sets

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.evaluation_sets:
            raise ValueError("'evaluation' is missing: name the shows to report on")
        if DEV in self.sets or (self.evaluation and EVAL in self.sets):
            raise ValueError("sets: dev and eval are the names of [development] and [evaluation]")
        count = sum(prod(map(len, system.sweeps.values())) for system in self.systems.values())
        if count > MOST_VARIANTS:
            raise ValueError(f"the sweeps give {count:,} systems; the most is {MOST_VARIANTS}")
        if self.train and not self.training:
            raise ValueError("train needs a [training] table that names the corpus")
        retunes = self.ablation or self.compensate is not None or self.normalise is not None
        if retunes and not self.development:
            raise ValueError("ablation, compensate and normalise need [development] shows")
        if twice := self.systems.keys() & self.others.keys():
            raise ValueError(f"{min(twice)!r} names both one of the systems and one of the others")
        return self
