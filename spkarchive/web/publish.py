"""Writes an archive's pages to a folder, and writes them again after something is erased."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.labels import Labels
from spkarchive.archive.playback import Playback
from spkarchive.archive.reports import known_reports, record_report
from spkarchive.errors import UserError
from spkarchive.locations import Folder, Location, is_url
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem
from spkarchive.settings import Settings
from spkarchive.storage.files import (
    UNFINISHED,
    StorageError,
    key_of,
    read_bytes,
    remove,
    size_of,
    sizes_in,
    write_bytes,
    writing,
)
from spkarchive.web.audio import browsers_play, write_mp3
from spkarchive.web.pages import ASSETS, LIST_PAGES, Pages, page
from spkarchive.web.site import Shows, Site
from spkarchive.web.totals import Totals

SHOWS_PER_BATCH = 500
_MARK = ".spkarchive-report"
_OURS = re.compile(
    r"(shows|people)/([0-9a-f]{12}|v[0-9]+)\.html|audio/[0-9a-f]{12}\.mp3"
    rf"|(shows/|people/|audio/)?{UNFINISHED}"
)


class SiteOptions(Settings):
    archive: Location
    """The archive."""
    output: Folder
    """A new or empty folder, or that of an earlier report."""
    title: str | None = None
    """The pages' title; by default the name of the archive's folder."""
    audio_root: Location | None = None
    """A folder of the audio that is also served at `audio_url`."""
    audio_url: str | None = Field(default=None, pattern="^https?://")
    """Where browsers find the files of `audio_root`."""
    copy_audio: bool = False
    """Put an MP3 copy into the report of each show that would not play otherwise, such as MP2."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.audio_root) != bool(self.audio_url):
            raise ValueError("give both audio_root and audio_url, or neither")
        return self


class WrittenPages(NamedTuple):
    shows: int
    people: int
    unplayable: list[FileProblem]


def publish(labels: Labels, options: SiteOptions, progress: Progress) -> WrittenPages:
    output = options.output.rstrip("/")
    before = sizes_in(output).keys()
    if _MARK not in before and any(not name.startswith(".") for name in before):
        raise UserError(f"{output} holds other files: give the report a new or empty folder")
    # Before any page is written, so that `forget` also finds a report that was killed.
    try:
        kept = SiteOptions.model_fields.keys() - {"archive"}
        record_report(labels.archive.root, options.model_dump(include=kept) | {"output": output})
    except StorageError as error:
        progress.warn(f"{error}; so write this report again yourself after `forget` or `remove`")
    write_bytes(f"{output}/{_MARK}", _archive_key(options.archive))

    audio = _Audio(labels, options, set(before), progress)
    title = options.title or PurePosixPath(options.archive).name
    site = Site(labels, Shows(labels), title, lambda show: audio.urls.get(show.record.id, ""))
    totals = Totals(site)
    wanted = {f"shows/{key}.html" for key in site.shows.by_key} | audio.copies
    wanted |= {f"people/{person.who.key}.html" for person in totals.people}
    for name in filter(_OURS.fullmatch, before - wanted):
        remove(f"{output}/{name}")
    progress.stage("Writing pages", len(labels.shows) + len(totals.people))
    for name, text in _files(site, totals):
        _write_in_place(f"{output}/{name}", text)
        progress.advance("/" in name)
    write_bytes(f"{output}/{_MARK}", _archive_key(options.archive) + _erasures_key(labels))
    return WrittenPages(len(labels.shows), len(totals.people), audio.unplayable)


def reports_of(location: str) -> dict[str, bool]:
    """The folders of an archive's reports, each with whether it can be rewritten from here.

    It cannot if it is gone or was last written from another archive, as when this one is a copy.
    """
    key = _archive_key(location)
    return {output: _mark_in(output).startswith(key) for output in known_reports(location)}


def rewrite_reports(location: str, progress: Progress) -> dict[str, bool]:
    """Write again each report that is older than a `forget` or `remove`.

    Gives the folders of all reports, each with whether it now holds nothing that is erased.
    """
    reports = reports_of(location)
    if not any(reports.values()):
        return reports
    labels = Labels.open(location)
    current = _archive_key(location) + _erasures_key(labels)
    for output, options in known_reports(location).items():
        if reports.get(output) and _mark_in(output) != current:
            try:
                publish(labels, SiteOptions(archive=location, **options), progress)
            except UserError as error:
                progress.warn(f"the report in {output} may hold what is erased: {error}")
                reports[output] = False
    return reports


def check_audio_root(labels: Labels, options: SiteOptions) -> None:
    shows, root = list(labels.shows.values()), options.audio_root
    if root and shows and not any(_below(root, show.location) for show in shows):
        raise UserError(f"no show lies below {root}: the audio is at, say, {shows[0].location}")


def _archive_key(location: str) -> bytes:
    """Tells archives apart without putting a path into a folder that may be published."""
    return key_of(location.rstrip("/") if is_url(location) else os.path.realpath(location)).encode()


def _erasures_key(labels: Labels) -> bytes:
    forgets = (edit for edit in labels.edits if edit.action == "forget")
    erasures = [edit.id for edit in forgets if not edit.extends_forget]
    erasures += sorted(labels.archive.removed)
    return key_of(erasures).encode() if erasures else b""


def _mark_in(output: str) -> bytes:
    """The key of the archive and, once the report was finished, that of its erasures."""
    try:
        return read_bytes(f"{output}/{_MARK}") or b""
    except UserError:
        return b""


def _files(site: Site, totals: Totals) -> Iterator[tuple[str, str]]:
    """Each file's path and text. The overview is last, when all that it links to is there."""
    pages = Pages(site, linked={person.who.key for person in totals.people})
    for asset in ASSETS:
        yield asset, page(f"site/{asset}")
    for first in range(0, len(site.shows.in_order), SHOWS_PER_BATCH):
        shows = site.shows.in_order[first : first + SHOWS_PER_BATCH]
        lanes = site.lanes_by_show(site.labels.turns_in(show.index for show in shows))
        for show in shows:
            yield f"shows/{show.key}.html", pages.show(show, lanes[show.index])
    for who, own in totals.lanes_of_people():
        yield f"people/{who.key}.html", pages.person(who, own)
    for name in LIST_PAGES:
        yield f"{name}.html", pages.list_page(name, totals)


def _write_in_place(location: str, text: str) -> None:
    """With no temporary file, which a killed run would leave behind with names in it."""
    if is_url(location):
        return write_bytes(location, text.encode())
    with writing(location):
        Path(location).parent.mkdir(exist_ok=True)
        Path(location).write_bytes(text.encode())
    return None


class _Audio:
    """Links each show to its file, or copies it, or says why it cannot be played."""

    def __init__(
        self, labels: Labels, options: SiteOptions, existing: set[str], progress: Progress
    ) -> None:
        self._archive, self._options, self._existing = labels.archive, options, existing
        self._playback = Playback(labels)
        self.urls: dict[str, str] = {}
        """By show id, from a page in a subfolder."""
        self.copies: set[str] = set()
        self.unplayable: list[FileProblem] = []
        progress.stage(
            "Copying audio" if options.copy_audio else "Finding audio", len(labels.shows)
        )
        for show in labels.shows.values():
            try:
                self.urls[show.id] = self._url(show)
            except StorageError:
                raise
            except UserError as error:
                cause = str(error).removeprefix(f"{show.location}: ")
                self.unplayable.append(FileProblem(path=show.location, show=show.id, cause=cause))
            progress.advance()

    def _url(self, show: Show) -> str:
        if not self._options.copy_audio:
            return self._link(show)
        try:
            if reading_in(show.choices) == (None, None):  # A browser would play all channels.
                return self._link(show)
        except UserError:
            pass
        return self._copy(show)

    def _link(self, show: Show) -> str:
        options, location = self._options, show.location
        seen = self._archive.files.get(location)
        if seen and seen.fingerprint != show.fingerprint:
            raise UserError("the file now holds another recording")
        if show.id in self._playback.forgotten:
            raise UserError("it holds forgotten speech: --copy-audio makes a copy without that")
        if options.audio_root and options.audio_url:
            if not (path := _below(options.audio_root, location)):
                raise UserError("it is not below --audio-root")
            url = f"{options.audio_url.rstrip('/')}/{quote(os.fsencode(path))}"
        elif is_url(location) or is_url(options.output):
            raise UserError("it needs --audio-url or --copy-audio")
        elif size_of(location) is None:
            raise UserError("the file is gone")
        else:
            url = quote(os.fsencode(os.path.relpath(location, f"{options.output}/shows")))
        if not browsers_play(location):
            raise UserError("browsers do not play its format: --copy-audio makes a copy that does")
        return url

    def _copy(self, show: Show) -> str:
        erased = self._playback.forgotten.get(show.id, [])
        name = f"audio/{key_of(show.fingerprint, reading_in(show.choices), erased)}.mp3"
        if name not in self._existing:
            self._playback.require(show)
            write_mp3(f"{self._options.output.rstrip('/')}/{name}", self._playback, show)
        self.copies.add(name)
        return f"../{name}"


def _below(root: str, location: str) -> str:
    """The path of `location` within the folder `root`, or "" if it lies elsewhere."""
    root, location = (path if is_url(path) else os.path.normpath(path) for path in (root, location))
    root = f"{root.rstrip('/')}/"
    return location.removeprefix(root) if location.startswith(root) else ""
