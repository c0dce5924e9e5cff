"""What the decoders share: the open file, their output, their limits and their losses."""

import io
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from spkarchive.errors import UserError
from spkarchive.formats.audio.remote import downloaded_once as downloaded_once
from spkarchive.formats.audio.remote import open_url
from spkarchive.locations import is_url
from spkarchive.wording import clock

MAX_HOURS = 200
MIN_RATE, MAX_RATE = 4000, 768_000
MAX_CHANNELS = 64
CHUNK_SECONDS = 4
_LOSSES_TOLD = 20
JOINED = "it is several files joined end to end, which its format does not allow: give them apart"


class UnreadableError(Exception):
    """The cause of a failure; `opened` adds the file's name."""


class PassingError(UserError):
    """A failure of the machine or the network, which says nothing about the file's content."""


class Chunk(NamedTuple):
    samples: np.ndarray
    """(channels, samples), float32 or int16."""
    rate: int


class Silence(NamedTuple):
    """Stands in for lost audio, so that later times stay right."""

    seconds: float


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
    """A range of a file's bytes, as a nameless file with a position of its own.

    C libraries call these methods and cannot pass an exception on, so a failed read looks like the
    end of the file to them, and `check` raises it afterwards.
    """

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._size = file, start, end - start
        self._position = 0
        self._failure: Exception | None = None

    def read(self, size: int) -> bytes:
        size = min(size, self._size - self._position)
        if size <= 0 or self._failure:
            return b""
        try:
            data = read_at(self._file, self._start + self._position, size)
        except Exception as error:
            self._failure = error
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if self._failure:
            raise self._failure


def check_format(rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnreadableError(f"its sample rate, {rate} Hz, is outside {MIN_RATE} to {MAX_RATE} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise UnreadableError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise UnreadableError(f"it is longer than the limit of {MAX_HOURS} hours: split it")


class Losses:
    """What was lost, and where. Neighbouring damage is told once, and the account stays short."""

    def __init__(self) -> None:
        self.count = 0
        self._spans: list[list[float]] = []
        self._others: list[tuple[float, str]] = []

    def damaged(self, at: float, seconds: float) -> None:
        self.count += 1
        if self._spans and abs(at - self._spans[-1][1]) < 1:
            self._spans[-1][1] = at + seconds
        else:
            self._spans.append([at, at + seconds])

    def damaged_between(self, start: float, end: float) -> None:
        self._tell(start, f"damaged between {clock(start)} and {clock(end)}")

    def cut_short(self, at: float, missing: float = 0) -> None:
        amount = f", with {missing:.1f} s missing" if missing >= 0.1 else ""
        self._tell(at, f"cut short at {clock(at)}{amount}")

    def _tell(self, at: float, text: str) -> None:
        self.count += 1
        self._others.append((at, text))

    def describe(self) -> list[str]:
        spans = [
            (at, f"{f'{end - at:.1f} s lost' if end - at >= 0.1 else 'damaged'} at {clock(at)}")
            for at, end in self._spans
        ]
        told = [text for _, text in sorted(spans + self._others)]
        if len(told) > _LOSSES_TOLD:
            told[_LOSSES_TOLD - 2 : -1] = [f"{len(told) - _LOSSES_TOLD + 1} more places"]
        return told
