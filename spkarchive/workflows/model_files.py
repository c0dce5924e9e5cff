"""Checks on the model that a command is given, and on the one that it writes."""

from spkarchive.archive.files import size_of
from spkarchive.archive.model_store import MODEL, save_model
from spkarchive.archive.store import Store
from spkarchive.errors import UserError
from spkarchive.models.bundle import Model
from spkarchive.progress import Progress


def warn_if_untuned(model: Model, progress: Progress) -> None:
    if model.network and not model.knows_network:
        progress.warn(
            "the model's thresholds are for another embedding network; "
            "`spkarchive tune --embedding` finds those for this one"
        )


def check_output(output: str) -> None:
    """Only a model may be replaced by one, and that is best known before hours of work."""
    if size_of(output) is not None:
        try:
            Store(output, MODEL).close()
        except UserError:
            raise UserError(f"{output} exists and is not a model; name another file") from None


def save_tuned(model: Model, before: Model, location: str) -> None:
    """A network stays out of the file, unless it came in one. Its thresholds are kept."""
    save_model(model if before.network else model.with_network(None), location)
