"""Keeps the failure or hang of one file from stopping a run.

No thread can be stopped, so a worker whose decoder hangs is restarted.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from traceback import format_exc
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spkarchive.compute.pool import Crash
from spkarchive.compute.profiles import HANG_SECONDS
from spkarchive.errors import PassingError, UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.files import StorageError
from spkarchive.wording import duration, printable

_log = logging.getLogger(__name__)

Block = TypeVar("Block")

_TICKS = 100
"""A wait is counted in steps, so that time for which the process was suspended does not count."""

Result = TypeVar("Result")


class _Task(threading.local):
    hang_seconds = HANG_SECONDS
    hung = False


task = _Task()
"""What the pool and the watchdog tell each other about the task on this thread."""


def watched(blocks: Iterator[Block]) -> Iterator[Block]:
    """The same blocks, drawn by another thread, or a `PassingError` if one does not come."""
    wanted: SimpleQueue[bool] = SimpleQueue()
    answers: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def draw() -> None:
        while wanted.get():
            try:
                answers.put((next(blocks), None))
            except BaseException as error:
                answers.put((None, error))

    threading.Thread(target=draw, name="decoder", daemon=True).start()
    try:
        while True:
            wanted.put(True)
            block, error = _answer(answers)
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            yield block
    finally:
        wanted.put(False)


def _answer(answers: SimpleQueue) -> Any:
    for _ in range(_TICKS):
        try:
            return answers.get(timeout=task.hang_seconds / _TICKS)
        except Empty:
            continue
    task.hung = True
    raise PassingError(f"the decoder hung: it gave nothing for {duration(task.hang_seconds)}")


class Failure(NamedTuple):
    cause: str
    traceback: str = ""
    """From the process that did the work."""
    passing: bool = False
    """Whether a later try may succeed on the same bytes. False if the content is to blame."""


def read_span(reader: AudioReader, start: float, end: float) -> np.ndarray | Failure:
    """The samples from one second to another, under the watchdog."""
    reading = map(reader.excerpts, [[(start, end)]])
    return isolated(reader.location, lambda: next(watched(reading))[0])


def isolated(location: str, work: Callable[[], Result]) -> Result | Failure:
    """The result of work on one file, or why it failed. A failing store stops the whole run."""
    try:
        return work()
    except StorageError:
        raise
    except UserError as error:
        cause = str(error).removeprefix(f"{location}: ")
        return Failure(cause, format_exc(), passing=isinstance(error, PassingError))
    except OSError as error:
        return Failure(str(error), format_exc(), passing=True)
    except MemoryError:
        return Failure("the worker ran out of memory", format_exc(), passing=True)
    except Exception as error:
        # A bug that one odd file triggers must not stop the run. Libraries also report a lack of
        # memory or threads with errors of their own, so a later try may succeed.
        return Failure(f"a fault in spkarchive: {error!r}", format_exc(), passing=True)


def log_failure(location: str, failure: Failure | Crash) -> None:
    """Log on the driver what a worker reported."""
    lines = [f"{location} failed: {failure.cause}", *getattr(failure, "traceback", "").split("\n")]
    _log.error("%s", "\n".join(map(printable, lines)))
