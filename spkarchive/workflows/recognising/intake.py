"""Enters new and redone shows in the ledger. A redone show keeps its voices."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from spkarchive.archive.archive import summary_name
from spkarchive.archive.catalog import Show
from spkarchive.archive.damage import DamagedStore
from spkarchive.archive.edits import Edit
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.people import People
from spkarchive.archive.tables import Table
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.features.frames import FRAME_RATE
from spkarchive.recognition.succession import predecessors, shared_frames
from spkarchive.recognition.voices import LEAST_SECONDS, NO_VOICE

_ENOUGH = LEAST_SECONDS * FRAME_RATE / 2
"""Frames that a new speaker must share with an old one, unless that is half of their speech."""


def take_in(archive: ArchiveWriter, edits: Sequence[Edit]) -> Ledger:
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
) -> Iterator[tuple[Show, np.ndarray, np.ndarray]]:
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
                    yield show, turns.copy(), seconds


def _entry(show: Show, turns: np.ndarray, seconds: np.ndarray) -> Ledger:
    return Ledger.of(
        show=[show.id],
        summary=[summary_name(show)],
        speaker_show=np.zeros(len(seconds)),
        seconds=seconds,
        voice=np.where(seconds >= LEAST_SECONDS, UNLINKED, NO_VOICE),
        confidence=np.zeros(len(seconds)),
        turn_speaker=turns[:, 2],
        turn_frames=turns[:, :2],
    )


def _inherit(entry: Ledger, old: Ledger, place: int) -> dict[int, int]:
    """Give `entry` its old speakers' voices, and say which of them became another."""
    rows = old.speakers_of(place)
    shared = shared_frames(entry.turns_of(0), old.turns_of(place), (len(entry.voice), len(rows)))
    enough = np.minimum(_ENOUGH, entry.seconds * FRAME_RATE / 2)
    for speaker, before in enumerate(predecessors(shared, enough).tolist()):
        if before >= 0 and old.voice[rows[before]] > NO_VOICE:
            entry.voice[speaker] = old.voice[rows[before]]
            entry.confidence[speaker] = old.confidence[rows[before]]
    heirs = predecessors(shared.T, old.seconds[rows] * FRAME_RATE / 2)
    pairs = zip(
        old.voice[rows[heirs >= 0]].tolist(), entry.voice[heirs[heirs >= 0]].tolist(), strict=True
    )
    return {before: now for before, now in pairs if min(before, now) > NO_VOICE and before != now}


def _keep_ids_resolving(ledger: Ledger, successors: dict[int, int], edits: Sequence[Edit]) -> None:
    """A voice whose last speaker became part of another voice is merged into that one.

    Not if a person made an edit about it: that would reach speech which they never meant.
    """
    heard, people = set(ledger.voice.tolist()), People(ledger, edits)
    edited = set(people.survivors[list(people.edited)].tolist())
    gone = [
        (before, now)
        for before, now in successors.items()
        if before not in heard and people.survivors[before] not in edited
    ]
    ledger.merged = np.r_[ledger.merged, np.array(gone, np.int32).reshape(-1, 2)]
