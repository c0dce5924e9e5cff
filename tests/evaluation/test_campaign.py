"""Campaigns on the bundled sample, against the commands that a user would run."""

import json
import shutil

import numpy as np
import pytest
from browser import chromium
from scoring_helpers import validate

import spkarchive

MARKUP = "<b>$x$</b>/../[red]"
JOB = """
command = "campaign"
title = "<script>document.title = 'run'</script>"
output = "out"
ablation = true
cross_show = true
crowd = "crowd.csv"
others = {{ lumper = "lumper" }}

[systems]
"{markup}" = {{ method = "gmm" }}
fusion = {{ method = "fusion" }}
pairs = {{ method = "mlsf-one-model", speakers = 2, segments = "reference" }}

[development]
audio = "dev"
targets = "${{sample}}/targets.csv"

[evaluation]
audio = "eval"
targets = "${{sample}}/targets.csv"

[parameters]
sample = '{sample}'
"""


@pytest.fixture(scope="module")
def folder(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    for split, shows in {"dev": ["morning"], "eval": ["evening", "interview"]}.items():
        (folder / split).mkdir()
        for file in (f for show in shows for f in sample.glob(f"shows/{show}.*")):
            shutil.copy(file, folder / split)
    (folder / "lumper").mkdir()
    for show in ("evening", "interview", "elsewhere"):
        (folder / f"lumper/{show}.rttm").write_text(f"SPEAKER {show} 1 0 70 <NA> <NA> A <NA>\n")
    # A stranger in name only, so that there is speech for the figure to count.
    (folder / "crowd.csv").write_text(f"speaker,audio\ntwin,{sample}/enrol/john.opus\n")
    (folder / "job.toml").write_text(JOB.format(markup=MARKUP, sample=sample))
    return folder


@pytest.fixture(scope="module")
def report(cli, cluster, folder):
    result = cli("run", folder / "job.toml", "--cluster", cluster)
    assert result.exit_code == 0, result.stderr
    assert all(part in result.stdout for part in (MARKUP, "Table 1", "Table 2", "Table 3"))
    return json.loads((folder / "out/campaign.json").read_text())


def by_system(report):
    return {row["system"]: row["results"] for row in report["diarization"]}


def test_the_report_matches_its_schema_and_the_references(report, folder):
    validate(report, "reports/campaign")
    lines = [
        line.split() for f in folder.glob("eval/*.rttm") for line in f.read_text().splitlines()
    ]
    assert report["corpus"]["eval"]["turn_seconds"]["mean"] == pytest.approx(
        sum(float(line[4]) for line in lines) / len(lines)
    )
    assert report["corpus"]["eval"]["speakers_per_show"]["mean"] == 2.5
    assert report["warnings"] == ["linking stays as it was: no label is in two shows."]
    assert len(report["ablation"]) == 4


def test_the_figures_are_those_of_the_commands(report, folder, cluster, tmp_path):
    shows, model = folder / "eval", folder / "out/tuned-model.zip"
    spkarchive.diarize(audio=shows, output=tmp_path, model=model, method="fusion", cluster=cluster)
    for show in ("evening", "interview"):
        kept = folder / f"out/turns/fusion/eval/{show}.rttm"
        assert kept.read_text() == (tmp_path / f"{show}.rttm").read_text()
    for system, turns in (("fusion", tmp_path), ("lumper", folder / "lumper")):
        expected = spkarchive.score_der(reference=shows, hypothesis=turns)
        found = by_system(report)[system]["eval"]
        assert found["der"] == pytest.approx(expected.der)
        ders = sorted(show.der for show in expected.shows.values())
        assert found["der_interval"] == pytest.approx(ders)


def test_names_and_voices_score_as_those_of_the_commands(report, folder, sample, tmp_path):
    shows, targets, archive = folder / "eval", sample / "targets.csv", tmp_path / "archive"
    spkarchive.index(audio=[shows], archive=archive, model=folder / "out/tuned-model.zip")
    spkarchive.export(archive=archive, output=tmp_path / "voices", labels="voice")
    linked = spkarchive.score_der(reference=shows, hypothesis=tmp_path / "voices", cross_show=True)
    assert report["cross_show"]["eval"]["der"] == pytest.approx(linked.der)
    spkarchive.enroll(archive=archive, list=targets)
    spkarchive.track(archive=archive, method="fusion")
    spkarchive.export(archive=archive, output=tmp_path / "names", labels="name")
    named = spkarchive.score_tracking(
        reference=shows, hypothesis=tmp_path / "names", targets=targets
    )
    found = report["tracking"][-1]["results"]["eval"]
    assert (found["recall"], found["precision"]) == pytest.approx((named.recall, named.precision))
    turns = spkarchive.open_archive(archive).turns.dropna(subset="confidence")
    expected = np.average(turns["confidence"], weights=turns["end"] - turns["start"])
    bins = [(b["confidence"], b["seconds"]) for b in found["calibration"]["bins"]]
    assert np.average([c for c, _ in bins], weights=[s for _, s in bins]) == pytest.approx(
        expected, abs=0.01
    )


def test_figure_1_passes_through_table_2(report):
    point, results = report["by_weight"][0], by_system(report)[MARKUP]
    assert len(report["by_weight"]) == 11
    assert point["dev_der"] == pytest.approx(results["dev"]["der"])
    assert point["eval_der"] == pytest.approx(results["eval"]["der"])


def test_reference_segments_leave_nothing_to_miss(report):
    interview = by_system(report)["pairs"]["eval"]["shows"]["interview"]
    assert interview["miss"] == interview["false_alarm"] == 0


def test_names_voices_and_strangers(report, folder):
    assert [row["unit"] for row in report["tracking"]] == ["segments", "bic", *["speakers"] * 2]
    assert report["tracking"][-1]["results"]["eval"]["f"] > 0.6
    assert report["cross_show"]["eval"]["der"] < 0.3
    lines = [
        line.split() for f in folder.glob("eval/*.rttm") for line in f.read_text().splitlines()
    ]
    johns = sum(float(line[4]) for line in lines if line[7] == "john")
    [strangers] = report["strangers"]
    assert strangers["names"] == 1
    assert strangers["named"] == pytest.approx(johns / sum(float(x[4]) for x in lines), abs=0.03)


def test_the_page_stands_alone_and_keeps_text_as_text(report, folder, tmp_path):
    with chromium() as browser:
        browser.get(shutil.copy(folder / "out/campaign.html", tmp_path / "moved.html").as_uri())
        assert browser.title == report["title"]
        assert MARKUP in browser.find_element("tag name", "body").text
        assert not browser.find_elements("css selector", "script, b")
        images = browser.find_elements("tag name", "img")
        assert [image.get_property("naturalWidth") > 0 for image in images] == [True] * 3
        assert browser.get_log("browser") == []


@pytest.mark.slow
def test_audio_that_is_used_twice_is_reported(report, folder, cluster, sample, tmp_path):
    copy = shutil.copy(sample / "shows/morning.opus", tmp_path / "renamed.opus")
    (tmp_path / "targets.csv").write_text(f"speaker,audio,start,end\njohn,{copy},20,36\n")
    leaky = spkarchive.campaign(
        output=tmp_path / "out",
        train=True,
        training={"corpus": [sample / "shows"], "iterations": 1},
        evaluation={"audio": folder / "dev", "targets": tmp_path / "targets.csv"},
        cluster=cluster,
    )
    tuned_on_it = spkarchive.campaign(
        output=tmp_path / "out",
        model=folder / "out/tuned-model.zip",
        evaluation={"audio": folder / "dev"},
        cluster=cluster,
    )
    *leaks, no_strangers = leaky.warnings
    assert "thresholds stay as they were" in no_strangers
    warnings = [*leaks, *tuned_on_it.warnings]
    assert [warning.split()[1] for warning in warnings] == ["training", "enrolment", "tuning"]
    assert all("'morning'" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train=true", "needs a [training] table"),
        ('others={fusion="lumper"}', "names both"),
        ('systems={a={method="gnn"}}', "systems.a.method"),
    ],
)
def test_mistakes_in_the_job(cli, folder, change, message):
    result = cli("run", folder / "job.toml", "--set", change)
    assert result.exit_code == 1
    assert message in result.stderr
