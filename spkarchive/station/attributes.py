"""What the attached lists say of people: their aliases, and columns such as party or gender."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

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
