"""Runs one function over many items, in this process or on a cluster."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

from spkarchive.compute.preflight import Needs
from spkarchive.compute.profiles import chosen_profile
from spkarchive.errors import UserError
from spkarchive.progress import SILENT, Progress
from spkarchive.settings.base import ClusterOptions

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Crash:
    """Stands for the result of an item that kills its worker even when it runs alone."""

    cause: str = "its worker died, by a crash, a hang or a lack of memory"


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


@contextmanager
def open_pool(
    options: ClusterOptions,
    tasks: int | None = None,
    needs: Needs | None = None,
    progress: Progress = SILENT,
) -> Iterator[Pool]:
    """A pool on the chosen cluster. A local one has no more workers than there are `tasks`.

    Workers of any other are checked for this version of spkarchive, and for the `needs`.
    """
    profile = chosen_profile(options)

    from spkarchive.compute.cluster import connect
    from spkarchive.compute.cluster_pool import ClusterPool

    with connect(profile, tasks, progress.note) as (client, fleet):
        pool = ClusterPool(client, profile, fleet, needs or Needs(), progress.note)
        pool.check_workers()
        yield pool


def open_pool_if(
    worth_it: bool, options: ClusterOptions, tasks: int, needs: Needs, progress: Progress
) -> AbstractContextManager[Pool]:
    """Work that is not worth a cluster stays in this process, unless the user has named one."""
    if tasks and (worth_it or options.cluster or options.workers):
        return open_pool(options, tasks, needs, progress)
    return nullcontext(InProcessPool())
