"""Plans the clips of `find`: neighbouring turns of one person become one, with margins."""

from collections.abc import Sequence
from typing import NamedTuple

from spkarchive.exports.clips import Cut, Piece, clip_name
from spkarchive.formats.dates import Moment
from spkarchive.formats.paths import TakenIds, unique_id
from spkarchive.station.attached import Attached

MAX_GAP_SECONDS = 3.0
"""Turns are joined if no more than this is left between their margins."""


class Spoken(NamedTuple):
    person: str
    """Empty for unidentified speech, which is never joined."""
    airing: int
    start: float
    end: float
    broadcast: Moment | None


def plan_clips(
    station: Attached, turns: Sequence[Spoken], margin: float
) -> tuple[list[Cut], list[int]]:
    """The clips, and the one that each turn is in. `turns` are in the order of broadcast."""
    timeline = station.timeline
    clips: list[list[Spoken]] = []
    numbers = []
    # By person and airing: their latest clip that may go on there, and when in the airing it ends.
    open_clips: dict[tuple[str, int], tuple[int, float]] = {}
    for turn in turns:
        number, end = open_clips.get((turn.person, turn.airing), (None, 0.0))
        if number is None or not turn.person or turn.start - end > 2 * margin + MAX_GAP_SECONDS:
            number, end = len(clips), 0.0
            clips.append([])
        clips[number].append(turn)
        numbers.append(number)
        open_clips[turn.person, turn.airing] = number, (end := max(end, turn.end))
        following = int(timeline.following[turn.airing])
        offset = timeline.start[turn.airing] - timeline.start[following] if following >= 0 else 0
        open_clips[turn.person, following] = number, end + offset
    cuts, taken = [], TakenIds()
    for clip in clips:
        (show, start, end), *further = _pieces(station, clip, margin)
        first = clip[0]
        name = clip_name(first.person or "unidentified", first.broadcast, show.id, first.start)
        taken.add(name := unique_id(name, taken))
        cuts.append(Cut(show, start, end, name, tuple(further)))
    return cuts, numbers


def _pieces(station: Attached, turns: Sequence[Spoken], margin: float) -> list[Piece]:
    timeline = station.timeline
    pieces: list[Piece] = []
    airings = list(dict.fromkeys(turn.airing for turn in turns))
    start = max(0, turns[0].start - margin)
    for airing, following in zip(airings, [*airings[1:], None], strict=True):
        show = station.labels.shows[timeline.show[airing]]
        if following is None:
            end = max(turn.end for turn in turns if turn.airing == airing) + margin
        else:  # Loggers' files may overlap, and what both hold is taken once.
            end = timeline.start[following] - timeline.start[airing]
        if start < (end := min(float(end), show.seconds)) or not pieces:
            pieces.append(Piece(show, start, end))
        start = 0
    return pieces
