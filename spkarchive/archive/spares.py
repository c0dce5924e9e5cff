"""A second copy, under `spare/`, of each small file that cannot be computed again.

Readers use the spare when the file is missing or damaged, and the next writer puts it back. The
spare is written first, so it is never the older of the two.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from spkarchive.storage import files
from spkarchive.storage.files import DamagedStore, MissingStore
from spkarchive.storage.layout import Layout
from spkarchive.storage.zarr_store import write_store

SPARE_FOLDER = "spare"

Content = TypeVar("Content")


def locations(root: str, name: str) -> tuple[str, str]:
    """Of the spare and of the file itself, which is the order in which to write them."""
    return f"{root}/{SPARE_FOLDER}/{name}", f"{root}/{name}"


def write(root: str, name: str, content: bytes) -> None:
    for location in locations(root, name):
        files.write_bytes(location, content)


def write_arrays(
    root: str, name: str, layout: Layout, arrays: Mapping[str, Any], attrs: Mapping[str, Any] = {}
) -> None:
    for location in locations(root, name):
        write_store(location, layout, arrays, attrs)


def remove(root: str, name: str) -> None:
    for location in locations(root, name):
        files.remove(location)


def exists(root: str, name: str) -> bool:
    return any(files.size_of(location) is not None for location in locations(root, name)[::-1])


def read(root: str, name: str, reader: Callable[[str], Content]) -> Content | None:
    """What `reader` makes of the file or, if it raises `DamagedStore`, of the spare.

    None if neither is there. If neither is intact, the error is raised.
    """
    damage = None
    for location in locations(root, name)[::-1]:
        try:
            return reader(location)
        except MissingStore:
            continue
        except DamagedStore as error:
            damage = damage or error
    if damage:
        raise damage
    return None


def mend(
    root: str, name: str, check: Callable[[str], object], warn: Callable[[str], None], verify: bool
) -> None:
    """Make both copies intact, if one is. `check` raises `DamagedStore` for one that is not.

    Copies of the same size are taken to be intact, unless `verify` is set.
    """
    spare, own = locations(root, name)
    if not verify and files.size_of(own) == files.size_of(spare):
        return
    try:
        check(own)
    except DamagedStore as error:
        with suppress(DamagedStore):  # Then whoever needs the file says what to do.
            check(spare)
            _copy(spare, own)
            state = "was gone" if isinstance(error, MissingStore) else "was damaged"
            warn(f"{own} {state}, and has been restored from the archive's spare copy")
    else:
        if files.read_bytes(spare) != files.read_bytes(own):
            _copy(own, spare)


def _copy(source: str, target: str) -> None:
    if (content := files.read_bytes(source)) is not None:
        files.write_bytes(target, content)
