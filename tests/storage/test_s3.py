"""A store that does not answer is neither empty nor damaged."""

import socket

import fsspec
import numpy as np
import pytest

from spkarchive.archive.shows import FEATURES, read_features, write_features
from spkarchive.storage import files
from spkarchive.storage.files import StorageError
from spkarchive.storage.zarr_store import Store


@pytest.fixture
def cut_off(s3, monkeypatch):
    """Call it, and the store's address refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = fsspec.filesystem(
            "s3",
            endpoint_url=f"http://127.0.0.1:{closed.getsockname()[1]}",
            config_kwargs={"retries": {"total_max_attempts": 1}},
        )
        dead.retries = 1
        dead.connect()
        yield lambda: monkeypatch.setattr(files.locate(s3)[0], "_s3", dead._s3)


def test_an_outage_is_named_as_one(cli, s3, cut_off):
    location = f"{s3}/features.zarr.zip"
    write_features(location, np.ones((30_000, 2, 16)))
    with Store(location, FEATURES) as opened:
        cut_off()
        with pytest.raises(StorageError, match="cannot reach"):
            opened.verify()
    for action in (read_features, files.read_bytes, files.size_of, files.sizes_in, files.remove):
        with pytest.raises(StorageError, match=f"cannot reach {location}"):
            action(location)
    assert "cannot reach" in cli("status", "--archive", s3).stderr


def test_a_missing_bucket_is_a_clear_error(cli, s3, sample):
    result = cli("index", sample / "shows", "--archive", f"{s3}-absent/archive")
    assert result.exit_code == 1 and "bucket does not exist" in result.stderr
