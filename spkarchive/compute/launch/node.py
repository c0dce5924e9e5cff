"""The workers of one SLURM job or SSH session: `python -m spkarchive.compute.launch.node`.

Its `WorkerConfig` comes as one line on standard input, which keeps the run's key off command lines.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from typing import NamedTuple, NoReturn

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Security
from distributed.comm import connect, get_address_host

from spkarchive.compute.launch.fork_server import quiet_spawning
from spkarchive.compute.launch.local import (
    CONNECT_SECONDS,
    NO_HTTP,
    SILENT_LOGS,
    dask_settings,
)


class WorkerConfig(NamedTuple):
    address: str
    certificate: str
    key: str
    hang_seconds: float
    workers: int | None
    ports: str | None
    name: str = ""
    ends_with_input: bool = False

    def line(self) -> str:
        return json.dumps(self._asdict()) + "\n"


def node_of(worker_name: str) -> str:
    return worker_name.rpartition("-")[0]


async def _serve(config: WorkerConfig) -> str:
    """Run the workers until the scheduler is gone. The result is what went wrong, if anything."""
    security = Security(
        require_encryption=True,
        tls_ca_file=config.certificate,
        tls_worker_cert=config.certificate,
        tls_worker_key=config.key,
    )
    try:
        arguments = security.get_connection_args("worker")
        trial = await connect(config.address, 3 * CONNECT_SECONDS, **arguments)
        await trial.close()
    except OSError as error:
        return (
            f"cannot reach the run at {config.address} ({error.__cause__ or error}): "
            "check `host` in the profile, the firewall and the clocks"
        )
    nannies = [
        Nanny(
            config.address,
            name=f"{config.name}-{number}",
            host=get_address_host(trial.local_address),
            nthreads=1,
            memory_limit=0,
            security=security,
            port=config.ports,
            worker_port=config.ports,
            death_timeout=300,
            silence_logs=SILENT_LOGS,
            **NO_HTTP,
        )
        for number in range(config.workers or CPU_COUNT)
    ]
    try:
        await asyncio.gather(*nannies)
    except Exception as error:
        return f"{error} {error.__cause__ or ''}"
    # A node that has lost a worker for good is replaced whole.
    ends = [asyncio.create_task(nanny.finished()) for nanny in nannies]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    return ""


def _leave(problem: str) -> NoReturn:
    """At once, not after the running tasks. Dask's workers end with their parent."""
    if problem:
        print(problem, file=sys.stderr, flush=True)
    os._exit(bool(problem))


def _leave_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    _leave("")


async def _main() -> None:
    config = WorkerConfig(**json.loads(sys.stdin.readline()))
    if config.ends_with_input:
        threading.Thread(target=_leave_with_input, daemon=True).start()
    logging.disable()
    with dask.config.set(dask_settings(config.hang_seconds)), quiet_spawning():
        _leave(await _serve(config))


if __name__ == "__main__":
    asyncio.run(_main())
