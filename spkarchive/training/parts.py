"""A corpus prepared on the cluster, in a work folder beside the model that will be written."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spkarchive import __version__
from spkarchive.compute.pool import Crash, Pool
from spkarchive.core.features.frames import TELEPHONE
from spkarchive.core.models.classes import COMMON, GENDERS, SPACES, band_of
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem, problem_lines
from spkarchive.storage.files import ZIPPED, key_of, locate, sizes_in, writing
from spkarchive.training.corpus import Corpus, ShowSource, Source
from spkarchive.training.preparation import PartTask, Preparer, Tally, join_parts
from spkarchive.training.repeats import repeated_regions
from spkarchive.wording import counted, duration

FEWEST_SECONDS = 120
"""Of speech; for new UBMs, of each gender, and more in proportion beyond 128 Gaussians."""
FEWEST_SPEAKERS = 10
"""Of each gender, for new UBMs: there are no other impostors then."""
ENOUGH_TELEPHONE_SECONDS = 3600
"""With less, a telephone UBM also learns from the telephone band of studio speech."""
SMALL_PART_BLOCKS = 2000
"""Some ten minutes. Smaller parts are joined, since every pass opens each part."""
MOST_TASKS = 128
"""Of one pass over the corpus. A task sums its parts, so the driver's load is bounded."""
TRIAL_PARTS = 16
"""The sources that give the trials from which thresholds are derived."""

_RUN = "run-"


@dataclass(frozen=True)
class Parts:
    folder: str
    locations: list[str]
    trial_parts: list[tuple[str, str]]
    """Some sources' own parts, in the starting model's features and in the new model's.

    Only within one source are two speakers known to be two people.
    """
    tallies: list[Tally]

    @property
    def tasks(self) -> list[list[tuple[int, str]]]:
        """The numbered parts in groups. These do not depend on the workers, so neither do sums."""
        numbered = list(enumerate(self.locations))
        return [numbered[first::MOST_TASKS] for first in range(min(len(numbered), MOST_TASKS))]

    def total(self, name: str) -> np.ndarray:
        return np.sum([getattr(tally, name) for tally in self.tallies], axis=0)

    @property
    def derived(self) -> frozenset[int]:
        """The telephone spaces that are short of speech of their own."""
        short = np.flatnonzero(self.total("augmented") < ENOUGH_TELEPHONE_SECONDS).tolist()
        return frozenset(space for space in short if band_of(space) == TELEPHONE)

    def speech_seconds(self) -> dict[str, float]:
        return dict(zip(SPACES[:COMMON], self.total("recorded").round(1).tolist(), strict=True))

    def problems(self, kind: str) -> list[FileProblem]:
        """The "partial" or "failed" files, each once."""
        found = {p.path: p for tally in self.tallies for p in getattr(tally, kind)}
        return [found[path] for path in sorted(found)]

    def discard(self) -> None:
        """Remove what this and earlier runs left in the work folder."""
        discard_work(self.folder.rpartition("/")[0])


def discard_work(work: str) -> None:
    _remove_all_but(work, None)


def prepare_parts(
    corpus: Corpus, preparer: Preparer, work: str, shared: bool, pool: Pool, progress: Progress
) -> Parts:
    """Writes the parts. Those of other settings are removed, unless `work` is `shared`."""
    folder = f"{work}/{_RUN}{key_of(__version__, preparer.key, corpus.fingerprint())}"
    if not shared:
        _remove_all_but(work, folder)
    stride = -(-len(corpus.sources) // TRIAL_PARTS)

    def task_of(number: int, source: Source, suffix: str = "") -> PartTask:
        part, base, fingerprint = (
            f"{folder}/{kind}-{number}{suffix}{ZIPPED}" for kind in ("part", "base", "fingerprint")
        )
        for_base = None if number % stride else base if preparer.plan.new_features else part
        is_audio = isinstance(source, ShowSource) and not (source.features or source.repeats)
        return PartTask(number, source, part, for_base, fingerprint if is_audio else None)

    tasks = [task_of(number, source) for number, source in enumerate(corpus.sources)]
    done = _prepared("Preparing the corpus", tasks, preparer, pool, progress)
    prints = {
        t.number: t.fingerprint for t, tally in done.values() if t.fingerprint and tally.blocks
    }
    if prints:
        progress.stage("Searching for repeats")
        [repeats] = pool.map(repeated_regions, [prints])
        again = [
            task_of(number, replace(source, repeats=tuple(regions)), f"-{key_of(regions)}")
            for number, regions in repeats.items()
            if isinstance(source := corpus.sources[number], ShowSource)
        ]
        done |= _prepared("Leaving out repeats", again, preparer, pool, progress)
    filled = [(task, tally.blocks) for task, tally in done.values() if tally.blocks]
    groups = _groups({task.location: blocks for task, blocks in filled})
    return Parts(
        folder=folder,
        locations=list(pool.map(join_parts, groups, ordered=True)),
        trial_parts=[(task.for_base, task.location) for task, _ in filled if task.for_base],
        tallies=[tally for _, tally in done.values()],
    )


def _prepared(
    title: str, tasks: list[PartTask], preparer: Preparer, pool: Pool, progress: Progress
) -> dict[int, tuple[PartTask, Tally]]:
    """Runs the tasks, and gives each with its tally by the number of its source."""
    if not tasks:
        return {}
    progress.stage(title, len(tasks))
    done = {}
    for task, tally in pool.attempt(preparer, tasks, True):
        if isinstance(tally, Crash):
            tally = Tally(failed=[FileProblem(path=str(task.source), cause=tally.cause)])
        done[task.number] = task, tally
        progress.advance(1, sum(tally.recorded))
    return done


def _groups(sizes: dict[str, int]) -> Iterator[list[str]]:
    group, blocks = [], 0
    for location, size in sizes.items():
        group.append(location)
        if (blocks := blocks + size) >= SMALL_PART_BLOCKS:
            yield group
            group, blocks = [], 0
    if group:
        yield group


def require_enough(parts: Parts, from_scratch: bool, gaussians: int) -> None:
    needed = FEWEST_SECONDS * max(gaussians / 128, 1)
    seconds = parts.total("recorded").reshape(len(GENDERS), -1)
    missing = []
    if seconds.sum() < FEWEST_SECONDS and not from_scratch:
        missing.append(f"{duration(FEWEST_SECONDS - seconds.sum())} more speech")
    for gender, name in enumerate(GENDERS if from_scratch else ()):
        if (short := needed - seconds[gender, 0]) > 0:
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
    """Remove the folders of all training runs but one, and nothing else in `work`."""
    fs, root = locate(work)
    runs = {name.partition("/")[0] for name in sizes_in(work) if name.startswith(_RUN)}
    with writing(work):
        for run in runs - {kept and kept.rpartition("/")[2]}:
            fs.rm(f"{root}/{run}", recursive=True)
        if runs and fs.isdir(root) and not fs.ls(root):
            fs.rmdir(root)
