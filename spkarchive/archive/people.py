"""The names and voices of an archive, once its edits are applied."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from spkarchive.archive.edits import Edit
from spkarchive.archive.ledger import Ledger
from spkarchive.core.people import NO_VOICE, UNNAMED, name_key, voice_id, voice_number
from spkarchive.errors import UserError


class Person(NamedTuple):
    """As a user refers to one: by a name, or by a voice."""

    name: int = UNNAMED
    voice: int = NO_VOICE


class People:
    """Names are known by their index in `names`, and voices by their number."""

    def __init__(self, ledger: Ledger, edits: Sequence[Edit]) -> None:
        spellings: dict[str, str] = {}
        for edit in edits:
            if edit.name and edit.action in ("enroll", "assign"):
                spellings.setdefault(name_key(edit.name), edit.name)
        self.names = list(spellings.values())
        self._indices = {key: index for index, key in enumerate(spellings)}
        self.edited = {voice for edit in edits for voice in edit.voices}
        self.next_voice = max(int(ledger.next_voice[0]), max(self.edited, default=0) + 1)
        """Above any that an edit holds, so that no edit can come to mean another voice."""
        self.merged_into = np.arange(self.next_voice, dtype=np.int32)
        """By voice: the voice that it is now part of."""
        for gone, kept in ledger.merged.tolist():
            self.merged_into[self._root(gone)] = self._root(kept)
        for edit in edits:
            if edit.action == "merge":
                self._merge(edit.voices)
        named = self._apply_namings(edits)
        while (self.merged_into != (further := self.merged_into[self.merged_into])).any():
            self.merged_into = further
        self.voice_of = {name: int(self.merged_into[voice]) for name, voice in named.items()}
        """The voice that a person gave each name to."""
        self.name_of = np.full(self.next_voice, UNNAMED, np.int32)
        """By surviving voice."""
        self.name_of[list(self.voice_of.values())] = list(self.voice_of)
        self.ignored = np.zeros(self.next_voice, bool)
        """By surviving voice."""
        for edit in edits:
            if edit.action == "ignore":
                self.ignored[self.merged_into[edit.voices]] = True
        self.apart = {
            tuple(sorted(self.merged_into[edit.voices].tolist()))
            for edit in edits
            if edit.action == "apart"
        }
        """Pairs of surviving voices, the older first, that a person said are two people."""

    def index_of(self, name: str) -> int:
        """UNNAMED if there is no such name."""
        return self._indices.get(name_key(name), UNNAMED)

    def spelling(self, name: str) -> str:
        """As the archive has the name, if it has."""
        return self.names[index] if (index := self.index_of(name)) != UNNAMED else name

    def voice(self, text: str) -> int:
        """The surviving voice behind an id that a user typed."""
        return int(self.merged_into[self.as_typed(text)])

    def as_typed(self, text: str) -> int:
        """What edits hold, so that they mean the same once a merge is undone."""
        number = voice_number(text)
        if number is None or not NO_VOICE < number < self.next_voice:
            raise UserError(f"there is no voice {text!r}: `spkarchive voices` lists them")
        return number

    def person(self, text: str) -> Person:
        """The name or the voice that a user typed."""
        if voice_number(text) is not None:
            return Person(voice=self.voice(text))
        if (index := self.index_of(text)) != UNNAMED:
            return Person(name=index)
        key = name_key(text)
        near = get_close_matches(key, self._indices, 1) or [k for k in self._indices if key in k]
        hint = (
            f"did you mean {self.spelling(near[0])!r}?" if near else "`spkarchive enroll` adds one"
        )
        raise UserError(f"the archive has no name {text!r}: {hint}")

    def label(self, person: Person) -> str:
        return self.names[person.name] if person.name != UNNAMED else voice_id(person.voice)

    def _apply_namings(self, edits: Sequence[Edit]) -> dict[int, int]:
        """A voice has the last name that it was given. Voices with one name are one voice."""
        names: dict[int, int] = {}
        for edit in edits:
            if edit.name and edit.voices:
                voice, name = self._root(edit.voices[0]), self.index_of(edit.name)
                if edit.action == "assign":
                    names[voice] = name
                elif names.get(voice) == name:
                    del names[voice]
        voices: dict[int, int] = {}
        for voice, name in names.items():
            self._merge([voices.setdefault(name, voice), voice])
        return voices

    def _merge(self, voices: Sequence[int]) -> None:
        roots = [self._root(voice) for voice in voices]
        self.merged_into[roots] = min(roots)

    def _root(self, voice: int) -> int:
        while self.merged_into[voice] != voice:
            voice = int(self.merged_into[voice])
        return voice
