"""From one audio file to its features, where a failure is that file's alone."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from spkarchive.archive.files import StorageError
from spkarchive.compute.watchdog import watched
from spkarchive.diarization.ear import Heard
from spkarchive.errors import UserError
from spkarchive.features.frontend import extract
from spkarchive.features.mlsf import extract_with_cepstra
from spkarchive.formats.audio import AudioReader
from spkarchive.workflows.hearing import Spool

Result = TypeVar("Result")


class Decoded(NamedTuple):
    features: np.ndarray
    seconds: float
    losses: str
    mlsf: np.ndarray | None = None
    heard: Heard | None = None
    """What the model's network has heard of a stored show."""


class Failure(NamedTuple):
    cause: str


def decode(
    location: str,
    channel: int | None,
    track: int | None,
    with_mlsf: bool = False,
    spool: Spool | None = None,
) -> Decoded:
    reader = AudioReader(location, channel, track)
    blocks = watched(reader.blocks())
    if spool:
        blocks = spool.keep(blocks)
    features, lines = extract_with_cepstra(blocks) if with_mlsf else (extract(blocks), None)
    return Decoded(features, reader.seconds, "; ".join(reader.losses), lines)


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
        return Failure(str(error).removeprefix(f"{location}: "))
    except MemoryError:
        return Failure("the worker ran out of memory")
    except Exception as error:  # A fault of ours on one odd file must not cost the whole night.
        return Failure(f"a fault in spkarchive: {error!r}")
