"""When each show went out. One recording under several dated names is one show, aired often."""

from collections.abc import Iterable
from typing import NamedTuple

from spkarchive.archive.broadcast import Dating
from spkarchive.archive.catalog import ShowFile
from spkarchive.archive.labels import Labels
from spkarchive.formats.dates import Moment, has_time, local_time


class Airing(NamedTuple):
    time: Moment | None
    """When the show began; None if none of its files has a date."""
    location: str
    """The file that gives this time. It may be gone: the audio is at the show's `location`."""


def airings(labels: Labels) -> dict[int, list[Airing]]:
    """At least one airing for each key of `labels.shows`, the earliest first."""
    dating = Dating(labels.edits)
    return {row: airings_of(show.files, dating) for row, show in labels.shows.items()}


def airings_of(files: Iterable[ShowFile], dating: Dating) -> list[Airing]:
    """One airing for each distinct time. Files with the same time, or with none, are copies."""
    found = [Airing(dating.of(*file), file.location) for file in files]
    if len(found) == 1:
        return found
    dated = [(local_time(a.time), has_time(a.time), a) for a in found if a.time]
    # A copy that is named by the day alone is no second airing beside one with that day's time.
    timed_days = {time.date() for time, timed, _ in dated if timed}
    distinct = {
        time: airing
        for time, timed, airing in reversed(dated)
        if timed or time.date() not in timed_days
    }
    return [distinct[time] for time in sorted(distinct)] or found[:1]
