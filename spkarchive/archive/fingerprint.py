"""A show's identity: hashes of its file."""

import hashlib
from typing import BinaryIO, NamedTuple

from spkarchive.formats.audio.source import opened

HEAD_BYTES, TAIL_BYTES = 64 << 10, 4 << 10
"""A recorder rewrites the sizes in its header, and moves its closing tags, as a file grows."""
_BLOCK_BYTES = 256 << 10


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


def identify(location: str) -> Identity:
    with opened(location) as file:
        size = file.seek(0, 2)
        start, end = _body_span(size)
        head, body, tail = (
            _digest(file, *span) for span in ((0, start), (start, end), (end, size))
        )
    return Identity(size, hashlib.sha256(head + body + tail).hexdigest()[:32], body.hex()[:16])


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
