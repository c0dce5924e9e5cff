"""A corpus prepared on the cluster, in a work folder beside the model that will be written."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np

from spkarchive import __version__
from spkarchive.compute.pool import Crash, Pool
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.startup import open_pool
from spkarchive.core.features.frames import TELEPHONE
from spkarchive.core.models.classes import COMMON, GENDERS, SPACES, band_of
from spkarchive.core.models.model import Model
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem, problem_lines
from spkarchive.storage.files import ZIPPED, locate, sizes_in, writing
from spkarchive.training.corpus import Corpus
from spkarchive.training.options import CorpusOptions
from spkarchive.training.preparation import Tally, join_parts, prepare
from spkarchive.wording import counted, duration

FEWEST_SECONDS = 120
"""Of speech: a second for each Gaussian of a UBM. From scratch, for each gender."""
FEWEST_SPEAKERS = 10
"""Of each gender, from scratch: there are no other impostors then."""
ENOUGH_TELEPHONE_SECONDS = 3600
"""With less, a telephone UBM also learns from the telephone band of studio speech."""
SMALL_PART = 2000
"""Blocks, of some ten minutes. Smaller parts are joined, since every pass opens each part."""

_RUN = "run-"


@dataclass(frozen=True)
class Parts:
    folder: str
    locations: list[str]
    unjoined: list[str]
    """A part for each source. Only within one are two speakers known to be two people."""
    tallies: list[Tally]

    def total(self, name: str) -> np.ndarray:
        return np.sum([getattr(tally, name) for tally in self.tallies], axis=0)

    @property
    def derived(self) -> frozenset[int]:
        """The telephone spaces that are short of speech of their own."""
        short = np.flatnonzero(self.total("heard") < ENOUGH_TELEPHONE_SECONDS).tolist()
        return frozenset(space for space in short if band_of(space) == TELEPHONE)

    def speech_seconds(self) -> dict[str, float]:
        return dict(zip(SPACES[:COMMON], self.total("recorded").round(1).tolist(), strict=True))

    def problems(self, kind: str) -> list[FileProblem]:
        """The "partial" or "failed" files, each once."""
        found = {p.path: p for tally in self.tallies for p in getattr(tally, kind)}
        return [found[path] for path in sorted(found)]

    def discard(self) -> None:
        """Remove what this and earlier runs left in the work folder."""
        work = self.folder.rpartition("/")[0]
        _remove_all_but(work, None)


def workers_for(
    corpus: Corpus, options: CorpusOptions, progress: Progress
) -> AbstractContextManager[Pool]:
    """A pool whose workers have shown that they see the corpus and the model."""
    reads = [
        some_of([file.location for file in corpus.files]),
        (options.model,) if options.model else (),
    ]
    return open_pool(options, needs=Needs(reads, [_work(options)]), progress=progress)


def _work(options: CorpusOptions) -> str:
    return f"{options.output}.work"


def prepare_parts(
    corpus: Corpus, options: CorpusOptions, base: Model | None, pool: Pool, progress: Progress
) -> Parts:
    settings = options.model_dump_json(exclude={"workers", "cluster", "output", "model"})
    plan = f"{__version__} {settings} {corpus.fingerprint()} {base and base.key}"
    work = _work(options)
    folder = f"{work}/{_RUN}{hashlib.sha256(plan.encode()).hexdigest()[:16]}"
    _remove_all_but(work, folder)
    tasks = [(n, source, f"{folder}/part-{n}{ZIPPED}") for n, source in enumerate(corpus.sources)]
    sizes, tallies = {}, []
    progress.stage("Preparing the corpus", len(tasks))
    for (_, source, location), tally in pool.attempt(partial(prepare, options), tasks, True):
        if isinstance(tally, Crash):
            tally = Tally(failed=[FileProblem(path=str(source), cause=tally.cause)])
        if tally.blocks:
            sizes[location] = tally.blocks
        tallies.append(tally)
        progress.advance(1, sum(tally.recorded))
    locations = list(pool.map(join_parts, _groups(sizes), ordered=True))
    return Parts(folder, locations, list(sizes), tallies)


def _groups(sizes: dict[str, int]) -> Iterator[list[str]]:
    group, blocks = [], 0
    for location, size in sizes.items():
        group.append(location)
        if (blocks := blocks + size) >= SMALL_PART:
            yield group
            group, blocks = [], 0
    if group:
        yield group


def require_enough(parts: Parts, from_scratch: bool) -> None:
    seconds = parts.total("recorded").reshape(len(GENDERS), -1)
    missing = []
    if seconds.sum() < FEWEST_SECONDS and not from_scratch:
        missing.append(f"{duration(FEWEST_SECONDS - seconds.sum())} more speech")
    for gender, name in enumerate(GENDERS if from_scratch else ()):
        if (short := FEWEST_SECONDS - seconds[gender, 0]) > 0:
            missing.append(f"{duration(short)} more {name} studio speech")
        if (short := FEWEST_SPEAKERS - parts.total("speakers")[gender]) > 0:
            missing.append(counted(short, f"more {name} speaker"))
    if missing:
        parts.discard()
        lines = [
            f"too little data: the corpus gives {duration(seconds.sum())} of speech, and training "
            f"{'from scratch ' * from_scratch}needs {', '.join(missing)}",
            *problem_lines("Failed", parts.problems("failed"), 10),
        ]
        raise UserError("\n".join(lines))


def _remove_all_but(work: str, kept: str | None) -> None:
    """Only folders that training made are touched, whatever else the work folder holds."""
    fs, root = locate(work)
    runs = {name.partition("/")[0] for name in sizes_in(work) if name.startswith(_RUN)}
    with writing(work):
        for run in runs - {kept and kept.rpartition("/")[2]}:
            fs.rm(f"{root}/{run}", recursive=True)
        if runs and fs.isdir(root) and not fs.ls(root):
            fs.rmdir(root)
