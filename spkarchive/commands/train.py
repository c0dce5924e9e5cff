"""`train`: a corpus to a model."""

from typing import Literal

from pydantic import Field

from spkarchive.core.models.model import Model
from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.storage.model_choice import apply_networks
from spkarchive.storage.models import load_model, save_model, with_networks
from spkarchive.training.options import TrainOptions
from spkarchive.training.report import TrainReport
from spkarchive.training.trainer import Trainer
from spkarchive.tuning.report import Tuned
from spkarchive.tuning.tuner import PlannedTuning
from spkarchive.wording import FigureTable


class TrainJob(Job, TrainOptions):
    """Train the UBMs, activity models and impostors on a corpus. Run it again to resume."""

    ARGUMENTS = ("corpus",)
    command: Literal["train"] = "train"


class TrainAndTuneReport(TrainReport):
    """What the model learnt from, and what was then chosen on the development shows."""

    tuned: list[Tuned] = Field(default=[])
    """Without a network; and then with it, if one was given."""

    def render(self) -> str:
        tables = [table for tuned in self.tuned for table in tuned.tables()]
        return "\n\n".join([*map(FigureTable.text, tables), super().render()])


def run(job: TrainJob, progress: Progress = SILENT) -> TrainAndTuneReport:
    development = job.development
    tuning = development and PlannedTuning(development, job.output, progress)
    networks = _networks_to_tune_with(job, progress)
    trainer = Trainer(job, progress, self_tuned=bool(networks and networks.network))
    with trainer.open_pool() as pool:
        # The model is written before it is tuned, so a fault in the shows does not cost it.
        trained = dict(trainer.train(pool))
        if tuning and networks:
            model = load_model(job.output).with_network(networks.network)
            model = model.with_segmentation(networks.segmentation)
            speech = [file.location for file in trainer.corpus.files]
            model, trained["tuned"] = tuning.apply(model, pool, both=True, speech=speech)
            model = model.with_parameters(job.model_parameters)  # Its thresholds outrank tuning.
            save_model(model.without_networks(), job.output)
            trained["key"] = load_model(job.output).key
    return TrainAndTuneReport(**trained)


def _networks_to_tune_with(job: TrainJob, progress: Progress) -> Model | None:
    """A model that holds them; None if the job tunes nothing."""
    if job.development is None:
        return None
    model = with_networks(load_model(job.model), embedding=job.development.embedding)
    return apply_networks(model, job, progress)
