"""Stores one `attach`, and reads the schedules and lists of people for it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from spkarchive.archive.attachment_repair import names_erased
from spkarchive.archive.attachments import (
    ForgottenNames,
    Header,
    Kind,
    Source,
    file_name,
    read_file,
    remove_file,
    sources_of,
    write_file,
    zone_of,
)
from spkarchive.archive.edits import Edit, add_edit, new_id, read_edits
from spkarchive.archive.labels import Labels
from spkarchive.core.people import UNNAMED
from spkarchive.core.words import person_key
from spkarchive.errors import UserError
from spkarchive.formats.paths import id_from_path, walk
from spkarchive.formats.schedule_times import DateOrder
from spkarchive.formats.schedules import Programme, read_schedule
from spkarchive.formats.spreadsheets import read_people
from spkarchive.identities.attributes import Attributes
from spkarchive.identities.corrections import Editor
from spkarchive.identities.lookup import ShowFinder
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem
from spkarchive.station.programmes import Programmes, Schedule, programme_times
from spkarchive.station.table import RESERVED
from spkarchive.station.timeline import Timeline
from spkarchive.storage.files import DamagedStore
from spkarchive.wording import printable, some

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")


class Attachment:
    """One `attach` while it is being made, and what became of each row or file."""

    def __init__(self, labels: Labels, kind: Kind) -> None:
        self.labels, self.kind, self.root = labels, kind, labels.archive.root
        self.earlier = {source.path: source for source in sources_of(labels.edits, kind)}
        self.id = new_id()
        self.zone: str | None = None
        self.sources: list[Source] = []
        self.files: list[str] = []
        self.taken = self.unchanged = 0
        """Numbers of programmes, people or transcripts."""
        self.has_forgotten = False
        """Whether it has forgotten aliases, which files that were attached earlier may hold."""
        self.unmatched: list[FileProblem] = []
        self.failed: list[FileProblem] = []

    def new_file(self) -> str:
        self.files.append(file_name(self.id, len(self.files)))
        return self.files[-1]

    def refuse(self, where: str, cause: str) -> None:
        self.failed.append(FileProblem(path=where, cause=cause))

    def leave_unmatched(self, where: str, cause: str) -> None:
        self.unmatched.append(FileProblem(path=where, cause=cause))

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """A file that cannot be read fails alone, and what it said before still holds."""
        try:
            yield
        except UserError as error:
            if not str(error).startswith(str(file)):
                raise
            where, _, cause = str(error).removeprefix(str(file)).partition(": ")
            self.refuse(f"{file}{where}", cause)

    def forget_aliases(self, rows: Sequence[Sequence[str]]) -> None:
        """Extend each `forget` to the further names that these rows give its person."""
        for edit in ForgottenNames(self.labels.edits).new_aliases(rows):
            add_edit(self.root, edit)
            self.labels = self.labels.with_edits([edit, *self.labels.edits])
            self.has_forgotten = True

    def add_document(self, file: Path, document: dict[str, Any]) -> None:
        """A schedule or a list, unless it has no row or is the one that was last attached."""
        edits, path = self.labels.edits, printable(str(file))
        if not document["rows"]:
            return
        document = ForgottenNames(edits).erased_from(self.kind, document)
        data = json.dumps(document).encode()
        # A schedule that gives the station another zone is an edit, whatever its rows.
        is_known = path in self.earlier and self.zone in (None, zone_of(edits))
        for name in self.earlier[path].files if is_known else ():
            with suppress(DamagedStore):
                if read_file(self.root, name)[1] == data:
                    self.unchanged += len(document["rows"])
                    return
        write_file(self.root, name := self.new_file(), Header(self.kind, names_erased(edits)), data)
        self.sources.append(Source(path, "", {name: []}))
        self.taken += len(document["rows"])

    def save(self, says: str) -> Edit:
        sources = list(map(list, self.sources))
        details = {"kind": self.kind, "says": says, "zone": self.zone, "sources": sources}
        # A `forget` meanwhile would have deleted the files as strays.
        if _forgets(read_edits(self.root, self.labels.edits)) != _forgets(self.labels.edits):
            raise UserError("someone was forgotten while this was being read: attach it again")
        [edit] = Editor(self.labels).save([Edit(id=self.id, action="attach", details=details)])
        return edit

    def discard(self) -> None:
        """Delete the files, unless the edit was stored after all."""
        if self.files and all(e.id != self.id for e in read_edits(self.root, self.labels.edits)):
            for name in self.files:
                remove_file(self.root, name)


def _forgets(edits: Sequence[Edit]) -> set[str]:
    return {edit.id for edit in edits if edit.action == "forget"}


def files_at(
    attachment: Attachment, paths: Sequence[str], suffixes: Sequence[str]
) -> Iterator[tuple[Path, str]]:
    """Each file that is given or lies in a given folder, with its path below that folder."""
    for given in dict.fromkeys(map(Path, paths)):
        if not given.is_dir():
            yield given, given.name
            continue
        found = list(walk(str(given)))
        for path, _, error in found:
            if error:
                attachment.refuse(path, str(error.strerror))
        files = [
            (Path(path), relative)
            for path, relative, error in found
            # `~$` starts the lock of a workbook that is open.
            if not error and path.lower().endswith(tuple(suffixes)) and "/~$" not in path
        ]
        if not files:
            attachment.refuse(str(given), f"no file in this folder is one of {', '.join(suffixes)}")
        yield from files


def add_schedules(
    attachment: Attachment,
    paths: Sequence[str],
    order: DateOrder | None,
    zone: str | None,
    only: str | None,
    since: date | None,
    until: date | None,
) -> None:
    """Rows that match no show are kept, since their shows may be indexed later."""
    labels = attachment.labels
    attachment.zone = zone = zone or zone_of(labels.edits)
    timeline = Timeline(labels, zone)
    if only and len(timeline) and not timeline.with_path(only).any():
        raise UserError(f"no show's id or path holds {only!r}")
    finder = ShowFinder(labels.archive)
    days = [day.isoformat() if day else None for day in (since, until)]
    for file, _ in files_at(attachment, paths, TABLE_SUFFIXES):
        with attachment.reading(file):
            rows = list(read_schedule(file, order, attachment.refuse))
            times = programme_times([row for _, row in rows], timeline.zone)
            for number in np.flatnonzero(times[:, 1] <= times[:, 0])[::-1].tolist():
                attachment.refuse(rows.pop(number)[0], "the end is not after the start")
            schedule = Schedule([_in_show(row, finder) for _, row in rows], only, *days)
            dated, sources = schedule.dated(timeline)
            placed = np.array(sources, int)[Programmes([dated], timeline).placed[0]]
            for number in np.setdiff1d(np.arange(len(rows)), placed).tolist():
                where, row = rows[number]
                attachment.leave_unmatched(where, _why_unmatched(row, timeline))
            attachment.add_document(file, schedule.document())


def _in_show(row: Programme, finder: ShowFinder) -> Programme:
    """With the show's id for what the column `recording` calls it."""
    if not row.recording:
        return row
    with suppress(UserError):  # It could be either of two shows, and so matches none.
        if show := finder.get(row.recording) or finder.get(id_from_path(row.recording)):
            return row._replace(recording=show.id)
    return row._replace(recording=id_from_path(row.recording))


def _why_unmatched(row: Programme, timeline: Timeline) -> str:
    if row.recording:
        return f"{row.title}: no one show {row.recording!r} has that stretch"
    if len(timeline) and not timeline.timed.any():
        return f"{row.title}: no show has a time of day; see `spkarchive fix dates`"
    station = f" whose path names {row.station}" if row.station else ""
    when = (
        f"{str(row.start)[11:16]} on its days" if row.weekdays else str(row.start).replace("T", " ")
    )
    return f"{row.title}: no show{station} was on air at {when}"


def add_people(attachment: Attachment, paths: Sequence[str], progress: Progress) -> None:
    """People whom the archive does not know are kept, since they may be enrolled later."""
    for file, _ in files_at(attachment, paths, TABLE_SUFFIXES):
        with attachment.reading(file):
            rows: dict[str, tuple[str, dict[str, Any]]] = {}
            for where, (names, given) in read_people(file, attachment.refuse):
                attributes = {f"person_{k}" if k in RESERVED else k: v for k, v in given.items()}
                row: dict[str, Any] = {"names": names, "attributes": attributes}
                first, same = rows.setdefault(person_key(names[0]), (where, row))
                if same != row:
                    attachment.refuse(where, f"{names[0]} is also at {first.rpartition(', ')[2]}")
            document = {"rows": [row for _, row in rows.values()]}
            attachment.forget_aliases([row["names"] for row in document["rows"]])
            forgotten = ForgottenNames(attachment.labels.edits)
            listed, known = Attributes([document]), defaultdict(list)
            for name in attachment.labels.people.names:
                known[listed.key(name)].append(name)
            for key, (where, row) in rows.items():
                if forgotten.edit_of_row(row["names"]):
                    progress.note(f"{where} is left out: that person was forgotten")
                    for name in row["names"]:
                        if attachment.labels.people.index_of(name) != UNNAMED:
                            progress.warn(f"they are also enrolled as {name}: forget that name too")
                elif key not in known:
                    attachment.leave_unmatched(where, f"{row['names'][0]} is not enrolled")
                elif len(known[key]) > 1:
                    progress.warn(
                        f"{where}: {some(known[key])} are enrolled apart, and so are summed apart; "
                        "`spkarchive fix rename` joins them"
                    )
            attachment.add_document(file, document)
