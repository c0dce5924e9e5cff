"""`dask scheduler` and `dask worker` over TLS, set up as in deploy/kubernetes, and S3."""

import json
import shutil
import sys
from contextlib import ExitStack

import fsspec
import psutil
import pytest
import yaml
from archive_helpers import Station
from cluster_helpers import record_shows, train_index_and_track, write_profile
from processes import SPKARCHIVE, Faults, Process, wait_until
from scoring_helpers import REPOSITORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl"),
]

KUBERNETES = REPOSITORY / "deploy/kubernetes"


def make_tls(folder):
    with Process(REPOSITORY / "deploy/make-tls.sh", folder) as making:
        making.finish()
    return folder


class Cluster(ExitStack):
    """The pods' own commands and files, with loopback for the pods' addresses."""

    def __init__(self, folder, env):
        super().__init__()
        self.folder, self.tls = folder, make_tls(folder / "tls")
        self.address = "tls://127.0.0.1:0"
        self.env = env | {
            "DASK_CONFIG": str(self._place("dask.yaml")),
            "DASK_TEMPORARY_DIRECTORY": str(folder),
        }
        found = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={found}")
        wait_until(lambda: found.exists() and found.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(found.read_text())["address"]
        self.profile = self._place("cluster.toml")

    def add_worker(self, **env):
        worker = self._start("workers", env=env)
        wait_until(lambda: "Registered to" in worker.messages(), worker)
        return worker

    def _here(self, text):
        text = text.replace("/etc/spkarchive-tls", str(self.tls)).replace("$(POD_IP)", "127.0.0.1")
        return text.replace("tls://spkarchive-scheduler:8786", self.address)

    def _place(self, name):
        (self.folder / name).write_text(self._here((KUBERNETES / name).read_text()))
        return self.folder / name

    def _start(self, name, *more, env=None):
        *_, deployment = yaml.safe_load_all((KUBERNETES / f"{name}.yaml").read_text())
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        command = map(self._here, [*container["command"], *container["args"], *more])
        started = Process(
            sys.executable, "-m", *command, env=self.env | (env or {}), cwd=self.folder
        )
        return self.enter_context(started)


def test_training_indexing_and_tracking_on_s3(cli, s3, sample, tmp_path):
    fsspec.filesystem("s3").put(str(sample / "shows"), f"{s3}/shows", recursive=True)
    with Cluster(tmp_path, {}) as cluster:
        cluster.add_worker()

        def run(*arguments):
            result = cli(*arguments, "--cluster", cluster.profile, "--json")
            assert result.exit_code == 0, result.output
            return json.loads(result.stdout)

        assert train_index_and_track(run, f"{s3}/shows", sample / "targets.csv", s3)
        assert run("index", f"{s3}/shows", "--archive", f"{s3}/archive")["unchanged"] == 3
    cli("export", "--archive", f"{s3}/archive", "--labels", "name", "-o", tmp_path / "turns")
    assert " cori " in (tmp_path / "turns/morning.rttm").read_text()
    for command in (
        ("find", "--like", sample / "enrol/john.opus"),
        ("report", "-o", tmp_path / "report"),
        ("forget", "cori", "--yes"),
        ("export", "--labels", "name", "-o", tmp_path / "after"),
    ):
        result = cli(*command, "--archive", f"{s3}/archive")
        assert result.exit_code == 0, result.output
    assert " cori " not in (tmp_path / "after/morning.rttm").read_text()


def test_strangers_other_versions_and_a_killed_scheduler(cli, cluster, tmp_path):
    station, faults = Station(cli, cluster, tmp_path), Faults(tmp_path / "faults")
    index = ("index", record_shows(station.audio), "--archive", station.archive, "--cluster")
    with Cluster(tmp_path, faults.env) as own:
        other = make_tls(tmp_path / "other")
        stranger = write_profile(
            tmp_path / "stranger.toml",
            kind="scheduler",
            address=own.address,
            ca_file=own.tls / "ca.crt",
            certificate=other / "tls.crt",
            key=other / "tls.key",
        )
        with Process(*SPKARCHIVE, *index, stranger, "--dry-run") as refused:
            assert "needs a profile" in cli(*index, own.address).stderr

            unused = shutil.ignore_patterns("__pycache__", "data")
            edited = shutil.copytree(REPOSITORY / "spkarchive", other / "spkarchive", ignore=unused)
            (edited / "patch.py").write_text("patched = True")
            patched = own.add_worker(PYTHONPATH=str(other))
            assert "install the same" in cli(*index, own.profile).stderr
            patched.kill_family()

            own.add_worker()
            faults.set("c.wav", "hang")
            with Process(*SPKARCHIVE, *index, own.profile) as run:
                wait_until(lambda: faults.decoders("c.wav"), run)
                refused.finish(status=1)
                assert refused.complaints()[0].startswith("error: cannot reach a Dask scheduler")
                listeners = psutil.Process(own.scheduler.pid).net_connections()
                assert {socket.laddr.ip for socket in listeners} == {"127.0.0.1"}
                own.scheduler.kill()
                run.finish(status=1)
                (message,) = run.complaints()
                assert message.startswith("error: lost the cluster's scheduler")
    done = {path: path.stat().st_mtime_ns for path in station.stores("summaries")}
    assert done and station.index()["shows"] == 3
    assert all(path.stat().st_mtime_ns == when for path, when in done.items())
