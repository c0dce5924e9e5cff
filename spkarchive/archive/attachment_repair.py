"""Erases forgotten people and removed shows from attached files, and restores lost copies."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence

from spkarchive.archive.attachments import (
    FOLDERS,
    ForgottenNames,
    Header,
    Source,
    read_copy,
    read_file,
    read_header,
    remove_file,
    stored_files,
    write_file,
)
from spkarchive.archive.edits import Edit, Frames
from spkarchive.archive.transcripts import erasure_key, transcripts_in, write_transcripts
from spkarchive.storage.files import DamagedStore, key_of


def names_erased(edits: Sequence[Edit]) -> dict[str, str]:
    """The `erased` of a schedule or a list that holds no name which these edits forget."""
    forgets = [edit.id for edit in edits if edit.action == "forget"]
    return {"": key_of(forgets) if forgets else ""}


def erase_attached(
    root: str, edits: Sequence[Edit], forgotten: Mapping[str, Frames], removed: Collection[str]
) -> None:
    """Rewrite each file that still holds `forgotten` speech or names, or `removed` shows.

    All files are looked at: also replaced ones, which undo would bring back, and those that a
    killed `attach` left. One that cannot be read cannot be cleaned, and is deleted.
    """
    erased = names_erased(edits)
    if not (forgotten or removed or erased[""]):
        return

    def is_clean(header: Header | None) -> bool:
        if header is None or header.kind != "transcripts":
            return header is not None and header.erased == erased
        return not any(
            show in removed or (show in forgotten and key != erasure_key(forgotten, show))
            for show, key in header.erased.items()
        )

    for name in sorted(set().union(*stored_files(root))):
        if all(is_clean(read_header(f"{root}/{folder}/{name}")) for folder in FOLDERS):
            continue
        try:
            header, data = read_file(root, name)
        except DamagedStore:
            remove_file(root, name)
            continue
        if header.kind == "transcripts":
            kept = transcripts_in(data, header.erased.keys() - removed)
            write_transcripts(root, name, kept, forgotten)
        else:
            clean = ForgottenNames(edits).erased_from(header.kind, json.loads(data))
            write_file(root, name, Header(header.kind, erased), json.dumps(clean).encode())


def restore_attached(
    root: str, edits: Sequence[Edit], warn: Callable[[str], None], verify: bool = False
) -> None:
    """Write a lost or damaged copy again from the other. Only `verify` reads every byte."""
    names = {
        name
        for edit in edits
        if edit.action == "attach"
        for fields in edit.details["sources"]
        for name in Source(*fields).files
    }
    listings = stored_files(root) if names else []
    for name in sorted(names):
        sizes = {listing.get(name) for listing in listings}
        copies = (read_copy(f"{root}/{folder}/{name}") for folder in FOLDERS)
        if len(sizes) == 1 and None not in sizes and (not verify or all(copies)):
            continue
        try:
            write_file(root, name, *read_file(root, name))
            warn(f"a copy of {FOLDERS[0]}/{name} was lost or damaged, and is restored")
        except DamagedStore as error:
            warn(str(error))
