"""Gives up on a decoder that hangs. No thread can be stopped, so its worker is then restarted."""

import threading
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from spkarchive.errors import UserError
from spkarchive.reports.wording import duration
from spkarchive.settings.profiles import HANG_SECONDS

Block = TypeVar("Block")

_TICKS = 100
"""A wait is counted in steps, so that time for which the process was suspended does not count."""


class _Task(threading.local):
    patience = HANG_SECONDS
    hung = False


task = _Task()
"""What the pool and the watchdog tell each other about the task on this thread."""


def watched(blocks: Iterator[Block]) -> Iterator[Block]:
    """The same blocks, drawn by another thread, or a `UserError` if one does not come."""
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
            return answers.get(timeout=task.patience / _TICKS)
        except Empty:
            continue
    task.hung = True
    raise UserError(f"the decoder hung: it gave nothing for {duration(task.patience)}")
