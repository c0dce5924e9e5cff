"""Sums over a whole archive: the overview, and the lists of people and of shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spkarchive.archive.labels import Labels
from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.web.listing import folded, month_words
from spkarchive.web.site import ShowInfo, Site, Who, date_range, lane_table, times_of

MOST_HEARD = 1000
"""A voice that is heard in one show only is listed if it is among this many people."""
MAX_MONTH_BARS = 240
TURNS_PER_BATCH = 200_000
_PERSON = ["name", "unnamed_voice"]


class PersonRow(NamedTuple):
    who: Who
    label: str
    name: int
    voice: int
    seconds: float
    confirmed_seconds: float
    shows: int
    date: str
    """The first and last day on which the person is heard."""
    words: str


class ShowRow(NamedTuple):
    show: ShowInfo
    label: str
    date: str
    seconds: float
    speakers: int
    names: list[tuple[Who, bool]]
    """Each with whether any of their speech there is confirmed."""
    words: str


class Totals:
    """Airtime counts a show once for each of its airings."""

    def __init__(self, site: Site) -> None:
        self.site = site
        lanes = self.lanes = _all_lanes(site.labels)
        lanes["airtime"] = lanes.seconds * site.shows.airings[lanes.show]
        lanes["confirmed_airtime"] = lanes.airtime * lanes.confirmed
        lanes["unnamed_voice"] = lanes.voice.where(lanes.name == UNNAMED, NO_VOICE)
        self._identified = lanes[(lanes.name != UNNAMED) | (lanes.voice != NO_VOICE)]
        self.airtime = float(lanes.airtime.sum())
        self.named_airtime = float(lanes.airtime[lanes.name != UNNAMED].sum())
        self.confirmed_airtime = float(lanes.confirmed_airtime.sum())
        self.voices = lanes.voice[lanes.voice != NO_VOICE].nunique()
        self.waiting = len(site.labels.waiting())

    @cached_property
    def audio_seconds(self) -> float:
        return sum(show.record.seconds * show.airings for show in self.site.shows.in_order)

    @cached_property
    def dates(self) -> str:
        return date_range(times_of(self.site.shows.in_order))

    @cached_property
    def people(self) -> list[PersonRow]:
        """By airtime: every name, every voice that comes back, and the most heard of the rest."""
        site, lanes = self.site, self._identified
        groups = lanes.groupby(_PERSON)
        sums = groups[["airtime", "confirmed_airtime"]].sum().assign(shows=groups.show.nunique())
        is_listed = (sums.index.get_level_values("name") != UNNAMED) | (sums.shows > 1)
        is_listed |= sums.airtime.rank(method="first", ascending=False) <= MOST_HEARD
        own = lanes[is_listed.to_numpy()[groups.ngroup()]]
        rows_of = own.groupby(_PERSON).indices
        show_indices, voices = own.show.to_numpy(), own.voice.to_numpy()
        found = {key: row for key, *row in sums[is_listed].itertuples()}
        unheard: dict[Any, Any] = {
            (name, NO_VOICE): [0.0, 0.0, 0] for name in range(len(site.names))
        }
        people = []
        for (name, voice), (seconds, confirmed, shows) in (unheard | found).items():
            who, rows = site.who(name, voice), rows_of.get((name, voice), [])
            times = list(
                times_of(map(site.shows.by_index.__getitem__, show_indices[rows].tolist()))
            )
            ids = map(voice_id, sorted(set(voices[rows].tolist()) - {NO_VOICE}))
            dates = date_range(times)
            words = " ".join([folded(who.label), *ids, dates, month_words(times)])
            people.append(
                PersonRow(who, who.label, name, voice, seconds, confirmed, shows, dates, words)
            )
        return sorted(people, key=lambda person: -person.seconds)

    @cached_property
    def shows(self) -> list[ShowRow]:
        """The latest first."""
        site, lanes = self.site, self.lanes
        speakers = lanes.assign(speaker=lanes.speaker.where(lanes.name == UNNAMED, 0))
        counts = (
            speakers.drop_duplicates(["show", *_PERSON, "speaker"]).show.value_counts().to_dict()
        )
        named = lanes[lanes.name != UNNAMED].groupby(["show", "name"], sort=False).confirmed.any()
        names, words = defaultdict(list), defaultdict(list)
        folded_names = [folded(who.label) for who in site.names]
        for (show_index, name), confirmed in named.items():
            names[show_index].append((site.names[name], confirmed))
            words[show_index].append(folded_names[name])
        return [
            ShowRow(
                *(show, show.label, show.date, show.record.seconds, counts.get(show.index, 0)),
                names[show.index],
                " ".join([show.words, *words[show.index]]),
            )
            for show in reversed(site.shows.in_order)
        ]

    def lanes_of_people(self) -> Iterator[tuple[Who, pd.DataFrame]]:
        """Each of `people`, with their rows of `lane_table`."""
        by_name, by_voice = (self.lanes.groupby(key).indices for key in ("name", "voice"))
        for person in self.people:
            rows = by_name.get(person.name, []) if person.who.named else by_voice[person.voice]
            yield person.who, self.lanes.take(rows)

    @cached_property
    def months(self) -> list[tuple[str, float]]:
        """Seconds of audio in each month from the first to the last; by year if they are many."""
        shows = self.site.shows.in_order
        times = [(time, show.record.seconds) for show in shows for time in show.times]
        step = 12 if len({time.year for time, _ in times}) > 10 else 1
        seconds: Counter[int] = Counter()
        for time, length in times:
            seconds[(12 * time.year + time.month - 1) // step * step] += round(length)
        months = range(min(seconds, default=0), max(seconds, default=-1) + 1, step)
        if len(months) > MAX_MONTH_BARS:  # One wrong date must not draw centuries of nothing.
            return [(_month(month, step), seconds[month]) for month in sorted(seconds)]
        return [(_month(month, step), seconds[month]) for month in months]


def _all_lanes(labels: Labels) -> pd.DataFrame:
    """`lane_table` of the archive, some shows at a time to save memory."""
    turns = labels.turns
    firsts = np.searchsorted(turns.show, np.unique(turns.show[::TURNS_PER_BATCH]))
    edges = pairwise([0, *firsts[1:], len(turns)])
    lanes = pd.concat([lane_table(labels, turns[slice(*edge)])[0] for edge in edges])
    return lanes.sort_values("seconds", ascending=False, kind="stable", ignore_index=True)


def _month(month: int, step: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}" if step == 1 else str(month // 12)
