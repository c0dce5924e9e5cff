"""Runs one function over many items: the interface, and the pool that stays in this process."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from spkarchive.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_BYTES = 4 << 20
MOST_ITEMS = 16
FEWEST_BATCHES = 64
"""Items are batched only as far as this many batches remain, so that workers finish together."""
LAST_BATCHES_PER_THREAD = 4
"""To the same end, these run with the largest first, if `any_order` will do."""


@dataclass(frozen=True)
class Crash:
    """Stands for the result of an item that kills its worker even when it runs alone."""

    cause: str = "its worker died, by a crash, a hang or a lack of memory"
    passing: bool = True
    """As in `Failure`: the cause may lie with the machine."""


class Pool(ABC):
    """The function goes to each worker once, so bind a model to it with `functools.partial`.

    Items are drawn only as workers become free. An exception in the function is raised here.
    """

    @abstractmethod
    def threads(self) -> int:
        """How many items can run at once just now."""

    @abstractmethod
    def attempt(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        ordered: bool = False,
        until: float = math.inf,
    ) -> Iterator[tuple[Item, Result | Crash]]:
        """Each item with its result: as they finish or, if `ordered`, in the items' order.

        What is unfinished at the time `until`, in seconds since 1970, is left out.
        """

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], ordered: bool = False
    ) -> Iterator[Result]:
        """The results alone, for work that cannot do without any of them."""
        for item, result in self.attempt(function, items, ordered):
            if isinstance(result, Crash):
                raise UserError(f"could not process {item!s:.200}: {result.cause}")
            yield result


class InProcessPool(Pool):
    """For work too small to pay for starting a cluster."""

    def threads(self) -> int:
        return 1

    def attempt(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        ordered: bool = False,
        until: float = math.inf,
    ) -> Iterator[tuple[Item, Result | Crash]]:
        with threadpool_limits(1):  # As on a worker, so that sums are rounded alike.
            for item in items:
                if time.time() >= until:
                    return
                yield item, function(item)


def attempt_batched(
    pool: Pool,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    size: Callable[[Item], int],
    until: float = math.inf,
    any_order: bool = False,
) -> Iterator[tuple[Item, Result | Crash]]:
    """As `Pool.attempt`. `size` gives an item's bytes, and `function` must be safe to repeat."""
    batches = list(_batches(items, size))
    if any_order and (threads := pool.threads()) > 1:
        tail = slice(-LAST_BATCHES_PER_THREAD * threads, None)
        batches[tail] = sorted(batches[tail], key=lambda batch: -sum(map(size, batch)))
    for batch, results in pool.attempt(partial(_each, function), batches, until=until):
        if not isinstance(results, Crash):
            yield from zip(batch, results, strict=True)
        elif len(batch) == 1:
            yield batch[0], results
        else:  # It ran alone, so the pool is idle now.
            yield from pool.attempt(function, batch, until=until)


def _batches(items: Sequence[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    most = min(MOST_ITEMS, len(items) // FEWEST_BATCHES)
    batch: list[Item] = []
    for item in items:
        if batch and (len(batch) >= most or sum(map(size, [*batch, item])) > BATCH_BYTES):
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def _each(function: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [function(item) for item in batch]
