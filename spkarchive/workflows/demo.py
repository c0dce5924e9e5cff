"""`demo`: the main job on the bundled sample, by the commands that a user would run."""

import shutil
import tempfile
from pathlib import Path

import spkarchive
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.metrics.annotation import Annotation
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.demo import DemoReport, DemoShow, DemoTurn
from spkarchive.reports.voices import VoiceEntry
from spkarchive.settings.jobs.demo import DemoJob
from spkarchive.settings.jobs.enroll import EnrollJob
from spkarchive.settings.jobs.export import ExportJob
from spkarchive.settings.jobs.find import FindJob
from spkarchive.settings.jobs.index import IndexJob
from spkarchive.settings.jobs.report import ReportJob
from spkarchive.settings.jobs.score_der import ScoreDerJob
from spkarchive.settings.jobs.voices import VoicesJob
from spkarchive.workflows import enroll, export, find, index, report, score_der, voices

SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"
_MARK = ".spkarchive-demo"


def run(job: DemoJob, progress: Progress = SILENT) -> DemoReport:
    if job.folder is None:
        with tempfile.TemporaryDirectory(prefix="spkarchive-demo-") as folder:
            return _demonstrate(job, Path(folder), progress)
    if "://" in job.folder:
        raise UserError(f"{job.folder}: the demo needs a local folder")
    return _demonstrate(job, Path(job.folder), progress)


def _copy_sample(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The sample must never be added to someone's real archive.
        if any(folder.iterdir()) and not (folder / _MARK).exists():
            raise UserError(f"{folder} holds other files: give the demo a new or empty folder")
        (folder / _MARK).touch()
        for source in SAMPLE.rglob("*.*"):
            copy = folder / source.relative_to(SAMPLE)
            if not copy.exists():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, copy)
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from None


def _demonstrate(job: DemoJob, folder: Path, progress: Progress) -> DemoReport:
    _copy_sample(folder)
    shows, archive, turns, pages = (
        str(folder / name) for name in ("shows", "archive", "turns", "report")
    )
    indexing = IndexJob(audio=[shows], archive=archive, workers=job.workers, cluster=job.cluster)
    if failed := index.run(indexing, progress).failed:
        raise UserError(f"{failed[0].path}: {failed[0].cause}")
    export.run(ExportJob(archive=archive, output=turns))
    scores = score_der.run(ScoreDerJob(reference=shows, hypothesis=turns))
    diarized = read_annotations(turns)

    heard = voices.run(VoicesJob(archive=archive))
    if not heard.voices:
        raise UserError(f"{archive} holds no voices any more: give the demo a new folder")
    voice = heard.voices[0]
    name = voice.name if voice.name and voice.confirmed else _heard_in_sample(voice)
    if not voice.confirmed:
        enroll.run(EnrollJob(archive=archive, name=name, voice=voice.voice), progress)
    found = find.run(FindJob(archive=archive, name=name))
    report.run(ReportJob(archive=archive, output=pages, title="The spkarchive sample"))
    return DemoReport(
        folder=job.folder,
        der=scores.der,
        shows=[
            DemoShow(
                id=show,
                der=figures.der,
                turns=[DemoTurn(**turn._asdict()) for turn in diarized[show].turns],
            )
            for show, figures in scores.shows.items()
        ],
        voices=heard,
        name=name,
        found=found,
    )


def _heard_in_sample(voice: VoiceEntry) -> str:
    """A user would listen to the voice's sample. The demo looks it up in the references."""
    reference = read_annotations(SAMPLE / "shows").get(voice.sample_show, Annotation())
    middle = (voice.sample_start + voice.sample_end) / 2
    names = (turn.speaker for turn in reference.turns if turn.start <= middle <= turn.end)
    return next(names, "Presenter")
