"""RTTM, MDTM, ETF and UEM: fields between white space, and comments after `;;`.

RTTM  `SPEAKER show channel start duration <NA> <NA> speaker confidence lookahead`
MDTM  `show channel start duration speaker confidence subtype name`
ETF   `show channel start duration spk subtype name [score [decision]]`
UEM   `show channel start end`
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from spkarchive.core.metrics.annotation import Annotation, Region
from spkarchive.core.people import plain_name
from spkarchive.core.turns import Turn
from spkarchive.formats.paths import clean_id
from spkarchive.formats.text import parse_seconds, parse_span

GENDER_OF_SUBTYPE = {age + sex: sex for age in ("", "adult_") for sex in ("female", "male")}

as_show = lru_cache(maxsize=16)(clean_id)
"""A show's id as the archive would give it. Line after line has the same."""

_RECORDS = {
    *("SPEAKER", "SPKR-INFO", "NOSCORE", "NON-LEX", "LEXEME"),
    *("A/P", "CB", "EDIT", "FILLER", "IP", "NON-SPEECH", "NO_RT_METADATA", "SEGMENT", "SU"),
}
_NOISE_REACH = 0.5
"""Seconds by which md-eval widens a NON-LEX record, short of a word or a turn's boundary."""

_OTHER_TYPES = ("edit", "filler", "ip", "su", "non-speech", "non-lex")

_DECISIONS = {"true": True, "t": True, "false": False, "f": False}


@lru_cache(maxsize=4096)
def as_field(label: str) -> str:
    """A label as these formats hold it. Labels are compared in this form."""
    field = plain_name(label).replace(" ", "_")
    return f"_{field}" if field.startswith(";;") or field in ("", "<NA>") else field


def _fields_by_line(lines: Iterable[str]) -> Iterator[list[str]]:
    for line in lines:
        if line[0] not in ";#":
            yield (re.split(r"\s;;", line)[0] if ";;" in line else line).split()


def parse_region(start: str, duration: str) -> Region:
    seconds = parse_seconds(start)
    return seconds, round((seconds + parse_seconds(duration)) * 1e6) / 1e6


def add_turn(
    show: Annotation,
    start: str,
    duration: str,
    speaker: str,
    score: str,
    subtype: str = "",
    accepted: bool = True,
) -> None:
    """Parse a line's fields into `show`."""
    turn = Turn(*parse_region(start, duration), as_field(speaker))
    (show.turns if accepted else show.denials).append(turn)
    if score.upper() not in ("<NA>", "-", "NA", "NAN"):
        show.scores[turn] = _parse_score(score)
    if gender := GENDER_OF_SUBTYPE.get(subtype.lower()):
        show.genders[turn.speaker] = gender


def _parse_score(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(score := float(text.replace(",", "."))):
            return score
    raise ValueError(f"{text!r} stands where a score should; write _ for a space in a name")


def format_score(score: float | None, absent: str) -> str:
    return absent if score is None else f"{score:.6g}"


def line_start(show_id: str, turn: Turn) -> str:
    """Show, channel, start and duration; rounded so that turns which touch still touch."""
    start, end = round(turn.start, 3), round(turn.end, 3)
    return f"{as_show(show_id)} 1 {start:.3f} {end - start:.3f}"


def format_rttm(
    show_id: str,
    turns: Iterable[Turn],
    scores: Mapping[Turn, float] = {},
    genders: Mapping[str, str] = {},
) -> str:
    lines = [
        f"SPKR-INFO {as_show(show_id)} 1 <NA> <NA> <NA> adult_{gender} {as_field(speaker)} <NA>"
        for speaker, gender in genders.items()
    ]
    lines += (
        f"SPEAKER {line_start(show_id, turn)} <NA> <NA> {as_field(turn.speaker)} "
        + format_score(scores.get(turn), "<NA>")
        for turn in turns
    )
    return "".join(f"{line} <NA>\n" for line in lines)


def parse_rttm(lines: Iterable[str]) -> dict[str, Annotation]:
    shows: dict[str, Annotation] = defaultdict(Annotation)
    words: dict[str, list[Region]] = defaultdict(list)
    for fields in _fields_by_line(lines):
        kind = fields[0].upper()
        if kind not in _RECORDS:
            raise ValueError(f"{fields[0]!r} is not a type of RTTM record, such as SPEAKER")
        if not 9 <= len(fields) <= 10:
            raise ValueError(
                f"{len(fields)} fields where RTTM has 9 or 10; write _ for a space in a name"
            )
        show_id = as_show(fields[1])
        show = shows[show_id]
        if kind == "SPEAKER":
            if fields[7] == "<NA>":
                raise ValueError("the speaker, which is the eighth field, is missing")
            add_turn(show, fields[3], fields[4], fields[7], fields[8])
        elif kind == "SPKR-INFO" and (gender := GENDER_OF_SUBTYPE.get(fields[6].lower())):
            show.genders[as_field(fields[7])] = gender
        elif kind == "NOSCORE":
            show.gaps.append(parse_region(fields[3], fields[4]))
        elif kind in ("NON-LEX", "LEXEME") and fields[4].upper() != "<NA>":
            # A star marks a time that was estimated.
            start, end = parse_region(fields[3].rstrip("*"), fields[4].rstrip("*"))
            if start < end:
                (show.noises if kind == "NON-LEX" else words[show_id]).append((start, end))
    for show_id, show in shows.items():
        if show.noises:
            show.noises = _widened(show.noises, words[show_id], show.turns)
    return dict(shows)


def _widened(noises: list[Region], words: list[Region], turns: list[Turn]) -> list[Region]:
    word_starts, word_ends = sorted(word[0] for word in words), sorted(word[1] for word in words)
    stops = sorted([*word_starts, *word_ends, *(time for turn in turns for time in turn[:2])])

    def in_word(time: float) -> bool:
        return bisect_left(word_starts, time) > bisect_right(word_ends, time)

    widened = []
    for start, end in noises:
        before, after = bisect_right(stops, start), bisect_left(stops, end)
        widened.append(
            (
                start
                if in_word(start)
                else max([start - _NOISE_REACH, *stops[before - 1 : before]]),
                end if in_word(end) else min([end + _NOISE_REACH, *stops[after : after + 1]]),
            )
        )
    return widened


def format_mdtm(show_id: str, show: Annotation) -> str:
    return "".join(
        f"{line_start(show_id, turn)} speaker {format_score(show.scores.get(turn), 'NA')} "
        f"{f'adult_{gender}' if (gender := show.genders.get(turn.speaker)) else 'unknown'} "
        f"{as_field(turn.speaker)}\n"
        for turn in show.turns
    )


def parse_mdtm(lines: Iterable[str]) -> dict[str, Annotation]:
    shows: dict[str, Annotation] = defaultdict(Annotation)
    for fields in _fields_by_line(lines):
        if len(fields) > 4 and fields[4].lower() in _OTHER_TYPES:
            continue
        if len(fields) != 8:
            raise ValueError(
                f"{len(fields)} fields where MDTM has 8; write _ for a space in a name"
            )
        show_id, _, start, duration, kind, score, subtype, name = fields
        if kind.lower() != "speaker":
            raise ValueError(f"{kind!r} is not a type of MDTM record, such as speaker")
        add_turn(shows[as_show(show_id)], start, duration, name, score, subtype)
    return dict(shows)


def format_etf(show_id: str, show: Annotation) -> str:
    return "".join(
        f"{line_start(show_id, turn)} spk {show.genders.get(turn.speaker, '-')} "
        f"{as_field(turn.speaker)} {format_score(show.scores.get(turn), '-')} {decision}\n"
        for turns, decision in ((show.turns, "true"), (show.denials, "false"))
        for turn in turns
    )


def parse_etf(lines: Iterable[str]) -> dict[str, Annotation]:
    shows: dict[str, Annotation] = defaultdict(Annotation)
    for fields in _fields_by_line(lines):
        if not 7 <= len(fields) <= 9:
            raise ValueError(
                f"{len(fields)} fields where ETF has 7 to 9; write _ for a space in a name"
            )
        fields += ["-", "true"][len(fields) - 7 :]
        show_id, _, start, duration, kind, subtype, name, score, decision = fields
        if kind.lower() not in ("spk", "sc"):
            raise ValueError(f"{kind!r} is not a type of ETF record, such as spk")
        if decision.lower() not in _DECISIONS:
            raise ValueError(f"{decision!r} stands where true or false should")
        show = shows[as_show(show_id)]
        if kind.lower() == "spk":  # The others are sound classes, such as music.
            add_turn(show, start, duration, name, score, subtype, _DECISIONS[decision.lower()])
    return dict(shows)


def format_uem(show_id: str, seconds: float) -> str:
    return f"{as_show(show_id)} 1 0.000 {seconds:.3f}\n"


def parse_uem(lines: Iterable[str]) -> dict[str, list[Region]]:
    shows: dict[str, list[Region]] = {}
    for fields in _fields_by_line(lines):
        if len(fields) != 4:
            raise ValueError(f"{len(fields)} fields where UEM has 4: show, channel, start, end")
        shows.setdefault(as_show(fields[0]), []).append(parse_span(*fields[2:]))
    return shows
