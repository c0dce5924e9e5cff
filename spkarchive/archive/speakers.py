"""The voiceprints and sign hashes of the ledger's speakers, read from the archive's tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from spkarchive.archive.first_airings import repeated_speakers
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import VOICES_FOLDER, numbers_within
from spkarchive.archive.manifest import Part
from spkarchive.archive.reader import REPAIR
from spkarchive.archive.shows import SPEAKER_VARIABLES, SPEAKERS_PER_CHUNK, diarization_in
from spkarchive.archive.tables import TABLE
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.recognition.gender import gender_scores
from spkarchive.core.recognition.hashing import NO_SPACE, SignHashes, sign_hashes, words_of
from spkarchive.core.recognition.speakers import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import RowReader, Store, write_store

HASHES_FOLDER = f"{VOICES_FOLDER}/sketches"
HASHES = Layout(
    "sketches",
    1,
    "The signs of the supervectors of one table's speakers.",
    (
        Variable("spaces", ("speaker",), "int8", "The matched space; -1 without statistics."),
        Variable("signs", ("speaker", "space", "word"), "uint64", "Matched, then common."),
        Variable("gender_scores", ("speaker",), "float32", "About -1 for a woman, 1 for a man."),
    ),
)
_NAMES = [variable.name for variable in SPEAKER_VARIABLES]
_NOWHERE = -1


def _speakers_of_part(location: str) -> Iterator[list[Voiceprint]]:
    """All of a table's speakers, some at a time."""
    with Store(location, TABLE) as store:
        arrays = store.load(*_NAMES)
    for first in range(0, len(arrays["gender"]), SPEAKERS_PER_CHUNK):
        rows = slice(first, first + SPEAKERS_PER_CHUNK)
        yield voiceprints_of(
            diarization_in({name: values[rows] for name, values in arrays.items()})
        )


def hash_part(model_location: str, location: str) -> dict[str, np.ndarray]:
    """The variables of `HASHES`."""
    model = load_model(model_location)
    pieces = [
        (*sign_hashes(voiceprints, model), gender_scores(voiceprints, model))
        for voiceprints in _speakers_of_part(location)
    ]
    columns = map(np.concatenate, zip(*pieces, strict=True))
    return dict(zip((variable.name for variable in HASHES.variables), columns, strict=True))


def write_hashes(model_location: str, locations: tuple[str, str]) -> None:
    """From a table to the store of its sign hashes."""
    write_store(locations[1], HASHES, hash_part(model_location, locations[0]), {})


class _Table(NamedTuple):
    location: str
    hashes_location: str
    speakers: np.ndarray
    """By the table's row: the ledger's, or _NOWHERE for a speaker who is superseded."""


@dataclass
class _TableSource:
    """A `SpeakerSource`. A worker that gets it opens the stores itself."""

    model_location: str
    tables: list[_Table]
    count: int
    _readers: dict[int, RowReader] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model_location, self.tables, self.count)

    @cached_property
    def positions(self) -> np.ndarray:
        """(2, speakers): each one's table, or _NOWHERE, and row in it."""
        positions = np.full((2, self.count), _NOWHERE)
        for number, table in enumerate(self.tables):
            rows = np.flatnonzero(table.speakers != _NOWHERE)
            positions[:, table.speakers[rows]] = np.full(len(rows), number), rows
        return positions

    def voiceprints(self, rows: Sequence[int]) -> list[Voiceprint]:
        wanted, (table_of, row_of) = np.unique(rows).astype(int), self.positions
        found: dict[int, Voiceprint] = {}
        for number in np.unique(table_of[wanted]).tolist():
            if number not in self._readers:
                self._readers[number] = RowReader(self.tables[number].location, TABLE, _NAMES)
            here = wanted[table_of[wanted] == number]
            here = here[np.argsort(row_of[here])]
            voiceprints = voiceprints_of(diarization_in(self._readers[number].read(row_of[here])))
            found.update(zip(here.tolist(), voiceprints, strict=True))
        return [found[row] for row in rows]

    @cached_property
    def hashes(self) -> SignHashes:
        spaces = np.full(self.count, NO_SPACE, np.int8)
        signs = np.zeros((self.count, 2, words_of(load_model(self.model_location))), np.uint64)
        for table in self.tables:
            self.read_into(table, spaces=spaces, signs=signs)
        return SignHashes(spaces, signs)

    def read_into(self, table: _Table, **columns: np.ndarray) -> None:
        """Fills in the table's speakers' values of those variables of `HASHES`."""
        try:
            with Store(table.hashes_location, HASHES) as store:
                found = store.load(*columns)
        except DamagedStore:
            found = hash_part(self.model_location, table.location)
        live = table.speakers != _NOWHERE
        for name, column in columns.items():
            column[table.speakers[live]] = found[name][live]


class StoredSpeakers:
    """Speakers go by their rows in the ledger."""

    def __init__(self, labels: Labels, note: Callable[[str], None]) -> None:
        self._labels, self._archive, ledger = labels, labels.archive, labels.ledger
        self.parts: list[Part] = []
        """The tables that hold any of the speakers."""
        self._source = _TableSource(self._archive.model_location, [], len(ledger.voice))
        firsts = dict(zip(ledger.summary.tolist(), ledger.first_speakers.tolist(), strict=False))
        for part in self._archive.manifest.tables:
            try:
                speakers = self._speakers_in(part, firsts)
            except DamagedStore as error:
                note(f"{error}; its shows are passed over. To mend it, {REPAIR}")
                continue
            if (speakers != _NOWHERE).any():
                table, hashes = map(self._archive.locate, (part.name, self.hashes_name(part)))
                self._source.tables.append(_Table(table, hashes, speakers))
                self.parts.append(part)
        self.stored = self._source.positions[0] != _NOWHERE
        """Which speakers have statistics against the archive's UBMs."""

    def _speakers_in(self, part: Part, firsts: Mapping[str, int]) -> np.ndarray:
        with Store(self._archive.locate(part.name), TABLE) as store:
            if store.attrs["statistics_key"] != self._archive.manifest.recipe.statistics_key:
                return np.zeros(0, int)
            summaries, owners = store.load("summary", "speaker_show").values()
        first = np.array([firsts.get(summary, _NOWHERE) for summary in summaries.tolist()])[owners]
        return np.where(first == _NOWHERE, _NOWHERE, first + numbers_within(owners))

    def hashes_name(self, part: Part) -> str:
        stem = PurePosixPath(part.name).name.removesuffix(ZIPPED)
        return f"{HASHES_FOLDER}/{stem}-{self._archive.manifest.recipe.model_key}-2{ZIPPED}"

    @cached_property
    def speakers(self) -> Speakers:
        """Its voices and confidences are the ledger's own arrays."""
        ledger, repeated = self._labels.ledger, repeated_speakers(self._labels)
        columns = ledger.speaker_show, ledger.seconds, ledger.voice, ledger.confidence
        return Speakers(*columns, self.stored, repeated, self._source)

    def fill_gender_scores(self) -> bool:
        """Writes the missing ones into the ledger, and says whether there were any."""
        scores, source = self._labels.ledger.gender_score, self._source
        missing = self.stored & (scores == 0)
        for number in np.unique(source.positions[0, missing]).tolist():
            source.read_into(source.tables[number], gender_scores=scores)
        return bool(scores[missing].any())
