"""The interview methods on the corpus's interviews, beside the default method."""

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


def cpu_seconds(wavs: list[Path], output: Path, given: Path | None = None, **settings) -> float:
    """One file at a time, which keeps the work in this process."""
    start = time.process_time()
    for wav in wavs:
        settings["segments"] = given and given / f"{wav.stem}.rttm"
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

        def scored(**settings):
            cpu = cpu_seconds(wavs, folder / "turns", **settings)
            return spkarchive.score_der(reference=interviews, hypothesis=folder / "turns"), cpu

        cpu_seconds(wavs[:1], folder / "warm", method=INTERVIEW_METHODS[0])
        default, peer = scored(speakers=2)
        yield Row("interviews, the default method told of 2: DER", f"{default.der:.2%}")
        for method in INTERVIEW_METHODS:
            given, _ = scored(method=method, given=interviews)
            energy, _ = scored(method=method, segmenter="energy")
            raw, cpu = scored(method=method)
            tenth, whole = (cpu_seconds([w], folder / "long", method=method) for w in (short, hour))
            speed, peers = "{:.0f} times real time", f", {cpu / peer:.1f} times the default's CPU"
            yield Row(f"{method}: confusion, reference segments", f"{given.confusion:.2%}")
            yield at_most(f"{method}: DER", raw.der, 0.025, "{:.2%}")
            yield Row(f"{method}: DER with the energy segmenter", f"{energy.der:.2%}")
            yield at_least(f"{method}: speed per core", seconds / cpu, 150, speed, peers)
            yield at_least(f"{method}: on one hour", 3600 / whole, 150, speed)
            yield at_most(
                f"{method}: CPU for ten times the length", whole / tenth, 10, "{:.1f} times"
            )
