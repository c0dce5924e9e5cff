"""Fixtures for all tests. Under pytest-xdist, each process has its own."""

import os
import shutil
from pathlib import Path

import pytest
from scoring_helpers import invoke

import spkarchive

USERS_NETWORKS = os.environ.setdefault(
    "SPKARCHIVE_TEST_NETWORKS", os.environ.get("SPKARCHIVE_NETWORKS", "")
)
"""The user's own setting, kept where the processes of pytest-xdist find it too."""


def pytest_addoption(parser):
    parser.addoption(
        "--system", action="store_true", help="also run the slow tests, and those that need root"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "system(*programs): needs root, and these programs")
    config.addinivalue_line("markers", "slow: left to `make test-system`")
    # No test downloads a network, or uses one that it does not name.
    os.environ["SPKARCHIVE_NETWORKS"] = str(Path(__file__).parent / "support")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--system"):
            item.add_marker(pytest.mark.skip("slow: `make test-system` runs it"))
        if marker := item.get_closest_marker("system"):
            programs = ("unshare", "nsenter", "ip", "ss", *marker.args)
            if not config.getoption("--system") or os.geteuid():
                reason = "needs root and system packages: run `make test-system` as root"
                item.add_marker(pytest.mark.skip(reason))
            elif missing := [program for program in programs if not shutil.which(program)]:
                item.add_marker(pytest.mark.skip(f"needs {', '.join(missing)}"))


@pytest.fixture(scope="session")
def cli():
    """`cli("status", "--archive", path)` runs the command in this process.

    The result has `exit_code`, `stdout` and `stderr`. A traceback fails the test.
    """
    return invoke


@pytest.fixture(scope="session")
def cluster():
    """The address, for `--cluster`, of a real scheduler with two workers on loopback."""
    from spkarchive.compute.launch.local import local_cluster

    with local_cluster(2) as running:
        yield running.scheduler_address


@pytest.fixture(scope="session")
def moto():
    """S3 on loopback, which this process and those that it starts then use."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        yield
    server.stop()


@pytest.fixture
def s3(moto):
    """The URL of a new bucket."""
    import fsspec

    bucket = f"s3://{os.urandom(8).hex()}"
    fsspec.filesystem("s3").mkdir(bucket)
    return bucket


@pytest.fixture(scope="session")
def sample():
    """The bundled sample: shows/ with their references, enrol/ and targets.csv."""
    return Path(spkarchive.__file__).parent / "data" / "sample"


@pytest.fixture(scope="session")
def sample_archive(sample, cluster, tmp_path_factory):
    """The sample's shows, indexed. Only read it; `archive` is a copy to change."""
    archive = tmp_path_factory.mktemp("sample") / "archive"
    report = spkarchive.index(audio=[sample / "shows"], archive=archive, cluster=cluster)
    assert not report.failed
    return archive


@pytest.fixture
def archive(sample_archive, tmp_path):
    return shutil.copytree(sample_archive, tmp_path / "archive")


@pytest.fixture(scope="session")
def segmentation_network():
    """The published file, if this machine has it: `spkarchive networks --download` fetches it."""
    from spkarchive.storage.networks import Unavailable, find_network

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKARCHIVE_NETWORKS", USERS_NETWORKS)
        try:
            return find_network("segmentation")
        except Unavailable as cause:
            pytest.skip(f"needs the segmentation network: {cause}")


@pytest.fixture(scope="session")
def shared():
    """The corpus and scoring cases that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the corpus in ../shared")
    return folder
