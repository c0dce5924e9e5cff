"""Names: the paper's Table 3 and Figure 3, and how often a stranger gets one."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from spkarchive.core.metrics.tracking import TrackingErrors, det_curve, tracking_scores
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import System, Unit
from spkarchive.core.people import UNNAMED
from spkarchive.core.recognition.backend import Backend, best_names
from spkarchive.evaluation.figures import Strangers, TrackingResult, TrackingRow
from spkarchive.formats.nist import as_field
from spkarchive.formats.pairing import speller
from spkarchive.formats.spreadsheets import SpeakerRow
from spkarchive.tuning.selection import choose, interval
from spkarchive.tuning.shows import AnnotatedShow, RunContext, labels_in
from spkarchive.tuning.targets import Names, enrollable
from spkarchive.tuning.tracking import Scored, Tracker, TrackingSweep, score_shows

SMALLER_UNITS: tuple[Unit, ...] = ("segments", "bic")


def track_all(
    shows: list[AnnotatedShow],
    names: Names,
    systems: dict[str, System],
    development: TrackingSweep | None,
    model: Model,
    context: RunContext,
    seed: int,
) -> list[TrackingRow]:
    """Each system on the speakers; the first GMM system on segments and BIC clusters too."""
    plan = [
        (name, Tracker(model.tuning.tracking[str(system)], system.scoring))
        for name, system in systems.items()
    ]
    if first := next((name for name, system in systems.items() if system.method == "gmm"), None):
        tracker = dict(plan)[first]
        plan[:0] = [(first, tracker._replace(unit=unit)) for unit in SMALLER_UNITS]
    on_dev = [_on_development(tracker, development) for _, tracker in plan]
    on_eval = score_shows(shows, names, [tracker for tracker, _ in on_dev], model, context)
    return [
        TrackingRow(
            system=name,
            unit=unit,
            svm_weight=decision.svm_weight,
            threshold=decision.threshold,
            results={
                split: _result(scored, decision, context.collar, seed)
                for split, scored in (("dev", dev), ("eval", held_out))
                if scored
            },
        )
        for (name, _), ((decision, _, unit), dev), held_out in zip(
            plan, on_dev, on_eval, strict=True
        )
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
    """With those of `names` who never speak in the shows; then with the list filled to `size`."""
    present = labels_in(shows)
    spell = speller([*present, *names])
    absent = {label: parts for label, parts in names.items() if spell(label) not in present}
    others = sorted({spell(as_field(row.speaker)) for row in crowd} - present - absent.keys())
    room = max(size - len(absent), 0)
    # Twice as many are heard, since some have too little speech.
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
            named=seconds[best_names(scores[:, :count], decision)[0] != UNNAMED].sum()
            / max(seconds.sum(), 1e-9),
        )
        for count in sorted({len(absent), len(absent) + len(more)} - {0})
    ]


def _on_development(tracker: Tracker, sweep: TrackingSweep | None) -> tuple[Tracker, list[Scored]]:
    """A model holds thresholds for speakers only, so smaller units get theirs here."""
    if sweep is None:
        return tracker, []
    decision, scoring, unit = tracker
    if unit != sweep.unit:
        sweep = replace(sweep, unit=unit, scored={})
        decision = choose([decision], np.array(sweep(scoring, [decision]))).decision
    return tracker._replace(decision=decision), sweep.shows(scoring, decision)


def _result(shows: list[Scored], decision: Calibrated, collar: float, seed: int) -> TrackingResult:
    names = shows[0].names
    pairs = [(show.reference, show.named_turns(decision)) for show in shows]
    scores = tracking_scores(pairs, names, collar)
    by_show = np.array([astuple(tracking_scores([one], names, collar).pooled) for one in pairs])
    curve = det_curve(show.trials(collar, every_name=True) for show in shows)
    f_interval = interval(by_show, lambda sums: TrackingErrors(*sums).f, seed)
    return TrackingResult.pooling(scores, curve, f_interval=f_interval)
