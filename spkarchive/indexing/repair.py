"""Finds the shows that are damaged or out of date, and redoes them."""

from collections.abc import Container, Mapping
from functools import partial

from spkarchive.archive.catalog import Show
from spkarchive.archive.reader import FEATURES_FOLDER, SUMMARIES_FOLDER, features_name, summary_name
from spkarchive.archive.shows import FEATURES, SUMMARY
from spkarchive.archive.tables import TABLE, TABLES_FOLDER
from spkarchive.compute.isolation import log_failure
from spkarchive.indexing.options import SEGMENTS, Asked, revised
from spkarchive.indexing.session import Session
from spkarchive.indexing.show_task import Redo
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.layout import Layout
from spkarchive.storage.zarr_store import Store

_LAYOUTS: dict[str, Layout] = {
    FEATURES_FOLDER: FEATURES,
    SUMMARIES_FOLDER: SUMMARY,
    TABLES_FOLDER: TABLE,
}


def find_damage(session: Session, stored: dict[str, int]) -> set[str]:
    """The stores that are missing or of the wrong size and, with `verify`, the unreadable."""
    archive = session.archive
    expected = {part.name: part.bytes for part in archive.manifest.tables}
    for show in archive.shows.values():
        expected[summary_name(show)] = show.summary_bytes
        if show.features_bytes:
            expected[features_name(show)] = show.features_bytes
    damaged = {name for name, size in expected.items() if stored.get(name) != size}
    if session.job.verify and (names := sorted(expected.keys() - damaged)):
        session.progress.stage("Verifying", len(names))
        is_sound = partial(_is_sound, archive.root)
        for name, sound in session.attempt_in_time(is_sound, names, expected.__getitem__):
            if sound is not True:
                damaged.add(name)
            session.progress.advance()
    for name in sorted(damaged):
        session.progress.note(
            f"{archive.locate(name)} is {'damaged' if name in stored else 'gone'}"
        )
    return damaged


def _is_sound(root: str, name: str) -> bool:
    try:
        with Store(f"{root}/{name}", _LAYOUTS[name.partition("/")[0]]) as store:
            store.verify()
    except DamagedStore:
        return False
    return True


def redo_shows(session: Session, damaged: Container[str], named: Mapping[str, Asked]) -> None:
    """`named` holds what the job gives for the shows that it names, by id."""
    archive, progress = session.archive, session.progress
    shows = _shows_to_redo(session, damaged, named)
    if not shows:
        return
    if session.job.newest_first:
        modified = {seen.fingerprint: seen.modified for seen in archive.files.values()}
        shows.sort(key=lambda task: -modified.get(task.show.fingerprint, 0))
    progress.stage("Redoing", sum(show.seconds for show, _ in shows))
    attempts = session.attempt_in_time(session.indexer().redo, shows, lambda task: task.show.size)
    for (show, _), result in attempts:
        if isinstance(result, Show):
            session.record(result)
        else:
            log_failure(show.location, result)
            show = archive.shows[show.id]
            archive.shows.put(
                show._replace(
                    problem=f"could not be redone: {result.cause}",
                    log=session.log.file,
                    # So that damage which only `verify` can see is not forgotten.
                    summary_bytes=0 if summary_name(show) in damaged else show.summary_bytes,
                    features_bytes=0 if features_name(show) in damaged else show.features_bytes,
                )
            )
        progress.advance(show.seconds, show.seconds if isinstance(result, Show) else 0)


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
        lost_features = features_name(show) in damaged
        if (
            show.recipe_key != recipe_key
            or choices != show.choices
            or summary_name(show) in damaged
            or (lost_features and keep_features)
            or (session.job.redo and show.summary_key != key_for(show.fingerprint, choices))
        ):
            shows.append(Redo(show._replace(choices=choices), turns))
        elif show.problem or lost_features:
            kept = 0 if lost_features else show.features_bytes
            archive.shows.put(show._replace(problem="", features_bytes=kept))
    return shows
