"""Starts the cluster of a profile, or joins it if it runs already."""

import gc
import logging
import signal
import ssl
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from distributed import Client, Security, SpecCluster
from distributed.versions import VersionMismatchWarning

from spkarchive.compute.launch.autoscaler import Autoscaler
from spkarchive.compute.launch.local import CONNECT_SECONDS, local_cluster
from spkarchive.compute.launch.remote import remote_cluster
from spkarchive.compute.profiles import LocalProfile, Profile, RemoteProfile, SchedulerProfile
from spkarchive.errors import UserError

_log = logging.getLogger(__name__)

_LARGE_TASK = "distributed.admin.large-graph-warning-threshold"


@contextmanager
def connect(
    profile: Profile, tasks: int | None, note: Callable[[str], None]
) -> Iterator[tuple[Client, Autoscaler | None]]:
    with ExitStack() as stack:
        # Training sends tens of megabytes with a task on purpose.
        stack.enter_context(dask.config.set({_LARGE_TASK: "1 GB"}))
        autoscaler = None
        # Starting Dask takes a moment, and interrupting it leaves tracebacks from every process.
        with nullcontext() if isinstance(profile, SchedulerProfile) else _stops_deferred():
            if isinstance(profile, LocalProfile):
                workers = profile.workers or CPU_COUNT
                workers = min(workers, tasks or workers)
                local = local_cluster(workers, profile.hang_seconds, Security.temporary())
                cluster: SpecCluster = stack.enter_context(local)
                address, security = cluster.scheduler_address, cluster.security
            elif isinstance(profile, RemoteProfile):
                cluster, autoscaler = stack.enter_context(remote_cluster(profile, note))
                address, security = cluster.scheduler_address, cluster.security
            else:
                assert isinstance(profile, SchedulerProfile)
                address, security = profile.address, _security(profile)
            client = _client(address, security)
            stack.callback(client.close)
        _log.info("connected to the scheduler at %s", address)
        yield client, autoscaler


@contextmanager
def _stops_deferred() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect when the block ends."""
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _security(profile: SchedulerProfile) -> Security | None:
    """None leaves it to Dask's own configuration."""
    for path in filter(None, (profile.ca_file, profile.certificate, profile.key)):
        try:
            Path(path).open("rb").close()
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
    if profile.ca_file is None:
        return None
    return Security(
        require_encryption=True,
        tls_ca_file=profile.ca_file,
        tls_client_cert=profile.certificate,
        tls_client_key=profile.key,
    )


def _client(address: str, security: Security | None) -> Client:
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
    except ssl.SSLError as error:
        cause = f"the profile's certificates or key cannot be used ({error})"
    except FileNotFoundError:
        cause = "a certificate or key that Dask's configuration names is missing"
    except TypeError as error:
        is_tls = address.startswith("tls:")
        cause = "TLS needs a profile that names the certificates" if is_tls else str(error)
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error.__cause__ or error)
    gc.collect()  # Closes the half-started client, which would block any thread that collects it.
    raise UserError(f"cannot reach a Dask scheduler at {address}: {cause}")
