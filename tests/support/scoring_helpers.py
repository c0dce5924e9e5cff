"""Random annotations, and the command line in-process."""

import json
from pathlib import Path

import jsonschema
import pytest
from typer.testing import CliRunner

from spkarchive.cli.app import app
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.metrics.der import cross_show_errors
from spkarchive.core.turns import Turn

REPOSITORY = Path(__file__).parents[2]
CASES = REPOSITORY.parent / "shared" / "scoring"
needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason="../shared/scoring is absent")


def random_turns(rng, labels, count, length=60, step=0.001):
    """Turns on a grid of `step` seconds. Any may overlap, even two of one speaker."""
    starts = rng.integers(0, round(length / step), count)
    ends = starts + rng.integers(1, round(6 / step), count)
    return [
        Turn(round(start * step, 3), round(end * step, 3), labels[rng.integers(len(labels))])
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    ]


def invoke(*arguments):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


def validate(document, schema):
    jsonschema.validate(document, json.loads((REPOSITORY / f"schemas/{schema}.json").read_bytes()))


def score(kind, *arguments):
    """The JSON that `score` prints, checked against its schema."""
    result = invoke("score", kind, *arguments, "--json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    validate(report, f"reports/score-{kind}")
    return report


def diarization_errors(reference, hypothesis, uem=None, collar=0.25, skip_overlap=False):
    """Of one show, given as plain turns."""
    annotation = Annotation(list(reference), None if uem is None else list(uem))
    return cross_show_errors([(annotation, hypothesis)], collar, skip_overlap)[0]
