"""`voices`: read from the ledger, so it is quick and can be asked during a run."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal, Self

from pydantic import Field, model_validator

from spkarchive.archive.airings import Airing, airings
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.people import UNNAMED, voice_id
from spkarchive.core.recognition.gender import UNKNOWN
from spkarchive.exports.listing import SUGGESTIONS, Listing, ListingOptions, day, shown_name
from spkarchive.formats.dates import Moment
from spkarchive.formats.spreadsheets import csv_text
from spkarchive.identities.doubts import doubtful_suggestions, voice_pairs
from spkarchive.identities.gender import voice_genders
from spkarchive.identities.queries import Voice, by_airtime, describe_voices, open_labels
from spkarchive.identities.samples import samples_of
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, problem_lines
from spkarchive.settings import Job
from spkarchive.station.proposals import Proposal, proposed_names
from spkarchive.station.table import Station
from spkarchive.wording import Printable, clock, counted, duration, table

MAX_DOUBTS = 100
"""Of each kind."""


class VoicesJob(Job, ListingOptions):
    """List an archive's voices by airtime."""

    command: Literal["voices"] = "voices"
    limit: int = Field(default=100, ge=0)
    """How many voices to list; 0 for all."""
    unnamed: bool = False
    """Only the voices that have no name, given or suggested by their sound."""
    doubts: bool = False
    """Print what is most worth checking, in place of the voices. `--json` always holds both."""

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.doubts and self.csv:
            raise ValueError("doubts are two tables, so they have no CSV; use --json")
        return self


class VoiceSample(Entry):
    """A stretch in which the person speaks alone."""

    show: str
    path: Printable
    start: float
    end: float
    clip: Printable | None = None
    """The sample as a file, if that was asked for."""

    def where(self) -> str:
        return self.clip or f"{self.path} at {clock(self.start)}"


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
    """This and the next four fields repeat the first of `samples`."""
    sample_path: Printable
    sample_start: float
    sample_end: float
    clip: Printable | None = None
    gender: str | None
    """As a list of people declares it, or else a guess from the sound of all of its speech."""
    from_schedule: bool
    """Whether the name is suggested by the schedule, and not by the sound."""
    samples: list[VoiceSample]
    """Up to three, from different shows as far as there are any."""


class DoubtfulPair(Entry):
    voice: str
    other: str
    probability: float
    """That the two voices are one person."""
    seconds_at_stake: float
    """The probability times the airtime of the one that speaks less."""


class DoubtfulSuggestion(Entry):
    name: str
    voice: str | None
    """None for a speaker who is too brief to have a voice."""
    confidence: float
    seconds: float
    seconds_at_stake: float
    """How much of that speech is expected to be someone else's."""
    sample: VoiceSample


class Doubts(Entry):
    """Each list has the most airtime at stake first."""

    pairs: list[DoubtfulPair]
    suggestions: list[DoubtfulSuggestion]

    def render(self) -> str:
        pairs = [
            (p.voice, p.other, f"{p.probability:.2f}", duration(p.seconds_at_stake))
            for p in self.pairs
        ]
        suggestions = [
            (
                s.name,
                s.voice or "",
                f"{s.confidence:.2f}",
                duration(s.seconds_at_stake),
                s.sample.where(),
            )
            for s in self.suggestions
        ]
        tables = (
            (("voice", "may be", ">probability", ">at stake"), pairs),
            (("suggested", "voice", ">confidence", ">at stake", "sample"), suggestions),
        )
        return "\n\n".join(table(*one) for one in tables if one[1]) or "Nothing is in doubt."


class VoicesReport(Listing):
    """An archive's voices, the one that speaks most first."""

    total: int
    """All voices in the chosen shows, listed or not."""
    voices: list[VoiceEntry]
    doubts: Doubts
    as_doubts: bool = Field(default=False, exclude=True)

    def render(self) -> str:
        if self.as_csv:
            return self._csv()
        if self.as_doubts:
            return self.doubts.render()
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
                voice.samples[0].where(),
            )
            for voice in self.voices
        )
        lines = [
            table(("voice", "name", ">airtime", ">shows", "first", "last", "sample"), rows),
            "",
            f"{len(self.voices):,} of {counted(self.total, 'voice')}.",
        ]
        if any(voice.name and not voice.confirmed for voice in self.voices):
            lines.append(SUGGESTIONS)
        if self.doubts.pairs or self.doubts.suggestions:
            lines.append("`spkarchive voices --doubts` lists what is most worth checking.")
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])

    def _csv(self) -> str:
        """By the column `suggested`, `enroll --list` tells a typed name from one left as it was."""
        fields = [field for field in VoiceEntry.model_fields if field != "samples"]
        rows = (
            [*(getattr(voice, field) for field in fields), None if voice.confirmed else voice.name]
            for voice in self.voices
        )
        return csv_text([*fields, "suggested"], rows).removesuffix("\n")


def run(job: VoicesJob, progress: Progress = SILENT) -> VoicesReport:
    labels = open_labels(job.archive, progress)
    turns = (station := Station(labels)).labelled(job, progress)
    numbers = by_airtime(turns)

    def described() -> Iterator[Voice]:
        first, step = 0, job.limit or len(numbers)
        while first < len(numbers):
            yield from describe_voices(turns, numbers[first : first + step], labels.people)
            first, step = first + step, 4 * step

    wanted = (voice for voice in described() if not job.unnamed or voice.name == UNNAMED)
    voices = list(islice(wanted, job.limit or None))
    samples = {voice_id(voice.number): _samples(labels, voice.turns) for voice in voices}
    failed = _add_clips(samples, labels, job.clips, progress) if job.clips else []
    times, genders, proposals = airings(labels), voice_genders(labels), proposed_names(station)
    declared = dict(enumerate(station.attributes.values(labels.people.names, "gender")))

    def gender_of(voice: Voice) -> str | None:
        guess = genders[voice.number]
        return declared.get(voice.name) or (None if guess == UNKNOWN else GENDERS[guess])

    return VoicesReport(
        as_csv=job.csv,
        as_doubts=job.doubts,
        total=len(numbers),
        voices=[
            _entry(voice, own, gender_of(voice), proposals.get(voice.number), labels, times)
            for voice, own in zip(voices, samples.values(), strict=True)
        ],
        doubts=_doubts(labels, turns),
        failed=failed,
    )


def _samples(labels: Labels, turns: LabelledTurns) -> list[VoiceSample]:
    return [
        VoiceSample(
            show=labels.shows[show].id,
            path=labels.shows[show].location,
            start=start / FRAME_RATE,
            end=end / FRAME_RATE,
        )
        for show, start, end, _ in samples_of(labels, turns)
    ]


def _add_clips(
    samples: dict[str, list[VoiceSample]], labels: Labels, folder: str, progress: Progress
) -> list[FileProblem]:
    """The files are `v0142.wav`, `v0142-2.wav` and `v0142-3.wav`."""
    from spkarchive.exports.clips import Cut, cut_clips

    cuts = [
        Cut(labels.archive.shows[s.show], s.start, s.end, f"{voice}-{n}" if n > 1 else voice)
        for voice, own in samples.items()
        for n, s in enumerate(own, 1)
    ]
    files, failed = cut_clips(labels, cuts, folder, progress)
    clips = iter(files)
    for own in samples.values():
        own[:] = [VoiceSample(**vars(sample) | {"clip": next(clips)}) for sample in own]
    return failed


def _entry(
    voice: Voice,
    samples: list[VoiceSample],
    gender: str | None,
    proposal: Proposal | None,
    labels: Labels,
    times: Mapping[int, list[Airing]],
) -> VoiceEntry:
    shows, sample = voice.shows, samples[0]
    dated = [airing for show in shows for airing in times[show] if airing.time]
    dated.sort(key=lambda airing: airing.start)
    name = labels.people.names[voice.name] if voice.name != UNNAMED else None
    return VoiceEntry(
        voice=voice_id(voice.number),
        name=name or (proposal.name if proposal else None),
        confirmed=voice.confirmed,
        seconds=round(voice.seconds, 2),
        shows=len(shows),
        first=dated[0].time if dated else None,
        last=dated[-1].time if dated else None,
        sample_show=sample.show,
        sample_path=sample.path,
        sample_start=sample.start,
        sample_end=sample.end,
        clip=sample.clip,
        gender=gender,
        from_schedule=bool(proposal and not name),
        samples=samples,
    )


def _doubts(labels: Labels, turns: LabelledTurns) -> Doubts:
    pairs = [
        DoubtfulPair(
            voice=voice_id(pair.voice),
            other=voice_id(pair.other),
            probability=round(pair.probability, 3),
            seconds_at_stake=round(pair.seconds_at_stake, 2),
        )
        for pair in voice_pairs(labels, MAX_DOUBTS, among=turns.voice)
    ]
    suggestions = [
        DoubtfulSuggestion(
            name=labels.people.names[one.name],
            voice=voice_id(one.voice) if one.voice else None,
            confidence=round(one.confidence, 3),
            seconds=round(one.seconds, 2),
            seconds_at_stake=round(one.seconds_at_stake, 2),
            sample=_samples(labels, one.turns)[0],
        )
        for one in doubtful_suggestions(labels, turns, MAX_DOUBTS)
    ]
    return Doubts(pairs=pairs, suggestions=suggestions)
