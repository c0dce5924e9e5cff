"""After diarizing: compacts new summaries into tables, then updates voices and names."""

from collections.abc import Collection, Container, Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import EDITS_FOLDER
from spkarchive.archive.ledger import VOICES_FOLDER
from spkarchive.archive.manifest import Part
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.archive.tables import ROWS_PER_PART, Table, rows_of, summaries_in, write_part
from spkarchive.compute.pool import Crash
from spkarchive.errors import UserError
from spkarchive.identities.update import update_identities
from spkarchive.indexing.session import Session
from spkarchive.storage.files import DamagedStore, key_of, sizes_in

GRACE_SECONDS = 300
"""Linking may go on this long past the time to stop, so that a night's shows get their voices."""

SHOWS_PER_BATCH = 512
"""Short shows would otherwise all fit one part, and be read one by one while the workers idle."""


def complete(session: Session, damaged: Collection[str]) -> None:
    archive = session.archive
    edits = sizes_in(archive.locate(EDITS_FOLDER))  # First, so that no later one is missed.
    if archive.manifest.settled == _state(archive, edits) and not (damaged or session.job.verify):
        return
    archive.change(settled="")
    compact_tables(session, damaged)
    until = session.stop + GRACE_SECONDS
    unlinked = update_identities(archive, session.staffed_pool(), session.progress, until=until)
    session.left += unlinked
    if not unlinked:
        archive.commit()
        archive.change(settled=_state(archive, edits))


def _state(archive: Archive, edits: dict[str, int]) -> str:
    manifest = archive.manifest
    parts = [part.name for part in (*manifest.shows, *manifest.tables)]
    return key_of(manifest.recipe.key, parts, edits, sizes_in(archive.locate(VOICES_FOLDER)))


class _Batch(NamedTuple):
    """What goes into one new part: small old parts, each with its live shows, and new shows."""

    parts: dict[Part, list[Show]]
    shows: list[Show]


def compact_tables(session: Session, damaged: Container[str]) -> None:
    archive = session.archive
    ungathered = {summary_name(show): show for show in archive.shows.values()}
    parts: dict[Part, list[Show]] = {}
    for part in archive.manifest.tables:
        try:
            names = [] if part.name in damaged else summaries_in(archive.locate(part.name))
        except DamagedStore as error:
            session.progress.note(str(error))
            continue
        if shows := [ungathered.pop(name) for name in names if name in ungathered]:
            parts[part] = shows
    archive.change(tables=list(parts))
    batches = list(_batches([show for show in ungathered.values() if show.summary_bytes]))
    if batches:
        _absorb_small_parts(batches[-1], parts)
        _build_parts(session, batches)


def _batches(shows: list[Show]) -> Iterator[_Batch]:
    shows.sort(key=lambda show: show.statistics_key)
    for _, comparable in groupby(shows, lambda show: show.statistics_key):
        batch, rows = _Batch({}, []), 0
        for show in comparable:
            full = len(batch.shows) == SHOWS_PER_BATCH or rows + rows_of(show) > ROWS_PER_PART
            if full and batch.shows:
                yield batch
                batch, rows = _Batch({}, []), 0
            batch.shows.append(show)
            rows += rows_of(show)
        yield batch


def _absorb_small_parts(batch: _Batch, parts: dict[Part, list[Show]]) -> None:
    """Join parts of like size, so that ten years of nights do not leave thousands of them."""
    rows, key = sum(map(rows_of, batch.shows)), batch.shows[0].statistics_key
    live_rows = {part: sum(map(rows_of, shows)) for part, shows in parts.items()}
    for part in sorted(parts, key=live_rows.__getitem__):
        fits = live_rows[part] <= min(2 * rows, ROWS_PER_PART - rows)
        if fits and parts[part][0].statistics_key == key:
            batch.parts[part] = parts[part]
            rows += live_rows[part]


def _build_parts(session: Session, batches: list[_Batch]) -> None:
    archive = session.archive
    build = partial(_build, archive.root)
    session.progress.stage("Gathering", len(batches))
    results = session.attempt(build, batches) if batches[1:] else [(batches[0], build(batches[0]))]
    for batch, result in results:
        if isinstance(result, Crash):
            raise UserError(f"could not gather the tables of {archive.root}: {result.cause}")
        part, unreadable = result
        kept = [old for old in archive.manifest.tables if old not in batch.parts]
        archive.change(tables=[*kept, part] if part else kept)
        for show_id, cause in unreadable.items():
            problem = f"{cause}; the next run redoes the show"
            archive.shows.put(archive.shows[show_id]._replace(summary_bytes=0, problem=problem))
        session.progress.advance()


def _build(root: str, batch: _Batch) -> tuple[Part | None, dict[str, str]]:
    """The new part, and why any show is not in it."""
    tables, shows, unreadable = [], [], {}
    for part, live in batch.parts.items():
        try:
            tables.append(Table.of_part(f"{root}/{part.name}", {summary_name(s): s for s in live}))
        except DamagedStore:
            shows += live
    for show in shows + batch.shows:
        try:
            tables.append(Table.of_summary(root, show))
        except DamagedStore as error:
            unreadable[show.id] = str(error)
    return write_part(root, Table.joined(tables)) if tables else None, unreadable
