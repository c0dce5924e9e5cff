"""The filters that `find`, `voices`, `export` and the pages share, and the turns they leave."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from spkarchive.archive.labels import LabelledTurns
from spkarchive.archive.people import Person
from spkarchive.archive.transcripts import NO_WORDS
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import UNNAMED, Name, voice_number
from spkarchive.errors import UserError
from spkarchive.formats.dates import TypedMoment, in_order
from spkarchive.progress import Progress
from spkarchive.settings import Settings
from spkarchive.station.attached import Attached
from spkarchive.station.search import find_sentences, phrase_in, spoken
from spkarchive.station.timeline import NONE, cut, matching
from spkarchive.wording import counted


class AiringFilter(Settings):
    """Chooses by when and where speech went out."""

    since: TypedMoment | None = None
    """Only what was broadcast from this day or time on, such as 2024-03-31 or 2024-03-31T07:00."""
    until: TypedMoment | None = None
    """Only what was broadcast up to this time, or to the end of this day."""
    path: str | None = None
    """Only shows whose id or path holds this text, in which `*` and `?` are wildcards."""
    programme: str | None = None
    """Only the programme with this title, or else those whose title holds these words."""
    first_airings: bool = False
    """Leave out what had been aired before."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.since and self.until and not in_order(self.since, self.until):
            raise ValueError("since is later than until")
        return self


class TurnFilter(AiringFilter):
    """Also chooses by who speaks and what is said."""

    name: Name | None = None
    """Only this person: a name, an alias or a voice id."""
    text: str | None = None
    """Only the sentences with this word or phrase, whatever its case and accents."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """Leave out what is less sure. At 1, only what a person confirmed is left."""
    min_seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Leave out shorter turns."""
    limit: int = Field(default=0, ge=0)
    """Keep only this many rows, the first ones; 0 for all."""

    @staticmethod
    def of(settings: AiringFilter, **changes: object) -> "TurnFilter":
        """The filters among a job's settings. Only a `TurnFilter`'s `limit` counts turns."""
        kind = TurnFilter if isinstance(settings, TurnFilter) else AiringFilter
        given = {key: getattr(settings, key) for key in kind.model_fields}
        return TurnFilter.model_validate(given | changes)


REPEAT_EDGE_FRAMES = FRAME_RATE
"""A repeat's edges are known only this well, so a turn is not cut any closer to its own."""
BATCH_AIRINGS = 1000
FIRST_BATCH_AIRINGS = 8
"""With a limit, airings are read in growing batches until it is reached."""


@dataclass(frozen=True)
class Selection:
    """Turns as they went out, once for each airing, in the order of broadcast."""

    turns: LabelledTurns
    airing: np.ndarray
    """An index into the timeline."""
    middle: np.ndarray
    """A frame of the timeline's axis within the turn: its middle, or that of the words sought."""
    certainty: np.ndarray
    """The confidence that it is the person sought or, if none is, that its label is right."""
    text: np.ndarray
    """The sentence, as an object, if words were sought; else a placeholder."""

    def __len__(self) -> int:
        return len(self.airing)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def end_to_end(tables: Sequence[object], *skipped: str) -> dict[str, np.ndarray]:
            names = vars(tables[0]).keys() - skipped
            return {name: np.concatenate([getattr(one, name) for one in tables]) for name in names}

        turns = LabelledTurns(**end_to_end([part.turns for part in parts]))
        return cls(turns, **end_to_end(parts, "turns"))


def is_repeat(station: Attached, selection: Selection) -> np.ndarray:
    return station.timeline.again[selection.airing] | (station.repeats.at(selection.middle) != NONE)


class Query:
    """Turns are cut at the edges of the period, programme and repeats that are filtered by.

    With `split`, they are cut at those of all programmes and repeats, so that each row has one.
    """

    def __init__(
        self, station: Attached, wanted: TurnFilter, progress: Progress, split: bool = True
    ) -> None:
        self._station, self._wanted, self._progress, self._split = station, wanted, progress, split
        self._labels, self._timeline = station.labels, station.timeline
        self.people = self._people(wanted.name) if wanted.name else []
        """The person sought: a voice, or each name that the lists say is theirs."""
        self._phrase = None if wanted.text is None else phrase_in(wanted.text)
        self._rows = station.programmes.titled(wanted.programme) if wanted.programme else None
        self._period = None
        if wanted.since or wanted.until:
            self._period = self._timeline.period(wanted.since, wanted.until)

    def _people(self, name: str) -> list[Person]:
        people, station = self._labels.people, self._station
        same = station.enrolled_as(name) if voice_number(name) is None else []
        if same and (station.attributes.person(name) or people.index_of(name) == UNNAMED):
            return list(map(Person, same))
        return [people.person(name)]

    @cached_property
    def airings(self) -> np.ndarray:
        """Those that may hold anything that is wanted."""
        station, wanted, timeline = self._station, self._wanted, self._timeline
        chosen = timeline.with_path(wanted.path) if wanted.path else np.ones(len(timeline), bool)
        if self._period is not None:
            if undated := int(np.isinf(timeline.start[chosen]).sum()):
                self._progress.note(
                    f"{counted(undated, 'show')} without a broadcast time left out: "
                    "`spkarchive fix dates` says where paths hold it"
                )
            chosen &= self._period[:, 0] < self._period[:, 1]
        if wanted.first_airings:
            chosen &= ~timeline.again
        if self._rows is not None:
            rows, spans = station.programmes.placed
            holding = timeline.airing_at(spans[self._rows[rows], 0])
            chosen &= np.isin(np.arange(len(timeline)), holding)
        if self.people:
            shows = set().union(*map(self._labels.shows_of, self.people))
            chosen &= np.isin(timeline.show, list(shows))
        if self._phrase:
            station.transcripts.note_other_channels(self._progress.note)
            if not (transcribed := station.transcripts.file_of):
                raise UserError(NO_WORDS)
            chosen &= np.array([show in transcribed for show in timeline.ids], bool)
        return np.flatnonzero(chosen)

    def run(self, like: np.ndarray | None = None) -> Selection:
        """`like` has, for each speaker of the ledger, the confidence that they are sought."""
        airings, limit = self.airings, self._wanted.limit
        if like is not None:
            shows = self._labels.ledger.speaker_show[like > 0]
            airings = airings[np.isin(self._timeline.show[airings], shows)]
        if not limit:
            return self._in(airings, like)
        parts = []
        for batch in _batches(airings):
            parts.append(self._in(batch, like))
            if sum(map(len, parts)) >= limit:
                break
        return Selection.joined(parts)[:limit]

    def batches(self) -> Iterator[Selection]:
        """All that `run` gives without a limit, a part at a time."""
        for first in range(0, max(len(self.airings), 1), BATCH_AIRINGS):
            yield self._in(self.airings[first : first + BATCH_AIRINGS], None)

    def _in(self, airings: np.ndarray, like: np.ndarray | None) -> Selection:
        station, wanted, timeline = self._station, self._wanted, self._timeline
        turns, middles, texts = self._turns(list(dict.fromkeys(timeline.show[airings].tolist())))
        certainty, kept = self._certainty(turns, like)
        kept &= certainty >= np.float32(wanted.min_confidence)
        rows = np.flatnonzero(kept & (turns.seconds >= wanted.min_seconds))
        owners, found = matching(timeline.show[airings], turns.show[rows])
        rows, airing = rows[found], airings[owners]
        offsets = timeline.offset[airing]
        start, end = turns.start[rows], turns.end[rows]
        if middles is None and (edges := self._edges()):
            spans, pieces = _cut(offsets[:, None] + np.c_[start, end], edges)
            rows, airing, offsets = rows[pieces], airing[pieces], offsets[pieces]
            start, end = (spans - offsets[:, None]).T
        if middles is None:
            middle = offsets + (start + end - 1) // 2
        else:  # A sentence stays whole. A transcript may run on past the end of its show.
            middle = np.minimum(offsets + middles[rows], timeline.offset[airing + 1] - 1)
        turns = replace(turns[rows], start=start, end=end)
        selection = Selection(turns, airing, middle, certainty[rows], texts[rows])
        kept = np.ones(len(selection), bool)
        if self._period is not None:
            kept &= (self._period[airing, 0] <= middle) & (middle < self._period[airing, 1])
        if self._rows is not None:
            kept &= self._rows[station.programmes.stretches.at(middle)]
        if wanted.first_airings:
            kept &= ~is_repeat(station, selection)
        return selection if kept.all() else selection[kept]

    def _turns(self, shows: list[int]) -> tuple[LabelledTurns, np.ndarray | None, np.ndarray]:
        """The turns of `shows`; or their sentences, with the middle of each match and the text."""
        labels = self._labels
        if not self._phrase:
            # An ignored voice can still be listened to by its id.
            is_ignored = any(labels.people.ignored[one.voice] for one in self.people)
            turns = labels.turns_in(shows, with_ignored=is_ignored)
            return turns, None, np.zeros(len(turns), bool)
        ids = [labels.shows[show].id for show in shows]
        sentences = find_sentences(labels, self._station.transcripts, self._phrase, ids)
        turns, rows = spoken(labels, sentences)
        return turns, sentences.match[rows].sum(axis=1) // 2, sentences.text[rows]

    def _certainty(
        self, turns: LabelledTurns, like: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As in `Selection`; and which turns are of the person sought."""
        if like is not None:
            certainty = np.append(like, np.float32(0))[turns.speaker]
            return certainty, certainty > 0
        if self.people:
            theirs = np.any([turns.of(person) for person in self.people], axis=0)
            return turns.link if self.people[0].voice else turns.confidence, theirs
        certainty = np.where(turns.name != UNNAMED, turns.confidence, turns.link)
        return certainty, np.ones(len(turns), bool)

    def _edges(self) -> list[tuple[np.ndarray, int]]:
        """Each kind of edge at which turns are cut, with its margin in frames."""
        layers = [] if self._period is None else [(np.unique(self._period), 0)]
        if self._split or self._rows is not None:
            layers.append((self._station.programmes.stretches.edges, 0))
        if self._split or self._wanted.first_airings:
            layers.append((self._station.repeats.edges, REPEAT_EDGE_FRAMES))
        return [(edges, margin) for edges, margin in layers if len(edges)]


def _cut(
    spans: np.ndarray, layers: Sequence[tuple[np.ndarray, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """The pieces in the order of their starts, and the span that each is from."""
    owners = np.arange(len(spans))
    for edges, margin in layers:
        spans, pieces = cut(spans, edges, margin)
        owners = owners[pieces]
    order = np.argsort(spans[:, 0], kind="stable")
    return spans[order], owners[order]


def _batches(airings: np.ndarray) -> Iterator[np.ndarray]:
    first, size = 0, FIRST_BATCH_AIRINGS
    while first < max(len(airings), 1):
        yield airings[first : first + size]
        first, size = first + size, 4 * size
