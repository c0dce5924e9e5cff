"""Every file in cluster/ and deploy/ is loaded. Other tests run those that can be run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml
from archive_helpers import record
from processes import SPKARCHIVE
from scoring_helpers import REPOSITORY, validate

from spkarchive.compute.profiles import PROFILES, load_profile
from spkarchive.formats.toml import read_toml
from spkarchive.jobs import load_job
from spkarchive.storage.networks import FOLDER_VARIABLE

DEPLOY = REPOSITORY / "deploy"
KUBERNETES = DEPLOY / "kubernetes"


@pytest.fixture
def job_of(cli, monkeypatch):
    """The job that a command line gives, without running it."""
    jobs = []

    def keep(job, _):
        jobs.append(job)
        raise typer.Exit

    monkeypatch.setattr("spkarchive.jobs.run", keep)

    def parse(arguments):
        assert cli(*arguments).exit_code == 0
        return jobs.pop()

    return parse


@pytest.mark.parametrize("kind", PROFILES)
def test_shipped_profiles_load_also_with_their_examples(kind, tmp_path):
    shipped, full = REPOSITORY / f"cluster/{kind}.toml", tmp_path / "full.toml"
    full.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", shipped.read_text()))
    for path in (shipped, full):
        assert load_profile(str(path)).kind == kind
        validate(read_toml(path), f"profiles/{kind}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cores = 2", "'kind' is missing"),
        ('kind = "slrum"', "did you mean 'slurm'"),
        ('kind = "slurm"\nwall_time = "1:00:00"', "did you mean 'walltime'"),
        ('kind = "ssh"\nhosts = ["-oProxyCommand=x"]', "hosts.0"),
        ('kind = "scheduler"\naddress = "tcp://a:1"\nca_file = "a"\ncertificate = "b"', "tls://"),
    ],
)
def test_mistakes_in_a_profile_are_explained(cli, sample, tmp_path, text, message):
    profile = tmp_path / "profile.toml"
    profile.write_text(text)
    result = cli("index", sample / "shows", "--archive", tmp_path / "a", "--cluster", profile)
    assert result.exit_code == 1 and f"{profile}: " in result.stderr and message in result.stderr
    assert not (tmp_path / "a").exists()


def test_a_job_file_finds_its_profile_beside_it(tmp_path):
    (tmp_path / "job.toml").write_text('command = "demo"\ncluster = "slurm.toml"')
    assert load_job(tmp_path / "job.toml", {}).cluster == str(tmp_path / "slurm.toml")


def test_kubernetes_manifests(job_of):
    whole = yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())
    files = [*whole["resources"], *whole["configMapGenerator"][0]["files"], "kustomization.yaml"]
    assert set(files) == {path.name for path in KUBERNETES.glob("*.*ml")}
    texts = [(KUBERNETES / name).read_text() for name in whole["resources"]]
    resources = {r["metadata"]["name"]: r for text in texts for r in yaml.safe_load_all(text)}
    for resource in (resource for text in texts for resource in yaml.safe_load_all(text)):
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
    pod = resources["spkarchive-nightly"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert job_of(pod["containers"][0]["args"]).cluster == "/etc/spkarchive/cluster.toml"
    assert set(re.findall(r"claimName: ([\w-]+)", "".join(texts))) <= resources.keys()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_units(job_of, tmp_path):
    units = sorted(shutil.copytree(DEPLOY / "systemd", tmp_path / "units").iterdir())
    service = units[0].read_text()
    program, *arguments = shlex.split(re.search(r"(?m)^ExecStart=(.*)", service)[1])
    assert job_of(arguments).stop_at
    units[0].write_text(service.replace(program, sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verified.returncode == 0 and "spkarchive-index" not in verified.stderr, verified.stderr


@pytest.mark.slow
def test_a_first_night_of_the_unit_needs_no_home_folder(tmp_path):
    """The unit's own commands, variables and umask, with its paths below `tmp_path`."""
    text = (DEPLOY / "systemd/spkarchive-index.service").read_text()
    text = re.sub(r"(?=/srv/|/var/cache/)", str(tmp_path), text)
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", text))
    env = dict(pair.split("=") for pair in unit["Environment"].split())
    cache = tmp_path / "var/cache" / unit["CacheDirectory"]
    assert all(Path(env[name]).parent == cache for name in ("HF_HOME", "NUMBA_CACHE_DIR"))
    del env["NUMBA_CACHE_DIR"]  # Compiling would take a minute.
    env |= {"HOME": f"{os.devnull}/home", "HF_HUB_OFFLINE": "1", "PYTHONPATH": str(REPOSITORY)}
    record(tmp_path / "srv/logger/a.wav", 10)
    owner = f"-o {os.getuid()} -g {os.getgid()}"
    prepare = unit["ExecStartPre"].removeprefix("+").replace("-o spkarchive -g spkarchive", owner)
    subprocess.run(shlex.split(prepare), check=True)
    index = [*SPKARCHIVE, *shlex.split(unit["ExecStart"])[1:-2]]  # at any time of day
    subprocess.run(index, env=env, umask=int(unit["UMask"], 8), cwd="/", check=True)
    archive = Path(unit["ReadWritePaths"].removeprefix("-"))
    assert list(archive.glob("summaries/*/*"))
    assert {path.stat().st_mode & 0o67 for path in archive.rglob("*")} == {0o60}


def test_the_image_holds_the_networks_where_a_run_looks(job_of):
    recipe = (DEPLOY / "Containerfile").read_text()
    job = job_of(shlex.split(re.search(r"bin/spkarchive (networks .*) \\", recipe)[1]))
    assert f" {FOLDER_VARIABLE}={job.output}\n" in recipe
    assert Path(job.output).is_relative_to(re.search(r"COPY --from=build (\S+) \1", recipe)[1])


def test_the_image_copies_what_the_install_needs():
    recipe = (DEPLOY / "Containerfile").read_text()
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    copies = [line.split()[1:-1] for line in recipe.splitlines() if re.match("COPY [^-]", line)]
    copied = {name for names in copies for name in names}
    assert copied >= {"pyproject.toml", project["readme"], project["name"]}
    assert all((REPOSITORY / name).exists() for name in copied)
    assert re.search(r'"\.\[(\w+)\]"', recipe)[1] in project["optional-dependencies"]
