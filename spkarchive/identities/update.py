"""Brings an archive's voices and names up to date with its shows and edits."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from spkarchive.archive.edits import forgotten_spans, read_edits
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import VOICES_FOLDER
from spkarchive.archive.matches import Matches
from spkarchive.archive.mending import mend_copies
from spkarchive.archive.reader import Archive
from spkarchive.archive.speakers import HASHES_FOLDER, StoredSpeakers, write_hashes
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.compute.pool import InProcessPool, Pool
from spkarchive.core.options import TrackingOptions
from spkarchive.errors import UserError
from spkarchive.identities.erasure import erase_forgotten
from spkarchive.identities.linking import enter_shows, link, save
from spkarchive.identities.tracking import task_map, track
from spkarchive.progress import SILENT, Progress
from spkarchive.storage.files import TEMPORARY, remove, sizes_in
from spkarchive.storage.lease import RENEW_SECONDS, Lease, is_held

_log = logging.getLogger(__name__)


def update_identities(
    archive: ArchiveWriter,
    pool: Pool | None,
    progress: Progress,
    options: TrackingOptions | None = None,
    until: float = math.inf,
    once: bool = False,
) -> int:
    """Each step commits by itself, and does only what is new. `options` replace the last ones.

    Unless `once`, it starts again if someone made an edit meanwhile. Gives the number of shows
    that were still to be linked at the time `until`.
    """
    pool = pool or InProcessPool()
    while True:
        edits = read_edits(archive.root)
        erase_forgotten(archive, forgotten_spans(edits), progress)
        ledger = enter_shows(archive, edits)
        _log.info("linking and tracking: %d shows, %d edits", len(ledger.show), len(edits))
        labels = Labels(archive, ledger, Matches(), edits)
        speakers = StoredSpeakers(labels, progress.note)
        with threadpool_limits(1):  # As on a worker, so that sums are rounded alike.
            _write_missing_hashes(archive, speakers, pool)
            if speakers.fill_gender_scores():
                save(archive, ledger)
            left = link(
                archive, labels, speakers, task_map(pool, progress, "Linking voices"), until
            )
            track(archive, ledger, edits, speakers, options, pool, progress)
        if once or read_edits(archive.root) == edits:
            return left


@contextmanager
def writer_of(location: str, progress: Progress = SILENT) -> Iterator[ArchiveWriter]:
    Archive(location)  # So that no lease is left in what is not an archive.
    with Lease(location, progress, brief=True) as lease:
        archive = ArchiveWriter(lease, Archive(location).manifest)
        mend_copies(archive, progress.warn)
        yield archive


def update_unless_busy(location: str, progress: Progress, pool: Pool | None = None) -> bool:
    """After an edit. False if a run holds the archive, which then takes the edit up itself."""
    root = location.rstrip("/")
    while not is_held(root):
        edits = read_edits(root)
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(writer_of(root, progress))
            except UserError:
                if is_held(root):  # Taken just now.
                    return False
                raise
            update_identities(archive, pool, progress, once=True)
        if read_edits(root) == edits:
            return True
        time.sleep(2 * RENEW_SECONDS)  # A waiting run gets its turn, however long people edit.
    return False


def _write_missing_hashes(archive: Archive, speakers: StoredSpeakers, pool: Pool) -> None:
    """Hash the new tables, and delete the hashes of those that are gone."""
    wanted = {speakers.hashes_name(part): part.name for part in speakers.parts}
    stored = {f"{VOICES_FOLDER}/{name}" for name in sizes_in(archive.locate(VOICES_FOLDER))}
    for name in stored - wanted.keys():
        if name.startswith(HASHES_FOLDER) or name.endswith(TEMPORARY):
            remove(archive.locate(name))
    missing = [
        (archive.locate(table), archive.locate(name))
        for name, table in wanted.items()
        if name not in stored
    ]
    list(pool.map(partial(write_hashes, archive.model_location), missing))
