"""On S3: an outage is neither emptiness nor damage, and audio is downloaded once."""

import socket
from collections import Counter
from contextlib import nullcontext

import flask
import fsspec
import numpy as np
import pytest
from audio_forms import form

from spkarchive.archive.shows import FEATURES, read_features, write_features
from spkarchive.compute.pool import InProcessPool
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


def test_each_file_is_downloaded_once(cli, s3, tmp_path, monkeypatch):
    pool = InProcessPool()  # The workers of the shared cluster do not know this S3.
    monkeypatch.setattr("spkarchive.indexing.session.open_pool", lambda *_, **__: nullcontext(pool))
    sizes = {name: len(form(name)) for name in ("bwf.wav", "cover.flac", "chained.ogg")}
    for name in sizes:
        fsspec.filesystem("s3").pipe_file(f"{s3}/{name}", form(name))
    sent = Counter()

    def count(_, response):
        if flask.request.method == "GET" and (name := flask.request.path.split("/")[-1]) in sizes:
            sent[name] += response.content_length

    with flask.request_finished.connected_to(count):
        for _ in range(2):
            assert cli("index", s3, "--archive", tmp_path).exit_code == 0
            assert sent == sizes
