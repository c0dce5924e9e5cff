"""A campaign: train or take a model, tune on dev, run on eval, and gather one report."""

import time
from dataclasses import dataclass, field
from typing import Literal

from spkarchive.commands import train
from spkarchive.compute.startup import open_pool
from spkarchive.evaluation import corpus
from spkarchive.evaluation.experiment import Experiment, read_inputs
from spkarchive.evaluation.options import FROM_CAMPAIGN, CampaignOptions
from spkarchive.evaluation.report import CampaignReport
from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.storage.files import write_bytes
from spkarchive.storage.models import load_model, save_tuned, warn_if_untuned
from spkarchive.training.corpus import find_corpus
from spkarchive.tuning.shows import RunContext, needs_of
from spkarchive.web.campaign_page import campaign_page
from spkarchive.wording import printable


class CampaignJob(Job, CampaignOptions):
    """Train or take a model, tune it on development shows, and report on evaluation shows."""

    ARGUMENTS = None
    command: Literal["campaign"] = "campaign"


def run(job: CampaignJob, progress: Progress = SILENT) -> CampaignReport:
    started, progress = time.monotonic(), _KeepingWarnings(progress)
    output = job.output.rstrip("/")
    inputs = read_inputs(job, progress)
    source, training_files = _trained(job, f"{output}/trained-model.zip", progress)
    needs = needs_of(inputs.shows["eval"], output)
    with open_pool(job, needs=needs, progress=progress) as pool:
        context = RunContext(pool, progress, job.collar, output)
        experiment = Experiment(job, inputs, load_model(source, job.embedding), context)
        experiment.warn_of_leaks(training_files)
        if tuned := experiment.tune():
            save_tuned(experiment.model, load_model(source), f"{output}/tuned-model.zip")
        warn_if_untuned(experiment.model, progress)
        report = CampaignReport(
            title=job.title,
            about=job.about,
            output=output,
            corpus={
                split: corpus.describe_corpus(shows) for split, shows in experiment.splits.items()
            },
            tuned=tuned,
            diarization=experiment.diarization(),
            by_weight=experiment.by_weight(),
            tracking=experiment.tracking(),
            strangers=experiment.strangers(),
            cross_show=experiment.cross_show(),
            ablation=experiment.ablation(tuned),
            warnings=progress.warnings,
            model_key=experiment.model.key,
            versions=corpus.versions(),
            settings=job.model_dump(mode="json"),
            seconds=round(time.monotonic() - started, 1),
        )
    write_bytes(f"{output}/campaign.json", report.model_dump_json(indent=2).encode())
    write_bytes(f"{output}/campaign.html", campaign_page(report).encode())
    return report


@dataclass
class _KeepingWarnings(Progress):
    """Passes everything on, and keeps the warnings for the report."""

    shown: Progress
    warnings: list[str] = field(default_factory=list)

    def stage(self, title: str, total: float | None = None) -> None:
        self.shown.stage(title, total)

    def advance(self, units: float = 1, audio_seconds: float = 0) -> None:
        self.shown.advance(units, audio_seconds)

    def note(self, text: str) -> None:
        self.shown.note(text)

    def warn(self, text: str) -> None:
        self.shown.warn(text)
        self.warnings.append(printable(text))


def _trained(job: CampaignJob, output: str, progress: Progress) -> tuple[str | None, list[str]]:
    """The model's file, and the audio that it was trained on just now."""
    if not (job.train and job.training):
        return job.model, []
    training = train.TrainJob(
        **dict(job.training), **job.model_dump(include=FROM_CAMPAIGN), output=output
    )
    for problem in train.run(training, progress).failed:
        progress.warn(f"not trained on {problem.path}: {problem.cause}")
    used = find_corpus(training, SILENT)
    return output, [*(file.location for file in used.files), *map(str, used.sources)]
