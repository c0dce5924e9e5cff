"""How a known show is recognised: by hashes of its file's bytes, or else by its sound."""

import base64
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from spkarchive.core.features.frames import ENERGY, STUDIO
from spkarchive.formats.audio.source import opened, read_at

HEAD_BYTES, TAIL_BYTES = 64 << 10, 4 << 10
"""A recorder rewrites the sizes in its header, and moves its closing tags, as a file grows."""
_BLOCK_BYTES = 256 << 10
PROBE_BLOCKS, PROBE_BLOCK_BYTES = 6, 8 << 10
_LEAST_PROBE_ENTROPY_BYTES = 2048

STRETCHES = 16
TAIL_FRAMES = 20
"""The last frames change when a file grows, so they are a stretch of their own."""
SETTLING_FRAMES = 6000
"""If the sound holds a steady tone, so many may change, since its removal looks ahead."""
TOLERANCE, TOLERANCE_PER_FRAME = 0.02, 1e-5
_BUCKET = 0.02
"""The width of the index's bins of mean value per frame: wider than any tolerance."""


class Identity(NamedTuple):
    size: int
    fingerprint: str
    """A hash of every byte."""
    body: str
    """A hash of the bytes that stay as they are when the file grows."""


def _body_span(size: int) -> tuple[int, int]:
    return min(HEAD_BYTES, size // 4), size - min(TAIL_BYTES, size // 4)


def _digest(file: BinaryIO, start: int, end: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(start)
    for position in range(start, end, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, end - position)))
    return digest.digest()


def _identity(file: BinaryIO) -> Identity:
    size = file.seek(0, 2)
    start, end = _body_span(size)
    head, body, tail = (_digest(file, *span) for span in ((0, start), (start, end), (end, size)))
    return Identity(size, hashlib.sha256(head + body + tail).hexdigest()[:32], body.hex()[:16])


def identify(location: str) -> Identity:
    with opened(location) as file:
        return _identity(file)


def identify_with_probe(location: str) -> tuple[Identity, str]:
    with opened(location) as file:
        identity = _identity(file)
        blocks = [read_at(file, start, end - start) for start, end in probe_spans(identity.size)]
    return identity, probe_of(blocks)


def probe_spans(size: int) -> list[tuple[int, int]]:
    """A few blocks, spread evenly from a file's first byte to its last."""
    room = max(size - PROBE_BLOCK_BYTES, 0)
    starts = (room * number // (PROBE_BLOCKS - 1) for number in range(PROBE_BLOCKS))
    return [(start, min(start + PROBE_BLOCK_BYTES, size)) for start in starts]


def probe_of(blocks: Sequence[bytes]) -> str:
    return hashlib.sha256(b"".join(blocks)).hexdigest()[:16]


def is_distinctive(blocks: Sequence[bytes]) -> bool:
    """Whether a probe met more than silence, which files of other content have in common."""
    return len(zlib.compress(b"".join(blocks[1:-1]), 1)) >= _LEAST_PROBE_ENTROPY_BYTES


def has_grown(location: str, now: Identity, before: Identity) -> bool:
    """Whether the file is what it was `before`, with more at its end."""
    if now.size <= before.size:
        return False
    with opened(location) as file:
        return _digest(file, *_body_span(before.size)).hex().startswith(before.body)


def still_holds(location: str, before: Identity) -> bool:
    """Whether the file is what it was `before`, or has only grown."""
    now = identify(location)
    return now == before or has_grown(location, now, before)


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
    """The sums of a show's feature values over 17 stretches, whatever its file's tags or container.

    Sums are compared within a tolerance, since two machines round features differently, and yet a
    bleeped word changes one by far more. They hold no voiceprint, so `forget` leaves them, and so
    can tell the show again.
    """

    frames: int = 0
    """0 if the sound is unknown. Such a print matches nothing."""
    packed: str = ""
    """The sums, as little-endian float32 in base 64."""
    left_out: Sequence[Sequence[int]] = ()
    """Disjoint spans that were erased before the print was taken, in a show of format 1."""
    with_tones: bool = False
    """Whether it is of features of format 1, from which no steady tones were removed."""
    packet_hash: str = ""
    """Of compressed audio. It outlasts a new header that shifts all samples, as a LAME tag does."""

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
        self._by_packets: dict[str, str] = {}
        self.with_tones = False
        """Whether any print is."""

    def add(self, key: str, sound: SoundPrint) -> None:
        self.with_tones |= sound.with_tones
        if sound.packet_hash:
            self._by_packets[sound.packet_hash] = key
        if sound.frames:
            self._bins[sound.frames, None if sound.left_out else _bin(sound)].append((key, sound))

    def copy(self) -> "SoundIndex":
        other = SoundIndex()
        other.with_tones, other._by_packets = self.with_tones, dict(self._by_packets)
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
        if sound.packet_hash in self._by_packets:
            yield self._by_packets[sound.packet_hash]
        if features is not None:
            entries = self._bins.get((sound.frames, None), ())
            yield from (key for key, known in entries if known.agrees_with(features))


def _bin(sound: SoundPrint) -> int:
    return int(sound.sums.sum(dtype=np.float64) / sound.frames // _BUCKET)
