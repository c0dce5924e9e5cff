"""Tables as text. Lines are never wrapped, so that a path can be copied."""

from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import NamedTuple

from rich.cells import cell_len

from spkarchive.reports.wording import printable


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


class Table(NamedTuple):
    """A table of figures, which a terminal and a page show alike."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def text(self) -> str:
        parts = (self.title, score_table(self.headings, self.rows), fill(self.note, 100))
        return "\n".join(filter(None, parts))
