"""Which shows an archive holds and which files it has seen, without opening any show's store.

The records are immutable parts named by the manifest; a later record replaces an earlier one.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import uuid4

from spkarchive.archive import spares
from spkarchive.archive.fingerprint import Identity
from spkarchive.archive.manifest import Part
from spkarchive.reports import FileProblem
from spkarchive.storage.files import DamagedStore, MissingStore, read_bytes

CATALOG = "catalog"
ROWS_PER_PART = 8192
"""A part's text is held beside its records while it is read."""
LOOK_AGAIN = -1.0
"""A time of change that no file has, so that the next run reads the file again."""


class ShowFile(NamedTuple):
    """A file that holds a show's sound, or did. Its path and header date an airing."""

    location: str
    suggested_id: str
    """Its path below the folder that was given, as an id."""
    recorded: str
    """The time in its BWF header, in ISO 8601, if it has one."""


class Show(NamedTuple):
    """A row of the catalog. New fields go at the end with a default, which earlier rows get."""

    id: str
    location: str
    """Where its audio was last seen."""
    size: int
    fingerprint: str
    """Names the show's stores: the hash of the file that was diarized."""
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
    suggested_id: str = ""
    """The id that `location` suggests, unless the show is from format 1 and its audio is gone."""
    other_files: Sequence[Sequence[str]] = ()
    """The fields of a `ShowFile` for each other file that has held the same sound."""
    file_hash: str = ""
    """The hash of the file at `location`, if that is no longer `fingerprint`, as after a retag."""
    sound: Sequence[Any] = ()
    """The fields of its `SoundPrint`; empty for a show of format 1 until `index` has read it."""
    superseded: Sequence[str] = ()
    """The fingerprints of its earlier states and its duplicates, whose stores are never used."""
    store_bytes: Mapping[str, int] = {}
    """The sizes of its stores other than features and summary, by their folders."""

    @property
    def identity(self) -> Identity:
        """Of the bytes at `location`."""
        return Identity(self.size, self.file_hash or self.fingerprint, self.body)

    @property
    def files(self) -> list[ShowFile]:
        """The file at `location`, then the others."""
        own = ShowFile(self.location, self.suggested_id or self.id, self.recorded)
        return [own, *(ShowFile(*fields) for fields in self.other_files)]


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
    passing_failures: int = 0
    """How many runs in a row failed on it for a cause that may pass; 0 if the cause is the file."""
    file_hash: str = ""
    """Like `body`, as in `Identity`. In format 1 it is empty, and equal to `fingerprint`."""
    body: str = ""
    probe: str = ""
    """A hash of a few blocks, by which it is recognised after a move."""
    recorded: str = ""
    only_start: bool = False
    """Whether it ends before its show does."""
    missing: bool = False
    """Whether the last complete run over its folder did not find it."""
    reading: Sequence[int | None] = (None, None)
    """The channel and track on which it was found to hold its show."""


Record = TypeVar("Record", Show, SeenFile)


def read_part(location: str) -> list[list[Any]]:
    """The rows of one part of the catalog. gzip checks them against its CRC."""
    if (content := read_bytes(location)) is None:
        raise MissingStore.at(location)
    try:
        return json.loads(gzip.decompress(content))["rows"]
    except (OSError, EOFError, ValueError, zlib.error):
        raise DamagedStore.at(location, "it cannot be unpacked") from None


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
        rows = spares.read(self._root, part.name, read_part)
        if rows is None:
            raise MissingStore.at(f"{self._root}/{part.name}")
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
            # Joining parts of like size keeps both their number and the rewriting low.
            while parts and parts[-1][0].rows <= 2 * len(keys):
                keys = parts.pop()[1] + keys
            keys = list(dict.fromkeys(keys))
            for first in range(0, len(keys), ROWS_PER_PART):
                some = keys[first : first + ROWS_PER_PART]
                parts.append((self._write(some), some))
            self._parts, self._unsaved = parts, []
        return [part for part, _ in self._parts]

    def _write(self, keys: list[str]) -> Part:
        document = {"columns": self._record._fields, "rows": [self[key] for key in keys]}
        content = gzip.compress(json.dumps(document).encode(), compresslevel=1)
        part = Part(name=f"{CATALOG}/{uuid4().hex}.json.gz", rows=len(keys), bytes=len(content))
        spares.write(self._root, part.name, content)
        return part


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
