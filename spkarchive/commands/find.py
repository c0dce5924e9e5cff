"""`find`: list or sum the turns that the filters leave. It can be asked during a run."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from spkarchive.core.people import Name
from spkarchive.exports.listing import SUGGESTIONS, Listing, ListingOptions, entries_csv, shown_name
from spkarchive.formats.dates import Moment, shown
from spkarchive.formats.spreadsheets import csv_text
from spkarchive.identities.queries import open_labels
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, problem_lines
from spkarchive.settings import AudioOptions, Job, Time
from spkarchive.station.airtime import PERIODS, airtime, grouping
from spkarchive.station.proposals import with_proposed_voice
from spkarchive.station.selection import Query, Selection, TurnFilter
from spkarchive.station.table import Station, records
from spkarchive.wording import Printable, clock, counted, duration, printable, table


class FindJob(Job, ListingOptions, TurnFilter, AudioOptions):
    """Say when a person spoke or words were said, or sum up airtime."""

    ARGUMENTS = ("name",)
    command: Literal["find"] = "find"
    name: Name | None = None
    """A name, an alias or a voice id."""
    like: Location | None = None
    """A recording of the person, who need not be enrolled."""
    start: Time | None = None
    """Where the person's speech starts in that recording: seconds, or 1:10.5."""
    end: Time | None = None
    """Where it ends."""
    by: str | None = None
    """Sum up airtime instead of listing turns: by person, show, month, programme, gender, or
    a column of `attach people` such as party."""
    margin: float = Field(default=0.5, ge=0, le=3600)
    """Seconds of sound before and after each clip."""

    @model_validator(mode="after")
    def _seeks_something(self) -> Self:
        if self.name and self.like:
            raise ValueError("give a name or --like, not both")
        if not (self.name or self.like or self.by or self.programme or self.text is not None):
            raise ValueError(
                "give a name, a voice id, --like, --text or --programme; "
                "or --by for everybody's airtime"
            )
        if (self.start, self.end) != (None, None) and not self.like:
            raise ValueError("start and end are times in the recording of --like")
        if self.by and self.clips:
            raise ValueError("clips are cut from turns, which --by does not list")
        return self


class FoundTurn(Entry):
    show: str
    broadcast: Moment | None
    """When the turn went on air; only the day if the show's time of day is unknown."""
    start: float
    end: float
    seconds: float
    voice: str | None
    name: str | None
    confidence: float
    """That this is the person sought or, if none is, that the name or else the voice is right."""
    confirmed: bool
    """Whether a person gave the name. If not, it is a suggestion."""
    path: Printable
    clip: Printable | None = None
    """Neighbouring turns share one."""
    programme: str | None = None
    repeat: bool = False
    """Whether it had been aired before."""
    text: str | None = None
    """The sentence with the words sought. The times are then those of the sentence."""


class Airtime(Entry):
    person: str | None
    """A name; or a voice id, for speech that has no name; or `unidentified`. None in everybody's
    sums by an attribute."""
    show: str | None = None
    month: str | None = None
    """Such as `2024-03`. In sums by month, None stands for the shows without a date."""
    seconds: float
    confirmed_seconds: float
    shows: int
    turns: int
    programme: str | None = None
    """In sums by programme, None stands for what no schedule covers."""
    value: str | None = None
    """In sums by an attribute such as party, its value; None for those who have none."""
    speech: Literal["named", "unnamed", "unidentified"]
    """Unnamed speech has a voice, and unidentified speech has not."""
    suggested_seconds: float
    """Under a name that nobody has confirmed."""
    guessed_seconds: float
    """In sums by gender: the part whose gender no list declares."""


class FindReport(Listing):
    """Turns in the order of their broadcast, or sums of airtime."""

    by: str | None
    seconds: float
    shows: int
    turns: list[FoundTurn]
    airtime: list[Airtime]
    more: bool = False
    """Whether `limit` left rows out. `seconds` and `shows` count the turns listed or summed."""

    def render(self) -> str:
        if self.as_csv and self.by not in (None, "person", *PERIODS):
            return self._attribute_csv(str(self.by))
        if self.as_csv:
            return entries_csv(Airtime if self.by else FoundTurn, self.airtime or self.turns)
        if not self.shows:
            return "Nothing found."
        lines = [self._airtime_table() if self.by else self._turn_table(), ""]
        lines.append(f"{duration(self.seconds)} in {counted(self.shows, 'show')}.")
        if self.more:
            lines.append("There are more rows than --limit.")
        if any(turn.name and not turn.confirmed for turn in self.turns):
            lines.append(SUGGESTIONS)
        if clips := {turn.clip for turn in self.turns if turn.clip}:
            lines.append(f"Wrote {counted(len(clips), 'clip')}, such as {min(clips)}.")
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])

    def _attribute_csv(self, by: str) -> str:
        parts = ["confirmed", "suggested", *["guessed"] * (by == "gender")]
        fields = ["speech", "seconds", *(f"{part}_seconds" for part in parts), "shows", "turns"]
        rows = ([_value_label(row, by), *attrgetter(*fields)(row)] for row in self.airtime)
        return csv_text([by, *fields], rows).removesuffix("\n")

    def _turn_table(self) -> str:
        turns = self.turns
        columns = {
            "show": [turn.show for turn in turns],
            "broadcast": [shown(turn.broadcast) if turn.broadcast else "" for turn in turns],
            "programme": [turn.programme or "" for turn in turns],
            ">start": [clock(turn.start) for turn in turns],
            ">length": [f"{turn.seconds:.1f} s" for turn in turns],
            ">confidence": [f"{turn.confidence:.2f}" for turn in turns],
            "voice": [turn.voice or "" for turn in turns],
            "name": [shown_name(turn.name, turn.confirmed) for turn in turns],
            "repeat": ["repeat" * turn.repeat for turn in turns],
            "text": [turn.text or "" for turn in turns],
        }
        return _table(columns, optional=("programme", "repeat", "text"))

    def _airtime_table(self) -> str:
        rows, by = self.airtime, str(self.by)
        columns: dict[str, list[str]] = {}
        if by in PERIODS:
            lacking = "no date" if by == "month" else "no programme"
            columns[by] = [getattr(row, by) or lacking for row in rows]
        if by in PERIODS or by == "person":
            columns["person"] = [str(row.person) for row in rows]
        else:
            columns[by] = [_value_label(row, by) for row in rows]
        columns |= {
            ">airtime": [duration(row.seconds) for row in rows],
            ">share": [f"{100 * row.seconds / max(self.seconds, 0.01):.1f} %" for row in rows],
            ">confirmed": [duration(row.confirmed_seconds) for row in rows],
            ">suggested": [duration(row.suggested_seconds) for row in rows],
            ">gender guessed": [duration(row.guessed_seconds) * (by == "gender") for row in rows],
            ">shows": [f"{row.shows:,}" for row in rows],
            ">turns": [f"{row.turns:,}" for row in rows],
        }
        return _table(columns, optional=(">gender guessed",))


def _table(columns: dict[str, list[str]], optional: Sequence[str]) -> str:
    """An `optional` column is left out if it is empty."""
    kept = {title: cells for title, cells in columns.items() if title not in optional or any(cells)}
    return table(list(kept), zip(*kept.values(), strict=True))


def _value_label(row: Airtime, attribute: str) -> str:
    if row.speech == "named":
        return row.value or f"no {attribute}"
    return f"{row.speech}, {row.value}" if row.value else row.speech


def run(job: FindJob, progress: Progress = SILENT) -> FindReport:
    station = Station(open_labels(job.archive, progress))
    by = job.by and grouping(station, job.by)
    # One row more than the limit shows whether there are more.
    most = job.limit + 1 if job.limit and not by else 0
    wanted = with_proposed_voice(station, TurnFilter.of(job, limit=most), progress)
    query = Query(station, wanted, progress, split=by in (None, "programme"))
    found = query.run(_likeness(job, station, query, progress) if job.like else None)
    limit, turns, sums = job.limit or None, [], []
    failed: list[FileProblem] = []
    if by:
        sought = station.labels.people.label(query.people[0]) if query.people else job.like
        rows = airtime(station, found, by, sought and printable(sought))
        rows[by if by in PERIODS else "value"], count = rows.pop("group"), len(rows["turns"])
        sums = [Airtime(**row) for row in records(rows, slice(limit))]
    else:
        count, found = len(found), found[:limit]
        turns = _listed(station, found)
        if job.clips:
            turns, failed = _with_clips(job, job.clips, station, found, turns, progress)
    return FindReport(
        as_csv=job.csv,
        by=by,
        seconds=round(found.turns.seconds.sum(), 2),
        shows=np.count_nonzero(np.bincount(found.turns.show)),
        turns=turns,
        airtime=sums,
        more=0 < job.limit < count,
        failed=failed,
    )


def _likeness(job: FindJob, station: Station, query: Query, progress: Progress) -> np.ndarray:
    """For each speaker of the ledger, the confidence that they are the speaker of `like`."""
    from spkarchive.formats.audio import AudioReader
    from spkarchive.identities.like import turns_like
    from spkarchive.identities.recordings import range_of

    reader, labels = AudioReader(str(job.like), job.channel, job.audio_track), station.labels
    shows = set(station.timeline.show[query.airings].tolist())
    turns, confidences = turns_like(reader, range_of(job.start, job.end), labels, shows, progress)
    likeness = np.zeros(len(labels.ledger.voice), np.float32)
    likeness[turns.speaker] = confidences
    return likeness


def _listed(station: Station, found: Selection) -> list[FoundTurn]:
    rows = station.table(found, FoundTurn.model_fields.keys() - {"clip"})
    rows["confidence"] = found.certainty.astype(float).round(3)
    return [FoundTurn(**row) for row in records(rows)]


def _with_clips(
    job: FindJob,
    folder: str,
    station: Station,
    found: Selection,
    turns: list[FoundTurn],
    progress: Progress,
) -> tuple[list[FoundTurn], list[FileProblem]]:
    from spkarchive.exports.clips import Spoken, cut_clips, plan_clips

    spoken = [
        Spoken(turn.name or turn.voice or "", airing, turn.start, turn.end, turn.broadcast)
        for turn, airing in zip(turns, found.airing.tolist(), strict=True)
    ]
    cuts, numbers = plan_clips(station, spoken, job.margin)
    files, failed = cut_clips(station.labels, cuts, folder, progress, replace=False)
    pairs = zip(turns, numbers, strict=True)
    return [FoundTurn(**vars(turn) | {"clip": files[number]}) for turn, number in pairs], failed
