"""`train`: a corpus to a model."""

from typing import Literal

from pydantic import Field

from spkarchive.core.models.model import Model
from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.storage.models import check_output, load_model, save_model
from spkarchive.training.classifiers import train_classifiers
from spkarchive.training.codebooks import train_world
from spkarchive.training.corpus import find_corpus
from spkarchive.training.impostors import extract_impostors
from spkarchive.training.mixtures import FAMILIES, train_mixtures
from spkarchive.training.options import TrainOptions
from spkarchive.training.parts import prepare_parts, require_enough, workers_for
from spkarchive.training.report import TrainReport, publish
from spkarchive.training.thresholds import derive_thresholds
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
    check_output(job.output)
    corpus = find_corpus(job, progress)
    tuning = job.development and PlannedTuning(job.development, job.output, progress)
    embedding = job.development and job.development.embedding
    network = load_model(job.model, embedding).network if embedding else None
    everything = job.from_scratch and bool(job.music and job.noise)
    fresh = list(FAMILIES) if everything else ["ubms"] if job.from_scratch else []
    needs_no_model = everything and corpus.labels_itself() and job.model is None
    base = None if needs_no_model else load_model(job.model).with_network(None)
    with workers_for(corpus, job, progress) as pool:
        parts = prepare_parts(corpus, job, base, pool, progress)
        require_enough(parts, job.from_scratch)
        mixtures, history = train_mixtures(parts, job, base, fresh, pool, progress)
        if base is None or everything:
            classifiers = train_classifiers(parts, job.seed, pool, progress)
        else:
            classifiers = base.classifiers
        earlier = None if base is None or job.from_scratch else base.impostors
        model = Model(
            activity=mixtures["activity"],
            classifiers=classifiers,
            conditions=mixtures["conditions"],
            ubms=mixtures["ubms"],
            impostors=extract_impostors(parts, mixtures["ubms"], earlier, job, pool, progress),
            world=train_world(parts, base, job.seed, pool, progress),
        )
        if base is not None:
            model = derive_thresholds(model, base, parts, pool, progress)
        # Written before it is tuned, so that a fault in the shows does not cost the training.
        trained = dict(publish(model, base, parts, job, history))
        if tuning:
            model = load_model(job.output).with_network(network)
            speech = [file.location for file in corpus.files]
            model, trained["tuned"] = tuning.apply(model, pool, both=True, speech=speech)
            save_model(model.with_network(None), job.output)
            trained["key"] = load_model(job.output).key
    return TrainAndTuneReport(**trained)
