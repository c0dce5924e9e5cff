"""Reads the recordings that people are enrolled or sought by."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.clips import Origin
from spkarchive.archive.identity import identify, key_of
from spkarchive.archive.model_store import load_model
from spkarchive.compute.watchdog import watched
from spkarchive.diarization.enrolment import Doubt, Enrolment, embedded, speakers_in
from spkarchive.errors import UserError
from spkarchive.features.frames import BANDS
from spkarchive.features.mlsf import extract_with_cepstra
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.tables import SpeakerRow
from spkarchive.models.bundle import Model
from spkarchive.reports.wording import duration
from spkarchive.settings.base import AudioOptions
from spkarchive.settings.people import name_key
from spkarchive.workflows.decoding import Failure, isolated
from spkarchive.workflows.recognising.typed import seconds_in

Range = tuple[float, float] | None


class Request(NamedTuple):
    """One person's speech in a file."""

    name: str
    range: Range = None
    band: int | None = None


class Clip(NamedTuple):
    name: str
    origin: Origin
    digest: str
    speakers: list[Enrolment] | None
    """As `speakers_in` gives them; None if the name has this recording already."""


def range_of(start: float | str | None, end: float | str | None) -> Range:
    if (start, end) == (None, None):
        return None
    found = seconds_in(start or 0), np.inf if end is None else seconds_in(end)
    if found[1] <= found[0]:
        raise UserError(f"the end, {end}, must come after the start, {start or 0}")
    return found


def listed_requests(rows: Iterable[SpeakerRow]) -> dict[str, list[Request]]:
    """By file."""
    requests: dict[str, list[Request]] = {}
    for row in rows:
        band = BANDS.index(row.band) if row.band else None
        request = Request(row.speaker, range_of(row.start, row.end), band)
        requests.setdefault(str(row.audio), []).append(request)
    return requests


def listen_to(reader: AudioReader, ranges: Sequence[Range], model: Model) -> list[list[Enrolment]]:
    """The speakers in each range. One pass serves all ranges, and another the whole file."""
    spans = list(filter(None, ranges))
    cut = dict(zip(spans, reader.excerpts(spans), strict=True)) if spans else {}
    found = []
    for span in ranges:
        features, lines = extract_with_cepstra([cut[span]] if span else watched(reader.blocks()))
        start = span[0] if span else 0
        speakers = speakers_in(features, model, lines)
        found.append([replace(one, excerpts=one.excerpts + start) for one in speakers])
    heard = iter(with_embeddings([one for speakers in found for one in speakers], reader, model))
    return [[next(heard) for _ in speakers] for speakers in found]


def with_embeddings(
    enrolments: Sequence[Enrolment], reader: AudioReader, model: Model
) -> list[Enrolment]:
    """Enrolments from one recording, heard by the model's network if it has one."""
    spans = [(start, end) for one in enrolments for start, end in one.excerpts.tolist()]
    if not (model.network and enrolments):
        return list(enrolments)
    samples = iter(reader.excerpts(spans) if spans else ())
    return [
        embedded(one, [next(samples) for _ in one.excerpts], model.network) for one in enrolments
    ]


def reader_of(origin: Origin) -> AudioReader | None:
    """None if the audio is no longer there."""
    with suppress(UserError):
        if identify(origin.location).fingerprint == origin.fingerprint:
            return AudioReader(origin.location, origin.channel, origin.track)
    return None


def why_not(doubt: Doubt, speakers: Sequence[Enrolment], name: str) -> str:
    if doubt == "someone else":
        return f"it does not sound like the other speech of {name}"
    lengths = ", ".join(duration(speaker.seconds) for speaker in speakers[:5])
    return (
        f"it has {len(speakers)} speakers ({lengths}), and which is {name} is not clear; "
        "give the start and end of a stretch with that person alone"
    )


@dataclass(frozen=True)
class Listener:
    model_location: str
    options: AudioOptions
    known: frozenset[str]
    """The digests of what is enrolled."""

    def __call__(self, task: tuple[str, list[Request]]) -> list[Clip] | Failure:
        return isolated(task[0], partial(self._listen, *task))

    def _listen(self, location: str, requests: list[Request]) -> list[Clip]:
        reading = self.options.channel, self.options.audio_track
        origin = Origin(location, identify(location).fingerprint, *reading)
        asked = {key_of(name_key(r.name), r.range, *origin[1:]): r for r in requests}
        speakers = {}
        if new := [digest for digest in asked if digest not in self.known]:
            ranges, model = [asked[d].range for d in new], load_model(self.model_location)
            for digest, found in zip(
                new, listen_to(AudioReader(location, *reading), ranges, model), strict=True
            ):
                band = asked[digest].band
                speakers[digest] = [
                    one if band is None else replace(one, band=band) for one in found
                ]
        return [Clip(r.name, origin, digest, speakers.get(digest)) for digest, r in asked.items()]
