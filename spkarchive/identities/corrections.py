"""Makes and undoes edits. `fix`, `enroll` and the review pages all go through `Editor`."""

import getpass
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec

import numpy as np

from spkarchive.archive.airings import compile_pattern
from spkarchive.archive.attachments import is_listed
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import (
    Edit,
    Span,
    add_edit,
    in_force,
    new_id,
    tidy_edits,
    undo_edits,
    with_readings,
)
from spkarchive.archive.labels import NOBODY, Labels
from spkarchive.archive.lanes import ROUNDING_FRAMES
from spkarchive.archive.people import Person
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import SUGGESTED, UNNAMED, is_anonymous, voice_id, voice_number
from spkarchive.core.turns import speaker_label
from spkarchive.errors import UserError
from spkarchive.identities.attributes import enrolled_name
from spkarchive.identities.history import by_people, says
from spkarchive.identities.lookup import ShowFinder, admissible
from spkarchive.identities.samples import sample_spans, samples_of
from spkarchive.progress import Progress
from spkarchive.wording import clock, duration, printable

_P = ParamSpec("_P")
_EDITING = threading.RLock()


def needs_tracking(edits: Iterable[Edit]) -> bool:
    """Whether making or undoing these edits changes what names are learnt from."""
    return any(edit.name or edit.spans for edit in edits)


def track_after_edit(location: str, done: str, progress: Progress) -> bool:
    """As `update_unless_busy`. If that is stopped or fails, says that `done` holds all the same."""
    advice = f"{done}\nThat holds, so do not repeat it: `spkarchive track` does the rest."
    try:
        from spkarchive.identities.update import update_unless_busy  # Brings numba, slow to load.

        return update_unless_busy(location, progress)
    except KeyboardInterrupt as stop:
        stop.add_note(advice)
        raise
    except (UserError, OSError) as error:
        raise UserError(f"{error}\n{advice}") from error


def _one_at_a_time(
    method: Callable[Concatenate["Editor", _P], list[Edit]],
) -> Callable[Concatenate["Editor", _P], list[Edit]]:
    """An edit is checked against the edits as they are now, and threads take turns."""

    @wraps(method)
    def locked(editor: "Editor", /, *args: _P.args, **kwargs: _P.kwargs) -> list[Edit]:
        with _EDITING:
            editor.labels = editor.labels.refreshed()
            return method(editor, *args, **kwargs)

    return locked


class Editor:
    """Each method stores one step of edits and returns them, or raises `UserError`.

    None takes the lease or tracks names: `update_unless_busy` does that afterwards.
    People are names, listed aliases or voice ids, as users type them.
    """

    def __init__(self, labels: Labels, by: str | None = None) -> None:
        self.labels = labels
        self.by = printable(by or _login_name())

    def select(
        self,
        show: str,
        start: float | None = None,
        end: float | None = None,
        speaker: str | None = None,
    ) -> list[Span]:
        """The spans of a show, of a stretch in seconds, or of a speaker such as `S02`.

        A start alone stands for all turns of whoever speaks then.
        """
        labels = self.labels
        found = labels.archive.shows.get(show) or ShowFinder(labels.archive)[show]
        if not speaker and (start is None or end is not None):
            return [span_in(found, start or 0, found.seconds if end is None else end)]
        turns = labels.all_turns_of(found)
        turns = turns[turns.speaker != NOBODY]
        names = np.array([speaker_label(n) for n in labels.speaker_numbers(turns).tolist()], str)
        meant = np.ones(len(turns), bool)
        if speaker and not (meant := names == speaker.strip().upper()).any():
            known = ", ".join(np.unique(names)) or "none yet"
            raise UserError(f"{found.id} has no speaker {speaker!r}; it has {known}")
        if end is not None:
            anchor = labels.anchor_of(int(turns.speaker[meant][0]))
            return [span_in(found, start or 0, end)._replace(anchor=anchor)]
        if start is not None:
            frame = round(start * FRAME_RATE) + ROUNDING_FRAMES
            meant &= (turns.start <= frame) & (frame < turns.end)
            if (starting := meant & (turns.start >= frame - 2 * ROUNDING_FRAMES)).any():
                meant = starting
            if not meant.any():
                who = f"{speaker} does not speak" if speaker else "no speaker is known"
                raise UserError(f"{who} at {clock(start)} in {found.id}: give an end too")
            if len(rivals := np.unique(names[meant])) > 1:
                raise UserError(
                    f"{' and '.join(rivals)} speak at {clock(start)} in {found.id}: "
                    "say which with --speaker"
                )
        return labels.spans_of(turns[turns.speaker == turns.speaker[meant][0]])

    @_one_at_a_time
    def name_voice(
        self, name: str, voice: str, played: Sequence[Span] = (), step: str = ""
    ) -> list[Edit]:
        """Only the speech that was `played` is confirmed; by default, the voice's samples."""
        people = self.labels.people
        name, number = self._name(name), people.voice(voice)
        if (before := people.name_of[number]) != UNNAMED:
            if people.names[before] == name:
                return []
            raise UserError(
                f"{voice_id(number)} is named {people.names[before]}. If that is wrong, first run "
                f"`spkarchive fix not` with that name and --voice {voice_id(number)}"
            )
        spans = list(played) or self._samples(number)
        if not spans:
            raise UserError(f"{voice} is ignored, or has no speech left: see `spkarchive fix list`")
        edit = Edit(action="assign", name=name, voices=[people.as_typed(voice)], spans=spans)
        return self._save([edit], step)

    def _samples(self, voice: int) -> list[Span]:
        labels = self.labels
        turns = labels.turns_in(labels.shows_of(Person(voice=voice)))
        return sample_spans(labels, samples_of(labels, turns[turns.voice == voice]))

    @_one_at_a_time
    def assign(self, who: str, spans: Sequence[Span]) -> list[Edit]:
        """Confirm that the speech is that person's. A name may be new."""
        return self._save([self.assignment(who, spans)])

    def assignment(self, who: str, spans: Sequence[Span], source: str = "") -> Edit:
        """The edit that `assign` makes, to `save` with others."""
        people = self.labels.people
        edit = Edit(action="assign", spans=_some(spans), source=source)
        if voice_number(who) is not None:
            if (name := people.name_of[people.voice(who)]) == UNNAMED:
                return edit.model_copy(update={"voices": [people.as_typed(who)]})
            who = people.names[name]
        return edit.model_copy(update={"name": self._name(who)})

    def _name(self, typed: str) -> str:
        """As the archive spells it, or a new one. It may be copied with its question mark."""
        people = self.labels.people
        name = admissible(typed, self.labels.edits)
        for known in (name, name.removesuffix(SUGGESTED)):
            if people.index_of(known := enrolled_name(self.labels, known)) != UNNAMED:
                return known
        if is_anonymous(name):
            raise UserError(
                f"{name} is a speaker's number within a show, not a person: give a name or a "
                "voice id, and choose a show's speaker with --speaker"
            )
        return name

    @_one_at_a_time
    def deny(self, who: str, spans: Sequence[Span]) -> list[Edit]:
        """Say that the speech is not that person's."""
        people = self.labels.people
        if (person := people.person(enrolled_name(self.labels, who))).voice:
            return self._store(action="not", voices=[people.as_typed(who)], spans=_some(spans))
        return self._store(action="not", name=people.label(person), spans=_some(spans))

    @_one_at_a_time
    def deny_voices(self, name: str, voices: Sequence[str]) -> list[Edit]:
        """The name may also be one that only a schedule suggests."""
        labels, people = self.labels, self.labels.people
        name = enrolled_name(labels, name)
        if people.index_of(name) != UNNAMED or not is_listed(
            labels.archive.root, labels.edits, name
        ):
            if (person := people.person(name)).name == UNNAMED:
                raise UserError("to part two voices, undo their merge: see `spkarchive fix list`")
            name = people.label(person)
        return self._save([Edit(action="not", name=name, voices=[v]) for v in self._typed(voices)])

    @_one_at_a_time
    def merge(self, voices: Sequence[str]) -> list[Edit]:
        people, typed = self.labels.people, self._typed(voices)
        distinct = np.unique(people.merged_into[typed])
        if len(distinct) < 2:
            raise UserError("a merge needs two voices that are not one already")
        if len(names := sorted(set(people.name_of[distinct].tolist()) - {UNNAMED})) > 1:
            raise UserError(
                f"these voices are named {people.names[names[0]]} and {people.names[names[1]]}: "
                "first take the wrong name away, with `spkarchive fix not NAME --voice ID`"
            )
        return self._store(action="merge", voices=typed)

    @_one_at_a_time
    def keep_apart(self, voices: Sequence[str]) -> list[Edit]:
        """Say that two voices are two people."""
        typed = self._typed(voices)
        if len(voices) != 2:
            raise UserError("give the two voices that are two people")
        if len(np.unique(self.labels.people.merged_into[typed])) < 2:
            raise UserError("these are one voice: to part them, undo their merge in `fix list`")
        return self._store(action="apart", voices=typed)

    @_one_at_a_time
    def ignore(self, voices: Sequence[str]) -> list[Edit]:
        return self._store(action="ignore", voices=self._typed(voices))

    def hidden_names(self, voices: Sequence[str]) -> list[str]:
        """A warning for each name whose speech `ignore` would hide."""
        labels, warnings = self.labels, []
        for voice in np.unique(labels.people.merged_into[self._typed(voices)]).tolist():
            turns = labels.turns_in(labels.shows_of(Person(voice=voice)))
            turns = turns[(turns.voice == voice) & (turns.name != UNNAMED) & ~turns.confirmed]
            warnings += [
                f"{voice_id(voice)} bears the name {labels.people.names[name]}: this hides "
                f"{duration(own.seconds.sum())} of their speech, and theirs in future shows"
                for name, own in turns.grouped(turns.name)
            ]
        return warnings

    @_one_at_a_time
    def ignore_speech(self, spans: Sequence[Span]) -> list[Edit]:
        return self._store(action="ignore", spans=_some(spans))

    @_one_at_a_time
    def rename(self, old: str, new: str) -> list[Edit]:
        """If the archive has the new name already, the two become one person."""
        people = self.labels.people
        if (person := people.person(enrolled_name(self.labels, old))).name == UNNAMED:
            raise UserError(f"{old} is a voice: name it with `spkarchive enroll NAME --voice ID`")
        old, new = people.label(person), admissible(new, self.labels.edits)
        if enrolled_name(self.labels, new) != old:
            new = self._name(new)
        return self._store(action="rename", name=new, source=old) if new != old else []

    @_one_at_a_time
    def set_dates(self, pattern: str) -> list[Edit]:
        compile_pattern(pattern)
        return self._store(action="dates", source=pattern)

    @_one_at_a_time
    def undo(self, wanted: str | None = None) -> list[Edit]:
        """Take back an edit or a whole step, by its id; by default, the latest step."""
        labels = self.labels
        if wanted is None:
            if not (made := by_people(labels.edits)):
                raise UserError("there is no edit to undo")
            latest = made[-1]
            wanted = latest.step or latest.id
            if latest.action in ("enroll", "forget"):  # Neither can simply be made again.
                raise UserError(
                    f"the latest edit says: {says(latest, labels.people)}. "
                    f"To undo {'its whole step' if latest.step else 'it'}, give its id, {wanted}"
                )
        undone_id = wanted.strip().lower()
        edits = [edit for edit in labels.edits if undone_id and undone_id in (edit.id, edit.step)]
        if not edits:
            raise UserError(f"there is no edit {wanted!r}: `spkarchive fix list` lists them")
        if any(edit.action == "forget" or edit.replaces for edit in edits):
            tidy_edits(labels.archive.root)  # What they delete stays deleted.
        undo_edits(labels.archive.root, undone_id, edits)
        gone = {edit.id for edit in edits}
        self.labels = labels.with_edits(in_force(e for e in labels.edits if e.id not in gone))
        return edits

    @_one_at_a_time
    def save(self, edits: Sequence[Edit], step: str = "") -> list[Edit]:
        """Store edits as one step, or as more of the `step` with that id."""
        return self._save(edits, step)

    def _store(self, **fields: object) -> list[Edit]:
        return self._save([Edit.model_validate(fields)])

    def _save(self, edits: Sequence[Edit], step: str = "") -> list[Edit]:
        labels = self.labels
        edits = [with_readings(edit, labels.archive) for edit in edits]
        if len(edits) == 1 and labels.edits and _is_repetition(edits[0], labels.edits[-1]):
            return []
        first = max((edit.sequence for edit in labels.edits), default=0) + 1
        stamp = {"by": self.by, "step": step or (new_id() if len(edits) > 1 else "")}
        saved = [
            edit.model_copy(update=stamp | {"sequence": number})
            for number, edit in enumerate(edits, first)
        ]
        for edit in saved:
            add_edit(labels.archive.root, edit)
        self.labels = labels.with_edits(in_force([*labels.edits, *saved]))
        return saved

    def _typed(self, voices: Sequence[str]) -> list[int]:
        if not voices:
            raise UserError("give a voice id")
        for name in (text for text in voices if self.labels.people.index_of(text) != UNNAMED):
            raise UserError(f"{name} is a name: give voice ids, which `spkarchive voices` lists")
        return list(dict.fromkeys(map(self.labels.people.as_typed, voices)))


def _is_repetition(edit: Edit, latest: Edit) -> bool:
    """Whether a correction says what the latest says: one undo must then take it back."""
    said = {"action", "name", "voices", "spans", "readings"}
    is_correction = edit.action in ("assign", "not", "ignore", "apart")
    return is_correction and edit.model_dump(include=said) == latest.model_dump(include=said)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # As in a container whose user has only a number.
        return ""


def span_in(show: Show, start: float, end: float) -> Span:
    """From seconds. The end is cut off at that of the show."""
    if not 0 <= start < show.seconds:
        raise UserError(f"{show.id} ends at {clock(show.seconds)}, before {clock(start)}")
    span = Span(show.id, round(start * FRAME_RATE), round(min(end, show.seconds) * FRAME_RATE))
    if span.end <= span.start:
        raise UserError(f"the end, {clock(end)}, must come after the start, {clock(start)}")
    return span


def _some(spans: Sequence[Span]) -> list[Span]:
    if not spans:
        raise UserError("there is no such speech: it may have been corrected or redone meanwhile")
    return list(spans)
