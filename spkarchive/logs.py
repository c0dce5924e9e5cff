"""Where the `spkarchive` logger's records go: the terminal with `--verbose`, and a run's log.

Records hold paths, counts and tracebacks, and never the name of a person.
"""

import logging
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

MAX_LOG_BYTES = 1 << 20

_LOGGER = logging.getLogger("spkarchive")
_FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")


class RecentRecords(logging.Handler):
    """Keeps the latest `MAX_LOG_BYTES` of the log in memory."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[bytes] = deque()
        self._bytes = 0

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        self._bytes += len(self._lines[-1])
        while self._bytes > MAX_LOG_BYTES:
            self._bytes -= len(self._lines.popleft())

    def content(self) -> bytes:
        return b"".join(list(self._lines))


def traceback_without_message(error: BaseException) -> str:
    """The traceback and the error's type. A message may hold a person's name."""
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    level = _LOGGER.level
    handler.setFormatter(_FORMAT)
    _LOGGER.addHandler(handler)
    _LOGGER.setLevel(min(_LOGGER.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        _LOGGER.removeHandler(handler)
        _LOGGER.setLevel(level)


class _OwnRecordsOnly(logging.Logger):
    """Drops the records of Dask, which installs handlers of its own as it is imported."""

    def handle(self, record: logging.LogRecord) -> None:
        if self.name.startswith(_LOGGER.name):
            super().handle(record)


@contextmanager
def printing_log(verbose: bool) -> Iterator[None]:
    """For the command line. Libraries stay silent afterwards too, since Dask logs at the exit."""
    if not verbose:
        logging.setLoggerClass(_OwnRecordsOnly)
        logging.lastResort = logging.NullHandler()
    with logging_to(logging.StreamHandler()) if verbose else nullcontext():
        try:
            yield
        except Exception as error:
            _LOGGER.error("the command failed\n%s", traceback_without_message(error))
            raise
