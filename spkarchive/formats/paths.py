"""Local paths, and the show ids that are made from them."""

# pathlib is slow for 100,000 files, and raises on names that are too long or start with `~`.
# ruff: noqa: PTH111, PTH118
import os
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from spkarchive.errors import UserError

_HOUSEKEEPING = frozenset({"@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN", "lost+found"})
"""Folders where file servers keep thumbnails, deleted files and old copies."""

_PART_BYTES = 220
"""File systems allow names of 255 bytes; this leaves room for an extension."""

# White space would split an RTTM field; surrogates stand for bytes that are not UTF-8.
_UNFIT = re.compile(r"[\s\x00-\x1f\x7f-\x9f\\\ufeff\ud800-\udfff]")


class WalkEntry(NamedTuple):
    path: str
    relative: str
    """Below the folder that is walked."""
    error: OSError | None = None
    """If this is no file, but a folder that cannot be listed."""


def walk(root: str) -> Iterator[WalkEntry]:
    """In order of name. Links are followed, after the real folders; none is entered twice.

    Folders are told apart by their real paths. Over NFS, Btrfs subvolumes share inode numbers.
    """
    entered: set[str] = set()
    folders = [(root, "")]
    links: list[tuple[str, str]] = []
    while folders or links:
        folder, prefix = folders.pop() if folders else links.pop()
        if (real := os.path.realpath(folder)) in entered:
            continue
        entered.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield WalkEntry(folder, prefix, error)
            continue
        below: list[tuple[str, str]] = []
        for entry in entries:
            if passed_over(entry.name):
                continue
            if _is_folder(entry):
                subfolder = (entry.path, f"{prefix}{entry.name}/")
                (links if entry.is_symlink() else below).append(subfolder)
            else:
                yield WalkEntry(entry.path, prefix + entry.name)
        folders += reversed(below)


def passed_over(name: str) -> bool:
    """Hidden files, which include the `._*` of macOS; `...and finally.mp3` is not one."""
    return (name.startswith(".") and not name.startswith("..")) or name in _HOUSEKEEPING


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def typed_path(typed: str, folder: str = "") -> str:
    """From `folder`, as the disk spells it: a list may have been written on another system."""
    spellings = [
        os.path.join(folder, os.path.expanduser(spelling))
        for text in (typed, typed.replace("\\", "/"))
        for spelling in (text, normalize("NFC", text), normalize("NFD", text))
    ]
    return next(filter(os.path.lexists, spellings), spellings[0])


def _shortened(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def clean_id(name: str) -> str:
    """`name` as an id: one RTTM field, and a relative path that stays below any folder."""
    text = _UNFIT.sub("_", unicodedata.normalize("NFC", name))
    parts = [_shortened(part, _PART_BYTES) for part in text.split("/")]
    # A leading dot hides a file or leaves the folder; `;` and `#` start a comment in a UEM.
    return "/".join(re.sub(r"^[.;#]", "_", part) for part in parts if part) or "_"


def id_from_path(relative: str) -> str:
    """The id of a file, from its path below the folder given: that path without its extension."""
    # The `.30` of `news 12.30` is no extension.
    return clean_id(re.sub(r"(?<=[^/])\.(?!\d+$)[A-Za-z0-9]{1,8}$", "", relative))


def flat_id(show_id: str) -> str:
    """The id without `/` or `.`, at which md-eval and dscore cut the ids in a UEM."""
    return show_id.replace("/", "__").replace(".", "_")


class TakenIds:
    """Ids in use. Case is ignored, as it is by the disks that exports may be written to."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._folded = {show_id.casefold() for show_id in ids}

    def add(self, show_id: str) -> None:
        self._folded.add(show_id.casefold())

    def __contains__(self, show_id: object) -> bool:
        return str(show_id).casefold() in self._folded


def unique_id(suggested: str, taken: Container[str]) -> str:
    """`suggested` if it is free, or else with a free number: `news~2`, `news~3`, ..."""
    if suggested not in taken:
        return suggested
    folder, slash, name = suggested.rpartition("/")
    stem = folder + slash + _shortened(name, _PART_BYTES - 10)
    # Bisection, since a logger may have given one name to every file.
    used, free = 1, 2
    while f"{stem}~{free}" in taken:
        used, free = free, 2 * free
    while free - used > 1:
        middle = (used + free) // 2
        if f"{stem}~{middle}" in taken:
            used = middle
        else:
            free = middle
    return f"{stem}~{free}"


def output_path(folder: str | Path, show_id: str, suffix: str) -> Path:
    """`folder/<show id><suffix>`, with its folders made. Never a place outside `folder`."""
    *parents, name = show_id.split("/")
    path = Path(folder, *parents, name + suffix)
    if not path.resolve().is_relative_to(Path(folder).resolve()):
        raise UserError(f"{path} leads outside {folder}: choose an output folder without links")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path.parent}: {error.strerror}") from None
    return path
