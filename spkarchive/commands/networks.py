"""`networks`: say which published networks this machine has, and fetch them."""

from pathlib import Path
from typing import Literal

from spkarchive.locations import Folder
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, Report
from spkarchive.settings import Job
from spkarchive.storage.files import write_bytes
from spkarchive.storage.networks import (
    FOLDER_VARIABLE,
    PUBLISHED,
    Role,
    Unavailable,
    download_network,
    file_name,
    find_network,
    networks_folder,
)
from spkarchive.wording import Printable


class NetworksJob(Job):
    """Say which pretrained networks this machine has, and download the others."""

    command: Literal["networks"] = "networks"
    download: bool = False
    """Download the networks that are missing."""
    output: Folder | None = None
    """Also copy them to this folder, to carry to a machine without internet."""


class Network(Entry):
    role: Role
    title: str
    licence: str
    bytes: int
    sha256: str
    path: Printable | None
    """Where the checked file is; null if it is missing."""
    cause: Printable | None
    """Why it is missing."""


class NetworksReport(Report):
    """The published networks, and where they are."""

    networks: list[Network]
    fetched: bool
    """Whether the missing ones were asked of the hub."""
    output: Printable | None

    def render(self) -> str:
        lines = []
        for one in self.networks:
            lines.append(f"{one.role}: {one.title}, {one.bytes / 1e6:.0f} MB, {one.licence}")
            lines.append(f"  {one.path or f'missing: {one.cause}'}")
        if self.output and any(one.path for one in self.networks):
            lines.append(f"\nTo use that folder, here or elsewhere, set {FOLDER_VARIABLE} to it.")
        if not all(one.path for one in self.networks):
            lines.append(
                "\nOn a machine with internet, `spkarchive networks -o DIR` fills a folder, "
                f"which {FOLDER_VARIABLE} can name here."
                if self.fetched
                else "\n`spkarchive networks --download` fetches what is missing."
            )
        return "\n".join(lines)

    def exit_status(self) -> int:
        return 3 if self.fetched and not all(one.path for one in self.networks) else 0


def run(job: NetworksJob, progress: Progress = SILENT) -> NetworksReport:
    fetch, networks = job.download or job.output is not None, []
    for role, published in PUBLISHED.items():
        path = cause = None
        try:
            path = _fetch(role, job.output, progress) if fetch else str(find_network(role))
        except Unavailable as error:
            cause = str(error)
        facts = {name: getattr(published, name) for name in ("title", "licence", "bytes", "sha256")}
        networks.append(Network(role=role, **facts, path=path, cause=cause))
    return NetworksReport(networks=networks, fetched=fetch, output=job.output)


def _fetch(role: Role, output: str | None, progress: Progress) -> str:
    """Download the network if it is missing, and put it in `output` or in the user's folder."""
    try:
        path = find_network(role)
    except Unavailable:
        path = download_network(role, progress)
    if (folder := output or networks_folder()) is None:
        return str(path)
    target = f"{folder.rstrip('/')}/{file_name(role)}"
    if Path(target) != path:
        write_bytes(target, path.read_bytes())
    return target
