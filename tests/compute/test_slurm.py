"""A one-node SLURM, on a machine of the test's own."""

import json
import os
import sys
from pathlib import Path

import pytest
from cluster_helpers import (
    assert_only_tls_is_open,
    record_shows,
    train_index_and_track,
    write_profile,
)
from processes import SPKARCHIVE, Faults, Machine, wait_until
from scoring_helpers import REPOSITORY

from spkarchive.compute.launch.slurm import JOB_NAME

pytestmark = pytest.mark.system("munged", "slurmctld", "slurmd", "sbatch", "ps")

CONFIGURATION = """
ClusterName=test
SlurmctldHost={name}({address})
SlurmUser=root
AuthInfo=cred_expire=30
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
ReturnToService=2
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
NodeName={name} NodeAddr={address} CPUs=8 RealMemory=32000
PartitionName=night Nodes={name} Default=YES State=UP
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("slurm")) as machine:
        configuration = machine.folder / "slurm.conf"
        configuration.write_text(CONFIGURATION.format(name=machine.NAME, address=machine.ADDRESS))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        machine.env = {"SLURM_CONF": str(configuration), "PATH": path}
        machine.run("mkdir", "-m", "755", "/run/munge", "/run/state", "/run/spool")
        machine.run("mungekey", "--keyfile=/run/key")
        files = ("--key-file=/run/key", "--seed-file=/run/seed")
        daemons = [machine.start("munged", "--foreground", "--force", *files)]
        wait_until(lambda: machine.succeeds("munge", "--no-input"), *daemons)
        daemons += [machine.start(daemon, "-D") for daemon in ("slurmctld", "slurmd")]
        wait_until(lambda: machine.succeeds("sh", "-c", "sinfo -h -o %T | grep -x idle"), *daemons)
        yield machine


def profile(folder, **settings):
    usual = {"kind": "slurm", "cores": 1, "max_jobs": 1, "logs": folder / "logs"}
    return write_profile(folder / "slurm.toml", **usual | settings)


def jobs(slurm, *filters):
    return slurm.run("squeue", "--noheader", "--format=%i", *filters).split()


def test_training_indexing_and_tracking(slurm, sample, tmp_path):
    where = ("--cluster", profile(tmp_path, cores=2), "--json")

    def run(*arguments):
        return json.loads(slurm.run(*SPKARCHIVE, *arguments, *where))

    assert train_index_and_track(run, sample / "shows", sample / "targets.csv", tmp_path)
    wait_until(lambda: not jobs(slurm))
    assert not list((tmp_path / "logs").iterdir())


def test_workers_and_driver_outlive_their_wall_times(slurm, tmp_path):
    audio, faults = record_shows(tmp_path / "audio"), Faults(tmp_path / "faults")
    faults.set("b.wav", "wait")
    before, log = slurm.listening(), tmp_path / "driver.log"
    script = ("sbatch", "--parsable", f"--output={log}", REPOSITORY / "deploy/index.sbatch")
    index = (audio, "--archive", tmp_path / "archive", "--cluster", profile(tmp_path))
    driver = slurm.run(*script, *index, env=faults.env).strip()
    wait_until(lambda: faults.decoders("b.wav"))
    assert_only_tls_is_open(slurm, before)

    (first,) = jobs(slurm, f"--name={JOB_NAME}")
    slurm.run("scontrol", "update", f"JobId={first}", "EndTime=now+15")
    wait_until(lambda: first in jobs(slurm, "--states=TIMEOUT"))
    wait_until(lambda: len(faults.decoders("b.wav")) > 1 and jobs(slurm, "--states=RUNNING")[1:])

    slurm.run("scancel", "--batch", "--signal=USR1", driver)
    wait_until(lambda: "Stopped." in log.read_text())
    faults.clear("b.wav")
    wait_until(lambda: "holds 3 shows" in log.read_text())
    assert "Failed" not in log.read_text()
    wait_until(lambda: not jobs(slurm))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"partition": "day"}, "invalid partition"),
        ({"python": "/absent/python"}, "/absent/python: No such file"),
    ],
    ids=["partition", "python"],
)
def test_jobs_that_cannot_start_are_explained(slurm, tmp_path, mistake, message):
    audio = record_shows(tmp_path / "audio")
    where = ("--archive", tmp_path / "archive", "--cluster", profile(tmp_path, **mistake))
    run = slurm.start(*SPKARCHIVE, "index", audio, *where)
    run.finish(status=1)
    assert message in run.messages().partition("error: no worker could be started")[2]
