"""`spkarchive demo`, and the sample that it runs on."""

import json

import pytest
from audio_forms import read
from people_helpers import Desk
from scoring_helpers import validate

from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.spreadsheets import read_speakers


def test_the_sample_is_small_and_its_references_fit_its_audio(sample):
    assert sum(path.stat().st_size for path in sample.rglob("*.*")) < 1_000_000
    references = read_annotations(sample / "shows")
    assert len(references) == 3
    targets = read_speakers(sample / "targets.csv")
    assert all(row.audio.is_file() for row in targets)
    for show, reference in references.items():
        samples, losses = read(sample / "shows" / f"{show}.opus")
        assert not losses
        assert reference.uem == [(0, pytest.approx(len(samples) / 16000, abs=0.01))]
        for start, end, speaker in reference.turns:
            assert speaker in {row.speaker for row in targets}
            before, after = (samples[round(t * 16000) :][:2400] for t in (start - 0.25, end + 0.1))
            during = samples[round(start * 16000) : round(end * 16000)]
            assert during.std() > 10 * max(before.std(), after.std())


def test_demo_shows_who_spoke_when_and_can_be_run_again(cli, cluster, tmp_path):
    report = json.loads(cli("demo", tmp_path / "d", "--cluster", cluster, "--json").stdout)
    validate(report, "reports/demo")
    assert report["der"] < 0.1
    assert (tmp_path / "d/turns/morning.rttm").is_file()
    desk = Desk(cli, cluster, tmp_path / "d", tmp_path / "d/archive")
    assert desk.f(report["name"], report["found"]["turns"]) > 0.95
    assert report["name"] in (tmp_path / "d/report/index.html").read_text()
    assert [turn["show"] for turn in report["words"]["turns"]] == ["evening"] * 3 + ["morning"]
    assert all("the ferry" in turn["text"] for turn in report["words"]["turns"])
    assert report["programme"]["airtime"][0]["person"] == report["name"] == "john"
    again = cli("demo", tmp_path / "d", "--cluster", cluster)
    assert again.exit_code == 0
    assert "interview: 2 speakers" in again.stdout
    assert again.stdout.count(" #") == sum(len(show["turns"]) for show in report["shows"])


def test_demo_without_a_folder_leaves_nothing(cli, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert "morning: " in cli("demo", "--cluster", cluster).stdout
    assert not list(tmp_path.iterdir())


def test_demo_keeps_out_of_a_folder_in_use(cli, archive):
    result = cli("demo", archive.parent)
    assert result.exit_code == 1
    assert "holds other files" in result.stderr
    assert list(archive.parent.iterdir()) == [archive]
