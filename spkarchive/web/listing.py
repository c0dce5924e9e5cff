"""Long lists on a page: searching, sorting and paging.

A written report holds all rows and `report.js` does this in the browser. The review server does it
here, and sends one page of rows.
"""

import calendar
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from spkarchive.core.words import UNDECOMPOSED

PAGE_ROWS = 100
PLAIN_LETTERS = UNDECOMPOSED | {"ς": "\u03c3", "ß": "ss", "\u2019": "'", "_": " "}
"""With what `casefold` would add, which browsers lack, and other ways to type a name."""
_TO_PLAIN = str.maketrans(PLAIN_LETTERS)


def folded(text: str) -> str:
    """Without case or accents, so that "soren" finds "Søren"."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in letters if not unicodedata.category(c).startswith("M"))
    return text.lower().translate(_TO_PLAIN)


def month_words(times: Iterable[datetime]) -> str:
    """The months of `times` as a search may give them: "2024-03 march"."""
    months = {(time.year, time.month) for time in times}
    words = {f"{year}-{month:02}" for year, month in months}
    words |= {calendar.month_name[month].lower() for month in {month for _, month in months}}
    return " ".join(sorted(words))


class Listing(NamedTuple):
    rows: Sequence[Any]
    found: int
    """The rows that match, shown or not."""


class ListQuery(BaseModel):
    """What the address of a page says about its list."""

    q: str = ""
    sort: str = Field(default="", pattern="^(-?(label|seconds|shows|date|speakers|certainty))?$")
    limit: int = Field(default=PAGE_ROWS, ge=1)

    def of(self, rows: Sequence[Any]) -> Listing:
        """The rows whose `words` hold every word of the search."""
        for word in folded(self.q).split():
            rows = [row for row in rows if word in row.words]
        if rows and hasattr(rows[0], column := self.sort.removeprefix("-")):
            value = attrgetter(column)
            key = (lambda row: folded(row.label)) if column == "label" else value
            rows = sorted(rows, key=key, reverse=self.sort.startswith("-"))
        return Listing(rows[: self.limit], len(rows))
