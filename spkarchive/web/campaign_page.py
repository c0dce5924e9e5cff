"""A campaign's report as one HTML file, with the paper's figures and a curve for each sweep."""

import json
import warnings
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BytesIO
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from spkarchive.core.metrics.tracking import DetCurve
from spkarchive.evaluation.figures import DetPoints, DiarizationRow, TrackingRow
from spkarchive.evaluation.options import DEV
from spkarchive.evaluation.report import UNITS, CampaignReport, sets_in
from spkarchive.evaluation.variants import shown
from spkarchive.web.pages import page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[["Axes"], None]
Rows = Sequence[DiarizationRow | TrackingRow]

_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
_DASHES = ("-", (0, (5, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)))
_MARKERS = "os^Dv<>"
_DET_TICKS_PERCENT = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95, 99, 99.99])
_DET_MARGIN = 0.2  # standard deviations


def campaign_page(report: CampaignReport) -> str:
    figures = defaultdict(list)
    for section, caption, draw in _figures(report):
        figures[section].append((caption, _drawn(draw)))
    settings = json.dumps(report.settings, indent=2, ensure_ascii=False)
    return page("campaign.html", report=report, figures=figures, settings=settings)


def _figures(report: CampaignReport) -> Iterator[tuple[str, str, Draw]]:
    """The section and caption of each figure, and the function that draws it."""
    sweeps: list[tuple[str, Rows, str, str]] = [
        ("Comparison", report.diarization, "der", "DER %"),
        ("Tracking", [row for row in report.tracking if row.unit == "speakers"], "f", "F %"),
        ("Linking", report.linking, "der", "cross-show DER %"),
    ]
    for section, rows, figure, label in sweeps:
        for sweep in dict.fromkeys(row.sweep for row in rows if row.sweep):
            points = [row for row in rows if row.sweep == sweep]
            caption = f"The sweep of {sweep}. Bars are 95 % intervals over shows."
            if len(points) > 1:
                yield section, caption, partial(draw_sweep, points, figure, label)
    if report.by_weight:
        caption = "Figure 1. DER against the SVM's weight; 0 is the GMM alone, 1 the SVM alone."
        yield "Fusion weight", caption, partial(_draw_by_weight, report)
    for name in (name for name in sets_in(report.tracking) if name != DEV):
        curves = {
            f"{row.system}, {UNITS[row.unit]}": det
            for row in report.tracking
            if name in row.results and (det := row.results[name].det) and det.threshold
        }
        if curves:
            caption = (
                f"Figure 3. DET curves on {name}, by duration. Each mark is the point of least "
                "cost. Rates below 0.01 % are drawn at 0.01 %."
            )
            yield "Tracking", caption, partial(draw_det, curves)
    if report.calibrations():
        caption = "How often a name is right, by its confidence. On the diagonal the two agree."
        yield "Confidence", caption, partial(_draw_calibration, report)


def _drawn(draw: Draw) -> str:
    """An SVG image, as a data URL. The legend stands beside the axes, and so hides nothing."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # It is the browser's fonts that draw the text.
        figure, image = Figure((6.4, 4.4)), BytesIO()
        axes = figure.add_subplot()
        axes.grid(color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        lines = [line for line in axes.lines if line.get_gid()]
        labels = [fill(str(line.get_gid()), 40) for line in lines]
        axes.legend(
            lines,
            labels,
            loc="upper left",
            bbox_to_anchor=(1.02, 1),
            frameon=False,
            handlelength=4,
            labelspacing=1,
        )
        for line in lines:
            line.set_gid(None)
        figure.savefig(
            image, format="svg", metadata={"Date": None}, bbox_inches="tight", pad_inches=0.2
        )
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _line(axes: "Axes", x: Any, y: Any, label: str, number: int, count: int, **more: Any) -> str:
    """Draws one of `count` curves, and gives its colour.

    Later ones are thinner and dashed, with smaller marks, so that equal curves all show.
    """
    size, colour = 1 - number / count, f"C{number}"
    axes.plot(
        x,
        y,
        gid=label,  # matplotlib leaves out of a legend any `label` that starts with `_`.
        color=colour,
        linestyle=_DASHES[number % len(_DASHES)],
        linewidth=0.9 + min(count / 2, 2.6) * size,
        marker=_MARKERS[number % len(_MARKERS)],
        markersize=4 + min(1.5 * count, 9) * size,
        markerfacecolor="none",
        **more,
    )
    return colour


def draw_sweep(points: Rows, figure: str, label: str, axes: "Axes") -> None:
    """Against the first swept parameter, with a curve for each set and each value of the others."""
    first, *others = points[0].values
    values = list(dict.fromkeys(row.values[first] for row in points))
    is_numeric = all(type(value) in (int, float) for value in values)
    positions = {value: value if is_numeric else position for position, value in enumerate(values)}
    curves = defaultdict(list)
    for row in points:
        for name, result in row.results.items():
            title = ", ".join([name, *(f"{key}={shown(row.values[key])}" for key in others)])
            rates = (getattr(result, figure), *getattr(result, f"{figure}_interval"))
            curves[title].append((positions[row.values[first]], *(100 * rate for rate in rates)))
    for number, (title, curve) in enumerate(curves.items()):
        x, y, low, high = np.array(sorted(curve)).T
        axes.vlines(x, low, high, _line(axes, x, y, title, number, len(curves)), alpha=0.4)
    if is_numeric and 0 < 16 * min(values) <= max(values):
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= 12 or not is_numeric:
        axes.set_xticks(list(positions.values()), list(map(shown, values)))
    axes.set(xlabel=first, ylabel=label)


def draw_det(curves: dict[str, DetPoints], axes: "Axes") -> None:
    """The axes reach 40 %, and further where a point of least cost lies beyond."""
    marks = []
    for number, (label, det) in enumerate(curves.items()):
        curve = DetCurve(*map(np.array, (det.threshold, det.miss, det.false_alarm)))
        x, y = ndtri(np.clip([curve.false_alarm, curve.miss], 1e-4, 1 - 1e-4))
        least = int(curve.dcf.argmin())
        _line(axes, x, y, label, number, len(curves), markevery=[least])
        marks.append((x[least], y[least]))
    ticks, names = ndtri(_DET_TICKS_PERCENT / 100), [f"{tick:g}" for tick in _DET_TICKS_PERCENT]
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    right, top = np.max([*marks, ndtri([0.4, 0.4])], axis=0) + _DET_MARGIN
    axes.set(xlabel="false alarms %", xlim=(ticks[0] - _DET_MARGIN, right))
    axes.set(ylabel="misses %", ylim=(ticks[0] - _DET_MARGIN, top))


def _draw_by_weight(report: CampaignReport, axes: "Axes") -> None:
    weights, dev, held_out = np.array(
        [(p.svm_weight, 100 * p.dev_der, 100 * p.eval_der) for p in report.by_weight]
    ).T
    _line(axes, weights, dev, "dev", 0, 2)
    _line(axes, weights, held_out, report.first_set, 1, 2)
    axes.set(xlabel="weight of the SVM", ylabel="DER %", xticks=weights)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])


def _draw_calibration(report: CampaignReport, axes: "Axes") -> None:
    found = report.calibrations()
    axes.plot([0, 100], [0, 100], color="0.7", linewidth=1)
    for number, (system, name, calibration) in enumerate(found):
        x, y = 100 * np.array([(b.confidence, b.right) for b in calibration.bins]).T
        _line(axes, x, y, f"{system}, {name}", number, len(found))
    axes.set(xlabel="confidence %", ylabel="right %")
