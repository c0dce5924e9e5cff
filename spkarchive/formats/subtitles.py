"""WebVTT and SRT: one cue for each turn, which shows its speaker."""

import re
from collections.abc import Iterable
from html import escape

from spkarchive.reports.wording import clock
from spkarchive.turns import Turn

# SRT has no escapes. An invisible word joiner breaks up what players would take for a tag, an
# entity, a style code, a cue's times or a cue's number.
_SRT_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|-(?=->)|^(?=[+-]?\d)")


def format_vtt(turns: Iterable[Turn]) -> str:
    cues = []
    for start, end, speaker in turns:
        text = escape(speaker, quote=False)
        cues.append(f"\n{_clock(start, '.')} --> {_clock(end, '.')}\n<v {text}>{text}\n")
    return "WEBVTT\n" + "".join(cues)


def format_srt(turns: Iterable[Turn]) -> str:
    cues = []
    for number, (start, end, speaker) in enumerate(turns, 1):
        text = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", speaker)
        cues.append(f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text}\n\n")
    return "".join(cues)


def _clock(time: float, point: str) -> str:
    return clock(time, 3).zfill(len("00:00:00.000")).replace(".", point)
