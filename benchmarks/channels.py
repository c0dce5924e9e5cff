"""radio/eval through poor codecs and in one room, with clean enrolments; and over a music bed."""

import csv
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import oaconvolve

import spkarchive
from benchmarks.identity import PERCENT, cross_show, method, tracking_f, turns_of
from benchmarks.material import RADIO, ffmpeg, samples_of, wavs
from benchmarks.rows import Row, at_least
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.annotations import read_annotations
from spkarchive.training.augmentation import hiss, level, mix

EVAL = RADIO / "eval"
LEAD_IN, SPOKEN = 10, 30
"""Seconds of the bed alone on either side, and of speech between them."""


def scratch(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder)) / "new"


def coded(suffix: str, options: str, show: Path, folder: Path) -> None:
    ffmpeg("-i", show, *options.split(), folder / f"{show.stem}.{suffix}")


def in_one_room(show: Path, folder: Path) -> None:
    """Half a second of reverberation, 3 dB under the direct sound, and noise 22 dB under both."""
    rng, samples, length = np.random.default_rng(0), samples_of(show), SAMPLE_RATE // 2
    room = rng.standard_normal(length) * np.logspace(0, -3, length)
    room = np.r_[1, 0.7 * room / np.linalg.norm(room)].astype(np.float32)
    mixed = mix(oaconvolve(samples, room)[: len(samples)], hiss(len(samples), rng), 22)
    soundfile.write(folder / show.name, mixed / np.abs(mixed).max(), SAMPLE_RATE)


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


def kept_over_beds(folder: Path, margin: int) -> Row:
    (audio := scratch(folder)).mkdir()
    beds = music()
    for number, clip in enumerate(sorted((EVAL / "enrol").glob("*.opus"))):
        speech = samples_of(clip)[: SPOKEN * SAMPLE_RATE]
        padded = np.pad(speech, LEAD_IN * SAMPLE_RATE)
        bed = np.resize(beds[number % len(beds)], len(padded))
        mixed = padded + bed * (level(speech) / level(bed) * 10 ** (-margin / 20))
        soundfile.write(audio / f"{number}.wav", mixed / np.abs(mixed).max(), SAMPLE_RATE)
    report = spkarchive.diarize(audio=[audio], output=(turns := scratch(folder)), networks=False)
    shares = [
        sum(
            max(min(end, LEAD_IN + SPOKEN) - max(start, LEAD_IN), 0) for start, end, _ in show.turns
        )
        / SPOKEN
        for show in read_annotations(turns).values()
    ]
    lost = len(report.shows) - sum(share >= 0.5 for share in shares)
    what, kept = f"speech kept {margin} dB over a bed", 100 * sum(shares) / len(report.shows)
    return at_least(what, kept, 95, PERCENT, f"; {lost} of {len(report.shows)} lost over half")


def figures(audio: Path, folder: Path, networks: bool) -> str:
    spkarchive.index(audio=audio, archive=(archive := scratch(folder)), **method(networks))
    spkarchive.enroll(archive=archive, list=EVAL / "targets.csv")
    spkarchive.export(archive=archive, output=(output := scratch(folder)), labels="speaker")
    der, turns = (
        spkarchive.score_der(reference=EVAL / "shows", hypothesis=output).der,
        turns_of(archive),
    )
    return f"{100 * der:.1f} %, {cross_show(turns, EVAL)[1]:.1f} %, {tracking_f(turns, EVAL):.3f}"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, degrade in CHANNELS.items():
            (audio := scratch(folder)).mkdir()
            for show in wavs("eval"):
                degrade(show, audio)
            for used, networks in (("no networks", False), ("both networks", True)):
                what = f"{title}, {used}: DER, cross-show DER, tracking F"
                yield Row(what, figures(audio, folder, networks))
        for margin in (12, 9, 6):
            yield kept_over_beds(folder, margin)
