"""A campaign: train or take a model, tune on dev, run on eval, and gather one report."""

import time
from dataclasses import dataclass, field

from spkarchive.archive.files import write_bytes
from spkarchive.archive.model_store import load_model
from spkarchive.compute.pool import open_pool
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.campaign import CampaignReport
from spkarchive.reports.campaign_page import campaign_page
from spkarchive.reports.wording import printable
from spkarchive.settings.campaign import FROM_CAMPAIGN
from spkarchive.settings.jobs.campaign import CampaignJob
from spkarchive.settings.jobs.train import TrainJob
from spkarchive.workflows import train
from spkarchive.workflows.development.bench import Bench
from spkarchive.workflows.development.shows import needs_of
from spkarchive.workflows.evaluation import corpus
from spkarchive.workflows.evaluation.inputs import read_inputs
from spkarchive.workflows.evaluation.trial import Trial
from spkarchive.workflows.model_files import save_tuned, warn_if_untuned
from spkarchive.workflows.training.sources import find_corpus


def run(job: CampaignJob, progress: Progress = SILENT) -> CampaignReport:
    started, progress = time.monotonic(), _KeepingWarnings(progress)
    output = job.output.rstrip("/")
    inputs = read_inputs(job, progress)
    source, training_files = _trained(job, f"{output}/trained-model.zip", progress)
    needs = needs_of(inputs.shows["eval"], output)
    with open_pool(job, needs=needs, progress=progress) as pool:
        bench = Bench(pool, progress, job.collar, output)
        trial = Trial(job, inputs, load_model(source, job.embedding), bench)
        trial.warn_of_leaks(training_files)
        if tuned := trial.tune():
            save_tuned(trial.model, load_model(source), f"{output}/tuned-model.zip")
        warn_if_untuned(trial.model, progress)
        report = CampaignReport(
            title=job.title,
            about=job.about,
            output=output,
            corpus={split: corpus.describe_corpus(shows) for split, shows in trial.splits.items()},
            tuned=tuned,
            diarization=trial.diarization(),
            by_weight=trial.by_weight(),
            tracking=trial.tracking(),
            strangers=trial.strangers(),
            cross_show=trial.cross_show(),
            ablation=trial.ablation(tuned),
            warnings=progress.warnings,
            model_key=trial.model.key,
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
    training = TrainJob(
        **dict(job.training), **job.model_dump(include=FROM_CAMPAIGN), output=output
    )
    for problem in train.run(training, progress).failed:
        progress.warn(f"not trained on {problem.path}: {problem.cause}")
    used = find_corpus(training, SILENT)
    return output, [*(file.location for file in used.files), *map(str, used.sources)]
