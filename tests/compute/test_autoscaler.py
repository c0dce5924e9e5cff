"""How many nodes run for how much work. The real launchers are tested with SLURM and sshd."""

import pytest
from processes import wait_until

from spkarchive.compute.launch import autoscaler
from spkarchive.compute.launch.autoscaler import Autoscaler, Launcher


class Queue(Launcher):
    """Nodes of four workers, which join at once."""

    hosts, workers = ("queue",) * 5, 4

    def __init__(self):
        self.loads = {}

    def start(self, host, name):
        self.loads[name] = 0

    def ended(self):
        return {}

    def stop(self, names, failed=False):
        for name in names:
            del self.loads[name]


def test_nodes_follow_the_work_and_a_busy_one_stays(monkeypatch):
    monkeypatch.setattr(autoscaler, "ADJUST_SECONDS", 0.01)
    monkeypatch.setattr(autoscaler, "IDLE_SECONDS", 0.02)
    queue = Queue()
    with Autoscaler(queue, queue.loads.copy, pytest.fail) as nodes:
        for tasks, wanted in ((5, 2), (float("inf"), 5), (9, 3)):
            nodes.want(tasks)
            wait_until(lambda wanted=wanted: len(queue.loads) == wanted)
        busy = list(queue.loads)[-1]
        queue.loads[busy] = 1
        nodes.want(0)
        wait_until(lambda: list(queue.loads) == [busy])
    assert not queue.loads
