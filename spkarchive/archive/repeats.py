"""The table of repeats, and the edits that follow a stretch of audio to its other airings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from spkarchive.archive import spares
from spkarchive.archive.edits import Edit, Span
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.repeats.copies import Copies, Stretch
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import load_store

REPEATS_FOLDER = "repeats"
REPEATS_NAME = f"{REPEATS_FOLDER}/table{ZIPPED}"
MARGIN_FRAMES = FRAME_RATE * 3 // 10
"""An edit reaches this far beyond the edges of a repeat, which are not exact."""

REPEATS = Layout(
    "repeats",
    1,
    "The shows that have been searched for repeats, in order, and the matches between them.",
    (
        Variable("key", ("entry",), "string", "Unique; the ids of items begin with it."),
        Variable("show", ("entry",), "string", "The show's id."),
        Variable("sound", ("entry",), "string", "Its fingerprint file; empty once that is gone."),
        Variable("part", ("entry",), "string", "The part that holds its new audio, if any does."),
        Variable(
            "matches",
            ("match", "match_field"),
            "int32",
            "Entry, start and end; the entry that first held the audio, and its start there.",
        ),
    ),
)


@dataclass(frozen=True)
class Repeats:
    """The variables of `REPEATS`. A `Stretch` goes by entry, and a `Span` by show id.

    A show that is removed or has grown keeps its entry, as the source of its repeats.
    """

    key: list[str]
    show: list[str]
    sound: list[str]
    part: list[str]
    matches: np.ndarray

    @classmethod
    def read(cls, root: str) -> Self:
        try:
            arrays = spares.read(root, REPEATS_NAME, lambda file: load_store(file, REPEATS)[0])
        except DamagedStore as error:
            raise DamagedStore(
                f"{error}; restore it from a backup, or run `spkarchive index --accept-loss`, "
                "which searches all shows again, but for those that were removed"
            ) from None
        if arrays is None:
            return cls([], [], [], [], np.zeros((0, 5), np.int32))
        matches = arrays.pop("matches")
        return cls(**{name: column.tolist() for name, column in arrays.items()}, matches=matches)

    def write(self, root: str) -> None:
        spares.write_arrays(root, REPEATS_NAME, REPEATS, vars(self))

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.matches)

    @cached_property
    def entries(self) -> dict[str, int]:
        """Each show's latest entry, by its id."""
        return {show: entry for entry, show in enumerate(self.show)}

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {key: entry for entry, key in enumerate(self.key)}

    @cached_property
    def _matched(self) -> set[int]:
        return set(np.unique(self.matches[:, [0, 3]]).tolist())

    def stretches(self, edit: Edit) -> list[Stretch]:
        """The audio that an edit is about."""
        if edit.action == "item":
            entry = self._by_key.get(edit.details["source"])
            return [] if entry is None else [Stretch(entry, *edit.details["frames"])]
        entries = self.entries
        return [Stretch(entries[s.show], s.start, s.end) for s in edit.spans if s.show in entries]

    def following(self, edits: Sequence[Edit]) -> list[Edit]:
        """The edits, each with its spans in every airing. An ignored item becomes an `ignore`.

        `forget` is left alone: it lists every airing itself, since it must outlast the matches.
        """
        return [edit.model_copy(update=c) if (c := self._changes(edit)) else edit for edit in edits]

    def _changes(self, edit: Edit) -> dict[str, Any]:
        if (changes := self._changes_by_edit.get(edit.id)) is None:
            changes = {}
            if edit.action == "item" and edit.details.get("ignored"):
                if spans := list(self._airings_of_item(edit)):
                    changes |= {"action": "ignore", "spans": spans}
            elif edit.action != "forget" and (more := list(self.elsewhere(edit.spans))):
                changes["spans"] = [*edit.spans, *more]
            self._changes_by_edit[edit.id] = changes
        return changes

    @cached_property
    def _changes_by_edit(self) -> dict[str, dict[str, Any]]:
        return {}

    def _airings_of_item(self, edit: Edit) -> Iterator[Span]:
        for item in self.stretches(edit):
            for (entry, start, end), _ in ((item, 0), *self.copies.elsewhere(item)):
                if self.sound[entry]:
                    yield Span(self.show[entry], max(start - MARGIN_FRAMES, 0), end + MARGIN_FRAMES)

    def elsewhere(self, spans: Iterable[Span], anchored: bool = False) -> Iterator[Span]:
        """The spans' other airings, in the shows that the archive holds.

        A span's anchor moves with it. If that turn was not repeated, the copy means whoever
        speaks most in it; with `anchored`, it is left out.
        """
        for span in spans:
            if (entry := self.entries.get(span.show, -1)) not in self._matched:
                continue
            turns = self.copies.elsewhere(Stretch(entry, *span.anchor)) if span.anchor else ()
            anchors = {(turn.show, moved): turn[1:] for turn, moved in turns}
            own = Stretch(entry, span.start, span.end)
            for (other, start, end), moved in self.copies.elsewhere(own, MARGIN_FRAMES):
                anchor = anchors.get((other, moved))
                if self.sound[other] and (anchor or not anchored):
                    yield Span(
                        self.show[other], start, end, anchor or (span.anchor and (start, end))
                    )
