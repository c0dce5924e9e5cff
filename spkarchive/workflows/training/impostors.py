"""A corpus's speakers as supervectors: how many people they are, and the model's impostors."""

from functools import partial

import numpy as np

from spkarchive.compute.pool import Pool
from spkarchive.errors import UserError
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SPACES
from spkarchive.models.impostors import Impostors
from spkarchive.models.mixture import Mixture
from spkarchive.progress import Progress
from spkarchive.settings.corpus import CorpusOptions
from spkarchive.training import supervectors
from spkarchive.training.supervectors import Draw
from spkarchive.workflows.training.parts import Parts
from spkarchive.workflows.training.preparation import read_part

FEWEST_IMPOSTORS = 5
MOST_COUNTED = 2000


def count_people(
    parts: Parts, base: Model, seed: int, pool: Pool, progress: Progress
) -> list[float]:
    """By `SPACES`: how many different people the corpus is worth, as `base` hears them."""
    progress.stage("Counting people", len(parts.locations))
    drawn = _draw(parts, base.ubms, seed, MOST_COUNTED, pool, progress)
    return [
        supervectors.people_among(speakers.rows, ubm, impostors.nuisance)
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
                f"{supervectors.FEWEST_SECONDS:g} s of speech, and the corpus lacks {short}"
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
            (speakers.joined(more, most), deviations.joined(others, supervectors.MOST_DEVIATIONS))
            for (speakers, deviations), (more, others) in zip(drawn, found, strict=False)
        ] or found
        progress.advance()
    return drawn


def _extract(
    ubms: tuple[Mixture, ...], derived: frozenset[int], seed: int, part: tuple[int, str]
) -> list[tuple[Draw, Draw]]:
    number, location = part
    examples, rng = read_part(location), np.random.default_rng([seed, number, 1])
    return [supervectors.extract(examples, s, ubm, derived, rng) for s, ubm in enumerate(ubms)]


def _build(arguments: tuple) -> Impostors:
    return supervectors.build(*arguments)
