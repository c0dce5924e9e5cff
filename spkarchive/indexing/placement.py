"""Keeps track of which files hold which show, as they are copied, renamed, moved and deleted."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from spkarchive.archive.catalog import LOOK_AGAIN, SeenFile, Show, ShowFile, reading_in
from spkarchive.archive.fingerprint import SoundPrint
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing import changes


class Placement:
    """Removed shows are followed like the others, so that they stay out when their files move."""

    def __init__(
        self, archive: ArchiveWriter, files: Sequence[AudioFile] = (), inputs: Sequence[str] = ()
    ) -> None:
        """`files` are those that were found in the `inputs`."""
        self._archive, self._folders = archive, tuple(f"{given.rstrip('/')}/" for given in inputs)
        self._found = {file.location: file for file in files}
        self._last_seen = dict(archive.files)
        """As the run found the catalog."""
        self.ids = {old: show.id for show in self.shows() for old in show.superseded}
        """The show that has each fingerprint, or had it."""
        self.ids |= {show.fingerprint: show.id for show in self.shows()}
        self.moved = self.copies = self.retagged = 0

    def shows(self) -> Iterator[Show]:
        yield from self._archive.shows.values()
        yield from self._archive.removed.values()

    def show_with(self, fingerprint: str) -> Show | None:
        show_id = self.ids.get(fingerprint, "")
        return self._archive.shows.get(show_id) or self._archive.removed.get(show_id)

    def show_at(self, location: str) -> Show | None:
        """The show that a location held, or held the start of, when it was last read."""
        seen = self._archive.files.get(location)
        return self.show_with(seen.fingerprint) if seen else None

    def put(self, show: Show) -> None:
        archive = self._archive
        (archive.removed if show.id in archive.removed else archive.shows).put(show)
        self.ids |= dict.fromkeys(show.superseded, show.id)

    def absorb(self, start: str, whole: str) -> None:
        """Remove the show `start` (a fingerprint), which has proved to be a part of `whole`."""
        part, show = self.show_with(start), self.show_with(whole)
        if part and show and part.id != show.id and part.id in self._archive.shows:
            self._archive.removed.put(part)
            self._archive.shows.drop([part.id])

    def files_of_removed(self) -> list[AudioFile]:
        """One of the files found for each removed show that any of them holds."""
        held = self._holders()
        return [self._found[held[i][0].location] for i in self._archive.removed if i in held]

    def departed(self) -> list[Show]:
        """The shows whose files have gone or changed since the last run, the latest first.

        Silent ones are left out, since any file that opens with silence would continue them.
        """
        held, pairs = self._holders(), []
        for show in self.shows():
            seen, file = self._archive.files.get(show.location), self._found.get(show.location)
            if seen is None or seen.fingerprint != show.fingerprint or seen.missing:
                continue
            if not changes.is_unchanged(file, seen) if file else show.id not in held:
                pairs.append((seen.modified, show))
        shows = (show for _, show in sorted(pairs, key=lambda pair: -pair[0]))
        return [show for show in shows if not SoundPrint(*show.sound).is_constant]

    def detach_copies(self) -> list[AudioFile]:
        """Take from each show the files that have its sound on a channel it is no longer read on.

        They may differ on the new one, so they are given back to be read again.
        """
        detached = []
        for location, file in self._found.items():
            show, seen = self.show_at(location), self._archive.files.get(location)
            if show is None or seen is None or show.location == location:
                continue
            same_bytes = seen.file_hash in ("", show.fingerprint, show.identity.fingerprint)
            if same_bytes or tuple(seen.reading) == reading_in(show.choices):
                continue
            others = [other for other in show.other_files if other[0] != location]
            superseded = [old for old in show.superseded if old != seen.file_hash]
            self.ids.pop(seen.file_hash, None)
            self.put(show._replace(other_files=others, superseded=superseded))
            unread = SeenFile(location, seen.size, LOOK_AGAIN, show.fingerprint, only_start=True)
            self._archive.files.put(unread)
            detached.append(file)
        return detached

    def follow_moves(self, files: list[AudioFile]) -> list[AudioFile]:
        """Record those of `files` that have only moved, and give the rest."""
        twins = changes.moved_files(files, self._archive.files, self.ids)
        moved = {file for file, twin in twins.items() if changes.needs_no_reading(file, twin)}
        for file in filter(moved.__contains__, files):
            seen = twins[file]._replace(location=file.location, modified=file.modified)
            self._archive.files.put(seen._replace(missing=False))
        return [file for file in files if file not in moved]

    def _holders(self) -> dict[str, list[SeenFile]]:
        """The files found that hold a whole show, by the show's id."""
        holders = defaultdict(list)
        for location in self._found:
            if (show := self.show_at(location)) and self._holds(location, show):
                holders[show.id].append(self._archive.files[location])
        return holders

    def _holds(self, location: str, show: Show) -> bool:
        seen = self._archive.files.get(location)
        if seen is None or seen.failure or seen.only_start:
            return False
        return seen.fingerprint == show.fingerprint

    def _has_left(self, location: str, show: Show) -> bool:
        if not self._holds(location, show):
            return True
        if location in self._found:
            return False
        return location.startswith(self._folders) or changes.is_gone(location)

    def update_shows(self) -> None:
        """Give each show its files, and move it to another once its own no longer holds it."""
        self.copies = 0
        for show_id, present in self._holders().items():
            show = self._archive.shows.get(show_id) or self._archive.removed[show_id]
            own = next((seen for seen in present if seen.location == show.location), None)
            moved = own is None and self._has_left(show.location, show)
            own = present[0] if moved else own
            if show_id in self._archive.shows:
                self.moved += moved
                self.copies += len(present) - (own is not None)
            files = self._files_of(show, present)
            if own:
                file_hash = own.file_hash or own.fingerprint
                is_retagged = not moved and file_hash != show.identity.fingerprint
                self.retagged += is_retagged and show_id in self._archive.shows
                show = show._replace(
                    location=own.location,
                    size=own.size,
                    file_hash=file_hash if file_hash != show.fingerprint else "",
                    body=own.body or show.body,
                    suggested_id=files[own.location].suggested_id if moved else show.suggested_id,
                    recorded=files[own.location].recorded,
                )
            others = [list(file) for file in files.values() if file.location != show.location]
            if others or show.other_files:
                show = show._replace(other_files=others)
            self.put(show)

    def _files_of(self, show: Show, present: Sequence[SeenFile]) -> dict[str, ShowFile]:
        """A file that is gone still dates an airing, unless it was only renamed."""
        files = {file.location: file for file in show.files}
        arrived = [seen for seen in present if seen.location not in files]
        for seen in present:
            known = files.get(seen.location)
            suggested_id = (known or self._found[seen.location]).suggested_id
            recorded = seen.recorded if seen.file_hash else (known or show).recorded
            files[seen.location] = ShowFile(seen.location, suggested_id, recorded)
        for location in list(files) if arrived else ():
            last = self._last_seen.get(location)
            if last and not last.missing and last.fingerprint == show.fingerprint:
                is_renamed = last.modified in (LOOK_AGAIN, *(seen.modified for seen in arrived))
                if is_renamed and self._has_left(location, show):
                    del files[location]
        return files

    def update_files(self, unchanged: Collection[AudioFile], complete: bool) -> None:
        """Note which files below the inputs are missing, and drop the failures among them."""
        seen_files = self._archive.files
        records = ((file, seen_files[file.location]) for file in unchanged)
        from_format_1 = [file for file, seen in records if not (seen.probe or seen.failure)]
        for file, probe in zip(from_format_1, changes.probes(from_format_1), strict=True):
            seen_files.put(seen_files[file.location]._replace(probe=probe or "none"))
        vanished = []
        for seen in list(seen_files.values()):
            if seen.location in self._found:
                if seen.missing:
                    seen_files.put(seen._replace(missing=False))
            elif seen.location.startswith(self._folders):
                if seen.failure and changes.is_gone(seen.location):
                    vanished.append(seen.location)
                elif complete and not seen.missing:
                    seen_files.put(seen._replace(missing=True))
        seen_files.drop(vanished)
