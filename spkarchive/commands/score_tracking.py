"""`score tracking`: named turns, against a reference."""

from typing import Literal

from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.tracking import DetCurve, det_curve, tracking_scores, tracking_trials
from spkarchive.core.people import SUGGESTED
from spkarchive.errors import UserError
from spkarchive.evaluation.figures import PooledTracking, TrackingFigures
from spkarchive.evaluation.scoring import ScoreOptions, Unmatched, read_pairs
from spkarchive.formats.nist import as_field
from spkarchive.formats.pairing import speller
from spkarchive.formats.spreadsheets import read_names
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job
from spkarchive.wording import percent, score_table, some

_HEADINGS = ("name", "target s", "missed s", "false s", "recall", "precision", "F")


class ScoreTrackingJob(ScoreOptions, Job):
    """Score named turns against a reference."""

    ARGUMENTS = ("reference", "hypothesis")
    command: Literal["score-tracking"] = "score-tracking"
    targets: Location | None = None
    """A CSV list whose `speaker` column has the names sought. An ETF reference needs none."""


class TrackingReport(PooledTracking, Report):
    """How well names were tracked, pooled over all names and for each. Rates are fractions."""

    collar: float
    unmatched: Unmatched
    other_labels: list[str]
    """Labels of the hypothesis that are not among the targets, and were not scored."""
    names: dict[str, TrackingFigures]

    def render(self) -> str:
        rows = (figures.row(name) for name, figures in self.names.items())
        text = f"{score_table(_HEADINGS, rows, self.row('all'))}\n\nMean F {self.mean_f:.3f}"
        if self.mean_f_speaking is not None:
            text += f"; over the names that speak, {self.mean_f_speaking:.3f}"
        if self.eer is None:
            return f"{text}.\nNo DET curve: it needs a score on every turn, and a name that speaks."
        return f"{text}.\nEER {percent(self.eer)} %, minimum DCF {self.min_dcf:.4f}."


def run(job: ScoreTrackingJob, progress: Progress = SILENT) -> TrackingReport:
    pairs, unmatched = read_pairs(job, progress)
    names = _names(job, [reference for reference, _ in pairs.values()])
    spell = speller(names)
    shows = [
        # An exported label track marks the names that are only suggested.
        (truth.relabelled(spell), guess.relabelled(lambda n: spell(n.removesuffix(SUGGESTED))))
        for truth, guess in pairs.values()
    ]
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
