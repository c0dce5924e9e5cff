"""Which model and settings a show is diarized with, and the keys that follow from them."""

from pydantic import ValidationError

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.damage import DamagedStore
from spkarchive.archive.identity import key_of
from spkarchive.archive.manifest import Manifest, Recipe
from spkarchive.archive.model_store import load_model
from spkarchive.diarization.pipeline import DIARIZER
from spkarchive.errors import UserError
from spkarchive.features.frames import FRONT_END
from spkarchive.models.bundle import Model
from spkarchive.settings.diarizer import DiarizerOptions
from spkarchive.settings.jobs.index import IndexJob
from spkarchive.workflows.indexing.choices import COUNTS, INTERVIEW, Choices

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


def choose_recipe(job: IndexJob, root: str, manifest: Manifest | None) -> Recipe:
    """The archive's recipe, with what the job gives. Only `redo` may change it under shows."""
    old = manifest.recipe if manifest else None
    given = job.model_dump(include=_ARCHIVE_WIDE, exclude_unset=True)
    if job.for_interviews:
        del given["method"]
    options = DiarizerOptions(**(old.options if old else {}) | given)
    model = chosen_model(job, root, old)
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
            options=settings,
        )
    if manifest and old and manifest.shows and recipe.key != old.key and not job.redo:
        raise UserError(_refusal(job, old, recipe))
    return recipe


def chosen_model(job: IndexJob, root: str, old: Recipe | None) -> Model:
    """The job's model and network; where it names none, the archive's own."""
    if old and job.model is None:
        model = _own_model(f"{root}/{old.model}", job.embedding)
    else:
        model = load_model(job.model, job.embedding)
    if job.no_embedding:
        return model.with_network(None)
    if old and old.network and model.network is None and model.key != old.model_key:
        return model.with_network(_own_model(f"{root}/{old.model}").network)
    return model


def _own_model(location: str, embedding: str | None = None) -> Model:
    try:
        return load_model(location, embedding)
    except DamagedStore:
        raise DamagedStore.at(
            location,
            "name the same model with --model (and --embedding, if it had one) to restore it, "
            "or another with --redo too",
        ) from None


def _refusal(job: IndexJob, old: Recipe, new: Recipe) -> str:
    names = sorted(_ARCHIVE_WIDE)
    changes = [f"another --{n}" for n in names if old.options.get(n) != new.options.get(n)]
    changes += ["another model or network"] * (old.model_key != new.model_key)
    return (
        f"{job.archive} was indexed with {' and '.join(changes)}, and results are never mixed. "
        "Leave that out to go on as before, or add --redo to redo every show from its features"
    )
