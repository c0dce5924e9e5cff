"""What `attach` stores: schedules, lists of people and transcripts.

Each `attach` is one edit, so it needs no lease and is undone like any other. Its data is in files
`attached/<edit id>.<number>.zip`, which are written before the edit. They cannot be recomputed, so
each has a spare copy, and no byte of one is used before its CRC is checked. A file changes only
when something is erased from it, and is then written anew under the same name.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from spkarchive.archive.edits import Edit, forgetting, name_digest
from spkarchive.core.words import person_key
from spkarchive.storage.files import (
    DamagedStore,
    locate,
    reaching,
    read_bytes,
    remove,
    sizes_in,
    write_bytes,
)

Kind = Literal["schedule", "people", "transcripts"]

ATTACHED_FOLDER = "attached"
FOLDERS = (ATTACHED_FOLDER, f"spare/{ATTACHED_FOLDER}")
_FILE = re.compile(r"[0-9a-f]{12}\.\d+\.zip")
_HEADER, _DATA = "header.json", "data"
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError)


class Source(NamedTuple):
    """One file that a user attached. An edit lists them in `details["sources"]`."""

    path: str
    digest: str
    """A transcript's hash, by which an unchanged file is passed over."""
    files: dict[str, list[str]]
    """The stored files that hold it, each with the ids of the shows whose words it has."""


class Header(NamedTuple):
    kind: Kind
    erased: dict[str, str]
    """A hash of what has been erased: by show id or, for names, under the empty id."""


def sources_of(edits: Iterable[Edit], kind: Kind) -> list[Source]:
    """What each path said when it was last attached, the oldest first."""
    latest: dict[str, Source] = {}
    for edit in edits:
        if edit.action == "attach" and edit.details["kind"] == kind:
            for path, digest, files in edit.details["sources"]:
                latest.pop(path, None)
                latest[path] = Source(path, digest, files)
    return list(latest.values())


def zone_of(edits: Sequence[Edit]) -> str | None:
    """The station's time zone: the one that was last given. None stands for this machine's."""
    zones = (edit.details.get("zone") for edit in reversed(edits) if edit.action == "attach")
    return next(filter(None, zones), None)


def file_name(edit_id: str, number: int) -> str:
    return f"{edit_id}.{number}.zip"


def stored_files(root: str) -> list[dict[str, int]]:
    """For each of `FOLDERS`, its files' sizes by name."""
    listings = (sizes_in(f"{root}/{folder}") for folder in FOLDERS)
    return [{name: sizes[name] for name in filter(_FILE.fullmatch, sizes)} for sizes in listings]


def write_file(root: str, name: str, header: Header, data: bytes) -> None:
    content = io.BytesIO()
    # Transcripts are compressed already, and a search reads them whole.
    method = zipfile.ZIP_STORED if header.kind == "transcripts" else zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(zipfile.ZipInfo(_DATA), data, method)
        file.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header._asdict()))
    for folder in FOLDERS:
        write_bytes(f"{root}/{folder}/{name}", content.getvalue())


def remove_file(root: str, name: str) -> None:
    for folder in FOLDERS:
        remove(f"{root}/{folder}/{name}")


def read_file(root: str, name: str) -> tuple[Header, bytes]:
    """From the first copy that is sound."""
    for folder in FOLDERS:
        if found := read_copy(f"{root}/{folder}/{name}"):
            return found
    raise DamagedStore(
        f"{root}/{ATTACHED_FOLDER}/{name} and its spare copy are missing or damaged: restore one "
        f"from a backup, or run `spkarchive fix undo {name.partition('.')[0]}` and attach it again"
    )


def read_copy(location: str) -> tuple[Header, bytes] | None:
    """None if the file is missing or damaged."""
    content = read_bytes(location)
    try:
        with zipfile.ZipFile(io.BytesIO(content or b"")) as file:
            return Header(**json.loads(file.read(_HEADER))), file.read(_DATA)
    except _DAMAGE:
        return None


def read_header(location: str) -> Header | None:
    """Reads only the end of the file. None if that is missing or damaged."""
    fs, path = locate(location)
    try:
        with reaching(location), fs.open(path, "rb", block_size=1 << 16) as file:
            try:
                return Header(**json.loads(zipfile.ZipFile(file).read(_HEADER)))
            except _DAMAGE:
                return None
    except OSError:  # Such as a damaged offset. Reading it whole tells that from a failing disk.
        return (found := read_copy(location)) and found[0]


def read_documents(root: str, edits: Sequence[Edit], kind: Kind) -> list[dict[str, Any]]:
    """The schedules or the lists of people that hold, the oldest first."""
    forgotten = forgotten_names(edits)
    return [
        without_names(kind, json.loads(read_file(root, name)[1]), forgotten)
        for source in sources_of(edits, kind)
        for name in source.files
    ]


def is_listed(root: str, edits: Sequence[Edit], name: str) -> bool:
    """Whether a schedule or a list of people holds the name."""
    documents = read_documents(root, edits, "schedule") + read_documents(root, edits, "people")
    names = {one for document in documents for row in document["rows"] for one in row["names"]}
    return person_key(name) in map(person_key, names)


def forgotten_names(edits: Iterable[Edit]) -> Callable[[str], bool]:
    """Tells whether a name was forgotten, however its case, accents and order are written."""
    forgets = [edit for edit in edits if edit.action == "forget"]

    def is_forgotten(name: str) -> bool:
        key = person_key(name) if forgets else ""
        return any(forgetting(forgets, spelling) for spelling in (name, key)) or any(
            edit.details.get("person") == name_digest(key, edit.id) for edit in forgets
        )

    return is_forgotten


def without_names(
    kind: Kind, document: dict[str, Any], is_forgotten: Callable[[str], bool]
) -> dict[str, Any]:
    """A person's row goes whole; a programme loses only the name."""
    rows = document["rows"]
    if not (gone := set(filter(is_forgotten, {name for row in rows for name in row["names"]}))):
        return document
    if kind == "people":
        return document | {"rows": [row for row in rows if gone.isdisjoint(row["names"])]}
    kept = [row | {"names": [name for name in row["names"] if name not in gone]} for row in rows]
    return document | {"rows": kept}
