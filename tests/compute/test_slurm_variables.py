"""The user's SLURM variables do not filter or override what a run asks of SLURM."""

import os

from spkarchive.compute.launch import slurm
from spkarchive.compute.launch.node import WorkerConfig
from spkarchive.compute.profiles import SlurmProfile


def test_variables_neither_hide_a_job_nor_override_its_profile(tmp_path, monkeypatch):
    programs = {
        "sbatch": f"env > {tmp_path}/seen; echo Submitted batch job 7",
        "squeue": '[ -n "$SQUEUE_STATES" ] || echo 7',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("SQUEUE_STATES", "SBATCH_TIMELIMIT", "SBATCH_PARTITION", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0)
    profile = SlurmProfile(partition="night", logs=str(tmp_path))
    launcher = slurm.SlurmLauncher(profile, WorkerConfig("", "", "", 1, None, None), "true")
    launcher.start("SLURM", "node0")
    assert launcher.ended() == {}
    seen = (tmp_path / "seen").read_text().splitlines()
    assert [line for line in seen if line.startswith("SBATCH_")] == ["SBATCH_ACCOUNT=1"]
