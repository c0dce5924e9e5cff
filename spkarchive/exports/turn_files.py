"""How turns are written to files."""

from typing import Self, cast

import numpy as np
from pydantic import model_validator

from spkarchive.core.models.classes import GENDERS
from spkarchive.core.turns import Turns, labelled_turns
from spkarchive.core.words import Words
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.exports.subtitles import format_said
from spkarchive.formats.nist import format_uem
from spkarchive.formats.paths import flat_id
from spkarchive.formats.writers import (
    FOR_READING,
    LabelKind,
    Row,
    TurnFormat,
    format_show,
    suffix_of,
)
from spkarchive.settings import Settings
from spkarchive.wording import printable


class OutputOptions(Settings):
    format: str
    """Each job says which formats it can write."""
    gender: bool = False
    """Add each speaker's gender, which is a guess unless a list of people declares it."""
    uem: bool = False
    """Write each show's length beside it, as a UEM file."""
    overwrite: bool = False
    """Replace any file that is in the way. By default only unchanged earlier results are."""

    @model_validator(mode="after")
    def _format_has_room(self) -> Self:
        if self.gender and self.format in (*FOR_READING, "txt"):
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


def write_turns(
    options: OutputOptions,
    folder: OutputFolder,
    show_id: str,
    seconds: float,
    rows: list[Row],
    labels: LabelKind = "speaker",
    words: Words | None = None,
) -> None:
    """Write one show's file, and its UEM if that is asked for. May raise `SomeonesWork`."""
    format = cast(TurnFormat, options.format)
    inner_id = flat_id(show_id) if options.uem else show_id
    if words is None:
        text = format_show(inner_id, seconds, rows, format, labels, options.gender)
    else:
        text = format_said(rows, words, format, labels)
    texts = {suffix_of(format): text}
    if options.uem:
        texts[".uem"] = format_uem(inner_id, seconds)
    folder.write(show_id, {suffix: text.encode() for suffix, text in texts.items()})
