"""Takes forgotten speech out of an archive's stores. Each step can be stopped and repeated."""

from collections.abc import Mapping
from contextlib import suppress

from spkarchive.archive.audio_fingerprints import write_fingerprint
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Frames, tidy_edits, upgrade_edits
from spkarchive.archive.reader import summary_name
from spkarchive.archive.shows import SUMMARY, commit_show, read_features, read_summary
from spkarchive.archive.stores import (
    FINGERPRINT_FILES,
    erase_from_shared,
    erase_from_show,
    erased_key,
)
from spkarchive.archive.tables import Table, summaries_in, write_part
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.diarization.erasure import without
from spkarchive.core.repeats.copies import MIN_REPEAT_FRAMES
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, size_of
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store


def erase_forgotten(
    archive: ArchiveWriter,
    forgotten: Mapping[str, Frames],
    progress: Progress,
    verify: bool = False,
) -> None:
    """Erase the spans of each show id, as far as that is not done. Linking and tracking follow.

    `verify` erases from the features again, in case a backup has put older ones back.
    """
    tidy_edits(archive.root, progress.warn)
    upgrade_edits(archive)
    shows = [
        (archive.shows[show], spans) for show, spans in forgotten.items() if show in archive.shows
    ]
    pending = [(show, spans) for show, spans in shows if verify or not _is_erased(show, spans)]
    before, erased_shows = archive.manifest, {}
    if pending:
        progress.stage("Erasing", len(pending))
    for show, spans in pending:
        archive.claim.check()
        if not _is_erased(show, spans):
            show = _with_fingerprint(archive, show)
        erased = erase_from_show(archive, show, spans, load_model(archive.model_location))
        if not _is_erased(show, spans):
            erased_shows[summary_name(show)] = erased = _erase_from_summary(archive, erased, spans)
        archive.shows.put(erased)
        progress.advance()
    if pending:
        _rebuild_tables(archive, erased_shows)
    erase_from_shared(archive, forgotten)
    if pending or archive.manifest != before:
        archive.commit()
        archive.sweep()


def _is_erased(show: Show, spans: Frames) -> bool:
    return show.summary_key == erased_key(show.summary_key, spans)


def _with_fingerprint(archive: ArchiveWriter, show: Show) -> Show:
    """The show with an audio fingerprint, by which its erased speech is known if it airs again.

    Format 1 stored none. An existing one is kept, since the features may be blanked by now.
    """
    location, features = archive.locate(FINGERPRINT_FILES.name(show)), None
    if size_of(location) is None and (stored := archive.features_location(show)):
        with suppress(DamagedStore):
            features = read_features(stored)
    if features is not None and len(features) >= MIN_REPEAT_FRAMES:
        write_fingerprint(location, features)
    return FINGERPRINT_FILES.with_size(show, size_of(location) or 0)


def _erase_from_summary(archive: ArchiveWriter, show: Show, spans: Frames) -> Show:
    """The features are blanked already. A damaged summary goes whole, and `index` redoes it."""
    erased = show._replace(summary_key=erased_key(show.summary_key, spans), summary_bytes=0)
    try:
        with Store(archive.summary_location(show), SUMMARY) as store:
            attrs = store.attrs
        found = read_summary(archive.summary_location(show))
    except DamagedStore:
        return erased
    location, features = archive.features_location(show), None
    if location and show.statistics_key == archive.manifest.recipe.statistics_key:
        with suppress(DamagedStore):
            features = read_features(location)
    found = without(found, spans, features, load_model(archive.model_location))
    return commit_show(archive.summary_location(erased), erased, found, attrs)


def _rebuild_tables(archive: ArchiveWriter, erased_shows: dict[str, Show]) -> None:
    """Rewrite each table with superseded rows. `erased_shows` go by their old summary's name."""
    live = {summary_name(show): show for show in archive.shows.values()}
    parts = []
    for part in archive.manifest.tables:
        location = archive.locate(part.name)
        try:
            names = summaries_in(location)
            if live.keys() >= set(names):
                parts.append(part)
                continue
            tables = [Table.of_part(location, live)]
        except DamagedStore:
            continue
        erased = (erased_shows[name] for name in names if name in erased_shows)
        tables += [Table.of_summary(archive.root, show) for show in erased if show.summary_bytes]
        if (table := Table.joined(tables)).shows:
            parts.append(write_part(archive.root, table))
    archive.change(tables=parts)
