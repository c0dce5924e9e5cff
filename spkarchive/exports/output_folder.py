"""A folder of results, in which only what spkarchive wrote and nobody changed is replaced.

A hidden file in the folder lists a hash of the path and content of every file written there. The
hash is added before the file is written, so a run that is killed leaves no result unlisted.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from spkarchive.errors import UserError
from spkarchive.formats.paths import output_path
from spkarchive.locations import is_url
from spkarchive.storage.files import (
    UNFINISHED,
    MissingStore,
    locate,
    read_bytes,
    reading,
    remove,
    size_of,
    write_bytes,
    writing,
)

RECORD = ".spkarchive-written"
KEPT = "spkarchive has no record of writing it, or it was changed since"
ADVICE = "choose another folder, or replace it with --overwrite"


class SomeonesWork(UserError):
    """A file is in the way that is no unchanged result."""

    def __init__(self, location: str) -> None:
        super().__init__(f"{location} is kept, as {KEPT}: {ADVICE}")
        self.location = location


def remove_unfinished(folder: Path, before: float) -> None:
    """Delete what killed runs left half-written. A later file is that of a run still at work."""
    for file in folder.glob("*.part"):
        with suppress(OSError):
            if re.fullmatch(UNFINISHED, file.name) and file.stat().st_mtime < before:
                file.unlink()


class OutputFolder:
    """On leaving a `with` block, it deletes the half-written files that killed runs left."""

    def __init__(self, location: str, overwrite: bool = False) -> None:
        self.location, self._overwrite = location.rstrip("/") or "/", overwrite
        self._record = f"{self.location}/{RECORD}"
        self._hashes: set[bytes] | None = None
        self._started = time.time()
        self._folders: set[Path] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for folder in self._folders:
            remove_unfinished(folder, self._started)

    def write(self, stem: str, contents: Mapping[str, bytes]) -> None:
        """Write `<stem><suffix>` for each suffix of `contents`, or none if one is in the way."""
        files = [
            (stem + suffix, self._locate(stem, suffix), new) for suffix, new in contents.items()
        ]
        olds = [read_bytes(location) for _, location, _ in files]
        for (name, location, new), old in zip(files, olds, strict=True):
            if not (self._overwrite or old in (None, new) or self.is_unchanged(name)):
                raise SomeonesWork(location)
        for (name, location, new), old in zip(files, olds, strict=True):
            self._list(_hash(name, [new]))
            if old != new:
                write_bytes(location, new, durable=False)

    def _locate(self, stem: str, suffix: str) -> str:
        if is_url(self.location):
            return f"{self.location}/{stem}{suffix}"
        path = output_path(self.location, stem, suffix)
        self._folders.add(path.parent)
        return str(path)

    def is_unchanged(self, name: str) -> bool:
        """Whether the file of this name is as `write` left it, or as `record` saw it."""
        return self._is_listed(self._hash_of_file(name))

    def discard(self, name: str, unless: bytes | None = None) -> None:
        """Remove an earlier result that nobody changed, unless it has this content."""
        location = f"{self.location}/{name}"
        if read_bytes(location) not in (None, unless) and self.is_unchanged(name):
            remove(location)

    def record(self, name: str) -> None:
        """List a file that was too large to pass to `write`."""
        self._list(self._hash_of_file(name))

    def _hash_of_file(self, name: str) -> bytes:
        fs, path = locate(location := f"{self.location}/{name}")
        with suppress(MissingStore), reading(location), fs.open(path, "rb") as file:
            return _hash(name, iter(partial(file.read, 1 << 20), b""))
        return _hash(name, [])

    def _is_listed(self, digest: bytes) -> bool:
        if is_url(self.location):
            return size_of(f"{self._record}/{digest.decode()}") is not None
        if self._hashes is None:
            self._hashes = set((read_bytes(self._record) or b"").split())
        return digest in self._hashes

    def _list(self, digest: bytes) -> None:
        if self._is_listed(digest):
            return
        if is_url(self.location):  # An object store cannot append, so each hash is an object.
            write_bytes(f"{self._record}/{digest.decode()}", b"")
            return
        with writing(self._record), Path(self._record).open("ab") as record:
            record.write(b"\n" + digest)


def _hash(name: str, blocks: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256(os.fsencode(name) + b"\0")
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()[:32].encode()
