"""The speed of the interview methods, beside that of the default method."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import spkarchive
from benchmarks.material import RADIO, samples_of
from benchmarks.rows import Row, at_least, at_most
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.options import INTERVIEW_METHODS

INTERVIEWS = RADIO / "eval" / "interviews"


def write_wavs(interviews: Path, folder: Path) -> list[Path]:
    """The interviews, and the last one repeated for 6 minutes and for an hour."""
    wavs = []
    for source in sorted(interviews.glob("*.opus")):
        samples = samples_of(source)
        wavs.append(folder / f"{source.stem}.wav")
        soundfile.write(wavs[-1], samples, SAMPLE_RATE)
    for minutes in (6, 60):
        wavs.append(folder / f"{minutes}.wav")
        soundfile.write(wavs[-1], np.resize(samples, minutes * 60 * SAMPLE_RATE), SAMPLE_RATE)
    return wavs


def cpu_seconds(wavs: list[Path], output: Path, **settings) -> float:
    """One file at a time, which keeps the work in this process."""
    start = time.process_time()
    for wav in wavs:
        if failed := spkarchive.diarize(
            audio=[wav], output=output, networks=False, **settings
        ).failed:
            raise RuntimeError(failed)
    return time.process_time() - start


def rows(interviews: Path = INTERVIEWS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        *wavs, short, hour = write_wavs(interviews, folder)
        seconds = sum(soundfile.info(wav).duration for wav in wavs)
        cpu_seconds(wavs[:1], folder / "warm", method=INTERVIEW_METHODS[0])
        peer = cpu_seconds(wavs, folder / "turns", speakers=2)
        for method in INTERVIEW_METHODS:
            cpu = cpu_seconds(wavs, folder / "turns", method=method)
            tenth, whole = (cpu_seconds([w], folder / "long", method=method) for w in (short, hour))
            speed, peers = "{:.0f} times real time", f", {cpu / peer:.1f} times the default's CPU"
            yield at_least(f"{method}: speed per core", seconds / cpu, 150, speed, peers)
            yield at_least(f"{method}: on one hour", 3600 / whole, 150, speed)
            yield at_most(
                f"{method}: CPU for ten times the length", whole / tenth, 10, "{:.1f} times"
            )
