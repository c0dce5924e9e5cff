"""Stores, commits, identities and the catalog, below the command line."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from zarr.storage import ZipStore

from spkarchive.archive.catalog import Journal, SeenFile
from spkarchive.archive.fingerprint import has_grown, identify
from spkarchive.errors import UserError
from spkarchive.storage.files import (
    DamagedStore,
    StorageError,
    commit,
    read_bytes,
    sizes_in,
    write_bytes,
)
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import (
    RowReader,
    Store,
    checksum_variable,
    load_store,
    row_checksums,
    write_store,
)

LAYOUT = Layout(
    "test",
    1,
    "For tests.",
    (
        Variable("values", ("row", "column"), "float16", "Values.", chunk=4),
        Variable("names", ("name",), "string", "Names."),
        Variable("nothing", ("none", "column"), "int32", "No rows."),
        Variable("extra", ("row",), "int8", "May be absent.", optional=True),
    ),
)
ARRAYS = {
    "values": np.vstack([np.zeros((4, 3)), np.random.default_rng(0).random((6, 3))]).astype("f2"),
    "names": np.array(["Zoë", ""], np.dtypes.StringDType()),
    "nothing": np.zeros((0, 3), np.int32),
}


@pytest.fixture
def path(tmp_path):
    location = str(tmp_path / "a [1]::*.zarr.zip")
    write_store(location, LAYOUT, ARRAYS, {"answer": 42})
    return location


def assert_intact(arrays):
    assert set(arrays) == set(ARRAYS)
    for name, values in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], values, strict=True)


def test_a_store_reads_back_here_and_in_plain_xarray(path):
    arrays, attrs = load_store(path, LAYOUT)
    assert_intact(arrays)
    assert attrs == {"answer": 42, "kind": "test", "format_version": 1}
    with ZipStore(path) as zipped:
        dataset = xr.open_zarr(zipped, consolidated=False).load()
    assert dataset["values"].dims == ("row", "column")
    assert_intact({name: variable.values for name, variable in dataset.items()})


def test_any_array_reads_the_same_through_zarr(tmp_path):
    rng, location = np.random.default_rng(0), str(tmp_path / "store.zip")
    for dtype in 6 * ["string", "bool", "int8", "uint64", "float16", "float64"]:
        shape = tuple(rng.integers(0, 7, rng.integers(1, 4)).tolist())
        variable = Variable("a", tuple("xyz"[: len(shape)]), dtype, "", int(rng.integers(4)))
        values = rng.choice(["", "é", "a\0b"] if dtype == "string" else [0, 1, 77], shape[::-1]).T
        values, layout = values.astype(variable.numpy_dtype), Layout("test", 1, "", (variable,))
        write_store(location, layout, {"a": values}, {})
        with ZipStore(location) as zipped, Store(location, layout) as store:
            found = zarr.open_array(zipped, path="a", mode="r")[...]
            for read in (found, store.load()["a"], store["a"][...]):
                np.testing.assert_array_equal(read, values, strict=True)


@pytest.mark.parametrize("with_checksums", [True, False])
def test_single_rows_are_checked_too(tmp_path, with_checksums):
    file, values, variable = tmp_path / "store.zip", ARRAYS["values"], LAYOUT.variables[0]
    layout = replace(LAYOUT, variables=(variable, checksum_variable(variable)))
    checksums = {"values_crc": row_checksums(values)} if with_checksums else {}
    write_store(str(file), layout, {"values": values, **checksums}, {})
    file.write_bytes(file.read_bytes().replace(values[9].tobytes(), values[8].tobytes()))
    reader, sound = RowReader(str(file), layout, ["values"]), np.array([0, 3, 4, 5, 7])
    np.testing.assert_array_equal(reader.read(sound)["values"], values[sound])
    with pytest.raises(DamagedStore, match=r"store\.zip is damaged"):
        reader.read(np.array([9]))


def test_a_store_works_at_a_url():
    write_store("memory://store-test/a.zarr.zip", LAYOUT, ARRAYS, {})
    assert_intact(load_store("memory://store-test/a.zarr.zip", LAYOUT)[0])


@pytest.mark.parametrize("lost", ["values/c/1/0", "names/zarr.json", "zarr.json"])
def test_a_missing_member_is_damage_not_zeros(path, tmp_path, lost):
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "b.zip", "w") as holed:
        for name in set(whole.namelist()) - {lost}:
            holed.writestr(name, whole.read(name))
    with pytest.raises(DamagedStore, match=r"b\.zip is damaged"):
        load_store(str(tmp_path / "b.zip"), LAYOUT)


def test_no_damage_gives_other_values(path):
    whole, rng, found = Path(path).read_bytes(), np.random.default_rng(1), 0
    for position in rng.integers(len(whole), size=150).tolist():
        flipped = bytes([whole[position] ^ 1 << rng.integers(8)])
        rest = whole[position + 1 :] if position % 5 else b""
        Path(path).write_bytes(whole[:position] + flipped + rest)
        try:
            assert_intact(load_store(path, LAYOUT)[0])
        except DamagedStore:
            found += 1
    assert found > 100


def test_kind_and_version_are_checked(path):
    with pytest.raises(DamagedStore, match="not a spkarchive other store"):
        Store(path, replace(LAYOUT, kind="other"))
    write_store(path, replace(LAYOUT, version=2), ARRAYS, {})
    with pytest.raises(UserError, match=r"format version 2.*upgrade") as caught:
        Store(path, LAYOUT)
    assert not isinstance(caught.value, DamagedStore), "it would be overwritten"


@pytest.mark.parametrize("remote", [False, True])
def test_a_failed_commit_leaves_the_old_file_and_nothing_else(tmp_path, remote):
    folder = "memory://commit-test" if remote else str(tmp_path)
    write_bytes(f"{folder}/file", b"old")
    with pytest.raises(StorageError, match="file: No space"), commit(f"{folder}/file") as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert read_bytes(f"{folder}/file") == b"old"
    assert sizes_in(folder) == {"file": 3}


@pytest.mark.parametrize("size", [1000, 700_000])
def test_every_byte_counts_for_identity_and_only_growth_is_growth(tmp_path, size):
    rng, file = np.random.default_rng(size), tmp_path / "file"

    def identity(content):
        file.write_bytes(content)
        return identify(str(file))

    content = rng.bytes(size)
    first = identity(content)
    for position in (0, size - 1, *rng.integers(size, size=10)):
        changed = bytearray(content)
        changed[position] ^= 1
        assert identity(changed).fingerprint != first.fingerprint
        assert not has_grown(str(file), identity(changed), first)
    assert has_grown(str(file), identity(b"new sizes" + content[9:-128] + rng.bytes(500)), first)
    assert not has_grown(str(file), identity(content[: size // 2] + rng.bytes(size)), first)


def test_the_catalog_equals_a_dict_and_keeps_few_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("spkarchive.archive.catalog.ROWS_PER_PART", 50)
    rng, expected = np.random.default_rng(2), {}
    journal = Journal(str(tmp_path), SeenFile)
    for night in range(60):
        for number in rng.integers(300, size=rng.integers(8)).tolist():
            record = SeenFile(f"/logs/\udce9{number}.wav", night, rng.random(), "f")
            journal.put(record)
            expected[record.location] = record
        if night == 30:
            journal.drop([expected.popitem()[0]])
        parts = journal.save()
        journal = Journal(str(tmp_path), SeenFile)
        for part in parts:
            journal.load(part)
        assert json.dumps(dict(journal)) == json.dumps(expected)
        assert len(parts) <= 8
