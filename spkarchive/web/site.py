"""From an archive's labelled turns to what its pages show."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import Self
from urllib.parse import quote

import numpy as np
from pydantic import Field, model_validator

from spkarchive.archive.broadcast import broadcast_times
from spkarchive.archive.catalog import Show
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, name_key, voice_id
from spkarchive.core.turns import speaker_label
from spkarchive.locations import Folder, Location, is_url
from spkarchive.settings import Settings
from spkarchive.storage.files import key_of
from spkarchive.web.pages import SHOWS_FOLDER, Lane, PersonPage, ShowPage, Site
from spkarchive.wording import printable

_GOLDEN_ANGLE = 137.508  # Voices that are numbered alike, as those of one show are, differ most.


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

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.audio_root) != bool(self.audio_url):
            raise ValueError("give both audio_root and audio_url, or neither")
        return self


def build_site(labels: Labels, job: SiteOptions) -> Site:
    times = broadcast_times(labels)
    shows = {
        place: ShowPage(
            id=printable(show.id),
            page=f"{key_of(show.id)}.html",
            seconds=show.seconds,
            time=times[place],
            audio=_audio_url(labels, show, job),
            losses=printable(show.losses),
        )
        for place, show in labels.shows.items()
    }
    names = [
        PersonPage(printable(name), _hue(-place), named=True, page=f"{key_of(name_key(name))}.html")
        for place, name in enumerate(labels.people.names)
    ]
    voices: dict[int, PersonPage] = {}
    for lane in _lanes(labels, shows, names, voices):
        lane.show.lanes.append(lane)
        lane.person.lanes.append(lane)
        lane.person.seconds += lane.seconds
    recurring = [voice for voice in voices.values() if len(voice.lanes) > 1]
    for voice in recurring:
        voice.page = f"{voice.label}.html"
    by_id = sorted(shows.values(), key=lambda show: show.id)
    return Site(
        title=printable(job.title or PurePosixPath(job.archive).name),
        made=datetime.now(),
        shows=sorted(by_id, key=lambda show: show.date, reverse=True),
        people=sorted([*names, *recurring], key=lambda person: -person.seconds),
        voices=len(np.setdiff1d(labels.turns.voice, [NO_VOICE])),
        waiting=len(labels.waiting()),
    )


def _lanes(
    labels: Labels,
    shows: dict[int, ShowPage],
    names: list[PersonPage],
    voices: dict[int, PersonPage],
) -> Iterator[Lane]:
    """The longest first. A turn goes to its name, else to its voice, else to its speaker."""
    turns = labels.turns
    if not len(turns):
        return
    named, voiced = turns.name != UNNAMED, turns.voice != NO_VOICE
    kind = np.select([turns.confirmed, named, voiced], [0, 1, 2], 3)
    who = np.select([named, voiced], [turns.name, turns.voice], turns.speaker)
    keys = (turns.show.astype(np.int64) << 34) + (kind << 32) + who
    order = np.argsort(keys, kind="stable")
    turns, firsts = turns[order], np.unique(keys[order], return_index=True)[1]
    bounds = np.append(firsts, len(turns)).tolist()
    seconds = np.add.reduceat(turns.seconds, firsts)
    sure = np.where(turns.name != UNNAMED, turns.confidence, turns.link)
    confidences = np.add.reduceat(sure * turns.seconds, firsts) / seconds
    spans = np.c_[turns.start / FRAME_RATE, turns.seconds]
    numbers = labels.speaker_numbers(turns)
    for lane in np.argsort(-seconds, kind="stable").tolist():
        own = spans[bounds[lane] : bounds[lane + 1]]
        row = bounds[lane] + int(own[:, 1].argmax())
        show, name, voice = int(turns.show[row]), int(turns.name[row]), int(turns.voice[row])
        if name != UNNAMED:
            person = names[name]
        elif voice != NO_VOICE:
            person = voices.setdefault(voice, PersonPage(voice_id(voice), _hue(voice)))
        else:
            person = PersonPage(speaker_label(numbers[row]))
        start, length = spans[row].tolist()
        yield Lane(
            show=shows[show],
            person=person,
            voice=voice_id(voice) if voice != NO_VOICE else "",
            confirmed=bool(turns.confirmed[row]),
            confidence=float(confidences[lane]),
            seconds=float(seconds[lane]),
            longest=(round(start, 2), round(start + length, 2)),
            turns=own,
        )


def _hue(number: int) -> int:
    return round(215 + number * _GOLDEN_ANGLE) % 360


def _audio_url(labels: Labels, show: Show, job: SiteOptions) -> str:
    seen = labels.archive.files.get(show.location)
    if seen and seen.fingerprint != show.fingerprint:  # A logger has used the name again.
        return ""
    if job.audio_root and job.audio_url:
        root = f"{_normal(job.audio_root).rstrip('/')}/"
        if (location := _normal(show.location)).startswith(root):
            return f"{job.audio_url.rstrip('/')}/{quote(os.fsencode(location.removeprefix(root)))}"
    if is_url(show.location) or is_url(job.output):
        return ""
    return quote(os.fsencode(os.path.relpath(show.location, f"{job.output}/{SHOWS_FOLDER}")))


def _normal(location: str) -> str:
    return location if is_url(location) else os.path.normpath(location)
