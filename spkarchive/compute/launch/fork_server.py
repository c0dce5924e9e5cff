"""A process that imports the workers' libraries once, while the driver imports its own.

Local workers are forked from it, and so start at once. Only the command line uses it: it keeps
the environment of its start, which a Python program may change between calls.
"""

import atexit
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import forkserver, resource_tracker
from typing import Any

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # With Dask's 64 kB, glibc hands every temporary array back to the kernel. Arrays of a whole
    # show do go back, or they would leave holes that add a sixth to a worker's memory.
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(12 << 20),
}
_PRELOADED = [
    "spkarchive.compute.submission",
    "spkarchive.indexing.file_task",
    "spkarchive.formats.audio.compressed",
]
_PRELOADED_FOR_NETWORKS = ["spkarchive.core.models.quantization", "scipy.cluster.hierarchy"]
"""None of either list may start a thread as it is imported, as ONNX Runtime does."""

_server: Any = forkserver._forkserver
_allowed = False


@contextmanager
def quiet_spawning() -> Iterator[None]:
    """Threads started in the block, and the processes that they spawn, ignore Ctrl-C."""
    # After a kill, Python's tracker removes the semaphores that are left, and would warn of each.
    sys.warnoptions.append("ignore:resource_tracker")
    resource_tracker.ensure_running()  # Its first start would also unblock the signal.
    sys.warnoptions.pop()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def allow_fork_server() -> None:
    global _allowed
    _allowed = True


def start_fork_server(networks: bool = False) -> None:
    """Returns at once. If the server is not allowed or cannot start, workers are spawned."""
    if not _allowed or has_fork_server():
        return
    before = dict(os.environ)
    # Before 3.13 the server would import from the working folder, and not from our `sys.path`.
    paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    os.environ.update(changed := WORKER_ENVIRONMENT | paths)
    forkserver.set_forkserver_preload(_PRELOADED + _PRELOADED_FOR_NETWORKS * networks)
    try:
        with suppress(OSError), quiet_spawning():  # TMPDIR may be too long for a socket's name.
            forkserver.ensure_running()
            atexit.register(_stop)
    finally:
        for name in changed.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def has_fork_server() -> bool:
    return _server._forkserver_pid is not None


def _stop() -> None:
    """It would else finish its imports after a short run, and hold that run's output open."""
    with suppress(OSError):
        os.kill(_server._forkserver_pid, signal.SIGKILL)
        os.waitpid(_server._forkserver_pid, 0)
