"""Recognises a show by its sound, whatever its file's name, tags or container.

A print is the sum of a show's feature values over each of 17 stretches. Sums are compared within
a tolerance, since two machines round features differently, and yet a bleeped word changes one by
far more. They hold no voiceprint, so `forget` leaves them, and so can tell the show again.
"""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spkarchive.core.features.frames import ENERGY, STUDIO

STRETCHES = 16
TAIL_FRAMES = 20
"""The last frames change when a file grows, so they are a stretch of their own."""
SETTLING_FRAMES = 6000
"""If the sound holds a steady tone, so many may change, since its removal looks ahead."""
TOLERANCE, TOLERANCE_PER_FRAME = 0.02, 1e-5
_BUCKET = 0.02
"""The width of the index's bins of mean value per frame: wider than any tolerance."""


def _edges(frames: int) -> list[int]:
    """edge_i = n (i / 16)^3: short stretches first, so that most comparisons end at once."""
    body = max(frames - TAIL_FRAMES, 0)
    return [*(body * i**3 // STRETCHES**3 for i in range(STRETCHES + 1)), frames]


def _sum(features: np.ndarray, start: int, end: int, left_out: Sequence[Sequence[int]]) -> float:
    total = float(features[start:end, STUDIO, : ENERGY + 1].sum(dtype=np.float64))
    for first, last in left_out:
        if first < end and last > start:
            total -= _sum(features, max(first, start), min(last, end), ())
    return total


def _tolerance(frames: int | np.ndarray) -> float | np.ndarray:
    return TOLERANCE + TOLERANCE_PER_FRAME * frames


class SoundPrint(NamedTuple):
    frames: int = 0
    """0 if the sound is unknown. Such a print matches nothing."""
    packed: str = ""
    """The sums, as little-endian float32 in base 64."""
    left_out: Sequence[Sequence[int]] = ()
    """Disjoint spans that were erased before the print was taken, in a show of format 1."""

    @classmethod
    def of(cls, features: np.ndarray, left_out: Sequence[Sequence[int]] = ()) -> Self:
        sums = [_sum(features, *stretch, left_out) for stretch in pairwise(_edges(len(features)))]
        packed = base64.b64encode(np.array(sums, "<f4").tobytes())
        return cls(len(features), packed.decode(), left_out)

    @property
    def sums(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.packed), "<f4")

    @property
    def is_constant(self) -> bool:
        """Whether every stretch is alike, as in digital silence."""
        lengths = np.diff(_edges(self.frames))
        if not self.frames:
            return False
        rate = self.sums[-2] / max(lengths[-2], 1)
        return bool((np.abs(self.sums - rate * lengths) <= _tolerance(lengths))[:-1].all())

    def equals(self, other: "SoundPrint") -> bool:
        """For prints that leave nothing out."""
        if not 0 < self.frames == other.frames:
            return False
        differences = np.abs(self.sums - other.sums)
        return bool((differences <= _tolerance(np.diff(_edges(self.frames)))).all())

    def agrees_with(self, features: np.ndarray) -> bool:
        """Whether `features` begin with this sound or, if they are shorter, are its beginning."""
        compared = self._frames_alike(features) or 0
        return compared > sum(max(min(b, compared) - a, 0) for a, b in self.left_out)

    def may_begin_with(self, features: np.ndarray) -> bool:
        """The same, but also if `features` are too short to tell."""
        return self._frames_alike(features) is not None

    def _frames_alike(self, features: np.ndarray) -> int | None:
        """The end of the last stretch that both have whole; None if any of those differs.

        After a minute that agrees, the end of the shorter sound may differ.
        """
        shared = min(len(features), self.frames)
        end = shared if len(features) == self.frames else shared - TAIL_FRAMES
        compared = 0
        for (first, last), expected in zip(pairwise(_edges(self.frames)), self.sums, strict=False):
            if last > end:
                break
            found = _sum(features, first, last, self.left_out)
            if abs(found - expected) > _tolerance(last - first):
                is_settling = len(features) != self.frames and last > shared - SETTLING_FRAMES
                return compared if is_settling and compared >= SETTLING_FRAMES else None
            compared = last
        return compared


class SoundIndex:
    """Finds the show with a given sound, without comparing it to every show of its length."""

    def __init__(self) -> None:
        self._bins: dict[tuple[int, int | None], list[tuple[str, SoundPrint]]] = defaultdict(list)

    def add(self, key: str, sound: SoundPrint) -> None:
        if sound.frames:
            self._bins[sound.frames, None if sound.left_out else _bin(sound)].append((key, sound))

    def copy(self) -> "SoundIndex":
        other = SoundIndex()
        other._bins.update((key, list(entries)) for key, entries in self._bins.items())
        return other

    def keys_of(self, sound: SoundPrint, features: np.ndarray | None = None) -> Iterator[str]:
        """Prints that leave something out are found only with the `features` of `sound`."""
        if not sound.frames:
            return
        own = _bin(sound)
        for near in (own, own - 1, own + 1):
            entries = self._bins.get((sound.frames, near), ())
            yield from (key for key, known in entries if known.equals(sound))
        if features is not None:
            entries = self._bins.get((sound.frames, None), ())
            yield from (key for key, known in entries if known.agrees_with(features))


def _bin(sound: SoundPrint) -> int:
    return int(sound.sums.sum(dtype=np.float64) / sound.frames // _BUCKET)
