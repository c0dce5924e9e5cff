"""What the decoders share: the open file, their output, their limits and the damage they meet."""

import io
import os
import stat
import tempfile
import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from spkarchive.errors import PassingError, UserError
from spkarchive.locations import is_url
from spkarchive.wording import clock

MAX_HOURS = 200
MIN_RATE_HZ, MAX_RATE_HZ = 4000, 768_000
MAX_CHANNELS = 64
CHUNK_SECONDS = 4
_MAX_DAMAGE_LINES = 20
JOINED = "it is several files joined end to end, which its format does not allow: give them apart"


class UnreadableError(Exception):
    """A fault in the file's content; `opened` adds the file's name."""


class NotAudioError(UnreadableError):
    """A section of which nothing can be decoded. Other sections of the file may be sound."""


class SeekError(Exception):
    """FFmpeg could not seek, or went too far. The file must be read from its start."""


class Chunk(NamedTuple):
    samples: np.ndarray
    """(channels, samples), float32 or int16."""
    rate: int

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate


class Silence(NamedTuple):
    """Stands in for lost audio, so that later times stay right."""

    seconds: float


class Skip(NamedTuple):
    """Audio that was passed over to reach a `Seek`."""

    seconds: float


Piece = Chunk | Silence | Skip


class Seek(NamedTuple):
    """Allows a decoder to pass over what comes before the time `to`.

    The other fields are from a whole reading, and show whether FFmpeg's times can be trusted.
    """

    to: float = 0
    length: float = 0
    has_gaps: bool = False


@contextmanager
def opened(location: str) -> Iterator[BinaryIO]:
    """The file at a path or URL. Failures while it is open become errors that name it."""
    try:
        with open_url(location) if is_url(location) else _open_path(Path(location)) as file:
            yield file
    except UnreadableError as error:
        raise UserError(f"{location}: {error}") from None
    except FileNotFoundError:
        raise PassingError(f"{location}: no such file") from None
    except OSError as error:
        raise PassingError(f"{location}: cannot be read: {error.strerror or error}") from None


def _open_path(path: Path) -> BinaryIO:
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):  # opening a pipe would wait for ever
        raise UnreadableError("not a regular file")
    return path.open("rb")


def read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


class Window:
    """Ranges of a file's bytes, and bytes of our own, as one nameless file.

    C libraries call `read`, and cannot pass an exception on. So a failed read looks like the end
    of the file to them, and `check` raises it afterwards.
    """

    def __init__(self, read: Callable[[int, int], bytes], pieces: Sequence[range | bytes]) -> None:
        self._read, self._pieces = read, pieces
        self._starts = list(accumulate(map(len, pieces), initial=0))
        self.size = self._starts[-1]
        self._position = 0
        self._failure: Exception | None = None

    @staticmethod
    def whole(file: BinaryIO) -> "Window":
        return Window(lambda at, size: read_at(file, at, size), [range(file.seek(0, io.SEEK_END))])

    def part(self, *pieces: range | bytes) -> "Window":
        """A window on this one, with a position of its own; by default on all of it."""
        return Window(self.at, pieces or [range(self.size)])

    def at(self, position: int, size: int) -> bytes:
        """Read without moving the position. Failures are raised at once."""
        found, end = [], min(position + size, self.size)
        while 0 <= position < end:
            index = bisect_right(self._starts, position) - 1
            offset = self._starts[index]
            piece = self._pieces[index][position - offset : end - offset]
            found.append(self._read(piece.start, len(piece)) if isinstance(piece, range) else piece)
            if len(found[-1]) < len(piece):
                raise OSError("it shrank while it was being read")
            position += len(piece)
        return b"".join(found)

    def read(self, size: int) -> bytes:
        try:
            data = b"" if self._failure else self.at(self._position, size)
        except Exception as error:
            self._failure, data = error, b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if self._failure:
            raise self._failure


class Section(NamedTuple):
    """What a decoder takes as one file: most often all of it, else a `data` chunk or Ogg link."""

    data: Window
    start: int = 0
    """Where the audio starts in `data`; 0 if FFmpeg is to find that out."""
    missing: int = 0
    """Bytes that the header declares and the file lacks."""
    may_be_pcm: bool = False
    damaged: bool = False
    """Whether damage is known before decoding."""
    first_granule: int | None = None
    """In Ogg, the clock at the end of the first page of sound; 0 if that page is lost."""


def check_format(rate: int, channels: int) -> None:
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise UnreadableError(
            f"its sample rate, {rate} Hz, is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz"
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise UnreadableError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise UnreadableError(f"it is longer than the limit of {MAX_HOURS} hours: split it")


class Damage:
    """What was lost, and where. Losses less than a second apart are reported as one."""

    def __init__(self) -> None:
        self.count = 0
        self._gaps: list[tuple[float, float]] = []
        """The start of each, and the seconds lost in it."""
        self._gap_end = -np.inf
        self._notes: set[tuple[float, str]] = set()

    def lost(self, at: float, seconds: float = 0) -> None:
        self.count += 1
        start, before = self._gaps.pop() if abs(at - self._gap_end) < 1 else (at, 0)
        self._gaps.append((start, before + seconds))
        self._gap_end = at + seconds

    def cut_short(self, at: float, missing: float = 0) -> None:
        amount = f", with {missing:.1f} s missing" if missing >= 0.1 else ""
        self.note(at, f"cut short at {clock(at)}{amount}")

    def note(self, at: float, text: str) -> None:
        self.count += 1
        self._notes.add((at, text))

    def describe(self) -> list[str]:
        gaps = {
            (at, f"{f'{seconds:.1f} s lost' if seconds >= 0.1 else 'damaged'} at {clock(at)}")
            for at, seconds in self._gaps
        }
        lines = list(dict.fromkeys(text for _, text in sorted(gaps | self._notes)))
        if (surplus := len(lines) - _MAX_DAMAGE_LINES) > 0:
            lines[_MAX_DAMAGE_LINES - 2 : -1] = [f"{surplus + 1} more places"]
        return lines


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
