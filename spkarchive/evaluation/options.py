"""The settings of a campaign."""

from collections.abc import Collection, Mapping
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.options import DiarizerOptions, System
from spkarchive.core.parameters import ParameterOptions, checked_changes
from spkarchive.formats.toml import suggestion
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
    """Parameters by name, as `checked_changes` gives them, but a value may be a list."""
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
    sets: list[str] = []
    """The sets to run on, with their perturbed copies; by default, all."""

    @property
    def system(self) -> System | None:
        """The system that has to be tuned; None for the default method and the mlsf methods."""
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
    annotated: bool = True
    """Whether the shows have references. Without any, the report says only what was found."""
    genders: Location | None = None
    """A CSV list with the columns speaker and gender, for references that tell no genders."""
    perturbations: list[str] = []
    """Names from the campaign's `perturbations`. Each gives a copy of the set."""

    @model_validator(mode="after")
    def _needs_references(self) -> Self:
        for key in ("reference", "uem", "targets", "genders"):
            if getattr(self, key) and not self.annotated:
                raise ValueError(f"`{key}` needs references, but `annotated` is false")
        return self


class Perturbation(Settings):
    """What is done to a copy of a show, in this order. With no key, it is rounded to 16 bits."""

    reverberation_seconds: float = Field(default=0, ge=0, le=10)
    """The reverberation time (RT60) of a simulated room."""
    snr_db: float | None = Field(default=None, ge=-20, le=120)
    """White noise is added so far under the show's mean level."""
    skip_seconds: float = Field(default=0, ge=0, le=3600)
    """Cut off the start. The references move with the audio."""
    gain_db: float = Field(default=0, ge=-100, le=100)
    """What it takes past full scale is clipped."""
    sample_rate: int = Field(default=16000, ge=4000, le=96000)
    codec: Literal["flac", "mp3", "aac", "opus", "mulaw"] = "flac"
    kbps: float = Field(default=64, ge=6, le=320)
    """The bit rate of mp3, aac and opus."""


class OtherProgram(Settings):
    turns: Location
    """Its annotations."""
    sets: list[str] = []
    """The sets to score it on; by default, those of which it has any show."""


_OR_ITS_TURNS = BeforeValidator(
    lambda given: {"turns": given} if isinstance(given, str | Path) else given,
    json_schema_input_type=Location | OtherProgram,
)


class Copy(NamedTuple):
    original: str
    perturbation: Perturbation


class SetArchive(NamedTuple):
    """Sets whose shows are linked and tracked together, in this order."""

    sets: list[str]
    name: str = ""
    """Empty for a set on its own."""

    def label(self, member: str) -> str:
        return f"{member} in {self.name}" if self.name else member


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
    perturbations: dict[str, Perturbation] = {}
    """Changes to the audio, by name, which a set may ask for."""
    archives: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    """By name: sets that are also linked and tracked as one archive, in this order."""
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
    others: dict[str, Annotated[OtherProgram, _OR_ITS_TURNS]] = Field(default={})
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
        """Without their copies."""
        return ({EVAL: self.evaluation} if self.evaluation else {}) | self.sets

    @property
    def copies(self) -> dict[str, Copy]:
        """The perturbed sets, by name."""
        return {
            f"{original}, {name}": Copy(original, self.perturbations[name])
            for original, one in self.evaluation_sets.items()
            for name in one.perturbations
        }

    @property
    def set_names(self) -> list[str]:
        return [*[DEV] * bool(self.development), *self.evaluation_sets, *self.copies]

    def original(self, name: str) -> str:
        """The set itself, unless it is a copy."""
        return self.copies[name].original if name in self.copies else name

    def sets_of(self, system: SystemOptions) -> list[str]:
        chosen = set(system.sets or self.set_names)
        return [name for name in self.set_names if chosen & {name, self.original(name)}]

    def archives_with(self, names: Collection[str]) -> list[SetArchive]:
        """Each of these sets on its own, and the `archives` that hold any of them."""
        alone = {name: SetArchive([name]) for name in self.set_names if name in names}
        joint = (SetArchive(sets, name) for name, sets in self.archives.items())
        return [*alone.values(), *(archive for archive in joint if alone.keys() & archive.sets)]

    def is_annotated(self, name: str) -> bool:
        return name == DEV or self.evaluation_sets[self.original(name)].annotated

    def links(self, name: str) -> bool:
        """Whether the set's cross-show figures are asked for."""
        own = None if name == DEV else self.evaluation_sets[self.original(name)].cross_show
        return self.cross_show if own is None else own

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

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, one in self.evaluation_sets.items():
            _check_names(f"set {name!r}", "perturbation", one.perturbations, self.perturbations)
        if twice := self.copies.keys() & self.sets.keys():
            raise ValueError(f"{min(twice)!r} names both a set and a perturbed copy")
        for name, members in self.archives.items():
            _check_names(f"archive {name!r}", "set", members, self.set_names)
        for name, system in self.systems.items():
            _check_names(f"system {name!r}", "set", system.sets, self.set_names)
            bare = [own for own in self.sets_of(system) if not self.is_annotated(own)]
            if system.segments and bare:
                raise ValueError(f"system {name!r} needs references, which {bare[0]!r} lacks")
        annotated = [*filter(self.is_annotated, self.evaluation_sets)]
        for name, other in self.others.items():
            _check_names(f"others.{name}", "annotated set", other.sets, annotated)
        return self


def _check_names(where: str, kind: str, names: list[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: there is no {kind} {name!r}; {suggestion(name, known)}")
        if names.count(name) > 1:
            raise ValueError(f"{where}: {name!r} is given twice")
