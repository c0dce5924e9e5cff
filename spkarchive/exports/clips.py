"""Cuts turns out of the shows' audio, as WAV files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import soundfile

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.fingerprint import still_holds
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.paths import output_path
from spkarchive.locations import is_url
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem
from spkarchive.storage.files import commit


class Cut(NamedTuple):
    show: Show
    start: float
    end: float
    stem: str
    """The file's path below the folder, without its extension."""


def cut_clips(
    cuts: Sequence[Cut], folder: str, progress: Progress
) -> tuple[list[str | None], list[FileProblem]]:
    """Each cut's file, if its audio is still there; and the shows for which it is not."""
    if is_url(folder):
        raise UserError(f"{folder}: clips need a local folder")
    by_show = defaultdict(list)
    for cut in cuts:
        by_show[cut.show.id].append(cut)
    files: dict[str, str] = {}
    failed = []
    progress.stage("Cutting clips", len(by_show))
    for own in by_show.values():
        show = own[0].show
        try:
            excerpts = _reader(show).excerpts([(cut.start, cut.end) for cut in own])
        except UserError as error:
            cause = str(error).removeprefix(f"{show.location}: ")
            failed.append(FileProblem(path=show.location, show=show.id, cause=cause))
            continue
        for cut, samples in zip(own, excerpts, strict=True):
            files[cut.stem] = str(output_path(folder, cut.stem, ".wav"))
            with commit(files[cut.stem], durable=False) as file:
                soundfile.write(file, samples.clip(-1, 1), SAMPLE_RATE, "PCM_16", format="WAV")
        progress.advance()
    return [files.get(cut.stem) for cut in cuts], failed


def _reader(show: Show) -> AudioReader:
    """Loggers reuse names, and a clip of another recording would pass for the person."""
    if not still_holds(show.location, show.identity):
        raise UserError("the file now holds another recording")
    return AudioReader(show.location, *reading_in(show.choices))
