"""Cluster profiles: where a job runs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from spkarchive.errors import UserError
from spkarchive.formats.toml import read_toml, suggestion, validated
from spkarchive.locations import Location, absolute
from spkarchive.settings import Settings

HANG_SECONDS = 300.0

_Word = Annotated[str, Field(pattern=r"^[^\s-]\S*$")]


def names_a_profile(cluster: str) -> bool:
    return cluster.lower().endswith(".toml")


def _locate_profile(value: Any, info: ValidationInfo) -> Any:
    return absolute(value, info) if names_a_profile(str(value)) else value


class ClusterOptions(Settings):
    workers: int | None = Field(default=None, ge=1)
    """Workers of the local cluster; by default, one per core."""
    cluster: Annotated[str, BeforeValidator(_locate_profile)] | None = None
    """A cluster profile (a .toml file), or a scheduler's address."""


class Profile(Settings):
    kind: str
    hang_seconds: float = Field(default=HANG_SECONDS, gt=0, le=86400)
    """A file fails once its decoder has given nothing for this long."""
    wait_seconds: float = Field(default=600, gt=0)
    """A run stops once it has had no worker for this long."""


class LocalProfile(Profile):
    """Workers on this machine, reachable from nowhere else."""

    kind: Literal["local"] = "local"
    workers: int | None = Field(default=None, ge=1)
    """By default, one per core."""


class SchedulerProfile(Profile):
    """A Dask scheduler that runs already."""

    kind: Literal["scheduler"] = "scheduler"
    address: _Word
    """Such as tls://scheduler:8786."""
    ca_file: Location | None = None
    """The certificate that signed the cluster's certificates."""
    certificate: Location | None = None
    key: Location | None = None
    """The private key, unless the certificate's file holds it too."""

    @model_validator(mode="after")
    def _has_whole_tls(self) -> Self:
        if (self.ca_file or self.certificate or self.key) and not (
            self.ca_file and self.certificate and self.address.startswith("tls://")
        ):
            raise ValueError("TLS needs a tls:// address, ca_file and certificate")
        return self


class RemoteProfile(Profile):
    """Workers that the run starts elsewhere, and that reach its scheduler over TLS."""

    host: _Word | None = None
    """The name or address by which workers reach this machine; by default its host name."""
    port: int = Field(default=0, ge=0, le=65535)
    """The scheduler's port; by default a free one."""
    worker_ports: str | None = Field(default=None, pattern=r"^\d{1,5}:\d{1,5}$")
    """A range such as "9000:9100", with two ports for each worker of a host; by default any."""
    python: str | None = None
    """The workers' Python; by default the path of this one."""
    prologue: list[str] = []
    """Shell lines to run before the workers start."""


class SshProfile(RemoteProfile):
    """Hosts that `ssh` reaches without a password."""

    kind: Literal["ssh"] = "ssh"
    hosts: list[_Word] = Field(min_length=1)
    """As `ssh` takes them: a name, user@name, or an alias from its configuration."""
    workers: int | None = Field(default=None, ge=1)
    """On each host; by default, one per core."""
    ssh_options: list[str] = []
    """More arguments for `ssh`."""


class SlurmProfile(RemoteProfile):
    """SLURM jobs, submitted as the work needs them and replaced when they end."""

    kind: Literal["slurm"] = "slurm"
    wait_seconds: float = Field(default=86400, gt=0)
    """A run stops once it has had no worker for this long."""
    partition: _Word | None = None
    account: _Word | None = None
    cores: int = Field(default=8, ge=1)
    """Of each job, with one worker on each."""
    gigabytes_per_core: float = Field(default=2, gt=0)
    walltime: str = Field(default="01:00:00", pattern=r"^(\d+-)?\d+(:\d+){0,2}$")
    """Of each job, as `sbatch --time` takes it."""
    max_jobs: int = Field(default=10, ge=1, le=10000)
    directives: list[str] = []
    """More options for `sbatch`, such as "--qos=night"."""
    logs: Location = Field(default="~/.cache/spkarchive/slurm", validate_default=True)
    """A folder that the nodes can write to. The logs of jobs that failed to start stay there."""


PROFILES: dict[str, type[Profile]] = {
    profile.model_fields["kind"].default: profile
    for profile in (LocalProfile, SchedulerProfile, SshProfile, SlurmProfile)
}


def load_profile(path: str) -> Profile:
    table = read_toml(path)
    kind = str(table.pop("kind", "")).strip().lower()
    if kind not in PROFILES:
        mistake = f"unknown kind {kind!r}" if kind else "'kind' is missing"
        raise UserError(f"{path}: {mistake}; {suggestion(kind, PROFILES)}")
    return validated(PROFILES[kind], table, path, Path(path).parent)


def chosen_profile(options: ClusterOptions) -> Profile:
    if options.cluster is None:
        profile: Profile = LocalProfile()
    elif names_a_profile(options.cluster):
        profile = load_profile(options.cluster)
    elif ":" in options.cluster:
        profile = validated(SchedulerProfile, {"address": options.cluster}, "--cluster")
    else:
        raise UserError(
            f"--cluster {options.cluster}: give a profile (a .toml file), or a scheduler's "
            "address such as tls://host:8786"
        )
    if options.workers is None:
        return profile
    if not isinstance(profile, LocalProfile):
        raise UserError(f"--workers sizes the local cluster, not {options.cluster}: leave one out")
    return profile.model_copy(update={"workers": options.workers})
