"""The local cluster, and Dask's settings for every process that spkarchive starts."""

import asyncio
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
import distributed.utils
from distributed import LocalCluster, Security

from spkarchive.compute.launch.fork_server import (
    WORKER_ENVIRONMENT,
    has_fork_server,
    quiet_spawning,
)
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
        "distributed.nanny.pre-spawn-environ": dict(WORKER_ENVIRONMENT),
    }


@contextmanager
def local_cluster(
    workers: int, hang_seconds: float = HANG_SECONDS, security: Security | None = None
) -> Iterator[LocalCluster]:
    """One process and one thread per worker, with every listener on loopback.

    Without `security`, any user of this machine can run code on it.
    """
    settings = dask_settings(hang_seconds)
    if has_fork_server():
        settings["distributed.worker.multiprocessing-method"] = "forkserver"
        distributed.utils._forkserver_preload_set = True  # Or Dask imports pandas, to preload it.
    with ExitStack() as stack:
        if (main := vars(sys.modules["__main__"])).get("__file__") == "<stdin>":
            # A spawned worker would try to run that file again.
            stack.callback(main.update, __file__=main.pop("__file__"))
        stack.enter_context(dask.config.set(settings))
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="spkarchive-", ignore_cleanup_errors=True)
        )
        with quiet_spawning():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                security=security,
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
