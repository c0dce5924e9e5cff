"""What the page of one show or one person holds, from an archive's labelled turns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spkarchive.archive.airings import Airing, airings
from spkarchive.archive.catalog import Show
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, name_key, voice_id, voice_number
from spkarchive.core.turns import speaker_label
from spkarchive.formats.dates import Moment, clock_time, has_time
from spkarchive.storage.files import key_of
from spkarchive.web.listing import folded, month_words
from spkarchive.wording import printable

_GOLDEN_ANGLE_DEGREES = 137.508  # Gives neighbouring numbers, as in one show, distant hues.


@dataclass(eq=False)
class ShowInfo:
    index: int
    """A key of `Labels.shows`."""
    record: Show
    broadcasts: list[Airing]
    """At least one, the earliest first."""

    @cached_property
    def aired(self) -> list[Moment]:
        """Empty if the show has no date."""
        return [airing.time for airing in self.broadcasts if airing.time]

    @cached_property
    def key(self) -> str:
        """Names the show's page and audio."""
        return key_of(self.record.id)

    @cached_property
    def label(self) -> str:
        return printable(self.record.id)

    @cached_property
    def times(self) -> list[datetime]:
        return list(map(clock_time, self.aired))

    @cached_property
    def dates(self) -> list[str]:
        return [clock_time(m).isoformat(" ")[: 16 if has_time(m) else 10] for m in self.aired]

    @property
    def date(self) -> str:
        return self.dates[0] if self.aired else ""

    @property
    def airings(self) -> int:
        return len(self.broadcasts)

    @cached_property
    def words(self) -> str:
        return " ".join([folded(self.label), *self.dates, month_words(self.times)])


class Shows:
    """An archive's shows in the order of broadcast."""

    def __init__(self, labels: Labels) -> None:
        self.by_index = {
            index: ShowInfo(index, labels.shows[index], found)
            for index, found in airings(labels).items()
        }
        self.in_order = sorted(self.by_index.values(), key=lambda show: (show.date, show.label))
        self.by_key = {show.key: show for show in self.in_order}
        self._rank = {show: rank for rank, show in enumerate(self.in_order)}
        self.airings = np.zeros(len(labels.ledger.show), np.int32)
        """By show index."""
        self.airings[list(self.by_index)] = [show.airings for show in self.by_index.values()]

    def with_id(self, show_id: str) -> ShowInfo:
        return self.by_key[key_of(show_id)]

    def neighbour(self, show: ShowInfo, step: int) -> ShowInfo | None:
        rank = self._rank[show] + step
        return self.in_order[rank] if 0 <= rank < len(self.in_order) else None


class Who(NamedTuple):
    """A name, a voice, or a speaker of one show who has neither."""

    label: str
    named: bool = False
    key: str = ""
    """Names the page of a name or a voice."""
    hue: int | None = None
    """The same in every show."""


class Lane(NamedTuple):
    """The turns of one show that have one label for one reason."""

    who: Who
    voice: str
    confirmed: bool
    confidence: float
    seconds: float
    turns: np.ndarray
    """(turns, 2): start and length in seconds."""
    rows: np.ndarray
    """Of the `LabelledTurns` that the lane is from."""

    @property
    def bars(self) -> str:
        """SVG, of numbers alone."""
        bar = '<rect x="%.2f" width="%.2f" height="1"/>'
        return bar * len(self.turns) % tuple(self.turns.ravel().tolist())


@dataclass
class Appearance:
    """One person's speech in one show."""

    show: ShowInfo
    lanes: list[Any]
    """Rows of `lane_table`, the longest first."""

    @cached_property
    def seconds(self) -> float:
        return self.show.airings * sum(lane.seconds for lane in self.lanes)

    @property
    def confirmed_seconds(self) -> float:
        return self.show.airings * sum(lane.seconds for lane in self.lanes if lane.confirmed)

    @property
    def confidences(self) -> list[float]:
        """Of each lane that is not confirmed. A mean would hide a wrong one."""
        return [lane.confidence for lane in self.lanes if not lane.confirmed]

    @property
    def certainty(self) -> float:
        return min(self.confidences, default=1)

    @property
    def longest_turn(self) -> tuple[float, float]:
        lane = max(self.lanes, key=lambda lane: lane.longest)
        return round(lane.start, 2), round(lane.start + lane.longest, 2)

    def __getattr__(self, name: str) -> Any:
        """The show's `label`, `date` and `words`, by which lists are searched and sorted."""
        return getattr(self.show, name)


def lane_table(
    labels: Labels, turns: LabelledTurns, join_confirmed: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    """One row per lane, the longest first and indexed by lane number; and each turn's lane.

    A lane has one show, name, voice and state of confirmation, and without a voice one speaker.
    Its `confidence` is the mean over its speech: in the name, or without one in the voice.
    `start` and `longest` are the start and length of its longest turn.
    """
    joined = turns.confirmed & join_confirmed
    voice = np.where(joined, NO_VOICE, turns.voice)
    speaker = np.where((voice == NO_VOICE) & ~joined, labels.speaker_numbers(turns), 0)
    keys = {"show": turns.show, "name": turns.name, "confirmed": turns.confirmed}
    keys |= {"voice": voice, "speaker": speaker}
    seconds = turns.seconds
    weighted = seconds * np.where(turns.name != UNNAMED, turns.confidence, turns.link)
    table = pd.DataFrame(keys | {"seconds": seconds, "weighted": weighted}, copy=False)
    groups = table.groupby(list(keys), sort=False)
    lanes = groups.sum().reset_index()
    longest = groups.seconds.idxmax().to_numpy(int)
    lanes["confidence"] = lanes.pop("weighted") / lanes.seconds
    lanes["start"], lanes["longest"] = turns.start[longest] / FRAME_RATE, seconds[longest]
    return lanes.sort_values("seconds", ascending=False, kind="stable"), groups.ngroup().to_numpy()


class Site:
    """An archive at one moment, as its pages speak of it."""

    def __init__(
        self, labels: Labels, shows: Shows, title: str, audio_url: Callable[[ShowInfo], str]
    ) -> None:
        """`audio_url` is from a page in a subfolder, and empty for a show that cannot be played."""
        self.labels, self.shows, self.audio_url = labels, shows, audio_url
        self.title = printable(title)

    @cached_property
    def names(self) -> list[Who]:
        return [
            Who(printable(name), True, key_of(name_key(name)), _hue(-number))
            for number, name in enumerate(self.labels.people.names)
        ]

    def who(self, name: int = UNNAMED, voice: int = NO_VOICE, speaker: int = 0) -> Who:
        """Speech goes by its name, else by its voice, else by its speaker."""
        if name != UNNAMED:
            return self.names[name]
        if voice != NO_VOICE:
            return Who(voice_id(voice), False, voice_id(voice), _hue(voice))
        return Who(speaker_label(speaker))

    def labelled(self, label: str) -> Who:
        """From a name, a voice id or a speaker's label."""
        name, voice = self.labels.people.index_of(label), voice_number(label) or NO_VOICE
        return self.who(name, voice) if name != UNNAMED or voice else Who(label)

    def lanes_by_show(self, turns: LabelledTurns) -> dict[int, list[Lane]]:
        """By show index, the longest first. What is confirmed of a name is one lane."""
        table, lane_of_turn = lane_table(self.labels, turns, join_confirmed=True)
        rows = pd.Series(lane_of_turn).groupby(lane_of_turn).indices
        spans = np.c_[turns.start / FRAME_RATE, turns.seconds]
        lanes = defaultdict(list)
        for lane in table.itertuples():
            who, own = self.who(lane.name, lane.voice, lane.speaker), rows[lane.Index]
            voice = voice_id(lane.voice) if lane.voice != NO_VOICE else ""
            facts = lane.confirmed, lane.confidence, lane.seconds
            lanes[lane.show].append(Lane(who, voice, *facts, spans[own], own))
        return lanes

    def appearances(self, lanes: Iterable[Any]) -> list[Appearance]:
        """One for each show of some rows of `lane_table`, the longest first."""
        by_show = defaultdict(list)
        for lane in lanes:
            by_show[lane.show].append(lane)
        found = (Appearance(self.shows.by_index[index], own) for index, own in by_show.items())
        return sorted(found, key=lambda appearance: -appearance.seconds)


def times_of(shows: Iterable[ShowInfo]) -> Iterator[datetime]:
    return (time for show in shows for time in show.times)


def date_range(times: Iterable[datetime]) -> str:
    days = [time.date() for time in times]
    return " to ".join(map(str, sorted({min(days), max(days)}))) if days else ""


def _hue(number: int) -> int:
    return round(215 + number * _GOLDEN_ANGLE_DEGREES) % 360
