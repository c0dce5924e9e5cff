"""schemas/ matches the code, and what the product really reads and writes."""

import json
import runpy

import jsonschema
import pytest
from archive_helpers import describe
from scoring_helpers import REPOSITORY, validate

from spkarchive.formats.toml import read_toml
from spkarchive.jobs import load_job


def test_schemas_are_fresh():
    generator = runpy.run_path(str(REPOSITORY / "tools/generate.py"))
    fresh = generator["files"]()
    stored = {path: path.read_text("utf-8") for path in generator["stored"]()}
    stub = REPOSITORY / "spkarchive/__init__.pyi"
    assert stub.read_text("utf-8") == fresh.pop(stub), "run `make schemas`"
    stale = [path for path in fresh.keys() | stored.keys() if fresh.get(path) != stored.get(path)]
    assert not stale, "run `make schemas`"
    for text in stored.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(text))


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("jobs/**/*.toml")), ids=lambda p: p.name)
def test_shipped_jobs_load_and_match_their_schema(path):
    table = read_toml(path)
    job = load_job(path, dict.fromkeys(table.get("parameters", ()), "somewhere"))
    validate(table, f"jobs/{job.command}")
    with pytest.raises(jsonschema.ValidationError):
        validate(table | {"misspelt": 1}, f"jobs/{job.command}")


def test_an_archive_and_its_export_match_their_schemas(cli, sample_archive, tmp_path):
    cli("export", "--archive", sample_archive, "--format", "zarr", "-o", tmp_path / "all.zarr")
    stores = [*sample_archive.rglob("*.zarr.zip"), tmp_path / "all.zarr"]
    assert len(stores) > 6
    for store in stores:
        found = describe(str(store))
        schema = f"datasets/{found['attributes']['kind']}"
        validate(found, schema)
    with pytest.raises(jsonschema.ValidationError):
        validate(found | {"variables": {}}, schema)
    validate(json.loads((sample_archive / "archive.json").read_bytes()), "archive")


@pytest.mark.parametrize("command", ["index", "status", "export", "diarize"])
def test_json_output_matches_its_schema(cli, command, sample, archive, cluster, tmp_path):
    broken = tmp_path / "broken.mp3"
    broken.touch()
    audio = [sample / "shows/interview.opus", broken, "--cluster", cluster]
    arguments = {
        "index": [*audio, "--archive", archive],
        "status": ["--archive", archive],
        "export": ["--archive", archive, "-o", tmp_path / "out"],
        "diarize": [*audio, "-o", tmp_path / "out"],
    }
    validate(json.loads(cli(command, *arguments[command], "--json").stdout), f"reports/{command}")
