"""A day-long recording, scaling, many files, the scheduler's cost per show, and 50 kills.

    python -m benchmarks.operations [day] [memory] [scaling] [files] [rerun] [feeding] [kills]

The first four need the corpus beside the checkout, and 9 GB of temporary disk.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import dask
import numpy as np
import soundfile
from distributed import LocalCluster

import spkarchive
from benchmarks.costs import grown, measured
from benchmarks.kills import kills
from benchmarks.material import both_networks, broadcast, clip, short_files, turns_in
from benchmarks.rows import Row, at_least, at_most
from spkarchive.archive.catalog import SeenFile, Show
from spkarchive.archive.reader import features_name, summary_name
from spkarchive.archive.tables import ROWS_PER_PART, Table, write_part
from spkarchive.compute import pool
from spkarchive.compute.launch.local import LOOPBACK, NO_HTTP, SILENT_LOGS, dask_settings
from spkarchive.compute.profiles import HANG_SECONDS
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.identities.update import writer_of
from spkarchive.storage.files import key_of

Rows = Iterator[Row]
TIMES = "{:.2f} times"


def day(folder: Path, hours: int = 24) -> Rows:
    """Each cost is less that of a minute, which takes out starting up."""
    costs = {}
    for length in (1 / 60, 1 / 60, 1, hours):  # The first run compiles.
        audio, archive = folder / "show.wav", Path(tempfile.mkdtemp(dir=folder))
        reference = broadcast(audio, length)
        costs[length] = measured(
            "index", audio, "--archive", archive, "--workers", 1, "--no-networks"
        )
    start = costs[1 / 60].cpu_seconds
    short, long = ((costs[length].cpu_seconds - start) / (length - 1 / 60) for length in (1, hours))
    spkarchive.export(archive=archive, output=folder / "turns")
    found = turns_in(folder / "turns/show.rttm")
    edges, labels = np.array([turn[:2] for turn in found]), [turn[2] for turn in found]
    shares: dict[str, Counter] = {}
    for begin, end, who in reference:
        shared = np.minimum(edges[:, 1], end) - np.maximum(edges[:, 0], begin)
        for turn in np.flatnonzero(shared > 0):
            shares.setdefault(who, Counter())[labels[turn]] += shared[turn]
    presenters = sorted(shares.values(), key=lambda share: -share.total())[:5]
    kept = ", ".join(f"{max(share.values()) / share.total():.0%}" for share in presenters)
    what = f"a {hours}-hour recording"
    more = f" ({long:.1f} s, {short:.1f} s)"
    yield at_most(f"{what}: CPU an hour, against a 1-hour show", long / short, 1.5, TIMES, more)
    yield Row(f"{what}: speech under one label, of its five main speakers", kept)


def memory(folder: Path, hours: int = 24) -> Rows:
    """Of one recording in which nothing is repeated, since repeats are clustered only once."""
    broadcast(audio := folder / "show.wav", hours, repeats=False)
    for title, networks, target in (
        ("no networks", ("--no-networks",), 1100),
        ("both networks", both_networks(), 1500),
    ):
        cost = measured("index", audio, "--archive", folder / title, "--workers", 1, *networks)
        what = f"largest process on a {hours}-hour recording, {title}"
        yield at_most(
            what, cost.megabytes, target, "{:,.0f} MB", f" ({cost.cpu_seconds:.0f} CPU s)"
        )


def scaling(folder: Path) -> Rows:
    """Start and linking are included. The second figure is without a run on a short clip."""
    short = clip(folder / "short.wav", 10, start=60, split="dev")
    for title, networks, hours in (
        ("both networks", both_networks(), 4),
        ("no networks", ("--no-networks",), 40),
    ):
        (audio := folder / title).mkdir()
        for number in range(hours):
            broadcast(audio / f"{number}.wav", 1, number)
        start = min(  # First, since it may compile.
            measured("index", short, "--archive", f"{audio}-{n}", *networks).seconds for n in (1, 2)
        )
        one, two = (
            measured("index", audio, "--archive", f"{audio}{n}", "--workers", n, *networks).seconds
            for n in (1, 2)
        )
        more = f" ({two:.0f} s, {one:.0f} s; {(one - start) / (two - start):.2f} without starting)"
        what = f"2 workers against 1, on {hours} hours, {title}"
        yield at_least(what, one / two, 1.9, TIMES, more)
        shutil.rmtree(audio)


def files(folder: Path, count: int = 20_000) -> Rows:
    """Of ten seconds each, without networks."""
    some, many = (
        measured("index", audio, "--archive", f"{audio}-archive", "--no-networks")
        for audio in (short_files(folder / str(n), n) for n in (count // 10, count))
    )
    what, more = f"{count:,} short files against a tenth as many", f" ({grown(some, many)})"
    yield at_most(what, many.seconds / some.seconds, 12, "{:.1f} times as long", more)


def silent_archive(folder: Path) -> tuple[Path, Path]:
    """An archive of one silent show, and its audio."""
    audio, archive = folder / "audio/first.wav", folder / "archive"
    audio.parent.mkdir()
    soundfile.write(audio, np.zeros(SAMPLE_RATE // 10), SAMPLE_RATE)
    measured("index", audio, "--archive", archive, "--workers", 1, "--no-networks")
    return audio, archive


def rerun(folder: Path, files: int = 100_000) -> Rows:
    """A real catalog, with empty files for audio and stores: such a run reads neither."""
    first, root = silent_archive(folder)
    with writer_of(str(root)) as archive:
        (pattern,) = archive.shows.values()
        table, shows = Table.of_summary(archive.root, pattern), []
        for number in range(files - 1):
            name = f"{number // 8760}/{number // 24 % 365:03}/{number % 24:02}00"
            audio, fingerprint = first.parent / f"{name}.mp3", key_of(number).ljust(32, "0")
            show: Show = pattern._replace(id=name, location=str(audio), fingerprint=fingerprint)
            shows.append(
                show := show._replace(size=1, suggested_id=name, features_bytes=1, summary_bytes=1)
            )
            for path in (audio, root / features_name(show), root / summary_name(show)):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    file.truncate(1)
            archive.shows.put(show)
            seen = SeenFile(str(audio), 1, audio.stat().st_mtime, fingerprint, probe=key_of(name))
            archive.files.put(seen._replace(file_hash=fingerprint, body=show.body))
        batches = (shows[n : n + ROWS_PER_PART] for n in range(0, len(shows), ROWS_PER_PART))
        parts = [write_part(archive.root, Table(b, table.arrays, table.owners)) for b in batches]
        archive.change(tables=[*archive.manifest.tables, *parts])
        archive.commit()
    index = ("index", first.parent, "--archive", root)
    measured(*index)  # It enters the shows in the ledger.
    for what, command, seconds in (
        (f"a rerun with nothing new, over {files:,} files", index, 30),
        (f"status on {files:,} files", ("status", "--archive", root), 2),
    ):
        cost = measured(*command)
        yield at_most(what, cost.seconds, seconds, "{:.1f} s", f" ({cost.cpu_seconds:.1f} CPU s)")
        yield at_most(f"{what}: memory", cost.megabytes, 500, "{:.0f} MB")


def feeding(folder: Path, workers: int = 200, files: int = 10_000) -> Rows:
    """The real `index`, on copies of a short show that it knows: a task only hashes 3 kB.

    The scheduler is in the driver's process, as with SLURM or SSH; the workers share another.
    """
    first, archive = silent_archive(folder)
    for number in range(files):
        os.link(first, first.with_name(f"{number}.wav"))
    options = {"nthreads": 1, "host": LOOPBACK, "memory_limit": 0, **NO_HTTP}
    spec = {n: {"cls": "distributed.Worker", "opts": options} for n in range(workers)}
    with (
        patch.object(pool, "MOST_ITEMS", 1),  # These files stand for long shows.
        dask.config.set(dask_settings(HANG_SECONDS)),
        LocalCluster(
            n_workers=0, host=LOOPBACK, scheduler_kwargs=NO_HTTP, silence_logs=SILENT_LOGS
        ) as cluster,
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "dask",
                "spec",
                cluster.scheduler_address,
                "--spec",
                json.dumps(spec),
            ],
            env=os.environ
            | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(dask.config.config)},
            stderr=subprocess.DEVNULL,
        ) as host,
    ):
        try:
            cluster.wait_for_workers(workers, 300)
            start = time.process_time()
            report = spkarchive.index(
                audio=[first.parent], archive=archive, cluster=cluster.scheduler_address
            )
            each = (time.process_time() - start) / report.copies
        finally:
            host.kill()
    what = f"CPU of scheduler and driver for each show, with {workers} workers"
    yield Row(what, f"{each * 1000:.1f} ms")


PARTS = {part.__name__: part for part in (day, memory, scaling, files, rerun, feeding, kills)}


def rows(*names: str) -> Rows:
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            yield from PARTS[name](Path(folder))


if __name__ == "__main__":
    for row in rows(*sys.argv[1:]):
        print(*row[:3], sep="\t")
