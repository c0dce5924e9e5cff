"""A real sshd, on a machine of the test's own."""

import json
import shlex

import pytest
from cluster_helpers import assert_only_tls_is_open, record_shows, write_profile
from processes import SPKARCHIVE, Faults, Machine, wait_until
from scoring_helpers import REPOSITORY

pytestmark = pytest.mark.system("ssh", "sshd", "ssh-keygen", "ps")


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        for key in ("host", "user"):
            machine.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (tmp_path / "known").write_text(f"* {(tmp_path / 'host.pub').read_text()}")
        machine.run("mkdir", "-m", "755", "/run/sshd")
        options = (
            f"-oListenAddress={machine.ADDRESS}",
            f"-oAuthorizedKeysFile={tmp_path}/user.pub",
            "-oStrictModes=no",
            "-oUsePAM=yes",
        )
        sshd = machine.run("which", "sshd").strip()
        server = machine.start(sshd, "-De", "-f/dev/null", f"-h{tmp_path}/host", *options)
        wait_until(machine.listening, server)
        yield machine


def index(machine, hosts, prologue=(), **settings):
    settings["prologue"] = [f"export PYTHONPATH={shlex.quote(str(REPOSITORY))}", *prologue]
    options = ["-F/dev/null", "-iuser", "-oIdentitiesOnly=yes", "-oUserKnownHostsFile=known"]
    profile = machine.folder / "ssh.toml"
    write_profile(profile, kind="ssh", hosts=hosts, workers=1, ssh_options=options, **settings)
    audio = record_shows(machine.folder / "audio")
    return machine.start(*SPKARCHIVE, "index", audio, "--archive=a", "--cluster", profile, "--json")


def exports(faults):
    return [f"export {name}={shlex.quote(value)}" for name, value in faults.env.items()]


def test_a_dropped_session_is_replaced_and_a_dead_host_is_named(machine, tmp_path):
    faults, before = Faults(tmp_path / "faults"), machine.listening()
    faults.set("b.wav", "wait")
    hosts = [machine.NAME, "127.0.0.9"]
    run = index(machine, hosts, prologue=exports(faults), port=8786, worker_ports="9000:9009")
    wait_until(lambda: faults.decoders("b.wav"), run)
    assert_only_tls_is_open(machine, before)
    opened = {port for host, port in machine.listening() - before if host == machine.ADDRESS}
    assert opened == {"8786", "9000", "9001"}
    run.kill_family("ssh", machine.NAME)
    wait_until(lambda: len(faults.decoders("b.wav")) > 1, run)
    faults.clear("b.wav")
    assert json.loads(run.finish())["new"] == 3
    assert "Workers did not start on 127.0.0.9" in run.messages()
    wait_until(lambda: machine.listening() == before and not machine.processes("multiprocessing"))


def test_workers_end_with_a_killed_run(machine, tmp_path):
    faults = Faults(tmp_path / "faults")
    faults.set("a.wav", "hang")
    run = index(machine, [machine.NAME], prologue=exports(faults))
    wait_until(lambda: faults.decoders("a.wav"), run)
    run.kill_family("index")
    wait_until(lambda: not machine.processes("spkarchive.compute") + machine.processes("spawn"))


def test_a_host_without_the_audio_is_named(machine, tmp_path):
    hide = f"mount -t tmpfs none {tmp_path}/audio"
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nexec unshare --mount sh -c \'{hide}; exec "$@"\' - {SPKARCHIVE[0]} "$@"\n'
    )
    python.chmod(0o755)
    run = index(machine, [machine.NAME], python=python)
    run.finish(status=1)
    assert f"a worker on node cannot see {tmp_path}/audio/a.wav" in run.messages()
