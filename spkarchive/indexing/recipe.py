"""Which model and settings an archive's shows are diarized with, and the keys that follow."""

import os
import posixpath
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import ValidationError

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.manifest import Manifest, Recipe, read_manifest
from spkarchive.archive.reader import REPAIR
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.diarization.pipeline import DIARIZER
from spkarchive.core.features.frames import FRONT_END
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing.options import COUNTS, INTERVIEW, Choices, IndexOptions
from spkarchive.locations import is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.storage.files import DamagedStore, key_of
from spkarchive.storage.lease import Lease
from spkarchive.storage.model_choice import (
    apply_networks,
)
from spkarchive.storage.models import load_model, save_model, warn_if_untuned

_ARCHIVE_WIDE = set(DiarizerOptions.model_fields) - COUNTS - {"segmenter"}


def diarizer_options(recipe: Recipe, choices: Choices) -> DiarizerOptions:
    own = {name: value for name, value in choices.items() if name in COUNTS | INTERVIEW}
    try:
        return DiarizerOptions(**recipe.options | own)
    except ValidationError as error:  # Runs may have given choices that do not go together.
        raise UserError(str(error.errors()[0]["ctx"]["error"])) from None


def features_key(choices: Choices) -> str:
    return key_of(FRONT_END, *reading_in(choices))


def summary_key(recipe_key: str, choices: Choices) -> str:
    return key_of(FRONT_END, DIARIZER, recipe_key, choices)


def choose_recipe(job: IndexOptions, model: Model, manifest: Manifest | None) -> Recipe:
    """The archive's recipe, with what the job gives. Only `redo` may change it under shows."""
    old = manifest.recipe if manifest else None
    given = job.model_dump(include=_ARCHIVE_WIDE, exclude_unset=True)
    if job.for_interviews:
        del given["method"]
    options = DiarizerOptions(**(old.options if old else {}) | given)
    # Without defaults, neither naming one nor a setting that a later version adds changes a key.
    settings = options.model_dump(include=_ARCHIVE_WIDE, exclude_defaults=True)
    if options.method == model.tuning.method:
        del settings["method"]
    if old and not job.chooses_a_model:
        recipe = old.model_copy(update={"options": settings})
    else:
        recipe = Recipe(
            model=f"models/{model.key}.zip",
            model_key=model.key,
            statistics_key=model.statistics_key,
            network=model.network is not None,
            segmentation=model.segmentation is not None,
            options=settings,
        )
    if manifest and old and manifest.shows and recipe.key != old.key and not job.redo:
        raise UserError(_refusal(job, old, recipe))
    return recipe


def chosen_model(job: IndexOptions, progress: Progress) -> Model:
    """The job's model and networks; where it names none, the archive's own.

    Only a new archive gets the published networks unasked.
    """
    root = job.archive.rstrip("/")
    if (manifest := read_manifest(root)) is None:
        return apply_networks(load_model(job.model), job, progress)
    old, location = manifest.recipe, f"{root}/{manifest.recipe.model}"
    if job.model is None:
        return apply_networks(_own_model(location), job, progress, by_default=False)
    model = apply_networks(load_model(job.model), job, SILENT, by_default=False)
    if model.key != old.model_key and (old.network or old.segmentation):
        own, model = _own_model(location), load_model(job.model)
        model = model.with_network(model.network or own.network)
        model = model.with_segmentation(model.segmentation or own.segmentation)
    return apply_networks(model, job, progress, by_default=False)


def _own_model(location: str) -> Model:
    try:
        return load_model(location)
    except DamagedStore:
        raise DamagedStore.at(
            location,
            "name the same model with --model (and the networks that it had) to restore it, "
            "or another with --redo too",
        ) from None


def _refusal(job: IndexOptions, old: Recipe, new: Recipe) -> str:
    names = sorted(_ARCHIVE_WIDE)
    changes = [f"another --{n}" for n in names if old.options.get(n) != new.options.get(n)]
    changes += ["another model or network"] * (old.model_key != new.model_key)
    return (
        f"{job.archive} was indexed with {' and '.join(changes)}, and results are never mixed. "
        "Leave that out to go on as before, or add --redo to redo every show from its features"
    )


def require_apart(archive: str, files: list[AudioFile]) -> None:
    def real(location: str) -> PurePosixPath:
        return PurePosixPath(location if is_url(location) else os.path.realpath(location))

    root = real(archive)
    for folder in {posixpath.dirname(file.location) for file in files}:
        if real(folder).is_relative_to(root):
            raise UserError(
                f"{archive} holds the audio, and an archive needs a folder of its own, "
                f"such as {archive.rstrip('/')}/archive"
            )


def open_writer(job: IndexOptions, model: Model, lease: Lease, progress: Progress) -> ArchiveWriter:
    old = read_manifest(lease.root)
    recipe = choose_recipe(job, model, old)
    try:
        tell = progress.note if job.verify else None
        archive = ArchiveWriter(lease, old or Manifest(recipe=recipe), tell)
    except DamagedStore as error:
        raise DamagedStore(f"{error}; {REPAIR}") from None
    archive.change(recipe=recipe)
    if job.features is not None:
        archive.change(keep_features=job.features)
    if job.chooses_a_model or not old:
        warn_if_untuned(model, progress)
        _keep_model(model, archive.model_location)
    return archive


def _keep_model(model: Model, target: str) -> None:
    """Store the archive's own copy, unless it is there and sound."""
    with suppress(DamagedStore):
        if load_model(target).key == model.key:
            return
    save_model(model, target)
