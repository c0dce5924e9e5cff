"""What a sweep and a rerun cost against a campaign of one system."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.costs import measured
from benchmarks.material import NETWORK, RADIO
from benchmarks.rows import Row, at_most
from spkarchive.progress import SILENT
from spkarchive.storage.networks import fetch_network

SWEEPS = {
    "clustering_threshold": [0.2, 0.3, 0.4, 0.5, 0.6],
    "nap_rank": [0, 6, 12, 18, 24],
    "cluster_penalty": [1.2, 1.5, 1.8, 2.5, 3.5],
}


def cpu_seconds(job: Path, shows: str, settings: str = "") -> float:
    job.write_text(
        f"command = 'campaign'\noutput = '{job.stem}'\nworkers = 1\n{settings}\n"
        f"evaluation = {{ audio = '{RADIO}/dev/shows', only = ['{shows}'] }}"
    )
    return measured("run", job).cpu_seconds


def sweeps(title: str, settings: str, parameters: list[str], shows: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        one, again = (cpu_seconds(Path(name, "one.toml"), shows, settings) for _ in range(2))
        yield Row(f"{title}: one system on radio/dev; again", f"{one:.1f}; {again:.1f} s of CPU")
        for key in parameters:
            sweep = f"{settings}\nsystems.default.model_parameters.{key} = {SWEEPS[key]}"
            ratio = cpu_seconds(Path(name, f"{key}.toml"), shows, sweep) / one
            yield at_most(f"{title}: five values of `{key}`", ratio, 2, "{:.2f} times one")


def rows(shows: str = "*") -> Iterator[Row]:
    yield from sweeps("no networks", "", [*SWEEPS], shows)
    networks = f"segmentation = '{fetch_network('segmentation', SILENT)}'\nembedding = '{NETWORK}'"
    yield from sweeps("both networks", networks, ["cluster_penalty"], shows)
