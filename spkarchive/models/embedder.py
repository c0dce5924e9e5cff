"""A speaker embedding network in ONNX, such as CAM++."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from spkarchive.errors import UserError
from spkarchive.features.filterbank import FILTERS, filter_banks
from spkarchive.features.frames import SAMPLE_RATE

_HISS = np.float32(10 ** (-42 / 20))
"""Fills the holes that a thrifty codec leaves in the spectrum, which make all voices more alike."""


@dataclass(frozen=True, eq=False)
class Embedder:
    onnx: np.ndarray
    """uint8: the network's file. Its input is (batch, frames, FILTERS)."""
    stored_signature: np.ndarray | None = None
    """With it, scoring what has been heard needs no runtime."""

    def __reduce__(self) -> tuple:
        return Embedder, (self.onnx, self.stored_signature)  # without the runtime's session

    @cached_property
    def key(self) -> str:
        """Embeddings can be compared only if they were made under the same key."""
        return hashlib.sha256(self.onnx.data).hexdigest()[:16]

    @property
    def size(self) -> int:
        """Of an embedding."""
        return len(self.signature)

    @cached_property
    def signature(self) -> np.ndarray:
        """The embedding of a fixed noise, which every export of the same weights shares.

        Raises ValueError for a file that is no such network.
        """
        if self.stored_signature is not None:
            return self.stored_signature
        try:
            found = self._run(_noise(200 * FILTERS).reshape(1, -1, FILTERS))
        except UserError:
            raise
        except Exception as error:  # The runtime's errors have no other base class.
            raise ValueError(" ".join(str(error).split())) from None
        if found.ndim != 2 or len(found) != 1 or not np.isfinite(found).all():
            raise ValueError(f"it gives the shape {found.shape}, not one finite vector")
        return _unit(found[0])

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """A unit vector."""
        filled = samples + _HISS * samples.std() * np.resize(_noise(SAMPLE_RATE), len(samples))
        return _unit(np.nan_to_num(self._run(filter_banks(filled)[None])[0]))

    def _run(self, banks: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._session.get_inputs()[0].name: banks})[-1]

    @cached_property
    def _session(self) -> Any:
        try:
            import onnxruntime
        except ImportError:
            raise UserError(
                'an embedding network needs ONNX Runtime: pip install ".[neural]"'
            ) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(self.onnx.tobytes(), options, ["CPUExecutionProvider"])


@cache
def _noise(count: int) -> np.ndarray:
    """From the one generator whose numbers NumPy promises never to change."""
    return np.random.RandomState(0).standard_normal(count).astype(np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return (vector / (np.linalg.norm(vector) + 1e-12)).astype(np.float32)
