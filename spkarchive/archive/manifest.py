"""`archive.json`: the one file of an archive that changes, always by being replaced whole."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spkarchive.archive import spares
from spkarchive.core.features.frames import FRONT_END
from spkarchive.storage.files import DamagedStore, MissingStore, check_version, key_of, read_bytes

MANIFEST = "archive.json"
VERSION: Literal[2] = 2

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
    front_end: str = FRONT_END
    """Names the features that the model needs."""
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
    stopped: bool = False
    """Whether it ended early in an orderly way: by an error, Ctrl-C or SIGTERM."""
    total: int = 0
    """Files and shows that it set out to read, redo or verify."""
    expected_end: datetime | None = None
    """When it expects to have done so."""
    bytes_per_second: float | None = None
    """The pace at which it read files, or else that of the last run that read any."""


class Manifest(_Entry):
    """An archive's settings, and the parts that hold its catalog and tables."""

    format_version: Literal[1, 2] = VERSION
    recipe: Recipe
    keep_features: bool = True
    shows: list[Part] = []
    files: list[Part] = []
    removed: list[Part] = []
    """The records of the shows that `remove` took out, by which they stay out."""
    tables: list[Part] = []
    has_ledger: bool = False
    """Whether voices have been linked, so that a ledger that is absent has been lost."""
    outgrown: list[str] = []
    """Format 1 only: fingerprints of superseded stores that are yet to be deleted."""
    settled: str = ""
    """Names the shows, tables, edits and voices as they were when `index` last completed them."""
    last_run: Run | None = None
    checksum: str = ""
    """Of all other fields. Format 1 has none."""

    @property
    def catalog_parts(self) -> list[Part]:
        return [*self.shows, *self.files, *self.removed]


def read_manifest(root: str) -> Manifest | None:
    """None if there is neither a manifest nor its spare copy."""
    return spares.read(root, MANIFEST, parse_manifest)


def parse_manifest(location: str) -> Manifest:
    if (content := read_bytes(location)) is None:
        raise MissingStore.at(location)
    try:
        fields = json.loads(content)
        check_version(location, fields["format_version"], VERSION)
        if fields["format_version"] == 1 and "checksum" not in fields:
            fields["has_ledger"] = bool(fields.get("settled") and fields.get("tables"))
        elif fields["checksum"] != _checksum(fields):
            raise ValueError
        return Manifest.model_validate(fields)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise DamagedStore.at(
            location,
            "restore it from a backup, or delete it and run `spkarchive index --verify`, which "
            "finds the stored shows again",
        ) from None


def write_manifest(root: str, manifest: Manifest) -> None:
    fields = manifest.model_dump(mode="json") | {"format_version": VERSION}
    fields["checksum"] = _checksum(fields)
    spares.write(root, MANIFEST, json.dumps(fields, indent=1).encode())


def _checksum(fields: dict[str, Any]) -> str:
    return key_of(fields | {"checksum": ""})
