"""From an archive's labelled turns to what its pages show."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import quote

import numpy as np

from spkarchive.archive.broadcast import broadcast_times
from spkarchive.archive.catalog import Show
from spkarchive.archive.identity import key_of
from spkarchive.archive.labels import Labels
from spkarchive.features.frames import FRAME_RATE
from spkarchive.recognition.voices import NO_VOICE, UNNAMED, voice_id
from spkarchive.reports.site import SHOWS_FOLDER, Lane, Person, ShowPage, Site
from spkarchive.reports.wording import printable
from spkarchive.settings.jobs.report import ReportJob
from spkarchive.settings.people import name_key
from spkarchive.workflows.turn_files import speaker_label

_GOLDEN_ANGLE = 137.508  # Voices that are numbered alike, as those of one show are, differ most.


def build_site(labels: Labels, job: ReportJob) -> Site:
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
        Person(printable(name), _hue(-place), named=True, page=f"{key_of(name_key(name))}.html")
        for place, name in enumerate(labels.people.names)
    ]
    voices: dict[int, Person] = {}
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
    labels: Labels, shows: dict[int, ShowPage], names: list[Person], voices: dict[int, Person]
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
            person = voices.setdefault(voice, Person(voice_id(voice), _hue(voice)))
        else:
            person = Person(speaker_label(numbers[row]))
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


def _audio_url(labels: Labels, show: Show, job: ReportJob) -> str:
    seen = labels.archive.files.get(show.location)
    if seen and seen.fingerprint != show.fingerprint:  # A logger has used the name again.
        return ""
    if job.audio_root and job.audio_url:
        root = f"{_normal(job.audio_root).rstrip('/')}/"
        if (location := _normal(show.location)).startswith(root):
            return f"{job.audio_url.rstrip('/')}/{quote(os.fsencode(location.removeprefix(root)))}"
    if "://" in show.location or "://" in job.output:
        return ""
    return quote(os.fsencode(os.path.relpath(show.location, f"{job.output}/{SHOWS_FOLDER}")))


def _normal(location: str) -> str:
    return location if "://" in location else os.path.normpath(location)
