"""The report of `score der`."""

from typing import Self

from spkarchive.metrics.changes import ChangeErrors
from spkarchive.metrics.components import error_rate
from spkarchive.metrics.der import DiarizationErrors
from spkarchive.reports.base import Entry, Report
from spkarchive.reports.scores import Unmatched, percent
from spkarchive.reports.tables import score_table

_HEADINGS = ("show", "scored s", "DER", "miss", "FA", "conf", "purity", "cover", "JER")


class DerFigures(Entry):
    """Rates are fractions."""

    der: float
    """The diarization error rate: the sum of the next three."""
    miss: float
    false_alarm: float
    confusion: float
    purity_error: float
    """The share of hypothesis speech that is not its label's main reference speaker's."""
    coverage_error: float
    """The share of reference speech that does not have its speaker's main label."""
    jer: float
    """The Jaccard error rate; always with no collar, and with overlap."""
    change_miss: float
    """Missed speaker changes, over true ones."""
    change_false_alarm: float
    """False speaker changes, over true and false ones."""
    changes: int
    """True speaker changes."""
    scored_seconds: float
    """Reference speaker time, which the DER and its parts are shares of."""
    miss_seconds: float
    false_alarm_seconds: float
    confusion_seconds: float

    @classmethod
    def of(cls, errors: DiarizationErrors, changes: ChangeErrors) -> Self:
        return cls(
            der=errors.der,
            miss=error_rate(errors.missed, errors.reference),
            false_alarm=error_rate(errors.false_alarm, errors.reference),
            confusion=error_rate(errors.confused, errors.reference),
            purity_error=errors.purity_error,
            coverage_error=errors.coverage_error,
            jer=errors.jer,
            change_miss=changes.miss_rate,
            change_false_alarm=changes.false_alarm_rate,
            changes=changes.true,
            scored_seconds=round(errors.reference, 6),
            miss_seconds=round(errors.missed, 6),
            false_alarm_seconds=round(errors.false_alarm, 6),
            confusion_seconds=round(errors.confused, 6),
        )

    def row(self, label: str) -> list[str]:
        rates = (self.der, self.miss, self.false_alarm, self.confusion)
        kin = (self.purity_error, self.coverage_error, self.jer)
        return [label, f"{self.scored_seconds:.2f}", *map(percent, rates + kin)]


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
