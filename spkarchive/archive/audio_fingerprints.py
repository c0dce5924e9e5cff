"""Audio fingerprints as they are stored: a file for each show, and parts that are searched.

A part holds many shows, each without its repeats, so that a search meets any audio only once.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np

from spkarchive.archive.edits import read_edits
from spkarchive.archive.repeats import REPEATS_FOLDER, REPEATS_NAME, Repeats
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.repeats.copies import Stretch
from spkarchive.core.repeats.fingerprint import AudioFingerprint, audio_fingerprint
from spkarchive.storage.files import ZIPPED, DamagedStore, remove, size_of, sizes_in
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, load_store, write_store

if TYPE_CHECKING:
    from spkarchive.archive.stores import Erased
    from spkarchive.archive.writer import ArchiveWriter
    from spkarchive.core.repeats.matching import Landmarks

FINGERPRINTS_FOLDER = "fingerprints"

_TRACK = Variable(
    "track",
    ("step",),
    "uint16",
    "For each 40 ms, whether the energy and each cepstrum rise.",
    1 << 17,
)
FINGERPRINT = Layout(
    "fingerprint",
    1,
    "One show's audio fingerprint.",
    (
        _TRACK,
        Variable(
            "landmarks",
            ("landmark", "landmark_field"),
            "uint32",
            "The hash, the mask of its weak bits, and the frame.",
        ),
    ),
)
FINGERPRINT_PART = Layout(
    "fingerprint_part",
    1,
    "The fingerprints of many shows, end to end, without their repeats.",
    (
        Variable(
            "entries",
            ("entry", "entry_field"),
            "int32",
            "The entry in the table of repeats, and its numbers of steps and of landmarks.",
        ),
        _TRACK,
        Variable("hashes", ("landmark",), "uint32", "The hash of the 2 s around the landmark."),
        Variable("frames", ("landmark",), "int32", "The landmark's frame in its show."),
    ),
)


def write_fingerprint(
    location: str, features: np.ndarray, known: AudioFingerprint | None = None
) -> int:
    """Of the features, unless it is `known` already. Gives the file's size."""
    track, *landmarks = known or audio_fingerprint(features)
    write_store(location, FINGERPRINT, {"track": track, "landmarks": np.transpose(landmarks)}, {})
    return size_of(location) or 0


def read_fingerprint(location: str) -> AudioFingerprint:
    arrays = load_store(location, FINGERPRINT)[0]
    hashes, weak, frames = arrays["landmarks"].T
    return AudioFingerprint(arrays["track"], hashes, weak, frames.astype(np.int32))


def write_part(root: str, fingerprints: dict[int, AudioFingerprint]) -> str:
    """Gives the new part's name."""
    from spkarchive.core.repeats.matching import landmarks_of  # Brings numba, unlike `status`.

    name, landmarks = f"{REPEATS_FOLDER}/{uuid4().hex}{ZIPPED}", landmarks_of(fingerprints)
    arrays = {
        "entries": [(n, len(one.track), len(one.frames)) for n, one in fingerprints.items()],
        "track": np.concatenate([one.track for one in fingerprints.values()]),
        "hashes": landmarks.hashes,
        "frames": landmarks.frames,
    }
    write_store(f"{root}/{name}", FINGERPRINT_PART, arrays, {})
    return name


def read_part(location: str) -> dict[int, AudioFingerprint]:
    """By entry. Only a search needs weak bits, so a part has none."""
    arrays = load_store(location, FINGERPRINT_PART)[0]
    entries, steps, counts = arrays["entries"].T
    tracks = np.split(arrays["track"], np.cumsum(steps)[:-1])
    hashes, frames = (np.split(arrays[n], np.cumsum(counts)[:-1]) for n in ("hashes", "frames"))
    return {
        entry: AudioFingerprint(tracks[n], hashes[n], np.zeros_like(hashes[n]), frames[n])
        for n, entry in enumerate(entries.tolist())
    }


def read_landmarks(location: str) -> "Landmarks":
    from spkarchive.core.repeats.matching import Landmarks

    with Store(location, FINGERPRINT_PART) as store:
        arrays = store.load("entries", "frames", "hashes")
    entries, _, counts = arrays["entries"].T
    return Landmarks(np.repeat(entries, counts), arrays["frames"], arrays["hashes"])


def read_track(location: str, entry: int) -> np.ndarray:
    with Store(location, FINGERPRINT_PART) as store:
        entries, steps, _ = store.load("entries")["entries"].T
        row = entries.tolist().index(entry)
        return store.rows("track", steps[:row].sum(), steps[: row + 1].sum())


def with_part(root: str, repeats: Repeats, fingerprints: dict[int, AudioFingerprint]) -> Repeats:
    """With those fingerprints in a new part. One that has no landmark left is in none."""
    kept = {entry: one for entry, one in sorted(fingerprints.items()) if len(one.frames)}
    name, parts = write_part(root, kept) if kept else "", list(repeats.part)
    for entry in fingerprints:
        parts[entry] = name if entry in kept else ""
    return replace(repeats, part=parts)


def save_repeats(archive: "ArchiveWriter", repeats: Repeats) -> None:
    """Commit the table, and delete the parts that it no longer names."""
    archive.claim.check()
    repeats.write(archive.root)
    stored = {f"{REPEATS_FOLDER}/{name}" for name in sizes_in(archive.locate(REPEATS_FOLDER))}
    for name in stored - {REPEATS_NAME, *repeats.part}:
        remove(archive.locate(name))


def retire(archive: "ArchiveWriter", repeats: Repeats, gone: Collection[int]) -> Repeats:
    """Of entries whose sound has left the archive, keep only what a repeat or an edit needs."""
    sound = ["" if entry in gone else name for entry, name in enumerate(repeats.sound)]
    edited = [one for edit in read_edits(archive.root) for one in repeats.stretches(edit)]
    keeps_matches = np.array([bool(name) for name in sound])
    keeps_matches[[stretch.show for stretch in edited]] = True
    matches = repeats.matches[keeps_matches[repeats.matches[:, 0]]]
    dropped = repeats.matches[~keeps_matches[repeats.matches[:, 0]], 3].tolist()
    repeats = replace(repeats, sound=sound, matches=matches)
    cut = {entry for entry in (*gone, *dropped) if not sound[entry] and repeats.part[entry]}
    needed = [
        Stretch(source, first, first + end - start)
        for _, start, end, source, first in matches[np.isin(matches[:, 3], list(cut))].tolist()
    ]
    needed += [audio for one in edited for audio, _ in repeats.copies.in_sources(one)]
    spans = _by_entry(needed, cut)
    for name in sorted({repeats.part[entry] for entry in cut}):
        try:
            part = read_part(archive.locate(name))
        except DamagedStore:  # The next search makes it again, from the shows that are left.
            continue
        part |= {entry: part[entry].within(spans[entry]) for entry in part.keys() & cut}
        repeats = with_part(archive.root, repeats, part)
    return repeats


def _by_entry(stretches: Iterable[Stretch], entries: Iterable[int]) -> Mapping[int, np.ndarray]:
    """Each entry's (spans, 2), a second wider, which also bridges the pauses between turns."""
    spans: dict[int, list[tuple[int, int]]] = {entry: [] for entry in entries}
    for entry, start, end in stretches:
        spans.get(entry, []).append((max(start - FRAME_RATE, 0), end + FRAME_RATE))
    return {entry: np.array(rows, int).reshape(-1, 2) for entry, rows in spans.items()}


def erase_removed(archive: "ArchiveWriter", erased: "Erased") -> None:
    """Forgotten speech keeps its fingerprint, by which it is erased when it airs again."""
    if erased.removed:
        repeats = Repeats.read(archive.root)
        shows = enumerate(zip(repeats.show, repeats.sound, strict=True))
        if gone := {entry for entry, (show, sound) in shows if sound and show in erased.removed}:
            save_repeats(archive, retire(archive, repeats, gone))
