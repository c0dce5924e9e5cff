"""Which model and settings an archive's shows are diarized with."""

import os
import posixpath
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from spkarchive.archive import spares
from spkarchive.archive.catalog import Show
from spkarchive.archive.ledger import LEDGER_NAME, Ledger
from spkarchive.archive.manifest import Manifest, Recipe, read_manifest
from spkarchive.archive.mending import mend_copies
from spkarchive.archive.reader import REPAIR, SUMMARIES_FOLDER, has_lost_its_manifest
from spkarchive.archive.repeats import REPEATS_NAME, Repeats
from spkarchive.archive.shows import SUMMARY
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.errors import UserError
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing.options import COUNTS, IndexOptions
from spkarchive.locations import is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.storage.files import (
    ZIPPED,
    DamagedStore,
    files_in,
    make_private_folder,
    size_of,
    sizes_in,
)
from spkarchive.storage.lease import Lease
from spkarchive.storage.model_choice import apply_networks, networks_in
from spkarchive.storage.models import BUNDLED, load_model, save_model, warn_if_untuned
from spkarchive.storage.zarr_store import Store
from spkarchive.wording import counted

MODELS_FOLDER = "models"
_ARCHIVE_WIDE = set(DiarizerOptions.model_fields) - COUNTS - {"segmenter"}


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
            model=f"{MODELS_FOLDER}/{model.key}.zip",
            model_key=model.key,
            statistics_key=model.statistics_key,
            network=model.network is not None,
            segmentation=model.segmentation is not None,
            front_end=model.parameters.front_end,
            options=settings,
        )
    if manifest and old and manifest.shows and recipe.key != old.key and not job.redo:
        raise UserError(_refusal(job, old, recipe))
    return recipe


def chosen_model(job: IndexOptions, progress: Progress) -> Model:
    """The job's model, networks and parameters; where it names none, the archive's own."""
    return _model_with_networks(job, progress).with_parameters(job.model_parameters)


def _model_with_networks(job: IndexOptions, progress: Progress) -> Model:
    """Only a new archive gets the published networks unasked."""
    root = job.archive.rstrip("/")
    if (manifest := read_manifest(root)) is None:
        if has_lost_its_manifest(root):
            return _model_of_stored_shows(job, progress)
        return apply_networks(load_model(job.model), job, progress)
    old, location = manifest.recipe, f"{root}/{manifest.recipe.model}"
    if job.model is None:
        return apply_networks(_own_model(location), job, progress, by_default=False)
    model = apply_networks(load_model(job.model), job, SILENT, by_default=False)
    if model.key != old.model_key and (old.network or old.segmentation):
        try:
            own = _own_model(location)
        except DamagedStore:
            model = _with_published(model, old, job, progress)
            if job.redo or model.with_parameters(job.model_parameters).key == old.model_key:
                return model
            raise
        model = load_model(job.model)
        model = model.with_network(model.network or own.network)
        model = model.with_segmentation(model.segmentation or own.segmentation)
    return apply_networks(model, job, progress, by_default=False)


def _with_published(model: Model, old: Recipe, job: IndexOptions, progress: Progress) -> Model:
    """The model with a published network of each kind that the archive had, and that it lacks."""
    had = {"segmentation": old.segmentation, "embedding": old.network}
    others = {
        f"no_{role}": True for role in had if not had[role] and role not in networks_in(model)
    }
    return apply_networks(model, job.model_copy(update=others), progress)


def _model_of_stored_shows(job: IndexOptions, progress: Progress) -> Model:
    """The model that, with the job's settings, made the shows of an archive without a manifest."""
    root = job.archive.rstrip("/")
    names = (name for name, _ in files_in(f"{root}/{SUMMARIES_FOLDER}") if name.endswith(ZIPPED))
    recipe_keys = set()
    for name in islice(names, 100):
        with suppress(DamagedStore), Store(f"{root}/{SUMMARIES_FOLDER}/{name}", SUMMARY) as store:
            recipe_keys.add(store.attrs["show"]["recipe_key"])
    own = [f"{root}/{MODELS_FOLDER}/{name}" for name in sizes_in(f"{root}/{MODELS_FOLDER}")]
    for location in [job.model] if job.model else own:
        with suppress(DamagedStore):
            model = apply_networks(load_model(location), job, progress, by_default=False)
            if job.accept_loss or choose_recipe(job, model, None).key in recipe_keys:
                return model
    raise UserError(
        f"the shows in {root} were made with another model or other settings: name those (such as "
        "--model, --method, --scoring), or add --accept-loss to redo every show"
    )


def _own_model(location: str) -> Model:
    try:
        return load_model(location)
    except DamagedStore:
        raise DamagedStore.at(
            location,
            "name the same model with --model (and any networks of your own) to restore it, "
            f"or another with --redo too. The bundled model is {BUNDLED}",
        ) from None


def _refusal(job: IndexOptions, old: Recipe, new: Recipe) -> str:
    names = sorted(_ARCHIVE_WIDE)
    changes = [f"another --{n}" for n in names if old.options.get(n) != new.options.get(n)]
    changes += ["another model, network or parameter"] * (old.model_key != new.model_key)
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
    if old is None:
        make_private_folder(lease.root)
    mend_copies(archive, progress.warn, job.verify)
    if job.accept_loss:
        _give_up_lost(archive)
    elif old and old.recipe.statistics_key != recipe.statistics_key:
        _protect_embeddings(archive, model, progress)
    archive.change(recipe=recipe)
    if job.features is not None:
        archive.change(keep_features=job.features)
    if job.chooses_a_model or not old:
        warn_if_untuned(model, progress)
        _keep_model(model, archive.model_location)
    return archive


def _give_up_lost(archive: ArchiveWriter) -> None:
    try:
        Repeats.read(archive.root)
    except DamagedStore:
        spares.remove(archive.root, REPEATS_NAME)
    try:
        Ledger.read(archive.root)
    except DamagedStore:
        spares.remove(archive.root, LEDGER_NAME)
        archive.change(has_ledger=False)


def _protect_embeddings(archive: ArchiveWriter, model: Model, progress: Progress) -> None:
    """A network's embeddings can be made only from audio, and another network cannot use them."""
    recipe = archive.manifest.recipe
    if not recipe.network:
        return
    with suppress(DamagedStore):
        own = load_model(archive.model_location).network
        if own and model.network and own.key == model.network.key:
            return
    gone = [show for show in archive.shows.values() if show.speakers and _has_left(archive, show)]
    loss = f"the embeddings of {counted(len(gone), 'show')} whose audio is gone"
    if gone and model.network:
        raise UserError(
            f"another network would destroy {loss}, such as {gone[0].id} (last at "
            f"{gone[0].location}). Index the audio where it is now, or add --accept-loss"
        )
    if gone:
        progress.warn(f"taking the network out deletes {loss}")


def _has_left(archive: ArchiveWriter, show: Show) -> bool:
    seen = archive.files.get(show.location)
    replaced = seen is not None and seen.fingerprint != show.fingerprint
    return replaced or (size_of(show.location) or 0) < show.size


def _keep_model(model: Model, target: str) -> None:
    """Store the archive's own copy, unless it is there and intact."""
    with suppress(DamagedStore):
        if load_model(target).key == model.key:
            return
    save_model(model, target)
