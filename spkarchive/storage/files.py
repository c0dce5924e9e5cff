"""Files that appear whole or not at all, on a disk or in an object store."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self
from uuid import uuid4

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from spkarchive.errors import UserError
from spkarchive.locations import is_url

TEMPORARY = ".part"

ZIPPED = ".zarr.zip"


class StorageError(UserError):
    """The store is full or out of reach, so a run stops instead of failing file after file."""


def locate(location: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a path or URL, and the path within it."""
    if not is_url(location):
        return LocalFileSystem(), location
    try:
        return url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UserError(f"{location}: {error}") from None


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Around calls to a file system. An object store that does not answer has lost nothing."""
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except Exception as error:  # Each store has errors of its own.
        if not is_url(location) or isinstance(error, UserError):
            raise
        raise StorageError(
            f"cannot reach {location}: {str(error) or type(error).__name__}"
        ) from None


@contextmanager
def writing(location: str) -> Iterator[None]:
    """Report an OSError in the block as a failure to write `location`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {location}: {error.strerror or error}") from None


@contextmanager
def commit(location: str, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that replaces `location` if the block ends without an error.

    A `durable` one is whole after a power cut too, at the price of waiting for the disk.
    """
    fs, path = locate(location)
    with writing(location):
        if not isinstance(fs, LocalFileSystem):
            with tempfile.NamedTemporaryFile() as spool:
                yield spool
                spool.flush()
                with reaching(location):
                    fs.put_file(spool.name, path)
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{uuid4().hex}{TEMPORARY}")
        try:
            with temporary.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_bytes(location: str, content: bytes, durable: bool = True) -> None:
    with commit(location, durable) as file:
        file.write(content)


def read_bytes(location: str) -> bytes | None:
    """None if there is no such file."""
    fs, path = locate(location)
    try:
        with reaching(location):
            return fs.cat_file(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UserError(f"cannot read {location}: {error.strerror or error}") from None


def read_ranges(location: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """Each from its start to its end. An object store is asked for all at once."""
    fs, path = locate(location)
    if isinstance(fs, LocalFileSystem):  # fsspec would open the file for each.
        with Path(path).open("rb", buffering=0) as file:
            return [os.pread(file.fileno(), end - start, start) for start, end in ranges]
    starts, ends = map(list, zip(*ranges, strict=True))
    with reaching(location):
        return fs.cat_ranges([path] * len(ranges), starts, ends, on_error="raise")


def files_in(folder: str) -> Iterator[tuple[str, int]]:
    """The relative path and size of each file below a folder, which need not exist."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise UserError(f"cannot list {folder}: {error.strerror or error}")

    fs, root = locate(folder)
    start = len(fs._strip_protocol(root)) + 1
    with reaching(folder):
        for _, _, files in fs.walk(root, detail=True, on_error=refuse):
            for info in files.values():
                yield info["name"][start:], info["size"]


def sizes_in(folder: str) -> dict[str, int]:
    return dict(files_in(folder))


def size_of(location: str) -> int | None:
    """None if there is no such file."""
    fs, path = locate(location)
    try:
        with reaching(location):
            return fs.size(path)
    except OSError:
        return None


def remove(location: str) -> None:
    fs, path = locate(location)
    with writing(location), suppress(FileNotFoundError), reaching(location):
        fs.rm_file(path)


class DamagedStore(UserError):
    """A store that is missing, or that cannot be read in full."""

    @classmethod
    def at(cls, location: str, cause: object) -> Self:
        return cls(f"{location} is damaged: {cause}")


def check_version(location: str, found: object, known: int) -> None:
    if found != known:
        raise UserError(
            f"{location} has format version {found}, and this spkarchive reads version {known}: "
            "upgrade spkarchive"
        )


def key_of(*makers: object) -> str:
    """A short hash of the things, all JSON, that decide a result."""
    return hashlib.sha256(json.dumps(makers, sort_keys=True).encode()).hexdigest()[:12]
