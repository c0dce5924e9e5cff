"""What NIST's formats share: fields between white space, and comments after `;;`."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from spkarchive.formats.ids import clean_id
from spkarchive.formats.times import parse_seconds
from spkarchive.metrics.annotation import Annotation, Region
from spkarchive.settings.people import plain_name
from spkarchive.turns import Turn

GENDER_OF_SUBTYPE = {age + sex: sex for age in ("", "adult_") for sex in ("female", "male")}

as_show = lru_cache(maxsize=16)(clean_id)
"""A show's id as the archive would give it. Line after line has the same."""


@lru_cache(maxsize=4096)
def as_field(label: str) -> str:
    """A label as these formats hold it. Labels are compared in this form."""
    field = plain_name(label).replace(" ", "_")
    return f"_{field}" if field.startswith(";;") or field in ("", "<NA>") else field


def records(lines: Iterable[str]) -> Iterator[list[str]]:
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
