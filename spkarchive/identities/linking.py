"""Enters new and redone shows in the ledger, and links their speakers into voices."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import NOBODY, Labels
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.people import People
from spkarchive.archive.reader import summary_name
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.archive.tables import Table
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.model import Model
from spkarchive.core.people import NO_VOICE
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.linking import Linker, score_shows
from spkarchive.core.recognition.speakers import Map
from spkarchive.core.recognition.voiceprint import min_seconds
from spkarchive.core.turns import Turns, map_labels, shared_frames
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.models import load_model

SAME_SPEECH_SHARE = 2 / 3
"""The share of an old speaker's speech that a new speaker needs to inherit their voice."""
MIN_SHARED_FRAMES = 5 * FRAME_RATE
"""The frames that a new speaker must share with an old one, unless half of their speech is less."""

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
    entries, merged_into = [], dict[int, int]()
    kept, readings_added = np.ones(len(old.show), bool), _add_readings(old, archive)
    for show, turns, seconds in sorted(_read(archive, changed), key=lambda found: found[0].id):
        entries.append(entry := _entry(show, turns, seconds, load_model(archive.model_location)))
        if (show_index := old.show_indices.get(show.id)) is not None:
            kept[show_index] = False
            if old.reading[show_index] in ("", entry.reading[0]):
                merged_into |= _inherit(entry, old, show_index, _confirmed_in(show, edits))
    if not (entries or readings_added):
        return old
    ledger = old.keeping(kept).extended(entries)
    _keep_ids_resolving(ledger, merged_into, edits)
    save(archive, ledger)
    return ledger


def save(archive: ArchiveWriter, ledger: Ledger) -> None:
    archive.commit()  # Which also makes sure that the lease still holds.
    ledger.write(archive.root)


def _read(
    archive: ArchiveWriter, shows: dict[str, Show]
) -> Iterator[tuple[Show, Turns, np.ndarray]]:
    """The turns and speakers' seconds of those that are in a table. `index` compacts the rest."""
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


def _reading(show: Show) -> str:
    return "channel {}, track {}".format(*reading_in(show.choices))


def _add_readings(ledger: Ledger, archive: ArchiveWriter) -> bool:
    """Fills in the channels and tracks that a ledger of format 1 lacks, and says if any were."""
    unknown = np.flatnonzero(ledger.reading == "").tolist()
    for show_index in unknown:
        show = archive.shows.get(ledger.show[show_index])
        if show and summary_name(show) == ledger.summary[show_index]:
            ledger.reading[show_index] = _reading(show)
    return bool((ledger.reading[unknown] != "").any())


def _entry(show: Show, turns: Turns, seconds: np.ndarray, model: Model) -> Ledger:
    return Ledger.of(
        show=[show.id],
        summary=[summary_name(show)],
        reading=[_reading(show)],
        speaker_show=np.zeros(len(seconds)),
        seconds=seconds,
        voice=np.where(seconds >= min_seconds(model).to_join_a_voice, UNLINKED, NO_VOICE),
        confidence=np.zeros(len(seconds)),
        turn_speaker=turns.speaker,
        turn_frames=turns.spans,
    )


def _confirmed_in(show: Show, edits: Sequence[Edit]) -> list[tuple[int, int]]:
    """The frames that a person listened to when naming a voice."""
    spans = (
        span for edit in edits if edit.action == "assign" and edit.voices for span in edit.spans
    )
    return sorted((span.start, span.end) for span in spans if span.show == show.id)


def _inherit(
    entry: Ledger, old: Ledger, show_index: int, confirmed: list[tuple[int, int]]
) -> dict[int, int]:
    """Give `entry` the voices of its old speakers, and say which old voice became which other.

    An old speaker's voice goes to at most one new speaker. The rest are linked by their sound.
    """
    rows, turns = old.speakers_of(show_index), entry.turns_of(0)
    shared = shared_frames(turns, old.turns_of(show_index), (len(entry.voice), len(rows)))
    samples = Turns.from_spans(np.array(confirmed, np.int32).reshape(-1, 2))
    confirmed_frames = shared_frames(turns, samples, (len(entry.voice), 1))[:, 0]
    origins = map_labels(shared, np.minimum(MIN_SHARED_FRAMES, entry.seconds * FRAME_RATE / 2))
    elsewhere = np.delete(old.voice, rows)
    for before, row in enumerate(rows.tolist()):
        parts = np.flatnonzero(origins == before)
        if not len(parts) or old.voice[row] <= NO_VOICE:
            continue
        new = parts[np.lexsort((shared[parts, before], confirmed_frames[parts]))[-1]]
        same = shared[new, before] >= SAME_SPEECH_SHARE * shared[:, before].sum()
        if same or old.voice[row] not in elsewhere:  # Then nothing else could keep the id alive.
            entry.voice[new], entry.confidence[new] = old.voice[row], old.confidence[row]
            entry.rival[new] = old.rival[row]
            entry.rival_confidence[new] = old.rival_confidence[row]
    now_of_old = map_labels(shared.T, old.seconds[rows] * FRAME_RATE / 2)
    pairs = zip(
        old.voice[rows[now_of_old >= 0]].tolist(),
        entry.voice[now_of_old[now_of_old >= 0]].tolist(),
        strict=True,
    )
    return {before: now for before, now in pairs if min(before, now) > NO_VOICE and before != now}


def _keep_ids_resolving(ledger: Ledger, merged_into: dict[int, int], edits: Sequence[Edit]) -> None:
    """A voice whose last speaker became part of another voice is merged into that one.

    Not if a person made an edit about it: that would reach speech which they never meant.
    """
    in_use, people = set(ledger.voice.tolist()), People(ledger, edits)
    edited = set(people.merged_into[list(people.edited)].tolist())
    gone = [
        (before, now)
        for before, now in merged_into.items()
        if before not in in_use and people.merged_into[before] not in edited
    ]
    ledger.merged = np.r_[ledger.merged, np.array(gone, np.int32).reshape(-1, 2)]


def link(
    archive: ArchiveWriter, labels: Labels, stored: StoredSpeakers, map_: Map, until: float
) -> int:
    """Links the waiting speakers until the time `until`, and gives the number of shows left."""
    ledger, people = labels.ledger, labels.people
    waiting = np.flatnonzero((ledger.voice == UNLINKED) & stored.stored)
    if not len(waiting):
        return 0
    backend, speakers = Backend(load_model(archive.model_location), "linking"), stored.speakers
    edited = np.isin(people.merged_into, people.merged_into[list(people.edited)])
    linker = Linker(speakers, backend, people.next_voice, set(np.flatnonzero(edited).tolist()))
    merged, committed = ledger.merged, time.monotonic()

    def commit() -> None:
        more = np.array(list(linker.merged.items()), np.int32).reshape(-1, 2)
        ledger.merged, ledger.next_voice[0] = np.r_[merged, more], linker.next_voice
        save(archive, ledger)

    for scored in score_shows(speakers, waiting, backend, ~_reassigned_speakers(labels), map_):
        for row, rival in linker.link(scored):
            ledger.rival[row], ledger.rival_confidence[row] = rival
        if time.time() >= until:
            break
        if time.monotonic() - committed > COMMIT_SECONDS:
            commit()
            committed = time.monotonic()
    commit()
    return len(np.unique(ledger.speaker_show[waiting[ledger.voice[waiting] == UNLINKED]]))


def _reassigned_speakers(labels: Labels) -> np.ndarray:
    """The speakers of whom a person took most of the speech out of their voice."""
    ledger = labels.ledger
    turns = labels.turns_in(labels.edited_shows("assign", "not"), with_ignored=True)
    turns = turns[turns.speaker != NOBODY]
    moved = (
        turns.voice != labels.people.merged_into[np.maximum(ledger.voice[turns.speaker], NO_VOICE)]
    )
    seconds = np.bincount(turns.speaker[moved], turns.seconds[moved], len(ledger.voice))
    return seconds > ledger.seconds / 2
