"""The published networks: where they come from, and how they reach this machine."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from spkarchive.progress import Progress

Role = Literal["segmentation", "embedding"]

FOLDER_VARIABLE = "SPKARCHIVE_NETWORKS"
"""Names a folder that holds the networks. When it is set, nothing is downloaded."""
HUB_TIMEOUT_SECONDS = 4
HOW_TO_GET = "`spkarchive networks --download`"

_log = logging.getLogger(__name__)


class Published(NamedTuple):
    """A file on the Hugging Face hub."""

    title: str
    repository: str
    file: str
    revision: str
    bytes: int
    sha256: str
    licence: str

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


PUBLISHED: dict[Role, Published] = {
    "segmentation": Published(
        "pyannote segmentation-3.0",
        "onnx-community/pyannote-segmentation-3.0",
        "onnx/model.onnx",
        "733a93b6473d019a773298e08cefa686894b1854",
        5_986_908,
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
        "MIT",
    ),
    "embedding": Published(
        "3D-Speaker CAM++",
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        28_281_164,
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
        "Apache-2.0",
    ),
}


class Unavailable(Exception):
    """A published network cannot be had. The message says why, in a few words."""


def networks_folder() -> str | None:
    return os.environ.get(FOLDER_VARIABLE) or None


def file_name(role: Role) -> str:
    """In a folder of networks."""
    return f"{role}.onnx"


def find_network(role: Role) -> Path:
    """The checked file in the user's folder or, if none is named, in the hub's cache."""
    published = PUBLISHED[role]
    if folder := networks_folder():
        path = Path(folder, file_name(role))
    else:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(
            published.repository, published.file, revision=published.revision
        )
        if not isinstance(cached, str):
            raise Unavailable("not downloaded yet")
        path = Path(cached)
    return _checked(published, path)


def describe_networks(roles: list[Role]) -> str:
    if not roles:
        return "the papers' methods, without networks"
    return f"the {roles[0]} network alone" if len(roles) == 1 else "both networks"


def fetch_network(role: Role, progress: Progress) -> Path:
    """As `find_network`, but a file that the hub's cache lacks, or has damaged, is downloaded."""
    try:
        return find_network(role)
    except Unavailable:
        if networks_folder():
            raise
    return download_network(role, progress)


def download_network(role: Role, progress: Progress) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils import logging as hub_logging
    from huggingface_hub.utils import tqdm

    published = PUBLISHED[role]
    where: dict[str, Any] = {
        "repo_id": published.repository,
        "filename": published.file,
        "revision": published.revision,
    }

    class Bar(tqdm):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            progress.advance(n or 0)

    progress.stage(f"Downloading {published.title}", published.bytes)
    hub_logging.set_verbosity_error()
    try:
        # A download tries again for minutes, so one short request first shows if the hub answers.
        hub.get_hf_file_metadata(hub.hf_hub_url(**where), token=False, timeout=HUB_TIMEOUT_SECONDS)
        path = hub.hf_hub_download(**where, token=False, force_download=True, tqdm_class=Bar)
    except Exception as error:  # Its errors share no base with those of its HTTP library.
        _log.info("the %s network was not downloaded", role, exc_info=True)
        raise Unavailable(_cause(error)) from None
    if not published.matches(Path(path)):
        Path(path).unlink()  # The cache would keep this link, whatever is downloaded later.
        raise Unavailable("the hub's file has the wrong SHA-256")
    return Path(path)


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the hub answered {response.status_code}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return "the hub cannot be reached"


def _checked(published: Published, path: Path) -> Path:
    try:
        if published.matches(path):
            return path
    except OSError as error:
        raise Unavailable(f"{path}: {error.strerror}") from None
    raise Unavailable(f"{path} has the wrong SHA-256")
