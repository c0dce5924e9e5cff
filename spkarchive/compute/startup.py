"""Opens the pool that `--workers` and `--cluster` ask for. Dask is imported only then."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from spkarchive.compute.launch.fork_server import start_fork_server
from spkarchive.compute.pool import InProcessPool, Pool
from spkarchive.compute.preflight import Needs
from spkarchive.compute.profiles import ClusterOptions, LocalProfile, chosen_profile
from spkarchive.progress import SILENT, Progress


@contextmanager
def open_pool(
    options: ClusterOptions,
    tasks: int | None = None,
    needs: Needs | None = None,
    progress: Progress = SILENT,
) -> Iterator[Pool]:
    """A pool on the chosen cluster. A local one has no more workers than there are `tasks`.

    Workers of any other are checked for this version of spkarchive, and for the `needs`.
    """
    profile = chosen_profile(options)
    if isinstance(profile, LocalProfile):
        start_fork_server()

    from spkarchive.compute.cluster_pool import ClusterPool
    from spkarchive.compute.launch.client import connect

    with connect(profile, tasks, progress.note) as (client, autoscaler):
        pool = ClusterPool(client, profile, autoscaler, needs or Needs(), progress.note)
        pool.check_workers()
        yield pool


def open_pool_if(
    worth_it: bool, options: ClusterOptions, tasks: int, needs: Needs, progress: Progress
) -> AbstractContextManager[Pool]:
    """Work that is not worth a cluster stays in this process, unless the user has named one."""
    if tasks and (worth_it or options.cluster or options.workers):
        return open_pool(options, tasks, needs, progress)
    return nullcontext(InProcessPool())
