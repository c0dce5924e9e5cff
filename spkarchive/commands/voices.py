"""`voices`: read from the ledger, so it is quick and can be asked during a run."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal

from pydantic import Field

from spkarchive.archive.airings import Airing, airings
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import UNNAMED, voice_id
from spkarchive.exports.listing import (
    SUGGESTIONS,
    Listing,
    ListingOptions,
    day,
    entries_csv,
    shown_name,
)
from spkarchive.formats.dates import Moment, local_time
from spkarchive.identities.queries import Voice, by_airtime, describe_voices, open_labels
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, problem_lines
from spkarchive.settings import Job
from spkarchive.station.table import Station
from spkarchive.wording import Printable, clock, counted, duration, table


class VoicesJob(Job, ListingOptions):
    """List an archive's voices by airtime."""

    command: Literal["voices"] = "voices"
    limit: int = Field(default=100, ge=0)
    """How many voices to list; 0 for all."""
    unnamed: bool = False
    """Only the voices that have no name, given or suggested."""


class VoiceEntry(Entry):
    voice: str
    name: str | None
    confirmed: bool
    """Whether a person gave the voice that name. If not, it is a suggestion."""
    seconds: float
    shows: int
    first: Moment | None
    """When the earliest of its shows was broadcast, as far as that is known."""
    last: Moment | None
    sample_show: str
    sample_path: Printable
    sample_start: float
    sample_end: float
    clip: Printable | None = None
    """The sample as a file, if that was asked for."""


class VoicesReport(Listing):
    """An archive's voices, the one that speaks most first."""

    total: int
    """All voices in the chosen shows, listed or not."""
    voices: list[VoiceEntry]

    def render(self) -> str:
        if self.as_csv:
            return entries_csv(VoiceEntry, self.voices)
        if not self.voices:
            return "No voices."
        rows = (
            (
                voice.voice,
                shown_name(voice.name, voice.confirmed),
                duration(voice.seconds),
                f"{voice.shows:,}",
                day(voice.first),
                day(voice.last),
                voice.clip or f"{voice.sample_path} at {clock(voice.sample_start)}",
            )
            for voice in self.voices
        )
        lines = [
            table(("voice", "name", ">airtime", ">shows", "first", "last", "sample"), rows),
            "",
        ]
        lines.append(f"{len(self.voices):,} of {counted(self.total, 'voice')}.")
        if any(voice.name and not voice.confirmed for voice in self.voices):
            lines.append(SUGGESTIONS)
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])


def run(job: VoicesJob, progress: Progress = SILENT) -> VoicesReport:
    labels = open_labels(job.archive, progress)
    times = airings(labels)
    turns = Station(labels).labelled(job, progress)
    numbers = by_airtime(turns)

    def described() -> Iterator[Voice]:
        first, step = 0, job.limit or len(numbers)
        while first < len(numbers):
            yield from describe_voices(turns, numbers[first : first + step], labels.people)
            first, step = first + step, 4 * step

    wanted = (voice for voice in described() if not job.unnamed or voice.name == UNNAMED)
    entries = [_entry(voice, labels, times) for voice in islice(wanted, job.limit or None)]
    failed: list[FileProblem] = []
    if job.clips:
        from spkarchive.exports.clips import Cut, cut_clips

        shows = labels.archive.shows
        cuts = [Cut(shows[e.sample_show], e.sample_start, e.sample_end, e.voice) for e in entries]
        files, failed = cut_clips(cuts, job.clips, progress)
        entries = [VoiceEntry(**vars(e) | {"clip": f}) for e, f in zip(entries, files, strict=True)]
    return VoicesReport(as_csv=job.csv, total=len(numbers), voices=entries, failed=failed)


def _entry(voice: Voice, labels: Labels, times: Mapping[int, list[Airing]]) -> VoiceEntry:
    shows, (place, start, end) = voice.shows, voice.sample
    dated = [airing.time for show in shows for airing in times[show] if airing.time]
    return VoiceEntry(
        voice=voice_id(voice.number),
        name=labels.people.names[voice.name] if voice.name != UNNAMED else None,
        confirmed=voice.confirmed,
        seconds=round(voice.seconds, 2),
        shows=len(shows),
        first=min(dated, key=local_time, default=None),
        last=max(dated, key=local_time, default=None),
        sample_show=labels.shows[place].id,
        sample_path=labels.shows[place].location,
        sample_start=start / FRAME_RATE,
        sample_end=end / FRAME_RATE,
    )
