"""Nodes on SSH hosts, through the user's own `ssh` with its keys and known hosts."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from spkarchive.compute.launch.autoscaler import Launcher, stderr_tail
from spkarchive.compute.launch.local import CONNECT_SECONDS
from spkarchive.compute.launch.node import WorkerConfig
from spkarchive.compute.profiles import SshProfile
from spkarchive.errors import UserError

_OPTIONS = ("BatchMode=yes", f"ConnectTimeout={3 * CONNECT_SECONDS}", "ServerAliveInterval=30")


class SshLauncher(Launcher):
    def __init__(self, profile: SshProfile, config: WorkerConfig, command: str) -> None:
        self.hosts, self.workers = profile.hosts, None
        self._config = config._replace(workers=profile.workers, ends_with_input=True)
        # Of two values for an option, ssh takes the first.
        self._ssh = ["ssh", "-T", *profile.ssh_options, *(f"-o{option}" for option in _OPTIONS)]
        self._script = "\n".join([*profile.prologue, command])
        self._sessions: dict[str, tuple[subprocess.Popen, IO[bytes]]] = {}

    def start(self, host: str, name: str) -> None:
        output = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            session = subprocess.Popen(
                [*self._ssh, "--", host, self._script],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            output.close()
            raise UserError(f"cannot run ssh: {error.strerror}") from None
        self._sessions[name] = session, output
        assert session.stdin
        with suppress(BrokenPipeError):  # `ended` tells why.
            session.stdin.write(self._config._replace(name=name).line().encode())

    def ended(self) -> dict[str, str]:
        causes = {}
        for name, (session, output) in self._sessions.items():
            if session.poll() is not None:
                output.seek(0)
                causes[name] = stderr_tail(output.read().decode(errors="replace"))
        return causes

    def stop(self, names: Sequence[str], failed: bool = False) -> None:
        for session, output in map(self._sessions.pop, names):
            with session, output:
                session.kill()  # The node sees the end of its input.
