"""Local files: those below a folder, and the one that a typed path means."""

# pathlib is slow for 100,000 files, and raises on names that are too long or start with `~`.
# ruff: noqa: PTH111, PTH116, PTH118

import os
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

_HOUSEKEEPING = frozenset({"@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN", "lost+found"})
"""Folders where file servers keep thumbnails, deleted files and old copies."""


class Found(NamedTuple):
    path: str
    relative: str
    """Below the folder that is walked."""
    error: OSError | None = None
    """If this is no file, but a folder that cannot be listed."""


def walk(root: str) -> Iterator[Found]:
    """In order of name. Links are followed, after the real folders; none is entered twice."""
    entered: set[tuple[int, int]] = set()
    folders = [(root, "")]
    links: list[tuple[str, str]] = []
    while folders or links:
        folder, prefix = folders.pop() if folders else links.pop()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield Found(folder, prefix, error)
            continue
        below: list[tuple[str, str]] = []
        for entry in entries:
            if passed_over(entry.name):
                continue
            if _is_folder(entry):
                place = (entry.path, f"{prefix}{entry.name}/")
                (links if entry.is_symlink() else below).append(place)
            else:
                yield Found(entry.path, prefix + entry.name)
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
