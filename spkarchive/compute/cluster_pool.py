"""A pool on a Dask cluster: checks its workers, hands them a function and waits for them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Client
from distributed.comm import CommClosedError, get_address_host
from distributed.protocol import pickle

from spkarchive.compute.launch.autoscaler import Autoscaler
from spkarchive.compute.pool import Crash, Item, Pool, Result
from spkarchive.compute.preflight import Needs, find_problem, installed
from spkarchive.compute.profiles import LocalProfile, Profile
from spkarchive.compute.submission import Check, Submission, TaskPlugin
from spkarchive.core.plugs import with_allowed_plugs
from spkarchive.errors import UserError
from spkarchive.wording import duration

RECOUNT_SECONDS = 1
QUIET_WAIT_SECONDS = 30
"""A longer wait for workers is reported."""
RETRY_SECONDS = 10
"""The pause before a dead worker's tasks run again. Nodes that began together reach their wall
time together, and a task must not count as the cause of two of those deaths."""
_REGISTER_ATTEMPTS = 3
_UNREGISTER_SECONDS = 2
_MAX_PROBLEMS_SHOWN = 10


class ClusterPool(Pool):
    def __init__(
        self,
        client: Client,
        profile: Profile,
        autoscaler: Autoscaler | None,
        needs: Needs,
        note: Callable[[str], None],
    ) -> None:
        self._client, self._profile = client, profile
        self._autoscaler, self._note = autoscaler, note
        self._check: Check | None = None
        self._pause = 0
        if not isinstance(profile, LocalProfile):
            self._check = partial(find_problem, installed(), needs.still_there())
            self._pause = RETRY_SECONDS
        self._threads, self._counted = 0, -math.inf
        self._had_workers, self._told = time.monotonic(), False

    def threads(self) -> int:
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            with self._connected():
                self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return self._threads

    def check_workers(self) -> None:
        """Check the present workers. One that joins later is checked before its first task."""
        if self._check is None:
            return
        with self._connected():
            answers = self._client.run(self._check, on_error="return")
        problems = set()
        for worker, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError | TypeError):
                problems.add(
                    f"a worker on {get_address_host(worker)} has no spkarchive, or another version "
                    f"({answer}): install {installed()}"
                )
            elif isinstance(answer, str):
                problems.add(answer)
        if problems:
            raise UserError("\n".join(sorted(problems)[:_MAX_PROBLEMS_SHOWN]))

    def attempt(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        ordered: bool = False,
        until: float = math.inf,
    ) -> Iterator[tuple[Item, Result | Crash]]:
        self._had_workers = time.monotonic()
        try:
            with self._connected(), self._registered(function) as name:
                submission = Submission(self._client, name, items, ordered, self._pause)
                yield from submission.run(self._request_workers, until)
        finally:
            if self._autoscaler:
                self._autoscaler.want(0)

    def _request_workers(self, tasks_left: float) -> int:
        """Ask for workers, and give the number of threads that there are."""
        if self._autoscaler:
            self._autoscaler.want(tasks_left)
        if self.threads():
            self._had_workers, self._told = time.monotonic(), False
        waited = time.monotonic() - self._had_workers
        if waited > self._profile.wait_seconds:
            raise UserError(
                f"the cluster has had no worker for {duration(self._profile.wait_seconds)}: "
                "start some, and run the same command again"
            )
        if waited > QUIET_WAIT_SECONDS and not self._told:
            self._note("Waiting for workers.")
            self._told = True
        return self._threads

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or not self._is_running():
                lost = "lost the cluster's scheduler: run the same command again"
                raise UserError(lost) from None
            raise

    def _is_running(self) -> bool:
        return self._client.status == "running"

    @contextmanager
    def _registered(self, function: Callable[[Any], Any]) -> Iterator[str]:
        name = f"spkarchive-{uuid4().hex}"
        check = pickle.dumps(self._check) if self._check else None
        plugin = TaskPlugin(with_allowed_plugs(function), check, self._profile.hang_seconds)
        for tries_left in reversed(range(_REGISTER_ATTEMPTS)):
            try:
                self._client.register_plugin(plugin, name=name)
                break
            except OSError:  # A worker died as it was told.
                if not tries_left or not self._is_running():
                    raise CommClosedError from None
        try:
            yield name
        finally:
            if self._is_running():
                unregister = partial(self._client.unregister_worker_plugin, name)
                with suppress(Exception):  # A worker that is stuck or dying does not answer.
                    self._client.sync(unregister, callback_timeout=_UNREGISTER_SECONDS)
