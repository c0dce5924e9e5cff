"""One writer at a time, by a lease that its holder keeps renewing.

Leases are numbered files and the highest number holds. A number is taken by creating its file
exclusively, so of two runs that find a dead lease only one succeeds it. A run that took
over leaves its file behind, marked as ended. So a run that was suspended as it renewed, and writes
its own file again on waking, still finds a higher number.
"""

import json
import os
import random
import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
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
SLOWER_ON_OBJECT_STORES = 5
"""They charge for each request, and some allow one write a second to an object."""
LEASE_SECONDS = 20.0
CLOCK_SKEW_SECONDS = 300.0
"""A lease that looks younger than this is watched, since its holder's clock may be off."""
PATIENCE_SECONDS = 600.0
"""How long a brief holder is waited for."""
_RECORD_BYTES = 512
"""Records are padded to one length, since they are overwritten in place."""


class Holder(NamedTuple):
    token: str
    host: str
    processes: str
    """Names the set of processes that `pid` belongs to: containers may share a host name."""
    pid: int
    renewed: float
    brief: bool

    def is_dead(self, allowance: float) -> bool:
        """Whether the process has ended, or has not renewed for `allowance` seconds."""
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


def _leases(root: str) -> dict[int, Holder | None]:
    """By number, in order. The holder is None while its file is being written, or is damaged."""
    stems = (name.removesuffix(".json") for name in sizes_in(f"{root}/lock"))
    leases: dict[int, Holder | None] = dict.fromkeys(sorted(map(int, filter(str.isdecimal, stems))))
    for number in leases:
        with suppress(ValueError, TypeError):
            leases[number] = Holder(**json.loads(read_bytes(_file(root, number)) or b""))
    return leases


def _latest(leases: dict[int, Holder | None]) -> tuple[int, Holder | None]:
    """The highest number, or 0, and its holder."""
    return max(leases.items(), default=(0, None))


def _is_conflict(error: OSError) -> bool:
    """S3 answers 409 while another conditional write of the object is under way."""
    response = getattr(error.__cause__, "response", {})
    return bool(response.get("ResponseMetadata", {}).get("HTTPStatusCode") == HTTPStatus.CONFLICT)


def is_held(root: str) -> bool:
    holder = _latest(_leases(root))[1]
    return holder is not None and not holder.is_dead(LEASE_SECONDS)


class Claim(NamedTuple):
    """A lease as its holder's workers know it."""

    root: str
    number: int
    token: str

    def check(self) -> None:
        """Call before each write: a run that was suspended may have lost its lease."""
        number, holder = _latest(_leases(self.root))
        if number != self.number or holder is None or holder.token != self.token:
            raise StorageError(f"another run has taken over {self.root}, so this one stops")


class Lease:
    def __init__(self, location: str, progress: Progress = SILENT, brief: bool = False) -> None:
        """Others wait for a `brief` holder. Any other makes them stop."""
        self.root, self._progress, self._brief = location.rstrip("/"), progress, brief
        self._token = uuid4().hex
        self._renew_seconds = RENEW_SECONDS * (SLOWER_ON_OBJECT_STORES if is_url(location) else 1)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="lease", daemon=True)

    def __enter__(self) -> Self:
        while not self._succeed(self._wait_for_turn()):
            time.sleep(random.uniform(0, self._renew_seconds / 5))
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(UserError, OSError):  # A lease that stays behind runs out.
            self.check()
            if self._number == 1:
                remove(_file(self.root, self._number))
            else:
                self._rewrite(renewed=0)

    @property
    def claim(self) -> Claim:
        return Claim(self.root, self._number, self._token)

    def check(self) -> None:
        self.claim.check()

    def _succeed(self, dead: dict[int, Holder | None]) -> bool:
        """Take the number after the `dead` leases. False if another run has come in between."""
        self._number = max(dead, default=0) + 1
        if not self._create():
            return False
        # A lease that ends as number 1 is deleted, so a newcomer may hold that again.
        others = _leases(self.root)
        others.pop(self._number, None)
        if not others.items() <= dead.items():
            remove(_file(self.root, self._number))
            return False
        for number in others:
            remove(_file(self.root, number))
        return True

    def _create(self) -> bool:
        """False if another run has just taken the number."""
        fs, path = locate(_file(self.root, self._number))
        if not is_url(self.root):
            with writing(self.root):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
        with writing(self.root), suppress(FileExistsError), reaching(self.root):
            if is_url(self.root):
                try:
                    fs.pipe_file(path, self._record(time.time()), mode="create")
                except OSError as error:
                    if _is_conflict(error):
                        return False
                    raise
                return True
            with Path(path).open("xb") as file:  # On a disk, fsspec's "create" is not exclusive.
                file.write(self._record(time.time()))
            return True
        return False

    def _wait_for_turn(self) -> dict[int, Holder | None]:
        """The leases that there are, once the latest is known to be dead."""
        number, holder = seen = _latest(leases := _leases(self.root))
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
            time.sleep(self._renew_seconds / 5)
            number, holder = _latest(leases := _leases(self.root))
        return leases

    def _record(self, renewed: float) -> bytes:
        process = socket.gethostname(), _processes(), os.getpid()
        holder = Holder(self._token, *process, renewed, self._brief)
        return json.dumps(holder._asdict()).encode().ljust(_RECORD_BYTES)

    def _renew(self) -> None:
        while not self._released.wait(self._renew_seconds):
            with suppress(UserError, OSError):  # The next commit reports it.
                self._rewrite(time.time())

    def _rewrite(self, renewed: float) -> None:
        location = _file(self.root, self._number)
        if is_url(location):
            self.check()
            write_bytes(location, self._record(renewed), durable=False)
            return
        # In place, since replacing a file gives its readers on NFS a stale handle.
        with Path(location).open("r+b") as file:
            if self._token.encode() in file.read():
                file.seek(0)
                file.write(self._record(renewed))
