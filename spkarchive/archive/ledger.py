"""The ledger: every turn of the archive, with the voice that linking gave its speaker.

It keeps its own copy of the turns, by which voice ids pass to a show's new speakers after a redo.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from spkarchive.archive import spares
from spkarchive.archive.manifest import read_manifest
from spkarchive.archive.reader import fingerprint_in
from spkarchive.core.turns import Turns
from spkarchive.storage.files import ZIPPED, DamagedStore, MissingStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import load_store

VOICES_FOLDER = "voices"
LEDGER_NAME = f"{VOICES_FOLDER}/ledger{ZIPPED}"
UNLINKED = -1
"""The voice of a speaker whom linking has yet to reach."""

LEDGER = Layout(
    "ledger",
    1,
    "An archive's turns and speakers, and the voice of each speaker.",
    (
        Variable("show", ("show",), "string", "The show's id."),
        Variable("summary", ("show",), "string", "The summary that the show's rows are from."),
        Variable(
            "reading",
            ("show",),
            "string",
            "The channel and track that the rows are from; empty if unknown.",
            optional=True,
        ),
        Variable("speaker_show", ("speaker",), "int32", "The position of the speaker's show."),
        Variable("seconds", ("speaker",), "float32", "How long the speaker speaks."),
        Variable("voice", ("speaker",), "int32", "0 for none; -1 while it is yet to be linked."),
        Variable("confidence", ("speaker",), "float32", "That the speaker is that voice."),
        Variable(
            "rival", ("speaker",), "int32", "The likeliest other voice; 0 for none.", optional=True
        ),
        Variable(
            "rival_confidence",
            ("speaker",),
            "float32",
            "That the speaker is the rival's person.",
            optional=True,
        ),
        Variable(
            "gender_score",
            ("speaker",),
            "float32",
            "About -1 for a woman and 1 for a man; 0 if unknown.",
            optional=True,
        ),
        Variable("turn_speaker", ("turn",), "int32", "The position of the turn's speaker."),
        Variable("turn_frames", ("turn", "edge"), "int32", "The start and end frames."),
        Variable("merged", ("merge", "edge"), "int32", "A voice, and the one that it became."),
        Variable("next_voice", ("one",), "int32", "The lowest voice number never given."),
    ),
)


@dataclass
class Ledger:
    """The variables of `LEDGER`. Speakers are in the order of their shows, and so are turns."""

    show: np.ndarray
    summary: np.ndarray
    reading: np.ndarray
    speaker_show: np.ndarray
    seconds: np.ndarray
    voice: np.ndarray
    confidence: np.ndarray
    rival: np.ndarray
    rival_confidence: np.ndarray
    gender_score: np.ndarray
    turn_speaker: np.ndarray
    turn_frames: np.ndarray
    merged: np.ndarray
    next_voice: np.ndarray

    @classmethod
    def read(cls, root: str) -> Self:
        """An empty one if the archive has never been linked."""
        try:
            arrays = spares.read(root, LEDGER_NAME, lambda found: load_store(found, LEDGER)[0])
            if arrays is None and (manifest := read_manifest(root)) and manifest.has_ledger:
                raise MissingStore.at(f"{root}/{LEDGER_NAME}")
        except DamagedStore as error:
            raise DamagedStore(
                f"{error}; restore it from a backup, or run `spkarchive index --accept-loss`, "
                "which gives all voices new ids, so that edits about the old ones no longer apply"
            ) from None
        return cls.of(**arrays) if arrays else cls.of(next_voice=[1])

    @classmethod
    def of(cls, **given: Any) -> Self:
        """What is not given is empty, or zero for each speaker."""
        zeros = np.zeros(np.shape(given.get("voice", ())))
        given = {v.name: zeros for v in LEDGER.variables if v.dims == ("speaker",)} | given
        given.setdefault("reading", np.full(np.shape(given.get("show", ())), ""))
        return cls(
            **{
                v.name: np.asarray(
                    given.get(v.name, np.zeros((0, 2)[: len(v.dims)])), v.numpy_dtype
                )
                for v in LEDGER.variables
            }
        )

    def write(self, root: str) -> None:
        spares.write_arrays(root, LEDGER_NAME, LEDGER, vars(self))

    @cached_property
    def show_indices(self) -> dict[str, int]:
        """Each show's position, by its id."""
        return {show: show_index for show_index, show in enumerate(self.show.tolist())}

    def fingerprints(self) -> dict[str, str]:
        """Each show's, by its id."""
        return dict(zip(self.show.tolist(), map(fingerprint_in, self.summary), strict=True))

    @cached_property
    def turn_show(self) -> np.ndarray:
        return self.speaker_show[self.turn_speaker]

    @cached_property
    def first_speakers(self) -> np.ndarray:
        """(shows + 1,)"""
        return np.searchsorted(self.speaker_show, np.arange(len(self.show) + 1))

    @cached_property
    def _first_turns(self) -> np.ndarray:
        return np.searchsorted(self.turn_show, np.arange(len(self.show) + 1))

    def speakers_of(self, show_index: int) -> np.ndarray:
        return np.arange(*self.first_speakers[show_index : show_index + 2])

    def turns_of(self, show_index: int) -> Turns:
        rows = slice(*self._first_turns[show_index : show_index + 2])
        numbers = self.turn_speaker[rows] - self.first_speakers[show_index]
        return Turns.from_spans(self.turn_frames[rows], numbers)

    def keeping(self, shows: np.ndarray) -> Self:
        """With only the shows for which `shows` is true."""
        speakers = shows[self.speaker_show]
        masks = {"show": shows, "speaker": speakers, "turn": speakers[self.turn_speaker]}
        kept = {
            v.name: getattr(self, v.name)[masks.get(v.dims[0], slice(None))]
            for v in LEDGER.variables
        }
        kept["speaker_show"] = (np.cumsum(shows) - 1)[kept["speaker_show"]]
        kept["turn_speaker"] = (np.cumsum(speakers) - 1)[kept["turn_speaker"]]
        return self.of(**kept)

    def extended(self, others: Sequence[Self]) -> Self:
        """With the shows of `others` after its own."""
        ledgers = [self, *others]
        columns = {f.name: [getattr(ledger, f.name) for ledger in ledgers] for f in fields(self)}
        for name, target in (("speaker_show", "show"), ("turn_speaker", "voice")):
            offsets = np.cumsum([0, *map(len, columns[target])])
            columns[name] = [rows + n for rows, n in zip(columns[name], offsets, strict=False)]
        return self.of(**{name: np.concatenate(parts) for name, parts in columns.items()})


def numbers_within(owners: np.ndarray) -> np.ndarray:
    """Each speaker's number within their show, from each speaker's show."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)
