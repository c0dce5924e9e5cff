"""The files of edits: their order, their spare copies, and what a backup can bring back."""

import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest
from archive_helpers import contents

from spkarchive.archive.edits import (
    Edit,
    add_edit,
    clip_location,
    name_digest,
    read_edits,
    tidy_edits,
    undo_edits,
)
from spkarchive.errors import UserError
from spkarchive.storage.files import write_bytes


@pytest.fixture
def root(tmp_path):
    return tmp_path / "archive"


def add(root, *edits):
    for edit in edits:
        add_edit(str(root), edit)
    return list(edits)


def names(root):
    return [edit.name for edit in read_edits(str(root))]


def test_a_later_edit_follows_one_from_a_fast_clock(root):
    fast = Edit(action="assign", name="A", sequence=1, made=datetime(2999, 1, 1, tzinfo=UTC))
    add(root, Edit(action="assign", name="B", sequence=2), fast)
    assert names(root) == ["A", "B"]


def test_edits_of_format_1_come_first_in_the_order_of_their_times(root):
    add(root, Edit(action="assign", name="C", sequence=1))
    for edit_id, name, year in (("0" * 12, "B", 2999), ("1" * 12, "A", 2020)):
        fields = {"format_version": 1, "id": edit_id, "made": f"{year}-01-01T00:00:00Z"}
        fields |= {"action": "assign", "name": name, "spans": [["show", 0, 9]]}
        (root / f"edits/{edit_id}.json").write_text(json.dumps(fields))
    assert names(root) == ["A", "B", "C"]
    notes = []
    tidy_edits(str(root), notes.append)
    assert contents(root / "edits") == contents(root / "spare/edits") and not notes


@pytest.mark.parametrize("harm", ["deleted", "cut short", "a letter changed", "folder deleted"])
def test_a_lost_edit_holds_and_is_restored(root, harm):
    [edit] = add(root, Edit(action="assign", name="Anne"))
    before, file = contents(root), root / f"edits/{edit.id}.json"
    if harm == "folder deleted":
        shutil.rmtree(file.parent)
    elif harm == "deleted":
        file.unlink()
    else:
        text = file.read_text()
        file.write_text(text[:30] if harm == "cut short" else text.replace("Anne", "Anna"))
    assert read_edits(str(root)) == [edit]
    notes = []
    tidy_edits(str(root), notes.append)
    after = contents(root)
    assert edit.id.encode() in after.pop("edits.txt") and after == before and edit.id in notes[0]


def test_an_edit_that_lost_both_copies_is_noticed_and_an_undone_one_is_not(root):
    undone = add(root, *(Edit(action="assign", name="A", step="5" * 12) for _ in range(2)))
    [edit] = add(root, Edit(action="assign", name="B"))
    tidy_edits(str(root))
    undo_edits(str(root), "5" * 12, undone)
    for file in list(root.rglob(f"{edit.id}.json")):
        file.unlink()
    with pytest.raises(UserError, match=f"lost 1 edit, such as {edit.id}"):
        tidy_edits(str(root))
    (root / "edits.txt").unlink()
    tidy_edits(str(root))


def test_what_killed_commands_left_goes_with_a_forget_but_not_what_is_being_written(root):
    def leave(digit):
        files = [root / f"edits/.{digit * 32}.part", root / f"names/{digit * 12}.zarr.zip"]
        for file in files:
            write_bytes(str(file), b"Anne")
        return files

    old, new = leave("0"), leave("1")
    for file in old:
        os.utime(file, (time.time() - 600,) * 2)
    tidy_edits(str(root))
    assert all(file.exists() for file in old)
    add(root, Edit(action="forget", made=datetime.now(UTC) - timedelta(seconds=300)))
    tidy_edits(str(root))
    assert [file.exists() for file in old + new] == [False, False, True, True]


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "is damaged"), ('{"format_version": 3}', "upgrade spkarchive")]
)
def test_an_edit_without_a_sound_copy_is_named(root, content, cause):
    [edit] = add(root, Edit(action="assign", name="Anne"))
    for folder in ("edits", "spare/edits"):
        (root / folder / f"{edit.id}.json").write_text(content)
    with pytest.raises(UserError, match=f"{edit.id}.*{cause}"):
        read_edits(str(root))


def test_a_backup_that_never_deletes_brings_nothing_back(root, tmp_path):
    step = "5" * 12
    undone = add(root, *(Edit(action="assign", name="Undone", step=step) for _ in range(2)))
    misspelt, _ = add(root, Edit(action="enroll", name="Zak"), Edit(action="enroll", name="Stays"))
    [rename] = add(root, Edit(action="rename", name="Zach", source="Zak", sequence=1))
    write_bytes(clip_location(str(root), misspelt), b"speech")
    shutil.copytree(root, backup := tmp_path / "backup")

    undo_edits(str(root), step, undone)
    digest, replaces = name_digest("Zach", "f" * 12), [misspelt.id, rename.id]
    [forget] = add(root, Edit(id="f" * 12, action="forget", digest=digest, replaces=replaces))
    add(root, Edit(action="assign", name="ZACH", sequence=2))  # Made at the same moment.
    tidy_edits(str(root))
    undo_edits(str(root), forget.id, [forget])
    tidy_edits(str(root))
    clean = contents(root)
    assert not any(
        word in b"".join(clean.values()) for word in (b"Za", b"ZA", b"Undone", b"speech")
    )

    shutil.copytree(root, backup, dirs_exist_ok=True)
    assert names(backup) == ["Stays"]
    tidy_edits(str(backup))
    assert contents(backup) == clean


def test_a_rename_reaches_earlier_edits_only_and_can_be_undone(root):
    add(root, Edit(action="enroll", name="A", sequence=1))
    [first] = add(root, Edit(action="rename", name="B", source="A", sequence=2))
    add(root, Edit(action="enroll", name="A", sequence=3))
    add(root, Edit(action="rename", name="C", source="b", sequence=4))
    known = read_edits(str(root))
    assert [edit.name for edit in known if edit.action == "enroll"] == ["C", "A"]
    undo_edits(str(root), first.id, [first])
    assert read_edits(str(root), known) == read_edits(str(root))
    assert names(root) == ["A", "A", "C"]
