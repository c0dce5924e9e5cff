"""`index` with a worker, the scheduler or the command killed at random moments."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import soundfile

import spkarchive
from benchmarks.material import samples_of
from benchmarks.rows import Row
from spkarchive.core.features.frames import SAMPLE_RATE

SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"
VICTIMS = ("worker", "scheduler", "command", "command with its own cluster")
PATIENCE_SECONDS = 300
_LOOPBACK_ONLY = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


def start(*arguments) -> psutil.Popen:
    command = [sys.executable, "-m", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


class Cluster:
    """`dask scheduler` and two workers."""

    def __init__(self, folder: Path) -> None:
        found = folder / "scheduler.json"
        found.unlink(missing_ok=True)
        shared = (*_LOOPBACK_ONLY, f"--scheduler-file={found}")
        self.scheduler = start("dask", "scheduler", "--port=0", *shared)
        self._nannies = start("dask", "worker", "--nworkers=2", "--nthreads=1", *shared)
        while not (found.exists() and found.read_text().endswith("}")):
            time.sleep(0.05)
        self.address = json.loads(found.read_text())["address"]

    def workers(self) -> list[psutil.Process]:
        found = []
        for child in self._nannies.children():
            with suppress(psutil.Error):
                found += [child] * ("--multiprocessing-fork" in child.cmdline())
        return found

    def close(self) -> None:
        for process in (self._nannies, self.scheduler):
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def record_shows(folder: Path) -> None:
    """Twelve shows, in pairs that want one id."""
    folder.mkdir()
    for show in sorted((SAMPLE / "shows").glob("*.opus")):
        samples = samples_of(show)
        for number, suffix in enumerate(("1.wav", "1.flac", "2.wav", "2.flac")):
            cut = samples[number * 5 * SAMPLE_RATE :]
            soundfile.write(folder / f"{show.stem}{suffix}", cut, SAMPLE_RATE)


def exported(archive: Path) -> dict[str, bytes]:
    """The turns, with each of the three kinds of label."""
    output = archive.with_name("export")
    shutil.rmtree(output, ignore_errors=True)
    for labels in ("speaker", "voice", "name"):
        spkarchive.export(archive=archive, output=output / labels, labels=labels)
    return {str(path): path.read_bytes() for path in output.rglob("*.rttm")}


def kills(folder: Path, count: int = 50) -> Iterator[Row]:
    """Each run goes on from the last. A job that ends is compared, and begun afresh."""
    rng, audio, archive, enrolled = random.Random(0), *(folder / name for name in "abc")
    record_shows(audio)
    spkarchive.enroll(archive=enrolled, list=SAMPLE / "targets.csv", networks=False)
    cluster, killed, jobs = Cluster(folder), Counter(), Counter()
    written: dict[Path, int] = {}

    def index(own_cluster: bool = False) -> psutil.Popen:
        if not archive.exists():
            shutil.copytree(enrolled, archive)
        where = ("--workers", 2) if own_cluster else ("--cluster", cluster.address)
        return start("spkarchive", "index", audio, "--archive", archive, *where)

    try:
        for _ in range(2):  # The first run compiles.
            shutil.rmtree(archive, ignore_errors=True)
            begun = time.monotonic()
            if index().wait(PATIENCE_SECONDS):
                raise RuntimeError("the undisturbed run failed")
        reach = dict.fromkeys([*VICTIMS, None], time.monotonic() - begun)
        expected = exported(archive)
        shutil.rmtree(archive)
        while killed.total() < count or archive.exists():
            victim = VICTIMS[killed.total() % len(VICTIMS)] if killed.total() < count else None
            run = index(victim == VICTIMS[-1])
            try:
                run.wait(rng.uniform(0.2, 1) * reach[victim] if victim else PATIENCE_SECONDS)
                reach[victim] *= 0.7  # It ended before its kill.
                victim = None
            except psutil.TimeoutExpired:
                targets = {"worker": cluster.workers(), "scheduler": [cluster.scheduler]}
                for target in targets.get(victim, [run])[:1]:
                    target.kill()
                    killed[victim] += 1
                    reach[victim] *= 1.1
            status = run.wait(PATIENCE_SECONDS)
            if victim == "scheduler":
                cluster.close()
                cluster = Cluster(folder)
            elif status and victim in (None, "worker"):
                raise RuntimeError(f"a run that had to finish ended with status {status}")
            for path in archive.glob("summaries/*/*.zip"):
                when = path.stat().st_mtime_ns
                jobs["repeated"] += written.get(path, when) != when
                written[path] = when
            if status == 0:
                jobs["equal" if exported(archive) == expected else "different"] += 1
                shutil.rmtree(archive)
                written.clear()
    finally:
        cluster.close()
    ended = jobs["equal"] + jobs["different"]
    yield Row(
        f"{count} kills ({', '.join(f'{victim} {n}' for victim, n in killed.items())})",
        f"{jobs['equal']} of {ended} jobs' exports equal, {jobs['repeated']} shows repeated",
        "all equal, none repeated",
        bool(jobs["different"] or jobs["repeated"]),
    )
