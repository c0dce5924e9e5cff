"""Reads text files, and the times that people type in them."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from spkarchive.errors import UserError

MAX_BYTES = 2**31
"""Ten years of unbroken radio in one RTTM file stay below this."""

MAX_SECONDS = 1e8
"""Over three years: no show is that long."""

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)")
_URL = re.compile(r"(\w\w+)://?(.*)")  # A Path keeps only one of the two slashes.


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than {MAX_BYTES >> 30} GB; split it")
        return Path(path).read_bytes()
    except OSError as error:
        if url := _URL.fullmatch(str(path)):
            raise UserError(
                f"{url[1]}://{url[2]}: annotations and lists are read only from a disk; "
                "copy them to one, and name that"
            ) from None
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


def parse_seconds(text: str) -> float:
    """`70.5`, `70,5`, `1:10.5` or `0:01:10.5`. Anything else raises `ValueError`."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = _typed_seconds(text)
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"the time {text!r} is not between 0 and {MAX_SECONDS:,.0f} seconds")
    return seconds


def _typed_seconds(text: str) -> float:
    plain = text.strip().replace(",", ".")
    if clock := _CLOCK.fullmatch(plain):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    try:
        return float(plain)
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write seconds (70.5) or 1:10.5") from None


def parse_span(start: str, end: str) -> tuple[float, float]:
    span = parse_seconds(start), parse_seconds(end)
    if span[1] < span[0]:
        raise ValueError(f"the end, {end}, comes before the start, {start}")
    return span
