"""One writer at a time, by a lease that its holder keeps renewing.

Leases are numbered files and the highest number holds. A number is taken by creating its file
exclusively, so of two runs that find a dead lease only one succeeds it.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

import psutil

from spkarchive.errors import UserError
from spkarchive.locations import is_url
from spkarchive.progress import SILENT, Progress
from spkarchive.storage.files import (
    StorageError,
    locate,
    reaching,
    read_bytes,
    remove,
    sizes_in,
    write_bytes,
    writing,
)

RENEW_SECONDS = 1.0
LEASE_SECONDS = 20.0
CLOCK_SKEW_SECONDS = 300.0
"""A lease that looks younger than this is watched, since its holder's clock may be off."""
PATIENCE_SECONDS = 600.0
"""How long a brief holder is waited for."""


class Holder(NamedTuple):
    token: str
    host: str
    processes: str
    """Names the set of processes that `pid` belongs to: containers may share a host name."""
    pid: int
    renewed: float
    brief: bool

    def is_dead(self, allowance: float) -> bool:
        """Whether that is certain without waiting."""
        if time.time() - self.renewed > allowance:
            return True
        if (self.host, self.processes) != (socket.gethostname(), _processes()):
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)


def _processes() -> str:
    return Path("/proc/self/ns/pid").resolve().name


def _file(root: str, number: int) -> str:
    return f"{root}/lock/{number}.json"


def _numbers(root: str) -> list[int]:
    stems = (name.removesuffix(".json") for name in sizes_in(f"{root}/lock"))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _latest(root: str) -> tuple[int, Holder | None]:
    """The highest number, or 0, and its holder if that can be read."""
    number = max(_numbers(root), default=0)
    try:
        return number, Holder(**json.loads(read_bytes(_file(root, number)) or b""))
    except (ValueError, TypeError):
        return number, None


def is_held(root: str) -> bool:
    holder = _latest(root)[1]
    return holder is not None and not holder.is_dead(LEASE_SECONDS)


class Claim(NamedTuple):
    """A lease as its holder's workers know it."""

    root: str
    number: int
    token: str

    def check(self) -> None:
        """Call before each write: a run that was suspended may have lost its lease."""
        number, holder = _latest(self.root)
        if number != self.number or holder is None or holder.token != self.token:
            raise StorageError(f"another run has taken over {self.root}, so this one stops")


class Lease:
    def __init__(self, location: str, progress: Progress = SILENT, brief: bool = False) -> None:
        """Others wait for a `brief` holder. Any other makes them stop."""
        self.root, self._progress, self._brief = location.rstrip("/"), progress, brief
        self._token = uuid4().hex
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="lease", daemon=True)

    def __enter__(self) -> Self:
        self._number = self._wait_for_turn() + 1
        while not self._create():
            self._number = self._wait_for_turn() + 1
        self.check()
        for number in _numbers(self.root):
            if number < self._number:
                remove(_file(self.root, number))
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(UserError):  # A lease that stays behind runs out.
            self.check()
            remove(_file(self.root, self._number))

    @property
    def claim(self) -> Claim:
        return Claim(self.root, self._number, self._token)

    def check(self) -> None:
        self.claim.check()

    def _create(self) -> bool:
        """False if another run has just taken the number."""
        location = _file(self.root, self._number)
        fs, path = locate(location)
        with writing(self.root):
            if not is_url(location):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), reaching(self.root):
                fs.pipe_file(path, self._record(), mode="create")
                return True
        return False

    def _wait_for_turn(self) -> int:
        """The number of the last lease, once that is known to be dead."""
        number, holder = seen = _latest(self.root)
        began = renewed = time.monotonic()
        told = False
        while number and not (holder and holder.is_dead(CLOCK_SKEW_SECONDS)):
            if (number, holder) != seen:
                seen, renewed = (number, holder), time.monotonic()
                if holder and (not holder.brief or renewed - began > PATIENCE_SECONDS):
                    raise UserError(
                        f"another run (process {holder.pid} on {holder.host}) is writing to "
                        f"{self.root}: try again when it has ended"
                    )
            if time.monotonic() - renewed > LEASE_SECONDS:
                break
            if not told:
                self._progress.stage("Waiting for another run")
                told = True
            self._progress.advance(0)
            time.sleep(RENEW_SECONDS / 5)
            number, holder = _latest(self.root)
        return number

    def _record(self) -> bytes:
        process = socket.gethostname(), _processes(), os.getpid()
        return json.dumps(
            Holder(self._token, *process, time.time(), self._brief)._asdict()
        ).encode()

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(UserError):  # The next commit reports it.
                self.check()
                write_bytes(_file(self.root, self._number), self._record(), durable=False)
