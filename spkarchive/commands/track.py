"""`track`: from stored statistics or features, never from audio."""

from typing import Literal

import numpy as np

from spkarchive.archive.labels import Labels
from spkarchive.archive.matches import Matches
from spkarchive.compute.preflight import Needs
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool_if
from spkarchive.core.options import TrackingOptions
from spkarchive.errors import UserError
from spkarchive.identities.queries import aired_seconds
from spkarchive.identities.tracking import backend_of
from spkarchive.identities.update import update_identities, writer_of
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, Report
from spkarchive.settings import Job
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.models import load_model
from spkarchive.wording import counted, duration, table

SECONDS_FOR_A_CLUSTER = 1800
"""Less audio than this is tracked from its features before a cluster has started."""
SPEAKERS_FOR_A_CLUSTER = 20_000
"""Likewise, for tracking all shows again from their statistics."""


class TrackJob(Job, TrackingOptions, ClusterOptions):
    """Suggest a name for each speaker who passes for one. Later runs keep to these settings."""

    command: Literal["track"] = "track"
    archive: Location
    """The archive."""
    reset: bool = False
    """Go back to the defaults for the settings that are not given."""


class Tracked(Entry):
    name: str
    shows: int
    suggested_seconds: float
    confirmed_seconds: float


class TrackReport(Report):
    """How much speech bears each name."""

    method: str
    scoring: str
    unit: str
    threshold: float
    shows: int
    speech_seconds: float
    names: list[Tracked]
    """The one who speaks most first."""

    def render(self) -> str:
        if not self.names:
            return "The archive has no names to track: `spkarchive enroll` adds one."
        rows = (
            (n.name, f"{n.shows:,}", duration(n.suggested_seconds), duration(n.confirmed_seconds))
            for n in self.names
        )
        named = sum(name.suggested_seconds + name.confirmed_seconds for name in self.names)
        return (
            f"{table(('name', '>shows', '>suggested', '>confirmed'), rows)}\n\n"
            f"{duration(named)} of {duration(self.speech_seconds)} of speech in "
            f"{counted(self.shows, 'show')} bear a name ({self.method} on the {self.scoring} of "
            f"{self.unit}, threshold {self.threshold:.3g})."
        )


def _stored_options(root: str) -> TrackingOptions:
    try:
        return TrackingOptions(**Matches.read(root).options)
    except DamagedStore:  # Tracking makes the store again.
        return TrackingOptions()


def _options(job: TrackJob, stored: TrackingOptions) -> TrackingOptions:
    """What is not given stays, except that a threshold suits only the score it was set for."""
    given = job.model_dump(include=set(TrackingOptions.model_fields), exclude_unset=True)
    given = {name: value for name, value in given.items() if value is not None}
    kept = {} if job.reset else stored.model_dump()
    if any(kept.get(name) != value for name, value in given.items()):
        kept.pop("threshold", None)
    return TrackingOptions(**kept | given)


def run(job: TrackJob, progress: Progress = SILENT) -> TrackReport:
    with writer_of(job.archive, progress) as archive:
        options = _options(job, stored := _stored_options(archive.root))
        featured = [show.seconds for show in archive.shows.values() if show.features_bytes]
        if options.needs_features and archive.shows and not featured:
            raise UserError(f"{job.archive} keeps no features, which --unit and --scoring read")
        heavy = options != stored and (
            sum(featured) >= SECONDS_FOR_A_CLUSTER
            if options.needs_features
            else sum(show.speakers for show in archive.shows.values()) >= SPEAKERS_FOR_A_CLUSTER
        )
        needs = Needs(reads=[(archive.model_location,)], writes=[archive.root])
        with open_pool_if(heavy, job, len(archive.shows), needs, progress) as pool:
            update_identities(archive, pool, progress, options)
    labels = Labels.open(job.archive)
    turns, names = labels.turns, []
    aired = aired_seconds(labels, turns)
    for index, name in enumerate(labels.people.names):
        own = turns[rows := np.flatnonzero(turns.name == index)]
        names.append(
            Tracked(
                name=name,
                shows=len(np.unique(own.show)),
                suggested_seconds=round(aired[rows][~own.confirmed].sum(), 2),
                confirmed_seconds=round(aired[rows][own.confirmed].sum(), 2),
            )
        )
    backend = backend_of(load_model(archive.model_location), options)
    return TrackReport(
        method=backend.method,
        scoring=options.scoring,
        unit=options.unit,
        threshold=backend.decision.threshold,
        shows=len(labels.shows),
        speech_seconds=round(aired.sum(), 2),
        names=sorted(names, key=lambda n: -n.suggested_seconds - n.confirmed_seconds),
    )
