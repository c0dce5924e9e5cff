"""Applies edits and matches to turns, keeping one lane for each speaker.

All shows lie on one time axis, which is cut wherever anything starts or ends. A piece is one
speaker between two cuts, so overlapping speakers have a piece each. Voices, names and edits are
set on the pieces, and a speaker's neighbouring pieces that come out alike are joined again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spkarchive.archive.edits import Edit
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.people import People
from spkarchive.core.features.frames import FRAME_RATE, ranges
from spkarchive.core.people import MAX_CONFIDENCE, NO_VOICE, UNNAMED, overlap_ratio

NOBODY = -1
SHOW_FRAMES = 1 << 32
"""Show n starts at n times this on the axis."""
ROUNDING_FRAMES = FRAME_RATE // 20
"""Times are shown to a tenth of a second, so a time that is typed back may be this far off."""


class AnchoredSpans(NamedTuple):
    """Spans on the axis, each with the turn that says whom it means."""

    spans: np.ndarray
    anchors: np.ndarray
    """(spans, 2), like `spans`. A span without an anchor is its own."""
    anchored: np.ndarray

    def snapped(self, edges: np.ndarray) -> "AnchoredSpans":
        """With each time moved to the nearest of the sorted `edges`, if that is only rounding."""
        if not len(edges):
            return self
        after = np.searchsorted(edges, self.spans).clip(1, len(edges) - 1)
        nearest = edges[after - (self.spans - edges[after - 1] <= edges[after] - self.spans)]
        spans = np.where(np.abs(nearest - self.spans) <= ROUNDING_FRAMES, nearest, self.spans)
        return self._replace(spans=np.where(spans[:, :1] < spans[:, 1:], spans, self.spans))


def on_axis(shows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return shows.astype(np.int64)[:, None] * SHOW_FRAMES + frames


def spread(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of many ranges, end to end, and the range that each is from."""
    return ranges(first, last - first), np.repeat(np.arange(len(first)), last - first)


def _best_of_each(groups: Sequence[np.ndarray], scores: Sequence[np.ndarray]) -> np.ndarray:
    """The row with the highest `scores`, the first deciding, for each value of `groups`."""
    order = np.lexsort([*reversed(scores), *reversed(groups)])
    last = np.ones(len(order), bool)
    last[:-1] = np.any([column[order][1:] != column[order][:-1] for column in groups], axis=0)
    return order[last]


class Pieces:
    """In order of time. Where only `others` have a span, the speaker is NOBODY."""

    def __init__(
        self,
        spoken: np.ndarray,
        speakers: np.ndarray,
        others: Sequence[np.ndarray],
        ledger: Ledger,
        people: People,
    ) -> None:
        """`spoken` is (turns, 2) on the axis, and `speakers` has each turn's row in the ledger."""
        self._cut(np.concatenate([spoken, *others]))
        turns = self._split_by_speaker(spoken, speakers)
        self._turn = np.r_[spoken, [[0, 0]]].take(turns, axis=0)
        """(pieces, 2): the whole turn that each piece is part of."""
        self.speaker = np.r_[speakers, NOBODY].astype(np.int32)[turns]
        voices = np.maximum(np.r_[ledger.voice, NO_VOICE][self.speaker], NO_VOICE)
        self.voice = people.merged_into[voices]
        self.link = np.append(ledger.confidence, np.float32(0))[self.speaker]
        self.people, count = people, len(turns)
        self.confirmed = np.full(count, UNNAMED, np.int32)
        self.erased, self.ignored = np.zeros((2, count), bool)
        self._denials = [np.zeros(0, np.int64)]
        self._suggested = np.full(count, UNNAMED, np.int32)
        self._confidence = np.zeros(count, np.float32)

    def _cut(self, spans: np.ndarray) -> None:
        # An end sorts before a start at the same time. A stable sort is quick on runs in order.
        events = np.sort(np.r_[2 * spans[:, 0] + 1, 2 * spans[:, 1]], kind="stable")
        times, depth = events >> 1, np.cumsum(2 * (events & 1) - 1)
        covered = np.flatnonzero((depth[:-1] > 0) & (times[1:] > times[:-1]))
        self.start, self.end = times[covered], times[covered + 1]

    def _split_by_speaker(self, spoken: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """Repeat each stretch for every speaker in it. Returns each piece's turn, or -1."""
        stretches, turns = self._within(spoken)
        counts = np.bincount(stretches, minlength=len(self.start))
        crowded = np.flatnonzero(counts[stretches] > 1)
        # Given turns of one speaker may overlap each other, and count once.
        distinct = crowded[_best_of_each([stretches[crowded], speakers[turns[crowded]]], [])]
        rows = np.r_[np.flatnonzero(counts[stretches] == 1), distinct]
        silent = np.flatnonzero(counts == 0)
        stretches = np.r_[stretches[rows], silent]
        order = np.argsort(stretches, kind="stable")
        self.start, self.end = self.start[stretches[order]], self.end[stretches[order]]
        self._overlapped = counts[stretches[order]] > 1
        return np.r_[turns[rows], np.full(len(silent), -1)][order]

    def _within(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pieces that the spans cover, and which span covers each."""
        return spread(*np.searchsorted(self.start, spans.T))

    def _meant(self, stretches: AnchoredSpans, all_unless_anchored: bool = False) -> np.ndarray:
        """(2, pieces): as `_within`, but with one speaker where several overlap.

        That is the speaker of the anchor, or else the one whose turn fits the span best.
        """
        spans, anchors, anchored = stretches
        pieces, owners = self._within(spans)
        doubtful = self._overlapped[pieces] & (anchored[owners] | (not all_unless_anchored))
        if doubtful.any():
            rows = np.flatnonzero(doubtful)
            rivals, owner = pieces[rows], owners[rows]
            asked, positions = np.unique(owner, return_inverse=True)
            is_anchors = self.speaker[rivals] == self._speakers_of(anchors[asked])[positions]
            fit = overlap_ratio(self._turn[rivals], spans[owner])
            doubtful[rows[_best_of_each([owner, self.start[rivals]], [is_anchors, fit])]] = False
        return np.array([pieces[~doubtful], owners[~doubtful]])

    def _speakers_of(self, anchors: np.ndarray) -> np.ndarray:
        """The speaker of the turn that fits each anchor best."""
        pieces, owners = self._within(anchors)
        best = _best_of_each([owners], [overlap_ratio(self._turn[pieces], anchors[owners])])
        speakers = np.full(len(anchors), NOBODY)
        speakers[owners[best]] = self.speaker[pieces[best]]
        return speakers

    def apply(self, edit: Edit, spans: AnchoredSpans, kept: AnchoredSpans) -> None:
        """`spans` and `kept` are those of the edit."""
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
        pieces = self._meant(spans, all_unless_anchored=edit.action != "assign")[0]
        if edit.name:
            voice = people.voice_of.get(name, NO_VOICE)
        if edit.action == "forget":
            self.erased[np.setdiff1d(pieces, self._meant(kept)[0])] = True
        elif edit.action == "ignore":
            self.ignored[pieces] = True
        elif edit.action == "assign":
            self.confirmed[pieces], self.ignored[pieces] = name, False
            if not voice:  # The voice may well be this person's, unless it is someone else's.
                pieces = pieces[people.name_of[self.voice[pieces]] != UNNAMED]
            self.voice[pieces], self.link[pieces] = voice, 1
        elif edit.action == "not":
            self._deny(pieces, name)
            self.voice[pieces[self.voice[pieces] == voice]] = NO_VOICE

    def _deny(self, pieces: np.ndarray, name: int) -> None:
        if name != UNNAMED:
            self.confirmed[pieces[self.confirmed[pieces] == name]] = UNNAMED
            self._denials.append(self._pairs(pieces, name))

    def _pairs(self, pieces: np.ndarray, names: np.ndarray | int) -> np.ndarray:
        return pieces * len(self.people.names) + names

    def suggest(self, spans: np.ndarray, names: np.ndarray, confidences: np.ndarray) -> None:
        """Give each piece the likeliest name not denied it: a match's, or that of its voice."""
        anchors = _longest_alike(spans, names, confidences) if self._overlapped.any() else spans
        pieces, owners = self._meant(AnchoredSpans(spans, anchors, np.ones(len(spans), bool)))
        by_voice = np.flatnonzero((self.people.name_of != UNNAMED)[self.voice])
        pieces = np.r_[pieces, by_voice]
        names = np.r_[names[owners], self.people.name_of[self.voice[by_voice]]]
        confidences = np.r_[confidences[owners], np.minimum(self.link[by_voice], MAX_CONFIDENCE)]
        allowed = ~np.isin(self._pairs(pieces, names), np.concatenate(self._denials))
        pieces, names = pieces[allowed], names[allowed]
        confidences = confidences[allowed].astype(self._confidence.dtype)  # To compare as equal.
        np.maximum.at(self._confidence, pieces, confidences)
        best = confidences == self._confidence[pieces]
        self._suggested[pieces[best]] = names[best]

    def joined(self, with_ignored: bool) -> dict[str, np.ndarray]:
        """The columns of `LabelledTurns`."""
        confirmed = self.confirmed != UNNAMED
        labels = {
            "speaker": self.speaker,
            "voice": self.voice,
            "link": self.link,
            "name": np.where(confirmed, self.confirmed, self._suggested),
            "confidence": np.where(confirmed, 1, self._confidence),
            "confirmed": confirmed,
        }
        shown = ~self.erased & ((self.speaker != NOBODY) | confirmed | (self.voice != NO_VOICE))
        if not with_ignored:
            shown &= ~self.ignored & (confirmed | ~self.people.ignored[self.voice])
        rows = np.flatnonzero(shown)
        rows = rows[np.argsort(self.speaker[rows], kind="stable")]
        opens = np.ones(len(rows), bool)
        opens[1:] = self.start[rows[1:]] != self.end[rows[:-1]]
        for column in labels.values():
            values = column[rows]
            opens[1:] |= values[1:] != values[:-1]
        in_time = np.argsort(rows[opens], kind="stable")
        first, last = rows[opens][in_time], rows[np.roll(opens, -1)][in_time]
        return {
            "show": (self.start[first] // SHOW_FRAMES).astype(np.int32),
            "start": (self.start[first] % SHOW_FRAMES).astype(np.int32),
            "end": (self.end[last] % SHOW_FRAMES).astype(np.int32),
            **{name: column[first] for name, column in labels.items()},
        }


def _longest_alike(spans: np.ndarray, names: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """For each match, the longest one of its show, name and confidence: the same speaker's.

    It tells two speakers apart whose turns have the same start and end, as Transcriber's have.
    A confidence at the limit may be that of several speakers, but then they have one name.
    """
    keys = [spans[:, 0] // SHOW_FRAMES, names, confidences]
    order = np.lexsort([spans[:, 0] - spans[:, 1], *reversed(keys)])
    first = np.ones(len(order), bool)
    first[1:] = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    anchors = np.empty_like(spans)
    anchors[order] = spans[order[first]][np.cumsum(first) - 1]
    return anchors
