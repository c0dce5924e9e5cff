"""Enters diarized shows in the catalog, also those that a killed run left without a record."""

from collections.abc import Callable, Container, Iterable

from spkarchive.archive.catalog import LOOK_AGAIN, SeenFile, Show
from spkarchive.archive.fingerprint import SoundIndex, SoundPrint
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.reader import SUMMARIES_FOLDER, Archive, fingerprint_in, summary_name
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.formats.paths import TakenIds, unique_id
from spkarchive.indexing.compaction import compact_tables
from spkarchive.indexing.placement import Placement
from spkarchive.indexing.show_task import Indexed, stored_show
from spkarchive.progress import Progress
from spkarchive.storage.files import ZIPPED, DamagedStore, sizes_in


class Cataloguer:
    """Gives shows their ids. `record` puts a new or grown show in the catalog."""

    def __init__(
        self, archive: ArchiveWriter, placement: Placement, record: Callable[[Show], None]
    ) -> None:
        self._archive, self._placement, self._record = archive, placement, record
        self._taken = TakenIds([*archive.shows, *archive.removed])
        self._earlier_ids: dict[str, str] = {}
        self._sounds: SoundIndex | None = None

    @property
    def sounds(self) -> SoundIndex:
        """By fingerprint. A night with nothing new never builds it."""
        if self._sounds is None:
            self._sounds = SoundIndex()
            for show in self._placement.shows():
                self._sounds.add(show.fingerprint, SoundPrint(*show.sound))
        return self._sounds

    def reset_sounds(self) -> None:
        """A redo on another channel changes a show's print."""
        self._sounds = None

    def add(self, indexed: Indexed) -> str:
        """Enter a new show, a longer state of one, or a duplicate. Gives the show's fingerprint."""
        (show, grown_from), placement = indexed, self._placement
        sound, earlier = SoundPrint(*show.sound), self._current(grown_from)
        if earlier is None:
            twins = map(self._current, self.sounds.keys_of(sound))
            if twin := next(filter(None, twins), None):
                if show.fingerprint not in placement.ids:
                    placement.put(twin._replace(superseded=[*twin.superseded, show.fingerprint]))
                return twin.fingerprint
            if show.fingerprint in placement.ids:
                return show.fingerprint
            show_id = self._earlier_ids.get(show.fingerprint) or unique_id(show.id, self._taken)
            self._taken.add(show_id)
            show = show._replace(id=show_id)
        else:
            superseded = sorted({*earlier.superseded, grown_from} - {show.fingerprint})
            others = [file for file in earlier.other_files if file[0] != show.location]
            show = show._replace(id=earlier.id, superseded=superseded, other_files=others)
            self._archive.removed.drop([earlier.id] if earlier.id in self._archive.removed else [])
        self.sounds.add(show.fingerprint, sound)
        placement.ids[show.fingerprint] = show.id
        self._record(show)
        return show.fingerprint

    def _current(self, fingerprint: str) -> Show | None:
        """The show with that fingerprint, unless it has grown since."""
        show = self._placement.show_with(fingerprint)
        return show if show and show.fingerprint == fingerprint else None

    def orphans(self, stored: Iterable[str], note: Callable[[str], None]) -> list[Indexed]:
        """The shows that have a summary among `stored` but no record, earlier states first."""
        orphans = []
        for name in _uncatalogued(stored, {*self._placement.ids, *self._archive.manifest.outgrown}):
            try:
                orphans.append(stored_show(self._archive.locate(name)))
            except DamagedStore as error:
                note(str(error))
        if orphans:
            self._recall_ids()
            self._supersede_earlier_states(orphans)
        continued = {orphan.grown_from for orphan in orphans}
        return sorted(
            orphans,
            key=lambda o: (
                (0, "", o.show.size)
                if o.show.fingerprint in continued
                else (1, o.show.location, o.show.size)
            ),
        )

    def adopt(self, orphans: Iterable[Indexed]) -> None:
        for orphan in orphans:
            show = orphan.show
            if show.fingerprint not in self._placement.ids:
                fingerprint = self.add(orphan)
                if orphan.grown_from or show.location not in self._archive.files:
                    seen = SeenFile(show.location, show.size, LOOK_AGAIN, fingerprint)
                    self._archive.files.put(seen)

    def _recall_ids(self) -> None:
        """Edits go by id, so a show that a lost catalog knew gets the id that it had."""
        for show_id, fingerprint in Ledger.read(self._archive.root).fingerprints().items():
            if show_id not in self._archive.shows and show_id not in self._archive.removed:
                self._earlier_ids[fingerprint] = show_id
                self._taken.add(show_id)

    def _supersede_earlier_states(self, orphans: list[Indexed]) -> None:
        """Format 1 kept no list of a show's earlier states, but each summary names the last."""
        grown_from = {orphan.show.fingerprint: orphan.grown_from for orphan in orphans}
        ids = {orphan.show.id.partition("~")[0] for orphan in orphans}
        for show in [s for s in self._archive.shows.values() if s.id.partition("~")[0] in ids]:
            try:
                earlier = stored_show(self._archive.locate(summary_name(show))).grown_from
            except DamagedStore:
                continue
            while earlier in grown_from:
                self._placement.put(show := show._replace(superseded=[*show.superseded, earlier]))
                earlier = grown_from.pop(earlier)


def _uncatalogued(stored: Iterable[str], fingerprints: Container[str]) -> list[str]:
    summaries = (n for n in stored if n.startswith(SUMMARIES_FOLDER) and n.endswith(ZIPPED))
    return [name for name in summaries if fingerprint_in(name) not in fingerprints]


def has_uncatalogued(archive: Archive) -> bool:
    """Whether a run has diarized shows that it has yet to enter, or was killed before it did."""
    stored = (f"{SUMMARIES_FOLDER}/{name}" for name in sizes_in(archive.locate(SUMMARIES_FOLDER)))
    known = archive.superseded().union(show.fingerprint for show in archive.shows.values())
    return bool(_uncatalogued(stored, known))


def take_in_finished(archive: ArchiveWriter, progress: Progress) -> int:
    """Enter and compact what a killed run left, without audio or workers. Gives how many shows."""
    entered = []

    def record(show: Show) -> None:
        archive.shows.put(show)
        entered.append(show.id)

    cataloguer = Cataloguer(archive, Placement(archive), record)
    cataloguer.adopt(cataloguer.orphans(archive.stored(), progress.note))
    compact_tables(archive, progress)
    archive.commit()
    return len(set(entered))
