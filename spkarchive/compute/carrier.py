"""The workers' side of a pool: the function, and the running of one item."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from distributed import WorkerPlugin, get_worker
from distributed.protocol import pickle
from threadpoolctl import threadpool_limits

from spkarchive.compute import watchdog
from spkarchive.compute.garbage import collect_rarely
from spkarchive.errors import UserError

Check = Callable[[], str | None]
"""Says what the worker that runs it lacks."""

_passed: set[bytes] = set()


class Hung(NamedTuple):
    """The result of a task that left a thread stuck in its worker."""

    result: Any
    worker: str


class Carrier(WorkerPlugin):
    """Carries a function to every worker, also to those that join or restart later.

    As a task's dependency it would draw all tasks to the one worker that holds it.
    """

    def __init__(self, function: Callable, check: bytes | None, hang_seconds: float) -> None:
        self._pickled, self._check, self.hang_seconds = pickle.dumps(function), check, hang_seconds

    @cached_property
    def call(self) -> Callable:
        if get_worker().nanny:  # Any other may be a thread of the caller's own process.
            collect_rarely()
        if self._check and self._check not in _passed:
            if complaint := pickle.loads(self._check)():
                raise UserError(complaint)
            _passed.add(self._check)
        function = pickle.loads(self._pickled)
        threadpool_limits(1)  # Only now are the function's numerical libraries loaded.
        return function


def run_item(name: str, item: bytes) -> Any:
    worker = get_worker()
    carrier: Any = worker.plugins[name]
    watchdog.task.patience, watchdog.task.hung = carrier.hang_seconds, False
    result = carrier.call(pickle.loads(item))
    # A worker that no nanny would restart keeps its stuck thread, and works on.
    return Hung(result, worker.address) if watchdog.task.hung and worker.nanny else result
