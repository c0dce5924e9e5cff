"""Sorts the files found into unchanged, moved and to be read, without reading any in full."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase

from spkarchive.archive.catalog import SeenFile
from spkarchive.archive.fingerprint import is_distinctive, probe_of, probe_spans
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing.options import Asked, IndexOptions
from spkarchive.locations import is_url
from spkarchive.storage.files import read_ranges, size_of

MAX_TRIES = 4
"""Runs that try a file which fails for a cause that may pass."""
MTIME_TOLERANCE_SECONDS = 2
"""A copy keeps a time of change only as finely as the other file system can."""
_PROBING_THREADS = 8


def is_excluded(file: AudioFile, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches a name, or a run of names, in the path below the folder given."""
    names = file.location.split("/")
    below = names[-1 - file.suggested_id.count("/") :]
    for pattern in (pattern.removeprefix("./").rstrip("/") for pattern in patterns):
        path = names if pattern.startswith("/") or is_url(pattern) else ["", *below]
        runs = (path[first:last] for last in range(1, len(path) + 1) for first in range(last))
        if any(fnmatchcase("/".join(run), pattern) for run in runs):
            return True
    return False


def is_unchanged(file: AudioFile, seen: SeenFile | None) -> bool:
    if seen is None or seen.size != file.size:
        return False
    # Objects' times are whole seconds, but format 1 recorded them as the store listed them.
    return file.modified == (int(seen.modified) if is_url(file.location) else seen.modified)


def is_gone(location: str) -> bool:
    """Whether an audio file is known to be absent, and not just out of reach."""
    with suppress(UserError):
        return size_of(location) is None
    return False


def files_to_read(
    job: IndexOptions,
    files: Iterable[AudioFile],
    seen_files: Mapping[str, SeenFile],
    fingerprints: Container[str],
    asked: Mapping[str, Asked],
) -> list[AudioFile]:
    """The files that are new, changed or due another try, in the order in which to read them."""

    def must_read(file: AudioFile) -> bool:
        seen = seen_files.get(file.location)
        if seen is None or not is_unchanged(file, seen):
            return True
        if not seen.failure:
            return seen.fingerprint not in fingerprints
        return (
            job.retry_failed
            or seen.failed_with != asked[file.location].choices
            or 0 < seen.passing_failures < MAX_TRIES
        )

    changed = list(filter(must_read, files))
    return sorted(changed, key=lambda file: -file.modified) if job.newest_first else changed


def probes(files: Sequence[AudioFile]) -> list[str]:
    """Each file's probe. It is empty if the file cannot be read, or is silent where probed."""

    def probe(file: AudioFile) -> str:
        with suppress(UserError):
            if file.size and is_distinctive(
                b := read_ranges(file.location, probe_spans(file.size))
            ):
                return probe_of(b)
        return ""

    with ThreadPoolExecutor(_PROBING_THREADS) as threads:
        return list(threads.map(probe, files))


def moved_files(
    files: Iterable[AudioFile], seen_files: Mapping[str, SeenFile], fingerprints: Container[str]
) -> dict[AudioFile, SeenFile]:
    """The files at new paths that have the name, size and probe of a file that holds a show."""
    new = [file for file in files if file.location not in seen_files]
    alike: dict[tuple[str, int], dict[str, SeenFile]] = defaultdict(dict)
    for seen in seen_files.values() if new else ():
        if seen.probe and not seen.failure and seen.fingerprint in fingerprints:
            alike[posixpath.basename(seen.location), seen.size][seen.probe] = seen
    pairs = [
        (f, twins) for f in new if (twins := alike.get((posixpath.basename(f.location), f.size)))
    ]
    found = probes([file for file, _ in pairs])
    return {
        file: twins[probe]
        for (file, twins), probe in zip(pairs, found, strict=True)
        if probe and probe in twins
    }


def needs_no_reading(file: AudioFile, twin: SeenFile) -> bool:
    """A later copy beside its original may be an edit that the probe has missed."""
    same_time = abs(file.modified - twin.modified) <= MTIME_TOLERANCE_SECONDS
    return same_time or is_gone(twin.location)
