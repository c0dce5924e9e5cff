"""`impostors`: a model with the same UBMs, and impostors from another corpus."""

from dataclasses import replace

from spkarchive.archive.model_store import load_model
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.train import TrainReport
from spkarchive.settings.jobs.impostors import ImpostorsJob
from spkarchive.workflows.model_files import check_output
from spkarchive.workflows.training.finishing import derive_thresholds, publish
from spkarchive.workflows.training.impostors import extract_impostors
from spkarchive.workflows.training.parts import prepare_parts, require_enough, workers_for
from spkarchive.workflows.training.sources import find_corpus


def run(job: ImpostorsJob, progress: Progress = SILENT) -> TrainReport:
    check_output(job.output)
    corpus = find_corpus(job, progress)
    base = load_model(job.model).with_network(None)
    with workers_for(corpus, job, progress) as pool:
        parts = prepare_parts(corpus, job, base, pool, progress)
        require_enough(parts, from_scratch=False)
        impostors = extract_impostors(parts, base.ubms, base.impostors, job, pool, progress)
        model = derive_thresholds(replace(base, impostors=impostors), base, parts, pool, progress)
    return publish(model, base, parts, job, {})
