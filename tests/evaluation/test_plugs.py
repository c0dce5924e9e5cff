"""The example of docs/reference/plugs.md, and that no file imports code by itself."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from scoring_helpers import REPOSITORY

import spkarchive
from spkarchive.compute.isolation import isolated
from spkarchive.core.plugs import allowing, load_plug
from spkarchive.errors import UserError


@pytest.fixture
def folder(sample, tmp_path, monkeypatch):
    """Holds the page's files and one show."""
    page = (REPOSITORY / "docs/reference/plugs.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(text)
    (tmp_path / "shows").mkdir()
    for file in sample.glob("shows/interview.*"):
        shutil.copy(file, tmp_path / "shows")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("mine", None)


def test_the_example_runs_on_a_worker(folder):
    command = [sys.executable, "-m", "spkarchive", "run", "plugs.toml", "--workers", "1"]
    path = os.pathsep.join([".", *filter(None, [os.environ.get("PYTHONPATH")])])
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True, capture_output=True)
    report = json.loads((folder / "results/campaign.json").read_text())
    rows = {row["system"]: row for row in report["diarization"]}
    assert len({row["model_key"] for row in rows.values()}) == 4
    assert rows["spectrum"]["networks"] == ["embedding"]
    ders = {name: row["results"]["eval"]["der"] for name, row in rows.items()}
    assert ders["cosine"] < 0.05
    assert ders["default"] < ders["uniform"] < 0.5


def test_a_segmenter_is_tuned_as_it_is_run_and_gives_way_to_given_segments(folder, in_this_process):
    plug = {"model_parameters": {"segmenter_plug": "mine:uniform"}}
    report = spkarchive.campaign(
        output="out", development={"audio": "shows"}, evaluation={"audio": "shows"}, **plug
    )
    promised = report.tuned.clustering[f"{report.tuned.method}/statistics"].der
    assert report.diarization[0].results["dev"].der == pytest.approx(promised, abs=1e-3)
    spkarchive.diarize(audio=["shows"], output="turns", segments="shows", **plug)
    assert spkarchive.score_der(reference="shows", hypothesis="turns").der == 0


def test_an_archive_asks_for_its_plug_again(folder, monkeypatch):
    spkarchive.index(audio=["shows"], archive="archive", embedding="mine:spectrum")
    assert spkarchive.open_archive("archive").supervectors["embedding"].shape[1] == 64
    del sys.modules["mine"]
    [model] = folder.glob("archive/models/*.zip")
    with pytest.raises(UserError, match=r"never imports code by itself.*--embedding mine:spectrum"):
        spkarchive.diarize(audio=["shows"], output="turns", model=model)
    with pytest.raises(UserError, match="never imports code"):  # Before any file is held to fail.
        spkarchive.index(audio=["shows"], archive="archive")
    assert "mine" not in sys.modules
    monkeypatch.setenv("SPKARCHIVE_PLUGS", "mine:spectrum")
    assert spkarchive.diarize(audio=["shows"], output="turns", model=model).shows


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"embedding": "absent:embed"}, "cannot import absent:embed"),
        ({"embedding": "numpy:abs"}, "vectors of one size"),
        ({"embedding": "numpy:sum"}, "one vector of finite values"),
        ({"model_parameters": {"scorer_plug": "builtins:id"}}, "give a Scorer"),
        ({"model_parameters": {"segmenter_plug": "mine:spectrum"}}, "mine:spectrum failed"),
    ],
)
def test_a_plug_that_does_not_fit_is_named(folder, setting, message):
    try:
        [failure] = spkarchive.diarize(audio=["shows"], output="turns", **setting).failed
        cause = failure.cause
    except UserError as error:
        cause = str(error)
    assert message in cause


def test_a_worker_that_lacks_the_module_does_not_fail_a_file_for_good():
    with allowing(["absent:embed"]):
        assert isolated("show.mp3", lambda: load_plug("absent:embed", "embedding")).passing
