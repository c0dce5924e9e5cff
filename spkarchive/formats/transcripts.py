"""Reads timed words from SRT, WebVTT, CTM and the JSON of Whisper, WhisperX and whisper.cpp."""

import html
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.words import Words
from spkarchive.errors import UserError
from spkarchive.formats.text import parse_seconds, parse_span, read_text, reading_lines

SUFFIXES = (".json", ".ctm", ".vtt", ".srt")
"""The most exact first: Whisper writes several forms of one transcript."""
MAX_BYTES = 2**27
"""Some 300 hours of CTM, or 100 of JSON with the time of each word."""
MAX_SECONDS = 1e7
"""Frames up to here fit in 32 bits."""
ROLL_SECONDS = 0.05
"""A shorter cue only moves the line before it up."""

_COMMENTS = (";;", "#")
_CHANNEL_NUMBERS = {"A": "1", "B": "2"}
_AFTER_UNSPACED_SENTENCE = re.compile(r"(?<=[\u3002\uff01\uff1f])(?=\w)")
_TIMING = re.compile(r"(\d[\d:.,]*)\s*-->\s*(\d[\d:.,]*)(?:\s.*)?")
_BROKEN_TIMING = re.compile(r"\d+:\d\d[\d:.,]*\s*[-\u2013\u2014]*(?:>|→)|.*-->\s*\d+:\d")
_SRT_TAGS = re.compile(r"</?(?:[ibu]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}", re.I)
_VTT_TAGS = re.compile(r"<[^<>]*>")
_SPEAKER_TAG = re.compile(r"^\[SPEAKER_\d+\]:")  # WhisperX's
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class _Cue(NamedTuple):
    start: float
    end: float
    text: str
    words: Sequence["_Cue"] = ()
    """The same text in pieces, if the file has them. The times of some may be NaN."""


def ids_in(path: Path, own_id: str) -> list[str]:
    """The keys of `read_transcripts`, found without reading more than it takes."""
    if _suffix(path) != ".ctm":
        return [own_id]
    with reading_lines(path) as lines:
        ids = (line.split(None, 1)[0] for line in lines if not line.startswith(_COMMENTS))
        return list(dict.fromkeys(ids)) or [own_id]


def _suffix(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than {MAX_BYTES >> 20} MB; split it by show")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path}: a transcript is one of {', '.join(SUFFIXES)}")
    return path.suffix.lower()


def read_transcripts(
    path: Path, own_id: str, channels: Mapping[str, int | None] = {}
) -> dict[str, Words]:
    """By show id. Only CTM names its shows; any other file is of the show `own_id`.

    Of a CTM file with several channels of a show, that in `channels` is taken, or else all.
    """
    if (suffix := _suffix(path)) == ".ctm":
        shows = _read_ctm(path, channels) or {own_id: []}
    else:
        shows = {own_id: _read_json(path) if suffix == ".json" else _read_subtitles(path)}
    if any(cue.end > MAX_SECONDS for cues in shows.values() for cue in cues):
        raise UserError(f"{path}: it has a time beyond {MAX_SECONDS:,.0f} seconds")
    return {show: _timed_words(cues) for show, cues in shows.items()}


def _timed_words(cues: Iterable[_Cue]) -> Words:
    """Time is taken to pass evenly over the letters between any two known times."""
    text: list[str] = []
    times: list[float] = []
    positions, reached = [], 0  # In letters, from the first cue on.
    for cue in sorted(cues, key=lambda cue: cue.start):
        words = _words_in(cue.text)
        if not (size := sum(map(len, words))):
            continue
        pieces = [(sum(map(len, _words_in(piece.text))), piece) for piece in cue.words]
        pieces = [(letters, piece) for letters, piece in pieces if letters] or [(size, cue)]
        # The text may have been corrected since the pieces were timed.
        scale, position = size / sum(letters for letters, _ in pieces), float(reached)
        first = len(times)
        for letters, piece in pieces:
            positions += [position, position + scale * (letters - 1e-3)]
            times += [piece.start, piece.end]
            position += scale * letters
        for index, time in ((first, cue.start), (-1, cue.end)):
            times[index] = time if np.isnan(times[index]) else times[index]
        text += words
        reached += size
    if not text:
        return Words.joined([])
    known = ~np.isnan(times)
    curve = np.array(positions)[known], FRAME_RATE * np.array(times)[known]
    sizes = np.fromiter(map(len, text), int)
    ends = np.cumsum(sizes)
    start = np.interp(ends - sizes + 1e-6, *curve).round().astype(np.int32)
    end = np.interp(ends - 1e-3, *curve).round().astype(np.int32)
    return Words(text, start, np.maximum(end, start + 1))


def _words_in(text: str) -> list[str]:
    """In a script without spaces, a sentence stands for a word, and so has times of its own."""
    text = _AFTER_UNSPACED_SENTENCE.sub(" ", _CONTROLS.sub(" ", text))
    return unicodedata.normalize("NFC", text).split()


def _read_ctm(path: Path, channels: Mapping[str, int | None]) -> dict[str, list[_Cue]]:
    shows: dict[str, dict[str, list[_Cue]]] = defaultdict(lambda: defaultdict(list))
    with reading_lines(path) as lines:
        for line in lines:
            if line.startswith(_COMMENTS):
                continue
            if len(fields := line.split()) < 5:
                raise ValueError("a CTM line has a show, a channel, a start, a length and a word")
            show, channel, start, length, word = fields[:5]
            cues = shows[show][_CHANNEL_NUMBERS.get(channel, channel)]
            if not (word.startswith("<") and word.endswith(">")):  # <eps>, <unk>, <ALT_BEGIN>
                seconds = parse_seconds(start)
                cues.append(_Cue(seconds, seconds + parse_seconds(length), word))
    return {
        show: own.get(str(channels.get(show))) or [cue for cues in own.values() for cue in cues]
        for show, own in shows.items()
    }


def _read_subtitles(path: Path) -> list[_Cue]:
    lines = [line.lstrip("\ufeff").strip() for line in read_text(path).split("\n")]
    is_vtt = next(filter(None, lines), "").startswith("WEBVTT") or path.suffix.lower() == ".vtt"
    spans = {}
    for number, line in enumerate(lines):
        try:
            if timing := _TIMING.fullmatch(line):
                spans[number] = parse_span(timing[1], timing[2])
            elif _BROKEN_TIMING.match(line):
                raise ValueError("write a cue's times as 00:01:10,500 --> 00:01:12,000")
        except ValueError as error:
            raise UserError(f"{path}, line {number + 1}: {error}") from None
    if not spans and any(lines) and not next(filter(None, lines)).startswith("WEBVTT"):
        raise UserError(f"{path}: no cue has times such as 00:01:10,500 --> 00:01:12,000")
    cues: list[_Cue] = []
    above: list[str] = []
    for first, last in zip(spans, [*list(spans)[1:], None], strict=False):
        shown = _cue_lines(lines[first + 1 : last], is_vtt, is_last=last is None)
        start, end = spans[first]
        underlined = any("<u>" in line for line in lines[max(0, first - 4) : last])
        # Captions that roll up repeat the last line of the cue before.
        repeats = cues and start <= cues[-1].end and shown[:1] == above[-1:] and not underlined
        rolls = repeats and (end - start < ROLL_SECONDS or (shown[1:] and shown != above))
        text, above = " ".join(shown[1:] if rolls else shown), shown
        # To highlight word after word, Whisper repeats a cue with the underline moved on.
        if underlined and cues and cues[-1].text == text and start <= cues[-1].end:
            start = cues.pop().start
        cues.append(_Cue(start, end, text))
    return cues


def _cue_lines(lines: list[str], is_vtt: bool, is_last: bool) -> list[str]:
    """`lines` run up to the next cue's times, so they may end with that cue's number."""
    if not is_last and lines and lines[-1].isdigit():
        lines = lines[:-1]
    text = "\n".join(lines)
    if is_vtt:  # After an empty line come notes, styles and the next cue's id.
        text = html.unescape(_VTT_TAGS.sub("", text.strip("\n").partition("\n\n")[0]))
    else:
        text = _SRT_TAGS.sub("", text)
    shown = _SPEAKER_TAG.sub("", text.strip()).split("\n")
    return [" ".join(words) for words in map(str.split, shown) if words]


def _read_json(path: Path) -> list[_Cue]:
    try:
        return list(_segments(json.loads(read_text(path), strict=False)))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise UserError(
            f"{path}: not a transcript: it needs segments, each with a start, an end and a text"
        ) from None
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def _segments(document: Any) -> Iterator[_Cue]:
    if "transcription" in document:  # whisper.cpp, in milliseconds
        for segment in document["transcription"]:
            edges = (str(segment["offsets"][edge] / 1000) for edge in ("from", "to"))
            yield _Cue(*parse_span(*edges), segment["text"].strip())
        return
    for segment in document if isinstance(document, list) else document["segments"]:
        words = [
            _Cue(_time(word.get("start")), _time(word.get("end")), str(word.get("word") or ""))
            for word in segment.get("words") or ()
        ]
        start, end = (parse_seconds(str(segment[edge])) for edge in ("start", "end"))
        text = segment["text"] if "text" in segment or not words else _joined(words)
        if any(word.end > MAX_SECONDS or word.start > MAX_SECONDS for word in words):
            raise ValueError(f"it has a time beyond {MAX_SECONDS:,.0f} seconds")
        yield _Cue(start, max(start, end), text.strip(), words)


def _joined(words: Iterable[_Cue]) -> str:
    return " ".join(word.text for word in words)


def _time(value: object) -> float:
    """WhisperX gives no time to what it cannot align, such as numerals."""
    return np.nan if value is None or value != value else parse_seconds(str(value))
