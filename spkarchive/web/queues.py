"""The review page's work queues, each by falling airtime at stake."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

import numpy as np

from spkarchive.archive.edits import Action, Edit, Span
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED
from spkarchive.identities.doubts import Suggestion, VoicePair, doubtful_suggestions, voice_pairs
from spkarchive.identities.samples import sample_spans, samples_of
from spkarchive.station.items import Item, repeated_items
from spkarchive.station.proposals import proposed_names
from spkarchive.station.table import Station
from spkarchive.web.site import ShowInfo, Shows, Site, Who
from spkarchive.web.totals import Totals

CARDS_PER_PAGE = 30
MAX_SUGGESTIONS = 1000
"""More come up as these are answered."""
USUAL_LABELS = ("advert", "jingle", "bulletin", "trailer", "programme")
QUEUES = {
    "voices": "Unnamed voices",
    "suggestions": "Suggestions",
    "pairs": "Same person?",
    "repeats": "Repeats",
}


class LiveSite(Site):
    """With the schedules, people and transcripts that are attached, and audio from the server."""

    def __init__(self, station: Station, shows: Shows) -> None:
        title = PurePosixPath(station.labels.archive.root).name
        super().__init__(station.labels, shows, title, lambda show: f"/audio/{show.key}.wav")
        self.station = station

    @classmethod
    def open(cls, root: str) -> Self:
        """Places the schedule at once, so that no request has to."""
        site = cls(Station(labels := Labels.open(root)), Shows(labels))
        _ = site.station.programmes.stretches, site.station.repeats, site.station.listed_names
        return site

    def edit_ids(self, *actions: Action) -> list[str]:
        return [edit.id for edit in self.labels.edits if edit.action in actions]

    def with_labels(self, labels: Labels) -> Self:
        """After edits. Most leave the dates and all that is attached as they are."""
        if labels is self.labels:
            return self
        site = type(self)(copy(self.station), self.shows)
        site.labels = site.station.labels = labels
        if site.edit_ids("attach", "dates", "forget") == self.edit_ids("attach", "dates", "forget"):
            return site
        return type(self)(Station(labels), Shows(labels))


class Excerpt(NamedTuple):
    """A sample to listen to."""

    show: ShowInfo
    span: Span

    @property
    def start(self) -> float:
        return self.span.start / FRAME_RATE

    @property
    def end(self) -> float:
        return self.span.end / FRAME_RATE


class Speech(NamedTuple):
    """A voice, or part of one, as a card shows it."""

    who: Who
    name: Who | None
    """That a person gave the voice."""
    seconds: float
    shows: int
    samples: list[Excerpt]


class Queues:
    """Everything that needs a pass over the whole archive, computed at once."""

    def __init__(self, site: LiveSite) -> None:
        self.proposals = proposed_names(site.station)  # First, since it needs most memory.
        self.site, self.totals = site, Totals(site)
        labels = site.labels
        # A named voice is in doubt show by show: "no" must not take the name from all of it.
        turns = labels.turns
        is_named = labels.people.name_of[turns.voice] != UNNAMED
        turns = replace(turns, voice=np.where(is_named, NO_VOICE, turns.voice))
        self.items = repeated_items(labels)
        given = (item.label for item in self.items if item.label)
        self.item_labels = list(dict.fromkeys([*USUAL_LABELS, *given]))
        self.entries: dict[str, Sequence[Any]] = {
            "voices": self._unnamed_voices(),
            "suggestions": doubtful_suggestions(labels, turns, MAX_SUGGESTIONS),
            "pairs": voice_pairs(labels),
            "repeats": [item for item in self.items if not (item.label or item.ignored)],
        }
        _ = self.totals.people, self.totals.shows, self.totals.months, self.totals.dates

    def _unnamed_voices(self) -> list[int]:
        """Those of which no name has more than half of the speech, as `voices --unnamed` has it."""
        lanes = self.totals.lanes
        lanes = lanes[self.site.labels.people.name_of[lanes.voice] == UNNAMED]
        airtime = lanes[lanes.voice != NO_VOICE].groupby("voice").airtime.sum()
        named = lanes[lanes.name != UNNAMED].groupby(["voice", "name"]).airtime.sum()
        most_named = named.groupby("voice").max().reindex(airtime.index, fill_value=0)
        unnamed = airtime[2 * most_named <= airtime]
        return unnamed.sort_values(ascending=False, kind="stable").index.tolist()

    def page(self, queue: str, now: Site, skip: int) -> list[Any]:
        """The entries after the first `skip`, without those that later edits have answered."""
        known = {edit.id for edit in self.site.labels.edits}
        later = [edit for edit in now.labels.edits if edit.id not in known]
        is_open = _untouched_by(later, self.site)
        return list(islice(filter(is_open, self.entries[queue]), skip, skip + CARDS_PER_PAGE))

    def voice(self, number: int) -> Speech:
        turns = self.site.labels.turns
        return self.speech(turns[np.flatnonzero(turns.voice == number)], number)

    def speech(self, turns: LabelledTurns, voice: int) -> Speech:
        site, labels = self.site, self.site.labels
        samples = samples_of(labels, turns)
        name = labels.people.name_of[voice]
        return Speech(
            who=site.who(voice=voice),
            name=site.who(name) if name != UNNAMED else None,
            seconds=float(turns.seconds @ site.shows.airings[turns.show]),
            shows=len(np.unique(turns.show)),
            samples=[
                Excerpt(site.shows.by_index[sample.show], span)
                for sample, span in zip(samples, sample_spans(labels, samples), strict=True)
            ],
        )

    def known_speech(self, name: int) -> list[Excerpt]:
        """A sample of what is confirmed of a name, to compare a suggestion with."""
        turns = self.site.labels.turns
        own = turns[np.flatnonzero(turns.confirmed & (turns.name == name) & (turns.speaker >= 0))]
        return self.speech(own, NO_VOICE).samples[:1]

    def item_sample(self, item: Item) -> Excerpt:
        sample = item.sample
        start, end = (round(time * FRAME_RATE) for time in (sample.start, sample.end))
        return Excerpt(self.site.shows.with_id(sample.show), Span(sample.show, start, end))


def _untouched_by(edits: Sequence[Edit], site: Site) -> Callable[[Any], bool]:
    """Tells whether none of `edits` is about an entry of a queue."""
    voices = {voice for edit in edits for voice in edit.voices}
    shows = {span.show for edit in edits if not edit.voices for span in edit.spans}
    items = " ".join(str(edit.details["says"]) for edit in edits if edit.action == "item").split()

    def is_open(entry: int | VoicePair | Suggestion | Item) -> bool:
        match entry:
            case VoicePair():
                return not {entry.voice, entry.other} & voices
            case Suggestion() if entry.voice != NO_VOICE:
                return entry.voice not in voices
            case Suggestion():
                return site.labels.shows[entry.turns.show[0]].id not in shows
            case Item():
                return entry.id not in items
        return entry not in voices

    return is_open
