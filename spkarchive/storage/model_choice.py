"""Which model and networks a job runs with."""

from typing import Self

from pydantic import model_validator

from spkarchive.core.models.model import Model
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.settings import Settings
from spkarchive.storage.models import EmbeddingSource, with_networks
from spkarchive.storage.networks import (
    HOW_TO_GET,
    PUBLISHED,
    Role,
    Unavailable,
    describe_networks,
    fetch_network,
)


class NetworkOptions(Settings):
    networks: bool | None = None
    """Whether to use the published networks, which are downloaded once, or the papers' methods
    alone. They are used by default, but an archive that exists keeps its method."""
    segmentation: Location | None = None
    """Your own segmentation network in ONNX."""
    no_segmentation: bool = False
    """Use no segmentation network."""
    embedding: EmbeddingSource | None = None
    """Your own speaker embedding: a network in ONNX, or a Python function as module:object."""
    no_embedding: bool = False
    """Use no embedding network."""

    @property
    def chooses_networks(self) -> bool:
        return self.networks is not None or any(self.file(r) or self.refuses(r) for r in PUBLISHED)

    def file(self, role: Role) -> str | None:
        return getattr(self, role)

    def refuses(self, role: Role) -> bool:
        return self.networks is False or getattr(self, f"no_{role}")

    @model_validator(mode="after")
    def _networks_agree(self) -> Self:
        for role in PUBLISHED:
            if self.file(role) and self.refuses(role):
                raise ValueError(f"`{role}` names a network that another setting switches off")
        return self


def networks_in(model: Model) -> list[Role]:
    held: dict[Role, object] = {"segmentation": model.segmentation, "embedding": model.network}
    return [role for role, network in held.items() if network]


def apply_networks(
    model: Model, options: NetworkOptions, progress: Progress, by_default: bool = True
) -> Model:
    """The model with the networks that `options` name, and without those that they refuse.

    If `by_default`, or if the options ask for it, a network that the model still lacks is the
    published one. One that cannot be had is left out, with one line that says so: a warning, if
    it was asked for.
    """
    files = {role: options.file(role) for role in PUBLISHED}
    model = with_networks(model, **files)  # A bad file of the user's stops the run at once.
    if options.refuses("segmentation"):
        model = model.with_segmentation(None)
    if options.refuses("embedding"):
        model = model.with_network(None)
    missing = []
    for role in PUBLISHED if by_default or options.networks else ():
        if role not in networks_in(model) and not options.refuses(role):
            try:
                model = with_networks(model, **{role: str(fetch_network(role, progress))})
            except Unavailable as cause:
                missing.append(f"no {role} network ({cause})")
    if missing:
        used = describe_networks(networks_in(model))
        say = progress.warn if options.networks else progress.note
        say(f"Using {used}: {', '.join(missing)}. For the best results: {HOW_TO_GET}")
    return model
