"""Fetching the published networks, against a stand-in hub on loopback."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants as hub_settings
import pytest
from tiny_network import write_network

import spkarchive
from spkarchive.progress import Progress
from spkarchive.storage import networks
from spkarchive.storage.model_choice import NetworkOptions, apply_networks, networks_in
from spkarchive.storage.models import load_model


class Notes(Progress):
    def __init__(self):
        self.notes, self.bytes = [], 0

    def note(self, text):
        self.notes.append(text)

    def advance(self, units=1, audio_seconds=0):
        self.bytes += units


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` by the end of their paths, and refuses the rest."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers.get("Authorization")))
        content = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if content else 403)
        self.send_header("X-Repo-Commit", self.path.partition("/resolve/")[2][:40])
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def aim_at(monkeypatch, port):
    address = f"http://127.0.0.1:{port}"
    path = "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(hub_settings, "ENDPOINT", address)
    monkeypatch.setattr(hub_settings, "HUGGINGFACE_CO_URL_TEMPLATE", address + path)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """It has a tiny embedding network in the published one's place, and no segmentation."""
    content = write_network(tmp_path / "tiny.onnx").read_bytes()
    published = networks.PUBLISHED["embedding"]._replace(sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(networks.PUBLISHED, "embedding", published)
    monkeypatch.delenv(networks.FOLDER_VARIABLE)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    monkeypatch.setattr(hub_settings, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub_settings, "HF_HUB_OFFLINE", False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = {published.file: content}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        aim_at(monkeypatch, server.server_port)
        yield server
        server.shutdown()


def chosen(**options):
    progress = Notes()
    return networks_in(
        apply_networks(load_model(None), NetworkOptions(**options), progress)
    ), progress


def downloads(hub):
    return sum(method == "GET" and "/resolve/" in path for method, path, _ in hub.requests)


def test_a_network_is_fetched_once_and_the_missing_one_is_named_in_one_line(hub):
    used, progress = chosen()
    assert used == ["embedding"]
    assert progress.bytes == len(*hub.files.values())
    (line,) = progress.notes
    assert "the embedding network alone" in line and "403" in line and "networks --download" in line
    assert chosen()[0] == ["embedding"]
    assert downloads(hub) == 1
    assert not any(token for *_, token in hub.requests)


def test_no_networks_touches_no_network(hub):
    used, progress = chosen(networks=False)
    assert (used, progress.notes, hub.requests) == ([], [], [])


def test_a_file_with_another_hash_is_never_used_and_is_fetched_again(hub, tmp_path):
    right = dict(hub.files)
    hub.files = dict.fromkeys(right, write_network(tmp_path / "other.onnx", seed=1).read_bytes())
    used, progress = chosen()
    assert used == [] and "wrong SHA-256" in progress.notes[0]
    hub.files = right
    assert chosen()[0] == ["embedding"]


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never answers"])
def test_a_hub_that_cannot_be_reached_leaves_the_papers_methods(hub, monkeypatch, listens):
    monkeypatch.setattr(networks, "HUB_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        aim_at(monkeypatch, mute.getsockname()[1])
        used, progress = chosen()
    assert used == [] and "cannot be reached" in progress.notes[0]


def test_a_folder_is_filled_and_then_needs_no_hub(hub, cli, tmp_path, monkeypatch):
    assert "not downloaded yet" in cli("networks").stdout and not hub.requests
    result = cli("networks", "-o", tmp_path / "carried", "--json")
    assert result.exit_code == 3
    paths = [network["path"] for network in json.loads(result.stdout)["networks"]]
    assert paths == [None, str(tmp_path / "carried/embedding.onnx")]
    hub.requests.clear()
    monkeypatch.setenv(networks.FOLDER_VARIABLE, str(tmp_path / "carried"))
    assert chosen()[0] == ["embedding"] and not hub.requests


def test_a_new_process_downloads_into_the_named_folder(hub, tmp_path):
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": "0",
        networks.FOLDER_VARIABLE: str(tmp_path / "folder"),
    }
    command = [sys.executable, "-m", "spkarchive", "networks", "--download"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 3, result.stderr
    assert "403" in result.stdout and "wrong SHA-256" in result.stdout  # It has the true hashes.


def test_an_archive_keeps_its_method_until_it_is_redone(hub, cli, sample, cluster, tmp_path):
    job = {"audio": [sample / "enrol/john.opus"], "archive": tmp_path / "a", "cluster": cluster}
    spkarchive.index(**job, networks=False)
    spkarchive.index(**job)
    assert not hub.requests
    assert "index --redo --networks" in cli("status", "--archive", job["archive"]).stdout
    with pytest.raises(spkarchive.UserError, match="--redo"):
        spkarchive.index(**job, networks=True)
    assert spkarchive.index(**job, networks=True, redo=True).redone == 1
    assert spkarchive.status(archive=job["archive"]).networks == ["embedding"]


def test_a_file_and_its_refusal_do_not_go_together(cli, sample):
    result = cli("diarize", sample / "shows", "--no-networks", "--segmentation", "x.onnx")
    assert result.exit_code == 2 and "--segmentation names a network" in result.stderr


def test_an_embedding_network_is_no_segmentation_network(cli, sample, tmp_path):
    result = cli("diarize", sample / "shows", "--segmentation", write_network(tmp_path / "e.onnx"))
    assert result.exit_code == 1 and "e.onnx is not an ONNX network" in result.stderr
