"""A model: everything that training and tuning give, as one value."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spkarchive.features.frames import FRONT_END
from spkarchive.models.classifier import Classifier
from spkarchive.models.compensation import Compensation
from spkarchive.models.embedder import Embedder
from spkarchive.models.impostors import Impostors
from spkarchive.models.mixture import Mixture
from spkarchive.settings.tuning import Tuning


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
    network: Embedder | None = None
    compensation: Compensation | None = None
    """For the network that the thresholds were tuned with. It stays when the network goes."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """What the model was made from. It has no bearing on results."""

    @property
    def plain_tuning(self) -> Tuning:
        """For people whom no network has heard."""
        return self.spare_tuning if self.network else self.tuning

    @property
    def knows_network(self) -> bool:
        """Whether it has the network that it was tuned with."""
        return bool(self.network and self.compensation and self.compensation.fits(self.network))

    def with_network(self, network: Embedder | None) -> "Model":
        if (network is None) == (self.network is None):
            return self if network is self.network else replace(self, network=network)
        return replace(self, network=network, tuning=self.spare_tuning, spare_tuning=self.tuning)

    @cached_property
    def statistics_key(self) -> str:
        """Statistics and embeddings can be compared only if they were made under the same key."""
        return _digest((self.ubms, self.network))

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
    elif isinstance(value, Embedder):
        yield value.key.encode()
    elif is_dataclass(value):
        yield from _pieces(tuple(getattr(value, f.name) for f in fields(value)))
    elif value is not None:
        yield value.model_dump_json().encode()
