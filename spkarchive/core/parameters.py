"""The parameters of the two papers. A model holds them, and so they are part of its key.

Each is declared once, with its range and default, and with its unit in its name. They are grouped
by the first stage that reads them: a sweep shares the work of the stages before that one.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from spkarchive.core.features.frames import CEPSTRA, FRONT_END
from spkarchive.core.plugs import PLUG_NAME
from spkarchive.settings import Settings

Codewords = Annotated[int, Field(ge=8, le=4096)]
Plug = Annotated[str, Field(pattern=PLUG_NAME)]
Threshold = Annotated[float, Field(ge=-100, le=100)]


class FrontEndParameters(Settings):
    """The cepstra of the UBMs. Activity, gender and BIC always read the default ones."""

    features: Literal["plp", "mfcc"] = "plp"
    """PLP-like cepstra of an all-pole fit, or MFCC."""
    cepstra: int = Field(default=CEPSTRA, ge=4, le=24)
    """Cepstral coefficients. With their deltas and delta energy, a UBM has 2n + 1 dimensions."""
    window_ms: int = Field(default=30, ge=15, le=32)
    """The length of the analysis window."""


class TrainedParameters(FrontEndParameters):
    """Only `train` can change these."""

    warping_seconds: float = Field(default=3, ge=0, le=30)
    """The window of feature warping; 0 normalises each speaker's mean and variance instead."""
    gaussians: int = Field(default=128, ge=16, le=2048)
    """The size of each UBM."""
    mlsf_order: int = Field(default=16, ge=4, le=24, multiple_of=2)
    """The number of mel line spectrum frequencies."""
    mlsf_initial_codewords: Codewords = 128
    """The codebook size in the first two stages of interview clustering, a power of two."""
    mlsf_final_codewords: Codewords = 1024
    """The codebook size in the last two stages and in identification, a power of two."""


class SegmentationParameters(Settings):
    """Read by the segmenters."""

    change_window_seconds: float = Field(default=1.5, ge=0.3, le=10)
    """The window on either side of a possible speaker change, rounded to 0.1 s."""
    neighbour_penalty: float = Field(default=1.2, ge=0, le=50)
    """BIC's lambda for joining adjacent segments."""
    cluster_penalty: float = Field(default=1.8, ge=0, le=50)
    """BIC's lambda for clustering. It is low, since later stages only merge."""
    mlsf_gamma: float = Field(default=1 / 64, ge=1e-4, le=1)
    """The width of the interview SVMs' kernel, exp(-gamma |x - y|^2)."""
    mlsf_cost: float = Field(default=1, ge=1e-3, le=1e4)
    """C of the interview SVMs."""
    segmenter_plug: Plug | None = None
    """Your own `Segmenter`, as module:object."""


class BackendParameters(Settings):
    """Read by clustering, linking and tracking."""

    map_factor: float = Field(default=10, ge=0.1, le=1000)
    """The relevance factor of MAP adaptation, in frames."""
    map_iterations: int = Field(default=3, ge=1, le=20)
    """MAP iterations, with `scoring` frames. Statistics allow only one."""
    top_gaussians: int = Field(default=10, ge=1, le=256)
    """The Gaussians that are scored for each frame, with `scoring` frames."""
    nap_rank: int = Field(default=24, ge=0, le=256)
    """The nuisance directions that NAP removes. More than the model holds need training."""
    z_norm: bool | None = None
    """Whether GMM scores of statistics are normalised by the impostors'; by default, as tuned."""
    cohort_normalisation: bool = True
    """Whether scores are judged by the other speakers of the show and the archive. Without it,
    CLR clustering stops at a fixed score, as in the paper."""
    svm_cost: float = Field(default=10, ge=1e-3, le=1e4)
    """C of the supervector SVMs."""
    svm_impostors: int = Field(default=96, ge=2, le=10000)
    """How many of the nearest impostors each SVM is trained against."""
    cmllr_weight: float = Field(default=0, ge=0, le=1)
    """The CMLLR-SVM scorer's share of the score. The model must have been trained with one."""
    scorer_plug: Plug | None = None
    """Your own `Scorer` class, as module:object."""
    scorer_plug_weight: float = Field(default=0.5, ge=0, le=1)
    """Its share of the score."""
    last_stage: Literal["bic", "clr", "embedding"] = "clr"
    """Cluster by BIC alone; merge BIC's clusters by all scorers; or by the embedding alone."""
    clustering_threshold: Threshold | None = None
    """The score from which two clusters of a show are merged; by default, as tuned."""
    linking_threshold: Threshold | None = None
    """The score from which a speaker joins a voice; by default, as tuned."""


class Parameters(BackendParameters, SegmentationParameters, TrainedParameters):
    model_config = ConfigDict(allow_inf_nan=False)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Raises ValueError, with the reason, for values that cannot work together."""
        try:
            return self.model_validate(self.model_dump() | checked_changes(changes))
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def non_default(self, *groups: type[Settings]) -> dict[str, Any]:
        """The values that differ from the defaults, in `groups` or in all. Keys hold only these."""
        names = {name for group in groups for name in group.model_fields} or None
        return self.model_dump(include=names, exclude_defaults=True)

    @property
    def dimensions(self) -> int:
        """Of a UBM: the cepstra, their deltas and delta energy."""
        return 2 * self.cepstra + 1

    @property
    def has_default_cepstra(self) -> bool:
        return not self.non_default(FrontEndParameters)

    @property
    def front_end(self) -> str:
        """The name of the features that `frontend.extract` gives. Stored features carry it."""
        if self.has_default_cepstra:
            return FRONT_END
        return f"{FRONT_END}+{self.features}{self.cepstra}-{self.window_ms}ms"

    @model_validator(mode="after")
    def _work_together(self) -> Self:
        if self.top_gaussians > self.gaussians:
            raise ValueError(
                f"top_gaussians is {self.top_gaussians}, but a UBM has {self.gaussians} Gaussians"
            )
        if self.nap_rank >= (size := self.gaussians * self.dimensions):
            raise ValueError(f"nap_rank would leave nothing of a supervector of {size} values")
        if 0 < self.warping_seconds < 0.5:
            raise ValueError("warping_seconds is too short to rank frames: give 0, or 0.5 or more")
        for name in ("mlsf_initial_codewords", "mlsf_final_codewords"):
            if getattr(self, name).bit_count() != 1:
                raise ValueError(f"{name} must be a power of two, since LBG doubles a codebook")
        if self.mlsf_initial_codewords > self.mlsf_final_codewords:
            raise ValueError("mlsf_initial_codewords is larger than mlsf_final_codewords")
        if self.scorer_plug and self.cmllr_weight + self.scorer_plug_weight > 1:
            raise ValueError("cmllr_weight and scorer_plug_weight add up to more than 1")
        return self


DEFAULTS = Parameters()


def checked_value(name: str, value: Any) -> Any:
    """One parameter's value in its own type. The word `default` stands for its default."""
    if (field := Parameters.model_fields.get(name)) is None:
        close = get_close_matches(name, Parameters.model_fields, n=1)
        advice = f"did you mean {close[0]}?" if close else "docs/reference/parameters.md lists them"
        raise ValueError(f"there is no parameter {name!r}; {advice}")
    if isinstance(value, str) and not name.endswith("_plug"):
        value = value.lower()
    try:
        adapter: TypeAdapter = TypeAdapter(field.rebuild_annotation())
        return adapter.validate_python(field.default if value == "default" else value)
    except ValidationError as error:
        reason = "give module:object" if name.endswith("_plug") else error.errors()[0]["msg"]
        raise ValueError(f"{name} = {value}: {reason.lower()}") from None


def checked_changes(given: Any) -> dict[str, Any]:
    """Parameters by name, from a table or from a list of `KEY=VALUE`."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = given if isinstance(given, list | tuple) else [given]
        if wrong := [text for text in texts if "=" not in str(text)]:
            raise ValueError(f"{wrong[0]!r} is not KEY=VALUE")
        pairs = [tuple(map(str.strip, str(text).split("=", 1))) for text in texts]
    named = [(str(name).lower().replace("-", "_"), value) for name, value in pairs]
    return {name: checked_value(name, value) for name, value in named}


_ASSIGNMENTS = {"type": "array", "items": {"type": "string", "title": "KEY=VALUE"}}

ParameterChanges = Annotated[
    dict[str, Any],
    BeforeValidator(checked_changes),
    WithJsonSchema({"anyOf": [_ASSIGNMENTS, {"type": "object"}]}),
]


class ParameterOptions(Settings):
    model_parameters: ParameterChanges = {}
    """Parameters to use in place of the model's, such as cluster_penalty=3.5."""
