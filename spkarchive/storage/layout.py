"""Declares a stored dataset: its kind, format version, attributes and variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}


@dataclass(frozen=True)
class Variable:
    name: str
    dims: tuple[str, ...]
    dtype: str
    """A Zarr v3 data type, such as "float16" or "string"."""
    meaning: str
    chunk: int | None = None
    """The most rows of the first dimension in a chunk; by default, all."""
    optional: bool = False

    @cached_property
    def numpy_dtype(self) -> np.dtype:
        return np.dtypes.StringDType() if self.dtype == "string" else np.dtype(self.dtype)


@dataclass(frozen=True)
class Layout:
    kind: str
    version: int
    meaning: str
    variables: tuple[Variable, ...]
    attributes: Mapping[str, tuple[type, str]] = field(default_factory=dict)
    """The type (str, int, float, bool or dict) and meaning of each attribute."""
    private: bool = False
    """Whether the file is closed to other users: it holds voiceprints, outside any archive."""

    def json_schema(self) -> dict[str, Any]:
        """The schema of a store's attributes, and of each variable's dimensions and type."""
        attributes = {
            "kind": {"const": self.kind},
            "format_version": {"const": self.version},
            **{
                name: {"type": _JSON_TYPES[python_type], "description": meaning}
                for name, (python_type, meaning) in self.attributes.items()
            },
        }
        variables = {
            variable.name: _object(
                {"dims": {"const": list(variable.dims)}, "dtype": {"const": variable.dtype}}
            )
            | {"description": variable.meaning}
            for variable in self.variables
        }
        required = [variable.name for variable in self.variables if not variable.optional]
        return {"title": self.kind, "description": self.meaning} | _object(
            {
                "attributes": _object(attributes),
                "variables": _object(variables) | {"required": required},
            }
        )


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
