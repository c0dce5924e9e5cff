"""The archive as the review server holds it: in memory, and following every change to it.

Edits are applied at once. What takes longer in a large archive (opening it again after a run,
summing over all shows, tracking names) goes on in the background, and the last result is used
meanwhile. So the time that a page or an edit takes does not grow with those.
"""

import ctypes
import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from spkarchive.archive.ledger import VOICES_FOLDER
from spkarchive.archive.manifest import MANIFEST
from spkarchive.progress import Progress
from spkarchive.storage.files import ZIPPED, locate, read_bytes, reading, sizes_in
from spkarchive.web.queues import LiveSite, Queues

QUICK_CPU_SECONDS = 0.2
"""A request waits for a computation that took less than this the last time."""
TRACKING_DELAY_SECONDS = 2.0
"""Edits that follow each other more closely are tracked together."""

_TRACK = (
    "import sys; from spkarchive.identities.update import update_unless_busy; "
    "from spkarchive.progress import SILENT; update_unless_busy(sys.argv[1], SILENT)"
)
_log = logging.getLogger(__name__)

Key = TypeVar("Key")
Value = TypeVar("Value")


class Latest(Generic[Key, Value]):
    """The value of `compute` for the latest key or, while that takes long, the one before."""

    def __init__(self, compute: Callable[[Key], Value], key: Key) -> None:
        self._compute, self._lock = compute, threading.Lock()
        self._worker = ThreadPoolExecutor(1)  # malloc reuses freed memory only within a thread.
        self._pending: Future[tuple[Key, Value, float]] | None = None
        self.key, self._value, self._cpu_seconds = self._worker.submit(self._timed, key).result()

    def get(self, key: Key, wait: bool = False) -> Value:
        """An error of the computation is raised once, and the next call tries again."""
        with self._lock:
            while self._pending or key != self.key:
                self._pending = self._pending or self._worker.submit(self._timed, key)
                if not (wait or self._cpu_seconds <= QUICK_CPU_SECONDS or self._pending.done()):
                    break
                pending, self._pending = self._pending, None
                self.key, self._value, self._cpu_seconds = pending.result()
            return self._value

    def _timed(self, key: Key) -> tuple[Key, Value, float]:
        began = time.thread_time()
        value = self._compute(key)
        _release_memory()
        return key, value, time.thread_time() - began


def _release_memory() -> None:
    """Without this, glibc keeps what each thread has freed: 300 MB on 10,000 hours."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class BackgroundTracker:
    """Tracks names after edits, as `enroll` and `fix` do.

    A process of its own does it, so that pages stay quick and the memory is given back.
    """

    def __init__(self, root: str, progress: Progress) -> None:
        self._root, self._progress = root, progress
        self._worker, self._closing = ThreadPoolExecutor(1), threading.Event()
        self._latest: Future[None] | None = None
        self._process: subprocess.Popen[str] | None = None
        self._requests = 0
        self.problem = ""
        """Why the last tracking failed, if it did."""

    @property
    def busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def request(self) -> None:
        self._requests += 1
        self._latest = self._worker.submit(self._track, self._requests, time.monotonic())

    def finish(self) -> None:
        """Wait for what is left to track. Ctrl-C gives that up, which loses no edit."""
        self._closing.set()
        if self.busy:
            self._progress.note("Tracking the last edits...")
        try:
            self._worker.shutdown()
        except KeyboardInterrupt as stop:
            self._worker.shutdown(wait=False, cancel_futures=True)
            if self._process:
                self._process.terminate()
            stop.add_note("All edits are saved: `spkarchive track` does the rest.")
            raise

    def _track(self, request: int, made: float) -> None:
        self._closing.wait(made + TRACKING_DELAY_SECONDS - time.monotonic())
        if request != self._requests:
            return
        command = [sys.executable, "-P", "-c", _TRACK, self._root]
        # In a session of its own, so that the Ctrl-C which ends the server does not reach it.
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, errors="replace", start_new_session=True
        ) as self._process:
            errors = self._process.communicate()[1].strip()
        self.problem = ""
        if status := self._process.returncode:
            cause = errors.rpartition("\n")[2].split(": ", 1)[-1] or f"exit status {status}"
            self.problem = f"The edits are saved, but names could not be tracked: {cause}"
            self._progress.warn(self.problem)
            _log.error("tracking ended with status %d", status)


class LiveArchive:
    def __init__(self, location: str, progress: Progress) -> None:
        self.root = location.rstrip("/")
        self._lock = threading.Lock()
        self._opened = Latest(lambda _: LiveSite.open(self.root), stamp := self._stamp())
        self._base = self._site = self._opened.get(stamp)
        self._queues = Latest(Queues, self._site)
        self.tracker = BackgroundTracker(self.root, progress)
        self.reopening = False
        """Whether a run has committed something that `site` does not have yet."""

    def site(self) -> LiveSite:
        """With every edit that is stored by now, whoever made it."""
        with self._lock:
            stamp = self._stamp()
            opened = self._opened.get(stamp)
            self.reopening = self._opened.key != stamp
            if opened is not self._base:
                self._base = self._site = opened
            self._site = self._site.with_labels(self._site.labels.refreshed())
            return self._site

    def queues(self, site: LiveSite) -> Queues:
        """Of `site` or, while those are being computed, of an earlier one.

        An earlier one that holds someone who has been forgotten since is never given.
        """
        queues = self._queues.get(site)
        if queues.site.edit_ids("forget") != site.edit_ids("forget"):
            return self._queues.get(site, wait=True)
        return queues

    def _stamp(self) -> object:
        """Changes whenever a run commits shows, voices or matches."""
        folder = f"{self.root}/{VOICES_FOLDER}"
        stores = sorted(name for name in sizes_in(folder) if "/" not in name)
        fs, path = locate(folder)
        with reading(folder):
            times = [fs.modified(f"{path}/{name}") for name in stores if name.endswith(ZIPPED)]
        return read_bytes(f"{self.root}/{MANIFEST}"), times
