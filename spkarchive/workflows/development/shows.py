"""Annotated shows whose audio is decoded once, for any number of sweeps."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.archive import ZIPPED, Archive, is_archive
from spkarchive.archive.catalog import reading_in
from spkarchive.archive.damage import DamagedStore
from spkarchive.archive.identity import identify, key_of
from spkarchive.archive.shows import FEATURES, read_features, read_heard, write_features
from spkarchive.archive.store import Store
from spkarchive.compute.pool import Crash
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.diarization.ear import Heard
from spkarchive.diarization.result import Diarization
from spkarchive.errors import UserError
from spkarchive.features.frames import FRAME_RATE, FRONT_END
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.discovery import find_audio
from spkarchive.metrics.annotation import Annotation
from spkarchive.models.bundle import Model
from spkarchive.progress import Progress
from spkarchive.reports.wording import some
from spkarchive.settings.development import AnnotatedShows
from spkarchive.settings.diarizer import DiarizerOptions
from spkarchive.workflows.decoding import Decoded, Failure, decode, isolated
from spkarchive.workflows.development.bench import Bench
from spkarchive.workflows.diarizing import diarize_audio
from spkarchive.workflows.matching import match_references, no_match
from spkarchive.workflows.segments import Given


class Show(NamedTuple):
    id: str
    audio: str
    reference: Annotation
    channel: int | None = None
    track: int | None = None
    summary: str = ""
    """These three are an archive's, if the show is from one."""
    features: str = ""
    """Where they are stored; empty until the show is decoded."""
    fingerprint: str = ""
    seconds: float = 0
    losses: str = ""
    heard: Heard | None = None

    def __str__(self) -> str:
        return self.audio

    @property
    def labels(self) -> set[str]:
        return {turn.speaker for turn in self.reference.turns}

    def diarize(
        self, model: Model, options: DiarizerOptions, given: Given | None = None
    ) -> tuple[np.ndarray, Diarization]:
        """The features, and what `diarize` finds. Only the mlsf methods read the audio again."""
        stored = Decoded(
            read_features(self.features), self.seconds, self.losses, heard=self.heard_by(model)
        )
        try:
            _, found = diarize_audio(
                self.audio, model, options, self.channel, self.track, given, stored
            )
        except UserError as error:
            raise UserError(f"{self.audio}: {str(error).removeprefix(f'{self.audio}: ')}") from None
        return stored.features, found

    def heard_by(self, model: Model) -> Heard | None:
        return self.heard if model.network else None


def labels_in(shows: list[Show]) -> set[str]:
    return {label for show in shows for label in show.labels}


def find_shows(given: AnnotatedShows, progress: Progress) -> list[Show]:
    """The shows that have both audio and a reference, in order of id. Nothing is decoded."""
    source = given.reference or given.audio
    references = read_annotations(source, given.uem)
    candidates = dict(_candidates(given.audio))
    matched = match_references({key: show.id for key, show in candidates.items()}, references)
    lacking = [show.id for key, show in candidates.items() if key not in matched]
    if not matched:
        raise UserError(no_match(source, references, "the audio", lacking))
    shows = {
        show_id: candidates[key]._replace(id=show_id, reference=references[show_id])
        for key, show_id in matched.items()
    }
    if not any(show.reference.turns for show in shows.values()):
        raise UserError(f"{source}: nobody speaks in these references")
    for left_out, cause in (
        (lacking, f"not in {source}"),
        (references.keys() - shows.keys(), f"no audio in {given.audio}"),
    ):
        if left_out:
            progress.warn(f"{cause}, so left out: {some(left_out)}")
    return [shows[show_id] for show_id in sorted(shows)]


def needs_of(shows: list[Show], work: str) -> Needs:
    return Needs([some_of([show.features or show.audio for show in shows])], [work])


def decoded(shows: list[Show], model: Model, bench: Bench) -> list[Show]:
    """With their features stored, and heard by the model's network.

    What an archive or an earlier run holds is not made again.
    """
    bench.progress.stage("Decoding", len(shows))
    ready = []
    task = partial(_decoded, bench.scratch, model)
    for show, outcome in bench.pool.attempt(task, shows, ordered=True):
        if isinstance(outcome, Failure | Crash):
            raise UserError(f"{show.audio}: {outcome.cause}; repair it, or take it out of the set")
        if outcome.losses:
            bench.progress.warn(f"{show.audio} was read in part: {outcome.losses}")
        ready.append(outcome)
        bench.progress.advance(1, outcome.seconds)
    return ready


def _candidates(location: str) -> Iterator[tuple[str, Show]]:
    """Each under its path or, since a path may have held several of an archive's, its id."""
    if not is_archive(location):
        for file in find_audio([location]):
            yield file.location, Show(file.suggested_id, file.location, Annotation())
        return
    archive = Archive(location)
    for show in archive.shows.values():
        channel, track = reading_in(show.choices)
        yield (
            show.id,
            Show(
                id=show.id,
                audio=show.location,
                reference=Annotation(),
                channel=channel,
                track=track,
                features=archive.features_location(show) or "",
                summary=archive.summary_location(show),
                fingerprint=show.fingerprint,
                seconds=show.seconds,
                losses=show.losses,
            ),
        )


def _decoded(scratch: str, model: Model, show: Show) -> Show | Failure:
    return isolated(show.audio, partial(_decode, scratch, model, show))


def _decode(scratch: str, model: Model, show: Show) -> Show:
    if model.network and show.summary:
        show = show._replace(heard=read_heard(show.summary, model.network.key))
    unheard = model.network and not show.heard
    if show.features and not unheard:
        return show
    fingerprint = identify(show.audio).fingerprint
    if show.fingerprint not in ("", fingerprint):
        raise UserError(f"it is no longer the audio of the archive's show {show.id}")
    stem = f"{scratch}/{fingerprint}-{key_of(FRONT_END, show.channel, show.track)}"
    show = show._replace(features=stem + ZIPPED, fingerprint=fingerprint)
    if unheard:
        read, found = diarize_audio(show.audio, model, DiarizerOptions(), show.channel, show.track)
        show = show._replace(heard=found.heard)
    else:
        with suppress(DamagedStore), Store(show.features, FEATURES) as store:
            store.verify()
            return show._replace(seconds=store["features"].shape[0] / FRAME_RATE)
        read = decode(show.audio, show.channel, show.track)
    if read.losses:  # A later run must decode it again, and so tell of the losses again.
        show = show._replace(features=f"{stem}-partial{ZIPPED}")
    write_features(show.features, read.features)
    return show._replace(seconds=len(read.features) / FRAME_RATE, losses=read.losses)
