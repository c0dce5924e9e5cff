"""A campaign: train or take each system's model, tune it on dev, evaluate it, and report."""

import time
from importlib.metadata import version
from platform import python_version
from typing import Literal

from spkarchive import __version__
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.startup import open_pool
from spkarchive.evaluation.corpus import Inputs, Sets, describe_corpus, read_inputs
from spkarchive.evaluation.experiment import Experiment
from spkarchive.evaluation.models import Models
from spkarchive.evaluation.options import CampaignOptions
from spkarchive.evaluation.outputs import CampaignFolder
from spkarchive.evaluation.report import CampaignReport
from spkarchive.evaluation.variants import baseline_among, variants_of
from spkarchive.evaluation.work import RecordingProgress, Work
from spkarchive.progress import SILENT, Progress
from spkarchive.settings import Job
from spkarchive.storage.files import write_bytes
from spkarchive.storage.models import load_model, save_model, save_tuned
from spkarchive.tuning.shows import RunContext
from spkarchive.web.campaign_page import campaign_page

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "dask", "av", "soundfile", "onnxruntime")


class CampaignJob(Job, CampaignOptions):
    """Compare systems on evaluation shows, after any training and tuning. A rerun resumes."""

    ARGUMENTS = None
    command: Literal["campaign"] = "campaign"


def run(job: CampaignJob, progress: Progress = SILENT) -> CampaignReport:
    started, output = time.monotonic(), job.output.rstrip("/")
    work = Work(output, RecordingProgress(progress))
    variants = variants_of(job)
    baseline_among(job, variants)
    inputs, models = read_inputs(job, work.progress), Models(job, variants, work)
    with open_pool(job, needs=_needs(inputs, models, output), progress=work.progress) as pool:
        context = RunContext(pool, work.progress, job.collar, output)
        sets = Sets(inputs, job.copies, load_model(job.model), context, work)
        sets.warn_of_leaks(models.training_files, models.tuned_on)
        models.train(pool)
        experiment = Experiment(job, variants, models.tune(sets), sets, work)
        main = experiment.main
        if main.source in models.trainers:
            save_model(load_model(main.source), f"{output}/trained-model.zip")
        if main.tuned:
            save_tuned(main.model, load_model(main.source), f"{output}/tuned-model.zip")
        turns = experiment.turns()
        tracking, linking = experiment.identities()
        report = CampaignReport(
            title=job.title,
            about=job.about,
            output=output,
            corpus={
                name: describe_corpus(sets.plain[name])
                for name in filter(job.is_annotated, inputs.shows)
            },
            copies={name: copy.original for name, copy in job.copies.items()},
            baseline=experiment.baseline.name,
            tuned=main.tuned,
            diarization=experiment.diarization(turns),
            by_weight=experiment.by_weight(),
            tracking=tracking,
            strangers=experiment.strangers(),
            linking=linking,
            cross_show=next(
                (r.results for r in linking if r.model_key == experiment.main_as_tracked.key), {}
            ),
            ablation=experiment.ablation(),
            warnings=list(dict.fromkeys(work.progress.warnings)),
            model_key=main.model.key,
            versions={"spkarchive": __version__, "python": python_version()}
            | {library: version(library) for library in _LIBRARIES},
            settings=job.model_dump(mode="json"),
            seconds=round(time.monotonic() - started, 1),
        )
    with CampaignFolder(output) as folder:
        folder.write_turns(turns, sets.plain)
        folder.write_tables(report.tables())
    write_bytes(f"{output}/campaign.json", report.model_dump_json(indent=2).encode())
    write_bytes(f"{output}/campaign.html", campaign_page(report).encode())
    work.prune()
    return report


def _needs(inputs: Inputs, models: Models, output: str) -> Needs:
    """The workers must see each set, the training corpus and the output folder."""
    files = [[show.features or show.audio for show in shows] for shows in inputs.shows.values()]
    files += [[file.location for file in t.corpus.files] for t in models.trainers.values()][:1]
    return Needs([some_of(some) for some in files if some], [output])
