"""Enrolment from annotated shows: each speaker's turns, less those parts where others speak too."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkarchive.archive.archive import Archive
from spkarchive.archive.catalog import reading_in
from spkarchive.archive.clips import Origin
from spkarchive.archive.identity import identify, key_of
from spkarchive.archive.model_store import load_model
from spkarchive.archive.shows import read_features
from spkarchive.compute.watchdog import watched
from spkarchive.diarization.enrolment import Enrolment, speech_within
from spkarchive.errors import UserError
from spkarchive.features.blocks import regions
from spkarchive.features.frames import FRAME_RATE
from spkarchive.features.mlsf import extract_with_cepstra
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.discovery import find_audio
from spkarchive.formats.tables import read_names
from spkarchive.settings.jobs.enroll import EnrollJob
from spkarchive.settings.people import name_key
from spkarchive.turns import Turn
from spkarchive.workflows.decoding import Failure, isolated
from spkarchive.workflows.recognising.recordings import Clip, reader_of, with_embeddings
from spkarchive.workflows.recognising.typed import ShowFinder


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


def annotated_shows(reference: str, job: EnrollJob, archive: Archive) -> Iterator[Annotated]:
    """A show is sought in the archive, then in the job's audio or else beside the reference."""
    annotations = read_hypotheses(reference)
    targets = job.targets and {name_key(name): name for name in read_names(job.targets)}
    finder = ShowFinder(archive)
    held = {show_id: finder.get(show_id) for show_id in annotations}
    beside = reference if Path(reference).is_dir() else str(Path(reference).parent)
    found = [] if all(held.values()) else find_audio(job.audio or [beside])
    files = {file.suggested_id: file.location for file in found}
    for show_id, annotation in annotations.items():
        labels = sorted({turn.speaker for turn in annotation.turns})
        names = {label: targets.get(name_key(label), "") if targets else label for label in labels}
        known = annotation.turns, {label: name for label, name in names.items() if name}
        if not known[1]:
            continue
        if show := held[show_id]:
            origin = Origin(show.location, show.fingerprint, *reading_in(show.choices))
            yield Annotated(show.location, show.id, archive.features_location(show), origin, *known)
        elif show_id in files:
            origin = Origin(files[show_id], "", job.channel, job.audio_track)
            yield Annotated(files[show_id], show_id, None, origin, *known)
        else:
            yield Annotated(show_id, show_id, None, None, *known)


@dataclass(frozen=True)
class Excerpter:
    model_location: str
    known: Container[str]
    """The digests of what is enrolled."""

    def __call__(self, show: Annotated) -> list[Clip] | Failure:
        return isolated(show.location, partial(self._excerpt, show))

    def _excerpt(self, show: Annotated) -> list[Clip]:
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
            features, lines = extract_with_cepstra(watched(reader.blocks()))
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
    alone = np.zeros(frames, bool)
    for start, end, speaker in sorted(turns, key=lambda turn: turn.speaker != label):
        alone[round(start * FRAME_RATE) : round(end * FRAME_RATE)] = speaker == label
    return regions(alone)
