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
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any, Literal, NamedTuple

from spkarchive.archive.edits import Edit, name_digest, new_id
from spkarchive.core.words import person_key
from spkarchive.locations import is_url
from spkarchive.storage.files import (
    DamagedStore,
    MissingStore,
    locate,
    reading,
    remove,
    sizes_in,
    write_bytes,
)

Kind = Literal["schedule", "people", "transcripts"]

ATTACHED_FOLDER = "attached"
FOLDERS = (ATTACHED_FOLDER, f"spare/{ATTACHED_FOLDER}")
_FILE = re.compile(r"[0-9a-f]{12}\.\d+\.zip")
_HEADER, _DATA = "header.json", "data"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError)


class Source(NamedTuple):
    """One file that a user attached. An edit lists them in `details["sources"]`."""

    path: str
    digest: str
    """A transcript's hash, by which an unchanged file is passed over."""
    files: dict[str, list[str]]
    """The stored files that hold it, each with the ids of the shows whose words it has."""
    readings: Mapping[str, Sequence[int | None]] = {}
    """The channel and audio track of those of its shows that had one chosen."""


class Header(NamedTuple):
    kind: Kind
    erased: dict[str, str]
    """A hash of what has been erased: by show id or, for names, under the empty id."""


def sources_of(edits: Iterable[Edit], kind: Kind) -> list[Source]:
    """What each path said when it was last attached, the oldest first."""
    latest: dict[str, Source] = {}
    for edit in edits:
        if edit.action == "attach" and edit.details["kind"] == kind:
            for source in starmap(Source, edit.details["sources"]):
                latest.pop(source.path, None)
                latest[source.path] = source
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
    members = _members(location, _HEADER, _DATA)
    return (Header(**json.loads(members[0])), members[1]) if members else None


def read_header(location: str) -> Header | None:
    """Reads only the end of the file. None if that is missing or damaged."""
    members = _members(location, _HEADER)
    return Header(**json.loads(members[0])) if members else None


def _members(location: str, *names: str) -> list[bytes]:
    """Each checked against its CRC. Empty if the file is missing or damaged."""
    fs, path = locate(location)
    in_one_request = _DATA in names and is_url(location)
    with (
        suppress(MissingStore),
        reading(location),
        io.BytesIO(fs.cat_file(path)) if in_one_request else fs.open(path, "rb", 1 << 16) as file,
        suppress(*_DAMAGE),
        zipfile.ZipFile(file) as zipped,
    ):
        # A damaged offset or method raises an OSError, which would look like one of the disk.
        if all(m.header_offset >= 0 and m.compress_type in _METHODS for m in zipped.infolist()):
            return list(map(zipped.read, names))
    return []


def read_documents(root: str, edits: Sequence[Edit], kind: Kind) -> list[dict[str, Any]]:
    """The schedules or the lists of people that hold, the oldest first."""
    forgotten = ForgottenNames(edits)
    return [
        forgotten.erased_from(kind, json.loads(read_file(root, name)[1]))
        for source in sources_of(edits, kind)
        for name in source.files
    ]


def is_listed(root: str, edits: Sequence[Edit], name: str) -> bool:
    """Whether a schedule or a list of people holds the name."""
    documents = read_documents(root, edits, "schedule") + read_documents(root, edits, "people")
    names = {one for document in documents for row in document["rows"] for one in row["names"]}
    return person_key(name) in map(person_key, names)


def stored_people(root: str, edits: Sequence[Edit]) -> list[list[str]]:
    """The name and aliases in each row of every list, also of one that was replaced."""
    rows = []
    for edit in edits:
        for name in (name for source in sources_of([edit], "people") for name in source.files):
            with suppress(DamagedStore):
                rows += [row["names"] for row in json.loads(read_file(root, name)[1])["rows"]]
    return rows


def aliases_of(name: str, rows: Sequence[Sequence[str]]) -> set[str]:
    """The `person_key` of each name that only the rows of that person hold."""
    keys = [list(map(person_key, names)) for names in rows]
    owners = {row[0] for row in keys if person_key(name) in row}
    if (
        len(owners) > 1
    ):  # The name is an alias of several people, or one's name and another's alias.
        owners &= {person_key(name)}
    theirs = {key for row in keys if row[0] in owners for key in row}
    others = {key for row in keys if row[0] not in owners for key in row}
    return theirs - others


class ForgottenNames:
    """Knows forgotten names and aliases by their salted hashes, in any case, accents or order."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self._forgets = [
            edit for edit in edits if edit.action == "forget" and (edit.digest or edit.details)
        ]

    def edit_of(self, name: str, aliases: bool = True) -> Edit | None:
        """The edit that forgets the name."""
        key = person_key(name) if self._forgets else ""
        for edit in self._forgets:
            known = [edit.digest, edit.details.get("person")]
            known += edit.details.get("aliases", []) if aliases else []
            if name_digest(name, edit.id) in known or name_digest(key, edit.id) in known:
                return edit
        return None

    def edit_of_row(self, names: Sequence[str]) -> Edit | None:
        """The edit that forgets a listed person. To share an alias is not to be that person."""
        found = (self.edit_of(name, aliases=not position) for position, name in enumerate(names))
        return next(filter(None, found), None)

    def erased_from(self, kind: Kind, document: dict[str, Any]) -> dict[str, Any]:
        """A person's row goes whole. Any other row, such as a programme, loses only the name."""
        rows = document["rows"]
        if not (gone := set(filter(self.edit_of, {name for row in rows for name in row["names"]}))):
            return document
        if kind == "people":
            rows = [row for row in rows if not self.edit_of_row(row["names"])]
        kept = [row | {"names": [n for n in row["names"] if n not in gone]} for row in rows]
        return document | {"rows": kept}

    def new_aliases(self, rows: Sequence[Sequence[str]]) -> list[Edit]:
        """The edits that forget the further names which a list gives forgotten people."""
        edits = []
        for names in rows:
            if edit := self.edit_of_row(names):
                new = [alias for alias in aliases_of(names[0], rows) if not self.edit_of(alias)]
                if new:
                    step, details = (
                        edit.step or edit.id,
                        {"aliases": digests_of(new, own := new_id())},
                    )
                    edits.append(Edit(id=own, action="forget", step=step, details=details))
        return edits


def digests_of(names: Iterable[str], edit_id: str) -> list[str]:
    return sorted(name_digest(name, edit_id) for name in names)
