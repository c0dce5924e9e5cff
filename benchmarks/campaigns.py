"""What a sweep and a rerun cost against a campaign of one system."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import measured
from benchmarks.material import RADIO
from benchmarks.rows import Row, at_most

CLUSTERING = {"clustering_threshold": [0.2, 0.3, 0.4, 0.5, 0.6], "nap_rank": [0, 6, 12, 18, 24]}
SEGMENTATION = {"cluster_penalty": [1.2, 1.5, 1.8, 2.5, 3.5]}
"""Every stage after the features is repeated for these."""


def cpu_seconds(folder: Path, name: str, parameters: str, shows: str) -> float:
    (job := folder / f"{name}.toml").write_text(
        f"command = 'campaign'\noutput = '{name}'\nworkers = 1\n"
        f"evaluation = {{ audio = '{RADIO}/dev/shows', only = ['{shows}'] }}\n"
        f"systems.default.model_parameters = {{ {parameters} }}"
    )
    return measured("run", job).cpu_seconds


def rows(shows: str = "*") -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one = cpu_seconds(folder, "one", "", shows)
        yield Row("a campaign of one system on radio/dev", f"{one:.1f} s of CPU")
        yield Row("the same again", f"{cpu_seconds(folder, 'one', '', shows):.1f} s of CPU")
        for parameter, values in (CLUSTERING | SEGMENTATION).items():
            ratio = cpu_seconds(folder, parameter, f"{parameter} = {values}", shows) / one
            row = at_most(f"five values of `{parameter}`", ratio, 2, "{:.2f} times one")
            yield row if parameter in CLUSTERING else Row(row.what, row.measured)
