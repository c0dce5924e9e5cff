"""Bounded submission of items to Dask's workers, with each crash traced to its item."""

import asyncio
import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
from distributed.protocol import pickle
from threadpoolctl import threadpool_limits

from spkarchive.compute import isolation
from spkarchive.compute.garbage import collect_rarely
from spkarchive.compute.pool import Crash
from spkarchive.errors import UserError

_log = logging.getLogger(__name__)

Check = Callable[[], str | None]
"""Says what the worker that runs it lacks."""

_passed: set[bytes] = set()

TASKS_PER_THREAD = 2
"""One running and one waiting, so that a worker never waits for the driver."""
HELD_PER_TASK = 4
"""How far an ordered map may run ahead of its slowest item, in windows."""
DEATHS_BEFORE_ALONE = 2
"""Dask blames a death on every task that the worker held, and a wall-time limit on thousands.
They are simply run again. One that is blamed twice runs alone, and a death then is its own."""
TICK_SECONDS = 0.25
RESTART_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    """Dask pickles this whole. Of a list it would pickle each entry by itself, with its own copy
    of whatever the entries share."""

    result: Any
    hung_worker: str = ""
    """The address of the worker, if the task left a thread stuck in it."""


class TaskPlugin(WorkerPlugin):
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
            if problem := pickle.loads(self._check)():
                raise UserError(problem)
            _passed.add(self._check)
        function = pickle.loads(self._pickled)
        threadpool_limits(1)  # Only now are the function's numerical libraries loaded.
        return function


def run_item(name: str, item: bytes) -> Outcome:
    worker = get_worker()
    plugin: Any = worker.plugins[name]
    isolation.task.hang_seconds, isolation.task.hung = plugin.hang_seconds, False
    result = plugin.call(pickle.loads(item))
    # A worker that no nanny would restart keeps its stuck thread, and works on.
    return Outcome(result, worker.address if isolation.task.hung and worker.nanny else "")


@dataclass
class _Task:
    number: int
    item: Any
    deaths: int = 0
    due: float = 0


class Submission:
    def __init__(
        self, client: Client, plugin: str, items: Iterable, ordered: bool, pause: float
    ) -> None:
        """What a dead worker held is run again after `pause` seconds."""
        self._client, self._plugin, self._ordered, self._pause = client, plugin, ordered, pause
        self._fresh = enumerate(items)
        self._undrawn = len(items) if isinstance(items, Sized) else math.inf
        self._running: dict[Future, _Task] = {}
        self._again: deque[_Task] = deque()
        self._suspects: deque[_Task] = deque()
        self._alone = False
        self._finished: SimpleQueue[tuple[Future, Any, BaseException | None]] = SimpleQueue()
        self._held: dict[int, tuple[Any, Any]] = {}
        self._given = 0

    def run(
        self, request_workers: Callable[[float], int], until: float
    ) -> Iterator[tuple[Any, Any]]:
        """`request_workers` is told how many tasks are left, and gives the cluster's threads."""
        try:
            while time.time() < until:
                left = self._undrawn + len(self._running) + len(self._again) + len(self._suspects)
                self._submit(self._next_tasks(TASKS_PER_THREAD * max(1, request_workers(left))))
                if not (self._running or self._again):
                    return
                self._collect()
                while self._given in self._held:
                    self._given += 1
                    yield self._held.pop(self._given - 1)
        finally:
            for future in self._running:
                future.release()

    def _next_tasks(self, window: int) -> list[_Task]:
        if self._running and (self._alone or self._suspects):
            return []
        self._alone = bool(self._suspects)
        if self._alone:
            return [self._suspects.popleft()]
        tasks: list[_Task] = []
        while len(self._running) + len(tasks) < window:
            if self._again and self._again[0].due <= time.monotonic():
                tasks.append(self._again.popleft())
            elif len(self._held) >= HELD_PER_TASK * window:
                break
            elif entry := next(self._fresh, None):
                tasks.append(_Task(*entry))
                self._undrawn -= 1
            else:
                self._undrawn = 0
                break
        return tasks

    def _submit(self, tasks: list[_Task]) -> None:
        """In one message, so that a busy driver pays less for each."""
        if not tasks:
            return
        futures = self._client.map(
            run_item,
            [self._plugin] * len(tasks),
            # Pickled, an item is not searched for things that look like Dask's own tasks.
            [pickle.dumps(task.item) for task in tasks],
            key=[f"show-{uuid4().hex}" for _ in tasks],
        )
        self._running.update(zip(futures, tasks, strict=True))
        assert self._client.loop
        for future in futures:
            self._client.loop.add_callback(self._fetch, future)

    async def _fetch(self, future: Future) -> None:
        """On the client's loop, which joins the fetches that wait at the same time."""
        try:
            self._finished.put((future, await self._client.gather(future, asynchronous=True), None))
        except (Exception, asyncio.CancelledError) as error:
            self._finished.put((future, None, error))

    def _collect(self) -> None:
        with suppress(Empty):
            self._record_result(*self._finished.get(timeout=TICK_SECONDS))
            for _ in range(self._finished.qsize()):
                self._record_result(*self._finished.get())

    def _record_result(self, future: Future, outcome: Any, error: BaseException | None) -> None:
        task = self._running.pop(future)
        future.release()
        if isinstance(error, KilledWorker):
            _log.warning("worker %s died with item %d", error.last_worker.address, task.number)
            task.deaths, task.due = task.deaths + 1, time.monotonic() + self._pause
            if not self._alone:
                (self._again if task.deaths < DEATHS_BEFORE_ALONE else self._suspects).append(task)
                return
            outcome = Outcome(Crash())
        elif error:
            raise error
        if outcome.hung_worker:
            self._restart_worker(outcome.hung_worker)
        position = task.number if self._ordered else self._given + len(self._held)
        self._held[position] = task.item, outcome.result

    def _restart_worker(self, worker: str) -> None:
        """Kill the worker; Dask restarts it."""
        _log.warning("restarting worker %s, whose decoder hung", worker)
        if worker in self._client.nthreads():
            with suppress(Exception):
                self._client.run(os._exit, 1, workers=[worker])
        deadline = time.monotonic() + RESTART_SECONDS
        while worker in self._client.nthreads() and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS / 5)  # So that no task that runs alone is blamed for it.
