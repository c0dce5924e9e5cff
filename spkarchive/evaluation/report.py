"""The report of a campaign, and its tables."""

from collections.abc import Iterator
from typing import Any

from spkarchive.evaluation.figures import (
    Ablation,
    CorpusFigures,
    DiarizationResult,
    DiarizationRow,
    Spread,
    Strangers,
    TrackingRow,
    WeightPoint,
)
from spkarchive.reports import Report
from spkarchive.tuning.report import Tuned
from spkarchive.wording import FigureTable, Printable, duration, percent

WORST_SHOWS = 5
UNITS = {"segments": "segments", "bic": "BIC clusters", "speakers": "speakers"}


class CampaignReport(Report):
    """Everything that a campaign measured. Rates are fractions."""

    title: Printable
    about: str
    output: Printable
    corpus: dict[str, CorpusFigures]
    tuned: Tuned | None
    diarization: list[DiarizationRow]
    by_weight: list[WeightPoint]
    """The DER of fusion at each weight, with the threshold chosen on dev for that weight."""
    tracking: list[TrackingRow]
    strangers: list[Strangers]
    cross_show: dict[str, DiarizationResult]
    ablation: list[Ablation]
    warnings: list[str]
    model_key: str
    versions: dict[str, str]
    settings: dict[str, Any]
    """The job, with its seed."""
    seconds: float

    def render(self) -> str:
        tables = [table.text() for group in self.sections().values() for table in group]
        written = f"Wrote campaign.html and campaign.json to {self.output}."
        return "\n\n".join([self.title, *tables, written])

    def sections(self) -> dict[str, list[FigureTable]]:
        """The tables that have something to show, under their headings."""
        sections = {
            "Corpus": [self._corpus()],
            "Diarization": [*map(self._diarization, self.corpus), self._worst()],
            "Fusion weight": [self._by_weight()],
            "Tracking": [*map(self._tracking, self.corpus)],
            "Strangers": [self._strangers()],
            "Linking": [self._cross_show()],
            "Ablation": [self._ablation()],
            "Tuning": list(self.tuned.tables()) if self.tuned else [],
        }
        filled = {name: [t for t in tables if t.rows] for name, tables in sections.items()}
        return {name: tables for name, tables in filled.items() if tables}

    def _corpus(self) -> FigureTable:
        def spread(of: Spread) -> str:
            return f"{of.least:.1f} to {of.most:.1f}, {of.mean:.1f} / {of.deviation:.1f}"

        columns = [
            (
                f"{c.shows}, {duration(c.seconds)}",
                str(c.people),
                *map(spread, (c.speakers_per_show, c.speaker_seconds, c.turn_seconds)),
            )
            for c in self.corpus.values()
        ]
        labels = ("shows", "people", "speakers per show", "seconds per speaker", "seconds per turn")
        rows = list(zip(labels, *columns, strict=True))
        return FigureTable(
            "Table 1. The shows", ("", *self.corpus), rows, "Range, mean / deviation."
        )

    def _diarization(self, split: str) -> FigureTable:
        headings = ("system", "threshold", "purity", "cover", "miss", "FA", "conf", "DER", "95 %")
        rows = [
            [
                row.system + " *" * row.is_default,
                "" if row.threshold is None else f"{row.threshold:.2f}",
                *map(percent, (r.purity_error, r.coverage_error)),
                *_errors(r),
                *map(percent, (r.change_miss, r.change_false_alarm)),
            ]
            for row in self.diarization
            if (r := row.results.get(split))
        ]
        note = (
            "Errors in %. cover: coverage; FA: false alarm; conf: speaker error; 95 %: the DER's "
            "bootstrap interval over shows; MDR and FAR: speaker changes missed and false; "
            f"*: the default. Collar {self.settings['collar']:g} s a side, overlap scored."
        )
        title = f"Table 2. Diarization on {split}"
        return FigureTable(title, (*headings, "MDR", "FAR"), rows, note if split == "eval" else "")

    def _worst(self) -> FigureTable:
        row = next((row for row in self.diarization if row.is_default), self.diarization[0])
        shows = sorted(row.results["eval"].shows.items(), key=lambda item: -item[1].der)
        rows = [
            [show, *map(percent, (r.miss, r.false_alarm, r.confusion, r.der))]
            for show, r in shows[:WORST_SHOWS]
        ]
        title = f"The worst shows of eval, for {row.system}"
        return FigureTable(title, ("show", "miss", "FA", "conf", "DER"), rows)

    def _by_weight(self) -> FigureTable:
        rows = [
            [f"{p.svm_weight:.1f}", f"{p.threshold:.2f}", percent(p.dev_der), percent(p.eval_der)]
            for p in self.by_weight
        ]
        headings = ("SVM weight", "threshold", "dev DER", "eval DER")
        return FigureTable("DER against the fusion weight", headings, rows)

    def _tracking(self, split: str) -> FigureTable:
        headings = ("system", "on", "threshold", "recall", "precision", "F", "95 %", "mean-F")
        rows = [
            [
                row.system,
                UNITS[row.unit],
                f"{row.threshold:.2f}",
                *map(_fraction, (r.recall, r.precision, r.f)),
                "{:.2f} to {:.2f}".format(*r.f_interval),
                *map(_fraction, (r.mean_f, r.mean_f_speaking)),
                "" if r.eer is None else percent(r.eer),
                "" if r.min_dcf is None else f"{r.min_dcf:.4f}",
            ]
            for row in self.tracking
            if (r := row.results.get(split))
        ]
        note = "In mean-F a name that never speaks counts 1 unless claimed; speaking leaves it out."
        headings_all = (*headings, "speaking", "EER %", "min DCF")
        return FigureTable(
            f"Table 3. Tracking on {split}", headings_all, rows, note * (split == "eval")
        )

    def _strangers(self) -> FigureTable:
        rows = [[str(figures.names), percent(figures.named)] for figures in self.strangers]
        note = "None of these names speaks in eval, so every name given is wrong."
        return FigureTable("Strangers in eval", ("names enrolled", "speech named %"), rows, note)

    def _cross_show(self) -> FigureTable:
        rows = [[split, *_errors(result)] for split, result in self.cross_show.items()]
        headings = ("", "miss", "FA", "conf", "DER", "95 %")
        return FigureTable(
            "Cross-show errors", headings, rows, "One label per person across all shows."
        )

    def _ablation(self) -> FigureTable:
        methods = ("gmm", "svm", "fusion")
        rows = [
            [
                *("yes" if switch else "no" for switch in (row.compensate, row.normalise)),
                *(percent(row.der[method]) for method in methods),
                *(_fraction(row.f.get(method)) for method in methods),
            ]
            for row in self.ablation
        ]
        headings = ("NAP", "Z-norm", *(f"{what} {m}" for what in ("DER", "F") for m in methods))
        note = "Each with thresholds of its own. Z-norm applies to the GMM score alone."
        return FigureTable(
            "Channel compensation and score normalisation, on dev", headings, rows, note
        )


def _errors(result: DiarizationResult) -> Iterator[str]:
    yield from map(percent, (result.miss, result.false_alarm, result.confusion, result.der))
    yield "{:.1f} to {:.1f}".format(*(100 * end for end in result.der_interval))


def _fraction(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.3f}"
