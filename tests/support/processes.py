"""Real processes that tests start and stop, and machines of their own to run them on."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 300
"""Only a failing test waits this long."""
SPKARCHIVE = (sys.executable, "-m", "spkarchive")
_PROGRESS = r"[A-Z][a-z ]+(: \d+%|\.\.\.$)|Waiting for workers|Using .*network"


def wait_until(condition, *running):
    """The condition's first true value. The processes in `running` must not end before it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        for process in running:
            assert process.poll() is None or condition(), process.messages()
        assert time.monotonic() < deadline, [process.messages() for process in running]
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process(subprocess.Popen):
    """In a session of its own. Leaving its block kills it and its descendants."""

    def __init__(self, *command, env=None, **options):
        self._files = [tempfile.TemporaryFile("a+") for _ in range(2)]  # noqa: SIM115
        super().__init__(
            list(map(str, command)),
            env=os.environ | (env or {}),
            stdout=self._files[0],
            stderr=self._files[1],
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL} | options,
        )
        self._root = psutil.Process(self.pid)
        self._family = {self._root}

    def family(self):
        """Itself, and every descendant that this call or an earlier one has seen alive."""
        with suppress(psutil.NoSuchProcess):
            self._family.update(self._root.children(recursive=True))
        return list(filter(is_alive, self._family))

    def _read(self, stream):
        return os.pread(self._files[stream].fileno(), 1 << 24, 0).decode(errors="replace")

    def output(self):
        return self._read(0)

    def messages(self):
        return self._read(1)

    def complaints(self):
        """Its messages, less the note on networks and the progress that a slow machine prints."""
        return [line for line in self.messages().splitlines() if not re.match(_PROGRESS, line)]

    def finish(self, status=0):
        assert self.wait(PATIENCE_SECONDS) == status, self.output() + self.messages()
        return self.output()

    def kill_family(self, *words):
        """Those of it whose arguments include all the words."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                if not words or set(words) <= set(process.cmdline()):
                    process.kill()

    def __exit__(self, *error):
        self.kill_family()
        self.wait()
        for file in self._files:
            file.close()
        super().__exit__(*error)


class Faults:
    """Gives orders to the decoders of the workers that are started with `env`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "decoded").touch()
        preload = json.dumps([str(Path(__file__).with_name("decoder_faults.py"))])
        self.env = {"DECODER_FAULTS": str(folder), "DASK_DISTRIBUTED__WORKER__PRELOAD": preload}

    def set(self, name, fault):
        (self.folder / name).write_text(fault)

    def clear(self, name):
        (self.folder / name).unlink()

    def decoders(self, name):
        """The process of each time that a file began to be decoded."""
        lines = map(str.split, (self.folder / "decoded").read_text().splitlines())
        return [int(pid) for decoded, pid in lines if decoded == name]


class Machine(ExitStack):
    """Namespaces with no way out: their own network, host name, mounts and processes."""

    NAME, ADDRESS = "node", "192.0.2.1"

    def __init__(self, folder):
        super().__init__()
        self.folder, self.env = folder, {}
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{self.ADDRESS} {self.NAME}\n")
        setup = f"""
            ip link set lo up; ip address add {self.ADDRESS}/32 dev lo; hostname {self.NAME}
            mount --bind "$0/hosts" /etc/hosts; mount -t tmpfs none /run
            echo ready; cat; exit
        """
        spaces = ("--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc")
        holder = self.enter_context(
            Process("unshare", *spaces, "bash", "-ec", setup, folder, stdin=subprocess.PIPE)
        )
        wait_until(lambda: "ready" in holder.output(), holder)
        (first,) = psutil.Process(holder.pid).children()
        self._enter = ("nsenter", f"--target={first.pid}", "--net", "--uts", "--pid", "--mount")

    def _process(self, *command, env=None):
        inside = ("env", f"--chdir={self.folder}", *command)
        return Process(*self._enter, *inside, env=self.env | (env or {}))

    def start(self, *command):
        return self.enter_context(self._process(*command))

    def run(self, *command, status=0, env=None):
        with self._process(*command, env=env) as process:
            return process.finish(status)

    def succeeds(self, *command):
        with self._process(*command) as process:
            return process.wait(PATIENCE_SECONDS) == 0

    def listening(self):
        """The address and port of each TCP listener."""
        lines = self.run("ss", "--listening", "--tcp", "--numeric", "--no-header").splitlines()
        return {tuple(line.split()[3].rsplit(":", 1)) for line in lines}

    def processes(self, word):
        return [line for line in self.run("ps", "-eww", "-o", "args").splitlines() if word in line]
