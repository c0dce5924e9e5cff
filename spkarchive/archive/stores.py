"""The one table of the stores that hold anything of a show.

Sweeping, verifying, `remove`, `forget` and `status` all go by it. A new store needs a row here,
and then none of them can miss it.
"""

from collections.abc import Callable, Mapping, Set
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spkarchive.archive.attachment_repair import erase_attached
from spkarchive.archive.attachments import ATTACHED_FOLDER
from spkarchive.archive.audio_fingerprints import FINGERPRINT, FINGERPRINTS_FOLDER, erase_removed
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Frames, read_edits
from spkarchive.archive.ledger import VOICES_FOLDER, Ledger
from spkarchive.archive.reader import FEATURES_FOLDER, SUMMARIES_FOLDER, store_name
from spkarchive.archive.repeats import REPEATS_FOLDER
from spkarchive.archive.shows import FEATURES, SUMMARY, blank_features
from spkarchive.archive.tables import TABLE, TABLES_FOLDER, drop_superseded_rows
from spkarchive.storage.files import DamagedStore, key_of, remove, size_of
from spkarchive.storage.layout import Layout

if TYPE_CHECKING:
    from spkarchive.archive.writer import ArchiveWriter
    from spkarchive.core.models.model import Model

_ERASED_MARK = "x"
"""In a summary's key, before the hash of what was erased. No hexadecimal key has one."""
_LOST_BYTES = 1
"""No store has this size. So `index` finds the file missing or, if it comes back, erases it."""


class ShowStore(NamedTuple):
    """One file for each show, named by the show's fingerprint and a key."""

    folder: str
    layout: Layout
    key: Callable[[Show], str]
    """Names what made the file."""
    erase: Callable[[str, Frames, "Model"], None] | None = None
    """Rewrites the file at a location without some spans. If None, the file is deleted instead."""
    size_field: str = ""
    """The field of `Show` that holds the file's size, if `Show.store_bytes` does not."""

    def name(self, show: Show) -> str:
        return store_name(self.folder, show.fingerprint, self.key(show))

    def size(self, show: Show) -> int:
        """The size that the catalog records; 0 if the show has no such file."""
        if self.size_field:
            return getattr(show, self.size_field)
        return show.store_bytes.get(self.folder, 0)

    def with_size(self, show: Show, size: int) -> Show:
        if self.size_field:
            return show._replace(**{self.size_field: size})  # type: ignore[arg-type]
        sizes = {**show.store_bytes, self.folder: size}
        return show._replace(store_bytes={folder: n for folder, n in sizes.items() if n})


class Erased(NamedTuple):
    """All that was ever taken out of an archive, by show id."""

    forgotten: Mapping[str, Frames]
    removed: Set[str]


class SharedStore(NamedTuple):
    """An archive-wide folder that holds rows of many shows."""

    folder: str
    erase: Callable[["ArchiveWriter", Erased], None]
    """Called under the lease by each command that erases, and by each `index`, which so finishes
    one that was stopped. It must be quick when there is nothing left to do."""
    layouts: tuple[Layout, ...] = ()
    """Of the zipped stores in the folder, for `index --verify`."""


def _erase_from_tables(archive: "ArchiveWriter", erased: Erased) -> None:
    fingerprints = {archive.removed[show_id].fingerprint for show_id in erased.removed}
    fingerprints |= {old for show in archive.removed.values() for old in show.superseded}
    if fingerprints:
        archive.change(tables=drop_superseded_rows(archive, fingerprints))


def _erase_from_ledger(archive: "ArchiveWriter", erased: Erased) -> None:
    """Linking takes forgotten turns out, and tracking rewrites the matches from the ledger."""
    if erased.removed:
        ledger = Ledger.read(archive.root)
        kept = np.array([show not in erased.removed for show in ledger.show.tolist()], bool)
        if not kept.all():
            ledger.keeping(kept).write(archive.root)


def _erase_from_attached(archive: "ArchiveWriter", erased: Erased) -> None:
    erase_attached(archive.root, read_edits(archive.root), *erased)


FEATURE_FILES = ShowStore(
    FEATURES_FOLDER, FEATURES, lambda show: show.features_key, blank_features, "features_bytes"
)
SUMMARY_FILES = ShowStore(
    SUMMARIES_FOLDER, SUMMARY, lambda show: show.summary_key, size_field="summary_bytes"
)
"""An erased summary has another key, so `forget` writes a new one and the old one is swept."""
FINGERPRINT_FILES = ShowStore(
    FINGERPRINTS_FOLDER, FINGERPRINT, lambda show: show.features_key, lambda *_: None
)
"""Erased speech keeps its audio fingerprint, by which it is erased when it airs again."""

SHOW_STORES = (FEATURE_FILES, FINGERPRINT_FILES, SUMMARY_FILES)
SHARED_STORES = (
    SharedStore(TABLES_FOLDER, _erase_from_tables, (TABLE,)),
    SharedStore(REPEATS_FOLDER, erase_removed),
    SharedStore(VOICES_FOLDER, _erase_from_ledger),
    SharedStore(ATTACHED_FOLDER, _erase_from_attached),
)


def erased_key(summary_key: str, spans: Frames) -> str:
    """The key of that summary without the speech in `spans`."""
    return (
        f"{summary_key.partition(_ERASED_MARK)[0]}{_ERASED_MARK}{key_of(spans)}"
        if spans
        else summary_key
    )


def stored_bytes(show: Show) -> int:
    return sum(store.size(show) for store in SHOW_STORES)


def erase_from_show(archive: "ArchiveWriter", show: Show, spans: Frames, model: "Model") -> Show:
    """Take `spans` out of each of a show's stores but its summary, and give its new record.

    A file that cannot be read cannot be cleaned, so it goes whole, and `index` makes it again.
    """
    for store in SHOW_STORES:
        if store is not SUMMARY_FILES:
            location = archive.locate(store.name(show))
            size = erase_from_file(store, location, spans, model)
            show = store.with_size(show, size or (store.size(show) and _LOST_BYTES))
    return show


def erase_from_file(store: ShowStore, location: str, spans: Frames, model: "Model") -> int:
    """Gives the file's new size, or 0 if it is gone."""
    try:
        if store.erase:
            store.erase(location, spans, model)
            return size_of(location) or 0
    except DamagedStore:
        pass
    remove(location)
    return 0


def erase_from_shared(archive: "ArchiveWriter", forgotten: Mapping[str, Frames]) -> None:
    """The caller commits and sweeps afterwards."""
    erased = Erased(forgotten, archive.removed.keys())
    for store in SHARED_STORES:
        store.erase(archive, erased)
