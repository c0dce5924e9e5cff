"""`index` and `diarize` against the peers: CPU of all processes, less a run on a short clip."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import spkarchive
from benchmarks.costs import ffmpeg_cpu, measured
from benchmarks.material import (
    NETWORK,
    RADIO,
    broadcast,
    clip,
    ffmpeg,
    peer_speed,
    seconds_of,
    wavs,
)
from spkarchive.formats.spreadsheets import read_speakers

NAMES = 115
CODECS = {
    "FLAC": ("flac", []),
    "128 kbit/s MP3": ("mp3", ["-ar", 44100, "-ac", 2, "-b:a", "128k", "-compression_level", 9]),
    "192 kbit/s MP2": ("mp2", ["-ar", 48000, "-ac", 2, "-b:a", "192k"]),
}


def names_list(path: Path) -> Path:
    """Eval's names, and then training speakers up to `NAMES`."""
    rows = [*read_speakers(RADIO / "eval/targets.csv"), *read_speakers(RADIO / "train/speech.csv")]
    files: dict[str, Path] = {}
    for row in rows:
        files.setdefault(row.speaker, row.audio)
    chosen = list(files.items())[:NAMES]
    path.write_text("speaker,audio\n" + "".join(f"{name},{audio}\n" for name, audio in chosen))
    return path


def index_cpu(folder: Path, files: list[Path], *flags, names: Path | None = None) -> float:
    costs = []
    for audio in ([folder / "short.wav"], files):
        archive = Path(tempfile.mkdtemp(dir=folder)) / "archive"
        if names:
            spkarchive.enroll(archive=archive, list=names)
        redo = ["--redo"] if names and flags else []
        command = ("index", *audio, "--archive", archive, "--workers", 1, *flags, *redo)
        costs.append(measured(*command).cpu_seconds)
    return costs[1] - costs[0]


def rows() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), wavs("dev", "eval")
        seconds, short = seconds_of(files), clip(folder / "short.wav", 30)
        measured("index", short, "--archive", folder / "compiled")
        s4d = peer_speed("s4d", files, folder / "s4d")
        yield f"s4d on {seconds / 3600:.1f} h of WAV", f"{s4d:,.0f} times real time", ""

        def against(cpu: float, peer: str = "s4d", speed: float = s4d) -> str:
            return (
                f"{seconds / cpu / speed:.1f} times {peer} ({seconds / cpu:,.0f} times real time)"
            )

        names = names_list(folder / "names.csv")
        yield "`index`, with linking", against(index_cpu(folder, files)), "12 times"
        yield f"with {NAMES} names", against(index_cpu(folder, files, names=names)), "12 times"
        fused = index_cpu(folder, files, "--method", "fusion", names=names)
        yield f"with {NAMES} names and `--method fusion`", against(fused), "8 times"
        for flags in (("--method", "svm"), ("--scoring", "frames")):
            yield f"with `{' '.join(flags)}`", against(index_cpu(folder, files, *flags)), ""
        senko = peer_speed("senko", files[-1:], folder / "senko")
        yield "senko on the last show", f"{senko:.1f} times real time", ""
        neural = index_cpu(folder, files, "--embedding", NETWORK)
        yield "`index --embedding` with CAM++", against(neural, "senko", senko), "30 times"

        for codec, (suffix, options) in CODECS.items():
            coded = [folder / f"{file.stem}.{suffix}" for file in files[-4:]]
            for file, target in zip(files[-4:], coded, strict=True):
                ffmpeg("-i", file, *options, target)
            cpu, speed = index_cpu(folder, coded), seconds_of(files[-4:])
            ratio = cpu / sum(map(ffmpeg_cpu, coded))
            found = (
                f"{ratio:.2f} times ffmpeg's CPU to decode it ({speed / cpu:,.0f} times real time)"
            )
            yield f"`index` of {codec}", found, "2 times or less" * (suffix == "mp3")

        two_minutes = ("diarize", clip(folder / "clip.wav", 120), "-o", folder / "turns")
        wall = statistics.median(measured(*two_minutes).seconds for _ in range(3))
        yield "`diarize` of 2 minutes, whole process", f"{wall:.1f} s", "4 s or less"
        for hours, target in ((1, "under 700 MB"), (10, "under 1.5 GB")):
            broadcast(long := folder / "long.wav", hours)
            cost = measured("index", long, "--archive", folder / f"{hours}", "--workers", 1)
            yield f"largest process on a {hours}-hour show", f"{cost.megabytes:.0f} MB", target
