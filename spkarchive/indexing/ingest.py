"""From the files found to the catalog: which are new, grown, replaced, moved or mere copies."""

from collections.abc import Container, Iterable, Mapping

from spkarchive.archive.catalog import LOOK_AGAIN, SeenFile, Show
from spkarchive.archive.fingerprint import Identity
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.reader import SUMMARIES_FOLDER, fingerprint_in
from spkarchive.compute.isolation import Failure, log_failure
from spkarchive.compute.pool import Crash
from spkarchive.formats.discovery import AudioFile
from spkarchive.formats.paths import TakenIds, unique_id
from spkarchive.indexing.options import Asked, IndexOptions, ask
from spkarchive.indexing.session import Session
from spkarchive.indexing.show_task import Arrival, Indexed, Unreachable, stored_show
from spkarchive.storage.files import ZIPPED, DamagedStore, size_of


def unsettled(
    job: IndexOptions,
    files: Iterable[AudioFile],
    seen_files: Mapping[str, SeenFile],
    fingerprints: Container[str],
    asked: Mapping[str, Asked],
) -> list[AudioFile]:
    """The files that must be read, in the order in which they will be."""

    def is_settled(file: AudioFile) -> bool:
        seen = seen_files.get(file.location)
        if seen is None or (seen.size, seen.modified) != (file.size, file.modified):
            return False
        if seen.failure:
            return seen.failed_with == asked[file.location].choices and not job.retry_failed
        return seen.fingerprint in fingerprints

    changed = [file for file in files if not is_settled(file)]
    return sorted(changed, key=lambda file: -file.modified) if job.newest_first else changed


class Ingest:
    def __init__(self, session: Session, files: list[AudioFile]) -> None:
        self._session, self._archive, self._files = session, session.archive, files
        self._ids = {show.fingerprint: show.id for show in self._archive.shows.values()}
        self._taken = TakenIds(self._archive.shows)
        self._earlier_ids: dict[str, str] = {}
        self.unchanged = self.moved = self.copies = 0
        shows = self._archive.shows
        ids = {file.location: self._possible_ids(file) for file in files}
        ids = ids if session.job.audio else {show_id: (show_id,) for show_id in shows}
        self._asked, self.unmatched = ask(session.job, ids, shows, session.progress)

    def named(self) -> dict[str, Asked]:
        """What the job gives for the shows of its audio, by id; without audio, for all shows."""
        if not self._session.job.audio:
            return self._asked
        # Of a show's copies, one that has turns has the last word.
        files = sorted(self._asked.items(), key=lambda item: item[1].turns is not None)
        return {show.id: asked for location, asked in files if (show := self.show_at(location))}

    def _possible_ids(self, file: AudioFile) -> tuple[str, ...]:
        show = self.show_at(file.location)
        return (show.id if show else file.suggested_id, file.suggested_id)

    def show_at(self, location: str) -> Show | None:
        """The show that a location held when it was last read."""
        seen = self._archive.files.get(location)
        show_id = self._ids.get(seen.fingerprint) if seen else None
        return None if show_id is None else self._archive.shows[show_id]

    def run(self, stored: Iterable[str]) -> None:
        """Take in the files, and the summaries in `stored` that a stopped run left uncatalogued."""
        orphans = self._orphans(stored)
        if orphans:
            self._recall_ids()
        # Those whose audio is still there come in with it, so that ids are given in the same order.
        waiting = {(file.location, file.size) for file in self._changed()} if orphans else set()
        self._adopt(o for o in orphans if (o.show.location, o.show.size) not in waiting)
        changed = self._changed()
        settled = set(self._files).difference(changed)
        self.unchanged = sum(not self._archive.files[file.location].failure for file in settled)
        if changed:
            self._take(changed)
        if not self._session.left:
            self._adopt(orphans)
        self._relocate()
        self._forget_vanished_failures()

    def _recall_ids(self) -> None:
        """Edits go by id, so a show that a lost catalog knew gets the id that it had."""
        for show_id, fingerprint in Ledger.read(self._archive.root).fingerprints().items():
            if show_id not in self._archive.shows:
                self._earlier_ids[fingerprint] = show_id
                self._taken.add(show_id)

    def _changed(self) -> list[AudioFile]:
        job, seen = self._session.job, self._archive.files
        return unsettled(job, self._files, seen, self._ids, self._asked)

    def _take(self, files: list[AudioFile]) -> None:
        progress = self._session.progress
        progress.stage("Indexing", sum(file.size for file in files))
        arrivals = [Arrival(f, self._owned(f.location), self._asked[f.location]) for f in files]
        indexer = self._session.indexer(frozenset(self._ids))
        results, entered = {}, 0
        attempts = self._session.attempt_in_time(indexer.take, arrivals, lambda a: a.file.size)
        for (file, *_), result in attempts:
            progress.advance(file.size, result.show.seconds if isinstance(result, Indexed) else 0)
            results[file] = result
            # In the files' order, so that no id depends on which worker finished first.
            while entered < len(files) and files[entered] in results:
                self._enter(files[entered], results.pop(files[entered]))
                entered += 1
        self._session.left += len(results)  # The next run finds their summaries.

    def _owned(self, location: str) -> Show | None:
        """The show at a location, unless the file there was only a copy of it."""
        show = self.show_at(location)
        return show if show and show.location == location else None

    def _enter(self, file: AudioFile, result: Indexed | Identity | Failure | Crash) -> None:
        seen = SeenFile(file.location, file.size, file.modified, "")
        if isinstance(result, Indexed):
            self._add(result)
            seen = seen._replace(fingerprint=result.show.fingerprint)
        elif isinstance(result, Identity):
            seen = seen._replace(fingerprint=result.fingerprint)
        else:
            log_failure(file.location, result)
            before = self.show_at(file.location)
            seen = seen._replace(
                modified=LOOK_AGAIN if isinstance(result, Unreachable) else file.modified,
                fingerprint=before.fingerprint if before else "",
                failure=result.cause,
                log=self._session.log.file,
                failed_with=self._asked[file.location].choices,
            )
        self._archive.files.put(seen)

    def _add(self, indexed: Indexed) -> None:
        show, grown_from = indexed
        if show.fingerprint in self._ids:
            return
        if grown_from in self._ids:
            show_id = self._ids.pop(grown_from)
            self._archive.change(outgrown=[*self._archive.manifest.outgrown, grown_from])
        else:
            show_id = self._earlier_ids.get(show.fingerprint) or unique_id(show.id, self._taken)
            self._taken.add(show_id)
        self._ids[show.fingerprint] = show_id
        self._session.record(show._replace(id=show_id))

    def _orphans(self, stored: Iterable[str]) -> list[Indexed]:
        settled = {*self._ids, *self._archive.manifest.outgrown}
        orphans = []
        for name in stored:
            is_summary = name.startswith(SUMMARIES_FOLDER) and name.endswith(ZIPPED)
            if is_summary and fingerprint_in(name) not in settled:
                try:
                    orphans.append(stored_show(self._archive.locate(name)))
                except DamagedStore as error:
                    self._session.progress.note(str(error))
        return sorted(orphans, key=lambda orphan: (orphan.show.location, orphan.show.size))

    def _adopt(self, orphans: Iterable[Indexed]) -> None:
        for orphan in orphans:
            show = orphan.show
            if show.fingerprint in self._ids or show.fingerprint in self._archive.manifest.outgrown:
                continue
            self._add(orphan)
            if orphan.grown_from or show.location not in self._archive.files:
                self._archive.files.put(
                    SeenFile(show.location, show.size, LOOK_AGAIN, show.fingerprint)
                )

    def _relocate(self) -> None:
        """A show follows its content to another file once its own file no longer holds it."""
        for file in self._files:
            show = self.show_at(file.location)
            if not show or show.location == file.location:
                continue
            if self._archive.files[file.location].failure:
                continue
            if self.show_at(show.location) is show and size_of(show.location) == show.size:
                self.copies += 1
            else:
                self._archive.shows.put(show._replace(location=file.location))
                self.moved += 1

    def _forget_vanished_failures(self) -> None:
        found = {file.location for file in self._files}
        inputs = tuple(f"{given.rstrip('/')}/" for given in self._session.job.audio)
        self._archive.files.drop(
            [
                seen.location
                for seen in self._archive.files.values()
                if seen.failure
                and seen.location not in found
                and seen.location.startswith(inputs)
                and size_of(seen.location) is None
            ]
        )
