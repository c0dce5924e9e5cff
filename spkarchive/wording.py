"""How reports and messages print names, counts, times and tables."""

import re
from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator
from rich.cells import cell_len

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """With escapes for what would steer a terminal, and for a name's bytes that are not UTF-8."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


Printable = Annotated[str, BeforeValidator(printable)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def clock(seconds: float, decimals: int = 1) -> str:
    """`0:01:10.5`: as a player shows it, and as `fix` takes it."""
    unit = 10**decimals
    minutes, rest = divmod(round(seconds * unit), 60 * unit)
    return f"{minutes // 60}:{minutes % 60:02}:{rest / unit:0{3 + decimals}.{decimals}f}"


def short_clock(seconds: float) -> str:
    """`1:10`: whole seconds, and hours only if there are any."""
    return clock(int(seconds)).removesuffix(".0").removeprefix("0:").removeprefix("0")


def pace(audio_seconds: float, seconds: float) -> str:
    """For instance, "2.0 h of audio in 9.0 s, 800 times real time"."""
    speed = audio_seconds / max(seconds, 1e-3)
    return (
        f"{duration(audio_seconds)} of audio in {duration(seconds)}, {speed:,.0f} times real time"
    )


def some(labels: Iterable[str]) -> str:
    ordered, shown = sorted(labels), 5
    rest = f" and {len(ordered) - shown} more" if len(ordered) > shown else ""
    return ", ".join(map(repr, ordered[:shown])) + rest


def percent(rate: float) -> str:
    return f"{100 * rate:.2f}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A heading that starts with `>` is of a column of figures."""
    columns = []
    for heading, *cells in zip(headings, *rows, strict=True):
        cells = [heading.removeprefix(">"), *cells]
        plain = (whole := "".join(cells)).isascii() and whole.isprintable()
        cells = cells if plain else list(map(printable, cells))
        sizes = list(map(len if plain else cell_len, cells))
        width, justify = max(sizes), str.rjust if heading.startswith(">") else str.ljust
        columns.append([justify(c, width + len(c) - n) for c, n in zip(cells, sizes, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def score_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], total: Sequence[str] = ()
) -> str:
    """A label and its figures on each line, between rules, above any pooled figures."""
    marked = [headings[0], *(f">{heading}" for heading in headings[1:])]
    head, *lines = table(marked, filter(None, (*rows, total))).split("\n")
    rule = "-" * cell_len(head)
    if total:
        lines.insert(-1, rule)
    return "\n".join([head, rule, *lines])


class FigureTable(NamedTuple):
    """A table of figures, which a terminal and a page show alike."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def text(self) -> str:
        parts = (self.title, score_table(self.headings, self.rows), fill(self.note, 100))
        return "\n".join(filter(None, parts))
