"""`impostors`: a model with the same UBMs, and impostors from another corpus."""

from typing import Literal

from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.training.options import CorpusOptions
from spkarchive.training.report import TrainReport
from spkarchive.training.trainer import Trainer


class ImpostorsJob(Job, CorpusOptions):
    """Renew a model's impostors from a corpus, and keep its UBMs."""

    ARGUMENTS = ("corpus",)
    command: Literal["impostors"] = "impostors"


def run(job: ImpostorsJob, progress: Progress = SILENT) -> TrainReport:
    trainer = Trainer(job, progress)
    with trainer.open_pool() as pool:
        return trainer.renew_impostors(pool)
