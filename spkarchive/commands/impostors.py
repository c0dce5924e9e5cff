"""`impostors`: a model with the same UBMs, and impostors from another corpus."""

from dataclasses import replace
from typing import Literal

from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.storage.models import check_output, load_model
from spkarchive.training.corpus import find_corpus
from spkarchive.training.impostors import extract_impostors
from spkarchive.training.options import CorpusOptions
from spkarchive.training.parts import prepare_parts, require_enough, workers_for
from spkarchive.training.report import TrainReport, publish
from spkarchive.training.thresholds import derive_thresholds


class ImpostorsJob(Job, CorpusOptions):
    """Renew a model's impostors from a corpus, and keep its UBMs."""

    ARGUMENTS = ("corpus",)
    command: Literal["impostors"] = "impostors"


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
