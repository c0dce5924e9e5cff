"""Files that appear whole or not at all, on a disk or in an object store.

Three things are kept apart. A file that is absent gives None, one that cannot be read just now
raises `StorageError`, and one whose bytes are wrong raises `DamagedStore`.
"""

import errno
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Self
from uuid import uuid4

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from spkarchive.errors import UserError
from spkarchive.locations import is_url

TEMPORARY = ".part"
UNFINISHED = r"(?:unfinished-|\.)[0-9a-f]{32}\.part"
"""Matches the name of a file that is being written, or that a killed run left. It is not hidden,
so that nobody passes it on unseen with a folder of results. That of format 1 was."""

ZIPPED = ".zarr.zip"

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
"""The only errors that mean "no such file". Any other says nothing about what is there."""
_OTHER_USERS = 0o007


class StorageError(UserError):
    """The store is full or out of reach, so a run stops instead of failing file after file."""


class DamagedStore(UserError):
    """A store that is missing, or whose bytes are wrong."""

    location = ""

    @classmethod
    def at(cls, location: str, cause: object) -> Self:
        error = cls(f"{location} is damaged: {cause}")
        error.location = location
        return error


class MissingStore(DamagedStore):
    @classmethod
    def at(cls, location: str, cause: object = "") -> Self:
        error = cls(f"{location} does not exist")
        error.location = location
        return error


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
def reading(location: str) -> Iterator[None]:
    """Raise an error of the file system in the block as `MissingStore` or `StorageError`."""
    try:
        with reaching(location):
            yield
    except OSError as error:
        if isinstance(error, FileNotFoundError) or error.errno in _ABSENT:
            raise MissingStore.at(location) from None
        raise StorageError(f"cannot read {location}: {error.strerror or error}") from None


_before_commit: ContextVar[Callable[[], None]] = ContextVar("before_commit", default=lambda: None)


@contextmanager
def checking_commits(check: Callable[[], None]) -> Iterator[None]:
    """In this block, `check` is called when a file is written, just before it takes its name."""
    token = _before_commit.set(check)
    try:
        yield
    finally:
        _before_commit.reset(token)


@contextmanager
def commit(location: str, durable: bool = True, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that replaces `location` if the block ends without an error.

    A `durable` one is there after a power cut too, at the price of waiting for the disk.
    A `private` one is closed to users other than its owner and group.
    """
    with writing(location):
        if is_url(location):
            fs, path = locate(location)
            with tempfile.NamedTemporaryFile() as spool:
                yield spool
                spool.flush()
                _before_commit.get()()
                with reaching(location):
                    fs.put_file(spool.name, path)
            return
        target = Path(location)
        _make_folder(target.parent, durable)
        temporary = target.with_name(f"unfinished-{uuid4().hex}{TEMPORARY}")
        try:
            with temporary.open("wb") as file:
                if private:
                    _close_to_others(temporary)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file)
            _before_commit.get()()
            temporary.replace(target)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        if durable:
            _sync_folder(target.parent)


def _make_folder(folder: Path, durable: bool) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, durable)
        folder.mkdir(exist_ok=True)
        if durable:
            _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    """A new name is on the disk only once its folder is."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Some network file systems cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise


def _close_to_others(path: Path) -> None:
    with suppress(PermissionError):  # Another user's folder, or a file system without modes.
        path.chmod(path.stat().st_mode & ~_OTHER_USERS)


def make_private_folder(location: str) -> None:
    """Make a folder, or close an existing one, to users other than its owner and group."""
    if not is_url(location):
        with writing(location):
            _make_folder(Path(location), durable=True)
            _close_to_others(Path(location))


def write_bytes(location: str, content: bytes, durable: bool = True) -> None:
    with commit(location, durable) as file:
        file.write(content)


def read_bytes(location: str) -> bytes | None:
    """None if there is no such file."""
    with suppress(MissingStore), reading(location):
        if not is_url(location):
            return Path(location).read_bytes()
        fs, path = locate(location)
        return fs.cat_file(path)
    return None


def read_ranges(location: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """The bytes from each start to its end. An object store is asked for all at once."""
    with reading(location):
        if not is_url(location):  # fsspec would open the file for each.
            with Path(location).open("rb", buffering=0) as file:
                return [os.pread(file.fileno(), end - start, start) for start, end in ranges]
        fs, path = locate(location)
        starts, ends = map(list, zip(*ranges, strict=True))
        return fs.cat_ranges([path] * len(ranges), starts, ends, on_error="raise")


def files_in(folder: str) -> Iterator[tuple[str, int]]:
    """The relative path and size of each file below a folder, which need not exist."""
    # One level at a time, since fsspec's `walk` takes a subfolder that fails for an empty one.
    for name, size in _entries(folder):
        if size is not None:
            yield name, size
        else:
            yield from ((f"{name}/{below}", n) for below, n in files_in(f"{folder}/{name}"))


def _entries(folder: str) -> list[tuple[str, int | None]]:
    """The names in a folder, with the size of each file and None for each folder."""
    found: list[tuple[str, int | None]] = []
    with suppress(MissingStore), reading(folder):
        if is_url(folder):
            fs, path = locate(folder)
            start = len(path.rstrip("/")) + 1
            for info in fs.ls(path, detail=True):
                if name := info["name"][start:].strip("/"):
                    found.append((name, None if info["type"] == "directory" else info["size"]))
            return found
        for entry in list(os.scandir(folder)):
            with suppress(FileNotFoundError):  # It was deleted just now.
                found.append((entry.name, None if entry.is_dir() else entry.stat().st_size))
    return found


def sizes_in(folder: str) -> dict[str, int]:
    return dict(files_in(folder))


def size_of(location: str) -> int | None:
    """None if there is no such file."""
    with suppress(MissingStore), reading(location):
        if not is_url(location):
            return Path(location).stat().st_size
        fs, path = locate(location)
        return fs.size(path)
    return None


def remove(location: str) -> None:
    fs, path = locate(location)
    with writing(location), suppress(FileNotFoundError), reaching(location):
        fs.rm_file(path)


def check_version(location: str, found: object, known: int) -> None:
    """Earlier versions are read as they are: what a later one adds is optional."""
    if found not in range(1, known + 1):
        raise UserError(
            f"{location} has format version {found}, and this spkarchive reads up to version "
            f"{known}: upgrade spkarchive"
        )


def key_of(*makers: object) -> str:
    """A short hash of the things, all JSON, that decide a result."""
    return hashlib.sha256(json.dumps(makers, sort_keys=True).encode()).hexdigest()[:12]
