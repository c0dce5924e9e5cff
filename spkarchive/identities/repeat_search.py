"""Searches new shows for audio that the archive has held before, and erases what was forgotten."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from spkarchive.archive.audio_fingerprints import (
    read_fingerprint,
    read_landmarks,
    read_part,
    read_track,
    retire,
    save_repeats,
    with_part,
)
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit, add_edit, read_edits
from spkarchive.archive.reader import Archive
from spkarchive.archive.repeats import REPEATS_FOLDER, Repeats
from spkarchive.archive.shows import read_features
from spkarchive.archive.stores import FINGERPRINT_FILES
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import InProcessPool, Pool
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.repeats.copies import MIN_REPEAT_FRAMES
from spkarchive.core.repeats.fingerprint import AudioFingerprint, audio_fingerprint
from spkarchive.core.repeats.matching import find_repeats
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, key_of, sizes_in

BATCH_SECONDS = 50 * 3600
"""Of new audio that one pass over the archive looks for. It needs about 6 MB an hour."""
PART_BYTES = 32 << 20
"""Parts are joined up to this size, about 120 hours."""
_SHOWS_PER_TASK = 64
_KEY_DIGITS = 6


def search_repeats(
    archive: ArchiveWriter,
    pool: Pool | None,
    progress: Progress,
    until: float = math.inf,
    verify: bool = False,
) -> int:
    """Enter the shows that the table of repeats lacks.

    Gives the number that still wait at the time `until`. `verify` reads every part in full.
    """
    repeats = Repeats.read(archive.root)
    if verify:
        repeats = _mended(archive, repeats, progress)
    sounds = {FINGERPRINT_FILES.name(show) for show in archive.shows.values()}
    if gone := {n for n, sound in enumerate(repeats.sound) if sound and sound not in sounds}:
        repeats = retire(archive, repeats, gone)
        save_repeats(archive, repeats)
    entered = set(repeats.sound)
    waiting = sorted(
        show
        for show in archive.shows.values()
        if show.seconds * FRAME_RATE >= MIN_REPEAT_FRAMES
        and (FINGERPRINT_FILES.size(show) or show.features_bytes)
        and FINGERPRINT_FILES.name(show) not in entered
    )
    left = len(waiting)
    if waiting:
        progress.stage("Looking for repeats", left)
    for batch in _batches(waiting):
        found = _fingerprints(archive, batch, pool)
        try:
            repeats = _enter(archive, repeats, found)
        except DamagedStore:
            repeats = _enter(archive, _mended(archive, repeats, progress), found)
        left -= len(batch)
        progress.advance(len(batch))
        if time.time() >= until:
            break
    return left


def _batches(shows: Sequence[Show]) -> Iterator[list[Show]]:
    batch: list[Show] = []
    seconds = 0.0
    for show in shows:
        if batch and seconds + show.seconds > BATCH_SECONDS:
            yield batch
            batch, seconds = [], 0
        batch.append(show)
        seconds += show.seconds
    if batch:
        yield batch


def _fingerprints(
    archive: Archive, shows: Sequence[Show], pool: Pool | None = None
) -> list[tuple[Show, AudioFingerprint]]:
    """Without the shows of which neither store can be read: `index` redoes those."""
    files = [
        (archive.locate(FINGERPRINT_FILES.name(s)), archive.features_location(s)) for s in shows
    ]
    tasks = [files[n : n + _SHOWS_PER_TASK] for n in range(0, len(files), _SHOWS_PER_TASK)]
    workers = pool if pool and len(tasks) > 1 else InProcessPool()
    found = [one for some in workers.map(_read_fingerprints, tasks, ordered=True) for one in some]
    return [(show, one) for show, one in zip(shows, found, strict=True) if one is not None]


def _read_fingerprints(files: list[tuple[str, str | None]]) -> list[AudioFingerprint | None]:
    def read(fingerprint: str, features: str | None) -> AudioFingerprint | None:
        with suppress(DamagedStore):
            return read_fingerprint(fingerprint)
        with suppress(DamagedStore):
            return audio_fingerprint(read_features(features)) if features else None
        return None

    return [read(*locations) for locations in files]


def _enter(
    archive: ArchiveWriter, old: Repeats, found: Sequence[tuple[Show, AudioFingerprint]]
) -> Repeats:
    if not found:
        return old
    sounds = [FINGERPRINT_FILES.name(show) for show, _ in found]
    parts = [archive.locate(name) for name in dict.fromkeys(old.part) if name]
    matches, novel = find_repeats(
        {entry: one for entry, (_, one) in enumerate(found, len(old.key))},
        map(read_landmarks, parts),
        lru_cache(maxsize=64)(partial(_track, archive, old)),
    )
    repeats = Repeats(
        key=_with_keys(old.key, sounds),
        show=old.show + [show.id for show, _ in found],
        sound=old.sound + sounds,
        part=old.part + [""] * len(found),
        matches=np.r_[old.matches, np.array(matches, np.int32).reshape(-1, 5)],
    )
    repeats = with_part(archive.root, repeats, novel | _small_parts(archive, old, novel))
    _forget_again(archive.root, repeats, {show.id for show, _ in found})
    save_repeats(archive, repeats)
    return repeats


def _track(archive: Archive, repeats: Repeats, entry: int) -> np.ndarray:
    return read_track(archive.locate(repeats.part[entry]), entry)


def _with_keys(keys: Sequence[str], sounds: Iterable[str]) -> list[str]:
    """A key follows from the sound, so a table that is made again gives items the same ids."""
    taken = dict.fromkeys(keys)
    for key in sounds:
        while (key := key_of(key)[:_KEY_DIGITS]) in taken:
            pass
        taken[key] = None
    return list(taken)


def _small_parts(
    archive: Archive, repeats: Repeats, new: dict[int, AudioFingerprint]
) -> dict[int, AudioFingerprint]:
    """The contents of the parts to join with the new one: those of like size, while they fit."""
    size = sum(one.track.nbytes + one.hashes.nbytes + one.frames.nbytes for one in new.values())
    stored = sizes_in(archive.locate(REPEATS_FOLDER))
    sizes = {name: stored.get(name.partition("/")[2], 0) for name in set(repeats.part) if name}
    joined: dict[int, AudioFingerprint] = {}
    for name in sorted(sizes, key=sizes.__getitem__):
        if sizes[name] <= min(2 * size, PART_BYTES - size):
            joined |= read_part(archive.locate(name))
            size += sizes[name]
    return joined


def _forget_again(root: str, repeats: Repeats, new: set[str]) -> None:
    """Add to each `forget` where its speech airs in the `new` shows, or because of them."""
    edits = read_edits(root)
    done = {(edit.step, span) for edit in edits if edit.action == "forget" for span in edit.spans}
    for edit in edits:
        if edit.action == "forget" and not edit.extends_forget:
            spans = [
                copy
                for span in edit.spans
                for copy in repeats.elsewhere([span])
                if (copy.show in new or span.show in new) and (edit.id, copy) not in done
            ]
            if spans:
                shows = {span.show for span in spans}
                kept = [s for s in repeats.elsewhere(edit.kept, anchored=True) if s.show in shows]
                again = Edit(
                    action="forget",
                    step=edit.id,
                    sequence=edit.sequence,
                    spans=spans,
                    kept=kept,
                )
                add_edit(root, again)


def _mended(archive: ArchiveWriter, repeats: Repeats, progress: Progress) -> Repeats:
    """With each damaged part made again, from its shows' own stores."""
    for name in sorted(set(repeats.part) - {""}):
        try:
            read_part(archive.locate(name))
        except DamagedStore as error:
            entries = [entry for entry, part in enumerate(repeats.part) if part == name]
            held = [archive.shows.get(repeats.show[n]) for n in entries if repeats.sound[n]]
            part = {}
            for show, fingerprint in _fingerprints(archive, [show for show in held if show]):
                entry = repeats.entries[show.id]
                part[entry] = fingerprint.without(
                    repeats.matches[repeats.matches[:, 0] == entry, 1:3]
                )
            lost = "; repeats of its removed shows are no longer known" * (len(part) < len(entries))
            progress.note(f"{error}; it is made again{lost}")
            cleared = ["" if part == name else part for part in repeats.part]
            repeats = with_part(archive.root, replace(repeats, part=cleared), part)
            save_repeats(archive, repeats)
    return repeats
