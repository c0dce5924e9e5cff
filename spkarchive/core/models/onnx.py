"""A pretrained network in ONNX, run on one core."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np


@contextmanager
def runtime_errors(prefix: str = "") -> Iterator[None]:
    """Raises what goes wrong in loading or running a network as a ValueError of one line."""
    try:
        yield
    except Exception as error:  # The runtime's errors have no other base class.
        raise ValueError(prefix + " ".join(str(error).split())) from None


def open_session(file: bytes, optimized: bool = True) -> Any:
    import onnxruntime  # Only the commands that read audio pay for the import.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Weights in other files would be read from the working folder, and no archive would keep them.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def last_output(session: Any, batch: np.ndarray) -> np.ndarray:
    """Of a network with one input."""
    return session.run(None, {session.get_inputs()[0].name: batch})[-1]


@dataclass(frozen=True, eq=False)
class OnnxNetwork:
    onnx: np.ndarray
    """uint8: the network's file."""

    def __reduce__(self) -> tuple:
        """The runtime's session cannot be pickled, so only the fields are."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def key(self) -> str:
        """The start of the file's SHA-256. Outputs are compared only under one key."""
        return hashlib.sha256(self.onnx.data).hexdigest()[:16]

    def run(self, batch: np.ndarray) -> np.ndarray:
        return last_output(self.session, batch)

    @cached_property
    def session(self) -> Any:
        return open_session(self.onnx.tobytes())
