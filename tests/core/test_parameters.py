"""The papers' parameters: each takes effect, is stored with the model, and is documented."""

import os
import re
import stat
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, stats
from scoring_helpers import REPOSITORY
from speech_helpers import SAMPLE, samples_of

from spkarchive.core.diarization.pipeline import cluster_statistics
from spkarchive.core.diarization.segmentation import bic_segmenter, segment
from spkarchive.core.features import frontend
from spkarchive.core.features.warping import speaker_features
from spkarchive.core.models import cmllr
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import DEFAULTS, Parameters, checked_changes
from spkarchive.core.recognition.extra_scorers import CmllrScorer
from spkarchive.core.recognition.fusion import fuse
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError
from spkarchive.evaluation.variants import shown
from spkarchive.storage.models import load_model, save_model


@pytest.fixture(scope="module")
def model():
    return load_model(None)


@pytest.fixture(scope="module")
def samples():
    return samples_of(SAMPLE / "shows/interview.opus")[: 16000 * 40]


@pytest.fixture(scope="module")
def features(samples):
    return frontend.extract([samples])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["gausians=64"], "did you mean gaussians"),
        (["gaussians"], "not KEY=VALUE"),
        (["gaussians=4096"], "gaussians = 4096: .* 2048"),
        (["svm_cost=nan"], "svm_cost = nan"),
        (["gaussians=16", "top_gaussians=20"], "a UBM has 16"),
        (["gaussians=16", "cepstra=4", "nap_rank=144"], "leave nothing"),
        (["mlsf_final_codewords=1000"], "power of two"),
        (["scorer_plug=os.system"], "module:object"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(changes, message):
    with pytest.raises(ValueError, match=message):
        DEFAULTS.changed(checked_changes(changes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gaussians": 64}, "train --parameter gaussians=64"),
        ({"nap_rank": 100}, "train --parameter nap_rank=100"),
        ({"cmllr_weight": 0.5}, "train --parameter cmllr_weight=0.5"),
        ({"last_stage": "embedding"}, "needs an embedding network"),
    ],
)
def test_a_model_refuses_what_it_was_not_trained_for(model, change, message):
    with pytest.raises(UserError, match=message):
        model.with_parameters(change)


def test_a_model_file_keeps_its_parameters_and_is_closed_to_other_users(model, tmp_path):
    changed, path = model.with_parameters({"Cluster-Penalty": "3"}), tmp_path / "model.zip"
    umask = os.umask(0o022)
    try:
        save_model(changed, str(path))
    finally:
        os.umask(umask)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    loaded = load_model(str(path))
    assert loaded.parameters.cluster_penalty == 3
    assert loaded.key == changed.key != model.key
    assert loaded.with_parameters({"cluster_penalty": "default"}).key == model.key


def test_a_model_of_format_1_loads_with_the_defaults_and_its_old_key(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/fixtures/format-1.zip") as fixture:
        [name] = (name for name in fixture.namelist() if re.search(r"models/.+zip", name))
        old = load_model(fixture.extract(name, tmp_path))
    assert old.parameters == DEFAULTS
    assert name.endswith(f"/{old.key}.zip")


def test_the_reference_page_gives_every_parameter_with_its_default_and_range():
    page = (REPOSITORY / "docs/reference/parameters.md").read_text(encoding="utf-8")
    rows = {row[0]: row[1:] for row in re.findall(r"^\| `(\w+)` \| (.*?) ?\| (.*?) \|", page, re.M)}
    assert rows.keys() == Parameters.model_fields.keys()
    for name, schema in Parameters.model_json_schema()["properties"].items():
        default, values = rows[name]
        assert default == ("" if schema["default"] is None else shown(schema["default"]))
        if "minimum" in schema:
            assert values == f"{schema['minimum']:g} to {schema['maximum']:g}"


@pytest.mark.parametrize(
    ("change", "until"),
    [
        ({"change_window_seconds": 0.5}, "segments"),
        ({"neighbour_penalty": 0}, "segments"),
        ({"cluster_penalty": 40}, "bic"),
    ],
)
def test_each_parameter_of_segmentation_changes_the_clusters(model, features, change, until):
    usual, other = (
        segment(features, one, until=until).speakers
        for one in (model, model.with_parameters(change))
    )
    assert (usual != other).any()


def test_each_parameter_of_the_scorers_changes_their_scores(model, features):
    segmentation = bic_segmenter(features, model, DiarizerOptions(), None)
    clusters = cluster_statistics(features, segmentation, model, "frames", None)
    people = [cluster.voiceprint for cluster in clusters.speakers[:2]]

    def scores(changes, svm_weight, scoring):
        fusion = fuse(model.with_parameters(changes), svm_weight, scoring)
        return fusion.score(fusion.models(people), fusion.tests(people))

    for scorer, changes in {
        (0, "statistics"): {"map_factor": 40, "nap_rank": 2, "z_norm": not model.tuning.normalise},
        (0, "frames"): {"map_factor": 40, "map_iterations": 1, "top_gaussians": 1},
        (1, "statistics"): {"svm_cost": 0.01, "svm_impostors": 4},
    }.items():
        usual = scores({}, *scorer)
        for name, value in changes.items():
            assert np.abs(scores({name: value}, *scorer) - usual).max() > 1e-3, name


def test_mfcc_are_the_dct_of_log_mel_energies_beside_the_default_cepstra(samples, features):
    parameters = DEFAULTS.changed({"features": "mfcc", "cepstra": 19, "window_ms": 20})
    both = frontend.extract([samples], parameters)
    np.testing.assert_array_equal(both[..., :16], features)
    filters = frontend.triangles(frontend.FILTER_EDGES)
    for t in (500, 1500, 2500):
        frame = samples[160 * t - 80 : 160 * t + 240].astype(float)
        spectrum = np.fft.rfft((frame - frame.mean()) * np.hamming(320), 512)
        logs = np.log(np.abs(spectrum * np.fft.rfft([1, -0.97], 512)) ** 2 @ filters)
        expected = fft.dct(logs)[1:20] / 2 * np.arange(1, 20) / (3 * len(logs))
        np.testing.assert_allclose(both[t, 0, 16:-1], expected, atol=1e-2)
    assert speaker_features(both[:, 0], 1, parameters).shape == (len(both), 39)


def test_without_warping_the_cepstra_are_standardised(features):
    found = speaker_features(features[:, 0], 1, DEFAULTS.changed({"warping_seconds": 0}))
    expected = stats.zscore(features[:, 0, :15].astype(float))
    np.testing.assert_allclose(found[:, :15], expected, atol=1e-2)


def test_cmllr_undoes_an_affine_map_of_the_features():
    rng = np.random.default_rng(0)
    ubm = Mixture(np.full(8, 1 / 8), 8 * rng.normal(size=(8, 4)), rng.uniform(0.5, 1, (8, 4)))
    drawn = rng.integers(8, size=50_000)
    clean = ubm.means[drawn] + np.sqrt(ubm.variances[drawn]) * rng.normal(size=(len(drawn), 4))
    matrix, bias = np.eye(4) + 0.05 * rng.normal(size=(4, 4)), 0.3 * rng.normal(size=4)
    transform = cmllr.estimate(cmllr.accumulate(ubm, (clean - bias) @ np.linalg.inv(matrix).T))
    np.testing.assert_allclose(transform, np.c_[bias, matrix], atol=0.03)


def test_the_cmllr_scorer_tells_transforms_apart(model):
    ubm = model.ubms[COMMON]

    def frames(person, take):
        rng, size = np.random.default_rng([person, take]), ubm.means.shape[1]
        drawn = rng.choice(len(ubm.weights), 1000, p=ubm.weights / ubm.weights.sum())
        clean = ubm.means[drawn] + np.sqrt(ubm.variances[drawn]) * rng.normal(size=(1000, size))
        return clean @ (np.eye(size) + np.random.default_rng(person).normal(0, 0.05, (size, size)))

    impostors = np.array([cmllr.cmllr_vector(ubm, frames(n, 0)) for n in range(10, 30)])
    scorer = CmllrScorer(replace(model, cmllr_impostors=impostors))
    speech = (frames(0, 1), frames(0, 2), frames(1, 1))
    first, *others = (Voiceprint({COMMON: ubm.statistics(x)}, {COMMON: (x,)}) for x in speech)
    [[same, stranger]] = scorer.score(scorer.models([first]), scorer.tests(others))
    assert same > 0.4 > 0.2 > abs(stranger)
