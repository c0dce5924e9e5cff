"""A show's turns as a file, for `diarize` and `export` alike."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import cast

import numpy as np

from spkarchive.archive.files import read_bytes, write_bytes
from spkarchive.errors import UserError
from spkarchive.features.frames import FRAME_RATE
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.audacity import begins_as_labels
from spkarchive.formats.ids import output_path
from spkarchive.formats.rows import Row
from spkarchive.formats.uem import format_uem
from spkarchive.formats.writers import format_show, suffix_of
from spkarchive.models.classes import GENDERS
from spkarchive.reports.wording import printable
from spkarchive.settings.output import Labels, OutputOptions, TurnFormat
from spkarchive.turns import Turn

_OUR_LABELS = re.compile(r"(.*_)?S\d+|v\d+|music")
_OUR_WORDS = {b"v", b"speakers", b"true", b"false", b"gender", b"female", b"male"}
_WORD = re.compile(rb"[A-Za-z\xc0-\xff][\w\x80-\xff]*")


def speaker_label(number: int) -> str:
    return f"S{number + 1:02d}"


def labelled_turns(turns: np.ndarray, seconds: float) -> list[Turn]:
    """From (start frame, end frame, speaker) to seconds that stay inside the show."""
    return [
        Turn(start / FRAME_RATE, min(end / FRAME_RATE, seconds), speaker_label(speaker))
        for start, end, speaker in turns.tolist()
    ]


def show_rows(
    show_id: str, location: str, seconds: float, turns: np.ndarray, genders: np.ndarray
) -> list[Row]:
    """`turns` and `genders` are as in `Diarization`."""
    path = printable(location)
    return [
        Row(show_id, path, *turn, gender=GENDERS[gender])
        for turn, gender in zip(labelled_turns(turns, seconds), genders[turns[:, 2]], strict=True)
    ]


def write_show(
    options: OutputOptions,
    show_id: str,
    audio: str,
    seconds: float,
    rows: list[Row],
    labels: Labels = "speaker",
) -> None:
    format = cast(TurnFormat, options.format)
    location = _location(options.output, show_id, suffix_of(format))
    texts = {location: format_show(show_id, seconds, rows, format, labels, options.gender)}
    if options.uem:
        texts[_location(options.output, show_id, ".uem")] = format_uem(show_id, seconds)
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
    if "://" in folder:
        return f"{folder.rstrip('/')}/{show_id}{suffix}"
    return str(output_path(folder, show_id, suffix))
