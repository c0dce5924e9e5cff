"""CSV that a spreadsheet shows as it was meant."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(headings)
    writer.writerows(map(_cell, row) for row in rows)
    text = table.getvalue().replace("\r\n", "\n")
    return text if text.isascii() else f"\ufeff{text}"  # Excel reads UTF-8 only after this mark.


def _cell(value: object) -> object:
    """After an apostrophe, a spreadsheet does not take text for a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value
