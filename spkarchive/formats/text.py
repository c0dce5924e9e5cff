"""The one place that reads a text file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from spkarchive.errors import UserError

MAX_BYTES = 2**31
"""Ten years of unbroken radio in one RTTM file stay below this."""


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than {MAX_BYTES >> 30} GB; split it")
        return Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_text(path: str | Path) -> str:
    """UTF-8, or UTF-16 with a byte order mark. Every line ends in a plain line feed."""
    try:
        text, _ = webencodings.decode(read_bytes(path), "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise UserError(f"{path}: not UTF-8 text; save the file as UTF-8")
    return io.StringIO(text, newline=None).read()


def opening(content: bytes) -> str:
    """Enough of a file to tell its format by, even if it is no text."""
    return webencodings.decode(content[:400], "utf-8")[0]


class Lines:
    """The lines of a text that are not blank, stripped. `number` is that of the latest."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        for self.number, line in enumerate(self._text.split("\n"), 1):  # noqa: B020
            # Files joined end to end have byte order marks in the middle.
            if line := line.lstrip("\ufeff").strip():
                yield line


@contextmanager
def reading_lines(path: str | Path) -> Iterator[Lines]:
    """A `ValueError` raised in the block reaches the user with the file and the line."""
    lines = Lines(read_text(path))
    try:
        yield lines
    except ValueError as error:
        raise UserError(f"{path}, line {lines.number}: {error}") from None
