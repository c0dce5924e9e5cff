"""The one writer of an archive: it holds the lease, commits and clears up."""

import re
from collections.abc import Callable
from typing import Any

from spkarchive.archive.catalog import CATALOG
from spkarchive.archive.manifest import Manifest, write_manifest
from spkarchive.archive.reader import (
    FEATURES_FOLDER,
    SUMMARIES_FOLDER,
    Archive,
    features_name,
    fingerprint_in,
    summary_name,
)
from spkarchive.archive.tables import TABLES_FOLDER
from spkarchive.storage.files import TEMPORARY, remove, sizes_in
from spkarchive.storage.lease import Lease

_FOLDERS = (FEATURES_FOLDER, SUMMARIES_FOLDER, CATALOG, TABLES_FOLDER)
_OURS = re.compile(rf"/\.?[0-9a-f]{{32}}(-\w+)?(\.zarr\.zip|\.json\.gz|\{TEMPORARY})$")


class ArchiveWriter(Archive):
    def __init__(
        self, lease: Lease, manifest: Manifest, damaged: Callable[[str], None] | None = None
    ) -> None:
        """A damaged part of the catalog is an error, unless there is a `damaged` to tell."""
        self.root, self._lease = lease.root, lease
        self._load(manifest, damaged)

    def stored(self) -> dict[str, int]:
        """The size of each store that is there, named by the manifest or not."""
        return {
            name: size
            for folder in _FOLDERS
            for below, size in sizes_in(self.locate(folder)).items()
            if _OURS.search(name := f"{folder}/{below}")
        }

    def change(self, **fields: Any) -> None:
        """Change the manifest as of the next commit."""
        self.manifest = self.manifest.model_copy(update=fields)

    def commit(self) -> None:
        self.change(shows=self.shows.save(), files=self.files.save())
        self._lease.check()
        write_manifest(self.root, self.manifest)

    def sweep(self) -> None:
        """After a commit, delete what it superseded and what killed runs left half-written.

        The stores of a show that the catalog lacks are finished work, and stay.
        """
        manifest = self.manifest
        unwanted, settled = self.stored(), set(manifest.outgrown)
        for part in (*manifest.shows, *manifest.files, *manifest.tables):
            unwanted.pop(part.name, None)
        for show in self.shows.values():
            settled.add(show.fingerprint)
            unwanted.pop(summary_name(show), None)
            unwanted.pop(features_name(show), None)
        self._lease.check()
        for name in unwanted:
            of_show = name.startswith((FEATURES_FOLDER, SUMMARIES_FOLDER))
            if not of_show or name.endswith(TEMPORARY) or fingerprint_in(name) in settled:
                remove(self.locate(name))
        if manifest.outgrown:
            self.change(outgrown=[])
            self.commit()
