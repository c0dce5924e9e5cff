"""Nodes as SLURM jobs. dask-jobqueue writes and submits them, with the site's settings for it."""

import asyncio
import getpass
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dask_jobqueue.slurm import SLURMJob

from spkarchive.compute.launch.autoscaler import Launcher, stderr_tail
from spkarchive.compute.launch.node import WorkerConfig
from spkarchive.compute.profiles import SlurmProfile
from spkarchive.errors import UserError
from spkarchive.storage.files import writing

JOB_NAME = "spkarchive-workers"
POLL_SECONDS = 5
ANSWER_SECONDS = 120
_OVERRIDING = (
    *("job_name", "output", "error", "timelimit", "requeue", "array_inx", "wait"),
    *("mem_per_cpu", "mem_per_node"),
)


class _Job(SLURMJob):
    def __init__(self, profile: SlurmProfile, command: str) -> None:
        super().__init__(
            queue=profile.partition,
            account=profile.account,
            cores=profile.cores,
            processes=profile.cores,
            memory=f"{profile.cores * profile.gigabytes_per_core} GiB",
            walltime=profile.walltime,
            job_name=JOB_NAME,
            job_extra_directives=[
                f'--output="{profile.logs}/%j.log"',
                "--no-requeue",
                *profile.directives,
            ],
            job_script_prologue=profile.prologue or None,
        )
        self._command_template = command
        # These variables would override the script's own directives.
        ours = [*_OVERRIDING, *(key for key in ("partition", "account") if getattr(profile, key))]
        names = (f"SBATCH_{option.upper()}" for option in ours)
        if unset := [f"-u {name}" for name in names if name in os.environ]:
            self.submit_command = " ".join(["env", *unset, SLURMJob.submit_command])

    @contextmanager
    def job_file(self) -> Iterator[str]:
        """The script holds the run's key, and dask-jobqueue's own file is readable by all."""
        with tempfile.NamedTemporaryFile("w", suffix=".sh") as file:
            file.write(self.job_script())
            file.flush()
            yield file.name


class SlurmLauncher(Launcher):
    def __init__(self, profile: SlurmProfile, config: WorkerConfig, command: str) -> None:
        self.hosts, self.workers = ["SLURM"] * profile.max_jobs, profile.cores
        self._profile, self._command = profile, command
        self._config = config._replace(workers=profile.cores)
        self._jobs: dict[str, str] = {}
        self._polled = time.monotonic()
        with writing(profile.logs):
            Path(profile.logs).mkdir(parents=True, exist_ok=True)

    def start(self, host: str, name: str) -> None:
        config = self._config._replace(name=name).line()
        job = _Job(self._profile, f"{self._command} <<'CONFIG'\n{config}CONFIG")
        try:
            asyncio.run(job.start())
        except OSError as error:
            raise UserError(f"cannot run sbatch: {error.strerror}") from None
        except (RuntimeError, ValueError) as error:
            raise UserError(stderr_tail(str(error).rpartition("stderr:")[2])) from None
        self._jobs[name] = str(job.job_id)

    def ended(self) -> dict[str, str]:
        if not self._jobs or time.monotonic() - self._polled < POLL_SECONDS:
            return {}
        user = getpass.getuser()
        listed = _ask("squeue", "--all", "--noheader", "--format=%i", f"--user={user}")
        self._polled = time.monotonic()
        if listed is None:  # The controller is busy or restarting, and the jobs run on.
            return {}
        alive = set(listed.split())
        return {
            name: self._stderr_tail(job) for name, job in self._jobs.items() if job not in alive
        }

    def stop(self, names: Sequence[str], failed: bool = False) -> None:
        jobs = [self._jobs.pop(name) for name in names]
        if jobs and not failed:
            _ask("scancel", "--quiet", *jobs)
            for job in jobs:
                with suppress(OSError):
                    self._log(job).unlink()

    def _log(self, job: str) -> Path:
        return Path(self._profile.logs, f"{job}.log")

    def _stderr_tail(self, job: str) -> str:
        try:
            return f"{stderr_tail(self._log(job).read_text(errors='replace'))} ({self._log(job)})"
        except OSError:
            return f"job {job} left no log: the nodes must be able to write to {self._profile.logs}"


def _ask(*command: str) -> str | None:
    """A SLURM command's output, or None if it failed."""
    # A user's SQUEUE_STATES or SCANCEL_PARTITION would hide our jobs from these commands.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=ANSWER_SECONDS, env=env
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
