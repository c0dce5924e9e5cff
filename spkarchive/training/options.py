"""Which speech a model learns from, and how."""

from typing import Any, Self

from pydantic import Field, model_validator

from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.parameters import ParameterOptions, checked_value
from spkarchive.locations import Location
from spkarchive.settings import Settings
from spkarchive.storage.model_choice import NetworkOptions
from spkarchive.storage.models import EmbeddingSource


class CorpusOptions(ParameterOptions, NetworkOptions, ClusterOptions):
    corpus: list[Location] = Field(min_length=1)
    """CSV lists of single-speaker files, folders or files of shows, and archives."""
    output: Location
    """The model file to write."""
    model: Location | None = None
    """The model to start from, which also labels what has no labels; by default the bundled."""
    reference: Location | None = None
    """Annotations of the shows; by default, those that lie in the shows' folders."""
    unlabelled: bool = False
    """Ignore the annotations in the shows' folders."""
    music: list[Location] = []
    """Music and songs with no speaker in them, to mix with the listed speech."""
    noise: list[Location] = []
    """Noises, likewise."""
    speaker_seconds: float = Field(default=180, ge=10, le=1200)
    """The most speech taken from one listed speaker, or from one speaker of one show."""
    show_seconds: float = Field(default=1200, ge=10, le=7200)
    """The most speech taken from one show."""
    max_shows: int = Field(default=1000, ge=1)
    """Of more shows than this, a random sample is taken."""
    max_impostors: int = Field(default=2000, ge=200, le=10000)
    """The most impostors kept for each UBM."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of every random choice."""

    @property
    def changes(self) -> dict[str, Any]:
        """The parameters that the new model gets."""
        return self.model_parameters


class AnnotatedShows(Settings):
    audio: Location
    """A folder or list of shows, or an archive, whose stored features are then read instead."""
    reference: Location | None = None
    """Their annotations; by default, those that lie with the audio."""
    uem: Location | None = None
    """The regions to score; by default, those of any UEM that lies beside the reference."""
    targets: Location | None = None
    """A CSV list of names with audio to enrol them from, as `enroll --list` takes."""


class TuningOptions(Settings):
    embedding: EmbeddingSource | None = None
    """A speaker embedding to fuse: a network in ONNX, or a Python function as module:object."""
    clustering_weight: float | None = Field(default=None, ge=0, le=1)
    """The SVM's share in fused clustering; by default it is chosen."""
    tracking_weight: float | None = Field(default=None, ge=0, le=1)
    """The SVM's share in fused tracking; by default it is chosen."""
    strangers: float = Field(default=1, ge=0, le=1000)
    """Further hours of speech by people who are not enrolled to reckon with, for each hour of the
    shows. With 0, tracking is tuned for the highest F on the shows as they are."""
    collar: float = Field(default=0.25, ge=0, le=3600)
    """Seconds that are not scored on each side of every reference boundary."""


class Development(AnnotatedShows, TuningOptions):
    frames: bool = False
    """Also tune the thresholds of `--scoring frames`, which takes many times as long."""


class TrainOptions(CorpusOptions):
    from_scratch: bool = False
    """Grow the UBMs from one Gaussian, rather than go on from the model's. Given listed speech,
    music and noise, every other part of the model is made anew too."""
    gaussians: int | None = None
    """The size of each UBM, from 16 to 2048; by default that of the model to start from."""
    iterations: int = Field(default=12, ge=1, le=100)
    """EM iterations at the mixtures' full size."""
    development: Development | None = None
    """Annotated shows to tune the model on, once it is trained."""

    @property
    def changes(self) -> dict[str, Any]:
        given = {} if self.gaussians is None else {"gaussians": self.gaussians}
        return self.model_parameters | given

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.gaussians is not None:
            size = checked_value("gaussians", self.gaussians)
            if self.model_parameters.get("gaussians", size) != size:
                raise ValueError("`gaussians` is given twice, with two values")
        return self
