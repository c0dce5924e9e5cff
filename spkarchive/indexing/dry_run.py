"""What `index --dry-run` foresees."""

import posixpath
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from spkarchive.archive.catalog import SeenFile, Show
from spkarchive.archive.reader import Archive, is_archive
from spkarchive.compute.isolation import watched
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.startup import open_pool
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.audio.compressed import claimed_seconds
from spkarchive.formats.audio.source import opened
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing.changes import files_to_read, moved_files
from spkarchive.indexing.diarizing import diarize_audio
from spkarchive.indexing.options import IndexOptions, ask, revised
from spkarchive.indexing.recipe import choose_recipe
from spkarchive.indexing.session import audio_needed
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry
from spkarchive.wording import Printable, counted, duration

HEADERS_READ = 40
"""Of each kind of file."""
TRIAL_BLOCKS = 30
"""About ten minutes."""
FEATURE_BYTES_AN_HOUR, OTHER_BYTES_AN_HOUR = 23e6, 2e6


class Plan(Entry):
    files: list[Printable]
    """Those that would be read, in order. Some may prove to hold shows that it has."""
    moved: int
    """Files at new paths that are recognised by their name, size and a few blocks."""
    redo: int
    """Shows that would be redone for another model or other settings."""
    hours: float
    """Of audio in both, estimated from the headers of a sample."""
    core_seconds: float | None
    """To diarize it, from a trial on this machine; null if no file could be read."""
    disk_bytes: int
    """What the new files would add to the archive."""
    workers_checked: bool
    """Whether a worker of the given cluster has proved to have this version and see the audio."""

    def render(self, unchanged: int, most: int) -> str:
        lines = [f"  {path}" for path in self.files[:most]]
        if len(self.files) > most:
            lines.append(f"  and {len(self.files) - most:,} more, which --json lists")
        redo = f" and redo {counted(self.redo, 'show')}" if self.redo else ""
        reading = f"A run would read {counted(len(self.files), 'file')}{redo}"
        moved = f", {self.moved:,} moved" if self.moved else ""
        lines.insert(0, f"{reading}; {unchanged:,} unchanged{moved}.")
        if self.hours:
            cost = f", {duration(self.core_seconds)} of core time" if self.core_seconds else ""
            disk = f"{self.disk_bytes / 1e6:,.0f} MB of disk"
            lines.append(f"Estimated: {duration(self.hours * 3600)} of audio{cost}, {disk}.")
        if self.workers_checked:
            lines.append("The cluster's workers have this version and see the files.")
        return "\n".join([*lines, "Nothing was written."])


def dry_run(job: IndexOptions, model: Model, files: list[AudioFile], progress: Progress) -> Plan:
    archive = Archive(job.archive) if is_archive(job.archive) else None
    shows: Mapping[str, Show] = archive.shows if archive else {}
    seen: Mapping[str, SeenFile] = archive.files if archive else {}
    manifest = archive.manifest if archive else None
    recipe = choose_recipe(job, model, manifest)
    asked, _ = ask(job, {file.location: (file.suggested_id,) for file in files}, shows, SILENT)
    known = {show.fingerprint for show in shows.values()}
    known |= archive.superseded() if archive else set()
    changed = files_to_read(job, files, seen, known, asked)
    moved = moved_files(changed, seen, known)
    changed = [file for file in changed if file not in moved]
    unchanged = set(files).difference(changed, moved)
    held = {seen[file.location].fingerprint: file for file in files if file in unchanged}
    if archive and job.include_removed:
        changed += [held[s.fingerprint] for s in archive.removed.values() if s.fingerprint in held]

    def has_other_choices(show: Show) -> bool:
        given = asked[held[show.fingerprint].location].choices if show.fingerprint in held else {}
        return bool(given) and revised(show.choices, given) != show.choices

    redo = [s.seconds for s in shows.values() if s.recipe_key != recipe.key or has_other_choices(s)]
    progress.stage("Estimating")
    kinds = _by_kind(changed)
    seconds = [_audio_seconds(kind) for kind in kinds]
    total = sum(seconds) + sum(redo)
    trials = [_reading_cost(job, kind) for kind in kinds or [files if redo else []]]
    samples, core_seconds = max((trial[1] for trial in trials), key=len), None
    if len(samples):
        core_seconds = total * _diarizing_cost(samples, model, DiarizerOptions(**recipe.options))
        core_seconds += sum(cost * s for (cost, _), s in zip(trials, seconds, strict=False))
    keep = manifest.keep_features if manifest else True
    features = FEATURE_BYTES_AN_HOUR * (keep if job.features is None else job.features)
    if job.cluster:
        _check_cluster(job, files, archive, progress)
    return Plan(
        files=[file.location for file in changed],
        moved=len(moved),
        redo=len(redo),
        hours=total / 3600,
        core_seconds=core_seconds,
        disk_bytes=round(sum(seconds) / 3600 * (features + OTHER_BYTES_AN_HOUR)),
        workers_checked=bool(job.cluster),
    )


def _by_kind(files: Sequence[AudioFile]) -> list[list[AudioFile]]:
    kinds = defaultdict(list)
    for file in files:
        suffix = posixpath.splitext(file.location)[1].lower()
        kinds[suffix if len(suffix) <= len(".flac") and suffix[1:2].isalpha() else ""].append(file)
    return list(kinds.values())


def _audio_seconds(files: Sequence[AudioFile]) -> float:
    seconds = sampled = 0.0
    for file in some_of(files, HEADERS_READ):
        sampled += file.size
        with suppress(UserError), opened(file.location) as audio:
            seconds += claimed_seconds(audio) or 0
    return seconds * sum(file.size for file in files) / sampled if sampled else 0


def _reading_cost(job: IndexOptions, files: Sequence[AudioFile]) -> tuple[float, np.ndarray]:
    """CPU seconds for a second of audio, and the samples of that trial."""
    for file in sorted(some_of(files), key=lambda file: -file.size):
        with suppress(UserError):
            for blocks in (1, TRIAL_BLOCKS):  # The first run loads the code.
                reader = AudioReader(file.location, job.channel, job.audio_track)
                start = time.process_time()
                samples = np.concatenate(list(islice(watched(reader.blocks()), blocks)))
            return (time.process_time() - start) / reader.seconds, samples
    return 0, np.empty(0)


def _diarizing_cost(samples: np.ndarray, model: Model, options: DiarizerOptions) -> float:
    import soundfile

    with tempfile.NamedTemporaryFile(suffix=".wav") as wav, threadpool_limits(1):
        soundfile.write(wav.name, samples, SAMPLE_RATE)
        for _ in range(2):
            start = time.process_time()
            diarize_audio(wav.name, model, options)
    return (time.process_time() - start) * SAMPLE_RATE / len(samples)


def _check_cluster(
    job: IndexOptions, files: list[AudioFile], archive: Archive | None, progress: Progress
) -> None:
    progress.stage("Checking the cluster")
    reads = audio_needed(job, files) + ([(archive.model_location,)] if archive else [])
    with open_pool(job, 1, Needs(reads), progress) as pool:
        list(pool.map(abs, [0]))  # One task, which waits for a worker that has passed the checks.
