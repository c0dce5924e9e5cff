"""From a corpus's supervectors to a model's impostors and nuisance directions."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import COMMON, SPACES
from spkarchive.core.models.cmllr import cmllr_vector
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Impostors, Statistics
from spkarchive.core.parameters import DEFAULTS, Parameters
from spkarchive.core.recognition.scorer import projected, unit, weighted
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.training.examples import Examples
from spkarchive.training.options import CorpusOptions
from spkarchive.training.parts import Parts
from spkarchive.training.preparation import read_part

FEWEST_IMPOSTORS = 5
MOST_COUNTED = 2000
"""The speakers that are sampled to count the people of a corpus."""
MOST_DEVIATIONS = 5000
"""The excerpts whose deviations from their speaker's mean give the nuisance directions."""
DEFAULT_SIZE = DEFAULTS.gaussians * DEFAULTS.dimensions
"""The length of a supervector. Of longer ones fewer deviations are kept, down to a fifth."""
FEWEST_SECONDS = 5.0
"""Of an impostor's speech."""
ENOUGH_IMPOSTORS = 200
"""Per space. A corpus that has fewer is topped up from the model that training started from."""
SAME_PERSON_COSINE = 0.22
"""The cosine of two supervectors. Under one pair of strangers in a hundred reaches it.

Chance cosines are higher in fewer dimensions, so it is raised for smaller supervectors."""

_DIRECTION_SHARE = 0.005  # of a deviation's squared length that one nuisance direction explains
_ENOUGH_PEOPLE = 10  # The deviations of fewer are mostly their own habits, and count less


@dataclass(frozen=True)
class Sample:
    """Rows with random keys. Keeping the lowest keys samples a corpus of any size evenly."""

    keys: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, rng: np.random.Generator) -> "Sample":
        return cls(rng.random(len(rows)), rows)

    def joined(self, other: "Sample", most: int) -> "Sample":
        keys = np.concatenate([self.keys, other.keys])
        rows = np.concatenate([self.rows, other.rows])
        kept = np.sort(np.argsort(keys)[:most]) if len(keys) > most else slice(None)
        return Sample(keys[kept], rows[kept])


def quota(most: int, tasks: int) -> int:
    """The rows that one task may send, of the `most` that are kept: four times an even share."""
    return min(most, -(-4 * most // tasks))


def count_people(
    parts: Parts, base: Model, seed: int, pool: Pool, progress: Progress
) -> list[float]:
    """By `SPACES`: the effective number of people in the corpus, by the UBMs of `base`."""
    progress.stage("Counting people", len(parts.tasks))
    drawn = _draw(parts, base.ubms, seed, MOST_COUNTED, pool, progress)
    return [
        people_among(speakers.rows, ubm, impostors.nuisance)
        for (speakers, _), ubm, impostors in zip(drawn, base.ubms, base.impostors, strict=True)
    ]


def extract_impostors(
    parts: Parts,
    ubms: tuple[Mixture, ...],
    earlier: tuple[Impostors, ...] | None,
    options: CorpusOptions,
    parameters: Parameters,
    pool: Pool,
    progress: Progress,
) -> tuple[Impostors, ...]:
    progress.stage("Extracting impostors", len(parts.tasks))
    drawn = _draw(parts, ubms, options.seed, options.max_impostors, pool, progress)
    rank = max(parameters.nap_rank, DEFAULTS.nap_rank)  # A run can always use fewer.
    tasks = (
        (
            speakers.rows,
            deviations.rows,
            ubms[space],
            earlier and earlier[space],
            rank,
            options.seed,
        )
        for space, (speakers, deviations) in enumerate(drawn)
    )
    impostors = tuple(pool.map(_build, tasks, ordered=True))
    for space, own in zip(SPACES, impostors, strict=True):
        if (short := FEWEST_IMPOSTORS - len(own)) > 0:
            raise UserError(
                f"too little data: scores need {FEWEST_IMPOSTORS} different {space} speakers with "
                f"{FEWEST_SECONDS:g} s of speech, and the corpus lacks {short}"
            )
    return impostors


def extract_cmllr(
    parts: Parts, ubms: tuple[Mixture, ...], options: CorpusOptions, pool: Pool, progress: Progress
) -> np.ndarray:
    """float16 (impostors, coefficients): CMLLR transforms of a sample of the corpus's speakers."""
    tasks, most = parts.tasks, options.max_impostors
    progress.stage("Estimating CMLLR transforms")
    estimate = partial(_transforms, ubms[COMMON], options.seed, quota(most, len(tasks)))
    found = reduce(partial(Sample.joined, most=most), pool.map(estimate, tasks, ordered=True)).rows
    if len(found) < FEWEST_IMPOSTORS:
        raise UserError(f"too little data: CMLLR needs {FEWEST_IMPOSTORS} speakers as impostors")
    return found


def _transforms(ubm: Mixture, seed: int, most: int, task: list[tuple[int, str]]) -> Sample:
    """The CMLLR transform of one take of each speaker in some parts."""
    size = ubm.means.shape[1] * (ubm.means.shape[1] + 1)
    drawn = Sample(np.zeros(0), np.zeros((0, size), np.float16))
    for number, location in task:
        examples, rng = read_part(location), np.random.default_rng([seed, number, 3])
        takes = [_one_take(own, rng) for own in _by_speaker(examples, COMMON, ())]
        speech = (np.concatenate(take) for take in takes)
        rows = [cmllr_vector(ubm, x) for x in speech if len(x) >= FEWEST_SECONDS * FRAME_RATE]
        drawn = drawn.joined(Sample.of(np.array(rows, np.float16).reshape(-1, size), rng), most)
    return drawn


Samples = list[tuple[Sample, Sample]]
"""By `SPACES`: speakers, and their excerpts' deviations."""


def _draw(
    parts: Parts, ubms: tuple[Mixture, ...], seed: int, most: int, pool: Pool, progress: Progress
) -> Samples:
    """Up to `most` speakers of each space."""
    share = float(np.clip(DEFAULT_SIZE / ubms[COMMON].means.size, 0.2, 1))
    limits, tasks = (most, round(MOST_DEVIATIONS * share)), parts.tasks
    quotas = tuple(quota(limit, len(tasks)) for limit in limits)
    drawn: Samples = []
    for found in pool.map(partial(_extract, ubms, parts.derived, seed, quotas), tasks, True):
        drawn = _joined(drawn, found, limits)
        progress.advance()
    return drawn


def _extract(
    ubms: tuple[Mixture, ...],
    derived: frozenset[int],
    seed: int,
    limits: tuple[int, ...],
    task: list[tuple[int, str]],
) -> Samples:
    drawn: Samples = []
    for number, location in task:
        examples, rng = read_part(location), np.random.default_rng([seed, number, 1])
        found = [extract(examples, space, ubm, derived, rng) for space, ubm in enumerate(ubms)]
        drawn = _joined(drawn, found, limits)
    return drawn


def _joined(drawn: Samples, found: Samples, limits: tuple[int, ...]) -> Samples:
    return [
        (speakers.joined(more, limits[0]), deviations.joined(others, limits[1]))
        for (speakers, deviations), (more, others) in zip(drawn, found, strict=False)
    ] or found


def _by_speaker(
    examples: Examples, space: int, derived: Collection[int]
) -> list[list[tuple[int, np.ndarray]]]:
    """Each speaker's excerpts in a space, as their take and their frames."""
    spoken = defaultdict(list)
    for row, frames in examples.excerpts(space, derived):
        spoken[examples.speaker[row]].append((examples.take[row], frames))
    return list(spoken.values())


def _one_take(excerpts: list[tuple[int, Any]], rng: np.random.Generator) -> list[Any]:
    chosen = rng.choice(sorted({take for take, _ in excerpts}))
    return [excerpt for take, excerpt in excerpts if take == chosen]


def _build(arguments: tuple) -> Impostors:
    return build(*arguments)


def extract(
    examples: Examples, space: int, ubm: Mixture, derived: Collection[int], rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """One take of each speaker, as rows [counts, supervector]; each excerpt's deviation."""
    speakers, deviations = [], [np.zeros((0, ubm.means.size))]
    for own in _by_speaker(examples, space, derived):
        excerpts = [(take, ubm.statistics(frames)) for take, frames in own]
        total = reduce(add, _one_take(excerpts, rng))
        if total.counts.sum() >= FEWEST_SECONDS * FRAME_RATE:
            speakers.append(np.append(total.counts, total.supervectors()))
        if len(excerpts) > 1:
            stacked = Statistics.stack([statistics for _, statistics in excerpts], ubm.means.shape)
            vectors = unit(weighted(stacked, ubm))
            deviations.append(vectors - vectors.mean(axis=0))
    rows = np.array(speakers, np.float16).reshape(-1, len(ubm.weights) + ubm.means.size)
    moved = np.concatenate(deviations, dtype=np.float16)
    return Sample.of(rows, rng), Sample.of(moved, rng)


def build(
    speakers: np.ndarray,
    deviations: np.ndarray,
    ubm: Mixture,
    earlier: Impostors | None,
    rank: int,
    seed: int,
) -> Impostors:
    """One UBM's impostors. `earlier` are those of the UBM that it was adapted from, if any."""
    found = _statistics(speakers, ubm)
    found = found[np.argsort(-found.counts.sum(axis=1), kind="stable")]
    own, moved = len(speakers), deviations.astype(np.float32)
    if earlier is not None:
        spare = earlier.statistics()
        found = Statistics(
            np.concatenate([found.counts, spare.counts]), np.concatenate([found.sums, spare.sums])
        )
        few = max(1, _ENOUGH_PEOPLE / people_among(speakers, ubm, earlier.nuisance))
        weight = np.sqrt(_DIRECTION_SHARE * max(few * len(moved), 1000), dtype=np.float32)
        moved = np.vstack([moved, weight * earlier.nuisance])
    nuisance = principal_directions(moved, rank, seed)
    kept = np.flatnonzero(distinct(projected(found, ubm, nuisance)))
    return Impostors.of(found[kept[: max(np.sum(kept < own), ENOUGH_IMPOSTORS)]], nuisance)


def principal_directions(deviations: np.ndarray, most: int, seed: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    directions = np.zeros((most, deviations.shape[1]), np.float32)
    if rank := min(most, len(deviations) // 2):
        directions[:rank] = randomized_svd(deviations, rank, n_iter=5, random_state=seed)[2]
    return directions


def distinct(vectors: np.ndarray) -> np.ndarray:
    """Which vectors to keep so that nobody is there twice; earlier ones are preferred."""
    same, kept = _same_person(vectors), np.ones(len(vectors), bool)
    for row in range(len(vectors)):
        kept[row] = not same[row, :row][kept[:row]].any()
    return kept


def people_among(speakers: np.ndarray, ubm: Mixture, nuisance: np.ndarray) -> float:
    """The effective number of people among the speakers (inverse Simpson index); at least 1."""
    same = _same_person(projected(_statistics(speakers, ubm), ubm, nuisance))
    return float(same.size / same.sum()) if same.any() else 1.0


def _same_person(vectors: np.ndarray) -> np.ndarray:
    directions = unit(vectors)
    return (
        directions @ directions.T
        >= SAME_PERSON_COSINE * max(DEFAULT_SIZE / vectors.shape[1], 1) ** 0.25
    )


def _statistics(speakers: np.ndarray, ubm: Mixture) -> Statistics:
    counts, flat = np.split(speakers, [len(ubm.weights)], axis=1)
    return Statistics.from_supervectors(counts, flat.reshape(-1, *ubm.means.shape))
