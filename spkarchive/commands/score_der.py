"""`score der`: who spoke when, against a reference."""

from typing import Literal

from spkarchive.core.metrics.changes import ChangeErrors, change_errors
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.evaluation.figures import DerFigures
from spkarchive.evaluation.scoring import ScoreOptions, Unmatched, read_pairs
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job
from spkarchive.wording import percent, score_table

_HEADINGS = ("show", "scored s", "DER", "miss", "FA", "conf", "purity", "cover", "JER")


class ScoreDerJob(ScoreOptions, Job):
    """Score who spoke when against a reference."""

    ARGUMENTS = ("reference", "hypothesis")
    command: Literal["score-der"] = "score-der"
    skip_overlap: bool = False
    """Leave out the time in which reference turns overlap."""
    cross_show: bool = False
    """Map speakers once for all shows, so that a person must keep one label throughout."""


class DerReport(DerFigures, Report):
    """Diarization errors, pooled over all shows and for each. Rates are fractions."""

    collar: float
    skip_overlap: bool
    cross_show: bool
    unmatched: Unmatched
    shows: dict[str, DerFigures]

    def render(self) -> str:
        rows = (figures.row(show) for show, figures in self.shows.items())
        return (
            f"{score_table(_HEADINGS, rows, self.row('all'))}\n\n"
            "Errors in %. FA: false alarm; conf: confusion; cover: coverage.\n"
            f"Speaker changes: {percent(self.change_miss)} % of {self.changes} missed, "
            f"{percent(self.change_false_alarm)} % false alarms.\n"
            f"Collar {self.collar:g} s a side, overlap "
            f"{'left out' if self.skip_overlap else 'scored'}, speakers mapped "
            f"{'across shows' if self.cross_show else 'in each show'}."
        )


def run(job: ScoreDerJob, progress: Progress = SILENT) -> DerReport:
    pairs, unmatched = read_pairs(job, progress)
    shows = [(reference, hypothesis.turns) for reference, hypothesis in pairs.values()]
    groups = [shows] if job.cross_show else [[show] for show in shows]
    errors = [e for group in groups for e in cross_show_errors(group, job.collar, job.skip_overlap)]
    changes = [change_errors(*show) for show in shows]
    pooled = DerFigures.of(sum(errors, DiarizationErrors()), sum(changes, ChangeErrors()))
    return DerReport(
        **dict(pooled),
        collar=job.collar,
        skip_overlap=job.skip_overlap,
        cross_show=job.cross_show,
        unmatched=unmatched,
        shows=dict(zip(pairs, map(DerFigures.of, errors, changes), strict=True)),
    )
