"""Lists of speakers and people in, and CSV out that spreadsheets open safely."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spkarchive.core.people import plain_name
from spkarchive.core.words import terms
from spkarchive.errors import UserError
from spkarchive.formats.paths import typed_path
from spkarchive.formats.tables import Sheet, SheetRow, read_sheets
from spkarchive.formats.text import parse_seconds
from spkarchive.wording import some

_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SPEAKER_HEADINGS = {
    "speaker": ("speaker", "name"),
    "audio": ("audio", "path", "file", "filename"),
    "gender": ("gender", "sex"),
    "band": ("band", "bandwidth", "channel"),
    "start": (
        "start",
        "start time",
        "begin",
        "begin time",
        "from",
        "in",
        "onset",
        "offset",
        "debut",
    ),
    "end": ("end", "end time", "stop", "stop time", "finish", "to", "until", "out", "fin"),
    "length": ("duration", "length"),
}
_SURNAMES = (
    "last name",
    "surname",
    "family name",
    "nachname",
    "nom",
    "apellidos",
    "cognome",
    "achternaam",
)
_PEOPLE_HEADINGS = {
    "name": ("name", "full name", "person", "speaker", "nombre", "nome", "naam", *_SURNAMES),
    "last name": _SURNAMES,
    "first name": ("first name", "given name", "forename", "prenom", "vorname", "voornaam"),
    "aliases": ("aliases", "alias", "also known as", "aka", "other names"),
    "gender": ("gender", "sex", "sexe", "geschlecht", "sexo", "sesso", "geslacht"),
}
SECONDS_PER_UNIT = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_UNKNOWN = {"", "-", "?", "u", "unknown", "na", "n/a", "tba", "tbc", "tbd"}
_FEMALE = "f female w woman adult_female femme feminin weiblich frau mujer femenino donna v vrouw"
_MALE = "m male man adult_male h homme masculin mannlich mann hombre masculino uomo"
_GENDERS = dict.fromkeys(_FEMALE.split(), "female") | dict.fromkeys(_MALE.split(), "male")
_BANDS = {
    **dict.fromkeys(("studio", "s", "wide", "wideband"), "studio"),
    **dict.fromkeys(("telephone", "t", "tel", "phone", "narrow", "narrowband"), "telephone"),
}
_YES = {"true", "yes", "y", "x", "1", "vrai", "oui", "wahr", "ja", "verdadero", "sí"}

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


def read_speakers(path: str | Path, warn: Callable[[str], None] | None = None) -> list[SpeakerRow]:
    """The rows of a list with the columns `audio` and `speaker`. `warn` is told of the others."""
    speakers, unread = [], set[str]()
    folder = str(Path(path).absolute().parent)
    for sheet in read_sheets(path, _SPEAKER_HEADINGS, ("speaker", "audio")):
        for row in sheet.rows:
            with _checked(row, "speaker", "audio"):
                speakers.append(_speaker_row(row, sheet, folder))
            unread.update(row.others)
    if unread and warn:
        warn(f"{path}: columns not read: {some(unread)}. Times go under start and end")
    return speakers


def read_names(path: str | Path) -> list[str]:
    """The names in a list's `speaker` column, each once."""
    names = []
    for sheet in read_sheets(path, _SPEAKER_HEADINGS, ("speaker",)):
        for row in sheet.rows:
            with _checked(row, "speaker"):
                names.append(plain_name(row.cells["speaker"]))
    return list(dict.fromkeys(names))


def read_voice_names(path: str | Path) -> list[tuple[str, str, str]] | None:
    """(voice id, name, where) of each filled-in row of `voices --csv`; None for a list of audio.

    A name that is still the row's suggestion counts only once `confirmed` is set.
    """
    own = {"voice": ("voice", "voice id"), "suggested": ("suggested",), "confirmed": ("confirmed",)}
    headings = _SPEAKER_HEADINGS | own
    sheets = read_sheets(path, headings, ("speaker",))
    if any("audio" in sheet.units or "voice" not in sheet.units for sheet in sheets):
        return None
    named = []
    for row in (row for sheet in sheets for row in sheet.rows if "speaker" in row.cells):
        confirmed = row.cells.get("confirmed", "").casefold() in _YES
        if row.cells["speaker"] == row.cells.get("suggested") and not confirmed:
            continue
        with _checked(row, "voice"):
            named.append((row.cells["voice"], _name_in_cell(row.cells["speaker"]), row.where))
    if not named:
        raise UserError(f"{path}: no voice has a new name; write them in the column name")
    return named


@contextmanager
def _checked(row: SheetRow, *required: str) -> Iterator[None]:
    """A `ValueError` raised in the block reaches the user with the file and the line."""
    try:
        row.check(*required)
        yield
    except ValueError as error:
        raise UserError(f"{row.where}: {error}") from None


def _speaker_row(row: SheetRow, sheet: Sheet, folder: str) -> SpeakerRow:
    start, end = _seconds(row, sheet, "start"), _seconds(row, sheet, "end")
    if start is not None and end is None and (length := _seconds(row, sheet, "length")):
        end = start + length
    if end is not None and end <= (start or 0):
        raise ValueError(f"the end, {row.cells['end']}, is not after the start")
    return SpeakerRow(
        audio=Path(typed_path(row.cells["audio"], folder)),
        speaker=plain_name(row.cells["speaker"]),
        gender=_choice(row, "gender", _GENDERS),
        band=_choice(row, "band", _BANDS),
        start=start,
        end=end,
        where=row.where,
    )


def _seconds(row: SheetRow, sheet: Sheet, column: str) -> float | None:
    if (text := row.cells.get(column)) is None:
        return None
    if sheet.delimiter == "," and _THOUSANDS.fullmatch(text):
        raise ValueError(f"the comma in {text!r} is ambiguous; write . or none")
    unit = "" if ":" in text or ":" in sheet.units[column] else sheet.units[column]
    if unit and unit not in SECONDS_PER_UNIT:
        raise ValueError(f"the {column} is in {unit!r}; write it in seconds, or as 1:10.5")
    return parse_seconds(text) * SECONDS_PER_UNIT.get(unit, 1)


def _choice(row: SheetRow, column: str, meanings: dict[str, str]) -> str | None:
    word = row.cells.get(column, "").lower()
    if word not in meanings and word not in _UNKNOWN:
        choices = " or ".join(dict.fromkeys(meanings.values()))
        raise ValueError(f"{row.cells[column]!r} is not a {column}; write {choices}, or nothing")
    return meanings.get(word)


class ListedPerson(NamedTuple):
    names: list[str]
    """The name, and then the aliases."""
    attributes: dict[str, str]
    """By `attribute_name`."""


def attribute_name(heading: str) -> str:
    """`Authority ID` is `authority_id`."""
    return "_".join(terms(heading))


def read_people(
    path: str | Path, refuse: Callable[[str, str], None]
) -> Iterator[tuple[str, ListedPerson]]:
    """Each person, after where their row is. `refuse` is told where a bad row is, and why."""
    for sheet in read_sheets(path, _PEOPLE_HEADINGS, ("name",)):
        given = {attribute_name(row.cells.get("gender", "")) for row in sheet.rows}
        # In Spanish, H and M stand for hombre and mujer.
        genders = _GENDERS | ({"m": "female"} if "h" in given and "f" not in given else {})
        for row in sheet.rows:
            try:
                row.check("name")
                if not terms(row.cells["name"]):
                    raise ValueError(f"{row.cells['name']!r} is no name")
            except ValueError as error:
                refuse(row.where, str(error))
                continue
            name = _full_name(row)
            attributes = {attribute_name(key): plain_name(text) for key, text in row.others.items()}
            attributes.pop("", None)
            if (gender := plain_name(row.cells.get("gender", "")).lower()) not in _UNKNOWN:
                attributes["gender"] = genders.get(attribute_name(gender), gender)
            aliases = names_in(row.cells.get("aliases", ""))
            yield row.where, ListedPerson([name, *aliases], attributes)


def _full_name(row: SheetRow) -> str:
    """The column `name` may hold the whole name, or either part beside the other's column."""
    name = row.cells["name"]
    first, last = (row.cells.get(column, "") for column in ("first name", "last name"))
    first, last = (part * (not set(terms(part)) <= set(terms(name))) for part in (first, last))
    return plain_name(f"{first} {name} {last}")


def names_in(cell: str) -> list[str]:
    """The names in one cell. A comma parts them too, except in `Durand, Anne`."""
    names: list[str] = []
    for part in re.split(r"[;|/\n&]|\s(?:and|with|et|avec|und|mit|\+)\s", cell):
        pieces = part.split(",")
        inverted = len(pieces) == 2 and all(len(piece.split()) == 1 for piece in pieces)
        names += [part] if inverted else pieces
    return [name for name in map(plain_name, names) if name.lower() not in _UNKNOWN]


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


def _name_in_cell(text: str) -> str:
    """A name without the apostrophe that `_cell` put before it."""
    return plain_name(text[1:] if text == _cell(text[1:]) else text)
