"""Finds the stretches of new shows that are the same audio as a stretch of an earlier one.

Equal landmark hashes propose an offset, as in Wang's audio search. The two tracks of sign bits
then confirm it and give the edges, by X-drop extension as in sequence alignment.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from spkarchive.core.features.frames import BLOCK, FRAME_RATE, block_spans, ranges
from spkarchive.core.jit import kernel
from spkarchive.core.repeats.copies import MIN_REPEAT_FRAMES, Match
from spkarchive.core.repeats.fingerprint import (
    INFORMATIVE,
    SIGN_BITS,
    TRACK_STEP_FRAMES,
    AudioFingerprint,
)

_STEP_RATE = FRAME_RATE // TRACK_STEP_FRAMES
_BIT_ERROR_RATE = 0.36
"""Between that of the same audio (0.1 to 0.25) and that of other audio (0.5). A step scores this
less its own rate."""
_ONE_SILENT_SCORE, _BOTH_SILENT_SCORE = -0.1, -0.02
_DROP_SCORE = 2.5 * _STEP_RATE * (0.5 - _BIT_ERROR_RATE)
"""An extension stops this far below its best score: after 2.5 s of other audio."""
_MIN_SCORE = 3 * _STEP_RATE * (_BIT_ERROR_RATE - 0.25)
"""That of 3 s of the same audio at its worst."""
_JITTER_FRAMES = 3
_SUPPORT_FRAMES = 8 * FRAME_RATE
"""A hit counts if another within this time has the same offset."""
_DRIFT_FRAMES = FRAME_RATE // 4
_MOST_COPIES = 4
"""Of landmarks with one hash only the earliest are looked at, so that hits grow linearly."""
_FILTER_BITS = 26


class Landmarks(NamedTuple):
    """Of many shows, in the order of show and time."""

    show: np.ndarray
    frames: np.ndarray
    hashes: np.ndarray


def landmarks_of(fingerprints: dict[int, AudioFingerprint]) -> Landmarks:
    each = fingerprints.values()
    return Landmarks(
        np.repeat(list(fingerprints), [len(one.frames) for one in each]).astype(np.int32),
        np.concatenate([one.frames for one in each]),
        np.concatenate([one.hashes for one in each]),
    )


def find_repeats(
    new: dict[int, AudioFingerprint],
    earlier: Iterable[Landmarks],
    track_of: Callable[[int], np.ndarray],
) -> tuple[list[Match], dict[int, AudioFingerprint]]:
    """The matches of the `new` shows, and their fingerprints without the matched stretches.

    Shows go by rising numbers. `earlier` and `track_of` give the earlier shows, likewise without
    their repeats, so that every match points to the first copy of its audio.
    """
    own = landmarks_of(new)
    table = _ProbeTable(np.concatenate([one.probes() for one in new.values()]))
    hits = np.concatenate([_hits(table, own, some) for some in chain(earlier, [own])])
    if not len(hits) or not len(hits := _supported(hits)):
        return [], new
    matches: list[Match] = []
    novel: dict[int, AudioFingerprint] = {}
    for show, fingerprint in new.items():
        first, last = np.searchsorted(hits[:, 0], [show, show + 1])
        found = _confirmed(
            show,
            fingerprint.track,
            hits[first:last, 1:],
            lambda source: novel[source].track if source in novel else track_of(source),
        )
        found = list(_joined(found))
        novel[show] = fingerprint.without(np.array(found, int).reshape(-1, 5)[:, 1:3])
        matches += found
    return matches, novel


def first_copies(fingerprint: AudioFingerprint, blocks: int) -> np.ndarray:
    """For each of one show's blocks, the first one with the same audio; mostly itself."""
    sources = np.arange(blocks)
    if blocks * BLOCK < 2 * MIN_REPEAT_FRAMES:
        return sources
    for match in find_repeats({0: fingerprint}, [], lambda _: fingerprint.track)[0]:
        ((start, end),) = block_spans(np.array([[match.start, match.end]]), len(sources))
        shift = round((match.start - match.source_start) / BLOCK)
        for first in range(max(start, shift), end, shift):  # A loop is its own source.
            last = min(first + shift, end)
            sources[first:last] = sources[first - shift : last - shift]
    return sources


class _ProbeTable:
    """The probes of the new shows' landmarks, sorted, behind a filter that most hashes fail."""

    def __init__(self, probes: np.ndarray) -> None:
        rows = np.arange(len(probes), dtype=np.uint64)[:, None]
        packed = np.sort((probes.astype(np.uint64) << 32 | rows).ravel())
        self._probes, self._rows = (packed >> 32).astype(np.uint32), packed.astype(np.uint32)
        bits = min((64 * len(packed) + 1).bit_length(), _FILTER_BITS)
        self._filter, self._shift = np.zeros(1 << bits, bool), 32 - bits
        self._filter[self._probes >> self._shift] = True

    def lookup(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a new landmark and a row of `hashes` that equals one of its probes."""
        rows = np.flatnonzero(self._filter[hashes >> self._shift])
        rows = rows[np.argsort(hashes[rows], kind="stable")]
        passed = hashes[rows]
        early = np.arange(len(rows)) - np.searchsorted(passed, passed) < _MOST_COPIES
        rows, passed = rows[early], passed[early]
        first = np.searchsorted(self._probes, passed)
        counts = np.searchsorted(self._probes, passed, "right") - first
        return self._rows[ranges(first, counts)], np.repeat(rows, counts)


def _hits(table: _ProbeTable, new: Landmarks, sources: Landmarks) -> np.ndarray:
    """int32 (hits, 4): show, source, offset (the show's frame less the source's) and frame."""
    rows, source_rows = table.lookup(sources.hashes)
    show, source, frame = new.show[rows], sources.show[source_rows], new.frames[rows]
    offset = frame - sources.frames[source_rows]
    is_earlier = (source < show) | ((source == show) & (offset >= MIN_REPEAT_FRAMES))
    return np.c_[show, source, offset, frame][is_earlier]


def _supported(hits: np.ndarray) -> np.ndarray:
    """The hits that are not alone, each with its group's median offset.

    They come in the order of show, source and time within the source.
    """
    hits = hits[np.lexsort(hits[:, 2::-1].T)]
    steps = np.diff(hits, axis=0, prepend=-1)
    group = np.cumsum(steps[:, :2].any(axis=1) | (steps[:, 2] > _JITTER_FRAMES))
    middle = (np.searchsorted(group, group) + np.searchsorted(group, group, "right")) // 2
    hits[:, 2] = hits[middle, 2]
    hits = hits[np.lexsort((hits[:, 3], group))]
    gaps = np.diff(hits[:, 3], prepend=0)
    follows = (np.diff(group, prepend=0) == 0) & (gaps > 0) & (gaps <= _SUPPORT_FRAMES)
    hits = hits[follows | np.roll(follows, -1)]
    return hits[np.lexsort((hits[:, 3] - hits[:, 2], hits[:, 1], hits[:, 0]))]


def _confirmed(
    show: int, track: np.ndarray, hits: np.ndarray, track_of: Callable[[int], np.ndarray]
) -> list[Match]:
    """Extend each hit that no match covers yet. The matches come in the order of time."""
    matches, covered = [], np.zeros(len(track), bool)
    unmatched = track.copy()  # The show as a source of its own later stretches.
    for source, offset, frame in hits.tolist():
        if covered[seed := frame // TRACK_STEP_FRAMES]:
            continue
        shift = round(offset / TRACK_STEP_FRAMES)
        other, reach = (unmatched, shift) if source == show else (track_of(source), len(track))
        back, score_back = _extend(track, other, covered, seed - 1, shift, -1, reach - 1)
        ahead, score_ahead = _extend(track, other, covered, seed, shift, 1, reach - back)
        start, end = (seed - back) * TRACK_STEP_FRAMES, (seed + ahead) * TRACK_STEP_FRAMES
        if end - start >= MIN_REPEAT_FRAMES and score_back + score_ahead >= _MIN_SCORE:
            covered[seed - back : seed + ahead], unmatched[seed - back : seed + ahead] = True, 0
            matches.append(Match(show, start, end, source, max(start - offset, 0)))
    return sorted(matches)


@kernel
def _extend(
    track: np.ndarray,
    source: np.ndarray,
    covered: np.ndarray,
    first: int,
    shift: int,
    direction: int,
    reach: int,
) -> tuple[int, float]:
    """The number of steps from `first` on, at most `reach`, with the best total score; and that."""
    score, best, best_count = 0.0, 0.0, 0
    for count in range(reach):
        step = first + direction * count
        if not (0 <= step < len(track) and 0 <= step - shift < len(source)) or covered[step]:
            break
        word, other = track[step], source[step - shift]
        if word & other & INFORMATIVE:
            errors = 0
            for bit in range(SIGN_BITS):
                errors += (word ^ other) >> bit & 1
            score += _BIT_ERROR_RATE - errors / SIGN_BITS
        else:
            score += _ONE_SILENT_SCORE if word | other else _BOTH_SILENT_SCORE
        if score > best:
            best, best_count = score, count + 1
        elif score < best - _DROP_SCORE:
            break
    return best_count, best


def _joined(matches: Sequence[Match]) -> Iterator[Match]:
    """Two recorders' clocks drift apart, so a long repeat is found in pieces, which are joined."""
    first = last = None
    for match in matches:
        if first and last:
            drift = match.start - match.source_start - (last.start - last.source_start)
            near = match.start - last.end < 2 * FRAME_RATE and abs(drift) <= _DRIFT_FRAMES
            if near and match.source == last.source:
                last = match
                continue
            yield first._replace(end=last.end)
        first = last = match
    if first and last:
        yield first._replace(end=last.end)
