"""Plans clips, and cuts them out of the audio as WAV files at its own rate and channels."""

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
from spkarchive.exports.output_folder import OutputFolder, remove_unfinished
from spkarchive.formats.audio.source import Chunk, downloaded_once
from spkarchive.formats.dates import Moment
from spkarchive.formats.paths import TakenIds, clean_id, output_path, unique_id
from spkarchive.locations import is_url
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem
from spkarchive.station.attached import Attached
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


def write_wav(file: IO[bytes], playback: Playback, show: Show, start: float, end: float) -> None:
    """`file` must be seekable."""
    _check(playback, show)
    _write(file, playback, [Piece(show, start, end)])


def cut_clips(
    labels: Labels, cuts: Sequence[Cut], folder: str, progress: Progress, replace: bool = True
) -> tuple[list[str | None], list[FileProblem]]:
    """Each cut's file, if its audio is still there; and the shows for which it is not.

    A file of that name with other content stays, and the clip gets a number. With `replace`, an
    earlier clip that nobody has changed is replaced.
    """
    if is_url(folder):
        raise UserError(f"{folder}: clips need a local folder")
    playback, by_show = Playback(labels), defaultdict(list)
    for cut in cuts:
        by_show[cut.show.id].append(cut)
    files: dict[str, str] = {}
    failed: dict[str | None, FileProblem] = {}
    results = OutputFolder(folder) if replace else None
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
                    files[cut.stem] = _save(path, playback, pieces, results)
                except _Unreadable as error:
                    failed[error.problem.show] = error.problem
        progress.advance()
    return [files.get(cut.stem) for cut in cuts], list(failed.values())


def _save(
    path: Path, playback: Playback, pieces: Sequence[Piece], results: OutputFolder | None
) -> str:
    """A file in the way is replaced only if it is one of the `results`."""
    stem, earlier = path.stem, []
    with writing(str(path)):
        while path.exists() and not (results and results.is_unchanged(path.name)):
            earlier.append(path)
            path = path.with_stem(f"{stem}~{len(earlier) + 1}")
        with commit(str(path), durable=False) as file:
            _write(file, playback, pieces)
        if same := next((one for one in earlier if filecmp.cmp(one, path, shallow=False)), None):
            path.unlink()
        if results:
            results.record((same or path).name)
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


MAX_GAP_SECONDS = 3.0
"""Turns are joined if no more than this is left between their margins."""


class Spoken(NamedTuple):
    person: str
    """Empty for unidentified speech, which is never joined."""
    airing: int
    start: float
    end: float
    broadcast: Moment | None


def plan_clips(
    station: Attached, turns: Sequence[Spoken], margin: float
) -> tuple[list[Cut], list[int]]:
    """The clips, and the one that each turn is in. `turns` are in the order of broadcast."""
    timeline = station.timeline
    clips: list[list[Spoken]] = []
    numbers = []
    # By person and airing: their latest clip that may go on there, and when in the airing it ends.
    open_clips: dict[tuple[str, int], tuple[int, float]] = {}
    for turn in turns:
        number, end = open_clips.get((turn.person, turn.airing), (None, 0.0))
        if number is None or not turn.person or turn.start - end > 2 * margin + MAX_GAP_SECONDS:
            number, end = len(clips), 0.0
            clips.append([])
        clips[number].append(turn)
        numbers.append(number)
        open_clips[turn.person, turn.airing] = number, (end := max(end, turn.end))
        following = int(timeline.following[turn.airing])
        offset = timeline.start[turn.airing] - timeline.start[following] if following >= 0 else 0
        open_clips[turn.person, following] = number, end + offset
    cuts, taken = [], TakenIds()
    for clip in clips:
        (show, start, end), *further = _pieces(station, clip, margin)
        first = clip[0]
        name = clip_name(first.person or "unidentified", first.broadcast, show.id, first.start)
        taken.add(name := unique_id(name, taken))
        cuts.append(Cut(show, start, end, name, tuple(further)))
    return cuts, numbers


def _pieces(station: Attached, turns: Sequence[Spoken], margin: float) -> list[Piece]:
    timeline = station.timeline
    pieces: list[Piece] = []
    airings = list(dict.fromkeys(turn.airing for turn in turns))
    start = max(0, turns[0].start - margin)
    for airing, following in zip(airings, [*airings[1:], None], strict=True):
        show = station.labels.shows[timeline.show[airing]]
        if following is None:
            end = max(turn.end for turn in turns if turn.airing == airing) + margin
        else:  # Loggers' files may overlap, and what both hold is taken once.
            end = timeline.start[following] - timeline.start[airing]
        if start < (end := min(float(end), show.seconds)) or not pieces:
            pieces.append(Piece(show, start, end))
        start = 0
    return pieces
