"""How much speech is found over a bed of music."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import spkarchive
from benchmarks.material import RADIO, samples_of, wavs
from benchmarks.rows import Row, at_least
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.annotations import read_annotations
from spkarchive.training.augmentation import level

EVAL = RADIO / "eval"
LEAD_IN, SPOKEN = 10, 30
"""Seconds of the bed alone on either side, and of speech between them."""


def music() -> list[np.ndarray]:
    shows, found = {show.stem: show for show in wavs("eval")}, []
    with (EVAL / "events.csv").open() as file:
        for event in csv.DictReader(file):
            start, end = (round(float(event[edge]) * SAMPLE_RATE) for edge in ("start", "end"))
            if event["kind"] == "music" and end - start > 8 * SAMPLE_RATE:
                edge = SAMPLE_RATE // 4
                found.append(
                    soundfile.read(shows[event["show"]], -1, start + edge, end - edge, "float32")[0]
                )
    return found


def kept_over_beds(folder: Path, margin: int) -> Row:
    (audio := folder / "audio").mkdir()
    beds = music()
    for number, clip in enumerate(sorted((EVAL / "enrol").glob("*.opus"))):
        speech = samples_of(clip)[: SPOKEN * SAMPLE_RATE]
        padded = np.pad(speech, LEAD_IN * SAMPLE_RATE)
        bed = np.resize(beds[number % len(beds)], len(padded))
        mixed = padded + bed * (level(speech) / level(bed) * 10 ** (-margin / 20))
        soundfile.write(audio / f"{number}.wav", mixed / np.abs(mixed).max(), SAMPLE_RATE)
    report = spkarchive.diarize(audio=[audio], output=(turns := folder / "turns"), networks=False)
    shares = [
        sum(
            max(min(end, LEAD_IN + SPOKEN) - max(start, LEAD_IN), 0) for start, end, _ in show.turns
        )
        / SPOKEN
        for show in read_annotations(turns).values()
    ]
    lost = len(report.shows) - sum(share >= 0.5 for share in shares)
    what, kept = f"speech kept {margin} dB over a bed", 100 * sum(shares) / len(report.shows)
    return at_least(what, kept, 95, "{:.1f} %", f"; {lost} of {len(report.shows)} lost over half")


def rows() -> Iterator[Row]:
    for margin in (12, 9, 6):
        with tempfile.TemporaryDirectory() as folder:
            yield kept_over_beds(Path(folder), margin)
