"""The speakers of many shows, as linking and tracking read them: in memory or from an archive."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from spkarchive.core.models.model import Model
from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.hashing import SignHashes, sign_hashes
from spkarchive.core.recognition.voiceprint import Voiceprint

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, in order. It may run the function on other machines."""


class SpeakerSource(Protocol):
    """Cheap to pickle, so that workers can read the speakers themselves."""

    @property
    def hashes(self) -> SignHashes: ...

    def voiceprints(self, rows: Sequence[int]) -> list[Voiceprint]: ...


@dataclass(frozen=True)
class Speakers:
    """A row each, in the order of their shows. Linking fills in `voices` and `confidences`."""

    shows: np.ndarray
    seconds: np.ndarray
    voices: np.ndarray
    confidences: np.ndarray
    stored: np.ndarray
    """Which speakers have a voiceprint."""
    repeated: np.ndarray
    """Which speakers are audio that was aired before, and so no evidence about anybody."""
    source: SpeakerSource

    @classmethod
    def of(
        cls,
        shows: Sequence[Sequence[Voiceprint]],
        model: Model,
        seconds: Sequence[np.ndarray] | None = None,
    ) -> Self:
        """Speakers who are all in memory, and not yet linked. `seconds` has an array per show."""
        voiceprints = [voiceprint for show in shows for voiceprint in show]
        spoken = np.array([voiceprint.seconds() for voiceprint in voiceprints])
        return cls(
            shows=np.repeat(np.arange(len(shows)), [len(show) for show in shows]),
            seconds=spoken if seconds is None else np.concatenate([[], *seconds]),
            voices=np.full(len(voiceprints), NO_VOICE),
            confidences=np.zeros(len(voiceprints)),
            stored=spoken > 0,
            repeated=np.zeros(len(voiceprints), bool),
            source=_InMemory(voiceprints, model),
        )

    def in_show(self, show: int) -> np.ndarray:
        return np.arange(*self.shows.searchsorted(np.array([show, show + 1], self.shows.dtype)))

    def longest_first(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(-self.seconds[rows], kind="stable")]

    def people(self, rows: np.ndarray) -> np.ndarray:
        """Each row's voice or, where it has none, a negative number of its own."""
        return np.where(self.voices[rows] > NO_VOICE, self.voices[rows], -1 - rows)

    def appearances(self) -> np.ndarray:
        """By voice: its number of speakers, without repeats."""
        voices = np.maximum(self.voices, NO_VOICE)
        return np.bincount(voices, (voices != NO_VOICE) & ~self.repeated, 1).astype(int)


@dataclass(frozen=True)
class _InMemory:
    everybody: list[Voiceprint]
    model: Model

    @cached_property
    def hashes(self) -> SignHashes:
        return sign_hashes(self.everybody, self.model)

    def voiceprints(self, rows: Sequence[int]) -> list[Voiceprint]:
        return [self.everybody[row] for row in rows]
