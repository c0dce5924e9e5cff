"""Audacity's label tracks: start, end and label, between tabs."""

import re
from collections.abc import Iterable

from spkarchive.formats.fields import as_field
from spkarchive.formats.text import opening
from spkarchive.formats.times import parse_span
from spkarchive.metrics.annotation import Annotation
from spkarchive.turns import Turn

_TWO_TIMES = re.compile(r"\s*([\d.,:]+\t[\d.,:]+|\d+[.,]\d{3,} +\d+[.,]\d{3,})(\s|$)")


def begins_as_labels(content: bytes) -> bool:
    """Tells a label track from other .txt files, which may be in any encoding."""
    return bool(_TWO_TIMES.match(opening(content)))


def format_labels(turns: Iterable[Turn]) -> str:
    return "".join(f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in turns)


def parse_labels(lines: Iterable[str]) -> Annotation:
    turns, points = [], 0
    for line in lines:
        if line.startswith("\\"):  # The frequency range of the label above.
            continue
        fields = re.split(r"\s*\t\s*" if "\t" in line else r"\s+", line, maxsplit=2)
        if len(fields) < 2:
            raise ValueError("a label needs a start, an end and the speaker, between tabs")
        start, end = parse_span(*fields[:2])
        if start == end:
            points += 1
        elif len(fields) < 3:
            raise ValueError("this label has no text; write the speaker in it")
        else:
            turns.append(Turn(start, end, as_field(fields[2])))
    if points and not turns:
        raise ValueError("every label is a point; label each turn from its start to its end")
    return Annotation(turns)
