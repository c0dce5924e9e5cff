"""`tune`: a model and annotated shows to a model with its own thresholds."""

from typing import Literal

from spkarchive.archive.reader import Archive, is_archive
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job
from spkarchive.storage.model_choice import NetworkOptions, apply_networks
from spkarchive.storage.models import check_output, load_model, save_tuned
from spkarchive.training.options import Development
from spkarchive.tuning.report import Tuned
from spkarchive.tuning.tuner import PlannedTuning
from spkarchive.wording import FigureTable, Printable


class TuneJob(Job, NetworkOptions, Development, ClusterOptions):
    """Choose a model's thresholds, fusion weights and default method on annotated shows."""

    command: Literal["tune"] = "tune"
    output: Location
    """The model file to write."""
    model: Location | None = None
    """The model to tune; by default that of the archive given as audio, or the bundled one."""


class TuneReport(Tuned, Report):
    """What was chosen, and how it does on the development shows. Rates are fractions."""

    output: Printable
    key: str
    """Equal for models that give equal results."""

    def render(self) -> str:
        return "\n\n".join(
            [*map(FigureTable.text, self.tables()), f"Wrote the model to {self.output}."]
        )


def run(job: TuneJob, progress: Progress = SILENT) -> TuneReport:
    check_output(job.output)
    of_archive = job.model is None and is_archive(job.audio)
    source = Archive(job.audio).model_location if of_archive else job.model
    tuning = PlannedTuning(job, job.output, progress)
    model = apply_networks(load_model(source), job, progress, by_default=not of_archive)
    with open_pool(job, needs=tuning.needs, progress=progress) as pool:
        # A network that the user did not name may be missing where the model is used.
        both = not (job.embedding or load_model(source).network)
        model, [*_, tuned] = tuning.apply(model, pool, both)
    save_tuned(model, load_model(source), job.output)
    return TuneReport(**dict(tuned), output=job.output, key=load_model(job.output).key)
