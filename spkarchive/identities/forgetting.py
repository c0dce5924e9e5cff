"""Works out what `forget` erases: a person's speech, and the edits that hold their name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkarchive.archive.attachments import (
    ForgottenNames,
    aliases_of,
    digests_of,
    is_listed,
    stored_people,
)
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit, Span, name_digest, new_id
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.people import Person
from spkarchive.archive.run_log import LOGS_FOLDER
from spkarchive.core.people import NO_VOICE, UNNAMED, name_key, overlap_ratio
from spkarchive.core.turns import MAJORITY
from spkarchive.core.words import person_key, terms
from spkarchive.errors import UserError
from spkarchive.identities.queries import describe_voices
from spkarchive.identities.tracking import with_exact_matches
from spkarchive.progress import Progress
from spkarchive.storage.files import key_of, read_bytes, sizes_in, write_bytes


@dataclass(frozen=True)
class ForgetPlan:
    """What `forget` would erase of one person."""

    labels: Labels
    person: str
    """A name, or the id of a voice that shows none."""
    voice: int
    """The voice that was asked for, or NO_VOICE."""
    turns: LabelledTurns
    edits: list[Edit]
    """Those that hold the name."""
    listed: bool = False
    """Whether a schedule or a list of people holds the name."""

    @property
    def is_empty(self) -> bool:
        return not (len(self.turns) or self.edits or self.listed)

    @cached_property
    def spans(self) -> list[Span]:
        """The spans of the turns, and of every other airing of that audio."""
        spans = [span._replace(anchor=None) for span in self.labels.spans_of(self.turns)]
        return [*spans, *self.labels.repeats.elsewhere(spans)]

    @property
    def shows(self) -> list[Show]:
        held = self.labels.archive.shows
        return [held[show] for show in sorted({span.show for span in self.spans}) if show in held]

    @property
    def key(self) -> str:
        """Equal for plans that erase the same."""
        return key_of(sorted(self.spans), [edit.id for edit in self.edits])

    def tombstone(self) -> Edit | None:
        """The `forget` edit, which holds the spans but no name. None if nothing is left."""
        labels, edit_id = self.labels, new_id()
        if self.is_empty:
            return None
        kept, shows = labels.talked_over(self.turns), {span.show for span in self.spans}
        kept += [s for s in labels.repeats.elsewhere(kept, anchored=True) if s.show in shows]
        aliases = aliases_of(self.person, stored_people(labels.archive.root, labels.edits))
        return Edit(
            id=edit_id,
            action="forget",
            voices=[self.voice] if self.voice else [],
            spans=self.spans,
            kept=kept,
            replaces=[edit.id for edit in self.edits],
            digest=name_digest(self.person, edit_id),
            details={
                "person": name_digest(person_key(self.person), edit_id),
                "aliases": digests_of(aliases, edit_id),
            },
        )


def plan_forgetting(
    labels: Labels, who: str, proposed: Mapping[int, str], progress: Progress
) -> ForgetPlan:
    """`who` is a name, or a voice id, which also stands for the name that the voice shows.

    `proposed` holds the names that schedules suggest, by voice.
    """
    people, root = labels.people, labels.archive.root
    unknown = people.index_of(who) == UNNAMED
    if unknown and ForgottenNames(labels.edits).edit_of(who):
        return ForgetPlan(labels, who, NO_VOICE, labels.turns_in([]), [])
    person = Person() if unknown and is_listed(root, labels.edits, who) else people.person(who)
    if person.voice:
        person = person._replace(name=_name_shown(labels, person.voice))
    if person.name != UNNAMED:
        name, labels = people.label(person), with_exact_matches(labels, person.name, progress)
    else:
        name = proposed.get(person.voice, people.label(person)) if person.voice else who
    voices = [voice for voice, other in proposed.items() if person_key(other) == person_key(name)]
    aliases = aliases_of(name, stored_people(root, labels.edits)) | {person_key(name)}

    def is_theirs(other: str) -> bool:
        """An alias that is enrolled has speech of its own, and needs its own `forget`."""
        is_alias = people.index_of(other) == UNNAMED and person_key(other) in aliases
        return is_alias or name_key(other) == name_key(name)

    edits = [edit for edit in labels.edits if edit.name and is_theirs(edit.name)]
    turns = _speech_of(labels, person.name, [person.voice, *voices], edits)
    plan = ForgetPlan(labels, name, person.voice, turns, edits, is_listed(root, labels.edits, name))
    stopped = any(edit.action == "forget" and person.voice in edit.voices for edit in labels.edits)
    if plan.is_empty and not stopped:
        raise UserError(f"{name} has no speech left to erase")
    return plan


def _name_shown(labels: Labels, voice: int) -> int:
    turns = labels.turns_in(labels.shows_of(Person(voice=voice)), with_ignored=True)
    described = describe_voices(turns, np.array([voice]), labels.people)
    return described[0].name if described else int(labels.people.name_of[voice])


def _speech_of(labels: Labels, name: int, voices: list[int], edits: list[Edit]) -> LabelledTurns:
    """The voices' turns, the name's, and the unnamed rest of voices that mostly bear the name."""
    turns = labels.turns_in(labels.shows, with_ignored=True)
    of_voice = np.isin(turns.voice, voices) & (turns.voice != NO_VOICE) & ~turns.confirmed
    if name == UNNAMED:
        return turns[of_voice]
    named = turns.name == name
    described = describe_voices(turns, np.setdiff1d(turns.voice[named], NO_VOICE), labels.people)
    bearers = [voice.number for voice in described if voice.name == name]
    rest = of_voice | (np.isin(turns.voice, bearers) & (turns.name == UNNAMED))
    for span in (span for edit in edits if edit.action == "not" for span in edit.spans):
        here = turns.show == labels.ledger.show_indices.get(span.show)
        fit = overlap_ratio(np.c_[turns.start[here], turns.end[here]], np.array(span[1:3]))
        rest[here] &= fit <= (MAJORITY if span.anchor else 0)  # An anchor means one speaker.
    return turns[named | rest]


def mentions(text: str, name: str) -> bool:
    """Whether a path or a line holds all words of the name, in any order, case or accents.

    Words of one or two letters are part of almost any line. A name that has no others must stand
    apart, as in `jo-news`, `jo2024` and `JoNews`, or have its words joined, as in `lijonews`.
    """
    words, letters = terms(re.sub(r"[\W_]+", " ", name)), "".join(terms(text))
    apart = {*terms(text), *terms(re.sub(r"\d+|(?<=[a-z])(?=[A-Z])", " ", text))}

    def holds(parts: list[str]) -> bool:
        is_short = all(len(part.encode()) <= 2 for part in parts)
        return all(part in (apart if is_short else letters) for part in parts)

    return bool(words) and any(map(holds, (words, ["".join(words)], ["".join(words[::-1])])))


def erase_from_logs(root: str, name: str) -> None:
    """Blank the lines of the runs' logs in which a file's path holds the name."""
    for file in sizes_in(f"{root}/{LOGS_FOLDER}"):
        location = f"{root}/{LOGS_FOLDER}/{file}"
        lines = (read_bytes(location) or b"").splitlines(keepends=True)
        left = [
            b"(erased by forget)\n" if mentions(line.decode(errors="replace"), name) else line
            for line in lines
        ]
        if left != lines:
            write_bytes(location, b"".join(left))
