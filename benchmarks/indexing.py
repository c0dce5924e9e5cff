"""`index` against the peers, on one core: CPU of all processes, less a run on a short clip."""

import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.costs import Cost, ffmpeg_cpu, measured
from benchmarks.material import (
    TALK,
    both_networks,
    broadcast,
    clip,
    ffmpeg,
    peer_speed,
    seconds_of,
    wav_copies,
    wavs,
)
from benchmarks.rows import Row, at_least, at_most

RUNS = 3
CODECS = {
    "128 kbit/s MP3": ("mp3", ["-ar", 44100, "-ac", 2, "-b:a", "128k", "-compression_level", 9]),
    "192 kbit/s MP2": ("mp2", ["-ar", 48000, "-ac", 2, "-b:a", "192k"]),
}


def index(folder: Path, files: list[Path], *flags) -> Cost:
    archive = tempfile.mkdtemp(dir=folder)
    return measured("index", *files, "--archive", archive, "--workers", 1, *flags)


@cache
def starting_cpu(folder: Path, *flags) -> float:
    """Of a run on a clip of 10 s. The least of two, as the first may compile."""
    return min(index(folder, [folder / "short.wav"], *flags).cpu_seconds for _ in range(2))


def index_cpu(folder: Path, files: list[Path], *flags) -> float:
    """CPU seconds beyond `starting_cpu`."""
    start = starting_cpu(folder, *flags)
    return index(folder, [folder / "short.wav", *files], *flags).cpu_seconds - start


def against_peers(
    folder: Path, what: str, files: list[Path], flags: tuple, excerpt: Path, **targets: float
) -> Iterator[Row]:
    """Each run times `index` on the files, and then the peers, which are slow, on an excerpt."""
    runs = [
        {"own": seconds_of(files) / index_cpu(folder, files, *flags)}
        | {peer: peer_speed(peer, [excerpt], folder / peer) for peer in targets}
        for _ in range(RUNS)
    ]
    speeds = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    for peer, target in targets.items():
        ratio = statistics.median(run["own"] / run[peer] for run in runs)
        more = f" ({speeds['own']:,.0f} and {speeds[peer]:.1f} times real time)"
        yield at_least(what, ratio, target, f"{{:.1f}} times {peer}", more)


def of_codecs(folder: Path, files: list[Path]) -> Iterator[Row]:
    for codec, (suffix, options) in CODECS.items():
        coded = [folder / f"{file.stem}.{suffix}" for file in files]
        with ThreadPoolExecutor() as threads:
            commands = (("-i", a, *options, b) for a, b in zip(files, coded, strict=True))
            list(threads.map(lambda command: ffmpeg(*command), commands))
        cpu = index_cpu(folder, coded, "--no-networks")
        yield at_most(
            f"`--no-networks`, {codec}",
            cpu / sum(map(ffmpeg_cpu, coded)),
            2,
            "{:.2f} times ffmpeg's CPU to decode it",
            f" ({seconds_of(files) / cpu:,.0f} times real time)",
        )


def memory(folder: Path) -> Iterator[Row]:
    broadcast(hour := folder / "hour.wav", 1)
    for what, flags, target in (
        ("`--no-networks`", ("--no-networks",), 360),
        ("both networks", both_networks(), 800),
    ):
        cost = index(folder, [hour], *flags)
        yield at_most(f"{what}, largest process on an hour", cost.megabytes, target, "{:.0f} MB")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, both = Path(name), both_networks()
        radio, studio = wavs("eval"), wav_copies(TALK / "eval" / "studio")
        clip(folder / "short.wav", 10, start=60, split="dev")
        index(folder, radio[:1], "--no-networks")  # Compiles the kernels.

        plain, ten_minutes = ("--no-networks",), clip(folder / "ten-minutes.wav", 600)
        yield from against_peers(folder, "`--no-networks`, radio", radio, plain, radio[0], s4d=16)
        yield from against_peers(folder, "both networks, radio", radio, both, ten_minutes, senko=20)
        yield from against_peers(
            folder, "both networks, studio", studio, both, studio[0], senko=10, sherpa=20
        )
        yield from of_codecs(folder, radio[:3])
        yield from memory(folder)
