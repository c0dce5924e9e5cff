"""Sweeps, sets, tests of significance and resumption in campaigns."""

import csv
import shutil
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scoring_helpers import REPOSITORY
from tiny_network import write_network
from training_helpers import write_listed_corpus

import spkarchive
from spkarchive import jobs
from spkarchive.core.metrics.tracking import Trials
from spkarchive.core.parameters import DEFAULTS
from spkarchive.errors import UserError
from spkarchive.evaluation.comparison import interval, paired_bootstrap
from spkarchive.evaluation.corpus import read_inputs
from spkarchive.evaluation.figures import Calibration, DetPoints
from spkarchive.evaluation.models import with_switches
from spkarchive.evaluation.options import CampaignOptions
from spkarchive.evaluation.outputs import csv_table, latex_table
from spkarchive.evaluation.variants import baseline_among, variants_of
from spkarchive.progress import Progress
from spkarchive.storage.models import load_model
from spkarchive.storage.networks import Unavailable
from spkarchive.web.campaign_page import draw_det
from spkarchive.wording import FigureTable

SYSTEMS = {
    "default": {},
    "bic": {"model_parameters": {"last_stage": "bic"}},
    "sweep": {"model_parameters": {"clustering_threshold": [-50, 50]}},
}


class Stages(Progress):
    def __init__(self):
        self.totals = {}

    def stage(self, title, total=None):
        self.totals[title] = total


pytestmark = pytest.mark.usefixtures("in_this_process")


@pytest.fixture(scope="module")
def job(sample, tmp_path_factory):
    return {
        "output": tmp_path_factory.mktemp("sweep"),
        "sets": {
            "magazines": {"audio": sample / "shows", "only": ["*ing"]},
            "talk": {"audio": sample / "shows", "only": ["interview"]},
        },
        "systems": SYSTEMS,
    }


@pytest.fixture(scope="module")
def report(job):
    report = spkarchive.campaign(**job, progress=(stages := Stages()))
    assert stages.totals["Diarizing"] == 3 * 2  # The sweep shares the default's first stages.
    return report


def results(report, name="magazines"):
    return {row.system: row.results[name] for row in report.diarization}


def test_each_point_of_a_sweep_is_what_diarize_gives(report, job, sample, tmp_path):
    show, found = sample / "shows/interview.opus", results(report, "talk")
    for system, parameter in {
        "bic": "last_stage=bic",
        "sweep, clustering_threshold=-50": "clustering_threshold=-50",
    }.items():
        spkarchive.diarize(audio=[show], output=tmp_path, model_parameters=[parameter])
        scoring = {"reference": show.with_suffix(".rttm"), "hypothesis": tmp_path}
        assert found[system].der == pytest.approx(spkarchive.score_der(**scoring).der)
        exact = spkarchive.score_der(**scoring, collar=0)
        assert found[system].der_no_collar == pytest.approx(exact.der)
    assert found["sweep, clustering_threshold=50"].der >= found["bic"].der > found["default"].der


def test_bic_alone_keeps_to_the_number_of_speakers(sample, tmp_path):
    show, parameters = sample / "shows/interview.opus", ["last_stage=BIC"]
    spkarchive.diarize(audio=[show], output=tmp_path, model_parameters=parameters, speakers=2)
    assert spkarchive.score_der(reference=show.with_suffix(".rttm"), hypothesis=tmp_path).der < 0.05


def test_systems_that_share_a_run_of_the_networks_find_what_each_does_alone(
    job, segmentation_network, tmp_path
):
    networks = {
        "segmentation": segmentation_network,
        "embedding": write_network(tmp_path / "a.onnx"),
    }
    spkarchive.campaign(
        output=tmp_path,
        evaluation=job["sets"]["talk"],
        systems={"a": networks | {"model_parameters": {"cluster_penalty": [9, 0.5]}}},
        progress=(stages := Stages()),
    )
    assert stages.totals["Diarizing"] == 1
    show = job["sets"]["talk"]["audio"] / "interview.opus"
    spkarchive.diarize(
        audio=[show], output=tmp_path, model_parameters=["cluster_penalty=0.5"], **networks
    )
    [shared] = tmp_path.glob("turns/*0.5/eval/*")
    assert shared.read_text() == (tmp_path / "interview.rttm").read_text()


def test_systems_are_tested_against_the_baseline_and_split_into_groups(report):
    found = results(report)
    merged = found["sweep, clustering_threshold=-50"]
    assert found["default"].against_baseline is None
    assert merged.against_baseline.difference == pytest.approx(merged.der - found["default"].der)
    assert merged.against_baseline.difference > 0.1
    for split in (("female", "male"), ("studio", "telephone")):
        groups = [merged.groups[name] for name in split]
        assert sum(group.scored_seconds for group in groups) == pytest.approx(merged.scored_seconds)
        wrong = sum(group.scored_seconds * group.error for group in groups)
        assert wrong == pytest.approx(merged.miss_seconds + merged.confusion_seconds)


def test_a_baseline_in_a_sweep_of_the_diarizer_is_also_that_of_linking(job, tmp_path):
    swept = {"clustering_threshold": [0.3, 0.4], "linking_threshold": [0.4, 50]}
    report = spkarchive.campaign(
        output=tmp_path,
        evaluation=job["sets"]["magazines"],
        cross_show=True,
        systems={"a": {"model_parameters": swept}},
        baseline="a, clustering_threshold=0.4, linking_threshold=50",
    )
    tests = [row.results["eval"].against_baseline for row in report.diarization]
    assert [test is None for test in tests] == [False, False, False, True]
    linked, apart = (row.results["eval"] for row in report.linking)
    assert linked.against_baseline.difference == pytest.approx(linked.der - apart.der)
    assert report.cross_show["eval"] == apart


def test_a_missing_network_is_sought_once_and_named_on_the_page(job, tmp_path, monkeypatch):
    sought = Mock(side_effect=Unavailable("the hub cannot be reached"))
    monkeypatch.setattr("spkarchive.storage.model_choice.fetch_network", sought)
    systems = {"a": SYSTEMS["sweep"] | {"networks": True}}
    spkarchive.campaign(output=tmp_path, evaluation=job["sets"]["talk"], systems=systems)
    assert [call.args[0] for call in sought.call_args_list] == ["segmentation", "embedding"]
    assert "no embedding network" in (tmp_path / "campaign.html").read_text()


def test_another_programs_shows_are_matched_as_score_matches_them(job, sample, tmp_path):
    text = "".join(file.read_text() for file in sample.glob("shows/*ing.rttm"))
    (tmp_path / "all.rttm").write_text(text.replace(" morning ", " monday/morning "))
    options = CampaignOptions(**job, others={"theirs": tmp_path / "all.rttm"})
    inputs = read_inputs(options, Progress())
    turns = [show.reference.turns for show in inputs.shows["magazines"]]
    assert inputs.others == {"theirs": {"magazines": turns}}


def test_the_switch_of_z_norm_holds_in_a_model_that_has_the_parameter():
    given = load_model(None).with_parameters({"z_norm": True})
    assert with_switches(given, None, False).key == with_switches(load_model(None), None, False).key


def test_one_table_holds_every_set_and_the_page_draws_the_sweep(report, job):
    with (job["output"] / "tables/der-by-system-and-set.csv").open() as file:
        rows = {(row["system"], row["set"]): row for row in csv.DictReader(file)}
    assert len(rows) == 4 * 2
    expected = 100 * results(report, "talk")["bic"].der
    assert float(rows["bic", "talk"]["DER"]) == pytest.approx(expected, abs=0.005)
    assert "The sweep of sweep" in (job["output"] / "campaign.html").read_text()


def test_a_rerun_does_only_what_is_missing_and_removes_only_its_own_turns(report, job, tmp_path):
    output = shutil.copytree(job["output"], tmp_path / "out")
    for stored in output.glob("work/conditions/*"):
        stored.write_text("{")
    (edited := output / "turns/bic/talk/interview.rttm").write_text("edited")
    systems = {"default": {}, "new": {"model_parameters": {"cluster_penalty": 9}}}
    again = spkarchive.campaign(
        **job | {"output": output, "systems": systems}, progress=(stages := Stages())
    )
    assert stages.totals["Diarizing"] == 3
    assert results(again)["default"] == results(report)["default"]
    assert {folder.name for folder in output.glob("turns/*")} == {"default", "new", "bic"}
    assert list(output.glob("turns/bic/*/*")) == [edited]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"baseline": "bik"}, "did you mean 'bic'"),
        ({"systems": {"a": {"model_parameters": {"gaussians": [64, 128]}}}}, r"\[training\]"),
        ({"systems": {"a": {"model_parameters": {"svm_cost": [1, -1]}}}}, "svm_cost = -1"),
        ({"systems": {"a": {"model_parameters": {"svm_cost": []}}}}, "empty list"),
        ({"systems": {"a": {"model_parameters": {"last_stage": "embedding"}}}}, "'a': .*network"),
    ],
)
def test_a_mistake_shows_before_any_work(job, change, message, tmp_path):
    with pytest.raises(UserError, match=message):
        spkarchive.campaign(**job | change | {"output": tmp_path})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["campaign", "channels", "interviews", "results", "ubm-size"])
def test_the_shipped_campaigns_are_valid_and_the_papers_use_no_network(name):
    job = jobs.load_job(REPOSITORY / f"jobs/{name}.toml", {})
    variants = variants_of(job)
    assert not baseline_among(job, variants).networks.chooses_networks
    assert any(variant.networks.chooses_networks for variant in variants) == (
        name in ("channels", "results")
    )


@pytest.mark.slow
def test_a_killed_campaign_resumes_to_the_same_figures(report, sample, tmp_path):
    (tmp_path / "job.toml").write_text(
        f"command = 'campaign'\noutput = 'out'\nworkers = 1\nevaluation.audio = '{sample}/shows'\n"
        "systems.a.model_parameters.cluster_penalty = [1, 'default', 4, 6]"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "spkarchive", "run", tmp_path / "job.toml"]
    ) as run:
        while run.poll() is None and not list(tmp_path.glob("out/work/turns/*.json")):
            time.sleep(0.02)
        run.kill()
    resumed = spkarchive.run(tmp_path / "job.toml", progress=(stages := Stages()))
    assert 0 < stages.totals["Diarizing"] < 4 * 3
    shows = results(resumed, "eval")[f"a, cluster_penalty={DEFAULTS.cluster_penalty}"].shows
    assert shows["morning"] == results(report)["default"].shows["morning"]


@pytest.mark.slow
def test_a_sweep_of_trained_parameters_trains_each_model_once(sample, tmp_path, monkeypatch):
    # The corpus is two voices at several speeds, few of which pass for different people.
    monkeypatch.setattr("spkarchive.training.impostors.FEWEST_IMPOSTORS", 2)
    listed = write_listed_corpus(tmp_path)
    parameters = {"gaussians": [16, 32], "features": "mfcc", "cepstra": 12, "cmllr_weight": 0.2}
    job = {
        "output": tmp_path,
        "training": {"corpus": [listed / "speech.csv"], "iterations": 3},
        "evaluation": {"audio": sample / "shows", "only": ["interview"]},
        "model_parameters": {"mlsf_order": 12, "mlsf_final_codewords": 128},
        "systems": {"ubm": {"model_parameters": parameters}},
    }
    report = spkarchive.campaign(**job)
    models = [load_model(row.model) for row in report.diarization]
    assert [model.ubms[0].means.shape for model in models] == [(16, 25), (32, 25)]
    assert models[0].world[1].shape == (128, 24)
    assert models[0].cmllr_impostors.shape[1] == 25 * 26
    assert all(row.results["eval"].miss < 0.05 for row in report.diarization)
    again = spkarchive.campaign(**job, progress=(stages := Stages()))
    assert again.diarization == report.diarization
    assert stages.totals.keys() == {"Decoding", "Scoring"}


def test_the_bootstrap_agrees_with_a_paired_t_test():
    rng = np.random.default_rng(0)
    baseline = rng.uniform(1, 30, 200)
    own = baseline + rng.normal(0.15, 1, 200)
    test = paired_bootstrap(*(np.c_[errors, np.ones(200)] for errors in (own, baseline)), seed=0)
    oracle = stats.ttest_rel(own, baseline)
    assert test.p == pytest.approx(oracle.pvalue, abs=0.02)
    assert test.interval == pytest.approx(oracle.confidence_interval(), abs=0.02)


def test_the_bootstrap_interval_is_that_of_the_normal_approximation():
    values = np.random.default_rng(0).normal(10, 2, 400)
    low, high = interval(np.column_stack([values, np.ones(400)]), seed=0)
    assert (low + high) / 2 == pytest.approx(values.mean(), abs=0.02)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_a_resample_in_which_nobody_speaks_has_the_rate_that_score_gives():
    terms = np.array([[5.0, 100], [3, 0]])  # The second show is music, with a false alarm.
    assert interval(terms, seed=0) == (0.05, 1)
    assert paired_bootstrap(terms, terms * [0, 1], seed=0).interval == (0.05, 1)


def test_three_shows_cannot_make_a_difference_significant():
    assert paired_bootstrap(np.ones((3, 2)), np.ones((3, 2)) * [0, 1], seed=0).p == 0.25


def test_calibration_is_weighted_by_duration():
    confidence, right, wrong = [0.6, 0.95, 0.95, -np.inf], [10, 80, 0, 500], [10, 0, 20, 500]
    found = Calibration.of(Trials(*(np.array(c, float) for c in (confidence, right, wrong))))
    assert [(b.seconds, b.right) for b in found.bins] == [(20, 0.5), (100, 0.8)]
    assert found.error == pytest.approx((20 * 0.1 + 100 * 0.15) / 120)
    assert (found.confident_right, found.confident_share) == pytest.approx((0.8, 80 / 90))


def test_the_marks_of_least_cost_lie_inside_the_det_figure():
    perfect = DetPoints(threshold=[0, 1], miss=[0, 0], false_alarm=[1, 0])
    poor = DetPoints(threshold=[0, 1], miss=[0, 0.97], false_alarm=[1, 0])
    draw_det({"a": perfect, "b": perfect, "c": poor}, axes := Figure().add_subplot())
    for line in axes.lines:
        [(x, y)] = line.get_xydata()[line.get_markevery()]
        assert axes.get_xlim()[0] < x < axes.get_xlim()[1]
        assert axes.get_ylim()[0] < y < axes.get_ylim()[1]
    assert len({line.get_linewidth() for line in axes.lines}) == 3


def test_a_systems_name_stays_text_in_csv_and_latex():
    table = FigureTable("Table 2. 95 %", ["system", "difference"], [[r"=1 & \input{x}", "-0.50"]])
    assert csv_table(table).splitlines()[1] == r"'=1 & \input{x},-0.50"
    numbered = FigureTable("", ["show", "system", "p"], [["0700", "1.10", "+0.10"]])
    assert csv_table(numbered).splitlines()[1] == "0700,1.10,0.10"
    assert r"=1 \& \textbackslash{}input\{x\} & -0.50 \\" in latex_table(table)
    assert r"\caption{95 \%.}" in latex_table(table)
