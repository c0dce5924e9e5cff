"""How turns are written to files."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Self, cast

import numpy as np
from pydantic import model_validator

from spkarchive.core.models.classes import GENDERS
from spkarchive.core.turns import Turns, labelled_turns
from spkarchive.errors import UserError
from spkarchive.formats.annotations import begins_as_labels, read_hypotheses
from spkarchive.formats.nist import format_uem
from spkarchive.formats.paths import output_path
from spkarchive.formats.writers import LabelKind, Row, TurnFormat, format_show, suffix_of
from spkarchive.locations import is_url
from spkarchive.settings import Settings
from spkarchive.storage.files import read_bytes, write_bytes
from spkarchive.wording import printable

_OUR_LABELS = re.compile(r"(.*_)?S\d+|v\d+|music")
_OUR_WORDS = {b"v", b"speakers", b"true", b"false", b"gender", b"female", b"male"}
_WORD = re.compile(rb"[A-Za-z\xc0-\xff][\w\x80-\xff]*")


class OutputOptions(Settings):
    format: str
    """Each job says which formats it can write."""
    gender: bool = False
    """Add each speaker's guessed gender."""
    uem: bool = False
    """Write each show's length beside it, as a UEM file."""

    @model_validator(mode="after")
    def _format_has_room(self) -> Self:
        if self.gender and self.format in ("vtt", "srt", "audacity", "textgrid"):
            raise ValueError(f"{self.format} has no place for gender: choose csv, rttm or mdtm")
        if self.uem and self.format == "zarr":
            raise ValueError("a Zarr export holds each show's length, and takes no uem")
        return self


def show_rows(
    show_id: str, location: str, seconds: float, turns: Turns, genders: np.ndarray
) -> list[Row]:
    """`turns` and `genders` are as in `Diarization`."""
    path = printable(location)
    return [
        Row(show_id, path, *turn, gender=GENDERS[gender])
        for turn, gender in zip(labelled_turns(turns, seconds), genders[turns.speaker], strict=True)
    ]


def write_show(
    options: OutputOptions,
    folder: str,
    show_id: str,
    audio: str,
    seconds: float,
    rows: list[Row],
    labels: LabelKind = "speaker",
) -> None:
    format = cast(TurnFormat, options.format)
    location = _location(folder, show_id, suffix_of(format))
    texts = {location: format_show(show_id, seconds, rows, format, labels, options.gender)}
    if options.uem:
        texts[_location(folder, show_id, ".uem")] = format_uem(show_id, seconds)
    # Other things are called .txt too, such as a show's transcript.
    if format == "audacity" and (old := read_bytes(location)) and not begins_as_labels(old):
        raise UserError(f"{location} is not a label track, so it is kept: choose another folder")
    for location, text in texts.items():
        file = Path(location)
        if _lies_beside(file, Path(audio)) and _is_someones_work(file, text, f"{show_id} {audio}"):
            raise UserError(
                f"{location} looks like a reference or a transcript, so it is kept: "
                "choose another folder"
            )
    for location, text in texts.items():
        write_bytes(location, text.encode(), durable=False)


def _lies_beside(file: Path, audio: Path) -> bool:
    return file.is_file() and file.parent.resolve() == audio.parent.resolve()


def _is_someones_work(file: Path, replacement: str, show: str) -> bool:
    """Whether it holds what is no earlier result: labels, subtitles or regions to score.

    `show` has the words of its id and path, which a table without turns lacks.
    """
    if file.suffix in (".rttm", ".mdtm", ".etf", ".txt"):
        found = {turn.speaker for show in read_hypotheses(file).values() for turn in show.turns}
        return not all(map(_OUR_LABELS.fullmatch, found))
    old, new = (
        text.removeprefix(BOM_UTF8) for text in (read_bytes(str(file)) or b"", replacement.encode())
    )
    if file.suffix == ".uem":
        return old != new
    if file.suffix == ".csv" and not old.startswith(b"show,path,"):
        return True
    lost = set(_WORD.findall(old)) - set(_WORD.findall(new + os.fsencode(show))) - _OUR_WORDS
    return not all(_OUR_LABELS.fullmatch(word.decode("latin-1")) for word in lost)


def _location(folder: str, show_id: str, suffix: str) -> str:
    if is_url(folder):
        return f"{folder.rstrip('/')}/{show_id}{suffix}"
    return str(output_path(folder, show_id, suffix))
