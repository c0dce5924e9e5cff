"""Takes forgotten speech out of the shows' stores."""

from collections.abc import Mapping
from contextlib import suppress

from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Frames, tidy_edits
from spkarchive.archive.reader import features_name, summary_name
from spkarchive.archive.shows import (
    SUMMARY,
    commit_show,
    read_features,
    read_summary,
    write_features,
)
from spkarchive.archive.tables import Table, summaries_in, write_part
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.diarization.erasure import blanked, without
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, key_of, remove
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store

_MARK = "x"  # In a summary's key, before the hash of what was erased. No hexadecimal key has one.


def erase_forgotten(
    archive: ArchiveWriter, forgotten: Mapping[str, Frames], progress: Progress
) -> None:
    """`forgotten` goes by show id."""
    tidy_edits(archive.root, progress.note)
    pending = [
        (show, spans)
        for show_id, spans in forgotten.items()
        if (show := archive.shows.get(show_id))
        and show.summary_key != erased_key(show.summary_key, spans)
    ]
    if not pending:
        return
    progress.stage("Erasing", len(pending))
    successors = {}
    for show, spans in pending:
        successors[summary_name(show)] = erased = _erase(archive, show, spans)
        archive.shows.put(erased)
        progress.advance()
    _rebuild_tables(archive, successors)
    archive.commit()
    archive.sweep()


def erased_key(summary_key: str, spans: Frames) -> str:
    """The key of that summary without the speech in `spans`."""
    return f"{summary_key.partition(_MARK)[0]}{_MARK}{key_of(spans)}" if spans else summary_key


def _erase(archive: ArchiveWriter, show: Show, spans: Frames) -> Show:
    """A store that cannot be read cannot be cleaned, so it goes whole; `index` redoes it."""
    location, features = archive.locate(features_name(show)), None
    model = load_model(archive.model_location)
    if show.features_bytes:
        with suppress(DamagedStore):
            features = blanked(read_features(location), spans, model)
    if features is None:
        remove(location)  # A stopped run may also have left one that the catalog does not count.
    else:
        write_features(location, features)
    erased = show._replace(summary_key=erased_key(show.summary_key, spans), summary_bytes=0)
    try:
        with Store(archive.summary_location(show), SUMMARY) as store:
            attrs = store.attrs
        found = read_summary(archive.summary_location(show))
    except DamagedStore:
        return erased
    comparable = show.statistics_key == archive.manifest.recipe.statistics_key
    found = without(found, spans, features if comparable else None, model)
    return commit_show(archive.summary_location(erased), erased, found, attrs)


def _rebuild_tables(archive: ArchiveWriter, successors: dict[str, Show]) -> None:
    """Every table with superseded rows: those of a show's earlier states hold the person too."""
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
        erased = (successors[name] for name in names if name in successors)
        tables += [Table.of_summary(archive.root, show) for show in erased if show.summary_bytes]
        if (table := Table.joined(tables)).shows:
            parts.append(write_part(archive.root, table))
    archive.change(tables=parts)
