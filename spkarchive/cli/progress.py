"""Progress on standard error: one live line on a terminal, and a line a minute in a log."""

import shutil
import sys
import time

from spkarchive.progress import Progress
from spkarchive.wording import duration, pace, printable

REDRAW_SECONDS = 0.1
LOG_SECONDS = 60.0
_ERASE_LINE = "\r\x1b[K"


class ShownProgress(Progress):
    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._begin("", None)

    def _begin(self, title: str, total: float | None) -> None:
        self._title, self._total = title, total
        self._done = self._audio_seconds = 0.0
        self._started = self._shown = time.monotonic()

    def stage(self, title: str, total: float | None = None) -> None:
        self._begin(title, total)
        if self._live:
            self._show()

    def advance(self, units: float = 1, audio_seconds: float = 0) -> None:
        self._done += units
        self._audio_seconds += audio_seconds
        if time.monotonic() - self._shown >= (REDRAW_SECONDS if self._live else LOG_SECONDS):
            self._show()

    def note(self, text: str) -> None:
        self.clear()
        print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._live:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)

    def _show(self) -> None:
        self._shown = time.monotonic()
        line = printable(self._line(self._shown - self._started))
        if self._live:
            line = _ERASE_LINE + line[: shutil.get_terminal_size().columns - 1]
        print(line, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def _line(self, elapsed: float) -> str:
        facts = []
        if self._total and self._done:
            left = elapsed * max(self._total - self._done, 0) / self._done
            facts += [f"{min(self._done / self._total, 1):.0%}", f"{duration(left)} left"]
        if self._audio_seconds:
            facts.append(pace(self._audio_seconds, elapsed))
        return f"{self._title}: {', '.join(facts)}" if facts else f"{self._title}..."
