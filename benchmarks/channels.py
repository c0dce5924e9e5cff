"""Eval's shows through poor codecs and a shared room, and its people over a music bed."""

import csv
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import oaconvolve

import spkarchive
from benchmarks.accuracy import EVAL, scratch
from benchmarks.material import NETWORK, ffmpeg, samples_of, wavs
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.annotations import read_annotations
from spkarchive.training.augmentation import hiss, level, mix

LEAD_IN, SPOKEN = 10, 30
"""Seconds of the bed alone on either side, and of speech between them."""


def coded(suffix: str, options: str, show: Path, folder: Path) -> None:
    ffmpeg("-i", show, *options.split(), folder / f"{show.stem}.{suffix}")


def in_one_room(show: Path, folder: Path) -> None:
    """Half a second of reverberation, 3 dB under the direct sound, and noise 22 dB under both."""
    rng, samples, length = np.random.default_rng(0), samples_of(show), SAMPLE_RATE // 2
    room = rng.standard_normal(length) * np.logspace(0, -3, length)
    room = np.r_[1, 0.7 * room / np.linalg.norm(room)].astype(np.float32)
    heard = mix(oaconvolve(samples, room)[: len(samples)], hiss(len(samples), rng), 22)
    soundfile.write(folder / show.name, heard / np.abs(heard).max(), SAMPLE_RATE)


CHANNELS: dict[str, Callable[[Path, Path], None]] = {
    "MP3 at 24 kbit/s": partial(coded, "mp3", "-b:a 24k -compression_level 9"),
    "AAC at 32 kbit/s": partial(coded, "m4a", "-b:a 32k -aac_coder fast"),
    "8 kHz mu-law": partial(coded, "wav", "-ar 8000 -c:a pcm_mulaw"),
    "one room": in_one_room,
}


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


def kept_over_beds(folder: Path, margin: int) -> str:
    (audio := scratch(folder)).mkdir()
    beds = music()
    for number, clip in enumerate(sorted((EVAL / "enrol").glob("*.opus"))):
        speech = samples_of(clip)[: SPOKEN * SAMPLE_RATE]
        padded = np.pad(speech, LEAD_IN * SAMPLE_RATE)
        bed = np.resize(beds[number % len(beds)], len(padded))
        mixed = padded + bed * (level(speech) / level(bed) * 10 ** (-margin / 20))
        soundfile.write(audio / f"{number}.wav", mixed / np.abs(mixed).max(), SAMPLE_RATE)
    report = spkarchive.diarize(audio=[audio], output=(turns := scratch(folder)))
    shares = [
        sum(
            max(min(end, LEAD_IN + SPOKEN) - max(start, LEAD_IN), 0) for start, end, _ in show.turns
        )
        / SPOKEN
        for show in read_annotations(turns).values()
    ]
    lost = len(report.shows) - sum(share >= 0.5 for share in shares)
    return f"{sum(shares) / len(report.shows):.1%}; {lost} of {len(report.shows)} lost over half"


def rows() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, degrade in CHANNELS.items():
            (audio := scratch(folder)).mkdir()
            for show in wavs("eval"):
                degrade(show, audio)
            rates = []
            for embedding in (None, NETWORK):
                turns = scratch(folder)
                spkarchive.diarize(audio=[audio], output=turns, embedding=embedding)
                rates.append(spkarchive.score_der(reference=EVAL / "shows", hypothesis=turns).der)
            yield f"{title}: DER, and with CAM++", ", ".join(f"{r:.2%}" for r in rates), ""
        for margin in (12, 9, 6):
            yield f"speech kept {margin} dB over a bed", kept_over_beds(folder, margin), "95 %"
