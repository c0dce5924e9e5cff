"""`index --no-networks` on ten-second files, against version 0.1.0."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import Cost, grown, measured
from benchmarks.material import ROOT, release, short_files
from benchmarks.rows import Row, at_most

FILES = 2000
RUNS = 3


def index(audio: Path, source: Path = ROOT) -> Cost:
    flags = ["--no-networks"] if source == ROOT else []
    with tempfile.TemporaryDirectory() as archive:
        return measured("index", audio, "--archive", archive, *flags, source=source)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        few = short_files(Path(name, "few"), 40)
        for source in (ROOT, release()):  # Compiles the kernels.
            index(few, source)
        audio = short_files(Path(name, "some"), FILES)
        runs = [(index(audio), index(audio, release())) for _ in range(RUNS)]
        share = statistics.median(new.seconds / old.seconds for new, old in runs)
        usual = sorted(new for new, _ in runs)[RUNS // 2]
        more = f" ({grown(usual)})"
        yield at_most(f"{FILES:,} files", share, 0.5, "{:.2f} of version 0.1.0's time", more)
