"""What people have told an archive: one immutable file per edit, and a spare copy of each.

An edit is written without the lease and applied whenever the archive is read. So it is safe during
a run, holds at once and outlives every redo. Undoing adds a marker, `<id>.undone`, before it
deletes anything, so a backup that never deletes cannot bring the edit back.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.reader import Archive
from spkarchive.archive.spares import SPARE_FOLDER
from spkarchive.core.people import name_key
from spkarchive.storage.files import (
    UNFINISHED,
    ZIPPED,
    DamagedStore,
    MissingStore,
    StorageError,
    check_version,
    locate,
    read_bytes,
    reading,
    remove,
    sizes_in,
    write_bytes,
)
from spkarchive.wording import counted

EDITS_FOLDER, CLIPS_FOLDER = "edits", "names"
COPIES = (EDITS_FOLDER, f"{SPARE_FOLDER}/{EDITS_FOLDER}")
"""The folders that each hold every edit and marker."""
EDIT_LIST = "edits.txt"
"""The id and step of each edit that the last writer saw, by which the next one notices a loss."""
_DATA_FOLDERS = (
    CLIPS_FOLDER,
    "attached",
    f"{SPARE_FOLDER}/{CLIPS_FOLDER}",
    f"{SPARE_FOLDER}/attached",
)
"""These hold the files that go with an edit, whose names start with its id."""
VERSION = 2
Action = Literal[
    "enroll",
    "assign",
    "not",
    "merge",
    "apart",
    "ignore",
    "rename",
    "dates",
    "attach",
    "item",
    "forget",
]
Frames = list[list[int]]
"""What is erased from one show, in order: `[start, end]` erases all speech in those frames, and
`[start, end, anchor start, anchor end]` gives one speaker their turn there back."""

_ID = "[0-9a-f]{12}"
_EDIT, _UNDONE = ".json", ".undone"
_LONGEST_WRITE = timedelta(days=1)


class Span(NamedTuple):
    """A stretch of a show, in frames."""

    show: str
    start: int
    end: int
    anchor: tuple[int, int] | None = None
    """The start and end of a turn of the speaker who is meant where several overlap. Speakers'
    numbers would not do, since a redo changes them."""


def new_id() -> str:
    return uuid4().hex[:12]


class Edit(BaseModel):
    """One thing that a person said about an archive."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    format_version: Literal[1, 2] = 2
    id: str = Field(default_factory=new_id, pattern=f"^{_ID}$")
    step: str = ""
    """Shared by the edits of one command, if it made several."""
    sequence: int = 0
    """Above that of every edit that its maker could see, so that order depends on no clock."""
    made: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str = ""
    action: Action
    name: str = ""
    """The person, unless the edit is about a voice."""
    voices: list[int] = []
    """The voices that are named, denied a name, merged, kept apart or ignored; or the one that
    the spans are, or are not."""
    spans: list[Span] = []
    kept: list[Span] = []
    """For `forget`: other people's turns within the spans."""
    readings: dict[str, tuple[int | None, int | None]] = {}
    """The channel and audio track that each show of the spans was read on. On another, someone
    else may speak at those times, so the spans do not apply there."""
    source: str = ""
    """Where enrolled speech or labels came from, the pattern of `dates`, or the old name."""
    seconds: float = 0
    """Of the speech that `enroll` keeps beside the edit."""
    digest: str = ""
    """A hash of the enrolled audio; or, for `forget`, a salted hash of the name."""
    replaces: list[str] = []
    """The ids of the edits that this one deletes."""
    details: dict[str, Any] = {}
    """What only its kind of edit needs."""
    checksum: str = ""
    """In a file: the CRC-32, in hexadecimal, of all that comes before it."""
    stored_name: str = Field(default="", exclude=True)
    """Once read: the name in the file, if a later edit has changed it to `name`."""

    @property
    def extends_forget(self) -> bool:
        """Whether a command added it to the `forget` in `step`, on meeting more of that person."""
        return self.action == "forget" and bool(self.step)


def name_digest(name: str, edit_id: str) -> str:
    return hashlib.sha256(f"{edit_id} {name_key(name)}".encode()).hexdigest()


def _is_forgotten(name: str, forgets: Iterable[Edit]) -> bool:
    return any(edit.digest == name_digest(name, edit.id) for edit in forgets)


def forgotten_spans(edits: Iterable[Edit]) -> dict[str, Frames]:
    """What must not be stored of each show, by its id."""
    spans: dict[str, Frames] = {}
    for edit in edits:
        if edit.action == "forget":
            for span in edit.spans:
                spans.setdefault(span.show, []).append([span.start, span.end])
            for span in edit.kept:
                spans[span.show].append([span.start, span.end, *(span.anchor or span[1:3])])
    return spans


def with_readings(edit: Edit, archive: Archive) -> Edit:
    """The edit, tied to the channels that its shows are read on. Forgetting holds on all."""
    ids = {span.show for span in edit.spans if edit.action != "forget"}
    shows = (archive.shows[show] for show in sorted(ids) if show in archive.shows)
    return edit.model_copy(update={"readings": {s.id: reading_in(s.choices) for s in shows}})


def upgrade_edits(archive: Archive) -> None:
    """Rewrite the edits of format 1, before a run can read their shows on another channel."""
    for edit in _stored(archive.root, _listing(archive.root)):
        if edit.format_version == 1:
            upgraded = edit.model_copy(update={"format_version": VERSION})
            add_edit(archive.root, with_readings(upgraded, archive))


def clip_location(root: str, edit: Edit) -> str:
    return f"{root}/{CLIPS_FOLDER}/{edit.id}{ZIPPED}"


def read_edits(root: str, known: Iterable[Edit] = ()) -> list[Edit]:
    """The edits that hold, in order. Those that are `known` are not read again."""
    return in_force(_stored(root, _listing(root), known))


def in_force(edits: Iterable[Edit]) -> list[Edit]:
    """In order, without those that are replaced or forgotten, and with every rename applied."""
    edits = sorted(edits, key=lambda edit: (edit.sequence, edit.made, edit.id))
    replaced = {edit_id for edit in edits for edit_id in edit.replaces}
    renamed: dict[str, str] = {}
    current = []
    for edit in reversed(edits):
        if edit.id in replaced:
            continue
        if written := edit.stored_name or edit.name:
            if (name := renamed.get(name_key(written), written)) != edit.name:
                stored_name = written if name != written else ""
                edit = edit.model_copy(update={"name": name, "stored_name": stored_name})
            if edit.action == "rename":
                renamed[name_key(edit.source)] = name
        current.append(edit)
    forgets = [edit for edit in current if edit.action == "forget" and edit.digest]
    forgotten = {
        name for name in {e.name for e in current} if name and _is_forgotten(name, forgets)
    }
    return [edit for edit in reversed(current) if edit.name not in forgotten]


def add_edit(root: str, edit: Edit) -> None:
    content = edit.model_dump_json().encode()
    _write(root, edit.id + _EDIT, _with_checksum(content))


def _with_checksum(content: bytes) -> bytes:
    """`content` is an edit's JSON, which ends with its checksum."""
    head = content.rpartition(b'"checksum":')[0]
    return head + b'"checksum":"%08x"}' % zlib.crc32(head)


def undo_edits(root: str, undone_id: str, edits: Iterable[Edit]) -> None:
    """Undo `edits` all at once. `undone_id` is the id of the one edit, or of their step."""
    _write(root, undone_id + _UNDONE, b"")
    with suppress(StorageError):  # They no longer hold, and `tidy_edits` deletes what is left.
        _delete(root, {edit.id for edit in edits})


def tidy_edits(root: str, note: Callable[[str], None] = lambda _: None) -> None:
    """Delete the files of edits that no longer hold, and restore lost or damaged copies.

    Raises `DamagedStore` if both copies of an edit have gone since the last time.
    """
    expected = read_bytes(f"{root}/{EDIT_LIST}") or b""
    listing = _listing(root)
    names = {name for copy in listing.values() for name in copy}
    _require_all(root, expected, names)
    stored = _stored(root, listing)
    edits = in_force(stored)
    live = {edit.id for edit in edits}
    for edit_id in {edit.id for edit in stored} - live:
        _write(root, edit_id + _UNDONE, b"")
    _delete(root, _ids(names, _UNDONE) | (_ids(names, _EDIT) - live))
    _delete_strays(root, edits)
    for name in (edit_id + _UNDONE for edit_id in _ids(names, _UNDONE)):
        if not all(name in copy for copy in listing.values()):
            _write(root, name, b"")
    _restore_copies(root, [edit_id + _EDIT for edit_id in live], note)
    if (listed := "".join(_listed(edit.id, edit.step) for edit in edits).encode()) != expected:
        write_bytes(f"{root}/{EDIT_LIST}", listed)


def _listed(edit_id: str, step: str) -> str:
    """A line of `EDIT_LIST`, with a CRC so that a damaged id is not taken for a lost edit."""
    return f"{edit_id} {step} {zlib.crc32(f'{edit_id} {step}'.encode()):08x}\n"


def _require_all(root: str, expected: bytes, names: set[str]) -> None:
    """Each edit in the content of `EDIT_LIST` must have a file or a marker among `names`."""
    ids = _ids(names, _EDIT) | _ids(names, _UNDONE)
    found = re.finditer(rf"({_ID}) (\w*) \w+\n", expected.decode(errors="replace"))
    lines = [line.groups() for line in found if line[0] == _listed(*line.groups())]
    if lost := [edit_id for edit_id, step in lines if edit_id not in ids and step not in ids]:
        raise DamagedStore(
            f"{root}/{EDITS_FOLDER} has lost {counted(len(lost), 'edit')}, such as "
            f"{lost[0]}{_EDIT}, and has no spare copy: restore the folder from a backup, or "
            f"delete {root}/{EDIT_LIST} to go on without what is lost"
        )


def _restore_copies(root: str, files: list[str], note: Callable[[str], None]) -> None:
    for name, own, spare in zip(files, *(_contents(root, f, files) for f in COPIES), strict=True):
        if own != spare and (content := _read_any(root, name)[1]):
            _write(root, name, content)
            if own != content:
                note(
                    f"{root}/{EDITS_FOLDER}/{name} was lost or damaged, and has been restored from "
                    "the archive's spare copy. To take an edit back, use `spkarchive fix undo`"
                )


def _delete_strays(root: str, edits: Sequence[Edit]) -> None:
    """Delete half-written files and the data of no edit, unless they may still be in the making.

    Any that is older than a `forget` may hold that person. What a user keeps there stays.
    """
    live = {edit.id for edit in edits}
    forgets = (e.made for e in edits if e.action == "forget" and not e.extends_forget)
    before = max([datetime.now(UTC) - _LONGEST_WRITE, *forgets])
    for location in (location for location, edit_id in _files(root) if edit_id not in live):
        fs, path = locate(location)
        with suppress(MissingStore), reading(location):
            if fs.modified(path) <= before:
                remove(location)


def _listing(root: str) -> dict[str, dict[str, int]]:
    """The size of each edit and marker, by folder and file name."""
    ours = re.compile(rf"{_ID}({_EDIT}|{_UNDONE})").fullmatch
    return {
        folder: {name: size for name, size in sizes_in(f"{root}/{folder}").items() if ours(name)}
        for folder in COPIES
    }


def _ids(names: Iterable[str], suffix: str) -> set[str]:
    return {name.removesuffix(suffix) for name in names if name.endswith(suffix)}


def _stored(
    root: str, listing: dict[str, dict[str, int]], known: Iterable[Edit] = ()
) -> list[Edit]:
    """The edits that no marker has undone."""
    names = {name for copy in listing.values() for name in copy}
    undone = _ids(names, _UNDONE)
    wanted = _ids(names, _EDIT) - undone
    edits = [edit for edit in known if edit.id in wanted]
    edits += _read_all(root, [i + _EDIT for i in wanted - {edit.id for edit in edits}])
    return [edit for edit in edits if edit.step not in undone]


def _read_all(root: str, names: Sequence[str]) -> list[Edit]:
    edits = (
        (content and _parse(f"{root}/{EDITS_FOLDER}/{name}", content)) or _read_any(root, name)[0]
        for name, content in zip(names, _contents(root, EDITS_FOLDER, names), strict=True)
    )
    return [edit for edit in edits if edit]


def _contents(root: str, folder: str, names: Sequence[str]) -> list[bytes]:
    """All at once, since an object store takes long over each. Empty for a read that failed."""
    fs, path = locate(f"{root}/{folder}")
    contents = fs.cat_ranges([f"{path}/{name}" for name in names], None, None) if names else []
    return [content if isinstance(content, bytes) else b"" for content in contents]


def _read_any(root: str, name: str) -> tuple[Edit | None, bytes]:
    """The first sound copy, and its bytes. None if the edit was undone meanwhile."""
    damaged = None
    for location in (f"{root}/{folder}/{name}" for folder in COPIES):
        if (content := read_bytes(location)) is not None:
            if edit := _parse(location, content):
                return edit, content
            damaged = damaged or location
    if damaged:
        raise DamagedStore.at(
            damaged, "restore it from a backup, or delete it and make the edit again"
        )
    return None, b""


def _parse(location: str, content: bytes) -> Edit | None:
    try:
        edit = Edit.model_validate_json(content)
    except ValidationError:
        with suppress(ValueError, KeyError, TypeError):
            check_version(location, max(json.loads(content)["format_version"], VERSION), VERSION)
        return None
    if edit.format_version == 1:
        return edit
    return edit.model_copy(update={"checksum": ""}) if _with_checksum(content) == content else None


def _write(root: str, name: str, content: bytes) -> None:
    first, spare = (f"{root}/{folder}/{name}" for folder in COPIES)
    write_bytes(first, content)
    with suppress(StorageError):  # It holds already, and `tidy_edits` makes the copy later.
        write_bytes(spare, content)


def _delete(root: str, ids: set[str]) -> None:
    for location, edit_id in _files(root) if ids else ():
        if edit_id in ids:
            remove(location)


def _files(root: str) -> Iterator[tuple[str, str | None]]:
    """Each file of an edit but its marker, with the edit's id; None for a half-written file."""
    ours = re.compile(rf"({_ID})(\.json|\.\w+\.zip)|{UNFINISHED}").fullmatch
    for folder in (*_DATA_FOLDERS, *COPIES):
        for name in sizes_in(f"{root}/{folder}"):
            if found := ours(name):
                yield f"{root}/{folder}/{name}", found[1]
