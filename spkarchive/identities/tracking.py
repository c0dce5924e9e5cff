"""Scores what is new: new shows against all names, and the other shows against changed names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import Labels, spread
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import features_name
from spkarchive.archive.shows import read_features
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import Pool
from spkarchive.core.diarization.enrolment import LEAST_SECONDS
from spkarchive.core.diarization.units import units_of
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Model
from spkarchive.core.options import TrackingOptions
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers, confidence
from spkarchive.core.recognition.search import Hits, scores_of, search
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turns
from spkarchive.identities.names import enrolment_sources
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, key_of
from spkarchive.storage.models import load_model
from spkarchive.wording import counted


class Found(NamedTuple):
    """As in `Matches`, with shows by their place in the ledger."""

    spans: np.ndarray
    confidences: np.ndarray


def backend_of(model: Model, options: TrackingOptions) -> Backend:
    backend = Backend(model, "tracking", options.method, options.scoring)
    if options.threshold is not None:
        backend.decision = backend.decision.model_copy(update={"threshold": options.threshold})
    return backend


def track(
    archive: ArchiveWriter,
    ledger: Ledger,
    edits: Sequence[Edit],
    speakers: StoredSpeakers,
    options: TrackingOptions | None,
    pool: Pool,
    progress: Progress,
) -> None:
    try:
        old = Matches.read(archive.root, voiceprints=True)
        mend = False
    except DamagedStore:
        old, mend = Matches(), True
    options = options or TrackingOptions(**old.options)
    labels = Labels(archive, ledger, old, edits)
    names, name_keys, voiceprints = _names(labels, options, progress)
    show_keys, usable = _show_keys(labels, speakers, options, progress)
    before = dict(zip(old.show.tolist(), old.show_key.tolist(), strict=True))
    tracked = [before.get(show, "") for show in ledger.show.tolist()]
    new_shows = usable & (np.array(tracked, str) != np.array(show_keys, str))
    known = set(zip(old.name.tolist(), old.name_key.tolist(), strict=True))
    new_names = np.array([pair not in known for pair in zip(names, name_keys, strict=True)], bool)
    settings = options.model_dump(exclude_defaults=True)
    unchanged = (names, settings) == (old.name.tolist(), old.options) and not new_names.any()
    if unchanged and not (mend or (names and new_shows.any())):
        return

    parts = [_still_valid(labels, new_shows, usable, new_names)]
    learnt = np.array([v.seconds() >= LEAST_SECONDS for v in voiceprints], bool)
    for shows, sought in ((new_shows, learnt), (usable & ~new_shows, learnt & new_names)):
        if shows.any() and sought.any():
            people = [voiceprints[name] for name in np.flatnonzero(sought)]
            if options.needs_features:
                found = _from_features(labels, shows, people, options, pool, progress)
            else:
                progress.stage("Tracking names")
                found = _from_statistics(labels, speakers, shows, people, options)
            found.spans[:, 3] = np.flatnonzero(sought)[found.spans[:, 3]]
            parts.append(found)
    spans, confidences = map(np.concatenate, zip(*parts, strict=True))
    archive.commit()  # Which also makes sure that the lease still holds.
    Matches(
        show=ledger.show,
        show_key=np.where(usable, show_keys, tracked),
        name=np.array(names, str),
        name_key=np.array(name_keys, str),
        found=spans,
        confidence=confidences,
        options=settings,
        voiceprints=voiceprints,
    ).write(archive.root, load_model(archive.model_location).ubms[COMMON].means.shape)


def _names(
    labels: Labels, options: TrackingOptions, progress: Progress
) -> tuple[list[str], list[str], list[Voiceprint]]:
    """Each name with its key and voiceprint. Frames are not kept, so they are made each time."""
    archive, old, keep_frames = labels.archive, labels.matches, options.scoring == "frames"
    kept = {} if keep_frames else dict(zip(old.name_key.tolist(), old.voiceprints, strict=True))
    taught = enrolment_sources(labels)
    keys = [sources.key(archive) for sources in taught]
    for key, sources in zip(keys, taught, strict=True):
        if key not in kept:
            sources.embed_again(archive, progress.note)
            kept[key] = sources.voiceprint(archive, progress.note, keep_frames)
    return labels.people.names, keys, [kept[key] for key in keys]


def _show_keys(
    labels: Labels, speakers: StoredSpeakers, options: TrackingOptions, progress: Progress
) -> tuple[list[str], np.ndarray]:
    """What each show's matches would be made from, and whether the show can be tracked so."""
    ledger, archive = labels.ledger, labels.archive
    settings = key_of(archive.manifest.recipe.model_key, options.model_dump())
    usable = np.zeros(len(ledger.show), bool)
    if options.needs_features:
        usable[[place for place, show in labels.shows.items() if show.features_bytes]] = True
        if without := len(labels.shows) - int(usable.sum()):
            progress.note(
                f"{counted(without, 'show')} without features cannot be tracked with these "
                "settings: `spkarchive track` alone goes back to stored statistics"
            )
    else:
        usable[ledger.speaker_show[speakers.stored]] = True
    return [f"{summary} {settings}" for summary in ledger.summary.tolist()], usable


def _still_valid(
    labels: Labels, new_shows: np.ndarray, usable: np.ndarray, new_names: np.ndarray
) -> Found:
    """A show that cannot be tracked again keeps the matches that it had."""
    spans, confidences = labels.placed_matches()
    show, name = spans[:, 0], spans[:, 3]
    kept = ~usable[show] | ~(new_shows[show] | new_names[name])
    return Found(spans[kept], confidences[kept])


def _from_statistics(
    labels: Labels,
    speakers: StoredSpeakers,
    shows: np.ndarray,
    people: Sequence[Voiceprint],
    options: TrackingOptions,
) -> Found:
    """In the shows for which `shows` is true."""
    ledger, model = labels.ledger, load_model(labels.archive.model_location)
    rows = np.flatnonzero(speakers.stored & shows[ledger.speaker_show])
    backend = backend_of(model, options)
    hits = search(people, speakers.speakers, rows, model, backend)
    return _spans(hits, backend, ledger.turn_speaker, ledger.turn_show, ledger.turn_frames)


def _spans(
    hits: Hits, backend: Backend, speakers: np.ndarray, shows: np.ndarray, frames: np.ndarray
) -> Found:
    """The turns of the speakers that were hit. The other arrays have a row per turn."""
    order = np.argsort(speakers, kind="stable")
    ordered = speakers[order]
    ranges = (np.searchsorted(ordered, hits.speakers, side) for side in ("left", "right"))
    places, owners = spread(*ranges)
    turns = order[places]
    return Found(
        np.c_[shows[turns], frames[turns], hits.people[owners]],
        confidence(hits.scores[owners], backend.decision),
    )


def _from_features(
    labels: Labels,
    shows: np.ndarray,
    people: Sequence[Voiceprint],
    options: TrackingOptions,
    pool: Pool,
    progress: Progress,
) -> Found:
    archive = labels.archive
    places = np.flatnonzero(shows).tolist()
    progress.stage("Tracking names", len(places))
    tasks = (
        (place, archive.locate(features_name(labels.shows[place])), labels.ledger.turns_of(place))
        for place in places
    )
    parts = []
    for found in pool.map(_ShowTracker(archive.model_location, people, options), tasks, True):
        parts.append(found)
        progress.advance()
    return Found(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class _ShowTracker:
    """Goes to each worker once, which then trains the names' models once."""

    model_location: str
    people: Sequence[Voiceprint]
    options: TrackingOptions

    @cached_property
    def _prepared(self) -> tuple[Backend, PreparedSpeakers]:
        backend = backend_of(load_model(self.model_location), self.options)
        return backend, backend.prepare(self.people)

    def __call__(self, task: tuple[int, str, Turns]) -> Found:
        place, location, turns = task
        (backend, people), options = self._prepared, self.options
        model, keep_frames = load_model(self.model_location), options.scoring == "frames"
        turns, voiceprints = units_of(
            read_features(location), turns, model, options.unit, keep_frames
        )
        hits = Hits.passing(scores_of(voiceprints, people, backend), backend.decision.threshold)
        return _spans(hits, backend, turns.speaker, np.full(len(turns), place), turns.spans)
