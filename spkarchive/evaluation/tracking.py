"""Tracking: the paper's Table 3 and Figure 3, and how often a non-target gets a name."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from spkarchive.core.metrics.tracking import (
    Trials,
    det_curve,
    tracking_scores,
    tracking_trials,
)
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import System, Unit
from spkarchive.core.people import UNNAMED
from spkarchive.core.recognition.backend import Backend
from spkarchive.evaluation.comparison import f_terms, interval
from spkarchive.evaluation.corpus import Sets
from spkarchive.evaluation.figures import (
    Calibration,
    Strangers,
    TrackingFigures,
    TrackingResult,
    TrackingRow,
)
from spkarchive.evaluation.options import DEV, CampaignOptions
from spkarchive.formats.nist import as_field
from spkarchive.formats.pairing import speller
from spkarchive.formats.spreadsheets import SpeakerRow
from spkarchive.tuning.selection import choose
from spkarchive.tuning.shows import AnnotatedShow, RunContext, labels_in
from spkarchive.tuning.targets import Names, enrollable
from spkarchive.tuning.tracking import Scored, Tracker, TrackingSweep, score_shows

SMALLER_UNITS: tuple[Unit, ...] = ("segments", "bic")


class TrackingSystem(NamedTuple):
    name: str
    system: System
    sets: list[str]


def track_all(
    sets: Sets,
    systems: list[TrackingSystem],
    smaller_units: bool,
    model: Model,
    job: CampaignOptions,
) -> list[TrackingRow]:
    """Each system on the speakers of its sets, alone and in the job's archives.

    With `smaller_units`, the first GMM system also names segments and BIC clusters.
    """
    plan = [(s, Tracker(model.tuning.tracking[str(s.system)], s.system.scoring)) for s in systems]
    if smaller_units and (gmm := [row for row in plan if row[0].system.method == "gmm"]):
        system, tracker = gmm[0]
        plan[:0] = [(system, _for_unit(tracker, unit, sets, model, job)) for unit in SMALLER_UNITS]
    results: list[dict[str, TrackingResult]] = [{} for _ in plan]
    for archive in job.archives_with({name for system in systems for name in system.sets}):
        rows = [row for row, (s, _) in enumerate(plan) if set(s.sets) & set(archive.sets)]
        names = reduce(or_, (sets.names(name, model) or {} for name in archive.sets))
        shows, rows_of = sets.joined(archive.sets, model)
        scored = score_shows(shows, names, [plan[row][1] for row in rows], model, sets.context)
        for row, found in zip(rows, scored, strict=True):
            system, tracker = plan[row]
            for name in (name for name in archive.sets if name in system.sets):
                own = rows_of[name]
                results[row][archive.label(name)] = _result(
                    shows[own], found[own], tracker.decision, job
                )
    return [
        TrackingRow(
            system=system.name,
            unit=unit,
            svm_weight=decision.svm_weight,
            threshold=decision.threshold,
            model_key=model.key,
            results=found,
        )
        for (system, (decision, _, unit)), found in zip(plan, results, strict=True)
    ]


def strangers(
    shows: list[AnnotatedShow],
    names: Names,
    crowd: Sequence[SpeakerRow],
    size: int,
    model: Model,
    context: RunContext,
    seed: int,
) -> list[Strangers]:
    """The share of speech that gets a name when only absent people are enrolled.

    First those of `names` who never speak in the shows, and then up to `size` with the `crowd`.
    """
    present = labels_in(shows)
    spell = speller([*present, *names])
    absent = {label: parts for label, parts in names.items() if spell(label) not in present}
    others = sorted({spell(as_field(row.speaker)) for row in crowd} - present - absent.keys())
    room = max(size - len(absent), 0)
    # Twice as many are tried, since some have too little speech.
    drawn = [others[i] for i in np.random.default_rng(seed).permutation(len(others))[: 2 * room]]
    found = enrollable([row for row in crowd if as_field(row.speaker) in drawn], model, context)
    more = [(label, found[label]) for label in drawn if label in found][:room]
    if not absent and not more:
        return []
    decision = Backend(model).decision
    [scored] = score_shows(shows, absent | dict(more), [Tracker(decision)], model, context)
    seconds = np.concatenate([show.seconds for show in scored])
    scores = np.concatenate([show.scores for show in scored])
    return [
        Strangers(
            names=count,
            named=seconds[scores[:, :count].max(axis=1) >= decision.threshold].sum()
            / max(seconds.sum(), 1e-9),
        )
        for count in sorted({len(absent), len(absent) + len(more)} - {0})
    ]


def _for_unit(
    tracker: Tracker, unit: Unit, sets: Sets, model: Model, job: CampaignOptions
) -> Tracker:
    """The tracker for a smaller unit, with a threshold chosen on dev if there are such shows."""
    decision, scoring, _ = tracker
    if names := sets.names(DEV, model):
        searches = [(names, sets.shows(DEV, model))]
        sweep = TrackingSweep(searches, model, job.strangers, sets.context, unit)
        decision = choose([decision], np.array(sweep(scoring, [decision]))).decision
    return Tracker(decision, scoring, unit)


def _result(
    shows: list[AnnotatedShow], scored: list[Scored], decision: Calibrated, job: CampaignOptions
) -> TrackingResult:
    names, collar = scored[0].names, job.collar
    pairs = [(show.reference, show.named_turns(decision)) for show in scored]
    by_show = {
        show.id: TrackingFigures.of(tracking_scores([one], names, collar).pooled)
        for show, one in zip(shows, pairs, strict=True)
    }
    return TrackingResult.pooling(
        tracking_scores(pairs, names, collar),
        det_curve(show.trials(collar, every_name=True) for show in scored),
        f_interval=interval(f_terms(by_show), job.seed),
        shows=by_show,
        calibration=Calibration.of(
            Trials.joined([_suggestions(s, decision, collar) for s in scored])
        ),
    )


def _suggestions(show: Scored, decision: Calibrated, collar: float) -> Trials:
    """The turns that get a name, with the confidence that `track` gives as their score."""
    names, confidences = (column[show.units].tolist() for column in show.best(decision))
    scores = {
        turn._replace(speaker=show.names[name]): confidence
        for turn, name, confidence in zip(show.turns, names, confidences, strict=True)
        if name != UNNAMED
    }
    return tracking_trials(show.reference, scores, show.names, collar)
