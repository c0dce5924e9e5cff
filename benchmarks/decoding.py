"""Reading audio to 16 kHz mono, against the `ffmpeg` command doing the same."""

import tempfile
import time
from pathlib import Path

import spkarchive
from benchmarks.costs import ffmpeg_cpu
from benchmarks.material import ffmpeg
from benchmarks.rows import Row, at_most
from spkarchive.formats.audio import AudioReader

SHOW = Path(spkarchive.__file__).parent / "data" / "sample" / "shows" / "morning.opus"
REPEATS = 10
"""Of the show. The time for one is subtracted, which takes out starting up."""
RUNS = 5
CASES = (
    ("128 kbit/s MP3", "mp3", ["-ar", "44100", "-b:a", "128k", "-compression_level", "9"], 1.3),
    ("48 kHz stereo WAV", "wav", ["-ar", "48000"], 1.0),
)


def reader_cpu(path: Path) -> float:
    start = time.process_time()
    for _ in AudioReader(str(path)).blocks():
        pass
    return time.process_time() - start


def rows() -> list[Row]:
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for name, suffix, options, target in CASES:
            long, short = Path(folder, f"long.{suffix}"), Path(folder, f"short.{suffix}")
            # The channels differ, as those of real stereo do.
            ffmpeg("-i", SHOW, "-af", "pan=stereo|c0=c0|c1=0.8*c0,adelay=0|1", *options, short)
            ffmpeg("-stream_loop", REPEATS - 1, "-i", short, "-c", "copy", long)
            ours, theirs = (
                min(cpu(long) for _ in range(RUNS)) - min(cpu(short) for _ in range(RUNS))
                for cpu in (reader_cpu, ffmpeg_cpu)
            )
            what = f"reading {name}, CPU against the ffmpeg command"
            table.append(at_most(what, ours / theirs, target, "{:.2f} times"))
    return table
