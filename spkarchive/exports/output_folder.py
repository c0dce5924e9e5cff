"""A folder of results, in which only what spkarchive wrote and nobody changed is replaced.

A hidden file in the folder lists a hash of the path and content of every file written there. The
hash is added before the file is written, so a run that is killed leaves no result unlisted.
"""

import hashlib
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from spkarchive.errors import UserError
from spkarchive.formats.paths import output_path
from spkarchive.locations import is_url
from spkarchive.storage.files import UNFINISHED, read_bytes, size_of, write_bytes, writing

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
            if not (
                self._overwrite or old in (None, new) or self._is_listed(_hash(name, old or b""))
            ):
                raise SomeonesWork(location)
        for (name, location, new), old in zip(files, olds, strict=True):
            self._list(_hash(name, new))
            if old != new:
                write_bytes(location, new, durable=False)

    def _locate(self, stem: str, suffix: str) -> str:
        if is_url(self.location):
            return f"{self.location}/{stem}{suffix}"
        path = output_path(self.location, stem, suffix)
        self._folders.add(path.parent)
        return str(path)

    def is_unchanged(self, name: str) -> bool:
        """Whether the file of this name is as `write` left it."""
        return self._is_listed(_hash(name, read_bytes(f"{self.location}/{name}") or b""))

    def is_result(self, path: Path) -> bool:
        """Whether a file in a local folder is as `record` last saw it."""
        return self._is_listed(_hash_of_file(path))

    def record(self, path: Path) -> None:
        """List a file in a local folder that was too large to pass to `write`."""
        self._list(_hash_of_file(path))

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


def _hash(name: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(name) + b"\0" + content).hexdigest()[:32].encode()


def _hash_of_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return _hash(path.name, hashlib.file_digest(file, "sha256").digest())
