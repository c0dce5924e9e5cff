"""CSV as spreadsheets and people save it: lists of speakers in, tables out."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from spkarchive.core.people import plain_name
from spkarchive.errors import UserError
from spkarchive.formats.paths import typed_path
from spkarchive.formats.text import parse_seconds, read_text

_DELIMITERS = ",;\t|"
_TITLE_LINES = 100
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_HEADINGS = {
    "speaker": ("speaker", "name"),
    "audio": ("audio", "path", "file", "filename"),
    "gender": ("gender", "sex"),
    "band": ("band", "bandwidth", "channel"),
    "start": ("start", "start time"),
    "end": ("end", "end time"),
}
"""Each column's headings. Where a table has several, the first of them counts."""
_UNKNOWN = dict.fromkeys(("", "-", "?", "u", "unknown", "na", "n/a"))
_GENDERS = {
    **dict.fromkeys(("f", "female", "woman", "adult_female"), "female"),
    **dict.fromkeys(("m", "male", "man", "adult_male"), "male"),
}
_BANDS = {
    **dict.fromkeys(("studio", "s", "wide", "wideband"), "studio"),
    **dict.fromkeys(("telephone", "t", "tel", "phone", "narrow", "narrowband"), "telephone"),
}

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class SpeakerRow:
    """One speaker's audio. What the list does not tell is None."""

    audio: Path
    """Absolute. The file may not exist."""
    speaker: str
    gender: str | None
    """`female` or `male`."""
    band: str | None
    """`studio` or `telephone`."""
    start: float | None
    end: float | None
    where: str
    """The list and the line, for messages."""


def read_speakers(path: str | Path) -> list[SpeakerRow]:
    """The rows of a list with the columns `audio` and `speaker`."""
    rows = []
    folder = str(Path(path).absolute().parent)
    for where, cells in _read_table(path, required=("speaker", "audio")):
        try:
            rows.append(_speaker_row(cells, folder, where))
        except ValueError as error:
            raise UserError(f"{where}: {error}") from None
    return rows


def read_names(path: str | Path) -> list[str]:
    """The names in a list's `speaker` column, each once."""
    rows = _read_table(path, required=("speaker",))
    return list(dict.fromkeys(plain_name(cells["speaker"]) for _, cells in rows))


def _speaker_row(cells: dict[str, str], folder: str, where: str) -> SpeakerRow:
    start, end = (parse_seconds(cells[key]) if cells.get(key) else None for key in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"the end, {cells['end']}, is not after the start")
    return SpeakerRow(
        audio=Path(typed_path(cells["audio"], folder)),
        speaker=plain_name(cells["speaker"]),
        gender=_choice(cells, "gender", _GENDERS),
        band=_choice(cells, "band", _BANDS),
        start=start,
        end=end,
        where=where,
    )


def _choice(cells: dict[str, str], column: str, meanings: dict[str, str]) -> str | None:
    word = cells.get(column, "").lower()
    if word not in meanings and word not in _UNKNOWN:
        choices = " or ".join(dict.fromkeys(meanings.values()))
        raise ValueError(f"{cells[column]!r} is not a {column}; write {choices}, or nothing")
    return meanings.get(word)


def _read_table(path: str | Path, required: tuple[str, ...]) -> list[tuple[str, dict[str, str]]]:
    """Each row's place and its cells by column."""
    text = read_text(path)
    delimiter = _delimiter(text, required)
    rows = _rows(text, delimiter, path)
    for place, header in rows:  # noqa: B007
        columns = _columns(header)
        if columns.keys() >= set(required):
            break
    else:
        raise UserError(f"{path}: no header row with the columns {' and '.join(required)}")
    for heading in (header[index].lower() for index in columns.values()):
        if [cell.lower() for cell in header].count(heading) > 1:
            raise UserError(f"{place}: two columns are called {heading!r}")
    table = []
    for where, row in rows:
        if row != header:
            cells = _cells(row, columns, len(header), required, where)
            for time in (cells.get("start", ""), cells.get("end", "")):
                if delimiter == "," and _THOUSANDS.fullmatch(time):
                    raise UserError(f"{where}: the comma in {time!r} is ambiguous; write . or none")
            table.append((where, cells))
    if not table:
        raise UserError(f"{path}: no rows below the header")
    return table


def _delimiter(text: str, required: tuple[str, ...]) -> str:
    """The one that makes a header of the earliest line."""
    for line in islice(io.StringIO(text), _TITLE_LINES):
        for delimiter in _DELIMITERS:
            header = [cell.strip(' "\n') for cell in line.split(delimiter)]
            if _columns(header).keys() >= set(required):
                return delimiter
    return ","


def _rows(text: str, delimiter: str, path: str | Path) -> Iterator[tuple[str, list[str]]]:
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


def _columns(header: list[str]) -> dict[str, int]:
    headings = [cell.lower().replace("_", " ") for cell in header]
    return {
        column: headings.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }


def _cells(
    row: list[str], columns: dict[str, int], width: int, required: tuple[str, ...], where: str
) -> dict[str, str]:
    if any(row[width:]):
        raise UserError(f"{where}: more cells than the header has; quote a cell that has a comma")
    cells = {column: row[index] for column, index in columns.items() if index < len(row)}
    for column in required:
        if not cells.get(column):
            raise UserError(f"{where}: the {column} is missing")
    return cells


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
