"""The accuracy targets, checked on the report of jobs/results.toml, which has many more figures.

The campaign is kept in .benchmarks/results, so on unchanged code it is only read again.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.material import KEPT, ROOT, SHARED
from benchmarks.rows import Row, at_least, at_most
from spkarchive import jobs
from spkarchive.evaluation.figures import CONFIDENT
from spkarchive.evaluation.report import CampaignReport
from spkarchive.progress import SILENT
from spkarchive.storage.networks import fetch_network

PLAIN, SEGMENTATION, BOTH = "no networks", "segmentation", "both networks"
PERCENT, POINTS = "{:.1%}", "{:.1f} points"

# Each pair of targets is without networks and with both.
DER = {
    "panels": (0.06, 0.025),
    "studio": (0.075, 0.045),
    "broadcasts": (0.10, 0.055),
    "meetings": (0.38, 0.18),
    "radio": (0.015, 0.005),
}
NO_COLLAR = {"studio"}
TRACKING_F = {"crowd": (0.75, 0.95), "radio": (0.94, 0.97)}
CROSS_SHOW = {("crowd", "confusion"): (0.20, 0.04), ("radio", "der"): (0.04, 0.015)}
REVERSED_POINTS, ONE_VOICE, CONFIDENT_SHARE = (1.5, 1), (0.91, 0.97), (0, 0.8)


def made_cases() -> Path:
    if not (made := KEPT / "cases").exists():
        part = made.with_suffix(".part")
        subprocess.run([sys.executable, SHARED / "cases" / "make.py", part], check=True)
        part.rename(made)
    return made


def diarization(report: CampaignReport, cases: list[str]) -> Iterator[Row]:
    found = {row.system: row for row in report.diarization}

    def der(system: str, name: str) -> float:
        result = found[system].results[name]
        return round(result.der_no_collar if name in NO_COLLAR else result.der, 3)

    for name in [*DER, *cases]:
        plain, both = DER.get(name, (None, 0.05))
        for system, target in {PLAIN: plain, SEGMENTATION: der(PLAIN, name), BOTH: both}.items():
            if target is not None:
                what = f"{name}{', no collar' * (name in NO_COLLAR)}, {system}: DER"
                yield at_most(what, der(system, name), target, PERCENT)
    mean = fmean(der(PLAIN, name) for name in cases)
    yield at_most(f"the hard cases on average, {PLAIN}: DER", mean, 0.08, PERCENT)
    for system in ("two models", "one model"):
        yield at_most(f"interviews, {system}: DER", der(system, "interviews"), 0.025, PERCENT)
    for system in (PLAIN, SEGMENTATION, BOTH):
        sung = found[system].unannotated["songs"].speech
        yield at_most(f"songs, {system}: given to a speaker", sung, 0.1, PERCENT)


def identity(report: CampaignReport, system: str) -> Iterator[Row]:
    column = (PLAIN, BOTH).index(system)
    [tracked] = (row.results for row in report.tracking if row.system == system)
    [linked] = (row for row in report.linking if row.system == system)
    for (name, figure), targets in CROSS_SHOW.items():
        what, names, voices = f"{name}, {system}", tracked[name], linked.results[name]
        yield at_least(f"{what}: tracking F", names.f, TRACKING_F[name][column], "{:.3f}")
        value = getattr(voices, figure)
        yield at_most(f"{what}: cross-show {figure}", value, targets[column], PERCENT)
        apart = 100 * abs(voices.der_reversed - voices.der)
        yield at_most(f"{what}: in reverse order", apart, REVERSED_POINTS[column], POINTS)
        right, share = names.calibration.confident_right, names.calibration.confident_share
        yield at_least(f"{what}: right at confidence {CONFIDENT}", right or 0, 0.95, PERCENT)
        least = CONFIDENT_SHARE[column]
        yield at_least(f"{what}: confident, of the rightly named", share, least, PERCENT)
        for gender, wrong in voices.wrong_gender.items():
            yield at_most(f"{what}: {gender} speech with the wrong gender", wrong, 0.02, PERCENT)
        lost = 100 * (names.f - tracked[f"{name} in joint"].f)
        yield at_most(f"{what}: F lost in the joint archive", lost, 2, POINTS)
        added = 100 * (linked.results[f"{name} in joint"].der - voices.der)
        yield at_most(f"{what}: cross-show DER added there", added, 2, POINTS)
    largest = linked.unannotated["one person in clips"].largest
    yield at_least(f"one person, {system}: under one voice", largest, ONE_VOICE[column], PERCENT)


def checked(report: CampaignReport, cases: Path) -> Iterator[Row]:
    yield from diarization(report, sorted({rttm.parent.name for rttm in cases.glob("*/*.rttm")}))
    for system in (PLAIN, BOTH):
        yield from identity(report, system)


def rows() -> Iterator[Row]:
    fetch_network("segmentation", SILENT)  # The job would go on without it.
    settings = {"cases": str(cases := made_cases()), "output": str(KEPT / "results")}
    job = jobs.load_job(ROOT / "jobs/results.toml", settings)
    return checked(jobs.run(job, SILENT), cases)
