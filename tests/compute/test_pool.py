import gc
import itertools
import math
import operator
import socket
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security
from pool_tasks import die_on_three, meet_another_process, wait_for

from spkarchive.compute.launch.client import connect
from spkarchive.compute.pool import BATCH_BYTES, Crash, InProcessPool, attempt_batched
from spkarchive.compute.profiles import ClusterOptions, LocalProfile
from spkarchive.compute.startup import open_pool
from spkarchive.errors import UserError


@pytest.fixture
def pool(cluster):
    with open_pool(ClusterOptions(cluster=cluster)) as opened:
        yield opened


def test_a_slow_item_does_not_hold_back_the_others(pool, tmp_path):
    slow = tmp_path / "later"
    results = pool.map(wait_for, [slow, tmp_path])
    assert next(results) == tmp_path
    slow.touch()
    assert list(results) == [slow]


def test_items_are_drawn_as_workers_become_free(pool):
    numbers = itertools.count()
    doubled = pool.map(partial(operator.mul, 2), numbers, ordered=True)
    assert list(itertools.islice(doubled, 10)) == list(range(0, 20, 2))
    assert next(numbers) < 40


def test_work_is_spread_single_threaded_and_ordered_when_asked(pool, tmp_path):
    (folder := tmp_path / "processes").mkdir()
    results = pool.map(partial(meet_another_process, folder), range(2), ordered=True)
    assert list(results) == [(0, 1), (1, 1)]


def test_what_the_entries_of_a_result_share_is_sent_once(pool):
    [entries] = pool.map(partial(operator.mul, [np.zeros(3)]), [32])
    assert len(entries) == 32
    assert len(set(map(id, entries))) == 1


def test_an_exception_reaches_the_caller(pool):
    for each in (pool, InProcessPool()):
        with pytest.raises(ZeroDivisionError):
            list(each.map(partial(operator.truediv, 1), [1, 0]))


@pytest.mark.slow
def test_a_crash_is_blamed_on_its_item_alone():
    impatient = {"distributed.deploy.lost-worker-timeout": "0s"}  # A restart must outlive it.
    with dask.config.set(impatient), open_pool(ClusterOptions(workers=1)) as own:
        results = dict(own.attempt(die_on_three, range(6), ordered=True))
    assert list(results.items()) == [(n, Crash() if n == 3 else n) for n in range(6)]


class Fragile(InProcessPool):
    """Notes its tasks, and loses every one that holds the number 3."""

    def __init__(self):
        self.tasks = []

    def attempt(self, function, items, ordered=False, until=math.inf):
        for task, result in super().attempt(function, items):
            self.tasks.append(held := task if isinstance(task, list) else [task])
            yield task, Crash() if 3 in held else result


def test_small_items_share_tasks_but_not_a_crash():
    def size(number):
        return BATCH_BYTES if number == 100 else 1

    pool = Fragile()
    results = attempt_batched(pool, operator.neg, range(640), size, math.inf)
    assert list(results) == [(n, Crash() if n == 3 else -n) for n in range(640)]
    assert [100] in pool.tasks and list(range(10, 20)) in pool.tasks


def test_the_last_items_run_largest_first_if_any_order_will_do(monkeypatch):
    monkeypatch.setattr(pool := InProcessPool(), "threads", lambda: 2)
    for free, order in ((True, [0, 1, *range(9, 1, -1)]), (False, list(range(10)))):
        assert [n for n, _ in attempt_batched(pool, abs, range(10), int, any_order=free)] == order


def test_a_script_on_standard_input_can_start_workers():
    script = (
        "from spkarchive.compute.startup import ClusterOptions, open_pool\n"
        "with open_pool(ClusterOptions(workers=1)) as pool: print(*pool.map(abs, [-7]))"
    )
    assert subprocess.check_output([sys.executable, "-"], input=script, text=True) == "7\n"


def test_a_bad_address_is_a_clear_error():
    threads = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as own:
        options = ClusterOptions(cluster=f"nonsense://127.0.0.1:{own.getsockname()[1]}")
        with pytest.raises(UserError, match="cannot reach a Dask scheduler"), open_pool(options):
            pass
    assert "IO loop" not in {thread.name for thread in set(threading.enumerate()) - threads}


def test_workers_in_the_callers_process_leave_its_collector_alone():
    before = gc.get_threshold()
    with (
        LocalCluster(
            n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
        ) as own,
        open_pool(ClusterOptions(cluster=own.scheduler_address)) as pool,
    ):
        assert list(pool.map(operator.neg, [1])) == [-1]
    assert gc.get_threshold() == before


def test_a_local_cluster_admits_no_client_without_its_key_and_serves_no_pages():
    def listeners():
        own = psutil.Process()
        found = (s for p in (own, *own.children(recursive=True)) for s in p.net_connections())
        return {s.laddr for s in found if s.status == psutil.CONN_LISTEN}

    def answer(address, path):
        with closing(HTTPConnection(*address)) as connection:
            try:
                connection.request("GET", path)
                return connection.getresponse().status
            except (OSError, HTTPException):
                return None

    before = listeners()
    strict = {"distributed.comm.require-encryption": True}  # as a site's DASK_CONFIG may say
    with dask.config.set(strict), connect(LocalProfile(workers=1), 1, print) as (client, _):
        assert client.submit(operator.neg, 1).result() == -1
        addresses = [client.scheduler.address, *client.nthreads()]
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        with pytest.raises(OSError):
            Client(addresses[0], security=Security.temporary(), timeout=1, set_as_default=False)
        paths = ("/health", "/metrics", "/json/identity.json", "/info/main/workers.html", "/status")
        opened = listeners() - before
        assert {address.ip for address in opened} == {"127.0.0.1"}
        assert {answer(address, path) for address in opened for path in paths} == {None, 404}
    gc.collect()
