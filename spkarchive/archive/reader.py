"""An archive as one manifest describes it, and where each of its stores lies."""

from collections.abc import Callable

from spkarchive.archive import spares
from spkarchive.archive.catalog import Journal, SeenFile, Show
from spkarchive.archive.manifest import MANIFEST, Manifest, read_manifest
from spkarchive.errors import UserError
from spkarchive.storage.files import ZIPPED, DamagedStore, files_in

FEATURES_FOLDER, SUMMARIES_FOLDER = "features", "summaries"
REPAIR = "run `spkarchive index --verify` on the archive"


def store_name(folder: str, fingerprint: str, key: str) -> str:
    return f"{folder}/{fingerprint[:2]}/{fingerprint}-{key}{ZIPPED}"


def fingerprint_in(name: str) -> str:
    return name.rpartition("/")[2].partition("-")[0]


def features_name(show: Show) -> str:
    return store_name(FEATURES_FOLDER, show.fingerprint, show.features_key)


def summary_name(show: Show) -> str:
    return store_name(SUMMARIES_FOLDER, show.fingerprint, show.summary_key)


def is_archive(location: str) -> bool:
    return spares.exists(location.rstrip("/"), MANIFEST)


def has_lost_its_manifest(location: str) -> bool:
    root = location.rstrip("/")
    if is_archive(root):
        return False
    return any(name.endswith(ZIPPED) for name, _ in files_in(f"{root}/{SUMMARIES_FOLDER}"))


def no_archive(location: str) -> UserError:
    """The error for a location without a manifest."""
    if has_lost_its_manifest(location):
        return UserError(
            f"{location} holds shows, but its {MANIFEST} is gone: restore that from a backup, or "
            f"{REPAIR}, which finds the stored shows again"
        )
    return UserError(f"{location} is not an archive: `spkarchive index` makes one")


class Archive:
    """What was committed when it was opened. Reading takes no lock and disturbs no run."""

    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        while True:
            manifest = read_manifest(self.root)
            if manifest is None:
                raise no_archive(location)
            try:
                self._load(manifest)
                return
            except DamagedStore as error:
                if read_manifest(self.root) == manifest:  # If not, a run replaced the part.
                    raise DamagedStore(f"{error}; {REPAIR}") from None

    def _load(self, manifest: Manifest, damaged: Callable[[str], None] | None = None) -> None:
        self.manifest = manifest
        self.shows = Journal(self.root, Show)
        self.files = Journal(self.root, SeenFile)
        self.removed = Journal(self.root, Show)
        """The last records of the shows that `remove` took out. They have no stores."""
        journals: list[Journal] = [self.shows, self.files, self.removed]
        parts_of = manifest.shows, manifest.files, manifest.removed
        for journal, parts in zip(journals, parts_of, strict=True):
            for part in parts:
                try:
                    journal.load(part)
                except DamagedStore as error:
                    if damaged is None:
                        raise
                    damaged(str(error))

    def locate(self, name: str) -> str:
        return f"{self.root}/{name}"

    @property
    def model_location(self) -> str:
        return self.locate(self.manifest.recipe.model)

    def features_location(self, show: Show) -> str | None:
        """None if the show's features are not kept."""
        return self.locate(features_name(show)) if show.features_bytes else None

    def summary_location(self, show: Show) -> str:
        return self.locate(summary_name(show))

    def superseded(self) -> set[str]:
        """The fingerprints whose stores are never used again, even if a backup brings them back."""
        shows = (*self.shows.values(), *self.removed.values())
        found = {fingerprint for show in shows for fingerprint in show.superseded}
        found.update(self.manifest.outgrown, (show.fingerprint for show in self.removed.values()))
        return found.difference(show.fingerprint for show in self.shows.values())

    def outdated(self) -> list[Show]:
        """The shows that are yet to be redone with the archive's model and settings."""
        key = self.manifest.recipe.key
        return [show for show in self.shows.values() if show.recipe_key != key]
