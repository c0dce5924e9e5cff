"""The report of a campaign, and its tables."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from spkarchive.core.features.frames import BANDS
from spkarchive.core.models.classes import GENDERS
from spkarchive.evaluation.figures import (
    CONFIDENT,
    Ablation,
    Calibration,
    Comparison,
    CorpusFigures,
    DiarizationResult,
    DiarizationRow,
    Spread,
    Strangers,
    TrackingRow,
    WeightPoint,
)
from spkarchive.evaluation.options import DEV
from spkarchive.reports import Report
from spkarchive.tuning.report import Tuned
from spkarchive.wording import FigureTable, Printable, duration, percent

WORST_SHOWS = 5
GROUPS = (*GENDERS, *BANDS)
UNITS = {"segments": "segments", "bic": "BIC clusters", "speakers": "speakers"}

_ERROR_HEADINGS = ("miss", "FA", "conf", "DER", "95 %")
_TEST_HEADINGS = ("difference", "from", "to", "p")


class CampaignReport(Report):
    """Everything that a campaign measured. Rates are fractions."""

    title: Printable
    about: str
    output: Printable
    corpus: dict[str, CorpusFigures]
    """By set, for those that have references."""
    copies: dict[str, str]
    """The original of each perturbed copy of a set."""
    baseline: str
    """The system that the others are tested against."""
    tuned: Tuned | None
    """Like `strangers`, `cross_show`, `ablation` and `model_key`: of the baseline's model."""
    diarization: list[DiarizationRow]
    by_weight: list[WeightPoint]
    """The DER of fusion at each weight, with the threshold chosen on dev for that weight."""
    tracking: list[TrackingRow]
    strangers: list[Strangers]
    linking: list[DiarizationRow]
    """The errors across shows, for each model."""
    cross_show: dict[str, DiarizationResult]
    ablation: list[Ablation]
    warnings: list[str]
    model_key: str
    versions: dict[str, str]
    settings: dict[str, Any]
    """The job, with its seed."""
    seconds: float

    def render(self) -> str:
        tables = [table.text() for table in self.tables()]
        written = f"Wrote campaign.html, campaign.json, tables/ and turns/ to {self.output}."
        return "\n\n".join([self.title, *tables, written])

    @property
    def evaluation_sets(self) -> list[str]:
        return [name for name in self.corpus if name != DEV]

    @property
    def first_set(self) -> str:
        """The set of `by_weight` and `strangers`."""
        return next(iter(self.evaluation_sets), "")

    def tables(self) -> list[FigureTable]:
        return [table for group in self.sections().values() for table in group]

    def sections(self) -> dict[str, list[FigureTable]]:
        """The tables that have something to show, under their headings."""
        sections = {
            "Comparison": [self._comparison(), self._stability(), self._unannotated()],
            "Corpus": [self._corpus()],
            "Diarization": [*map(self._diarization, self.corpus), self._worst()],
            "Fusion weight": [self._by_weight()],
            "Tracking": [*map(self._tracking, sets_in(self.tracking))],
            "Confidence": [self._calibration(), self._confidence_bins()],
            "Strangers": [self._strangers()],
            "Linking": [self._cross_show()],
            "Ablation": [self._ablation()],
            "Tuning": list(self.tuned.tables()) if self.tuned else [],
        }
        filled = {
            name: [_without_empty_columns(t) for t in tables if t.rows]
            for name, tables in sections.items()
        }
        return {name: tables for name, tables in filled.items() if tables}

    def _comparison(self) -> FigureTable:
        rows = [
            [
                row.system,
                name,
                *map(_percent, (r.der, r.der_no_collar)),
                *(percent(r.groups[group].error) if group in r.groups else "" for group in GROUPS),
                *_test(r.against_baseline, 100, 2),
            ]
            for name in self.evaluation_sets
            for row in self.diarization
            if (r := row.results.get(name))
        ]
        note = (
            f"Errors in %, with a collar of {self.settings['collar']:g} s a side and with none. "
            "By gender and band: the share of those speakers' time that is missed or confused. "
            + _test_note("DER", self.baseline)
        )
        headings = ("system", "set", "DER", "no collar", *GROUPS, *_TEST_HEADINGS)
        return FigureTable("DER by system and set", headings, rows, note)

    def _stability(self) -> FigureTable:
        rows = [
            [
                row.system,
                name,
                percent(r.der),
                *_test(r.against_original, 100, 2),
                _percent(r.der_no_collar),
                _change_without_collar(r, row.results.get(original)),
            ]
            for name, original in self.copies.items()
            for row in self.diarization
            if (r := row.results.get(name))
        ]
        note = "Errors in %. " + _test_note("DER", "the same system on the unchanged shows")
        headings = ("system", "set", "DER", *_TEST_HEADINGS, "no collar", "its difference")
        return FigureTable("DER on perturbed copies", headings, rows, note)

    def _unannotated(self) -> FigureTable:
        rows = [
            [row.system, name, unit, percent(f.speech), str(f.labels), percent(f.largest)]
            for unit, found in (("speakers", self.diarization), ("voices", self.linking))
            for row in found
            for name, f in row.unannotated.items()
        ]
        note = (
            "Speech: the time of the turns, in % of that of the shows. Largest: the share of "
            "the speech, in %, under the speaker or voice that has the most."
        )
        headings = ("system", "set", "labels", "speech", "count", "largest")
        return FigureTable("Sets without references", headings, rows, note)

    def _corpus(self) -> FigureTable:
        def spread(of: Spread) -> str:
            return f"{of.least:.1f} to {of.most:.1f}, {of.mean:.1f} / {of.deviation:.1f}"

        rows = [
            [
                name,
                f"{c.shows}, {duration(c.seconds)}",
                str(c.people),
                *map(spread, (c.speakers_per_show, c.speaker_seconds, c.turn_seconds)),
            ]
            for name, c in self.corpus.items()
        ]
        spreads = ("speakers per show", "seconds per speaker", "seconds per turn")
        headings = ("set", "shows", "people", *spreads)
        return FigureTable("Table 1. The shows", headings, rows, "Range, mean / deviation.")

    def _diarization(self, split: str) -> FigureTable:
        headings = ("system", "threshold", "purity err", "coverage err", *_ERROR_HEADINGS)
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
            "Errors in %, so 0 is best. FA: false alarm; conf: speaker error; 95 %: the DER's "
            "bootstrap interval over shows; MDR and FAR: speaker changes missed and false; "
            f"*: the default. Collar {self.settings['collar']:g} s a side, overlap scored."
        )
        title = f"Table 2. Diarization on {split}"
        return FigureTable(title, (*headings, "MDR", "FAR"), rows, note * (split != DEV))

    def _worst(self) -> FigureTable:
        row = next(row for row in self.diarization if row.system == self.baseline)
        name = next((name for name in row.results if name != DEV), None)
        shows = sorted(row.results[name].shows.items() if name else (), key=lambda s: -s[1].der)
        rows = [
            [show, *map(percent, (r.miss, r.false_alarm, r.confusion, r.der))]
            for show, r in shows[:WORST_SHOWS]
        ]
        title = f"The worst shows of {name}, for {row.system}"
        return FigureTable(title, ("show", "miss", "FA", "conf", "DER"), rows)

    def _by_weight(self) -> FigureTable:
        rows = [
            [f"{p.svm_weight:.1f}", f"{p.threshold:.2f}", percent(p.dev_der), percent(p.eval_der)]
            for p in self.by_weight
        ]
        headings = ("SVM weight", "threshold", "dev DER", f"{self.first_set} DER")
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
                _percent(r.eer),
                "" if r.min_dcf is None else f"{r.min_dcf:.4f}",
                *_test(r.against_baseline, 1, 3),
            ]
            for row in self.tracking
            if (r := row.results.get(split))
        ]
        untested = (
            row.system
            for row in self.tracking
            if (r := row.results.get(split)) and not r.against_baseline
        )
        note = (
            "In mean-F a name that never speaks counts 1 unless claimed; speaking leaves it out. "
            + _test_note("F", next(untested, self.baseline))
        )
        headings_all = (*headings, "speaking", "EER %", "min DCF", *_TEST_HEADINGS)
        return FigureTable(
            f"Table 3. Tracking on {split}", headings_all, rows, note * (split != DEV)
        )

    def calibrations(self) -> list[tuple[str, str, Calibration]]:
        """The system, the evaluation set, and the calibration of its names for speakers."""
        return [
            (row.system, name, result.calibration)
            for name in sets_in(self.tracking)
            if name != DEV
            for row in self.tracking
            if row.unit == "speakers" and (result := row.results.get(name)) and result.calibration
        ]

    def _calibration(self) -> FigureTable:
        rows = [
            [system, name, *map(_percent, (c.error, c.confident_right, c.confident_share))]
            for system, name, c in self.calibrations()
        ]
        headings = ("system", "set", "calibration err", "confident: right", "right: confident")
        note = (
            "In % of named speech. Calibration err: the mean gap between confidence and the share "
            f"that is right. Confident: with a confidence of {CONFIDENT} or more. The last two are "
            "the share of confident speech that is right, and of right speech that is confident."
        )
        return FigureTable("Calibration of confidence", headings, rows, note)

    def _confidence_bins(self) -> FigureTable:
        """Of the first system only; the JSON has every system's."""
        found = self.calibrations()
        rows = [
            [name, f"{b.least:.2f}", f"{b.seconds:.0f}", percent(b.confidence), percent(b.right)]
            for system, name, calibration in found
            if system == found[0][0]
            for b in calibration.bins
        ]
        headings = ("set", "confidence from", "seconds", "mean confidence %", "right %")
        return FigureTable(f"Names by confidence, for {found and found[0][0]}", headings, rows)

    def _strangers(self) -> FigureTable:
        rows = [[str(figures.names), percent(figures.named)] for figures in self.strangers]
        name, headings = self.first_set, ("names enrolled", "speech named %")
        note = f"None of these names speaks in {name}, so every name given is wrong."
        return FigureTable(f"Strangers in {name}", headings, rows, note)

    def _cross_show(self) -> FigureTable:
        rows = [
            [
                row.system,
                name,
                *_errors(r),
                *map(_percent, (r.der_reversed, *map(r.wrong_gender.get, GENDERS))),
                *_test(r.against_baseline, 100, 2),
            ]
            for name in sets_in(self.linking)
            for row in self.linking
            if (r := row.results.get(name))
        ]
        note = (
            "In %, with one label per person across all shows. Reversed: the DER when the last "
            "show is linked first. By gender: the share of those speakers' detected speech whose "
            "voice is not given that gender."
        )
        headings = ("model of", "set", *_ERROR_HEADINGS, "reversed", *GENDERS, *_TEST_HEADINGS)
        return FigureTable("Cross-show errors", headings, rows, note)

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


def sets_in(rows: Sequence[DiarizationRow | TrackingRow]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.results))


def _without_empty_columns(table: FigureTable) -> FigureTable:
    used = [any(cells) for cells in zip(*table.rows, strict=True)]
    headings, *rows = (list(compress(row, used)) for row in (table.headings, *table.rows))
    return table._replace(headings=headings, rows=rows)


def _errors(result: DiarizationResult) -> Iterator[str]:
    yield from map(percent, (result.miss, result.false_alarm, result.confusion, result.der))
    yield "{:.1f} to {:.1f}".format(*(100 * end for end in result.der_interval))


def _test(test: Comparison | None, scale: float, decimals: int) -> list[str]:
    if test is None:
        return [""] * len(_TEST_HEADINGS)
    figures = (f"{scale * figure:+z.{decimals}f}" for figure in (test.difference, *test.interval))
    return [*figures, _fraction(test.p)]


def _test_note(figure: str, baseline: str) -> str:
    return (
        f"Difference: in {figure}, from {baseline}, with its 95 % interval and p value "
        "from a paired bootstrap over shows."
    )


def _change_without_collar(copy: DiarizationResult, original: DiarizationResult | None) -> str:
    if original is None or original.der_no_collar is None or copy.der_no_collar is None:
        return ""
    return f"{100 * (copy.der_no_collar - original.der_no_collar):+z.2f}"


def _percent(rate: float | None) -> str:
    return "" if rate is None else percent(rate)


def _fraction(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.3f}"
