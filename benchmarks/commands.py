"""Every command and the Python API, as whole processes, on an input and on ten times as much.

They run without networks, whose time would hide that of the rest.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import Cost, cost_of, grown, measured
from benchmarks.material import RADIO, ROOT, broadcast, short_files
from benchmarks.rows import Row, at_most
from spkarchive.core.turns import Turn
from spkarchive.formats.nist import format_rttm

SHOWS = 2, 20
"""Of half an hour each. They are cut from 2.8 hours, so most of the larger input is repeats."""
FILES = 200, 2000
"""Of ten seconds each."""
SAMPLE = ROOT / "spkarchive/data/sample"
PLAIN = "--no-networks"
CALLS = (
    "index(audio=[audio], archive=archive + '-2', networks=False)",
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
    model = folder / "model.zip"
    commands = {
        "diarize": ("diarize", audio, "-o", folder / "diarized", PLAIN),
        "index": ("index", audio, *archive, PLAIN),
        "index, nothing new": ("index", audio, *archive),
        "status": ("status", *archive),
        "enroll --list, 20 names": ("enroll", *archive, "--list", targets),
        "track --method svm": ("track", *archive, "--method", "svm"),
        "voices": ("voices", *archive),
        "repeats": ("repeats", *archive),
        "find --by gender": ("find", *archive, "--by", "gender"),
        "find NAME": ("find", name, *archive),
        "find --like": ("find", "--like", RADIO / f"eval/enrol/{name}.opus", *archive),
        "attach people": ("attach", "people", SAMPLE / "people.csv", *archive),
        "fix assign": ("fix", "assign", name, "0", 60, 90, *archive),
        "export": ("export", *archive, "-o", folder / "turns"),
        "export --format zarr": ("export", *archive, "-o", folder / "zarr", "--format", "zarr"),
        "export --format parquet": (
            "export",
            *archive,
            "-o",
            folder / "table",
            "--format",
            "parquet",
        ),
        "score der": ("score", "der", audio, folder / "turns"),
        "export --labels name": ("export", *archive, "-o", folder / "names", "--labels", "name"),
        "score tracking": ("score", "tracking", audio, folder / "names", "--targets", targets),
        "report": ("report", *archive, "-o", folder / "report"),
        "impostors": ("impostors", audio, "-o", model, PLAIN),
        "train": ("train", audio, "-o", model, PLAIN),
        "tune": ("tune", "--audio", audio, "--targets", targets, "-o", model, PLAIN),
        "forget": ("forget", name, *archive, "--yes"),
        "remove": ("remove", "1", *archive, "--yes"),
    }
    costs = {title: measured(*arguments) for title, arguments in commands.items()}
    return costs | {f"Python: {call}": in_python(call, folder) for call in CALLS}


def in_python(call: str, folder: Path) -> Cost:
    """As a whole process too, so with the imports."""
    script = f"import spkarchive, sys; audio, archive = sys.argv[1:]; spkarchive.{call}"
    return cost_of("-c", script, folder / "audio", folder / "archive")


def on_files(folder: Path, count: int) -> dict[str, Cost]:
    audio = short_files(folder / "audio", count)
    return {
        "diarize": measured("diarize", audio, "-o", folder / "turns", PLAIN),
        "train": measured("train", audio, "-o", folder / "model.zip", PLAIN),
    }


def rows() -> Iterator[Row]:
    for flag in ("--help", "--version"):
        seconds = statistics.median(measured(flag).seconds for _ in range(9))
        yield at_most(f"`{flag}`", seconds, 0.3, "{:.2f} s")
    yield Row("`networks`", grown(measured("networks")))
    with tempfile.TemporaryDirectory() as name:
        yield Row("`demo`", grown(measured("demo", Path(name, "demo"), PLAIN)))
        small, large = (on_shows(Path(name, f"{count} shows"), count) for count in SHOWS)
        for title in small:
            yield Row(f"`{title}` on 1 h; on 10 h", grown(small[title], large[title]))
        small, large = (on_files(Path(name, f"{count} files"), count) for count in FILES)
        for title in small:
            what = "`{}` on {:,} ten-second files; on {:,}".format(title, *FILES)
            yield Row(what, grown(small[title], large[title]))
