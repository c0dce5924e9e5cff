"""Audio to measure on, and the peers. What is slow to make is kept in .benchmarks/."""

import json
import subprocess
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio import AudioReader

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RADIO = SHARED / "radio"
NETWORK = SHARED / "models" / "campplus.onnx"
KEPT = ROOT / ".benchmarks"
SHOWS = RADIO / "eval" / "shows"
HOUR = 3600 * SAMPLE_RATE


def ffmpeg(*arguments) -> None:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def samples_of(path: Path) -> np.ndarray:
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def wavs(*splits: str) -> list[Path]:
    """The shows of "dev" or "eval", as 16 kHz WAV."""
    found = []
    for split in splits:
        for show in sorted((RADIO / split / "shows").glob("*.opus")):
            found.append(wav := KEPT / split / f"{show.stem}.wav")
            if not wav.exists():
                wav.parent.mkdir(parents=True, exist_ok=True)
                samples = samples_of(show)
                soundfile.write(
                    part := wav.with_suffix(".part"), samples.clip(-1, 1), SAMPLE_RATE, format="WAV"
                )
                part.rename(wav)
    return found


def seconds_of(files: list[Path]) -> float:
    return sum(soundfile.info(file).duration for file in files)


def clip(path: Path, seconds: int, start: int = 0) -> Path:
    """Some seconds of the first eval show."""
    samples, _ = soundfile.read(wavs("eval")[0], seconds * SAMPLE_RATE, start * SAMPLE_RATE)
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


def broadcast(path: Path, hours: float, seed: int = 0) -> list[tuple[float, float, str]]:
    """The corpus's shows end to end, and their turns. No two airings have the same frames."""
    rng, turns, end = np.random.default_rng(seed), [], round(hours * HOUR)
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, "PCM_16") as wav:
        for number in cycle(rng.permutation(len(corpus()))):
            samples, spoken = corpus()[number]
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
