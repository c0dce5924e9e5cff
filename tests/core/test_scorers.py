"""Each scorer against its definition, and the clustering that rests on them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.svm import SVC

from spkarchive.core.diarization import clustering
from spkarchive.core.diarization.pair_scores import PairScores
from spkarchive.core.diarization.pipeline import clr_cluster, cluster_statistics
from spkarchive.core.diarization.segmentation import Segmentation
from spkarchive.core.models.classes import COMMON, SPEECH
from spkarchive.core.models.statistics import Impostors, Statistics
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.recognition import svm
from spkarchive.core.recognition.fusion import Fusion, Term, fuse
from spkarchive.core.recognition.gmm import SPREAD, FramesScorer, StatisticsScorer
from spkarchive.core.recognition.scorer import EmbeddingScorer, Space, products
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.formats.annotations import read_annotations
from spkarchive.indexing.diarizing import decode
from spkarchive.storage.models import load_model


@pytest.fixture(scope="module")
def model():
    return load_model(None)


def speaker(model, person, take=0, frames=1500):
    """Frames drawn from the common UBM, with its means moved in the person's own way."""
    ubm, rng = model.ubms[COMMON], np.random.default_rng([person, take])
    offsets = np.random.default_rng(person).normal(0, 0.25, ubm.means.shape)
    drawn = rng.choice(len(ubm.weights), frames, p=ubm.weights / ubm.weights.sum())
    noise = offsets[drawn] + rng.normal(size=(frames, ubm.means.shape[1]))
    x = (ubm.means[drawn] + np.sqrt(ubm.variances[drawn]) * noise).astype(np.float16)
    return Voiceprint({COMMON: ubm.statistics(x)}, {COMMON: (x,)})


def space_of(model, compensate=False, impostors=None):
    return Space(COMMON, model.ubms[COMMON], impostors or model.impostors[COMMON], compensate)


def score(scorer, models, tests):
    return scorer.score(scorer.models(models), scorer.tests(tests))


def densities(ubm, means, voiceprint):
    x = voiceprint.frames[COMMON][0].astype(float)[:, None]
    return np.log(ubm.weights) + norm.logpdf(x, means, np.sqrt(ubm.variances)).sum(axis=2)


def adapted(ubm, voiceprint, iterations):
    means = ubm.means
    for _ in range(iterations):
        posteriors = softmax(densities(ubm, means, voiceprint), axis=1)
        sums = posteriors.T @ voiceprint.frames[COMMON][0].astype(float)
        means = (sums + 10 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 10)
    return means


def test_statistics_give_the_ratio_under_the_ubms_alignment(model):
    ubm, a, b = model.ubms[COMMON], speaker(model, 0, 0, 400), speaker(model, 0, 1, 300)
    background = densities(ubm, ubm.means, b)
    gains = densities(ubm, adapted(ubm, a, 1), b) - background
    expected = (softmax(background, axis=1) * gains).sum(axis=1).mean()
    found = score(StatisticsScorer(space_of(model), normalise=False), [a], [b])
    assert found == pytest.approx(expected, abs=1e-3)


def test_frames_give_the_ratio_on_the_top_ten_gaussians(model):
    ubm, a, b = model.ubms[COMMON], speaker(model, 0, 0, 400), speaker(model, 0, 1, 300)
    background = densities(ubm, ubm.means, b)
    top = np.argsort(background, axis=1)[:, -10:]
    own, other = (
        logsumexp(np.take_along_axis(d, top, axis=1), axis=1).mean()
        for d in (densities(ubm, adapted(ubm, a, 3), b), background)
    )
    assert score(FramesScorer(space_of(model)), [a], [b]) == pytest.approx(own - other, abs=1e-3)


def test_normalisation_centres_the_impostors(model):
    statistics = model.impostors[COMMON].statistics()
    impostors = [Voiceprint({COMMON: statistics[i]}) for i in range(len(statistics.counts))]
    scorer = StatisticsScorer(space_of(model, compensate=True), normalise=True)
    scores = score(scorer, [speaker(model, 0)], impostors)
    assert (scores.mean(), scores.std()) == pytest.approx((0, SPREAD), abs=0.01)


def test_compensation_ignores_a_move_along_a_nuisance_direction(model):
    ubm, a, b = model.ubms[COMMON], speaker(model, 0), speaker(model, 0, 1)
    move = model.impostors[COMMON].nuisance[0].reshape(ubm.means.shape)
    own = b.statistics[COMMON]
    moved = own.supervectors() + move / np.sqrt(ubm.weights)[:, None]
    other_line = Voiceprint({COMMON: Statistics.from_supervectors(own.counts, moved)})
    for compensate in (True, False):
        scorer = StatisticsScorer(space_of(model, compensate), normalise=False)
        [plain], [after] = score(scorer, [b, other_line], [a])
        assert (abs(plain - after) < 0.01) == compensate


def test_the_svm_is_a_linear_one_against_the_impostors(model):
    whole = model.impostors[COMMON]
    few = replace(whole, counts=whole.counts[:80], rounded=whole.rounded[:80])
    people = [speaker(model, 0), speaker(model, 0, 1), speaker(model, 1)]
    supervectors = [
        *few.statistics().supervectors(),
        *(p.statistics[COMMON].supervectors() for p in people),
    ]
    vectors = (supervectors * np.sqrt(model.ubms[COMMON].weights)[:, None]).reshape(83, -1)
    vectors -= vectors[:80].mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    oracle = SVC(kernel="linear", C=10).fit(vectors[:81], np.arange(81) == 80)
    expected = (oracle.decision_function(vectors[81:]) + 1) / (15 / (15 + 6))
    found = score(svm.SvmScorer(space_of(model, impostors=few)), people[:1], people[1:])
    np.testing.assert_allclose(found[0], expected, atol=5e-3)


@pytest.mark.parametrize("scorer", [svm.SvmScorer, lambda space: StatisticsScorer(space, True)])
def test_nobody_is_their_own_impostor(model, scorer):
    others = [speaker(model, person).statistics[COMMON] for person in range(10, 50)]
    copies = [speaker(model, 0, take, 6000).statistics[COMMON] for take in (2, 3)]
    scores = []
    for cohort in (others, others + copies):
        stacked = Statistics.stack(cohort, model.ubms[COMMON].means.shape)
        impostors = Impostors.of(stacked, model.impostors[COMMON].nuisance)
        space = space_of(model, impostors=impostors)
        scores.append(score(scorer(space), [speaker(model, 0)], [speaker(model, 0, 1)]).item())
    assert scores[1] == pytest.approx(scores[0], rel=0.2)


def test_fusion_is_the_weighted_mean_of_the_scorers_that_can_judge(model):
    people = [speaker(model, 0), speaker(model, 0, 1), speaker(model, 1)]
    gmm, machine, fused = (score(fuse(model, weight), people, people) for weight in (0, 1, 0.2))
    np.testing.assert_allclose(fused, 0.8 * gmm + 0.2 * machine, atol=1e-4)

    heard = [
        replace(p, embedding=np.array(e))
        for p, e in zip(people, ([3, 0], [3, 4], [0, 0]), strict=True)
    ]
    both = Fusion(
        [Term(StatisticsScorer(space_of(model, True), True), 1), Term(EmbeddingScorer(None), 3)]
    )
    expected = [(gmm[0, 1] + 3 * 0.6) / 4, gmm[0, 2]]
    np.testing.assert_allclose(score(both, heard[:1], heard[1:])[0], expected, atol=1e-4)


@pytest.fixture(scope="module")
def turns(model, sample):
    """One cluster for each turn of a show's reference, and each one's speaker."""
    features = decode(str(sample / "shows/morning.opus"), None, None).features
    reference = read_annotations(sample / "shows/morning.rttm")["morning"].turns
    labels = np.full(len(features) // 10, -1)
    for number, (start, end, _) in enumerate(reference):
        labels[round(10 * start) : round(10 * end)] = number
    segmentation = Segmentation(labels, np.full(len(labels), SPEECH))
    names = list(dict.fromkeys(turn.speaker for turn in reference))
    clusters = cluster_statistics(features, segmentation, model, "frames", None)
    return clusters, np.array([names.index(turn.speaker) for turn in reference])


def same_partition(found, truth):
    return ((found[:, None] == found) == (truth[:, None] == truth)).all()


@pytest.mark.parametrize(("svm_weight", "scoring"), [(0, "statistics"), (0.5, "frames")])
def test_clustering_finds_the_people_and_obeys_the_counts(model, turns, svm_weight, scoring):
    (clusters, truth), count = turns, len(turns[1])
    order = list(clustering.merges(clusters, fuse(model, svm_weight, scoring), PairScores))
    right = count - len(set(truth))
    threshold = (min(merge.score for merge in order[:right]) + order[right].score) / 2
    assert same_partition(clustering.cut(order, count, threshold), truth)
    assert clustering.cut(order, count, threshold, fewest=5).max() == 4
    assert clustering.cut(order, count, threshold, most=2).max() == 1


def test_a_long_show_is_clustered_in_groups_to_the_same_people(model, turns, monkeypatch):
    monkeypatch.setattr(clustering, "GROUP_CLUSTERS", 4)
    assert same_partition(clr_cluster(turns[0], model, DiarizerOptions()), turns[1])


@pytest.mark.parametrize(("few", "many"), [(2, 0), (2, 1), (3, 7), (12, 8)])
def test_the_products_of_a_few_rows_are_those_of_blas(few, many):
    a, b = np.split(np.random.default_rng(0).standard_normal((few + many, 67), "f4"), [few])
    np.testing.assert_allclose(products(a, b), a @ b.T, atol=1e-4)
