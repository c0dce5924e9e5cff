"""The voiceprints and sketches of the ledger's speakers, read from the archive-wide tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from spkarchive.archive.ledger import VOICES_FOLDER, Ledger, numbers_within
from spkarchive.archive.manifest import Part
from spkarchive.archive.reader import REPAIR, Archive
from spkarchive.archive.shows import SPEAKER_VARIABLES, SPEAKERS_PER_CHUNK, diarization_in
from spkarchive.archive.tables import TABLE
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.recognition.hashing import NO_SPACE, SignHashes, sign_hashes, words_of
from spkarchive.core.recognition.search import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import RowReader, Store, load_store, write_store

HASHES_FOLDER = f"{VOICES_FOLDER}/sketches"
HASHES = Layout(
    "sketches",
    1,
    "The signs of the supervectors of one table's speakers.",
    (
        Variable("spaces", ("speaker",), "int8", "The matched space; -1 without statistics."),
        Variable("signs", ("speaker", "space", "word"), "uint64", "Matched, then common."),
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


def hash_part(model_location: str, location: str) -> SignHashes:
    model = load_model(model_location)
    pieces = [sign_hashes(voiceprints, model) for voiceprints in _speakers_of_part(location)]
    return SignHashes(*map(np.concatenate, zip(*pieces, strict=True)))


def write_hashes(model_location: str, locations: tuple[str, str]) -> None:
    """From a table to the store of its sketches."""
    write_store(locations[1], HASHES, hash_part(model_location, locations[0])._asdict(), {})


class StoredSpeakers:
    """Speakers go by their rows in the ledger."""

    def __init__(self, archive: Archive, ledger: Ledger, note: Callable[[str], None]) -> None:
        self._archive, self._ledger = archive, ledger
        self.parts: dict[Part, np.ndarray] = {}
        """For each row of a table, the speaker; -1 for one that is superseded."""
        self._part = np.full(len(ledger.voice), _NOWHERE)
        self._row = np.zeros(len(ledger.voice), int)
        self._readers: dict[int, RowReader] = {}
        firsts = dict(zip(ledger.summary.tolist(), ledger.first_speakers.tolist(), strict=False))
        for part in archive.manifest.tables:
            try:
                speakers = self._speakers_in(part, firsts)
            except DamagedStore as error:
                note(f"{error}; its shows are passed over. To mend it, {REPAIR}")
                continue
            if len(rows := np.flatnonzero(speakers != _NOWHERE)):
                self._part[speakers[rows]], self._row[speakers[rows]] = len(self.parts), rows
                self.parts[part] = speakers
        self.stored = self._part != _NOWHERE
        """Which speakers have statistics against the archive's UBMs."""

    def _speakers_in(self, part: Part, firsts: Mapping[str, int]) -> np.ndarray:
        with Store(self._archive.locate(part.name), TABLE) as store:
            if store.attrs["statistics_key"] != self._archive.manifest.recipe.statistics_key:
                return np.zeros(0, int)
            summaries, owners = store["summary"][...].tolist(), store["speaker_show"][...]
        first = np.array([firsts.get(summary, _NOWHERE) for summary in summaries])[owners]
        return np.where(first == _NOWHERE, _NOWHERE, first + numbers_within(owners))

    def _voiceprints(self, speakers: Sequence[int]) -> list[Voiceprint]:
        wanted, parts = np.unique(speakers).astype(int), list(self.parts)
        found: dict[int, Voiceprint] = {}
        for number in np.unique(self._part[wanted]).tolist():
            if number not in self._readers:
                location = self._archive.locate(parts[number].name)
                self._readers[number] = RowReader(location, TABLE, _NAMES)
            here = wanted[self._part[wanted] == number]
            here = here[np.argsort(self._row[here])]
            voiceprints = voiceprints_of(
                diarization_in(self._readers[number].read(self._row[here]))
            )
            found.update(zip(here.tolist(), voiceprints, strict=True))
        return [found[speaker] for speaker in speakers]

    def hashes_name(self, part: Part) -> str:
        stem = PurePosixPath(part.name).name.removesuffix(ZIPPED)
        return f"{HASHES_FOLDER}/{stem}-{self._archive.manifest.recipe.model_key}{ZIPPED}"

    @cached_property
    def speakers(self) -> Speakers:
        """Its voices and confidences are the ledger's own arrays."""
        ledger = self._ledger
        columns = ledger.speaker_show, ledger.seconds, ledger.voice, ledger.confidence
        return Speakers(*columns, self._hashes(), self._voiceprints)

    def _hashes(self) -> SignHashes:
        archive = self._archive
        words = words_of(load_model(archive.model_location))
        spaces = np.full(len(self.stored), NO_SPACE, np.int8)
        signs = np.zeros((len(spaces), 2, words), np.uint64)
        for part, speakers in self.parts.items():
            try:
                found = SignHashes(**load_store(archive.locate(self.hashes_name(part)), HASHES)[0])
            except DamagedStore:
                found = hash_part(archive.model_location, archive.locate(part.name))
            live = speakers != _NOWHERE
            spaces[speakers[live]], signs[speakers[live]] = found.spaces[live], found.signs[live]
        return SignHashes(spaces, signs)
