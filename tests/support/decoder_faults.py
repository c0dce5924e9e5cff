"""Loaded into real workers, as a Dask preload, to make the decoder fail on chosen files.

A file `$DECODER_FAULTS/<audio file's name>` says what happens, and `decoded` there is a log.
"""

import ctypes
import os
import signal
import threading
import time
from pathlib import Path


def _wait_while_there(order):
    while order.exists():
        time.sleep(0.02)


FAULTS = {
    "crash": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "hang": lambda _: threading.Event().wait(),
    "hang with the GIL": lambda _: ctypes.PyDLL(None).sleep(3600),
    "wait": _wait_while_there,
}


def dask_setup(worker):
    import soundfile  # noqa: F401  (so that loading it is never taken for a hang)

    from spkarchive.formats.audio import AudioReader

    folder, blocks = Path(os.environ["DECODER_FAULTS"]), AudioReader.blocks

    def faulty_blocks(reader):
        order = folder / Path(reader.location).name
        fault = order.read_text() if order.exists() else None
        with (folder / "decoded").open("a") as log:
            log.write(f"{order.name} {os.getpid()}\n")
        if fault:
            FAULTS[fault](order)
        yield from blocks(reader)

    AudioReader.blocks = faulty_blocks
