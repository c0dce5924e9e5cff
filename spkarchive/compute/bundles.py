"""Sends small items to the workers several at a time: Dask costs milliseconds for each task."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from spkarchive.compute.pool import Crash, Item, Pool, Result

BUNDLE_BYTES = 4 << 20
MOST_ITEMS = 16
FEWEST_BUNDLES = 64
"""So that the workers still end together."""


def attempt_bundled(
    pool: Pool,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    size: Callable[[Item], int],
    until: float = math.inf,
) -> Iterator[tuple[Item, Result | Crash]]:
    """As `Pool.attempt`. `size` gives an item's bytes, and `function` must be safe to repeat."""
    bundles = list(_bundles(items, size))
    for bundle, results in pool.attempt(partial(_each, function), bundles, until=until):
        if not isinstance(results, Crash):
            yield from zip(bundle, results, strict=True)
        elif len(bundle) == 1:
            yield bundle[0], results
        else:  # It ran alone, so the pool is idle now.
            yield from pool.attempt(function, bundle, until=until)


def _bundles(items: Sequence[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    most = min(MOST_ITEMS, len(items) // FEWEST_BUNDLES)
    bundle: list[Item] = []
    for item in items:
        if bundle and (len(bundle) >= most or sum(map(size, [*bundle, item])) > BUNDLE_BYTES):
            yield bundle
            bundle = []
        bundle.append(item)
    if bundle:
        yield bundle


def _each(function: Callable[[Item], Result], bundle: list[Item]) -> list[Result]:
    return [function(item) for item in bundle]
