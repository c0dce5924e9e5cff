"""Pairs transcript files with shows, and stores those that are new or changed."""

import hashlib
import re
from collections.abc import Container, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from spkarchive.archive.attachments import Source, read_file
from spkarchive.archive.catalog import reading_in
from spkarchive.archive.edits import forgotten_spans
from spkarchive.archive.reader import Archive
from spkarchive.archive.transcripts import (
    SHOWS_PER_FILE,
    WORDS_PER_FILE,
    Transcripts,
    erasure_key,
    write_transcripts,
)
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.words import Words
from spkarchive.formats.pairing import pair_shows
from spkarchive.formats.paths import id_from_path
from spkarchive.formats.text import read_bytes
from spkarchive.formats.transcripts import SUFFIXES, ids_in, read_transcripts
from spkarchive.identities.lookup import possible_ids
from spkarchive.progress import Progress
from spkarchive.station.attaching import Attachment, files_at
from spkarchive.storage.files import DamagedStore, key_of
from spkarchive.wording import clock, printable

MAX_OVERRUN_SECONDS = 30
"""Whisper may invent words up to the end of its last window."""

_SECOND_SUFFIX = re.compile(r"(?i)\.([a-z]{2}|mp[234a]|m4a|aac|wav|bwf|flac|ogg|opus|wma|sph)$")
"""That of a language, or of the audio."""

_Pairs = dict[Path, dict[str, str]]
"""By file: the id that it has for each show, by the show's own id."""


def add_transcripts(attachment: Attachment, paths: Sequence[str], progress: Progress) -> None:
    labels = attachment.labels
    pairs = _paired(attachment, files_at(attachment, paths, SUFFIXES))
    forgotten = forgotten_spans(labels.edits)
    stored = Transcripts(attachment.root, labels.edits, labels.archive.shows).file_of
    erased_in = cache(partial(_erased_in, attachment.root))

    def holds(source: Source, show: str) -> bool:
        """Not if it was replaced or lost, or erased by a `remove` or a `forget` since undone."""
        name = stored.get(show, "")
        return name in source.files and erased_in(name).get(show) == erasure_key(forgotten, show)

    successors = _successors(labels.archive, {show for ids in pairs.values() for show in ids})
    held: dict[str, Words] = {}  # What the newest of `attachment.files` is to hold.
    progress.stage("Reading transcripts", len(pairs))
    for file, ids in pairs.items():
        progress.advance()
        with attachment.reading(file):
            digest = key_of(hashlib.sha256(read_bytes(file)).hexdigest())
            readings = {show: reading_in(labels.archive.shows[show].choices) for show in ids}
            chosen = {show: reading for show, reading in readings.items() if any(reading)}
            source = Source(printable(str(file)), digest, {}, chosen)
            earlier = attachment.earlier.get(source.path)
            if earlier and earlier.digest == digest and all(holds(earlier, show) for show in ids):
                attachment.unchanged += len(ids)
                continue
            channels = {ids[show]: channel for show, (channel, _) in chosen.items()}
            read = read_transcripts(file, next(iter(ids.values())), channels)
            for show, known_as in ids.items():
                successor = successors.get(show)
                if successor and successor[1] <= file.stat().st_mtime:
                    cause = f"the audio named {known_as} now holds the show {successor[0]}"
                    attachment.refuse(str(file), f"{cause}: give the transcript that name")
                    continue
                if not _fits(attachment, file, show, read[known_as], progress):
                    continue
                if not held:
                    attachment.new_file()
                held[show] = read[known_as]
                source.files.setdefault(attachment.files[-1], []).append(show)
                attachment.taken += 1
                if sum(map(len, held.values())) >= WORDS_PER_FILE or len(held) == SHOWS_PER_FILE:
                    write_transcripts(attachment.root, attachment.files[-1], held, forgotten)
                    held.clear()
            if source.files:
                attachment.sources.append(source)
    if held:
        write_transcripts(attachment.root, attachment.files[-1], held, forgotten)


def _successors(archive: Archive, paired: Container[str]) -> dict[str, tuple[str, float]]:
    """By the name of a file that a logger has reused: the show that it now holds, and since when.

    A later transcript of that name is hardly the first show's, unless this one is `paired` too.
    """
    return {
        show.suggested_id: (show.id, seen.modified)
        for show in archive.shows.values()
        if show.id not in paired
        and (first := archive.shows.get(show.suggested_id))
        and first.location == show.location
        and (seen := archive.files.get(show.location))
        and seen.fingerprint == show.fingerprint
    }


def _erased_in(root: str, name: str) -> dict[str, str]:
    try:
        return read_file(root, name)[0].erased
    except DamagedStore:
        return {}


def _fits(attachment: Attachment, file: Path, show: str, words: Words, progress: Progress) -> bool:
    """Subtitles for broadcast often count from 10:00:00, and would put no word in the show."""
    seconds = attachment.labels.archive.shows[show].seconds
    if not len(words):
        progress.warn(f"{file} holds no words, so {show} has none")
    elif (first := words.start.min() / FRAME_RATE) >= seconds:
        cause = f"its words start at {clock(first)}, but {show} ends at {clock(seconds)}"
        attachment.refuse(str(file), f"{cause}; count times from the start of the recording")
        return False
    elif (last := words.start.max() / FRAME_RATE) > seconds + MAX_OVERRUN_SECONDS:
        progress.warn(
            f"{file}: its words go on to {clock(last)}, but {show} ends at {clock(seconds)}"
        )
    return True


def _paired(attachment: Attachment, files: Iterable[tuple[Path, str]]) -> _Pairs:
    """Of several files for one show, the one in the most exact format is taken."""
    shows = attachment.labels.archive.shows
    ranks = {suffix: rank for rank, suffix in enumerate(SUFFIXES)}
    claims: dict[str, list[Path]] = {}
    for file, relative in sorted(files, key=lambda one: ranks.get(one[0].suffix.lower(), 0)):
        with attachment.reading(file):
            for known_as in ids_in(file, _own_id(file, relative, shows)):
                claims.setdefault(known_as, []).append(file)
    known = possible_ids(attachment.labels.archive)
    ids = pair_shows(known, claims, "the transcripts", required=False, strict=False).ids
    pairs: _Pairs = {}
    for show, known_as in sorted(ids.items()):
        file, *others = dict.fromkeys(claims.pop(known_as))
        pairs.setdefault(file, {})[show] = known_as
        for other in others:
            if other.with_suffix("") != file.with_suffix(""):
                attachment.leave_unmatched(str(other), f"{show} takes its words from {file}")
    also_of = {name: show for show in ids for name in known[show]}
    for known_as, unused in claims.items():
        cause = f"{known_as!r} is the name of no show, or of several"
        if same := also_of.get(known_as):
            cause = f"{known_as} has the sound of {same}, which takes its words from another file"
        attachment.leave_unmatched(str(unused[0]), cause)
    return pairs


def _own_id(file: Path, relative: str, shows: Container[str]) -> str:
    """The show that a file is named after, if its path tells; else its id within its folder.

    `news.mp3.json` and `news.en.srt` are of `news`, and folders above the given one count too.
    """
    whole = id_from_path(file.as_posix())
    for stem in (whole, id_from_path(whole)):
        parts = stem.split("/")
        for first in range(len(parts) - relative.count("/")):
            if (show := "/".join(parts[first:])) in shows:
                return show
    own = id_from_path(relative)
    return id_from_path(own) if _SECOND_SUFFIX.search(own) else own
