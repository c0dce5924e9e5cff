"""`score der` against pyannote.metrics, from RTTM files to the pooled DER."""

import tempfile
from pathlib import Path

import numpy as np
from pyannote.core import Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

import spkarchive
from benchmarks.costs import timed
from benchmarks.rows import Row, at_least
from spkarchive.core.turns import Turn
from spkarchive.formats.nist import format_rttm

SHOWS = 1000
TURNS = 100
"""In each show: some twenty minutes of radio."""


def write_shows(folder: Path) -> tuple[Path, Path]:
    """Shows of 15 people out of 5,000. The hypothesis moves boundaries and confuses some turns."""
    rng = np.random.default_rng(0)
    paths = folder / "reference.rttm", folder / "hypothesis.rttm"
    with paths[0].open("w") as reference, paths[1].open("w") as hypothesis:
        for show in range(SHOWS):
            edges = 1 + np.cumsum(rng.uniform(2, 22, TURNS + 1))
            people = rng.choice(rng.choice(5000, 15), TURNS)
            labels = np.where(rng.random(TURNS) < 0.1, rng.permutation(people), people)
            moved = edges + rng.uniform(-0.6, 0.6, TURNS + 1)
            for file, times, speakers in ((reference, edges, people), (hypothesis, moved, labels)):
                turns = map(Turn, times[:-1], times[1:] - 0.2, map(str, speakers))
                file.write(format_rttm(f"show{show}", turns))
    return paths


def pyannote_der(reference: Path, hypothesis: Path) -> float:
    references, hypotheses = load_rttm(reference), load_rttm(hypothesis)
    metric = DiarizationErrorRate(collar=0.5)  # Its collar is both sides together.
    for show, truth in references.items():
        metric(truth, hypotheses[show], uem=Timeline([Segment(0, 22 * TURNS + 30)]))
    return abs(metric)


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        reference, hypothesis = write_shows(Path(folder))
        files = {"reference": reference, "hypothesis": hypothesis}
        report, ours = timed(spkarchive.score_der, **files)
        _, across = timed(spkarchive.score_der, **files, cross_show=True)
        der, theirs = timed(pyannote_der, reference, hypothesis)
    speed = f"score der on {SHOWS:,} shows, against pyannote.metrics"
    both = f"{report.der:.3%}, {der:.3%}"
    return [
        at_least(speed, theirs / ours, 10, "{:.0f} times", f" ({ours:.1f} s, {theirs:.0f} s)"),
        Row("its DER, and pyannote.metrics'", both, "equal", abs(report.der - der) > 1e-5),
        Row("score der --cross-show on the same shows", f"{across:.1f} s"),
    ]
