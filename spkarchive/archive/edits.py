"""What people have told an archive, one file per edit.

An edit is written without the lease and applied whenever the archive is read. So it is safe during
a run, holds at once, outlives every redo, and is undone by deleting its file.
"""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spkarchive.core.people import name_key
from spkarchive.storage.files import (
    TEMPORARY,
    ZIPPED,
    DamagedStore,
    check_version,
    locate,
    read_bytes,
    remove,
    sizes_in,
    write_bytes,
)

EDITS_FOLDER, CLIPS_FOLDER = "edits", "names"
VERSION = 1
Action = Literal["enroll", "assign", "not", "merge", "ignore", "dates", "forget"]
Frames = list[list[int]]
"""The start and end frames of stretches of one show."""

_ID = "[0-9a-f]{12}"


class Span(NamedTuple):
    show: str
    start: int
    end: int
    """Frames, like `start`."""


class Edit(BaseModel):
    """One thing that a person said about an archive."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    format_version: int = VERSION
    id: str = Field(default_factory=lambda: uuid4().hex[:12], pattern=f"^{_ID}$")
    made: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    name: str = ""
    """The person, unless the edit is about a voice."""
    voices: list[int] = []
    """The voices that are named, denied a name, merged or ignored; or the one that the spans are,
    or are not."""
    spans: list[Span] = []
    source: str = ""
    """Where enrolled speech or labels came from, or the pattern of `dates`."""
    seconds: float = 0
    """Of the speech that `enroll` keeps beside the edit."""
    digest: str = ""
    """Tells enrolled audio again; or, for `forget`, the name, without holding it."""


def name_digest(name: str, edit_id: str) -> str:
    return hashlib.sha256(f"{edit_id} {name_key(name)}".encode()).hexdigest()


def forgetting(edits: Iterable[Edit], name: str) -> Edit | None:
    """The edit by which this name was forgotten."""
    forgets = (edit for edit in edits if edit.action == "forget")
    return next((edit for edit in forgets if edit.digest == name_digest(name, edit.id)), None)


def forgotten_spans(edits: Iterable[Edit]) -> dict[str, Frames]:
    """By show id."""
    spans: dict[str, Frames] = {}
    for edit in edits:
        for show_id, *frames in edit.spans if edit.action == "forget" else ():
            spans.setdefault(show_id, []).append(frames)
    return spans


def clip_location(root: str, edit: Edit) -> str:
    return f"{root}/{CLIPS_FOLDER}/{edit.id}{ZIPPED}"


def read_edits(root: str) -> list[Edit]:
    """In the order in which they were made."""
    folder = f"{root}/{EDITS_FOLDER}"
    names = [name for name in sizes_in(folder) if re.fullmatch(rf"{_ID}\.json", name)]
    fs, path = locate(folder)
    # All at once, since an object store takes long over each. A failed one is then read alone.
    contents = fs.cat_ranges([f"{path}/{name}" for name in names], None, None) if names else []
    edits = []
    for name, content in zip(names, contents, strict=True):
        location = f"{folder}/{name}"
        if (content := content if isinstance(content, bytes) else read_bytes(location)) is None:
            continue  # It was undone meanwhile.
        try:
            edits.append(Edit.model_validate_json(content))
        except ValidationError:
            raise DamagedStore.at(
                location, "restore it from a backup, or delete it and make the edit again"
            ) from None
        check_version(location, edits[-1].format_version, VERSION)
    return sorted(edits, key=lambda edit: (edit.made, edit.id))


def add_edit(root: str, edit: Edit) -> None:
    write_bytes(f"{root}/{EDITS_FOLDER}/{edit.id}.json", edit.model_dump_json().encode())


def remove_edit(root: str, edit: Edit) -> None:
    remove(f"{root}/{EDITS_FOLDER}/{edit.id}.json")
    remove(clip_location(root, edit))


def remove_strays(root: str) -> None:
    """Half-written files, and clips that no edit names. What a user keeps there stays."""
    strays = {
        f"{root}/{folder}/{name}"
        for folder in (CLIPS_FOLDER, EDITS_FOLDER)
        for name in sizes_in(f"{root}/{folder}")
        if re.fullmatch(rf"{_ID}{ZIPPED}|\.[0-9a-f]{{32}}{TEMPORARY}", name)
    }
    for location in strays - {clip_location(root, edit) for edit in read_edits(root)}:
        remove(location)
