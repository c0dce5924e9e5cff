"""What a worker on another machine must have before it is given work."""

import hashlib
import math
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import spkarchive
from spkarchive.errors import UserError
from spkarchive.storage.files import TEMPORARY, remove, size_of, write_bytes

Thing = TypeVar("Thing")


@cache
def installed() -> str:
    """The version, and a hash of the source, since two commits may have one version."""
    package, digest = Path(spkarchive.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{spkarchive.__version__} (source {digest.hexdigest()[:8]})"


def some_of(things: Sequence[Thing], most: int = 5) -> tuple[Thing, ...]:
    """A few, evenly spread."""
    return tuple(things[:: math.ceil(len(things) / most) or 1])


@dataclass(frozen=True)
class Needs:
    reads: Sequence[tuple[str, ...]] = ()
    """Groups of files, of each of which a worker must see one: a logger may delete the rest."""
    writes: Sequence[str] = ()
    """Folders."""

    def still_there(self) -> "Needs":
        """Without the files that the driver does not see either: those fail one by one."""
        groups = (tuple(f for f in group if size_of(f) is not None) for group in self.reads)
        return Needs([group for group in groups if group], self.writes)

    def check(self) -> None:
        for group in self.reads:
            if all(size_of(location) is None for location in group):
                raise UserError(f"cannot see {group[0]}: workers need the same files at that path")
        for folder in self.writes:
            probe = f"{folder}/.{uuid4().hex}{TEMPORARY}"
            try:
                write_bytes(probe, b"", durable=False)
            except UserError as error:
                raise UserError(str(error).replace(probe, f"to {folder}")) from None
            remove(probe)


def find_problem(version: str, needs: Needs) -> str | None:
    """What this worker lacks, if anything."""
    try:
        if (own := installed()) != version:
            raise UserError(
                f"has spkarchive {own}, and this run has {version}: install the same, "
                "and restart the worker"
            )
        needs.check()
    except UserError as error:
        return f"a worker on {socket.gethostname()} {error}"
    return None
