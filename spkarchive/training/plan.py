"""What a training run starts from and what it makes anew, given its parameters."""

from dataclasses import dataclass
from typing import Self

from spkarchive.core.models.model import Model
from spkarchive.core.parameters import DEFAULTS, FrontEndParameters, Parameters
from spkarchive.errors import UserError
from spkarchive.storage.models import load_model
from spkarchive.training.options import CorpusOptions

SPEAKER_FEATURES = (*FrontEndParameters.model_fields, "warping_seconds")
MLSF = ("mlsf_order", "mlsf_initial_codewords", "mlsf_final_codewords")


@dataclass(frozen=True)
class Plan:
    parameters: Parameters
    """Of the new model."""
    base: Model | None
    """The model to start from, without networks."""

    @classmethod
    def of(cls, options: CorpusOptions, with_base: bool = True) -> Self:
        base = load_model(options.model) if with_base else None
        try:
            parameters = (base.parameters if base else DEFAULTS).changed(options.changes)
        except ValueError as error:
            raise UserError(str(error)) from None
        plan = cls(parameters, base and base.without_networks())
        if base and not plan.can_be_read_by(base.parameters):
            raise UserError(
                f"{options.model} reads other cepstra ({base.parameters.front_end}), so it cannot "
                "label this corpus: start from a model with the default ones, such as the bundled"
            )
        return plan

    def changed(self, *names: str) -> list[str]:
        """Those of the parameters that differ from the starting model's."""
        before = self.base.parameters if self.base else self.parameters
        return [name for name in names if getattr(before, name) != getattr(self.parameters, name)]

    @property
    def new_features(self) -> bool:
        """Whether the starting model's UBMs cannot score the new model's speaker features."""
        return bool(self.changed(*SPEAKER_FEATURES))

    def can_be_read_by(self, other: Parameters) -> bool:
        """Whether features that are extracted for the new model serve `other` too."""
        return other.has_default_cepstra or other.front_end == self.parameters.front_end
