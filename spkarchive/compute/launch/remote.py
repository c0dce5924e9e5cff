"""A scheduler in this process, and nodes elsewhere that reach it over TLS with a one-run key."""

import shlex
import socket
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import dask
from distributed import Scheduler, Security, SpecCluster
from distributed.utils import sync

from spkarchive.compute.launch import node
from spkarchive.compute.launch.autoscaler import Autoscaler, Launcher
from spkarchive.compute.launch.local import NO_HTTP, SILENT_LOGS, dask_settings
from spkarchive.compute.profiles import RemoteProfile, SlurmProfile, SshProfile
from spkarchive.errors import UserError

_Launch = Callable[[node.WorkerConfig, str], Launcher]


@contextmanager
def remote_cluster(
    profile: RemoteProfile, note: Callable[[str], None]
) -> Iterator[tuple[SpecCluster, Autoscaler]]:
    security = Security.temporary()
    try:
        launch = _launcher(profile)
    except ImportError:
        raise UserError(
            f"a profile of kind {profile.kind!r} needs spkarchive's extra [{profile.kind}]: "
            f'run `pip install ".[{profile.kind}]"` in its checkout'
        ) from None
    with dask.config.set(dask_settings(profile.hang_seconds)), _serve(profile, security) as cluster:
        config = node.WorkerConfig(
            address=cluster.scheduler_address,
            certificate=security.tls_worker_cert,
            key=security.tls_worker_key,
            hang_seconds=profile.hang_seconds,
            workers=None,
            ports=profile.worker_ports,
        )
        python = profile.python or sys.executable
        home = "~/" * python.startswith("~/")
        # With -P, a folder named like a package in the working folder is not imported.
        command = f"exec {home}{shlex.quote(python.removeprefix(home))} -P -m {node.__name__}"
        with Autoscaler(
            launch(config, command), partial(_loads, cluster.scheduler), note
        ) as autoscaler:
            yield cluster, autoscaler


def _launcher(profile: RemoteProfile) -> _Launch:
    if isinstance(profile, SlurmProfile):
        from spkarchive.compute.launch.slurm import SlurmLauncher

        return partial(SlurmLauncher, profile)
    from spkarchive.compute.launch.ssh import SshLauncher

    assert isinstance(profile, SshProfile)
    return partial(SshLauncher, profile)


def _serve(profile: RemoteProfile, security: Security) -> SpecCluster:
    host = profile.host or socket.gethostname()
    try:
        options = {"host": socket.gethostbyname(host), "port": profile.port, **NO_HTTP}
        options |= {"protocol": "tls", "security": security}
        return SpecCluster(
            scheduler={"cls": Scheduler, "options": options},
            security=security,
            silence_logs=SILENT_LOGS,
        )
    except (OSError, RuntimeError) as error:
        while isinstance(error.__cause__, OSError | RuntimeError):
            error = error.__cause__
        raise UserError(
            f"cannot listen for workers on {host} ({error}): check `host` and `port` in the profile"
        ) from None


def _loads(scheduler: Scheduler) -> Counter[str]:
    async def count() -> Counter[str]:
        loads: Counter[str] = Counter()
        for worker in scheduler.workers.values():
            loads[node.node_of(str(worker.name))] += len(worker.processing)
        return loads

    return sync(scheduler.loop, count)
