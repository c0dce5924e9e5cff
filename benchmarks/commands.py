"""Every command and the Python API, as whole processes, on an input and on ten times as much."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import soundfile

from benchmarks.costs import Cost, cost_of, grown, measured
from benchmarks.material import RADIO, broadcast, wavs
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.turns import Turn
from spkarchive.formats.nist import format_rttm

SHOWS = 2, 20
"""Of half an hour each."""
FILES = 200, 2000
"""Of ten seconds each."""
CALLS = (
    "index(audio=[audio], archive=archive + '-2')",
    "open_archive(archive).turns",
    "open_archive(archive).supervectors.load()",
    "open_archive(archive).features('0').load()",
)


def on_shows(folder: Path, count: int) -> dict[str, Cost]:
    (audio := folder / "audio").mkdir(parents=True)
    for number in range(count):
        turns = [Turn(*turn) for turn in broadcast(audio / f"{number}.wav", 0.5, number)]
        (audio / f"{number}.rttm").write_text(format_rttm(str(number), turns))
    archive, targets = ("--archive", folder / "archive"), RADIO / "eval/targets.csv"
    name = targets.read_text().splitlines()[1].partition(",")[0]
    commands = {
        "diarize": ("diarize", audio, "-o", folder / "diarized"),
        "index": ("index", audio, *archive),
        "index, nothing new": ("index", audio, *archive),
        "status": ("status", *archive),
        "enroll --list, 20 names": ("enroll", *archive, "--list", targets),
        "track --method svm": ("track", *archive, "--method", "svm"),
        "voices": ("voices", *archive),
        "find NAME": ("find", name, *archive),
        "find --like": ("find", "--like", RADIO / f"eval/enrol/{name}.opus", *archive),
        "export": ("export", *archive, "-o", folder / "turns"),
        "export --format zarr": ("export", *archive, "-o", folder / "zarr", "--format", "zarr"),
        "score der": ("score", "der", audio, folder / "turns"),
        "export --labels name": ("export", *archive, "-o", folder / "names", "--labels", "name"),
        "score tracking": ("score", "tracking", audio, folder / "names", "--targets", targets),
        "report": ("report", *archive, "-o", folder / "report"),
        "impostors": ("impostors", audio, "-o", folder / "model.zip"),
        "train": ("train", audio, "-o", folder / "model.zip"),
        "tune": ("tune", "--audio", audio, "--targets", targets, "-o", folder / "model.zip"),
    }
    costs = {title: measured(*arguments) for title, arguments in commands.items()}
    return costs | {f"Python: {call}": in_python(call, folder) for call in CALLS}


def in_python(call: str, folder: Path) -> Cost:
    """As a whole process too, so with the imports."""
    script = f"import spkarchive, sys; audio, archive = sys.argv[1:]; spkarchive.{call}"
    return cost_of("-c", script, folder / "audio", folder / "archive")


def on_files(folder: Path, count: int) -> dict[str, Cost]:
    (audio := folder / "audio").mkdir(parents=True)
    shows = wavs("eval")
    for number in range(count):
        start = number // len(shows) * 2 * SAMPLE_RATE
        samples, _ = soundfile.read(shows[number % len(shows)], 10 * SAMPLE_RATE, start)
        soundfile.write(audio / f"{number}.wav", samples, SAMPLE_RATE)
    return {
        "diarize": measured("diarize", audio, "-o", folder / "turns"),
        "index": measured("index", audio, "--archive", folder / "archive"),
        "train": measured("train", folder / "archive", "-o", folder / "model.zip"),
    }


def rows() -> Iterator[tuple[str, str, str]]:
    for flag in ("--help", "--version"):
        seconds = statistics.median(measured(flag).seconds for _ in range(9))
        yield f"`{flag}`", f"{seconds:.2f} s", "under 0.3 s"
    with tempfile.TemporaryDirectory() as name:
        small, large = (on_shows(Path(name, f"{count} shows"), count) for count in SHOWS)
        for title in small:
            yield f"`{title}` on 1 h; on 10 h", grown(small[title], large[title]), ""
        small, large = (on_files(Path(name, f"{count} files"), count) for count in FILES)
        for title in small:
            what = "`{}` on {:,} ten-second files; on {:,}".format(title, *FILES)
            yield what, grown(small[title], large[title]), ""
