"""`track`: from stored statistics or features, never from audio."""

import numpy as np

from spkarchive.archive.labels import Labels
from spkarchive.archive.model_store import load_model
from spkarchive.compute.pool import open_pool_if
from spkarchive.compute.preflight import Needs
from spkarchive.errors import UserError
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.track import Tracked, TrackReport
from spkarchive.settings.jobs.track import TrackJob
from spkarchive.settings.tracking import TrackingOptions
from spkarchive.workflows.recognising.steps import recognise, writer_of
from spkarchive.workflows.recognising.tracking import judge_of

SECONDS_FOR_A_CLUSTER = 1800
"""Less audio than this is tracked from its features before a cluster has started."""


def run(job: TrackJob, progress: Progress = SILENT) -> TrackReport:
    options = TrackingOptions(**job.model_dump(include=set(TrackingOptions.model_fields)))
    with writer_of(job.archive, progress) as archive:
        featured = [show.seconds for show in archive.shows.values() if show.features_bytes]
        if options.needs_features and archive.shows and not featured:
            raise UserError(f"{job.archive} keeps no features, which --unit and --scoring read")
        heavy = options.needs_features and sum(featured) >= SECONDS_FOR_A_CLUSTER
        needs = Needs(reads=[(archive.model_location,)], writes=[archive.root])
        with open_pool_if(heavy, job, len(archive.shows), needs, progress) as pool:
            recognise(archive, pool, progress, options)
    labels = Labels.open(job.archive)
    turns, names = labels.turns, []
    for place, name in enumerate(labels.people.names):
        own = turns[np.flatnonzero(turns.name == place)]
        names.append(
            Tracked(
                name=name,
                shows=len(np.unique(own.show)),
                suggested_seconds=round(own.seconds[~own.confirmed].sum(), 2),
                confirmed_seconds=round(own.seconds[own.confirmed].sum(), 2),
            )
        )
    judge = judge_of(load_model(archive.model_location), options)
    return TrackReport(
        method=judge.method,
        scoring=options.scoring,
        unit=options.unit,
        threshold=judge.decision.threshold,
        shows=len(labels.shows),
        speech_seconds=round(turns.seconds.sum(), 2),
        names=sorted(names, key=lambda n: -n.suggested_seconds - n.confirmed_seconds),
    )
