"""Reads a file at a URL in blocks, and keeps them so that none is downloaded twice."""

import io
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

_BLOCK_BYTES = 256 << 10
_MAX_REQUEST_BLOCKS = 64

_lock = threading.Lock()
_users: Counter[str] = Counter()
_downloads: dict[str, "_Download"] = {}


@contextmanager
def downloaded_once(location: str) -> Iterator[None]:
    """Within this block, all readers of a URL in this process share one temporary copy of it."""
    with _lock:
        _users[location] += 1
    try:
        yield
    finally:
        with _lock:
            _users[location] -= 1
            if not _users[location]:
                del _users[location]
                if download := _downloads.pop(location, None):
                    download.close()


@contextmanager
def open_url(url: str) -> Iterator[BinaryIO]:
    """A seekable file. Every failure is an OSError."""
    with downloaded_once(url):
        if url not in _downloads:
            _downloads.setdefault(url, _Download(url))
        yield cast(BinaryIO, _Cursor(_downloads[url]))


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Each store has errors of its own.
        raise OSError(str(error) or type(error).__name__) from error


class _Download:
    """A sparse copy of a remote file. fsspec's own caches hold it in memory, or in a mapping."""

    def __init__(self, url: str) -> None:
        import fsspec

        with _as_os_errors():
            store, path = fsspec.url_to_fs(url)
            store.invalidate_cache(path)
            self._remote = store.open(path, "rb", cache_type="none")
            self.size = self._remote.seek(0, io.SEEK_END)
        self._copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (`close` closes it)
        self._blocks: set[int] = set()
        self._lock = threading.Lock()

    def read_at(self, position: int, size: int) -> bytes:
        end = min(position + size, self.size)
        with self._lock:
            for block in range(position // _BLOCK_BYTES, -(-end // _BLOCK_BYTES)):
                if block not in self._blocks:
                    self._fetch(block)
        return os.pread(self._copy.fileno(), max(0, end - position), position)

    def _fetch(self, first: int) -> None:
        """Read ahead as far as the copy reaches back, so that requests double along a file."""
        count = 1
        while (
            count < _MAX_REQUEST_BLOCKS
            and first - count in self._blocks
            and first + count not in self._blocks
        ):
            count += 1
        with _as_os_errors():
            start = self._remote.seek(first * _BLOCK_BYTES)
            data = self._remote.read(count * _BLOCK_BYTES)
        if len(data) < min(count * _BLOCK_BYTES, self.size - start):
            raise OSError("the download ended early")
        if os.pwrite(self._copy.fileno(), data, start) < len(data):
            raise OSError(f"there is no room for a copy in {tempfile.gettempdir()}")
        self._blocks.update(range(first, first + count))

    def close(self) -> None:
        self._copy.close()
        self._remote.close()


class _Cursor(io.RawIOBase):
    def __init__(self, download: _Download) -> None:
        self._download, self._position = download, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._download.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._download.size)[whence]
        return self._position
