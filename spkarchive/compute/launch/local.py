"""The local cluster, and Dask's settings for every process that spkarchive starts."""

import asyncio
import logging
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import LocalCluster

from spkarchive.compute.profiles import HANG_SECONDS

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
SILENT_LOGS = logging.CRITICAL + 1

NO_HTTP: dict[str, Any] = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
"""Dask always opens an HTTP port, which TLS does not cover: it gets no routes, on loopback."""


def dask_settings(hang_seconds: float) -> dict[str, Any]:
    return {
        # Tasks take seconds and return little: Dask's self-observation would only cost CPU.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "2s",
        "distributed.admin.tick.limit": "1h",
        "distributed.admin.tick.cycle": "10s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.admin.system-monitor.disk": False,
        "distributed.admin.system-monitor.gil.enabled": False,
        "distributed.scheduler.active-memory-manager.start": False,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        # The pool itself retries what a dead worker held.
        "distributed.scheduler.allowed-failures": 0,
        # Or a local worker that is restarting 15 s after an earlier death is closed for good.
        "distributed.deploy.lost-worker-timeout": "3650d",
        # For a host that is gone, and for a hang that keeps the GIL from the watchdog.
        "distributed.scheduler.worker-ttl": f"{2 * hang_seconds}s",
        "distributed.nanny.pre-spawn-environ": {
            "OMP_NUM_THREADS": 1,
            "OPENBLAS_NUM_THREADS": 1,
            "MKL_NUM_THREADS": 1,
            # With Dask's 64 kB, glibc hands every temporary array back to the kernel.
            "MALLOC_TRIM_THRESHOLD_": 64 << 20,
            "MALLOC_MMAP_THRESHOLD_": 32 << 20,
        },
    }


@contextmanager
def quiet_spawning() -> Iterator[None]:
    """Threads started in the block, and the workers that they spawn, are deaf to Ctrl-C."""
    # After a kill, Python's tracker removes the semaphores that are left, and would warn of each.
    sys.warnoptions.append("ignore:resource_tracker")
    resource_tracker.ensure_running()  # Its first start would also unblock the signal.
    sys.warnoptions.pop()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def local_cluster(workers: int, hang_seconds: float = HANG_SECONDS) -> Iterator[LocalCluster]:
    """One process and one thread per worker, with every listener on loopback."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(dask_settings(hang_seconds)))
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="spkarchive-", ignore_cleanup_errors=True)
        )
        with quiet_spawning():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=NO_HTTP["dashboard_address"],
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                local_directory=scratch,
                silence_logs=SILENT_LOGS,
            )
            stack.enter_context(cluster)
        stack.callback(cluster.sync, _end_workers, cluster)
        yield cluster


async def _end_workers(cluster: LocalCluster) -> None:
    """Without waiting for their tasks, whose results are whole or absent."""
    closing = (nanny.close(timeout=0.2) for nanny in cluster.workers.values())
    await asyncio.gather(*closing, return_exceptions=True)
