"""Opens an archive for a run, or makes it, with the model and settings that the job gives."""

import os
import posixpath
from contextlib import suppress
from pathlib import PurePosixPath

from spkarchive.archive.archive import REPAIR
from spkarchive.archive.damage import DamagedStore
from spkarchive.archive.lease import Lease
from spkarchive.archive.manifest import Manifest, read_manifest
from spkarchive.archive.model_store import load_model, save_model
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile
from spkarchive.models.bundle import Model
from spkarchive.progress import Progress
from spkarchive.settings.jobs.index import IndexJob
from spkarchive.workflows.indexing.recipe import choose_recipe, chosen_model
from spkarchive.workflows.model_files import warn_if_untuned


def require_apart(archive: str, files: list[AudioFile]) -> None:
    def real(location: str) -> PurePosixPath:
        return PurePosixPath(location if "://" in location else os.path.realpath(location))

    root = real(archive)
    for folder in {posixpath.dirname(file.location) for file in files}:
        if real(folder).is_relative_to(root):
            raise UserError(
                f"{archive} holds the audio, and an archive needs a folder of its own, "
                f"such as {archive.rstrip('/')}/archive"
            )


def open_writer(job: IndexJob, lease: Lease, progress: Progress) -> ArchiveWriter:
    old = read_manifest(lease.root)
    recipe = choose_recipe(job, lease.root, old)
    try:
        tell = progress.note if job.verify else None
        archive = ArchiveWriter(lease, old or Manifest(recipe=recipe), tell)
    except DamagedStore as error:
        raise DamagedStore(f"{error}; {REPAIR}") from None
    archive.change(recipe=recipe)
    if job.features is not None:
        archive.change(keep_features=job.features)
    if job.chooses_a_model or not old:
        model = chosen_model(job, lease.root, old.recipe if old else None)
        warn_if_untuned(model, progress)
        _keep_model(model, archive.model_location)
    return archive


def _keep_model(model: Model, target: str) -> None:
    """Store the archive's own copy, unless it is there and sound."""
    with suppress(DamagedStore):
        if load_model(target).key == model.key:
            return
    save_model(model, target)
