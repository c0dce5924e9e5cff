"""Reads a table with a header row from CSV or XLSX, as spreadsheets and people save it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.formats.text import read_bytes, read_text
from spkarchive.wording import clock

Headings = Mapping[str, tuple[str, ...]]
"""Each column's headings, in lower case without accents. Of several, the first counts."""

MAX_TITLE_ROWS = 100
MAX_WORKBOOK_BYTES = 2**29
"""Unpacked: about a million rows."""
MAX_COLUMNS = 1000

_DELIMITERS = ",;\t|"
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNIT = re.compile(
    r"(.+?)(?:\s*[(\[](.*)[)\]]|[ _](?:in )?(m?s|secs?|seconds|mins?|minutes|hours))\W*", re.I
)


class SheetRow(NamedTuple):
    where: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    """By column; empty cells are left out."""
    others: dict[str, str]
    """The other cells that are not empty, by their heading as written."""
    surplus: bool
    """Whether it has more cells than the header."""

    def check(self, *required: str) -> None:
        if self.surplus:
            raise ValueError("more cells than the header has; quote a cell that has a comma")
        for column in required:
            if column not in self.cells:
                raise ValueError(f"the {column} is missing")


@dataclass(frozen=True)
class Sheet:
    units: dict[str, str]
    """By column that the header has: `ms` for `Start (ms)`, or nothing."""
    delimiter: str
    """Empty for a workbook."""
    rows: list[SheetRow]
    captions: list[str]
    """The cells that stand alone in a row above the header, upwards; then the sheet's name."""


def read_sheets(path: str | Path, headings: Headings, required: tuple[str, ...]) -> list[Sheet]:
    """A CSV file's table, or that of each visible sheet of a workbook which has the header."""
    content = read_bytes(path)
    if content.startswith(_OLE):
        raise UserError(f"{path}: an old or encrypted Excel file; save it as XLSX or CSV")
    if content.startswith(_ZIP):
        delimiter, grids = "", _workbook(content, path)
    else:
        text = read_text(path)
        delimiter = _delimiter(text, headings, required)
        grids = {"": list(_csv_rows(text, delimiter, path))}
    found = (_sheet(name, grid, headings, required, delimiter) for name, grid in grids.items())
    if not (sheets := list(filter(None, found))):
        columns = f"column{'s' * (len(required) > 1)} {' and '.join(required)}"
        raise UserError(f"{path}: no header row with the {columns}")
    if not any(sheet.rows for sheet in sheets):
        raise UserError(f"{path}: no rows below the header")
    return sheets


_Grid = list[tuple[str, list[str]]]
"""Each row that is not empty: where it is, and its cells."""


def _sheet(
    name: str, grid: _Grid, headings: Headings, required: tuple[str, ...], delimiter: str
) -> Sheet | None:
    for first, (where, header) in enumerate(grid[:MAX_TITLE_ROWS], 1):  # noqa: B007
        if (columns := _columns(header, headings)).keys() >= set(required):
            break
    else:
        return None
    split = list(map(_name_and_unit, header))
    for index in columns.values():
        if split.count(split[index]) > 1:
            raise UserError(f"{where}: two columns are called {header[index].lower()!r}")
    others = {n: text for n, text in enumerate(header) if text and n not in columns.values()}
    rows = [
        SheetRow(
            where,
            {column: row[n] for column, n in columns.items() if n < len(row) and row[n]},
            {heading: row[n] for n, heading in others.items() if n < len(row) and row[n]},
            bool(delimiter) and any(row[len(header) :]),
        )
        for where, row in grid[first:]
        if row != header
    ]
    above = (list(filter(None, row)) for _, row in reversed(grid[: first - 1]))
    captions = [*(cells[0] for cells in above if len(cells) == 1), name]
    return Sheet({column: split[n][1] for column, n in columns.items()}, delimiter, rows, captions)


def _name_and_unit(heading: str) -> tuple[str, str]:
    heading = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", " ".join(heading[:200].split()))
    found = _UNIT.fullmatch(heading)
    name, unit = (found[1], found[2] or found[3] or "") if found else (heading, "")
    return "".join(terms(name)), unit.strip().lower()


def _columns(header: list[str], headings: Headings) -> dict[str, int]:
    """Spaces do not count: `Start time`, `start_time` and `StartTime` are one heading."""
    names = [_name_and_unit(cell)[0] for cell in header[:MAX_COLUMNS]]
    return {
        column: names.index(name.replace(" ", ""))
        for column, choices in headings.items()
        for name in reversed(choices)
        if name.replace(" ", "") in names
    }


def _delimiter(text: str, headings: Headings, required: tuple[str, ...]) -> str:
    """The one that makes a header of the earliest line; of several, that of most columns."""
    for line in islice(io.StringIO(text), MAX_TITLE_ROWS):
        headers = {d: [cell.strip(' "\n') for cell in line.split(d)] for d in _DELIMITERS}
        if fit := [d for d in headers if _columns(headers[d], headings).keys() >= set(required)]:
            return max(fit, key=lambda delimiter: len(headers[delimiter]))
    return ","


def _csv_rows(text: str, delimiter: str, path: str | Path) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=delimiter, skipinitialspace=True)
    where, last_line = f"{path}, line 1", text.count("\n") + 2
    try:
        for row in reader:
            # Only an open quote takes in the empty line that was added at the end.
            if row and reader.line_num == last_line:
                raise UserError(f"{where}: a quote is not closed")
            cells = [cell.lstrip("\ufeff").strip() for cell in row]
            if any(cells):
                yield where, cells
            where = f"{path}, line {reader.line_num + 1}"
    except csv.Error as error:
        raise UserError(f"{where}: {error}") from None


def _workbook(content: bytes, path: str | Path) -> dict[str, _Grid]:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
            raise UserError(f"{path}: unpacks to more than {MAX_WORKBOOK_BYTES >> 20} MB; split it")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs declare a wrong size.
            return {
                sheet.title: list(_workbook_rows(sheet.values, f"{path}, sheet {sheet.title}"))
                for sheet in sheets
            }
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise.
        raise UserError(f"{path}: not a sound XLSX workbook ({error}); save it as CSV") from None


def _workbook_rows(rows: Iterable[tuple], sheet: str) -> Iterator[tuple[str, list[str]]]:
    for number, values in enumerate(rows, 1):
        if any(cells := list(map(_cell_text, values[:MAX_COLUMNS]))):
            yield f"{sheet}, row {number}", cells


def _cell_text(value: object) -> str:
    """Times are rounded, since a sheet that adds them up leaves 06:59:59.999."""
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, datetime) and value.year == 1900:  # A time of day from 24:00 on.
        value = value - datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        return clock(value.total_seconds(), 2).removesuffix(".00")
    if isinstance(value, datetime):
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()
