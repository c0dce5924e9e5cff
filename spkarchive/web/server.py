"""Runs the review pages under uvicorn."""

import ipaddress
import socket
import threading
import time
from typing import Self

import uvicorn
from starlette.applications import Starlette

from spkarchive.errors import UserError
from spkarchive.progress import SILENT, Progress
from spkarchive.web.guard import Guard, Tokens, host_names
from spkarchive.web.live import LiveArchive
from spkarchive.web.routes import Review

USUAL_PORT = 8741
SHUTDOWN_SECONDS = 3
"""How long a request that is under way may take to end."""


class ReviewServer:
    """Serves from a thread while the `with` block lasts."""

    def __init__(
        self, archive: str, host: str, port: int | None, progress: Progress = SILENT
    ) -> None:
        """Without a `port`, `USUAL_PORT` if that is free, or else any."""
        self._archive, self._tokens = LiveArchive(archive, progress), Tokens()
        self._socket = _listen(host, port)
        bound, port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.shared = not address.is_loopback
        name = socket.gethostname() if address.is_unspecified else host
        self.root = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
        self.review = Review(self._archive, self.shared)
        app = Starlette(routes=self.review.routes())
        config = uvicorn.Config(
            Guard(app, self._tokens, host_names(host, address.is_loopback)),
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            access_log=False,  # It would hold the token, and names that are searched for.
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))

    @property
    def address(self) -> str:
        return f"{self.root}?token={self._tokens.lasting}"

    @property
    def single_use_address(self) -> str:
        return f"{self.root}?token={self._tokens.single_use}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def wait(self) -> None:
        """Until the server ends, or Ctrl-C."""
        while self._thread.is_alive():
            time.sleep(0.2)

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        self._archive.tracker.finish()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:
        if port is None:
            return _listen(host, 0)
        cause = str(getattr(error, "strerror", "") or error).partition(" (while")[0]
        raise UserError(
            f"cannot listen on {host}{f', port {port}' if port else ''}: {cause}"
        ) from None
