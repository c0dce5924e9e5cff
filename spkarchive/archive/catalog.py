"""Which shows an archive holds and which files it has seen, without opening any show's store.

The records are immutable parts named by the manifest; a later record replaces an earlier one.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import uuid4

from spkarchive.archive.fingerprint import Identity
from spkarchive.archive.manifest import Part
from spkarchive.reports import FileProblem
from spkarchive.storage.files import DamagedStore, read_bytes, write_bytes

CATALOG = "catalog"
LOOK_AGAIN = -1.0
"""A time of change that no file has."""


class Show(NamedTuple):
    id: str
    location: str
    """Where its audio was last seen."""
    size: int
    fingerprint: str
    body: str
    seconds: float
    losses: str
    """What could not be read; empty unless the show is partial."""
    choices: dict[str, Any]
    """The channel, track, speaker counts, interview method or segments given for this show."""
    speech_seconds: float
    speakers: int
    recipe_key: str
    statistics_key: str
    features_key: str
    features_bytes: int
    """0 if its features are not kept."""
    summary_key: str
    summary_bytes: int
    problem: str = ""
    """Why it could not be redone when it had to be."""
    recorded: str = ""
    """The time in its BWF header, in ISO 8601, if it has one."""
    log: str = ""
    """The log of the run that met the `problem`, within the archive."""

    @property
    def identity(self) -> Identity:
        return Identity(self.size, self.fingerprint, self.body)


def reading_in(choices: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """The channel and the audio track."""
    return choices.get("channel"), choices.get("audio_track")


class SeenFile(NamedTuple):
    """While its size and time of change stay the same, a file is not read again."""

    location: str
    size: int
    modified: float
    fingerprint: str
    """Of the show that it last held; empty if it never held one."""
    failure: str = ""
    failed_with: dict[str, Any] | None = None
    """The choices that it failed with. Others are worth another try."""
    log: str = ""
    """The log of the run in which it failed, within the archive."""


Record = TypeVar("Record", Show, SeenFile)


class Journal(Mapping[str, Record], Generic[Record]):
    """Records by their first field."""

    def __init__(self, root: str, record: type[Record]) -> None:
        self._root = root
        self._record: type[Record] = record
        self._records: dict[str, Record] = {}
        self._parts: list[tuple[Part, list[str]]] = []
        self._unsaved: list[str] = []

    def __getitem__(self, key: str) -> Record:
        return self._records[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def values(self) -> Any:
        return self._records.values()

    def load(self, part: Part) -> None:
        location = f"{self._root}/{part.name}"
        try:
            rows = json.loads(gzip.decompress(read_bytes(location) or b""))["rows"]
        except (OSError, EOFError, ValueError, zlib.error):
            raise DamagedStore.at(location, "it is missing or cannot be unpacked") from None
        records = {row[0]: self._record(*row) for row in rows}
        self._records |= records
        self._parts.append((part, list(records)))

    def put(self, record: Record) -> None:
        if self._records.get(record[0]) != record:
            self._records[record[0]] = record
            self._unsaved.append(record[0])

    def drop(self, keys: list[str]) -> None:
        """Forget records, which costs a rewrite of all the others."""
        if keys:
            for key in keys:
                del self._records[key]
            self._parts, self._unsaved = [], list(self._records)

    def save(self) -> list[Part]:
        """Write what is new, and give the parts that now hold everything."""
        if self._unsaved:
            parts: list[tuple[Part, list[str]]] = list(self._parts)
            keys = self._unsaved
            # Joining parts of like size keeps both their number and the rewriting logarithmic.
            while parts and parts[-1][0].rows <= 2 * len(keys):
                keys = parts.pop()[1] + keys
            keys = list(dict.fromkeys(keys))
            document = {"columns": self._record._fields, "rows": [self[key] for key in keys]}
            content = gzip.compress(json.dumps(document).encode(), compresslevel=1)
            part = Part(name=f"{CATALOG}/{uuid4().hex}.json.gz", rows=len(keys), bytes=len(content))
            write_bytes(f"{self._root}/{part.name}", content)
            self._parts, self._unsaved = [*parts, (part, keys)], []
        return [part for part, _ in self._parts]


def partial_shows(shows: Iterable[Show]) -> list[FileProblem]:
    return [FileProblem(path=s.location, show=s.id, cause=s.losses) for s in shows if s.losses]


def failures(files: Iterable[SeenFile], shows: Iterable[Show]) -> list[FileProblem]:
    return [
        *(
            FileProblem(path=file.location, cause=file.failure, log=file.log or None)
            for file in files
            if file.failure
        ),
        *(
            FileProblem(path=s.location, show=s.id, cause=s.problem, log=s.log or None)
            for s in shows
            if s.problem
        ),
    ]
