"""One show's turns as the text of a file, in any export format."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import zip_longest
from typing import Literal, NamedTuple

from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.people import SUGGESTED
from spkarchive.core.turns import Turn
from spkarchive.formats.annotations import format_labels
from spkarchive.formats.nist import format_etf, format_mdtm, format_rttm, format_score
from spkarchive.formats.spreadsheets import csv_text
from spkarchive.wording import clock

TurnFormat = Literal["rttm", "mdtm", "etf", "csv", "vtt", "srt", "audacity", "textgrid"]
LabelKind = Literal["speaker", "voice", "name"]
FOR_READING = ("vtt", "srt", "audacity", "textgrid")
"""The formats that have a label and nothing else, so a suggested name is marked in the label."""

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

# SRT has no escapes. An invisible word joiner breaks up what players would take for a tag, an
# entity, a style code, a cue's times or a cue's number.
_SRT_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|-(?=->)|^(?=[+-]?\d)")


class Row(NamedTuple):
    """One turn. What is not known is None."""

    show: str
    path: str
    """Where the show's audio was last seen."""
    start: float
    end: float
    speaker: str
    voice: str | None = None
    name: str | None = None
    confidence: float | None = None
    """That the name is right."""
    confirmed: bool = False
    """Whether a person gave or confirmed the name."""
    gender: str | None = None
    """A guess, `female` or `male`, unless a list declares it. It is written only when asked for."""


def format_csv(rows: Iterable[Row], gender: bool) -> str:
    columns = Row._fields if gender else Row._fields[:-1]
    return csv_text(columns, (_cells(row)[: len(columns)] for row in rows))


def _cells(row: Row) -> list[object]:
    figures = {
        "start": f"{row.start:.3f}",
        "end": f"{row.end:.3f}",
        "confidence": format_score(row.confidence, ""),
    }
    return list((row._asdict() | figures).values())


def suffix_of(format: TurnFormat) -> str:
    return {"audacity": ".txt", "textgrid": ".TextGrid"}.get(format, f".{format}")


def format_show(
    show_id: str,
    seconds: float,
    rows: Iterable[Row],
    format: TurnFormat,
    labels: LabelKind = "speaker",
    gender: bool = False,
) -> str:
    """Rows that have no such label are left out, as are those under a millisecond."""
    kept = [
        row._replace(start=start, end=end)
        for row in sorted(rows, key=lambda row: row.start)
        if getattr(row, labels) and (start := round(row.start, 3)) < (end := round(row.end, 3))
    ]
    if format == "csv":
        return format_csv(kept, gender)
    if format in FOR_READING:
        kept = [with_doubt(row) for row in kept]
    show = _annotation(kept, labels, gender)
    match format:
        case "rttm":
            return format_rttm(show_id, show.turns, show.scores, show.genders)
        case "mdtm":
            return format_mdtm(show_id, show)
        case "etf":
            return format_etf(show_id, show)
        case "vtt":
            return format_vtt(show.turns)
        case "srt":
            return format_srt(show.turns)
        case "audacity":
            return format_labels(show.turns)
        case "textgrid":
            return format_textgrid(show.turns, max(round(seconds, 3), 0.001))


def with_doubt(row: Row) -> Row:
    is_suggestion = row.name and row.confidence is not None and not row.confirmed
    return row._replace(name=f"{row.name}{SUGGESTED}") if is_suggestion else row


def _annotation(rows: list[Row], labels: LabelKind, gender: bool) -> Annotation:
    show = Annotation()
    for row in rows:
        turn = Turn(row.start, row.end, _BREAKS.sub(" ", getattr(row, labels)).strip() or "_")
        show.turns.append(turn)
        if labels == "name" and (row.confirmed or row.confidence is not None):
            show.scores[turn] = 1.0 if row.confidence is None else row.confidence
        if gender and row.gender:
            show.genders.setdefault(turn.speaker, row.gender)
    return show


def format_vtt(turns: Iterable[Turn], words: Iterable[str] = ()) -> str:
    """`words` are what is said in each turn, if that is known."""
    cues = []
    for (start, end, speaker), said in zip_longest(turns, words):
        voice = f"<v {escape(speaker, quote=False)}>" if speaker else ""
        text = escape(_caption(speaker, said), quote=False)
        cues.append(f"\n{_clock(start, '.')} --> {_clock(end, '.')}\n{voice}{text}\n")
    return "WEBVTT\n" + "".join(cues)


def format_srt(turns: Iterable[Turn], words: Iterable[str] = ()) -> str:
    cues = []
    for number, ((start, end, speaker), said) in enumerate(zip_longest(turns, words), 1):
        text = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", _caption(speaker, said))
        cues.append(f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text}\n\n")
    return "".join(cues)


def _caption(speaker: str, said: str | None) -> str:
    return ": ".join(filter(None, (speaker, said)))


def _clock(time: float, point: str) -> str:
    return clock(time, 3).zfill(len("00:00:00.000")).replace(".", point)


def format_textgrid(turns: Iterable[Turn], seconds: float) -> str:
    """`turns` are in order, and end within `seconds`."""
    tiers: dict[str, list[Turn]] = {}
    for turn in turns:
        tiers.setdefault(turn.speaker.removesuffix(SUGGESTED), []).append(turn)
    tiers = tiers or {"speakers": []}  # Praat wants one tier at least.
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [*_extent(0, seconds, 0), "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (speaker, own) in enumerate(tiers.items(), 1):
        intervals = list(_tiled(own, seconds))
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(speaker)}",
            *_extent(0, seconds, 8),
            f"        intervals: size = {len(intervals)}",
        ]
        for number, (start, end, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{number}]:", *_extent(start, end, 12)]
            lines.append(f"            text = {_quoted(text)}")
    return "\n".join(lines) + "\n"


def _tiled(turns: list[Turn], seconds: float) -> Iterator[Turn]:
    """A tier's intervals have no gaps and no overlap."""
    reached = 0.0
    for start, end, speaker in turns:
        if reached < start:
            yield Turn(reached, start, "")
        if reached < end:
            yield Turn(max(reached, start), end, speaker)
            reached = end
    if reached < seconds:
        yield Turn(reached, seconds, "")


def _extent(start: float, end: float, indent: int) -> list[str]:
    return [f"{'':{indent}}xmin = {start:.3f}", f"{'':{indent}}xmax = {end:.3f}"]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
