"""Audio to measure on, and the peers. What is slow to make is kept in .benchmarks/."""

import json
import subprocess
import tarfile
from functools import cache
from io import BytesIO
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio import AudioReader
from spkarchive.progress import SILENT
from spkarchive.storage.networks import fetch_network

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RADIO = SHARED / "radio"
TALK = SHARED / "talk"
NETWORK = SHARED / "models" / "campplus.onnx"
KEPT = ROOT / ".benchmarks"
SHOWS = RADIO / "eval" / "shows"
HOUR = 3600 * SAMPLE_RATE
RELEASE = "3a67b38"
"""The commit of version 0.1.0."""


def ffmpeg(*arguments) -> None:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def samples_of(path: Path) -> np.ndarray:
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def both_networks() -> tuple:
    """The flags that name both networks, so that a missing one is an error."""
    return "--segmentation", fetch_network("segmentation", SILENT), "--embedding", NETWORK


def wav_copies(folder: Path) -> list[Path]:
    """A folder of the corpus as 16 kHz WAV, which the peers need."""
    found = []
    for show in sorted(folder.glob("*.opus")):
        found.append(wav := KEPT / show.relative_to(SHARED).with_suffix(".wav"))
        if not wav.exists():
            wav.parent.mkdir(parents=True, exist_ok=True)
            part = wav.with_suffix(".part")
            soundfile.write(part, samples_of(show).clip(-1, 1), SAMPLE_RATE, format="WAV")
            part.rename(wav)
    return found


def wavs(*splits: str) -> list[Path]:
    """The radio shows of "dev" or "eval"."""
    return [wav for split in splits for wav in wav_copies(RADIO / split / "shows")]


def short_files(folder: Path, count: int) -> Path:
    """A folder of ten-second files, cut from the radio shows. Past 2,000 they hold repeats."""
    folder.mkdir(parents=True)
    size, shows = 10 * SAMPLE_RATE, wavs("dev", "eval")
    pieces = [
        (show, start)
        for show in shows
        for start in range(0, soundfile.info(show).frames - 2 * size, size * 9 // 10)
    ]
    for number in range(count):
        lap, index = divmod(number, len(pieces))
        show, start = pieces[index]
        samples, _ = soundfile.read(show, size, start + lap * 9973 % size)
        soundfile.write(folder / f"{number}.wav", samples, SAMPLE_RATE)
    return folder


def release() -> Path:
    """A folder that holds the package as it was at `RELEASE`."""
    if not (folder := KEPT / RELEASE).exists():
        command = ["git", "-C", ROOT, "archive", RELEASE, "spkarchive"]
        packed = subprocess.run(command, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=BytesIO(packed)) as files:
            files.extractall(folder, filter="data")
    return folder


def seconds_of(files: list[Path]) -> float:
    return sum(soundfile.info(file).duration for file in files)


def clip(path: Path, seconds: int, start: int = 0, split: str = "eval") -> Path:
    """Some seconds of a split's first show."""
    samples, _ = soundfile.read(wavs(split)[0], seconds * SAMPLE_RATE, start * SAMPLE_RATE)
    soundfile.write(path, samples, SAMPLE_RATE)
    return path


def turns_in(rttm: Path) -> list[tuple[float, float, str]]:
    fields = map(str.split, rttm.read_text().splitlines())
    return [(float(f[3]), float(f[3]) + float(f[4]), f[7]) for f in fields]


@cache
def corpus() -> list[tuple[np.ndarray, list]]:
    return [
        (samples_of(show), turns_in(show.with_suffix(".rttm")))
        for show in sorted(SHOWS.glob("*.opus"))
    ]


def broadcast(
    path: Path, hours: float, seed: int = 0, repeats: bool = True
) -> list[tuple[float, float, str]]:
    """The corpus's shows end to end, and their turns. No two airings have the same frames.

    Without `repeats`, each pass through the corpus has a speed of its own, so all audio is new.
    """
    rng, turns, end = np.random.default_rng(seed), [], round(hours * HOUR)
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, "PCM_16") as wav:
        for count, number in enumerate(cycle(rng.permutation(len(corpus())))):
            samples, spoken = corpus()[number]
            if not repeats:
                slower = 0.88 + 0.03 * (count // len(corpus()))
                samples = soxr.resample(samples, 1, slower)
                spoken = [(start * slower, stop * slower, who) for start, stop, who in spoken]
            wav.write(np.zeros(rng.integers(1, 160), np.float32))
            at = wav.frames / SAMPLE_RATE
            turns += [(at + start, at + stop, who) for start, stop, who in spoken]
            wav.write(np.clip(samples[: end - wav.frames] * rng.uniform(0.5, 1), -1, 1))
            if wav.frames >= end - 160:
                break
    return [turn for turn in turns if turn[1] * SAMPLE_RATE < end]


def peer_speed(peer: str, files: list[Path], output: Path) -> float:
    """Times real time on one core, without loading."""
    home = KEPT / peer
    if not home.exists():
        subprocess.run([SHARED / "peers" / "install.sh", peer, home], check=True, stdout=2)
    command = [home / "bin" / "python", SHARED / "peers" / "run.py", peer, output, *files]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return json.loads(printed)["x_real_time"]
