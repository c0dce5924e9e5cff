"""Scores what is new: new shows against all names, and the other shows against changed names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import Labels
from spkarchive.archive.lanes import spread
from spkarchive.archive.ledger import UNLINKED, Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import features_name
from spkarchive.archive.shows import read_features
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import InProcessPool, Pool
from spkarchive.core.diarization.units import units_of
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Model
from spkarchive.core.options import TrackingOptions
from spkarchive.core.recognition.backend import Backend, PreparedSpeakers
from spkarchive.core.recognition.confidence import confidences
from spkarchive.core.recognition.search import Hits, cohort_state, search, unnormalised_hits
from spkarchive.core.recognition.speakers import Map
from spkarchive.core.recognition.voiceprint import Voiceprint, min_seconds
from spkarchive.core.turns import Turns
from spkarchive.identities.names import enrolment_sources
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, key_of
from spkarchive.storage.models import load_model
from spkarchive.wording import counted

MIN_CLUSTER_TASKS = 4
"""Fewer tasks are done before a worker has read the model and the sign hashes."""


class Found(NamedTuple):
    """As in `Matches`, with shows by their index in the ledger."""

    spans: np.ndarray
    log_odds: np.ndarray
    purity: np.ndarray


def backend_of(model: Model, options: TrackingOptions) -> Backend:
    backend = Backend(model, "tracking", options.method, options.scoring)
    return backend if options.threshold is None else backend.at_threshold(options.threshold)


def task_map(pool: Pool, progress: Progress, title: str) -> Map:
    """Runs tasks in order, on the pool's workers if there are enough tasks."""

    def run(function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        progress.stage(title, len(tasks))
        workers = pool if len(tasks) >= MIN_CLUSTER_TASKS else InProcessPool()
        for result in workers.map(function, tasks, ordered=True):
            yield result
            progress.advance()

    return run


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
        damaged = False
    except DamagedStore:
        old, damaged = Matches(), True
    options = options or TrackingOptions(**old.options)
    labels = Labels(archive, ledger, old, edits)
    names, name_keys, voiceprints = _names(labels, options, progress)
    model = load_model(archive.model_location)
    show_keys, usable = _show_keys(labels, speakers, options, progress)
    before = dict(zip(old.show.tolist(), old.show_key.tolist(), strict=True))
    tracked = [before.get(show, "") for show in ledger.show.tolist()]
    new_shows = usable & (np.array(tracked, str) != np.array(show_keys, str))
    known = set(zip(old.name.tolist(), old.name_key.tolist(), strict=True))
    new_names = np.array([pair not in known for pair in zip(names, name_keys, strict=True)], bool)
    settings = options.model_dump(exclude_defaults=True)
    unchanged = (names, settings) == (old.name.tolist(), old.options) and not new_names.any()
    if unchanged and not (damaged or (names and new_shows.any())):
        return

    parts = [_still_valid(labels, new_shows, usable, new_names)]
    enough = np.array([v.seconds() >= min_seconds(model).to_enrol for v in voiceprints], bool)
    for shows, sought in ((new_shows, enough), (usable & ~new_shows, enough & new_names)):
        if shows.any() and sought.any():
            people = [voiceprints[name] for name in np.flatnonzero(sought)]
            if options.needs_features:
                found = _from_features(labels, shows, people, options, pool, progress)
            else:
                rows = np.flatnonzero(shows[ledger.speaker_show])
                map_ = task_map(pool, progress, "Tracking names")
                hits = search(
                    people, speakers.speakers, rows, backend_of(model, options), map_=map_
                )
                found = _turns_of(hits, ledger)
            found.spans[:, 3] = np.flatnonzero(sought)[found.spans[:, 3]]
            parts.append(found)
    spans, odds, purity = map(np.concatenate, zip(*parts, strict=True))
    archive.commit()  # Which also makes sure that the lease still holds.
    Matches(
        show=ledger.show,
        show_key=np.where(usable, show_keys, tracked),
        name=np.array(names, str),
        name_key=np.array(name_keys, str),
        found=spans,
        confidence=_confidences(spans, odds, len(names)) * purity,
        log_odds=odds,
        purity=purity,
        options=settings,
        voiceprints=voiceprints,
    ).write(archive.root, model.ubms[COMMON].means.shape)


def with_exact_matches(
    labels: Labels, name: int, progress: Progress, pool: Pool | None = None
) -> Labels:
    """With the matches that scoring every speaker adds to one name's. Nothing is stored.

    Tracking leaves out speakers whose sign hashes are far from the name's, which `forget` may not.
    """
    archive, matches = labels.archive, Matches.read(labels.archive.root, voiceprints=True)
    options, model = TrackingOptions(**matches.options), load_model(archive.model_location)
    if options.needs_features:  # These score every unit.
        return labels
    sources = enrolment_sources(labels)[name]
    stored = dict(zip(matches.name_key.tolist(), matches.voiceprints, strict=True))
    person = stored.get(sources.key(archive)) or sources.voiceprint(archive, progress.note)
    if person.seconds() < min_seconds(model).to_enrol:
        return labels
    speakers = StoredSpeakers(labels, progress.note).speakers
    map_ = task_map(pool or InProcessPool(), progress, "Searching every speaker")
    rows = np.arange(len(speakers.voices))
    hits = search([person], speakers, rows, backend_of(model, options), exact=True, map_=map_)
    found = _turns_of(hits._replace(people=hits.people + name), labels.ledger)
    spans, odds, purity = map(np.concatenate, zip(_placed(labels), found, strict=True))
    once = np.unique(spans, axis=0, return_index=True)[1]
    spans, odds, names = spans[once], odds[once], np.array(labels.people.names, str)
    sure = _confidences(spans, odds, len(names)) * purity[once]
    complete = Matches(labels.ledger.show, name=names, found=spans, confidence=sure, log_odds=odds)
    return Labels(archive, labels.ledger, complete, labels.edits)


def _confidences(spans: np.ndarray, odds: np.ndarray, names: int) -> np.ndarray:
    """The names that were found in the same turn are rivals."""
    order = np.lexsort(spans[:, 2::-1].T)
    turns = np.zeros(len(spans), int)
    turns[order[1:]] = np.diff(spans[order, :3], axis=0).any(axis=1).cumsum()
    return confidences(odds, turns, names)


def _names(
    labels: Labels, options: TrackingOptions, progress: Progress
) -> tuple[list[str], list[str], list[Voiceprint]]:
    """Each name with its key and voiceprint. Frames are not kept, so they are made each time."""
    archive, old, keep_frames = labels.archive, labels.matches, options.scoring == "frames"
    kept = {} if keep_frames else dict(zip(old.name_key.tolist(), old.voiceprints, strict=True))
    by_name = enrolment_sources(labels)
    keys = [sources.key(archive) for sources in by_name]
    for index, sources in enumerate(by_name):
        if keys[index] not in kept:
            sources.embed_again(archive, progress.note)
            damage: list[str] = []
            voiceprint = sources.voiceprint(archive, damage.append, keep_frames)
            for message in damage:
                progress.note(message)
            if damage:  # Under another key, so that it is made again once the stores are mended.
                keys[index] = key_of(keys[index], damage)
            kept[keys[index]] = voiceprint
    return labels.people.names, keys, [kept[key] for key in keys]


def _show_keys(
    labels: Labels, speakers: StoredSpeakers, options: TrackingOptions, progress: Progress
) -> tuple[list[str], np.ndarray]:
    """What each show's matches would be made from, and whether the show can be tracked so."""
    ledger, archive = labels.ledger, labels.archive
    cohort = [] if options.needs_features else cohort_state(speakers.speakers)
    settings = key_of(archive.manifest.recipe.model_key, options.model_dump(), cohort)
    usable = np.zeros(len(ledger.show), bool)
    if options.needs_features:
        usable[[index for index, show in labels.shows.items() if show.features_bytes]] = True
        if without := len(labels.shows) - int(usable.sum()):
            progress.note(
                f"{counted(without, 'show')} without features cannot be tracked with these "
                "settings: `spkarchive track --reset` goes back to stored statistics"
            )
    else:
        usable[ledger.speaker_show[speakers.stored]] = True
    unlinked = np.bincount(ledger.speaker_show[ledger.voice == UNLINKED], minlength=len(usable))
    states = zip(ledger.summary.tolist(), unlinked.tolist(), strict=True)
    return [f"{summary} {waiting} {settings}" for summary, waiting in states], usable


def _still_valid(
    labels: Labels, new_shows: np.ndarray, usable: np.ndarray, new_names: np.ndarray
) -> Found:
    """A show that cannot be tracked again keeps the matches that it had."""
    placed = _placed(labels)
    show, name = placed.spans[:, 0], placed.spans[:, 3]
    kept = ~usable[show] | ~(new_shows[show] | new_names[name])
    return Found(*(column[kept] for column in placed))


def _placed(labels: Labels) -> Found:
    """The stored matches whose show and name still exist."""
    matches = labels.matches
    odds = logit(matches.confidence) if matches.log_odds is None else matches.log_odds
    purity = np.ones(len(odds)) if matches.purity is None else matches.purity
    numbered = replace(matches, confidence=np.arange(len(odds)))
    spans, rows = Labels(labels.archive, labels.ledger, numbered, labels.edits).placed_matches()
    return Found(spans, odds[rows], purity[rows])


def _turns_of(hits: Hits, ledger: Ledger) -> Found:
    return _spans(hits, ledger.turn_speaker, ledger.turn_show, ledger.turn_frames)


def _spans(hits: Hits, speakers: np.ndarray, shows: np.ndarray, frames: np.ndarray) -> Found:
    """The turns of the speakers that were hit. The other arrays have a row per turn."""
    order = np.argsort(speakers, kind="stable")
    ordered = speakers[order]
    ranges = (np.searchsorted(ordered, hits.speakers, side) for side in ("left", "right"))
    positions, owners = spread(*ranges)
    turns = order[positions]
    return Found(
        np.c_[shows[turns], frames[turns], hits.people[owners]],
        hits.log_odds[owners],
        hits.purities[owners],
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
    show_indices = np.flatnonzero(shows).tolist()
    progress.stage("Tracking names", len(show_indices))
    tasks = (
        (index, archive.locate(features_name(labels.shows[index])), labels.ledger.turns_of(index))
        for index in show_indices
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
        index, location, turns = task
        (backend, people), options = self._prepared, self.options
        model, keep_frames = load_model(self.model_location), options.scoring == "frames"
        turns, voiceprints = units_of(
            read_features(location), turns, model, options.unit, keep_frames
        )
        hits = unnormalised_hits(voiceprints, people, backend)
        return _spans(hits, turns.speaker, np.full(len(turns), index), turns.spans)
