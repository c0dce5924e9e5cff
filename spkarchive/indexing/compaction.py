"""After diarizing: finds repeats, compacts new summaries into tables, updates voices and names."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import CLIPS_FOLDER, EDITS_FOLDER
from spkarchive.archive.ledger import VOICES_FOLDER
from spkarchive.archive.manifest import Part
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.archive.repeats import REPEATS_FOLDER
from spkarchive.archive.tables import (
    ROWS_PER_PART,
    Table,
    lacks_checksums,
    rows_of,
    summaries_in,
    write_part,
)
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import Crash
from spkarchive.errors import UserError
from spkarchive.identities.repeat_search import search_repeats
from spkarchive.identities.update import update_identities
from spkarchive.indexing.session import Session
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, key_of, sizes_in
from spkarchive.storage.lease import Claim

Attempt = Callable[..., Iterable[tuple[Any, Any]]]

GRACE_SECONDS = 300
"""Linking may go on this long past the time to stop, so that a night's shows get their voices."""

SHOWS_PER_BATCH = 512
"""Short shows would otherwise all fit one part, and be read one by one while the workers idle."""


def complete(session: Session, damaged: Collection[str]) -> None:
    archive = session.archive
    edits = _edits(archive)  # First, so that no later one is missed.
    if archive.manifest.settled == _state(archive, edits) and not (damaged or session.job.verify):
        return
    archive.change(settled="")
    left = _update(session, set(damaged))
    session.left += left
    if not left:
        archive.commit()
        archive.change(settled=_state(archive, edits))


def _update(session: Session, damaged: set[str]) -> int:
    """Gives the number of shows left. A table that proves damaged on the way is made again."""
    archive, progress, until = session.archive, session.progress, session.stop + GRACE_SECONDS
    pool, mended = session.pool_with_workers(), 0
    unsearched = search_repeats(archive, pool, progress, until=until, verify=session.job.verify)
    while True:
        compact_tables(archive, progress, damaged, session.attempt)
        pool = session.pool_with_workers()
        try:
            return max(unsearched, update_identities(archive, pool, progress, until=until))
        except DamagedStore as error:
            tables = {archive.locate(part.name): part.name for part in archive.manifest.tables}
            if error.location not in tables or (mended := mended + 1) > len(tables):
                raise
            progress.note(f"{error.location} is damaged, and is made again")
            damaged.add(tables[error.location])


def _edits(archive: Archive) -> list[dict[str, int]]:
    return [sizes_in(archive.locate(folder)) for folder in (EDITS_FOLDER, CLIPS_FOLDER)]


def _state(archive: Archive, edits: list[dict[str, int]]) -> str:
    """Changes with anything that voices, names or repeats depend on."""
    manifest = archive.manifest
    parts = [part.name for part in (*manifest.shows, *manifest.removed, *manifest.tables)]
    shared = [sizes_in(archive.locate(folder)) for folder in (VOICES_FOLDER, REPEATS_FOLDER)]
    return key_of(manifest.recipe.key, parts, edits, shared)


class _Batch(NamedTuple):
    """What goes into one new part: small old parts, each with its live shows, and new shows."""

    parts: dict[Part, list[Show]]
    shows: list[Show]


def compact_tables(
    archive: ArchiveWriter,
    progress: Progress,
    damaged: Container[str] = (),
    attempt: Attempt | None = None,
) -> None:
    """Put every show in a table. `attempt` builds the parts on workers, if there are several."""
    uncompacted = {summary_name(show): show for show in archive.shows.values()}
    parts: dict[Part, list[Show]] = {}
    for part in archive.manifest.tables:
        try:
            names = [] if part.name in damaged else summaries_in(archive.locate(part.name))
        except DamagedStore as error:
            progress.note(str(error))
            continue
        if shows := [uncompacted.pop(name) for name in names if name in uncompacted]:
            parts[part] = shows
    archive.change(tables=list(parts))
    batches = list(_batches([show for show in uncompacted.values() if show.summary_bytes]))
    old = [part for part in parts if lacks_checksums(archive.locate(part.name))]
    upgrades = [_Batch({part: parts.pop(part)}, []) for part in old]
    if batches:
        _absorb_small_parts(batches[-1], parts)
    if batches := upgrades + batches:
        _build_parts(archive, batches, progress, attempt)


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


def _build_parts(
    archive: ArchiveWriter, batches: list[_Batch], progress: Progress, attempt: Attempt | None
) -> None:
    build = partial(_build, archive.claim)
    progress.stage("Compacting", len(batches))
    results = (
        attempt(build, batches) if attempt and batches[1:] else ((b, build(b)) for b in batches)
    )
    for batch, result in results:
        if isinstance(result, Crash):
            raise UserError(f"could not compact the tables of {archive.root}: {result.cause}")
        part, unreadable = result
        kept = [old for old in archive.manifest.tables if old not in batch.parts]
        archive.change(tables=[*kept, part] if part else kept)
        for show_id, cause in unreadable.items():
            problem = f"{cause}; the next run redoes the show"
            archive.shows.put(archive.shows[show_id]._replace(summary_bytes=0, problem=problem))
        progress.advance()


def _build(claim: Claim, batch: _Batch) -> tuple[Part | None, dict[str, str]]:
    """The new part, and why any show is not in it."""
    root, tables, shows, unreadable = claim.root, [], [], {}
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
    claim.check()
    return write_part(root, Table.joined(tables)) if tables else None, unreadable
