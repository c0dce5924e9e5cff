"""Python's cycle collector, for the processes that are spkarchive's own."""

import atexit
import gc
from functools import cache


@cache
def collect_rarely() -> None:
    """The libraries are many lasting objects. Searching them for cycles, again and again
    during the imports and once more at the exit, would take a third of a short process's CPU."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
