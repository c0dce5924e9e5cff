"""Finds the stores that are damaged and the shows that are out of date, and redoes them."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import forgotten_spans, read_edits
from spkarchive.archive.fingerprint import SoundPrint
from spkarchive.archive.mending import damaged_clips
from spkarchive.archive.reader import features_name, summary_name
from spkarchive.archive.stores import (
    FEATURE_FILES,
    FINGERPRINT_FILES,
    SHARED_STORES,
    SHOW_STORES,
    SUMMARY_FILES,
    ShowStore,
    erase_from_file,
)
from spkarchive.archive.tables import TABLES_FOLDER
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.isolation import log_failure
from spkarchive.identities.linking import enter_shows
from spkarchive.indexing.options import SEGMENTS, Asked, revised
from spkarchive.indexing.session import Session
from spkarchive.indexing.show_task import Indexer, Redo
from spkarchive.reports import LISTED, FileProblem
from spkarchive.storage.files import ZIPPED, DamagedStore, size_of, sizes_in
from spkarchive.storage.layout import Layout
from spkarchive.storage.zarr_store import verify_store


class _Check(NamedTuple):
    """A store to read in full."""

    name: str
    size: int
    layouts: tuple[Layout, ...]
    show: str = ""
    """The show's id, if the store is one show's."""
    returned: str = ""
    """The show's fingerprint, if the store is there although the catalog has it lost or changed."""


def _store_of(name: str) -> ShowStore:
    return next(store for store in SHOW_STORES if name.startswith(f"{store.folder}/"))


def find_damage(session: Session, stored: Mapping[str, int]) -> set[str]:
    """The stores that are gone or damaged. One that was away, and is back, is used again.

    A store of the recorded size is read only with `verify`.
    """
    archive, verify = session.archive, session.job.verify
    damaged = {part.name for part in archive.manifest.tables if stored.get(part.name) != part.bytes}
    checks = [check for check in _shared_checks(session) if check.name not in damaged]
    for show in archive.shows.values():
        for store in SHOW_STORES:
            name, expected = store.name(show), store.size(show)
            if name not in stored:
                damaged.update([name] if expected or store is SUMMARY_FILES else [])
            elif verify or stored[name] != expected:
                returned = show.fingerprint if stored[name] != expected else ""
                checks.append(_Check(name, stored[name], (store.layout,), show.id, returned))
    if checks:
        session.progress.stage("Verifying", len(checks))
    verified_size = partial(_verified_size, session.indexer())
    for check, size in session.attempt_in_time(verified_size, checks, lambda check: check.size):
        if not (isinstance(size, int) and size):
            damaged.add(check.name)
        elif check.returned:
            show = _store_of(check.name).with_size(archive.shows[check.show], size)
            has_print = SoundPrint(*show.sound).frames
            archive.shows.put(show if has_print else show._replace(sound=()))
        session.progress.advance()
    _tell(session, damaged)
    return damaged


def _shared_checks(session: Session) -> list[_Check]:
    if not session.job.verify:
        return []
    in_use = {part.name for part in session.archive.manifest.tables}
    return [
        _Check(name, size, store.layouts)
        for store in SHARED_STORES
        for below, size in sizes_in(session.archive.locate(store.folder)).items()
        if store.layouts and (name := f"{store.folder}/{below}").endswith(ZIPPED)
        if store.folder != TABLES_FOLDER or name in in_use
    ]


def _verified_size(indexer: Indexer, check: _Check) -> int:
    """0 if the store is damaged. What has been forgotten while it was away is erased from it."""
    location = indexer.locate(check.name)
    for layout in check.layouts:
        try:
            verify_store(location, layout)
            break
        except DamagedStore:
            continue
    else:
        return 0
    spans = indexer.forgotten.get(check.returned)
    if spans and (store := _store_of(check.name)) is not SUMMARY_FILES:
        indexer.claim.check()
        return erase_from_file(store, location, spans, indexer.model())
    return check.size


def _tell(session: Session, damaged: set[str]) -> None:
    archive, progress = session.archive, session.progress
    for name in sorted(damaged)[:LISTED]:
        location = archive.locate(name)
        progress.note(f"{location} is {'gone' if size_of(location) is None else 'damaged'}")
    if len(damaged) > LISTED:
        progress.note(f"and {len(damaged) - LISTED:,} more stores are gone or damaged")
    if session.job.verify:
        advice = "; restore it from a backup, or enrol that speech again"
        lost = {path: cause + advice for path, cause in damaged_clips(archive.root).items()}
        remade = (*(store.folder for store in SHOW_STORES), TABLES_FOLDER)
        for name in damaged:
            if name.partition("/")[0] not in remade:
                lost[archive.locate(name)] = "is damaged; restore it from a backup"
        session.lost += [FileProblem(path=path, cause=f"it {lost[path]}") for path in sorted(lost)]


def take_prints(session: Session, damaged: Container[str]) -> None:
    """Give sound prints and audio fingerprints to shows of format 1, and mend damaged ones."""
    archive = session.archive
    shows = [
        FINGERPRINT_FILES.with_size(show, 0) if lost else show
        for show in archive.shows.values()
        if (lost := bool(damaged) and FINGERPRINT_FILES.name(show) in damaged) or not show.sound
    ]
    if not shows:
        return
    with suppress(DamagedStore):  # The ledger must note their channels before a redo changes any.
        enter_shows(archive, read_edits(archive.root))
    session.progress.stage("Taking fingerprints", len(shows))
    with_prints = session.indexer().with_prints
    for show, result in session.attempt_in_time(with_prints, shows, lambda s: s.features_bytes):
        if isinstance(result, Show):
            archive.shows.put(result)
        else:
            log_failure(show.location, result)
        session.progress.advance()


def keep_recognisable(archive: ArchiveWriter, shows: Iterable[Show]) -> None:
    """Take the prints of shows of format 1, before their features are blanked or deleted."""
    manifest, forgotten = archive.manifest, forgotten_spans(read_edits(archive.root))
    for show in [show for show in shows if not show.sound]:
        erased = {show.fingerprint: forgotten.get(show.id, [])}
        indexer = Indexer(archive.claim, manifest.recipe, manifest.keep_features, erased)
        if isinstance(result := indexer.with_prints(show), Show):
            archive.shows.put(result)


def redo_shows(session: Session, damaged: Container[str], named: Mapping[str, Asked]) -> None:
    """`named` holds what the job gives for the shows that it names, by id."""
    archive, job, progress = session.archive, session.job, session.progress
    shows = _shows_to_redo(session, damaged, named)
    if not shows:
        return
    if job.newest_first:
        modified = {seen.fingerprint: seen.modified for seen in archive.files.values()}
        shows.sort(key=lambda task: -modified.get(task.show.fingerprint, 0))
    progress.stage("Redoing", sum(show.seconds for show, _ in shows))
    attempts = session.attempt_in_time(session.indexer().redo, shows, lambda task: task.show.size)
    for (show, _), result in attempts:
        if isinstance(result, Show):
            session.record(result)
        else:
            log_failure(show.location, result)
            show, problem = archive.shows[show.id], f"could not be redone: {result.cause}"
            if problem != show.problem or job.redo or job.verify or job.retry_failed:
                session.failed.add(show.location)
            show = show._replace(problem=problem, log=session.log.file)
            archive.shows.put(_without_damaged(show, damaged))
        progress.advance(show.seconds, show.seconds if isinstance(result, Show) else 0)


def _without_damaged(show: Show, damaged: Container[str]) -> Show:
    """With no size for a damaged store, so that damage which only `verify` sees is remembered."""
    for store in (FEATURE_FILES, SUMMARY_FILES):
        if store.name(show) in damaged:
            show = store.with_size(show, 0)
    return show


def _shows_to_redo(
    session: Session, damaged: Container[str], named: Mapping[str, Asked]
) -> list[Redo]:
    archive = session.archive
    recipe_key, keep_features = archive.manifest.recipe.key, archive.manifest.keep_features
    holders = {(show.location, show.choices.get(SEGMENTS)) for show in archive.shows.values()}
    shows, key_for = [], session.indexer().key_for
    for show in list(archive.shows.values()):
        given, turns = named.get(show.id, Asked({}))
        key = given.get(SEGMENTS)
        if key and key != show.choices.get(SEGMENTS) and (show.location, key) in holders:
            given, turns = {}, None  # They belong to what the file held before.
        choices = revised(show.choices, given) if given else show.choices
        rest = _without_damaged(show, damaged) if damaged else show
        if (
            show.recipe_key != recipe_key
            or choices != show.choices
            or summary_name(show) in damaged
            or (features_name(show) in damaged and keep_features and FEATURE_FILES.size(show))
            or (session.job.redo and show.summary_key != key_for(show.fingerprint, choices))
        ):
            shows.append(Redo(rest._replace(choices=choices), turns))
        elif show.problem or rest is not show:
            archive.shows.put(rest._replace(problem="", log=""))
    return shows
