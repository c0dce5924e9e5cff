"""Who spoke when, by every system: the paper's Table 2 and Figure 1, and linking."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from spkarchive.core.diarization.given import GivenTurns
from spkarchive.core.metrics.changes import ChangeErrors, change_errors
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.model import Model
from spkarchive.core.options import System
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.turns import Turn, in_frames, labelled_turns
from spkarchive.evaluation.figures import DerFigures, DiarizationResult, WeightPoint
from spkarchive.evaluation.options import SystemOptions
from spkarchive.evaluation.scoring import pair
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.progress import Progress
from spkarchive.tuning.clustering import WRONG, ClusteringSweep, error_columns
from spkarchive.tuning.linking import diarized, linking_errors
from spkarchive.tuning.selection import SVM_WEIGHTS, choose, interval, loss, nearest, weighted
from spkarchive.tuning.shows import AnnotatedShow, RunContext
from spkarchive.tuning.tuner import Tuner

Hypotheses = list[list[Turn]]
"""One system's turns, show by show."""


def diarize_all(
    shows: list[AnnotatedShow],
    systems_options: Mapping[str, SystemOptions],
    model: Model,
    context: RunContext,
) -> dict[str, Hypotheses]:
    tasks = [
        (show, system_options) for system_options in systems_options.values() for show in shows
    ]
    found = iter(context.each("Diarizing", partial(_diarize, model), tasks))
    return {name: [next(found) for _ in shows] for name in systems_options}


def others_turns(source: str, shows: list[AnnotatedShow], progress: Progress) -> Hypotheses:
    """The source may hold other shows as well."""
    read, references = read_hypotheses(source), {show.id: show.reference for show in shows}
    wanted = {show: read[show] for show in read.keys() & references.keys()}
    pairs, _ = pair(references, wanted or read, source, progress)
    return [pairs[show.id][1].turns for show in shows]


def scored(
    shows: list[AnnotatedShow], found: Hypotheses, collar: float, seed: int
) -> DiarizationResult:
    pairs = [(show.reference, turns) for show, turns in zip(shows, found, strict=True)]
    errors = [cross_show_errors([one], collar)[0] for one in pairs]
    return _result(shows, errors, [change_errors(*one) for one in pairs], seed)


def linked(
    shows: list[AnnotatedShow], model: Model, context: RunContext, seed: int
) -> DiarizationResult:
    found = diarized(shows, model, context)
    errors = linking_errors(found, model, Backend(model, "linking"), context.collar)
    return _result(shows, errors, [change_errors(s.reference, s.turns) for s in found], seed)


def by_weight(tuner: Tuner, evaluation: list[AnnotatedShow], fusion: System) -> list[WeightPoint]:
    """At each weight, the threshold is chosen on the development shows."""
    decisions = weighted(tuner.model.tuning.clustering[str(fusion)], SVM_WEIGHTS)
    sweeps = tuner.clustering_sweep, ClusteringSweep(evaluation, tuner.model, tuner.context)
    points = []
    for decision, *errors in zip(
        decisions, *(s(fusion.scoring, decisions) for s in sweeps), strict=True
    ):
        threshold = choose([decision], errors[0][None]).decision.threshold
        dev, held_out = (float(loss(e[:, nearest(threshold)].sum(axis=0), WRONG)) for e in errors)
        points.append(
            WeightPoint(
                svm_weight=decision.svm_weight, threshold=threshold, dev_der=dev, eval_der=held_out
            )
        )
    return points


def _result(
    shows: list[AnnotatedShow],
    errors: list[DiarizationErrors],
    changes: list[ChangeErrors],
    seed: int,
) -> DiarizationResult:
    columns = np.array([error_columns(own) for own in errors])
    return DiarizationResult(
        **dict(DerFigures.of(sum(errors, DiarizationErrors()), sum(changes, ChangeErrors()))),
        der_interval=interval(columns, lambda sums: float(loss(sums, WRONG)), seed),
        shows=dict(zip((s.id for s in shows), map(DerFigures.of, errors, changes), strict=True)),
    )


def _diarize(model: Model, task: tuple[AnnotatedShow, SystemOptions]) -> list[Turn]:
    show, system_options = task
    given = GivenTurns(in_frames(show.reference.turns), False) if system_options.segments else None
    return labelled_turns(show.diarize(model, system_options, given)[1].turns, show.seconds)
