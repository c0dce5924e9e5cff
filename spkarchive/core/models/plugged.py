"""A user's own embedding function in the place of an embedding network."""

import hashlib
from functools import cached_property
from typing import Self

import numpy as np

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.plugs import load_plug, running
from spkarchive.errors import UserError

TRIAL_SECONDS = (2, 0.5, 5)
"""The lengths of noise that a function is tried on. The first gives its signature."""
SAME_FUNCTION_COSINE = 0.9999


class EmbeddingPlug(EmbeddingNetwork):
    """`onnx` holds the name of a function from float32 mono samples at 16 kHz to a vector."""

    @classmethod
    def named(cls, name: str) -> Self:
        """Imports the function, and tries it at several lengths."""
        untried = cls(np.frombuffer(name.encode(), np.uint8))
        noise = np.random.RandomState(0).standard_normal(5 * SAMPLE_RATE).astype(np.float32) / 20
        vectors = [untried.embed(noise[: int(seconds * SAMPLE_RATE)]) for seconds in TRIAL_SECONDS]
        if len(sizes := {len(vector) for vector in vectors}) > 1:
            raise UserError(f"{name} must give vectors of one size, and gives {sorted(sizes)}")
        return cls(untried.onnx, vectors[0])

    @property
    def name(self) -> str:
        return self.onnx.tobytes().decode()

    @cached_property
    def key(self) -> str:
        """The signature is part of it, since the code behind a name can be edited."""
        return hashlib.sha256(self.onnx.tobytes() + self.signature.tobytes()).hexdigest()[:16]

    def is_same_function(self, other: EmbeddingNetwork | None) -> bool:
        """Whether name and signature agree, apart from another machine's rounding."""
        return (
            isinstance(other, EmbeddingPlug)
            and (other.name, other.size) == (self.name, self.size)
            and float(np.linalg.norm(other.signature - self.signature)) ** 2
            <= 2 * (1 - SAME_FUNCTION_COSINE)
        )

    def embed(self, samples: np.ndarray) -> np.ndarray:
        function = load_plug(self.name, "embedding")
        with running(self.name):
            vector = np.asarray(function(samples.copy()), np.float32)
        if vector.ndim != 1 or len(vector) < 2 or not np.isfinite(vector).all():
            raise UserError(
                f"{self.name} must give one vector of finite values; it gave shape {vector.shape}"
            )
        return vector / (np.linalg.norm(vector) + np.float32(1e-12))
