"""`score tracking`: named turns, against a reference."""

from spkarchive.errors import UserError
from spkarchive.formats.fields import as_field
from spkarchive.formats.tables import read_names
from spkarchive.metrics.annotation import Annotation
from spkarchive.metrics.detection import DetCurve, det_curve
from spkarchive.metrics.tracking import tracking_scores, tracking_trials
from spkarchive.progress import SILENT, Progress
from spkarchive.reports.score_tracking import TrackingFigures, TrackingReport
from spkarchive.reports.wording import some
from spkarchive.settings.jobs.score_tracking import ScoreTrackingJob
from spkarchive.workflows.matching import speller
from spkarchive.workflows.pairing import read_pairs


def run(job: ScoreTrackingJob, progress: Progress = SILENT) -> TrackingReport:
    pairs, unmatched = read_pairs(job, progress)
    names = _names(job, [reference for reference, _ in pairs.values()])
    spell = speller(names)
    shows = [(truth.relabelled(spell), guess.relabelled(spell)) for truth, guess in pairs.values()]
    others = {turn.speaker for _, hypothesis in shows for turn in hypothesis.turns} - names.keys()
    if others:
        progress.warn(f"not among the targets, so not scored: {some(others)}")
    scores = tracking_scores([(truth, guess.turns) for truth, guess in shows], names, job.collar)
    if not scores.pooled.target:
        progress.warn(f"no target speaks in the reference: {some(names)}")
    return TrackingReport.pooling(
        scores,
        _curve(shows, names, job.collar),
        collar=job.collar,
        unmatched=unmatched,
        other_labels=sorted(others),
        names={names[label]: TrackingFigures.of(errors) for label, errors in scores.names.items()},
    )


def _names(job: ScoreTrackingJob, references: list[Annotation]) -> dict[str, str]:
    """Each target's name as it is first spelled, by the label that it has in annotation files."""
    if job.targets:
        names = read_names(job.targets)
    elif any(reference.denials for reference in references):
        names = [turn.speaker for truth in references for turn in (*truth.turns, *truth.denials)]
    else:
        raise UserError(f"{job.reference} does not say which names are sought: give --targets")
    return {as_field(name): name for name in sorted(set(map(speller(names), names)))}


def _curve(
    shows: list[tuple[Annotation, Annotation]], names: dict[str, str], collar: float
) -> DetCurve | None:
    hypotheses = [hypothesis for _, hypothesis in shows]
    if not any(h.scores for h in hypotheses) or any(
        {*h.turns} - h.scores.keys() for h in hypotheses
    ):
        return None
    return det_curve(tracking_trials(truth, guess.scores, names, collar) for truth, guess in shows)
