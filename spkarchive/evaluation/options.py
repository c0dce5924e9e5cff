"""The settings of a campaign."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.options import DiarizerOptions, System
from spkarchive.locations import Folder, Location
from spkarchive.settings import Settings
from spkarchive.training.options import AnnotatedShows, TrainOptions, TuningOptions

FROM_CAMPAIGN = {"model", "seed", "workers", "cluster"}
"""The settings of `train` that a campaign passes on from its own."""


_TRAINING: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in TrainOptions.model_fields.items()
    if name not in {"output", "development", *FROM_CAMPAIGN}
}
if TYPE_CHECKING:
    Training = Settings
else:
    Training = create_model("Training", __base__=Settings, __module__=__name__, **_TRAINING)


class SystemOptions(DiarizerOptions):
    """One way of diarizing."""

    segments: Literal["reference"] | None = None
    """Cluster the reference's segments, rather than find them."""

    @property
    def system(self) -> System | None:
        """What has to be tuned for it; None for the default method, and for the mlsf methods."""
        if self.method == "gmm" or self.method == "svm" or self.method == "fusion":
            return System(self.method, self.scoring)
        return None


class CampaignOptions(TuningOptions, ClusterOptions):
    output: Folder
    """The folder for the report, each system's turns, the models and the decoded features."""
    title: str = "Evaluation campaign"
    about: str = ""
    """What a reader of the report should know about the corpus."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Of the resampling of shows."""
    evaluation: AnnotatedShows
    """The shows to report on. Nothing is chosen on them."""
    development: AnnotatedShows | None = None
    """The shows to tune on. Without them, the model's thresholds are used as they are."""
    model: Location | None = None
    """The model to take, or to start training from; by default the bundled one."""
    train: bool = False
    """Train a model first, as `training` says."""
    training: Training | None = None
    """The corpus and other settings of `train`."""
    systems: dict[str, SystemOptions] = Field(default={"default": SystemOptions()}, min_length=1)
    """The diarizers to compare, by name. Those that name gmm, svm or fusion also track."""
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

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.train and not self.training:
            raise ValueError("train needs a [training] table that names the corpus")
        retunes = self.ablation or self.compensate is not None or self.normalise is not None
        if retunes and not self.development:
            raise ValueError("ablation, compensate and normalise need [development] shows")
        if twice := self.systems.keys() & self.others.keys():
            raise ValueError(f"{min(twice)!r} names both one of the systems and one of the others")
        return self
