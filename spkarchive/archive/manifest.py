"""`archive.json`: the one file of an archive that changes, always by being replaced whole."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spkarchive.storage.files import DamagedStore, check_version, key_of, read_bytes, write_bytes

MANIFEST = "archive.json"
VERSION: Literal[1] = 1

_Name = Annotated[str, Field(pattern=r"^[a-z]+/\w[\w.-]*$")]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Part(_Entry):
    """An immutable file of the archive."""

    name: _Name
    rows: int
    bytes: int


class Recipe(_Entry):
    """What all shows of an archive are diarized with."""

    model: _Name
    """The archive's own copy of its model."""
    model_key: str
    statistics_key: str
    """Names the UBMs and the network. Statistics are compared only under one key."""
    network: bool
    """Whether the model holds an embedding network."""
    segmentation: bool = False
    """Whether it holds a segmentation network."""
    options: dict[str, Any]
    """The diarizer's settings, other than speaker counts."""

    @property
    def key(self) -> str:
        return key_of(self.model_key, self.options)


class Run(_Entry):
    """The latest run of `index`."""

    started: datetime
    seconds: float
    """Wall-clock time up to its last commit."""
    shows: int
    audio_seconds: float
    finished: bool
    left: int = 0
    """Files and shows that had to wait for the next run."""


class Manifest(_Entry):
    """An archive's settings, and the parts that hold its catalog and tables."""

    format_version: Literal[1] = VERSION
    recipe: Recipe
    keep_features: bool = True
    shows: list[Part] = []
    files: list[Part] = []
    tables: list[Part] = []
    outgrown: list[str] = []
    """Fingerprints of the earlier states of grown files, whose stores are yet to be deleted."""
    settled: str = ""
    """Names the shows, tables, edits and voices as they were when `index` last completed them."""
    last_run: Run | None = None


def read_manifest(root: str) -> Manifest | None:
    location = f"{root}/{MANIFEST}"
    content = read_bytes(location)
    if content is None:
        return None
    try:
        fields = json.loads(content)
        check_version(location, fields["format_version"], VERSION)
        return Manifest.model_validate(fields)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise DamagedStore.at(
            location,
            "restore it from a backup, or delete it and run `spkarchive index` with the archive's "
            "model and settings, which finds the stored shows again",
        ) from None


def write_manifest(root: str, manifest: Manifest) -> None:
    write_bytes(f"{root}/{MANIFEST}", manifest.model_dump_json(indent=1).encode())
