"""A campaign's report as one HTML file, with the paper's figures."""

import json
import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from spkarchive.core.metrics.tracking import DetCurve
from spkarchive.evaluation.report import UNITS, CampaignReport
from spkarchive.web.pages import page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
_DET_TICKS = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40])  # %


def campaign_page(report: CampaignReport) -> str:
    figures = {}
    if report.by_weight:
        caption = "Figure 1. DER against the SVM's weight; 0 is the GMM alone, 1 the SVM alone."
        figures["Fusion weight"] = caption, _drawn(_by_weight, report)
    if any(row.results["eval"].det for row in report.tracking):
        caption = "Figure 3. DET curves on eval, by duration. Circles mark the least cost."
        figures["Tracking"] = caption, _drawn(_det, report)
    settings = json.dumps(report.settings, indent=2, ensure_ascii=False)
    return page("campaign.html", report=report, figures=figures, settings=settings)


def _drawn(draw: Callable[["Axes", CampaignReport], None], report: CampaignReport) -> str:
    """An SVG image, as a data URL."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # It is the browser's fonts that draw the text.
        figure, image = Figure((6.4, 4.2), layout="constrained"), BytesIO()
        axes = figure.add_subplot()
        axes.grid(color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, report)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _by_weight(axes: "Axes", report: CampaignReport) -> None:
    weights = [point.svm_weight for point in report.by_weight]
    axes.plot(weights, [100 * point.dev_der for point in report.by_weight], "o-", label="dev")
    axes.plot(weights, [100 * point.eval_der for point in report.by_weight], "s--", label="eval")
    axes.set(xlabel="weight of the SVM", ylabel="DER %", xticks=weights)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.legend(ncols=2, loc="upper center")


def _det(axes: "Axes", report: CampaignReport) -> None:
    lines, labels = [], []
    for row in report.tracking:
        if det := row.results["eval"].det:
            curve = DetCurve(*map(np.array, (det.threshold, det.miss, det.false_alarm)))
            x, y = ndtri(np.clip([curve.false_alarm, curve.miss], 1e-4, 1 - 1e-4))
            style = "-" if row.unit == "speakers" else ":"
            least = [int(curve.dcf.argmin())]
            lines += axes.plot(x, y, style, marker="o", mfc="none", markevery=least)
            labels.append(f"{row.system}, {UNITS[row.unit]}")
    ticks, names = ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS]
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="false alarms %", xlim=ndtri([0.00007, 0.5]))
    axes.set(ylabel="misses %", ylim=ndtri([0.001, 0.6]))
    axes.legend(lines, labels, loc="upper right")
