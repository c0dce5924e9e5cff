"""Cuts clips out of the shows' audio, as WAV files at the source's own rate and channels."""

import filecmp
import re
import time
import wave
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import soxr

from spkarchive.archive.catalog import Show
from spkarchive.archive.labels import Labels
from spkarchive.archive.playback import Playback
from spkarchive.errors import UserError
from spkarchive.exports.output_folder import remove_unfinished
from spkarchive.formats.audio.source import Chunk, downloaded_once
from spkarchive.formats.dates import Moment
from spkarchive.formats.paths import clean_id, output_path
from spkarchive.locations import is_url
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem
from spkarchive.storage.files import commit, writing

BLOCK_SECONDS = 120
"""Read at a time, so that memory does not follow a clip's length."""
MAX_WAV_BYTES = 2**32 - 64


class Piece(NamedTuple):
    """Seconds of one show."""

    show: Show
    start: float
    end: float


class Cut(NamedTuple):
    show: Show
    start: float
    end: float
    stem: str
    """The file's path below the folder, without its extension."""
    further: tuple[Piece, ...] = ()
    """Where the clip goes on, in the files that follow."""


class _Unreadable(UserError):
    def __init__(self, show: Show, cause: object) -> None:
        cause = str(cause).removeprefix(f"{show.location}: ")
        super().__init__(f"{show.location}: {cause}")
        self.problem = FileProblem(path=show.location, show=show.id, cause=cause)


def clip_name(person: str, broadcast: Moment | None, show: str, start: float) -> str:
    """`Anne_Durand_2024-03-31_07-15-02`; without a time of day, `Anne_Durand_news_0h01m10s`."""
    minutes, seconds = divmod(int(start), 60)
    when = f"{show[-80:]}_{minutes // 60}h{minutes % 60:02}m{seconds:02}s"
    if isinstance(broadcast, datetime):
        when = f"{broadcast:%Y-%m-%d_%H-%M-%S}"
    # What Windows refuses in a name, and a start that a command would take for a flag.
    person, when = (re.sub(r'[/<>:"|?*]|^-', "_", part) for part in (person, when))
    return clean_id(f"{person.encode()[:100].decode(errors='ignore')}_{when}")


def write_clip(file: IO[bytes], playback: Playback, show: Show, start: float, end: float) -> None:
    """`file` must be seekable."""
    _check(playback, show)
    _write(file, playback, [Piece(show, start, end)])


def cut_clips(
    labels: Labels, cuts: Sequence[Cut], folder: str, progress: Progress, replace: bool = True
) -> tuple[list[str | None], list[FileProblem]]:
    """Each cut's file, if its audio is still there; and the shows for which it is not.

    Without `replace`, a file of that name with other content stays, and the clip gets a number.
    """
    if is_url(folder):
        raise UserError(f"{folder}: clips need a local folder")
    playback, by_show = Playback(labels), defaultdict(list)
    for cut in cuts:
        by_show[cut.show.id].append(cut)
    files: dict[str, str] = {}
    failed: dict[str | None, FileProblem] = {}
    remove_unfinished(Path(folder), time.time())
    progress.stage("Cutting clips", len(by_show))
    for own in by_show.values():
        with ExitStack() as downloads:
            opened = set()
            for cut in own:
                pieces = [Piece(*cut[:3]), *cut.further]
                if any(piece.show.id in failed for piece in pieces):
                    continue
                try:
                    for show in (piece.show for piece in pieces if piece.show.id not in opened):
                        downloads.enter_context(downloaded_once(show.location))
                        _check(playback, show)
                        opened.add(show.id)
                    path = output_path(folder, cut.stem, ".wav")
                    files[cut.stem] = _save(path, playback, pieces, replace)
                except _Unreadable as error:
                    failed[error.problem.show] = error.problem
        progress.advance()
    return [files.get(cut.stem) for cut in cuts], list(failed.values())


def _save(path: Path, playback: Playback, pieces: Sequence[Piece], replace: bool) -> str:
    stem, earlier = path.stem, []
    with writing(str(path)):
        while not replace and path.exists():
            earlier.append(path)
            path = path.with_stem(f"{stem}~{len(earlier) + 1}")
        with commit(str(path), durable=False) as file:
            _write(file, playback, pieces)
        if same := next((one for one in earlier if filecmp.cmp(one, path, shallow=False)), None):
            path.unlink()
    return str(same or path)


def _check(playback: Playback, show: Show) -> None:
    try:
        playback.require(show)
    except UserError as error:
        raise _Unreadable(show, error) from None


def _blocks(playback: Playback, pieces: Iterable[Piece]) -> Iterator[Chunk]:
    for show, start, end in pieces:
        for first in np.arange(start, end, BLOCK_SECONDS).tolist():
            try:
                yield playback.stretch(show, first, min(first + BLOCK_SECONDS, end))
            except UserError as error:
                raise _Unreadable(show, error) from None


def _write(file: IO[bytes], playback: Playback, pieces: Sequence[Piece]) -> None:
    """As 16-bit samples. Unlike libsndfile, `wave` passes a full disk on as an `OSError`."""
    blocks = (block for block in _blocks(playback, pieces) if block.samples.size)
    if (first := next(blocks, None)) is None:
        raise _Unreadable(pieces[0].show, "it has no sound at that time")
    channels, rate = len(first.samples), first.rate
    if 2 * channels * rate * sum(piece.end - piece.start for piece in pieces) > MAX_WAV_BYTES:
        raise UserError("a clip would be larger than the 4 GB that a WAV file holds")
    with wave.open(file, "wb") as output:
        output.setparams((channels, 2, rate, 0, "NONE", ""))
        for block in chain([first], blocks):
            samples = np.round(_converted(block, channels, rate) * 32768).clip(-32768, 32767)
            output.writeframesraw(samples.astype(np.int16).tobytes())


def _converted(block: Chunk, channels: int, rate: int) -> np.ndarray:
    """(samples, channels) in the clip's format, which a logger may change between two files."""
    samples = block.samples.T
    if samples.shape[1] != channels:
        samples = samples.mean(axis=1, keepdims=True).repeat(channels, axis=1)
    return samples if block.rate == rate else soxr.resample(samples, block.rate, rate)
