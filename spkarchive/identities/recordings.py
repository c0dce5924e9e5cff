"""Reads the speech that people are enrolled or sought by: recordings and annotated shows."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.clips import Origin
from spkarchive.archive.fingerprint import identify
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure, isolated, watched
from spkarchive.core.diarization.enrolment import (
    Doubt,
    Enrolment,
    embedded,
    speakers_in,
    speech_within,
)
from spkarchive.core.features.frames import BANDS, FRAME_RATE, regions
from spkarchive.core.features.mlsf import extract_with_cepstra
from spkarchive.core.features.tones import without_tones
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.models.model import Model
from spkarchive.core.people import SUGGESTED, is_anonymous, name_key
from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.discovery import find_audio
from spkarchive.formats.spreadsheets import SpeakerRow, read_names
from spkarchive.identities.lookup import ShowFinder, seconds_in
from spkarchive.settings import AudioOptions
from spkarchive.storage.files import key_of
from spkarchive.storage.models import load_model
from spkarchive.wording import duration, some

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


def speakers_in_ranges(
    reader: AudioReader, ranges: Sequence[Range], model: Model
) -> list[list[Enrolment]]:
    """The speakers in each range. One pass serves all ranges, and another the whole file."""
    spans = list(filter(None, ranges))
    cut = dict(zip(spans, reader.excerpts(spans), strict=True)) if spans else {}
    found = []
    for span in ranges:
        features, lines = _features([cut[span]] if span else reader.blocks(), model)
        start = span[0] if span else 0
        speakers = speakers_in(features, model, lines)
        found.append([replace(one, excerpts=one.excerpts + start) for one in speakers])
    ready = iter(with_embeddings([one for speakers in found for one in speakers], reader, model))
    return [[next(ready) for _ in speakers] for speakers in found]


def _features(blocks: Iterable[np.ndarray], model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Cepstra and MLSF frames, made as those of shows are."""
    return extract_with_cepstra(without_tones(watched(iter(blocks))), model.parameters)


def with_embeddings(
    enrolments: Sequence[Enrolment], reader: AudioReader, model: Model
) -> list[Enrolment]:
    """Enrolments from one recording, with embeddings if the model has a network."""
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
    """The message for a recording that is refused."""
    if doubt == "someone else":
        return f"it does not sound like the other speech of {name}"
    lengths = ", ".join(duration(speaker.seconds) for speaker in speakers[:5])
    return (
        f"it has {len(speakers)} speakers ({lengths}), and which is {name} is not clear; "
        "give the start and end of a stretch with that person alone"
    )


@dataclass(frozen=True)
class RecordingReader:
    """A worker's task: diarize the requested ranges of one file."""

    model_location: str
    options: AudioOptions
    known: frozenset[str]
    """The digests of what is enrolled."""

    def __call__(self, task: tuple[str, list[Request]]) -> list[Clip] | Failure:
        return isolated(task[0], partial(self._read, *task))

    def _read(self, location: str, requests: list[Request]) -> list[Clip]:
        reading = self.options.channel, self.options.audio_track
        origin = Origin(location, identify(location).fingerprint, *reading)
        asked = {key_of(name_key(r.name), r.range, *origin[1:]): r for r in requests}
        speakers = {}
        if new := [digest for digest in asked if digest not in self.known]:
            ranges, model = [asked[d].range for d in new], load_model(self.model_location)
            for digest, found in zip(
                new, speakers_in_ranges(AudioReader(location, *reading), ranges, model), strict=True
            ):
                band = asked[digest].band
                speakers[digest] = [
                    one if band is None else replace(one, band=band) for one in found
                ]
        return [Clip(r.name, origin, digest, speakers.get(digest)) for digest, r in asked.items()]


class Annotated(NamedTuple):
    location: str
    """Of the audio; the show's id if there is none."""
    show: str
    features: str | None
    origin: Origin | None
    """None if there is no audio. Only a show of the archive comes with its fingerprint."""
    turns: list[Turn]
    names: dict[str, str]
    """By label, for those to be enrolled."""


def annotated_shows(
    reference: str,
    audio: Sequence[str],
    targets_file: str | None,
    reading: AudioOptions,
    archive: Archive,
    note: Callable[[str], None],
) -> Iterator[Annotated]:
    """A show is sought in the archive, then in `audio` or else beside the reference."""
    targets = targets_file and {name_key(name): name for name in read_names(targets_file)}
    annotations = {
        show_id: annotation.turns if targets else _with_suggestions_marked(annotation)
        for show_id, annotation in read_hypotheses(reference).items()
    }
    finder = ShowFinder(archive)
    held = {show_id: finder.get(show_id) for show_id in annotations}
    beside = reference if Path(reference).is_dir() else str(Path(reference).parent)
    found = [] if all(held.values()) else find_audio(audio or [beside])
    files = {file.suggested_id: file.location for file in found}
    labels = {turn.speaker for turns in annotations.values() for turn in turns}
    if targets:
        names = {label: targets[key] for label in labels if (key := name_key(label)) in targets}
    else:
        names = {n: n for n in labels if not (is_anonymous(n) or n.endswith(SUGGESTED))}
        if passed := labels - names.keys():
            note(
                f"not enrolled, being suggestions or one show's numbers: {some(passed)}. "
                "If a label means one person in every show, choose it with --targets."
            )
    for show_id, turns in annotations.items():
        speakers = sorted({turn.speaker for turn in turns} & names.keys())
        known = turns, {label: names[label] for label in speakers}
        if not known[1]:
            continue
        if show := held[show_id]:
            origin = Origin(show.location, show.fingerprint, *reading_in(show.choices))
            yield Annotated(show.location, show.id, archive.features_location(show), origin, *known)
        elif show_id in files:
            origin = Origin(files[show_id], "", reading.channel, reading.audio_track)
            yield Annotated(files[show_id], show_id, None, origin, *known)
        else:
            yield Annotated(show_id, show_id, None, None, *known)


def _with_suggestions_marked(annotation: Annotation) -> list[Turn]:
    """NIST's formats give a suggestion a confidence below 1, where labels give it a `?`."""
    return [
        turn._replace(speaker=turn.speaker + SUGGESTED * (annotation.scores.get(turn, 1) < 1))
        for turn in annotation.turns
    ]


@dataclass(frozen=True)
class ReferenceReader:
    """A worker's task: take each named speaker's speech from one annotated show."""

    model_location: str
    known: Container[str]
    """The digests of what is enrolled."""

    def __call__(self, show: Annotated) -> list[Clip] | Failure:
        return isolated(show.location, partial(self._read, show))

    def _read(self, show: Annotated) -> list[Clip]:
        digests = {
            label: key_of(name_key(name), show.show, [t for t in show.turns if t.speaker == label])
            for label, name in show.names.items()
        }
        if (origin := show.origin) is None:
            raise UserError("this show is not in the archive, and no audio file has its id")
        origin = origin._replace(
            fingerprint=origin.fingerprint or identify(show.location).fingerprint
        )
        new = [label for label, digest in digests.items() if digest not in self.known]
        speech = self._speech(show, origin, new) if new else {}
        return [
            Clip(show.names[label], origin, digest, [speech[label]] if label in new else None)
            for label, digest in digests.items()
            if label in speech or label not in new
        ]

    def _speech(self, show: Annotated, origin: Origin, labels: list[str]) -> dict[str, Enrolment]:
        model = load_model(self.model_location)
        reader = reader_of(origin) if model.network or not show.features else None
        if show.features:
            features, lines = read_features(show.features), None
        elif reader:
            features, lines = _features(reader.blocks(), model)
        else:
            raise UserError("the audio is no longer there, and the archive has no features to use")
        found = {
            label: speech
            for label in labels
            if (
                speech := speech_within(
                    features, _alone(show.turns, label, len(features)), model, lines
                )
            )
        }
        if reader:
            return dict(
                zip(found, with_embeddings(list(found.values()), reader, model), strict=True)
            )
        return found


def _alone(turns: list[Turn], label: str, frames: int) -> np.ndarray:
    """(spans, 2) in frames: where `label` speaks and nobody else does."""
    alone = np.zeros(frames, bool)
    for start, end, speaker in sorted(turns, key=lambda turn: turn.speaker != label):
        alone[round(start * FRAME_RATE) : round(end * FRAME_RATE)] = speaker == label
    return regions(alone)
