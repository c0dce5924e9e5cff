"""Speech to test with, cut from the bundled sample."""

from functools import cache
from pathlib import Path

import numpy as np

import spkarchive
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.spreadsheets import read_speakers

RATE = 16000
SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"


@cache
def samples_of(path):
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def voices():
    """(name, gender, samples) of the sample's three voices."""
    rows = read_speakers(SAMPLE / "targets.csv")
    return [(row.speaker, row.gender, samples_of(row.audio)) for row in rows]
