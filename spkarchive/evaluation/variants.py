"""A campaign's systems, with one variant for each point of a sweep."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import SegmentationParameters
from spkarchive.errors import UserError
from spkarchive.evaluation.options import CampaignOptions, SystemOptions
from spkarchive.formats.toml import suggestion
from spkarchive.storage.model_choice import NetworkOptions
from spkarchive.storage.networks import PUBLISHED

DIARIZER_ONLY = {*SegmentationParameters.model_fields, "clustering_threshold"}
"""The parameters that neither tracking nor linking reads."""


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    system_name: str
    system: SystemOptions
    values: dict[str, Any]
    """Of the swept parameters; empty if the system has no lists."""
    parameters: dict[str, Any]
    """All that the campaign, the system and the sweep give."""
    networks: NetworkOptions

    @property
    def options(self) -> DiarizerOptions:
        return DiarizerOptions(**self.system.model_dump(include=set(DiarizerOptions.model_fields)))

    @property
    def labels(self) -> dict[str, Any]:
        """The fields that name it in a row of the report."""
        sweep = self.system_name if self.values else None
        return {"system": self.name, "sweep": sweep, "values": self.values}


def variants_of(job: CampaignOptions) -> list[Variant]:
    variants = [
        variant_of(job, name, dict(zip(system.sweeps, values, strict=True)))
        for name, system in job.systems.items()
        for values in product(*system.sweeps.values())
    ]
    names = [*(variant.name for variant in variants), *job.others]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{twice[0]!r} names two of the campaign's systems")
    return variants


def variant_of(job: CampaignOptions, name: str, values: dict[str, Any]) -> Variant:
    """One point of a system's sweep. Parameters that have no value there are left as they are."""
    system = job.systems[name]
    fixed = {k: v for k, v in system.model_parameters.items() if k not in system.sweeps}
    return Variant(
        name=", ".join([name, *(f"{key}={shown(value)}" for key, value in values.items())]),
        system_name=name,
        system=system,
        values=values,
        parameters=job.model_parameters | fixed | values,
        networks=_networks(job, system),
    )


def without_diarizer_sweeps(job: CampaignOptions, variant: Variant) -> Variant:
    """The variant as it tracks and links: without its values of `DIARIZER_ONLY` parameters."""
    values = {key: value for key, value in variant.values.items() if key not in DIARIZER_ONLY}
    return variant_of(job, variant.system_name, values)


def baseline_among(job: CampaignOptions, variants: list[Variant]) -> Variant:
    """The variant that the job names as its baseline. A sweep's name means its first point."""
    for variant in variants:
        if job.baseline in (None, variant.name, variant.system_name):
            return variant
    known = {name for variant in variants for name in (variant.name, variant.system_name)}
    raise UserError(f"baseline: no system {job.baseline!r}; {suggestion(str(job.baseline), known)}")


def shown(value: Any) -> str:
    """A parameter's value as a job file would give it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "default" if value is None else str(value)


def _networks(job: NetworkOptions, system: NetworkOptions) -> NetworkOptions:
    """The system's choice of each network, or else the campaign's."""
    chosen: dict[str, Any] = {"networks": system.networks or job.networks or None}
    for role in PUBLISHED:
        chooser = system if system.file(role) or system.refuses(role) else job
        refused = chooser.refuses(role) and not (chooser is job and system.networks)
        chosen |= {role: chooser.file(role), f"no_{role}": refused}
    return NetworkOptions(**chosen)
