"""Who speaks when in a whole archive: the ledger and the matches, as people have corrected them."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import Action, Edit, Span, read_edits
from spkarchive.archive.lanes import NOBODY as NOBODY
from spkarchive.archive.lanes import AnchoredSpans, Pieces, on_axis
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.people import People, Person
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.archive.repeats import Repeats
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED

SHOWS_PER_BATCH = 1000
"""Resolved at a time, since that takes five times the memory of its result."""


@dataclass(frozen=True)
class LabelledTurns:
    """Columns, in the order of show and start. Turns of different speakers may overlap."""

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

    def refreshed(self) -> Self:
        """With the edits as they are now. Only the files of new ones are read."""
        return self.with_edits(read_edits(self.archive.root, self.edits))

    def with_edits(self, edits: Sequence[Edit]) -> Self:
        if edits == self.edits:
            return self
        labels = copy(self)
        labels.edits, labels.people = edits, People(self.ledger, edits)
        for stale in ("turns", "_matches", "_applied"):
            vars(labels).pop(stale, None)
        return labels

    @cached_property
    def shows(self) -> dict[int, Show]:
        """By their index in the ledger."""
        shows = self.archive.shows
        return {
            index: shows[show] for show, index in self.ledger.show_indices.items() if show in shows
        }

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats.read(self.archive.root)

    @cached_property
    def _applied(self) -> list[Edit]:
        """The edits, with their spans in every airing of that audio."""
        return self.repeats.following([self._on_these_channels(edit) for edit in self.edits])

    def _on_these_channels(self, edit: Edit) -> Edit:
        shows = self.archive.shows
        changed = {
            show
            for show, reading in edit.readings.items()
            if show in shows and reading != reading_in(shows[show].choices)
        }
        if not changed:
            return edit
        return edit.model_copy(update={"spans": [s for s in edit.spans if s.show not in changed]})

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
        """The shows in which that name or voice may speak: quicker than reading all turns."""
        ledger, people = self.ledger, self.people
        voice = people.voice_of.get(person.name, person.voice)
        linked = people.merged_into[np.maximum(ledger.voice, NO_VOICE)] == voice
        show_indices = set(ledger.speaker_show[linked].tolist()) if voice else set()
        found = self.placed_matches()[0]
        show_indices |= set(found[found[:, 3] == person.name, 0].tolist())
        return (show_indices & self.shows.keys()) | self.edited_shows("assign")

    def turns_in(self, show_indices: Iterable[int], with_ignored: bool = False) -> LabelledTurns:
        """The turns of some of `shows`."""
        show_indices = sorted(set(show_indices))
        batches = np.array_split(
            np.array(show_indices, int), 1 + len(show_indices) // SHOWS_PER_BATCH
        )
        parts = [self._resolved(batch, with_ignored) for batch in batches]
        keys = list(parts[0])
        return LabelledTurns(**{k: np.concatenate([part.pop(k) for part in parts]) for k in keys})

    def all_turns_of(self, show: Show) -> LabelledTurns:
        """Also the ignored ones. A show that is yet to be linked has none."""
        index = self.ledger.show_indices.get(show.id)
        return self.turns_in([] if index is None else [index], with_ignored=True)

    def _resolved(self, show_indices: np.ndarray, with_ignored: bool) -> dict[str, np.ndarray]:
        ledger = self.ledger
        shows = np.zeros(len(ledger.show), bool)
        shows[show_indices] = True
        rows = np.flatnonzero(shows[ledger.turn_show])
        spoken = on_axis(ledger.turn_show[rows], ledger.turn_frames.take(rows, axis=0))
        found, confidences = self.placed_matches()
        here = shows[found[:, 0]]
        found, confidences = found[here], confidences[here]
        matched = on_axis(found[:, 0], found[:, 1:3])
        wanted = set(ledger.show[shows].tolist())
        edited = [
            (edit, self._spans(edit.spans, wanted), self._spans(edit.kept, wanted))
            for edit in self._applied
            if (edit.action == "not" and not edit.spans)
            or any(span.show in wanted for span in edit.spans)
        ]
        if edited:
            turn_edges = np.sort(spoken, axis=None, kind="stable")
            edited = [
                (edit, spans if edit.action == "forget" else spans.snapped(turn_edges), kept)
                for edit, spans, kept in edited
            ]
        cuts = [edges for _, *both in edited for one in both for edges in (one.spans, one.anchors)]
        pieces = Pieces(spoken, ledger.turn_speaker[rows], [matched, *cuts], ledger, self.people)
        for edit, spans, kept in edited:
            pieces.apply(edit, spans, kept)
        pieces.suggest(matched, found[:, 3], confidences)
        return pieces.joined(with_ignored)

    def _spans(self, spans: Iterable[Span], shows: set[str]) -> AnchoredSpans:
        """Those that lie in `shows`, on the time axis."""
        show_indices = self.ledger.show_indices
        known = [
            (show_indices[show], start, end, *(anchor or (start, end)), anchor is not None)
            for show, start, end, anchor in spans
            if show in shows
        ]
        rows = np.array(known, np.int64).reshape(-1, 6)
        edges = on_axis(rows[:, 0], rows[:, 1:5])
        return AnchoredSpans(edges[:, :2], edges[:, 2:], rows[:, 5].astype(bool))

    def placed_matches(self) -> tuple[np.ndarray, np.ndarray]:
        """The matches whose show and name still exist, with their indices now; and confidences."""
        return self._matches

    @cached_property
    def _matches(self) -> tuple[np.ndarray, np.ndarray]:
        matches, show_indices, people = self.matches, self.ledger.show_indices, self.people
        shows = np.array([show_indices.get(show, -1) for show in matches.show.tolist()], np.int32)
        # Until the next tracking, the matches of a renamed person are under the old name.
        renamed = {edit.stored_name: edit.name for edit in self.edits if edit.stored_name}
        current = (n if n in people.names else renamed.get(n, n) for n in matches.name.tolist())
        names = np.array(list(map(people.index_of, current)), np.int32)
        found = np.c_[shows[matches.found[:, 0]], matches.found[:, 1:3], names[matches.found[:, 3]]]
        kept = (found[:, 0] >= 0) & (found[:, 3] != UNNAMED)
        return found[kept], matches.confidence[kept]

    def spans_of(self, turns: LabelledTurns) -> list[Span]:
        """Spans that mean the speakers of `turns`, and nobody who overlaps them."""
        anchors = {row: self.anchor_of(row) for row in np.unique(turns.speaker).tolist()}
        rows = np.c_[turns.show, turns.start, turns.end, turns.speaker].tolist()
        return [Span(self.shows[at].id, start, end, anchors[row]) for at, start, end, row in rows]

    def anchor_of(self, speaker: int) -> tuple[int, int] | None:
        """The frames of the turn in which a speaker of the ledger speaks alone for longest."""
        if speaker == NOBODY:
            return None
        index = int(self.ledger.speaker_show[speaker])
        turns = self.ledger.turns_of(index)
        own = turns.speaker == speaker - self.ledger.first_speakers[index]
        mine, others = turns.spans[own], turns.spans[~own]
        shared = np.minimum(mine[:, 1:], others[:, 1]) - np.maximum(mine[:, :1], others[:, 0])
        alone = mine[:, 1] - mine[:, 0] - np.maximum(shared, 0).sum(axis=1)
        start, end = mine[alone.argmax()].tolist()
        return start, end

    def talked_over(self, turns: LabelledTurns) -> list[Span]:
        """The parts of other speakers' turns that overlap `turns`."""
        everyone = self.turns_in(np.unique(turns.show).tolist(), with_ignored=True)
        in_show = dict(everyone.grouped(everyone.show))
        spans = []
        for index, own in turns.grouped(turns.show):
            others = in_show[index]
            start = np.maximum(own.start[:, None], others.start)
            end = np.minimum(own.end[:, None], others.end)
            same = (own.speaker[:, None] == others.speaker) & (own.start[:, None] == others.start)
            pairs = np.nonzero((start < end) & ~same.any(axis=0))
            spans += self.spans_of(replace(others[pairs[1]], start=start[pairs], end=end[pairs]))
        return spans

    def speaker_numbers(self, turns: LabelledTurns) -> np.ndarray:
        """Within each turn's show, or NOBODY."""
        numbers = turns.speaker - self.ledger.first_speakers[turns.show]
        return np.where(turns.speaker == NOBODY, NOBODY, numbers)

    def edited_shows(self, *actions: Action) -> set[int]:
        edits = (edit for edit in self._applied if edit.action in actions)
        shows = {span.show for edit in edits for span in edit.spans}
        return {self.ledger.show_indices.get(show, -1) for show in shows} & self.shows.keys()
