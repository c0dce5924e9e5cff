"""From the files found to the catalog: which are new, grown, retagged, moved or mere copies."""

from collections.abc import Iterable

from spkarchive.archive.catalog import LOOK_AGAIN, SeenFile, reading_in
from spkarchive.archive.fingerprint import SoundPrint
from spkarchive.compute.isolation import Failure, log_failure
from spkarchive.compute.pool import Crash
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing import changes
from spkarchive.indexing.cataloguing import Cataloguer
from spkarchive.indexing.file_task import (
    MAX_DEPARTED,
    Arrival,
    Contents,
    FileReader,
    KnownShows,
    Recognised,
    Unreachable,
)
from spkarchive.indexing.options import Asked, ask
from spkarchive.indexing.placement import Placement
from spkarchive.indexing.session import Session
from spkarchive.indexing.show_task import Indexed


class Ingest:
    def __init__(self, session: Session, files: list[AudioFile]) -> None:
        self._session, self._archive, self._files = session, session.archive, files
        self.placement = Placement(self._archive, files, session.job.audio)
        self._cataloguer = Cataloguer(self._archive, self.placement, session.record)
        self.unchanged = 0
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
        show_at = self.placement.show_at
        return {show.id: asked for location, asked in files if (show := show_at(location))}

    def _possible_ids(self, file: AudioFile) -> tuple[str, ...]:
        show = self.placement.show_at(file.location)
        return (show.id if show else file.suggested_id, file.suggested_id)

    def run(self, stored: Iterable[str]) -> None:
        """Take in the files, and the summaries in `stored` that a stopped run left uncatalogued."""
        session, placement = self._session, self.placement
        cataloguer = self._cataloguer
        orphans, changed = cataloguer.orphans(stored, session.progress.note), self._changed()
        if orphans:
            # Those whose audio is still there come in with it, so that ids keep their order.
            waiting = {(file.location, file.size) for file in changed}
            cataloguer.adopt(o for o in orphans if (o.show.location, o.show.size) not in waiting)
            changed = self._changed()
        settled = set(self._files).difference(changed)
        self.unchanged = sum(not self._archive.files[file.location].failure for file in settled)
        self._read(self._arrivals(placement.follow_moves(changed)))
        if session.job.include_removed:
            self._read(self._arrivals(placement.files_of_removed(), restore=True))
        if not session.left:
            cataloguer.adopt(orphans)
        placement.update_shows()
        placement.update_files(settled, complete=not session.left)

    def reread_copies(self) -> None:
        """After shows were redone on another channel or track."""
        if files := self.placement.detach_copies():
            self._cataloguer.reset_sounds()
            self.unchanged = max(self.unchanged - len(files), 0)
            self._read(self._arrivals(files))
            self.placement.update_shows()

    def _changed(self) -> list[AudioFile]:
        job, seen, known = self._session.job, self._archive.files, self.placement.ids
        return changes.files_to_read(job, self._files, seen, known, self._asked)

    def _arrivals(self, files: list[AudioFile], restore: bool = False) -> list[Arrival]:
        show_at = self.placement.show_at
        return [Arrival(f, show_at(f.location), self._asked[f.location], restore) for f in files]

    def _known(self) -> KnownShows:
        placement = self.placement
        by_hash = {old: Recognised(old, only_start=True) for old in placement.ids}
        for seen in self._archive.files.values():
            if seen.file_hash and seen.fingerprint in placement.ids:
                by_hash[seen.file_hash] = Recognised(seen.fingerprint, seen.only_start)
        for show in placement.shows():
            by_hash[show.fingerprint] = by_hash[show.identity.fingerprint] = Recognised(
                show.fingerprint
            )
        sounds = self._cataloguer.sounds.copy()  # Workers must not see what this run adds.
        return KnownShows(by_hash, sounds, placement.departed()[:MAX_DEPARTED])

    def _read(self, arrivals: list[Arrival]) -> None:
        if not arrivals:
            return
        # A show that has grown is entered before any new file that is a copy of its longer state.
        arrivals = sorted(arrivals, key=lambda arrival: arrival.before is None)
        session, files = self._session, [arrival.file for arrival in arrivals]
        session.progress.stage("Indexing", sum(file.size for file in files))
        take = FileReader(session.indexer(), self._known()).take
        results, entered = {}, 0
        attempts = session.attempt_in_time(take, arrivals, lambda a: a.file.size, reads_audio=True)
        for (file, *_), result in attempts:
            found = result.found if isinstance(result, Contents) else None
            session.progress.advance(
                file.size, found.show.seconds if isinstance(found, Indexed) else 0
            )
            results[file] = result
            # In the files' order, so that no id depends on which worker finished first.
            while entered < len(files) and files[entered] in results:
                self._enter(files[entered], results.pop(files[entered]))
                entered += 1
        session.left += len(results)  # The next run finds their summaries.

    def _enter(self, file: AudioFile, result: Contents | Failure | Crash) -> None:
        if not isinstance(result, Contents):
            self._enter_failure(file, result)
            return
        identity, probe, recorded, found, losses, outgrown = result
        match = Recognised(self._cataloguer.add(found)) if isinstance(found, Indexed) else found
        seen = SeenFile(file.location, file.size, file.modified, match.fingerprint)._replace(
            file_hash=identity.fingerprint,
            body=identity.body,
            probe=probe,
            recorded=recorded,
            only_start=match.only_start,
        )
        if identity.size != file.size:  # It has changed since it was listed.
            seen = seen._replace(size=identity.size, modified=LOOK_AGAIN)
        if outgrown:
            self.placement.absorb(outgrown, match.fingerprint)
        show = self.placement.show_with(match.fingerprint)
        self._archive.files.put(seen._replace(reading=reading_in(show.choices)) if show else seen)
        if show and match.only_start:
            note = f"{file.location} holds only the start of the show {show.id}, which stays whole"
            self._session.progress.note(note)
        elif show and losses is not None and show.location == file.location:
            sound = SoundPrint(*show.sound)
            # Playback needs the losses of format 1, to give a show the times that it had then.
            if not (sound.with_tones and sound.packet_hash):
                self.placement.put(show._replace(losses=losses))

    def _enter_failure(self, file: AudioFile, failure: Failure | Crash) -> None:
        log_failure(file.location, failure)
        session, last = self._session, self._archive.files.get(file.location)
        unreachable = isinstance(failure, Unreachable)
        again = last and (changes.is_unchanged(file, last) or last.modified == LOOK_AGAIN)
        tries = last.passing_failures + 1 if last and again else 1
        # A file that cannot be opened is tried for ever, but it is news only at first.
        if tries <= changes.MAX_TRIES or session.job.retry_failed:
            session.failed.add(file.location)
        failed = SeenFile(
            file.location,
            file.size,
            LOOK_AGAIN if unreachable else file.modified,
            last.fingerprint if last else "",
            failure.cause,
            self._asked[file.location].choices,
            session.log.file,
            passing_failures=tries if failure.passing or unreachable else 0,
        )
        self._archive.files.put(failed)
