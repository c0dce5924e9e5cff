"""`find`: read from the ledger, so it is quick and can be asked during a run."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from spkarchive.archive.broadcast import broadcast_times
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, Name, voice_id
from spkarchive.exports.listing import SUGGESTIONS, Listing, ListingOptions, entries_csv, shown_name
from spkarchive.identities.queries import chosen_shows, open_labels
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, problem_lines
from spkarchive.settings import AudioOptions, Job, Time
from spkarchive.wording import Printable, clock, counted, duration, printable, table

Times = Mapping[int, datetime | None]


class FindJob(Job, ListingOptions, AudioOptions):
    """Say when a person spoke, or for how long."""

    ARGUMENTS = ("name",)
    command: Literal["find"] = "find"
    name: Name | None = None
    """A name, or a voice id."""
    like: Location | None = None
    """A recording of the person, who need not be enrolled."""
    start: Time | None = None
    """Where the person's speech starts in that recording: seconds, or 1:10.5."""
    end: Time | None = None
    """Where it ends."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """Leave out what is less sure. At 1, only what a person confirmed is left."""
    by: Literal["person", "show", "month"] | None = None
    """Sum up airtime instead of listing turns: everybody's, if no person is given."""

    @model_validator(mode="after")
    def _seeks_one(self) -> Self:
        if (self.name and self.like) or not (self.name or self.like or self.by):
            raise ValueError("give a name, a voice id or --like; or --by for everybody's airtime")
        if (self.start, self.end) != (None, None) and not self.like:
            raise ValueError("start and end are times in the recording of --like")
        if self.by and self.clips:
            raise ValueError("clips are cut from turns, which --by does not list")
        return self


class FoundTurn(Entry):
    show: str
    broadcast: datetime | None
    """When the turn went on air, if the show's time is known."""
    start: float
    end: float
    seconds: float
    voice: str | None
    name: str | None
    confidence: float
    """That this is the person sought."""
    confirmed: bool
    """Whether a person gave the name. If not, it is a suggestion."""
    path: Printable
    clip: Printable | None = None


class Airtime(Entry):
    person: str
    """A name; or a voice id, for speech that has no name."""
    show: str | None = None
    month: str | None = None
    """Such as `2024-03`. In sums by month, None stands for the shows without a date."""
    seconds: float
    confirmed_seconds: float
    shows: int
    turns: int


class FindReport(Listing):
    """Turns in the order of their broadcast, or sums of airtime."""

    by: str | None
    seconds: float
    shows: int
    turns: list[FoundTurn]
    airtime: list[Airtime]

    def render(self) -> str:
        if self.as_csv:
            return (
                entries_csv(Airtime, self.airtime)
                if self.by
                else entries_csv(FoundTurn, self.turns)
            )
        if not self.shows:
            return "Nothing found."
        lines = [self._airtime_table() if self.by else self._turn_table(), ""]
        lines.append(f"{duration(self.seconds)} in {counted(self.shows, 'show')}.")
        if any(turn.name and not turn.confirmed for turn in self.turns):
            lines.append(SUGGESTIONS)
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])

    def _turn_table(self) -> str:
        rows = (
            (
                turn.show,
                turn.broadcast.isoformat(" ", "seconds") if turn.broadcast else "",
                clock(turn.start),
                f"{turn.seconds:.1f} s",
                f"{turn.confidence:.2f}",
                turn.voice or "",
                shown_name(turn.name, turn.confirmed),
            )
            for turn in self.turns
        )
        return table(
            ("show", "broadcast", ">start", ">length", ">confidence", "voice", "name"), rows
        )

    def _airtime_table(self) -> str:
        periods = [self.by] if self.by in ("show", "month") else []
        rows = (
            (
                *(getattr(entry, period) or "no date" for period in periods),
                entry.person,
                duration(entry.seconds),
                duration(entry.confirmed_seconds),
                f"{entry.shows:,}",
                f"{entry.turns:,}",
            )
            for entry in self.airtime
        )
        return table((*periods, "person", ">airtime", ">confirmed", ">shows", ">turns"), rows)


def run(job: FindJob, progress: Progress = SILENT) -> FindReport:
    labels = open_labels(job.archive, progress)
    times = broadcast_times(labels)
    turns, confidences = _seek(job, labels, chosen_shows(labels, times, job, progress), progress)
    places = sorted(times, key=lambda place: (times[place] or datetime.max, labels.shows[place].id))
    ranks = np.zeros(len(labels.ledger.show), int)
    ranks[places] = range(len(places))
    rows = np.flatnonzero(confidences >= np.float32(job.min_confidence))
    rows = rows[np.argsort(ranks[turns.show[rows]], kind="stable")]
    turns, confidences = turns[rows], confidences[rows]
    found = [] if job.by else list(_listed(turns, confidences, labels, times))
    failed: list[FileProblem] = []
    if job.clips:
        from spkarchive.exports.clips import Cut, cut_clips

        shows = labels.archive.shows
        cuts = [Cut(shows[t.show], t.start, t.end, f"{t.show}_{t.start:08.2f}") for t in found]
        files, failed = cut_clips(cuts, job.clips, progress)
        found = [FoundTurn(**vars(t) | {"clip": f}) for t, f in zip(found, files, strict=True)]
    return FindReport(
        as_csv=job.csv,
        by=job.by,
        seconds=round(turns.seconds.sum(), 2),
        shows=len(np.unique(turns.show)),
        turns=found,
        airtime=list(_airtime(job, turns, labels, times, ranks)) if job.by else [],
        failed=failed,
    )


def _seek(
    job: FindJob, labels: Labels, shows: set[int], progress: Progress
) -> tuple[LabelledTurns, np.ndarray]:
    """The turns, and the confidence that each is the person's."""
    if job.like:
        from spkarchive.formats.audio import AudioReader
        from spkarchive.identities.like import turns_like
        from spkarchive.identities.recordings import range_of

        reader = AudioReader(job.like, job.channel, job.audio_track)
        return turns_like(reader, range_of(job.start, job.end), labels, shows, progress)
    if job.name:
        person = labels.people.person(job.name)
        turns = labels.turns_in(shows & labels.shows_of(person), with_ignored=bool(person.voice))
        turns = turns[turns.of(person)]
        return turns, turns.link if person.voice else turns.confidence
    turns = labels.turns_in(shows)
    turns = turns[(turns.name != UNNAMED) | (turns.voice != NO_VOICE)]
    return turns, np.where(turns.name != UNNAMED, turns.confidence, turns.link)


def _listed(
    turns: LabelledTurns, confidences: np.ndarray, labels: Labels, times: Times
) -> Iterator[FoundTurn]:
    names = [*labels.people.names, None]  # The last is UNNAMED's.
    columns = turns.show, turns.start, turns.end, turns.voice, turns.name, turns.confirmed
    for place, start, end, voice, name, confirmed, confidence in zip(
        *(column.tolist() for column in (*columns, confidences.astype(float).round(3))), strict=True
    ):
        show, time = labels.shows[place], times[place]
        yield FoundTurn(
            show=show.id,
            broadcast=time and time + timedelta(seconds=start // FRAME_RATE),
            start=start / FRAME_RATE,
            end=end / FRAME_RATE,
            seconds=(end - start) / FRAME_RATE,
            voice=voice_id(voice) if voice else None,
            name=names[name],
            confidence=confidence,
            confirmed=confirmed,
            path=show.location,
        )


def _airtime(
    job: FindJob, turns: LabelledTurns, labels: Labels, times: Times, ranks: np.ndarray
) -> Iterator[Airtime]:
    """Period by period, and in each the one who speaks most first."""
    names = labels.people.names
    sought = labels.people.label(labels.people.person(job.name)) if job.name else job.like
    periods = dict.fromkeys(times, "")
    if job.by == "show":
        periods = {place: show.id for place, show in labels.shows.items()}
    elif job.by == "month":
        periods = {place: f"{time:%Y-%m}" if time else "" for place, time in times.items()}
    titles = list(dict.fromkeys(periods[place] for place in sorted(times, key=ranks.__getitem__)))
    numbers, period_of = {title: n for n, title in enumerate(titles)}, np.zeros(len(ranks), int)
    period_of[list(periods)] = [numbers[title] for title in periods.values()]
    people = np.where(turns.name != UNNAMED, turns.name, len(names) + turns.voice) * (not sought)
    room = len(names) + labels.people.next_voice
    groups, owners = np.unique(period_of[turns.show] * room + people, return_inverse=True)
    seconds = np.bincount(owners, turns.seconds)
    confirmed = np.bincount(owners, turns.seconds * turns.confirmed)
    shows = np.bincount(np.unique(owners * len(ranks) + turns.show) // max(len(ranks), 1))
    counts = np.bincount(owners)
    for group in np.lexsort((-seconds, groups // room)).tolist():
        period, person = divmod(int(groups[group]), room)
        label = names[person] if person < len(names) else voice_id(person - len(names))
        yield Airtime(
            person=printable(sought or label),
            show=titles[period] if job.by == "show" else None,
            month=(titles[period] or None) if job.by == "month" else None,
            seconds=round(seconds[group], 2),
            confirmed_seconds=round(confirmed[group], 2),
            shows=shows[group],
            turns=counts[group],
        )
