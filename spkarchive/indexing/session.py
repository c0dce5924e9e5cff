"""What the steps of one run share: the writer, the pool, the progress and the tally."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from datetime import time as TimeOfDay

from spkarchive import __version__
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Frames, forgotten_spans, read_edits
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.manifest import Run
from spkarchive.archive.run_log import RunLog
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import Crash, InProcessPool, Item, Pool, Result, attempt_batched
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.startup import open_pool
from spkarchive.formats.discovery import AudioFile
from spkarchive.indexing.options import IndexOptions
from spkarchive.indexing.show_task import Indexer
from spkarchive.logs import logging_to
from spkarchive.progress import Progress
from spkarchive.reports import FileProblem

_log = logging.getLogger(__name__)

COMMIT_SECONDS = 15
"""How far `status` may lag behind. A kill loses nothing: the summaries are found again."""
MAX_ESTIMATE_SECONDS = 10 * 365 * 86400


def next_time(time_of_day: TimeOfDay | None, after: datetime) -> float:
    """When the local clock next shows that time, in seconds since 1970."""
    if time_of_day is None:
        return math.inf
    today = after.astimezone(time_of_day.tzinfo).date()
    moments = (datetime.combine(today + timedelta(days), time_of_day) for days in (0, 1))
    return next(m.timestamp() for m in moments if m.timestamp() > after.timestamp())


def audio_needed(job: IndexOptions, files: Sequence[AudioFile]) -> list[tuple[str, ...]]:
    """Files by which to tell whether a worker sees the job's audio."""
    locations = [file.location for file in files]
    folders = ("", *some_of(job.audio))
    return [some_of([found for found in locations if found.startswith(p)]) for p in folders]


class Session(ExitStack):
    def __init__(
        self,
        job: IndexOptions,
        files: Sequence[AudioFile],
        archive: ArchiveWriter,
        progress: Progress,
        started: datetime,
    ) -> None:
        super().__init__()
        self.job, self._files, self.archive, self.progress = job, files, archive, progress
        self.log = RunLog(archive.root, started)
        self.enter_context(logging_to(self.log))
        _log.info("spkarchive %s found %d files", __version__, len(files))
        self.forgotten = forgotten_spans(read_edits(archive.root))
        """By show id. `forget` takes the lease, so nothing is added during a run."""
        self.new: set[str] = set()
        self.done: dict[str, Show] = {}
        """The new and the redone shows, by id."""
        self.pool: Pool | None = None
        self.expected_tasks = 0
        self.failed: set[str] = set()
        """The locations of the files and shows that have failed in this run."""
        self.lost: list[FileProblem] = []
        """The archive's own files that are damaged, and that no run can make again."""
        self.total = 0
        """The items that the run has set out to do so far."""
        self.left = 0
        """The items that `--stop-at` left for the next run."""
        self._started, self.stop = started, next_time(job.stop_at, started)
        self._committed = time.monotonic()
        last = archive.manifest.last_run
        self._bytes_per_second = last.bytes_per_second if last else None
        self._expected_end: datetime | None = None

    @property
    def seconds(self) -> float:
        return (datetime.now(UTC) - self._started).total_seconds()

    @property
    def audio_seconds(self) -> float:
        return sum(show.seconds for show in self.done.values())

    def indexer(self) -> Indexer:
        manifest = self.archive.manifest
        return Indexer(
            self.archive.claim, manifest.recipe, manifest.keep_features, self._forgotten()
        )

    def _forgotten(self) -> dict[str, Frames]:
        """By fingerprint. The ledger knows the shows that a damaged catalog has lost."""
        shows = {**self.archive.removed, **self.archive.shows} if self.forgotten else {}
        fingerprints = {show.id: show.fingerprint for show in shows.values()}
        if not self.forgotten.keys() <= shows.keys():
            fingerprints = Ledger.read(self.archive.root).fingerprints() | fingerprints
        return {fingerprints[s]: spans for s, spans in self.forgotten.items() if s in fingerprints}

    def attempt(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Result | Crash]]:
        """As `Pool.attempt`, with commits on the way. The first call starts the cluster."""
        # Past the time to stop, what completes the archive does not wait in a queue.
        alone = time.time() >= self.stop and not self.pool_with_workers()
        pool = InProcessPool() if alone else self._cluster(len(items))
        return self._committing(pool.attempt(function, items))

    def attempt_in_time(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        size: Callable[[Item], int],
        reads_audio: bool = False,
    ) -> Iterator[tuple[Item, Result | Crash]]:
        """As `attempt`, for work that the next run can take up. `size` gives an item's bytes.

        Until an item is done, work that `reads_audio` is expected to go at the last run's pace.
        """
        self.total += len(items)
        self.left += len(items)
        if not items or time.time() >= self.stop:
            return
        total_bytes, done_bytes = sum(map(size, items)), 0
        self._expect(total_bytes, self._bytes_per_second if reads_audio else None)
        self.commit()
        pool, began = self._cluster(len(items)), time.monotonic()
        any_order = not (self.job.stop_at or self.job.newest_first)
        for item, result in self._committing(
            attempt_batched(pool, function, items, size, self.stop, any_order)
        ):
            if self._expected_end is None:
                self._committed = -math.inf  # So that `status` has an estimate at once.
            self.left -= 1
            done_bytes += size(item)
            pace = max(done_bytes, 1) / (time.monotonic() - began)
            self._expect(total_bytes - done_bytes, pace)
            if reads_audio:
                self._bytes_per_second = pace
            yield item, result
        self._expected_end = None

    def _expect(self, bytes_left: int, bytes_per_second: float | None) -> None:
        if bytes_per_second:
            seconds = min(bytes_left / bytes_per_second, MAX_ESTIMATE_SECONDS)
            self._expected_end = datetime.now(UTC) + timedelta(seconds=seconds)

    def pool_with_workers(self) -> Pool | None:
        """The pool, if it has been started and has workers just now."""
        return self.pool if self.pool and self.pool.threads() else None

    def _cluster(self, tasks: int) -> Pool:
        if self.pool is None:
            reads = [(self.archive.model_location,), *audio_needed(self.job, self._files)]
            needs = Needs(reads, writes=[self.archive.root])
            tasks = max(tasks, self.expected_tasks)
            self.pool = self.enter_context(open_pool(self.job, tasks, needs, self.progress))
        return self.pool

    def _committing(self, pairs: Iterator[tuple[Item, Result]]) -> Iterator[tuple[Item, Result]]:
        for pair in pairs:
            yield pair
            if time.monotonic() - self._committed > COMMIT_SECONDS:
                self.commit()

    def record(self, show: Show) -> None:
        if show.id not in self.archive.shows:
            self.new.add(show.id)
        self.archive.shows.put(show)
        self.done[show.id] = show
        _log.info("%r: %.0f s, %d speakers", show.location, show.seconds, show.speakers)

    def commit(self, finished: bool = False, stopped: bool = False) -> None:
        run = Run(
            started=self._started,
            seconds=self.seconds,
            shows=len(self.done),
            audio_seconds=self.audio_seconds,
            finished=finished,
            left=self.left,
            stopped=stopped,
            total=self.total,
            expected_end=self._expected_end,
            bytes_per_second=self._bytes_per_second,
        )
        self.archive.change(last_run=run)
        self.archive.commit()
        _log.info("committed %d shows; %d items are left", len(self.done), self.left)
        self.log.save()
        self._committed = time.monotonic()
