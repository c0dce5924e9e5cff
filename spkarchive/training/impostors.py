"""From a corpus's supervectors to a model's impostors and nuisance directions."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import SPACES
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Impostors, Statistics
from spkarchive.core.recognition.scorer import projected, unit, weighted
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.training.examples import Examples
from spkarchive.training.options import CorpusOptions
from spkarchive.training.parts import Parts
from spkarchive.training.preparation import read_part

FEWEST_IMPOSTORS = 5
MOST_COUNTED = 2000

DIRECTIONS = 24
MOST_DEVIATIONS = 5000
FEWEST_SECONDS = 5.0
"""Of an impostor's speech."""
ENOUGH_IMPOSTORS = 200
"""Per space. A corpus that has fewer is topped up from the model that training started from."""
SAME_PERSON = 0.22
"""The cosine of two supervectors. Under one pair of strangers in a hundred reaches it."""

_DIRECTION_SHARE = 0.005  # of a deviation's squared length that one nuisance direction explains
_VARIED = 10  # people. The deviations of fewer are mostly their own habits, and count less


@dataclass(frozen=True)
class Draw:
    """Rows with random keys. Keeping the lowest keys samples a corpus of any size evenly."""

    keys: np.ndarray
    rows: np.ndarray

    def joined(self, other: "Draw", most: int) -> "Draw":
        keys = np.concatenate([self.keys, other.keys])
        rows = np.concatenate([self.rows, other.rows])
        kept = np.sort(np.argsort(keys)[:most]) if len(keys) > most else slice(None)
        return Draw(keys[kept], rows[kept])


def count_people(
    parts: Parts, base: Model, seed: int, pool: Pool, progress: Progress
) -> list[float]:
    """By `SPACES`: how many different people the corpus is worth, as `base` hears them."""
    progress.stage("Counting people", len(parts.locations))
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
    pool: Pool,
    progress: Progress,
) -> tuple[Impostors, ...]:
    progress.stage("Extracting impostors", len(parts.locations))
    drawn = _draw(parts, ubms, options.seed, options.max_impostors, pool, progress)
    tasks = (
        (speakers.rows, deviations.rows, ubms[space], earlier and earlier[space], options.seed)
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


def _draw(
    parts: Parts, ubms: tuple[Mixture, ...], seed: int, most: int, pool: Pool, progress: Progress
) -> list[tuple[Draw, Draw]]:
    """By `SPACES`: up to `most` speakers, and their excerpts' deviations."""
    extract = partial(_extract, ubms, parts.derived, seed)
    drawn: list[tuple[Draw, Draw]] = []
    for found in pool.map(extract, enumerate(parts.locations), ordered=True):
        drawn = [
            (speakers.joined(more, most), deviations.joined(others, MOST_DEVIATIONS))
            for (speakers, deviations), (more, others) in zip(drawn, found, strict=False)
        ] or found
        progress.advance()
    return drawn


def _extract(
    ubms: tuple[Mixture, ...], derived: frozenset[int], seed: int, part: tuple[int, str]
) -> list[tuple[Draw, Draw]]:
    number, location = part
    examples, rng = read_part(location), np.random.default_rng([seed, number, 1])
    return [extract(examples, s, ubm, derived, rng) for s, ubm in enumerate(ubms)]


def _build(arguments: tuple) -> Impostors:
    return build(*arguments)


def extract(
    examples: Examples, space: int, ubm: Mixture, derived: Collection[int], rng: np.random.Generator
) -> tuple[Draw, Draw]:
    """One take of each speaker, as rows [counts, supervector]; each excerpt's deviation."""
    spoken = defaultdict(list)
    for row, frames in examples.excerpts(space, derived):
        spoken[examples.speaker[row]].append((examples.take[row], ubm.statistics(frames)))
    speakers, deviations = [], [np.zeros((0, ubm.means.size))]
    for excerpts in spoken.values():
        chosen = rng.choice(sorted({take for take, _ in excerpts}))
        total = reduce(add, (statistics for take, statistics in excerpts if take == chosen))
        if total.counts.sum() >= FEWEST_SECONDS * FRAME_RATE:
            speakers.append(np.append(total.counts, total.supervectors()))
        if len(excerpts) > 1:
            stacked = Statistics.stack([statistics for _, statistics in excerpts], ubm.means.shape)
            vectors = unit(weighted(stacked, ubm))
            deviations.append(vectors - vectors.mean(axis=0))
    rows = np.array(speakers, np.float16).reshape(-1, len(ubm.weights) + ubm.means.size)
    moved = np.concatenate(deviations, dtype=np.float16)
    return Draw(rng.random(len(rows)), rows), Draw(rng.random(len(moved)), moved)


def build(
    speakers: np.ndarray, deviations: np.ndarray, ubm: Mixture, earlier: Impostors | None, seed: int
) -> Impostors:
    """`earlier` are the impostors of the UBM that this one was adapted from, if any."""
    found = _statistics(speakers, ubm)
    found = found[np.argsort(-found.counts.sum(axis=1), kind="stable")]
    own, moved = len(speakers), deviations.astype(np.float32)
    if earlier is not None:
        spare = earlier.statistics()
        found = Statistics(
            np.concatenate([found.counts, spare.counts]), np.concatenate([found.sums, spare.sums])
        )
        few = max(1, _VARIED / people_among(speakers, ubm, earlier.nuisance))
        weight = np.sqrt(_DIRECTION_SHARE * max(few * len(moved), 1000), dtype=np.float32)
        moved = np.vstack([moved, weight * earlier.nuisance])
    nuisance = principal_directions(moved, seed)
    kept = np.flatnonzero(distinct(projected(found, ubm, nuisance)))
    return Impostors.of(found[kept[: max(np.sum(kept < own), ENOUGH_IMPOSTORS)]], nuisance)


def principal_directions(deviations: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    directions = np.zeros((DIRECTIONS, deviations.shape[1]), np.float32)
    if rank := min(DIRECTIONS, len(deviations) // 2):
        directions[:rank] = randomized_svd(deviations, rank, n_iter=5, random_state=seed)[2]
    return directions


def distinct(vectors: np.ndarray) -> np.ndarray:
    """Which vectors to keep so that nobody is there twice; earlier ones are preferred."""
    same, kept = _same_person(vectors), np.ones(len(vectors), bool)
    for row in range(len(vectors)):
        kept[row] = not same[row, :row][kept[:row]].any()
    return kept


def people_among(speakers: np.ndarray, ubm: Mixture, nuisance: np.ndarray) -> float:
    """How many people, all heard equally often, these speakers are worth; at least 1."""
    same = _same_person(projected(_statistics(speakers, ubm), ubm, nuisance))
    return float(same.size / same.sum()) if same.any() else 1.0


def _same_person(vectors: np.ndarray) -> np.ndarray:
    directions = unit(vectors)
    return directions @ directions.T >= SAME_PERSON


def _statistics(speakers: np.ndarray, ubm: Mixture) -> Statistics:
    counts, flat = np.split(speakers, [len(ubm.weights)], axis=1)
    return Statistics.from_supervectors(counts, flat.reshape(-1, *ubm.means.shape))
