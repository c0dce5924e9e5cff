"""Times, shows and new names as users type them."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from spkarchive.archive.attachments import ForgottenNames
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit
from spkarchive.archive.reader import Archive
from spkarchive.core.people import name_key, tidy_name, voice_number
from spkarchive.errors import UserError
from spkarchive.formats.paths import clean_id
from spkarchive.formats.text import parse_seconds


def seconds_in(time: float | str) -> float:
    try:
        return parse_seconds(str(time))
    except ValueError as error:
        raise UserError(str(error)) from None


class ShowFinder:
    """A show goes by its id, its audio's path, or its id without folders if no other has that.

    Failing those, it goes by the path of any of its files, or by the id that this would give.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        own, of_files = defaultdict(list), defaultdict(list)
        for show in archive.shows.values():
            for key in (show.location, PurePosixPath(show.id).name):
                own[key].append(show)
            for key in {key for file in show.files for key in (file.location, file.suggested_id)}:
                of_files[key].append(show)
        self._others = {**of_files, **own}

    def get(self, text: str) -> Show | None:
        if show := self._archive.shows.get(clean_id(text)):
            return show
        for key in (clean_id(text), text, str(Path(text).absolute())):
            if shows := self._others.get(key):
                if shows[1:]:
                    raise UserError(
                        f"{text!r} may be the show {shows[0].id} or {shows[1].id}: say which"
                    )
                return shows[0]
        return None

    def __getitem__(self, text: str) -> Show:
        if show := self.get(text):
            return show
        near = get_close_matches(text, self._archive.shows, 1)
        raise UserError(
            f"the archive has no show {text!r}" + (f": did you mean {near[0]}?" if near else "")
        )


def possible_ids(archive: Archive) -> dict[str, tuple[str, ...]]:
    """What an annotation may call each show: its id, or else the name of any of its files."""
    return {
        show.id: (show.id, *{file.suggested_id for file in show.files} - {show.id})
        for show in archive.shows.values()
    }


def admissible(name: str, edits: Sequence[Edit]) -> str:
    """The name, tidied, if it may be given to someone."""
    try:
        name = tidy_name(name)
    except ValueError as error:
        raise UserError(str(error)) from None
    if voice_number(name) is not None:
        raise UserError(f"{name} would be taken for a voice id: choose another name")
    edit = ForgottenNames(edits).edit_of(name)
    if edit and all(name_key(other.name) != name_key(name) for other in edits):
        raise UserError(
            f"{name} was forgotten on {edit.made:%Y-%m-%d}; "
            f"`spkarchive fix undo {edit.step or edit.id}` allows the name again"
        )
    return name
