"""The review server on the simulated archive of 10,000 hours, through its real command.

Pages are timed as they are first asked for, and again while thirty voices are being named, with the
totals and the tracking going on behind them. It takes 4 minutes and 5 GB of temporary disk.

    python -m benchmarks.review [FOLDER]     keeps the archive in FOLDER for the next time
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from html import unescape
from pathlib import Path

import httpx
import psutil

from benchmarks.archive_scale import HOURS, SAMPLE
from benchmarks.costs import cost_of, grown, measured
from benchmarks.material import ffmpeg
from benchmarks.rows import Row, at_most
from spkarchive.archive.fingerprint import identify
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio import AudioReader
from spkarchive.identities.update import writer_of
from spkarchive.storage.files import key_of

NEEDS_SHARED = False
CODECS = {
    "MP2": ("mp2", "-b:a", "192k"),
    "MP3": ("mp3", "-b:a", "128k"),
    "MP3 of variable bit rate": ("mp3", "-q:a", "5"),
}
SHOWS = {codec: f"2020-01-01/{hour:02}00" for hour, codec in enumerate(CODECS)}
PAGES = (
    *("index.html", "people.html", "people.html?q=march&sort=label", "shows.html?q=john"),
    *("voices.html", "suggestions.html", "pairs.html", "repeats.html", "history.html"),
    *(f"shows/{key_of(SHOWS['MP2'])}.html", f"people/{key_of('john')}.html"),
    *("search.html?name=John", "search.html?programme=Programme+7&since=2020-09-01"),
)


def prepare(folder: Path) -> None:
    """The archive, with a name, a programme for each hour, and real audio behind `SHOWS`."""
    archive = folder / "archive"
    cost_of("-m", "benchmarks.archive_scale", "build", archive, HOURS)
    measured("enroll", "John", SAMPLE / "enrol/john.opus", "--archive", archive)
    starts = (datetime(2020, 1, 1) + timedelta(hours=hour) for hour in range(HOURS))
    lines = (f"{start},Programme {start.hour},Presenter {start.hour}\n" for start in starts)
    (folder / "schedule.csv").write_text("start,title,presenter\n" + "".join(lines))
    measured("attach", "schedule", folder / "schedule.csv", "--archive", archive)
    with writer_of(str(archive)) as writer:
        for number, (codec, (suffix, *options)) in enumerate(CODECS.items()):
            minute, hour = (folder / f"{name}{number}.{suffix}" for name in ("minute", "hour"))
            source = SAMPLE / "shows/morning.opus"
            ffmpeg("-i", source, "-t", 60, "-ar", 48000, "-ac", 2, *options, minute)
            ffmpeg("-stream_loop", 59, "-i", minute, "-c", "copy", hour)
            seconds = sum(map(len, AudioReader(str(hour)).blocks())) / SAMPLE_RATE
            size, file_hash, body = identify(str(hour))
            held = {"location": str(hour), "size": size, "file_hash": file_hash, "body": body}
            writer.shows.put(writer.shows[SHOWS[codec]]._replace(seconds=seconds, **held))
        writer.commit()


@contextmanager
def serving(archive: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    command = ["-m", "spkarchive", "review", "--archive", archive, "--port", "0", "--no-browser"]
    with psutil.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            with httpx.Client(
                base_url=address.partition("?")[0], trust_env=False, timeout=600
            ) as client:
                client.get(address.replace("?", "report.css?")).raise_for_status()
                yield client, server
        finally:
            for process in [*server.children(), server][::-1]:
                process.kill()


def peak_gigabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9


def measure(archive: Path) -> Iterator[Row]:
    times = defaultdict(list)
    began = time.monotonic()
    with serving(archive) as (client, server):
        yield Row(f"{HOURS:,} h: until the address is printed", f"{time.monotonic() - began:.1f} s")

        def timed(kind: str, path: str, method: str = "GET", **request) -> httpx.Response:
            wall, cpu = time.monotonic(), sum(server.cpu_times()[:2])
            response = client.request(method, path, **request).raise_for_status()
            cpu = sum(server.cpu_times()[:2]) - cpu
            times[kind].append((time.monotonic() - wall, cpu, path))
            return response

        for path in PAGES:
            timed("slowest page", path)
        for codec, show in SHOWS.items():
            for second in (3590, 1800, 900, 0):
                first = {"Range": f"bytes={2 * SAMPLE_RATE * second}-"}
                timed(f"sound in an hour of {codec}", f"audio/{key_of(show)}.wav", headers=first)
        cards = re.findall(r"data-typed data-change='(.*?)'", client.get("voices.html").text)
        steps = []
        for number, card in enumerate(cards):
            change = json.loads(unescape(card)) | {"name": f"Name {number}"}
            steps.append(timed("slowest edit", "edit", "POST", json=change).json()["step"])
            client.get("state")
            timed("slowest page between edits", PAGES[number % len(PAGES)])
        began, most = time.monotonic(), 0.0
        while client.get("state").json()["updating"]:
            with suppress(OSError, TypeError):  # It has just ended.
                most = max([most, *map(peak_gigabytes, server.children())])
            time.sleep(1)
        took = f"{time.monotonic() - began:.0f} s, in a process of {most:.2f} GB"
        yield Row(f"{HOURS:,} h: until {len(steps)} names are tracked and shown", took)
        for path in PAGES:
            timed("slowest page", path)
        for step in steps:
            timed("slowest edit", "edit", "POST", json={"action": "undo", "subject": step})
        peak = peak_gigabytes(server)
    for kind, found in times.items():
        target = 0.5 if kind == "slowest edit" else 1
        most_cpu, path = max(one[1:] for one in found)
        more = f" (most CPU: {most_cpu:.2f} s{f', {path}' if 'page' in kind else ''})"
        yield at_most(f"{HOURS:,} h: {kind}", max(found)[0], target, "{:.2f} s", more)
    yield at_most(f"{HOURS:,} h: the server's peak memory", peak, 1, "{:.2f} GB")


def rows(kept: str = "") -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(kept or temporary).resolve()
        if not (folder / "archive").exists():
            prepare(folder)
        yield from measure(folder / "archive")
        cost = measured("report", "--archive", folder / "archive", "-o", f"{temporary}/pages")
        yield Row(f"{HOURS:,} h: `report`", f"{grown(cost)} ({cost.cpu_seconds:.1f} CPU s)")


if __name__ == "__main__":
    for row in rows(*sys.argv[1:]):
        print(*row[:3], sep="  |  ", flush=True)
