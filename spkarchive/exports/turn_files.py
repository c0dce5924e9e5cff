"""Writes a show's turns to a file, with the words that are said in them if the format has room."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Self, cast

import numpy as np
from pydantic import model_validator

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.turns import Turn, Turns, labelled_turns
from spkarchive.core.words import NO_TURN, Words, turn_of_words
from spkarchive.errors import UserError
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.formats.nist import format_uem
from spkarchive.formats.paths import flat_id
from spkarchive.formats.writers import (
    FOR_READING,
    LabelKind,
    Row,
    TurnFormat,
    format_show,
    format_srt,
    format_vtt,
    suffix_of,
    with_doubt,
)
from spkarchive.settings import Settings
from spkarchive.wording import clock, printable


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


def require_distinct_ids(options: OutputOptions, show_ids: Iterable[str]) -> None:
    """A scorer would take two shows with the same id inside their files for one."""
    first: dict[str, str] = {}
    for show_id in show_ids if options.uem else ():
        if (other := first.setdefault(flat_id(show_id), show_id)) != show_id:
            raise UserError(
                f"with --uem, the shows {other} and {show_id} would both have the id "
                f"{flat_id(show_id)}: leave out --uem, or one of them"
            )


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
    uem = format_uem(inner_id, seconds)
    if options.uem:
        texts[".uem"] = uem
    folder.write(show_id, {suffix: text.encode() for suffix, text in texts.items()})
    if not options.uem and format in ("rttm", "mdtm", "etf"):
        # A scorer would read these turns with an earlier UEM, whose id or length may differ.
        folder.discard(f"{show_id}.uem", unless=uem.encode())


WITH_WORDS = ("vtt", "srt", "txt")
WORDS_PER_CUE = 14
"""About two lines."""


def format_said(rows: Sequence[Row], words: Words, format: str, labels: LabelKind) -> str:
    """Speech that lacks the label asked for keeps its words, under its voice or speaker.

    Words in no turn have no label.
    """
    fallbacks = ("name", "voice", "speaker")
    kinds = fallbacks[fallbacks.index(labels) :]
    names = [
        next(filter(None, (getattr(row, k) for k in kinds)), "") for row in map(with_doubt, rows)
    ]
    spans = np.round(np.reshape([(row.start, row.end) for row in rows], (-1, 2)) * FRAME_RATE)
    owners = turn_of_words(np.c_[words.start, words.end], spans.astype(int))
    turns, texts, first = [], [], 0
    for owner, run in groupby(owners.tolist()):
        said = words[first : (first := first + len(list(run)))]
        for part in [slice(None)] if format == "txt" else said.sentences(WORDS_PER_CUE):
            cue = said[part]
            start, end = int(cue.start.min()) / FRAME_RATE, int(cue.end.max()) / FRAME_RATE
            turns.append(Turn(start, end, "" if owner == NO_TURN else names[owner]))
            texts.append(" ".join(cue.text))
    if format != "txt":
        return (format_vtt if format == "vtt" else format_srt)(turns, texts)
    return "".join(
        f"[{clock(start)}] {who}{': ' * bool(who)}{text}\n\n"
        for (start, _, who), text in zip(turns, texts, strict=True)
    )
