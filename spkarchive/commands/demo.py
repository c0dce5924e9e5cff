"""`demo`: the main job on the bundled sample, by the commands that a user would run."""

import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Literal

import spkarchive
from spkarchive.commands import attach, enroll, export, find, index, report, score_der, voices
from spkarchive.commands.attach import AttachJob
from spkarchive.commands.enroll import EnrollJob
from spkarchive.commands.export import ExportJob
from spkarchive.commands.find import FindJob, FindReport
from spkarchive.commands.report import ReportJob
from spkarchive.commands.score_der import ScoreDerJob
from spkarchive.commands.voices import VoiceEntry, VoicesJob, VoicesReport
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.locations import Location, is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, Report
from spkarchive.settings import Job
from spkarchive.storage.model_choice import NetworkOptions
from spkarchive.wording import Printable, counted, duration, percent, short_clock, table

_SECONDS_PER_COLUMN = 2

SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"
_MARK = ".spkarchive-demo"
_PROGRAMME, _WORDS = "Open Lines", "the ferry"


class DemoJob(Job, NetworkOptions, ClusterOptions):
    """Index the bundled synthetic sample, name a voice, ask questions, and write the report."""

    ARGUMENTS = ("folder",)
    command: Literal["demo"] = "demo"
    folder: Location | None = None
    """Where to keep the sample, its archive and its pages. Without it nothing is kept."""


class DemoTurn(Entry):
    start: float
    end: float
    speaker: str

    def line(self) -> str:
        first, last = (round(time / _SECONDS_PER_COLUMN) for time in (self.start, self.end))
        bar = " " * first + "#" * max(1, last - first)
        return f"  {short_clock(self.start)}-{short_clock(self.end)}  {self.speaker}  {bar}"


class DemoShow(Entry):
    id: str
    der: float
    turns: list[DemoTurn]

    def lines(self) -> list[str]:
        speakers = counted(len({turn.speaker for turn in self.turns}), "speaker")
        return [f"{self.id}: {speakers}", *(turn.line() for turn in self.turns), ""]


class DemoReport(Report):
    """Who spoke when in the bundled sample, and where one of them is heard."""

    folder: Printable | None
    """Where the sample, its archive, its turns and its pages were kept."""
    der: float
    """Against the sample's references, as a fraction."""
    shows: list[DemoShow]

    voices: VoicesReport
    """Before the first of them was named."""
    name: Printable
    found: FindReport
    """Where that name speaks."""
    programme: FindReport
    """Who speaks for how long in one programme of the sample's schedule."""
    words: FindReport
    """Who says one phrase, by the sample's transcripts."""

    def render(self) -> str:
        voices = (
            (voice.voice, duration(voice.seconds), str(voice.shows)) for voice in self.voices.voices
        )
        lines = [
            "1. Who speaks when",
            "$ spkarchive index shows --archive archive",
            "",
            *(line for show in self.shows for line in show.lines()),
            f"DER against the sample's references: {percent(self.der)} %.",
            "The sample is synthetic speech, and easier than real radio.",
            "",
            "2. One voice for each person, across all shows",
            "$ spkarchive voices --archive archive",
            "",
            table(("voice", ">airtime", ">shows"), voices),
            "",
            "3. Name a voice, and find it everywhere",
            f"$ spkarchive enroll {shlex.quote(self.name)} --voice {self.voices.voices[0].voice} "
            "--archive archive",
            f"$ spkarchive find {shlex.quote(self.name)} --archive archive",
            "",
            self.found.render(),
            "",
            "4. Attach a schedule, and sum up a programme",
            "$ spkarchive attach schedule schedule.csv --archive archive",
            f"$ spkarchive find --programme '{_PROGRAMME}' --by person --archive archive",
            "",
            self.programme.render(),
            "",
            "5. Attach transcripts, and find who said what",
            "$ spkarchive attach transcripts transcripts --archive archive",
            f"$ spkarchive find --text '{_WORDS}' --archive archive",
            "",
            self.words.render(),
            "",
            "6. Look and listen",
            "$ spkarchive report --archive archive -o report",
            "",
        ]
        if self.folder is None:
            lines.append("`spkarchive demo DIR` keeps the audio, the archive and its pages.")
        else:
            lines.append(f"Open {self.folder}/report/index.html in a browser.")
            lines.append(f"To try the commands yourself: cd {shlex.quote(self.folder)}")
        return "\n".join(lines)


def run(job: DemoJob, progress: Progress = SILENT) -> DemoReport:
    if job.folder is None:
        with tempfile.TemporaryDirectory(prefix="spkarchive-demo-") as folder:
            return _demonstrate(job, Path(folder), progress)
    if is_url(job.folder):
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
    given = job.model_dump(exclude={"command", "folder"}, exclude_unset=True)
    indexing = index.IndexJob(audio=[shows], archive=archive, **given)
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
    attach.run(AttachJob(archive=archive, action="schedule", files=[f"{folder}/schedule.csv"]))
    attach.run(AttachJob(archive=archive, action="transcripts", files=[f"{folder}/transcripts"]))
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
        programme=find.run(FindJob(archive=archive, programme=_PROGRAMME, by="person")),
        words=find.run(FindJob(archive=archive, text=_WORDS)),
    )


def _heard_in_sample(voice: VoiceEntry) -> str:
    """A user would listen to the voice's sample. The demo looks it up in the references."""
    reference = read_annotations(SAMPLE / "shows").get(voice.sample_show, Annotation())
    middle = (voice.sample_start + voice.sample_end) / 2
    names = (turn.speaker for turn in reference.turns if turn.start <= middle <= turn.end)
    return next(names, "Presenter")
