"""Settings that the commands about names and voices share."""

import unicodedata
from datetime import date
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from spkarchive.settings.base import Folder, Location, Settings

LONGEST_NAME = 200


def plain_name(text: str) -> str:
    """With accents composed, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Equal for spellings that differ only in case, or as a name does once it is in an RTTM."""
    return plain_name(name.replace("_", " ")).casefold()


def tidy_name(text: str) -> str:
    """Raises `ValueError` for what cannot be enrolled."""
    name = plain_name(text)
    if not name.strip("_ "):
        raise ValueError("the name is empty")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"a name has at most {LONGEST_NAME} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError(f"the name {name!a} holds a control character, or is not UTF-8")
    return name


Name = Annotated[str, AfterValidator(tidy_name)]
Time = float | str
"""Seconds, or as a player shows them: `1:10.5`."""


class ShowFilter(Settings):
    archive: Location
    """The archive."""
    since: date | None = None
    """Only shows that were broadcast on this day or later."""
    until: date | None = None
    """Only shows that were broadcast on this day or earlier."""
    path: str | None = None
    """Only shows whose id or path holds this text, in which `*` and `?` are wildcards."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class ListingOptions(ShowFilter):
    csv: bool = False
    """Print CSV instead of a table."""
    clips: Folder | None = None
    """A folder for the audio of each row, as WAV files."""
