"""Keeps as many nodes running as the work needs, and replaces those that end.

A node is one SLURM job or one SSH session, with its workers. Dask's own adaptivity goes by the
tasks that it has been given, which here are only a window on the work.
"""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Self

from spkarchive.errors import UserError

ADJUST_SECONDS = 0.5
IDLE_SECONDS = 60.0
"""A node that is not needed is kept this long, since the next stage may want it."""
ATTEMPTS = 3
LONGEST_PAUSE_SECONDS = 600


class Launcher(ABC):
    hosts: Sequence[str]
    """Where each node may run: an SSH host, or "SLURM". Failures are counted by this name."""
    workers: int | None
    """The workers of each node; None to run all nodes whatever the work."""

    @abstractmethod
    def start(self, host: str, name: str) -> None:
        """Raises `UserError` with the cause."""

    @abstractmethod
    def ended(self) -> dict[str, str]:
        """The end of the error output of each node that has ended by itself, by name."""

    @abstractmethod
    def stop(self, names: Sequence[str], failed: bool = False) -> None:
        """End nodes if they still run, and clear up after them."""


def stderr_tail(output: str) -> str:
    return " ".join(output.strip().splitlines()[-3:])[-500:] or "it ended without a message"


@dataclass
class _Node:
    host: str
    joined: bool = False
    needed: float = field(default_factory=time.monotonic)


class Autoscaler:
    def __init__(
        self,
        launcher: Launcher,
        loads: Callable[[], Mapping[str, int]],
        note: Callable[[str], None],
    ) -> None:
        """`loads` gives the number of tasks on each node that has a worker, by name."""
        self._launcher, self._loads, self._note = launcher, loads, note
        self._demand = 0.0
        self._nodes: dict[str, _Node] = {}
        self._names = (f"node{number}" for number in count())
        self._failures: Counter[str] = Counter()
        self._causes: dict[str, str] = {}
        self._paused_until: dict[str, float] = {}
        self._error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_adjusting, name="autoscaler", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._launcher.stop(list(self._nodes))

    def want(self, tasks: float) -> None:
        """Say how many tasks are left. Raises if no node can be started."""
        self._demand = tasks
        if self._error and tasks:
            raise self._error

    def _keep_adjusting(self) -> None:
        try:
            while not self._closing.wait(ADJUST_SECONDS):
                self._adjust()
        except Exception as error:
            self._error = error

    def _adjust(self) -> None:
        loads = self._loads()
        for name in loads.keys() & self._nodes.keys():
            if not (node := self._nodes[name]).joined:
                node.joined, self._failures[node.host] = True, 0
        for name, cause in self._launcher.ended().items():
            node = self._nodes.pop(name)
            self._launcher.stop([name], failed=not node.joined)
            if not node.joined:
                self._failed(node.host, cause)
        hosts = self._launcher.hosts
        if not loads and all(self._failures[host] >= ATTEMPTS for host in hosts):
            causes = (f"\n  {host}: {cause}" for host, cause in self._causes.items())
            raise UserError(f"no worker could be started{''.join(causes)}")
        each = self._launcher.workers
        wanted = math.ceil(min(self._demand / each, len(hosts))) if each else len(hosts)
        self._grow(wanted)
        self._shrink(wanted, loads)

    def _grow(self, wanted: int) -> None:
        free = Counter(self._launcher.hosts) - Counter(n.host for n in self._nodes.values())
        for host in free.elements():
            if len(self._nodes) >= wanted or self._closing.is_set():
                return
            if time.monotonic() >= self._paused_until.get(host, 0):
                name = next(self._names)
                try:
                    self._launcher.start(host, name)
                    self._nodes[name] = _Node(host)
                except UserError as error:
                    self._failed(host, str(error))

    def _shrink(self, wanted: int, loads: Mapping[str, int]) -> None:
        now = time.monotonic()
        busiest_first = sorted(self._nodes, key=lambda name: -loads.get(name, -1))
        for rank, name in enumerate(busiest_first):
            if rank < wanted or loads.get(name):
                self._nodes[name].needed = now
        idle = [name for name, node in self._nodes.items() if now - node.needed > IDLE_SECONDS]
        self._launcher.stop(idle)
        for name in idle:
            del self._nodes[name]

    def _failed(self, host: str, cause: str) -> None:
        self._failures[host] += 1
        pause = min(2 ** (self._failures[host] - 1), LONGEST_PAUSE_SECONDS)
        self._paused_until[host] = time.monotonic() + pause
        if host not in self._causes:
            self._note(f"Workers did not start on {host}, which will be tried again: {cause}")
        self._causes[host] = cause
