"""`tune`: a model and annotated shows to a model with its own thresholds."""

from collections.abc import Sequence

from spkarchive.archive.archive import Archive, is_archive
from spkarchive.archive.model_store import load_model
from spkarchive.compute.pool import Pool, open_pool
from spkarchive.formats.audio import AudioReader
from spkarchive.models.bundle import Model
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.tune import Tuned, TuneReport
from spkarchive.settings.development import Development
from spkarchive.settings.jobs.tune import TuneJob
from spkarchive.sweeps.decisions import CHEAPEST_FIRST
from spkarchive.workflows.development.bench import Bench
from spkarchive.workflows.development.compensation import compensated
from spkarchive.workflows.development.names import listed_names, read_targets
from spkarchive.workflows.development.shows import decoded, find_shows, needs_of
from spkarchive.workflows.development.tuner import Tuner
from spkarchive.workflows.model_files import check_output, save_tuned

FEW_PEOPLE = 20


def run(job: TuneJob, progress: Progress = SILENT) -> TuneReport:
    check_output(job.output)
    of_archive = job.model is None and is_archive(job.audio)
    source = Archive(job.audio).model_location if of_archive else job.model
    model = load_model(source, job.embedding)
    tuning = PlannedTuning(job, job.output, progress)
    with open_pool(job, needs=tuning.needs, progress=progress) as pool:
        model, [tuned] = tuning.apply(model, pool)
    save_tuned(model, load_model(source), job.output)
    return TuneReport(**dict(tuned), output=job.output, key=load_model(job.output).key)


class PlannedTuning:
    """Reads all but the audio at once, so that a mistake shows before any long work."""

    def __init__(self, development: Development, output: str, progress: Progress) -> None:
        self._development, self._work, self._progress = development, f"{output}.work", progress
        self._shows = find_shows(development, progress)
        targets = development.targets
        self._targets = read_targets(targets, self._shows) if targets else None
        self.needs = needs_of(self._shows, self._work)

    def apply(
        self, model: Model, pool: Pool, both: bool = False, speech: Sequence[str] = ()
    ) -> tuple[Model, list[Tuned]]:
        """With `both`, a model that has a network is tuned without it first.

        A new network's compensation is learnt from the audio files of `speech`, or else the shows.
        """
        options, network = self._development, model.network
        bench = Bench(pool, self._progress, options.collar, self._work)
        model = compensated(model, [AudioReader(location) for location in speech], bench)
        names = listed_names(self._targets, model, bench) if self._targets else None
        shows = decoded(self._shows, model, bench)
        frames = [s._replace(scoring="frames") for s in CHEAPEST_FIRST] if options.frames else []
        tuned = []
        for variant in [None, network] if both and network else [network]:
            tuner = Tuner(model.with_network(variant), shows, options, bench, frames)
            tuned.append(tuner.tune(names))
            model = tuner.model
        bench.clear()
        if tuner.people < FEW_PEOPLE:
            self._progress.warn(
                f"only {tuner.people} labels in these shows; thresholds chosen on so few "
                "people may not hold for others."
            )
        return model, tuned
