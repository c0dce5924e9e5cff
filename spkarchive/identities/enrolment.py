"""Enrols names: reads their recordings, picks the person's own speech, and stores it as edits."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from spkarchive.archive.clips import is_complete, write_clip
from spkarchive.archive.edits import Edit, new_id
from spkarchive.archive.labels import Labels
from spkarchive.archive.people import Person
from spkarchive.compute.isolation import Failure, log_failure
from spkarchive.compute.pool import Crash, Pool
from spkarchive.core.diarization.enrolment import Enrolment, own_speech
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import name_key
from spkarchive.core.recognition.voiceprint import Voiceprint, min_seconds
from spkarchive.errors import UserError
from spkarchive.identities.attributes import enrolled_name
from spkarchive.identities.corrections import Editor
from spkarchive.identities.lookup import admissible
from spkarchive.identities.names import enrolment_sources
from spkarchive.identities.queries import aired_seconds
from spkarchive.identities.recordings import Clip, why_not
from spkarchive.progress import Progress
from spkarchive.reports import Entry, FileProblem
from spkarchive.storage.files import StorageError
from spkarchive.storage.models import load_model
from spkarchive.wording import printable


class Enrolled(Entry):
    name: str
    added_seconds: float
    """The speech that this run added; 0 if the name had it all."""
    left_out_seconds: float = 0
    """Other people's speech in the same recordings."""
    found_seconds: float = 0
    """The speech in the archive that now bears the name."""
    shows: int = 0


class Enroller:
    """One command's enrolments, which are one step to undo. What is refused goes to `failed`."""

    def __init__(self, labels: Labels, progress: Progress, force: bool = False) -> None:
        """With `force`, the main speaker of each recording is taken without any check."""
        self._editor, self._progress, self._force = Editor(labels), progress, force
        self._labels = labels
        self.failed: list[FileProblem] = []

    def name_voices(self, rows: Sequence[tuple[str, str, str]]) -> list[Enrolled]:
        """Each row has a voice id, its name, and where in a list they stand."""
        editor, seconds = self._editor, defaultdict[str, float](float)
        step = new_id() if len(rows) > 1 else ""
        for voice, name, where in rows:
            try:
                edits = editor.name_voice(name, voice, step=step)
            except StorageError:
                raise
            except UserError as error:
                self.failed.append(FileProblem(path=where, cause=str(error)))
                continue
            frames = sum(span.end - span.start for edit in edits for span in edit.spans)
            people = editor.labels.people
            seconds[people.names[people.name_of[people.voice(voice)]]] += frames / FRAME_RATE
        return [Enrolled(name=name, added_seconds=round(s, 2)) for name, s in seconds.items()]

    def known_digests(self) -> frozenset[str]:
        """The digests of the recordings that would add nothing if they were enrolled again."""
        archive = self._labels.archive
        network = load_model(archive.model_location).network
        return frozenset(
            edit.digest
            for edit in self._labels.edits
            if edit.action == "enroll"
            and is_complete(archive.root, edit, network.key if network else None)
        )

    def read(
        self, pool: Pool, reader: Callable[[Any], list[Clip] | Failure], tasks: Sequence[Any]
    ) -> Iterator[Clip]:
        """The first item of each task is the location of its audio."""
        for task, result in pool.attempt(reader, tasks, ordered=True):
            if isinstance(result, Crash | Failure):
                log_failure(task[0], result)
                self.failed.append(FileProblem(path=task[0], cause=result.cause))
            else:
                yield from result
            self._progress.advance()

    def enrol(self, clips: Iterable[Clip]) -> list[Enrolled]:
        labels = self._labels
        earlier = {edit.digest: edit for edit in labels.edits if edit.action == "enroll"}
        by_name, name_for = defaultdict(list), cache(partial(enrolled_name, labels))
        for clip in clips:
            # A list may still have a name that was changed since: its recording follows.
            name = earlier[clip.digest].name if clip.digest in earlier else name_for(clip.name)
            by_name[name_key(name)].append(clip._replace(name=name))
        sources = {name_key(one.name): one for one in enrolment_sources(labels)}
        names, edits = [], []
        for key, own in by_name.items():
            new = list({clip.digest: clip for clip in own if clip.speakers is not None}.values())
            known = Voiceprint({})
            if new and key in sources:
                known = sources[key].voiceprint(labels.archive, self._progress.note)
            try:
                name = labels.people.spelling(admissible(own[0].name, labels.edits))
                kept = self._own_speech(name, new, known)
            except UserError as error:
                self._refuse(own[0], str(error))
                continue
            if not kept and all(clip.speakers is not None for clip in own):
                continue
            edits += [self._store(name, *pair, earlier.get(pair[0].digest)) for pair in kept]
            added = sum(enrolment.seconds for _, enrolment in kept)
            spoken = sum(speaker.seconds for clip, _ in kept for speaker in clip.speakers or ())
            seconds = {
                "added_seconds": round(added, 2),
                "left_out_seconds": round(spoken - added, 2),
            }
            names.append(Enrolled(name=name, **seconds))
        self._editor.save(edits)
        return names

    def _own_speech(
        self, name: str, clips: list[Clip], known: Voiceprint
    ) -> list[tuple[Clip, Enrolment]]:
        """Raises `UserError` if that and the `known` speech are too little for a name."""
        for clip in clips:
            if not clip.speakers:
                self._refuse(clip, f"0.0 s of speech found for {name}")
        spoken = [(clip, clip.speakers) for clip in clips if clip.speakers]
        model = load_model(self._labels.archive.model_location)
        candidates = [speakers for _, speakers in spoken]
        choices = (
            [s[0] for s in candidates] if self._force else own_speech(candidates, known, model)
        )
        kept = []
        for (clip, speakers), choice in zip(spoken, choices, strict=True):
            if isinstance(choice, Enrolment):
                kept.append((clip, choice))
            else:
                cause = why_not(choice, speakers, name)
                self._refuse(clip, f"{cause} (--force takes its main speaker anyway)")
        added = sum(enrolment.seconds for _, enrolment in kept)
        if kept and known.seconds() + added < (needed := min_seconds(model).to_enrol):
            raise UserError(
                f"only {added:.1f} s of speech found for {name}, and a name needs {needed:g} s"
            )
        return kept

    def _store(self, name: str, clip: Clip, speech: Enrolment, earlier: Edit | None) -> Edit:
        """Write the clip, and return its edit. It replaces an `earlier`, incomplete one."""
        edit = Edit(
            action="enroll",
            name=name,
            source=printable(clip.origin.location),
            seconds=speech.seconds,
            digest=clip.digest,
            replaces=[earlier.id] if earlier else [],
        )
        write_clip(self._labels.archive.root, edit, speech, clip.origin)
        return edit

    def _refuse(self, clip: Clip, cause: str) -> None:
        self.failed.append(FileProblem(path=clip.origin.location, cause=cause))


def with_totals(labels: Labels, names: Sequence[Enrolled]) -> list[Enrolled]:
    """With how much of each name the archive holds."""
    people = [Person(labels.people.index_of(entry.name)) for entry in names]
    turns = labels.turns_in(labels.shows_of(people[0])) if len(people) == 1 else labels.turns
    totals, aired = [], aired_seconds(labels, turns)
    for entry, person in zip(names, people, strict=True):
        own = turns.of(person)
        seconds, shows = round(float(aired[own].sum()), 2), len(np.unique(turns.show[own]))
        totals.append(entry.model_copy(update={"found_seconds": seconds, "shows": shows}))
    return totals
