"""The one writer of an archive: it holds the lease, commits, and deletes what is superseded."""

import re
from collections.abc import Callable
from typing import Any

from spkarchive.archive import spares
from spkarchive.archive.catalog import CATALOG
from spkarchive.archive.ledger import LEDGER_NAME
from spkarchive.archive.manifest import Manifest, write_manifest
from spkarchive.archive.reader import Archive, fingerprint_in
from spkarchive.archive.spares import SPARE_FOLDER
from spkarchive.archive.stores import SHOW_STORES
from spkarchive.archive.tables import TABLES_FOLDER
from spkarchive.storage.files import TEMPORARY, UNFINISHED, remove, sizes_in
from spkarchive.storage.lease import Lease

_SHOW_FOLDERS = tuple(f"{store.folder}/" for store in SHOW_STORES)
_SWEPT_FOLDERS = (*_SHOW_FOLDERS, f"{TABLES_FOLDER}/", f"{CATALOG}/", f"{SPARE_FOLDER}/")
_OUR_FILE = re.compile(rf"/([0-9a-f]{{32}}(-[\w-]+)?(\.zarr\.zip|\.json\.gz)|{UNFINISHED})$")


class ArchiveWriter(Archive):
    def __init__(
        self, lease: Lease, manifest: Manifest, damaged: Callable[[str], None] | None = None
    ) -> None:
        """A damaged part of the catalog is an error, unless there is a `damaged` to tell."""
        self.root, self.claim = lease.root, lease.claim
        self._load(manifest, damaged)

    def stored(self) -> dict[str, int]:
        """The size of each show's store and each part that is there, in use or not."""
        return {
            name: size
            for folder in _SWEPT_FOLDERS
            for below, size in sizes_in(self.locate(folder.rstrip("/"))).items()
            if _OUR_FILE.search(name := folder + below)
        }

    def change(self, **fields: Any) -> None:
        """Change the manifest as of the next commit."""
        self.manifest = self.manifest.model_copy(update=fields)

    def commit(self) -> None:
        self.claim.check()
        self.change(shows=self.shows.save(), files=self.files.save(), removed=self.removed.save())
        self.change(has_ledger=self.manifest.has_ledger or spares.exists(self.root, LEDGER_NAME))
        self.claim.check()
        write_manifest(self.root, self.manifest)

    def sweep(self, uncatalogued: bool = False) -> None:
        """After a commit, delete what it superseded and what killed runs left half-written.

        The stores of a show that the catalog lacks are finished work, which the next run takes
        in. They stay, unless `uncatalogued` is set.
        """
        manifest, unwanted = self.manifest, self.stored()
        for part in (*manifest.catalog_parts, *manifest.tables):
            unwanted.pop(part.name, None)
            unwanted.pop(f"{SPARE_FOLDER}/{part.name}", None)
        known = self.superseded()
        for show in self.shows.values():
            known.add(show.fingerprint)
            for store in SHOW_STORES:
                unwanted.pop(store.name(show), None)
        self.claim.check()
        for name in unwanted:
            is_finished_work = name.startswith(_SHOW_FOLDERS) and not name.endswith(TEMPORARY)
            if uncatalogued or not is_finished_work or fingerprint_in(name) in known:
                remove(self.locate(name))
