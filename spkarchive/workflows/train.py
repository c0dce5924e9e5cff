"""`train`: a corpus to a model."""

from spkarchive.archive.model_store import load_model, save_model
from spkarchive.models.bundle import Model
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.tune import TrainAndTuneReport
from spkarchive.settings.jobs.train import TrainJob
from spkarchive.workflows.model_files import check_output
from spkarchive.workflows.training.classifiers import train_classifiers
from spkarchive.workflows.training.finishing import derive_thresholds, publish
from spkarchive.workflows.training.impostors import extract_impostors
from spkarchive.workflows.training.mixtures import FAMILIES, train_mixtures
from spkarchive.workflows.training.parts import prepare_parts, require_enough, workers_for
from spkarchive.workflows.training.sources import find_corpus
from spkarchive.workflows.training.world import train_world
from spkarchive.workflows.tune import PlannedTuning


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
