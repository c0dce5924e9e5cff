"""Puts back, from their spare copies, the files of an archive that cannot be computed again.

The first time that this runs on an archive of format 1, it makes the spares. Edits are written
without the lease, so `tidy_edits` mends those.
"""

from collections.abc import Callable
from functools import partial

from spkarchive.archive import spares
from spkarchive.archive.attachment_repair import restore_attached
from spkarchive.archive.catalog import read_part
from spkarchive.archive.clips import CLIP
from spkarchive.archive.edits import CLIPS_FOLDER, read_edits
from spkarchive.archive.ledger import LEDGER, LEDGER_NAME
from spkarchive.archive.manifest import MANIFEST, parse_manifest
from spkarchive.archive.matches import MATCHES, MATCHES_NAME
from spkarchive.archive.repeats import REPEATS, REPEATS_NAME
from spkarchive.archive.writer import ArchiveWriter
from spkarchive.storage.files import ZIPPED, DamagedStore, sizes_in
from spkarchive.storage.zarr_store import verify_store


def mend_copies(archive: ArchiveWriter, warn: Callable[[str], None], verify: bool = False) -> None:
    """Without `verify`, two copies of the same size are taken to be intact."""
    root = archive.root
    archive.claim.check()
    spares.mend(root, MANIFEST, parse_manifest, warn, verify=True)
    for part in archive.manifest.catalog_parts:
        spares.mend(root, part.name, read_part, warn, verify)
    for name, layout in ((LEDGER_NAME, LEDGER), (MATCHES_NAME, MATCHES), (REPEATS_NAME, REPEATS)):
        spares.mend(root, name, partial(verify_store, layout=layout), warn, verify)
    edits = read_edits(root)
    restore_attached(root, edits, warn, verify)
    spare, own = map(sizes_in, spares.locations(root, CLIPS_FOLDER))
    if verify or spare != own:
        check = partial(verify_store, layout=CLIP)
        for edit in edits:
            file = f"{edit.id}{ZIPPED}"
            if edit.action == "enroll" and (verify or spare.get(file) != own.get(file)):
                spares.mend(root, f"{CLIPS_FOLDER}/{file}", check, warn, verify=True)


def damaged_clips(root: str) -> dict[str, str]:
    """What is wrong with each clip of enrolled speech that has no intact copy, by its location."""
    found = {}
    for edit in (edit for edit in read_edits(root) if edit.action == "enroll"):
        location = f"{root}/{CLIPS_FOLDER}/{edit.id}{ZIPPED}"
        try:
            verify_store(location, CLIP)
        except DamagedStore as error:
            found[location] = str(error).removeprefix(f"{location} ")
    return found
