"""Enters new and redone shows in the ledger, and links their speakers into voices."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import NOBODY, Labels
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.people import People
from spkarchive.archive.reader import summary_name
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.archive.tables import Table
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import LEAST_SECONDS, NO_VOICE
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.hashing import NO_SPACE
from spkarchive.core.recognition.linking import Linker
from spkarchive.core.turns import Turns, map_labels, shared_frames
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.models import load_model

_ENOUGH = LEAST_SECONDS * FRAME_RATE / 2
"""Frames that a new speaker must share with an old one, unless that is half of their speech."""

COMMIT_SECONDS = 60


def enter_shows(archive: ArchiveWriter, edits: Sequence[Edit]) -> Ledger:
    """Shows are entered in the order of their ids, whichever worker finished first."""
    old = Ledger.read(archive.root)
    entered = set(zip(old.show.tolist(), old.summary.tolist(), strict=True))
    changed = {
        summary_name(show): show
        for show in archive.shows.values()
        if (show.id, summary_name(show)) not in entered
    }
    entries = []
    successors: dict[int, int] = {}
    kept = np.ones(len(old.show), bool)
    for show, turns, seconds in sorted(_read(archive, changed), key=lambda found: found[0].id):
        entries.append(entry := _entry(show, turns, seconds))
        if (place := old.places.get(show.id)) is not None:
            kept[place] = False
            successors |= _inherit(entry, old, place)
    if not entries:
        return old
    ledger = old.keeping(kept).extended(entries)
    _keep_ids_resolving(ledger, successors, edits)
    save(archive, ledger)
    return ledger


def save(archive: ArchiveWriter, ledger: Ledger) -> None:
    archive.commit()  # Which also makes sure that the lease still holds.
    ledger.write(archive.root)


def _read(
    archive: ArchiveWriter, shows: dict[str, Show]
) -> Iterator[tuple[Show, Turns, np.ndarray]]:
    """The turns and speakers' seconds of those that are gathered. `index` gathers the others."""
    for part in reversed(archive.manifest.tables):
        if not shows:
            return
        with suppress(DamagedStore):
            table = Table.of_part(archive.locate(part.name), shows, ["turns", "speech_seconds"])
            if table.shows:
                columns = table.by_show("turns"), table.by_show("speech_seconds")
                for (show, turns), (_, seconds) in zip(*columns, strict=True):
                    del shows[summary_name(show)]
                    yield show, Turns.from_rows(turns), seconds


def _entry(show: Show, turns: Turns, seconds: np.ndarray) -> Ledger:
    return Ledger.of(
        show=[show.id],
        summary=[summary_name(show)],
        speaker_show=np.zeros(len(seconds)),
        seconds=seconds,
        voice=np.where(seconds >= LEAST_SECONDS, UNLINKED, NO_VOICE),
        confidence=np.zeros(len(seconds)),
        turn_speaker=turns.speaker,
        turn_frames=turns.spans,
    )


def _inherit(entry: Ledger, old: Ledger, place: int) -> dict[int, int]:
    """Give `entry` its old speakers' voices, and say which of them became another."""
    rows = old.speakers_of(place)
    shared = shared_frames(entry.turns_of(0), old.turns_of(place), (len(entry.voice), len(rows)))
    enough = np.minimum(_ENOUGH, entry.seconds * FRAME_RATE / 2)
    for speaker, before in enumerate(map_labels(shared, enough).tolist()):
        if before >= 0 and old.voice[rows[before]] > NO_VOICE:
            entry.voice[speaker] = old.voice[rows[before]]
            entry.confidence[speaker] = old.confidence[rows[before]]
    successors_of_old = map_labels(shared.T, old.seconds[rows] * FRAME_RATE / 2)
    pairs = zip(
        old.voice[rows[successors_of_old >= 0]].tolist(),
        entry.voice[successors_of_old[successors_of_old >= 0]].tolist(),
        strict=True,
    )
    return {before: now for before, now in pairs if min(before, now) > NO_VOICE and before != now}


def _keep_ids_resolving(ledger: Ledger, successors: dict[int, int], edits: Sequence[Edit]) -> None:
    """A voice whose last speaker became part of another voice is merged into that one.

    Not if a person made an edit about it: that would reach speech which they never meant.
    """
    heard, people = set(ledger.voice.tolist()), People(ledger, edits)
    edited = set(people.merged_into[list(people.edited)].tolist())
    gone = [
        (before, now)
        for before, now in successors.items()
        if before not in heard and people.merged_into[before] not in edited
    ]
    ledger.merged = np.r_[ledger.merged, np.array(gone, np.int32).reshape(-1, 2)]


def link(
    archive: ArchiveWriter,
    ledger: Ledger,
    edits: Sequence[Edit],
    stored: StoredSpeakers,
    progress: Progress,
    until: float,
) -> int:
    """Gives the number of shows that still wait at the time `until`."""
    waiting = np.flatnonzero((ledger.voice == UNLINKED) & stored.stored)
    if not len(waiting):
        return 0
    shows = np.split(waiting, np.flatnonzero(np.diff(ledger.speaker_show[waiting])) + 1)
    progress.stage("Linking voices", len(shows))
    linker = _linker(Labels(archive, ledger, Matches(), edits), stored)
    merged, committed = ledger.merged, time.monotonic()
    for done, rows in enumerate(shows, 1):
        linker.link(rows)
        progress.advance()
        last = done == len(shows) or time.time() >= until
        if last or time.monotonic() - committed > COMMIT_SECONDS:
            more = np.array(list(linker.merged.items()), np.int32).reshape(-1, 2)
            ledger.merged, ledger.next_voice[0] = np.r_[merged, more], linker.next_voice
            save(archive, ledger)
            committed = time.monotonic()
        if last:
            break
    return len(shows) - done


def _linker(labels: Labels, stored: StoredSpeakers) -> Linker:
    ledger, people = labels.ledger, labels.people
    model = load_model(labels.archive.model_location)
    speakers = stored.speakers
    fit = (ledger.voice > NO_VOICE) & (ledger.seconds >= LEAST_SECONDS)
    fit &= (speakers.hashes.spaces != NO_SPACE) & ~_disowned(labels)
    edited = np.isin(people.merged_into, people.merged_into[list(people.edited)])
    return Linker(
        model,
        Backend(model, "linking"),
        speakers,
        linked=np.flatnonzero(fit),
        next_voice=people.next_voice,
        edited=set(np.flatnonzero(edited).tolist()),
    )


def _disowned(labels: Labels) -> np.ndarray:
    """The speakers of whom a person took most of the speech out of their voice."""
    ledger = labels.ledger
    turns = labels.turns_in(labels.edited_shows("assign", "not"), with_ignored=True)
    turns = turns[turns.speaker != NOBODY]
    moved = (
        turns.voice != labels.people.merged_into[np.maximum(ledger.voice[turns.speaker], NO_VOICE)]
    )
    seconds = np.bincount(turns.speaker[moved], turns.seconds[moved], len(ledger.voice))
    return seconds > ledger.seconds / 2
