"""Hashes of a file's bytes, by which it is recognised without being decoded."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from spkarchive.formats.audio.source import opened, read_at

HEAD_BYTES, TAIL_BYTES = 64 << 10, 4 << 10
"""A recorder rewrites the sizes in its header, and moves its closing tags, as a file grows."""
_BLOCK_BYTES = 256 << 10
PROBE_BLOCKS, PROBE_BLOCK_BYTES = 6, 8 << 10
_LEAST_PROBE_ENTROPY_BYTES = 2048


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
