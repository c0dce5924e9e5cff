"""Who speaks when in a whole archive: the ledger and the matches, as people have corrected them.

All shows lie on one time axis, which is cut wherever anything starts or ends. Voices, names and
edits are painted onto the pieces, and neighbours that come out alike are joined again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Action, Edit, Span, read_edits
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.people import People, Person
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.metrics.annotation import ranges
from spkarchive.core.people import MAX_CONFIDENCE, NO_VOICE, UNNAMED

NOBODY = -1
_SHOW = 1 << 32  # the room for one show on the axis


@dataclass(frozen=True)
class LabelledTurns:
    """Columns, in the order of show and time."""

    show: np.ndarray
    """A key of `Labels.shows`."""
    start: np.ndarray
    end: np.ndarray
    """Frames, like `start`."""
    speaker: np.ndarray
    """The ledger's row; NOBODY where a person assigned what was not found to be speech."""
    voice: np.ndarray
    """The voice's number, or NO_VOICE."""
    link: np.ndarray
    """The confidence that it is that voice; 1 where a person said so."""
    name: np.ndarray
    """Index into `People.names`, or UNNAMED."""
    confidence: np.ndarray
    """That the name is right; 0 without one."""
    confirmed: np.ndarray
    """Whether a person gave the name. If not, it is a suggestion."""

    def __len__(self) -> int:
        return len(self.show)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @property
    def seconds(self) -> np.ndarray:
        return (self.end - self.start) / FRAME_RATE

    def of(self, person: Person) -> np.ndarray:
        """Which turns are that name's, or that voice's."""
        return self.name == person.name if person.name != UNNAMED else self.voice == person.voice

    def grouped(self, keys: np.ndarray) -> Iterator[tuple[int, Self]]:
        """The turns of each value of `keys`, which has one per turn."""
        order = np.argsort(keys, kind="stable")
        values, firsts = np.unique(keys[order], return_index=True)
        for value, rows in zip(values.tolist(), np.split(order, firsts[1:]), strict=False):
            yield value, self[rows]


class Labels:
    """An archive as it was last linked and tracked, with all edits made until now."""

    def __init__(
        self, archive: Archive, ledger: Ledger, matches: Matches, edits: Sequence[Edit]
    ) -> None:
        self.archive, self.ledger, self.matches, self.edits = archive, ledger, matches, edits
        self.people = People(ledger, edits)

    @classmethod
    def open(cls, location: str) -> Self:
        root = location.rstrip("/")
        # The catalog is read last, so that it holds every show of the ledger.
        ledger, matches = Ledger.read(root), Matches.read(root)
        return cls(Archive(location), ledger, matches, read_edits(root))

    @cached_property
    def shows(self) -> dict[int, Show]:
        """By their place in the ledger."""
        shows = self.archive.shows
        return {place: shows[show] for show, place in self.ledger.places.items() if show in shows}

    def waiting(self) -> list[Show]:
        """The shows that are indexed, but not yet linked as they now are."""
        ledger = self.ledger
        linked = np.delete(ledger.summary, ledger.speaker_show[ledger.voice == UNLINKED])
        summaries = set(linked.tolist())
        return [s for s in self.archive.shows.values() if summary_name(s) not in summaries]

    @cached_property
    def turns(self) -> LabelledTurns:
        """Without the voices that are ignored."""
        return self.turns_in(self.shows)

    def shows_of(self, person: Person) -> set[int]:
        """The shows in which that name or voice may be heard: quicker than reading all turns."""
        ledger, people = self.ledger, self.people
        voice = people.voice_of.get(person.name, person.voice)
        linked = people.merged_into[np.maximum(ledger.voice, NO_VOICE)] == voice
        places = set(ledger.speaker_show[linked].tolist()) if voice else set()
        found = self.placed_matches()[0]
        places |= set(found[found[:, 3] == person.name, 0].tolist())
        return (places & self.shows.keys()) | self.edited_shows("assign")

    def turns_in(self, places: Iterable[int], with_ignored: bool = False) -> LabelledTurns:
        """The turns of some of `shows`."""
        ledger, people = self.ledger, self.people
        shows = np.zeros(len(ledger.show), bool)
        shows[list(places)] = True
        rows = np.flatnonzero(shows[ledger.turn_show])
        spoken = _on_axis(ledger.turn_show[rows], ledger.turn_frames[rows])
        edited = [(edit, self._spans(edit, shows)) for edit in self.edits]
        found, confidences = self.placed_matches()
        found, confidences = found[shows[found[:, 0]]], confidences[shows[found[:, 0]]]
        matched = _on_axis(found[:, 0], found[:, 1:3])
        pieces = _Pieces([spoken, matched, *(spans for _, spans in edited)], people)
        pieces.paint_speakers(spoken, ledger.turn_speaker[rows], ledger)
        for edit, spans in edited:
            pieces.apply(edit, spans)
        pieces.suggest(matched, found[:, 3], confidences)
        if not with_ignored:
            pieces.hidden |= people.ignored[pieces.voice] & (pieces.confirmed == UNNAMED)
        return pieces.turns()

    def _spans(self, edit: Edit, shows: np.ndarray) -> np.ndarray:
        places = self.ledger.places
        known = [(places[show], start, end) for show, start, end in edit.spans if show in places]
        spans = np.array(known, np.int64).reshape(-1, 3)
        spans = spans[shows[spans[:, 0]]]
        return _on_axis(spans[:, 0], spans[:, 1:])

    def placed_matches(self) -> tuple[np.ndarray, np.ndarray]:
        """The matches whose show and name still exist, with their places now; and confidences."""
        matches, places = self.matches, self.ledger.places
        shows = np.array([places.get(show, -1) for show in matches.show.tolist()], np.int32)
        names = np.array([self.people.index_of(name) for name in matches.name.tolist()], np.int32)
        found = np.c_[shows[matches.found[:, 0]], matches.found[:, 1:3], names[matches.found[:, 3]]]
        kept = (found[:, 0] >= 0) & (found[:, 3] != UNNAMED)
        return found[kept], matches.confidence[kept]

    def spans_of(self, turns: LabelledTurns) -> list[Span]:
        rows = np.c_[turns.show, turns.start, turns.end].tolist()
        return [Span(self.shows[place].id, start, end) for place, start, end in rows]

    def talked_over(self, turns: LabelledTurns) -> list[Span]:
        """Where other speakers overlap the ledger's turns that `turns` are pieces of."""
        spans = []
        for place, own in turns.grouped(turns.show):
            start, end, speaker = self.ledger.turns_of(place).rows().T
            if (start[1:] >= np.maximum.accumulate(end)[:-1]).all():
                continue
            numbers = self.speaker_numbers(own)
            for row in range(len(start)):
                if (
                    (numbers == speaker[row]) & (own.start < end[row]) & (own.end > start[row])
                ).any():
                    first, last = np.maximum(start, start[row]), np.minimum(end, end[row])
                    shared = np.c_[first, last][(first < last) & (speaker != speaker[row])]
                    spans += [Span(self.shows[place].id, *span) for span in shared.tolist()]
        return spans

    def speaker_numbers(self, turns: LabelledTurns) -> np.ndarray:
        """Within each turn's show, or NOBODY."""
        numbers = turns.speaker - self.ledger.first_speakers[turns.show]
        return np.where(turns.speaker == NOBODY, NOBODY, numbers)

    def edited_shows(self, *actions: Action) -> set[int]:
        shows = {span.show for edit in self.edits if edit.action in actions for span in edit.spans}
        return {self.ledger.places.get(show, -1) for show in shows} & self.shows.keys()


def spread(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of many ranges, end to end, and the range that each is from."""
    return ranges(first, last - first), np.repeat(np.arange(len(first)), last - first)


def _on_axis(shows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return shows.astype(np.int64)[:, None] * _SHOW + frames


class _Pieces:
    """The stretches of the axis that any of the spans covers, cut at every edge."""

    def __init__(self, layers: Sequence[np.ndarray], people: People) -> None:
        spans = np.concatenate(layers)
        # An end sorts before a start at the same time. A stable sort is quick on runs in order.
        events = np.sort(np.r_[2 * spans[:, 0] + 1, 2 * spans[:, 1]], kind="stable")
        times, depth = events >> 1, np.cumsum(2 * (events & 1) - 1)
        covered = np.flatnonzero((depth[:-1] > 0) & (times[1:] > times[:-1]))
        self.start, self.end = times[covered], times[covered + 1]
        self.people, count = people, len(covered)
        self.speaker = np.full(count, NOBODY, np.int32)
        self.voice = np.full(count, NO_VOICE, np.int32)
        self.link = np.zeros(count, np.float32)
        self.confirmed = np.full(count, UNNAMED, np.int32)
        self.hidden = np.zeros(count, bool)
        self.denials = [np.zeros(0, np.int64)]
        self.suggested = np.full(count, UNNAMED, np.int32)
        self.confidence = np.zeros(count, np.float32)

    def within(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pieces that the spans cover, and which span covers each."""
        return spread(*np.searchsorted(self.start, spans.T))

    def paint_speakers(self, spans: np.ndarray, speakers: np.ndarray, ledger: Ledger) -> None:
        pieces, owners = self.within(spans)
        self.speaker[pieces] = rows = speakers[owners]
        self.voice[pieces] = self.people.merged_into[np.maximum(ledger.voice, NO_VOICE)][rows]
        self.link[pieces] = ledger.confidence[rows]
        self.turn = np.zeros((len(self.start), 2), np.int64)
        self.turn[pieces] = spans[owners]
        self.shared = np.bincount(pieces, minlength=len(self.start)) > 1

    def apply(self, edit: Edit, spans: np.ndarray) -> None:
        people = self.people
        name = people.index_of(edit.name)
        voice = int(people.merged_into[edit.voices[0]]) if edit.voices else NO_VOICE
        if edit.name and voice:
            is_named = people.name_of[voice] == name
            if edit.action == "not" and not is_named:
                self._deny(np.flatnonzero(self.voice == voice), name)
            # A naming that was taken back confirms nothing.
            if edit.action == "not" or not is_named:
                return
        pieces = self.within(spans)[0]
        if edit.name:
            voice = people.voice_of.get(name, NO_VOICE)
        if edit.action == "forget":
            self.hidden[pieces] = True
        elif edit.action == "assign":
            self.confirmed[pieces] = name
            if not voice:  # The voice may well be this person's, unless it is someone else's.
                pieces = pieces[people.name_of[self.voice[pieces]] != UNNAMED]
            self.voice[pieces], self.link[pieces] = voice, 1
        elif edit.action == "not":
            self._deny(pieces, name)
            self.voice[pieces[self.voice[pieces] == voice]] = NO_VOICE

    def _deny(self, pieces: np.ndarray, name: int) -> None:
        if name != UNNAMED:
            self.confirmed[pieces[self.confirmed[pieces] == name]] = UNNAMED
            self.denials.append(self._pairs(pieces, name))

    def _pairs(self, pieces: np.ndarray, names: np.ndarray | int) -> np.ndarray:
        return pieces * len(self.people.names) + names

    def suggest(self, spans: np.ndarray, names: np.ndarray, confidences: np.ndarray) -> None:
        """Give each piece the likeliest name not denied it: a match's, or that of its voice."""
        pieces, owners = self.within(spans)
        # Where given turns overlap, a match counts only for the turn that shows.
        own = ~self.shared[pieces] | (self.turn[pieces] == spans[owners]).all(axis=1)
        pieces, owners = pieces[own], owners[own]
        by_voice = np.flatnonzero((self.people.name_of != UNNAMED)[self.voice])
        pieces = np.r_[pieces, by_voice]
        names = np.r_[names[owners], self.people.name_of[self.voice[by_voice]]]
        confidences = np.r_[confidences[owners], np.minimum(self.link[by_voice], MAX_CONFIDENCE)]
        allowed = ~np.isin(self._pairs(pieces, names), np.concatenate(self.denials))
        pieces, names, confidences = pieces[allowed], names[allowed], confidences[allowed]
        np.maximum.at(self.confidence, pieces, confidences)
        best = confidences == self.confidence[pieces]
        self.suggested[pieces[best]] = names[best]

    def turns(self) -> LabelledTurns:
        confirmed = self.confirmed != UNNAMED
        labels = {
            "speaker": self.speaker,
            "voice": self.voice,
            "link": self.link,
            "name": np.where(confirmed, self.confirmed, self.suggested),
            "confidence": np.where(confirmed, 1, self.confidence),
            "confirmed": confirmed,
        }
        kept = ~self.hidden & ((self.speaker != NOBODY) | confirmed | (self.voice != NO_VOICE))
        opens = np.ones(len(kept), bool)
        opens[1:] = self.start[1:] != self.end[:-1]
        for column in (kept, *labels.values()):
            opens[1:] |= column[1:] != column[:-1]
        first, last = np.flatnonzero(opens & kept), np.flatnonzero(np.roll(opens, -1) & kept)
        start = self.start[first]
        return LabelledTurns(
            show=(start // _SHOW).astype(np.int32),
            start=(start % _SHOW).astype(np.int32),
            end=(self.end[last] % _SHOW).astype(np.int32),
            **{name: column[first] for name, column in labels.items()},
        )
