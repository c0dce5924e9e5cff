"""The aliases and attributes that the attached lists give people."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

from spkarchive.archive.attachments import read_documents
from spkarchive.archive.labels import Labels
from spkarchive.core.people import UNNAMED, name_key
from spkarchive.core.words import person_key
from spkarchive.formats.spreadsheets import ListedPerson


class Attributes:
    """All lists as one. Where several give a person the same column, the latest counts."""

    def __init__(self, documents: Iterable[dict[str, Any]]) -> None:
        self._people: dict[str, ListedPerson] = {}
        spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for row in (row for document in documents for row in document["rows"]):
            person = self._people.setdefault(person_key(row["names"][0]), ListedPerson([], {}))
            person.names.extend(row["names"])
            for column, value in row["attributes"].items():  # `green` and `Green` are one party.
                folded = unicodedata.normalize("NFKC", value).casefold()
                person.attributes[column] = spellings[column].setdefault(folded, value)
        self.columns = list(spellings)
        owners = defaultdict(set)
        for key, person in self._people.items():
            for alias in person.names:
                owners[person_key(alias)].add(key)
        # An alias of two people is nobody's, and a person's own name comes before any alias.
        self._keys = {alias: min(keys) for alias, keys in owners.items() if len(keys) == 1}
        self._keys |= {key: key for key in self._people}

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(read_documents(labels.archive.root, labels.edits, "people"))

    @property
    def names(self) -> list[str]:
        return [person.names[0] for person in self._people.values()]

    def key(self, name: str) -> str:
        """Equal for a listed person's name and all their aliases."""
        return self._keys.get(key := person_key(name), key)

    def person(self, name: str) -> ListedPerson | None:
        return self._people.get(self.key(name))

    def values(self, names: Iterable[str], column: str) -> list[str | None]:
        return [person and person.attributes.get(column) for person in map(self.person, names)]


def enrolled_name(labels: Labels, name: str) -> str:
    """The archive's name for a name or a listed alias; `name` itself for someone new."""
    people = labels.people
    if people.index_of(name) != UNNAMED:
        return people.spelling(name)
    attributes = Attributes.of(labels)
    listed = attributes.person(name)
    # Accents may be left out, but other accents make another name: Hùng and Hưng.
    if listed and (name.isascii() or name_key(name) in map(name_key, listed.names)):
        return next((other for other in people.names if attributes.person(other) is listed), name)
    return name
