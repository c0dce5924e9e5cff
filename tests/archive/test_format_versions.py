"""An archive and a model of each format version, which every later version must open."""

import shutil
from pathlib import Path

import pytest
from archive_helpers import Station, contents, describe, record
from generate import layouts

from spkarchive.archive.manifest import VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("format-*.zip")), ids=lambda p: p.stem)
def test_an_earlier_archive_is_read_and_added_to(cli, cluster, tmp_path, fixture):
    shutil.unpack_archive(fixture, tmp_path)
    station = Station(cli, cluster, tmp_path)
    status = station.report("status")
    assert (status["shows"], len(status["failed"])) == (2, 1)
    for labels in ("speaker", "voice", "name"):
        assert station.export("--labels", labels) == contents(tmp_path / labels)
    assert station.report("index", "--verify")["redone"] == 0

    show = record(station.audio / "new.wav", 6, seconds=20)
    assert station.counts() == {"new": 1}
    (model,) = station.stores("models")
    cli("diarize", show, "--model", model, "-o", tmp_path / "alone")
    assert station.export()["new.rttm"] == (tmp_path / "alone/new.rttm").read_bytes() != b""


def test_the_present_formats_have_a_fixture(tmp_path):
    """A store's new version needs a new version of the archive: tools/make_format_fixture.py."""
    shutil.unpack_archive(FIXTURES / f"format-{VERSION}.zip", tmp_path)
    stores = [describe(str(store))["attributes"] for store in tmp_path.rglob("*.zip")]
    assert {"model", "features", "summary", "table", "ledger"} <= {s["kind"] for s in stores}
    assert all(store["format_version"] == layouts()[store["kind"]].version for store in stores)
