"""Subtitles and plain text that say who said what."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.turns import Turn
from spkarchive.core.words import NO_TURN, Words, turn_of_words
from spkarchive.formats.writers import LabelKind, Row, format_srt, format_vtt, with_doubt
from spkarchive.wording import clock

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
