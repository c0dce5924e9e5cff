"""What a command or a call costs, in time and memory."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.material import KEPT, ROOT, ffmpeg


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the command and its workers."""
    megabytes: float
    """The peak of its largest process."""


def measured(*arguments, source: Path = ROOT) -> Cost:
    """Of a command, run by the package in the folder `source`."""
    return cost_of("-m", "spkarchive", *arguments, source=source)


def cost_of(*arguments, source: Path = ROOT) -> Cost:
    """Of Python. Through a small parent, since a child starts with its parent's peak of memory."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, *arguments]
    start, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
    # Bytecode is kept, as in an installed package. Compiling the imports would take seconds.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(KEPT / "bytecode")}
    peak = subprocess.check_output(list(map(str, command)), env=environment)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return Cost(time.monotonic() - start, cpu, int(peak) * 1024 / 1e6)


def grown(*costs: Cost) -> str:
    return "; ".join(f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in costs)


def timed(function, *arguments, **keywords):
    """Its result, and the CPU seconds of this process."""
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def ffmpeg_cpu(path: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ffmpeg("-i", path, "-ac", 1, "-ar", 16000, "-f", "s16le", "-")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
