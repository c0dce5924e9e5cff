"""The rules by which clustering stops, against naive formulas and on people who sound alike."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from speech_helpers import voices

from spkarchive.core.diarization.clustering import cluster
from spkarchive.core.diarization.pair_scores import (
    EmbeddedPairScores,
    HalvesPairScores,
    PairScores,
)
from spkarchive.core.diarization.speakers import Clusters, speaker_statistics
from spkarchive.core.features.frontend import extract
from spkarchive.core.recognition.fusion import NETWORK_BIAS, Fusion, Term, fuse
from spkarchive.core.recognition.scorer import EmbeddingScorer, unit
from spkarchive.storage.models import load_model

NO_CHANGES = np.zeros((0, 5))


@pytest.fixture(scope="module")
def fusion():
    return fuse(load_model(None), 0)


@pytest.fixture(scope="module")
def pieces():
    """Two clusters of 8 s from each of three people."""
    return [
        speaker_statistics(features, np.arange(start, start + 80), load_model(None))
        for features in (extract([samples]) for _, _, samples in voices()[:3])
        for start in (0, 80)
    ]


def embedded(speakers, vectors, fusion):
    speakers = [replace(s, embedding=v) for s, v in zip(speakers, vectors, strict=True)]
    return speakers, Fusion([*fusion.terms, Term(EmbeddingScorer(None), 100, NETWORK_BIAS)])


@pytest.mark.parametrize("rule", [PairScores, HalvesPairScores, EmbeddedPairScores])
def test_scores_after_merges_are_those_of_the_merged_clusters(rule, pieces, fusion):
    rng = np.random.default_rng(0)
    if rule is EmbeddedPairScores:
        pieces, fusion = embedded(pieces, rng.normal(0.3, 1, (6, 50)), fusion)
    changes = np.c_[rng.integers(0, 6, (40, 2)), rng.random((40, 3))]
    changes[::3, -1] = np.nan
    clusters = Clusters(pieces, changes)
    stepwise = rule(clusters, fusion)
    stepwise.merge([[0, 1], [2, 5]])
    anew = rule(clusters.grouped(np.array([0, 0, 1, 2, 3, 1])), fusion)
    pairs = np.triu_indices(4, 1)
    np.testing.assert_allclose(stepwise.scores()[pairs], anew.scores()[pairs], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_pairs_cohort_is_the_other_pairs_of_its_clusters(seed, pieces, fusion):
    values = np.triu(np.random.default_rng(seed).random((2, 6, 6)), 1)
    scores, weights = values[0] + values[0].T, values[1] + values[1].T ** 2
    rule = HalvesPairScores(Clusters(pieces, NO_CHANGES), fusion)
    found = rule._cohort_offsets(scores, weights)
    for pair in combinations(range(6), 2):
        others = tuple(zip(*product(pair, set(range(6)) - set(pair)), strict=True))
        excess = weights[others] @ (scores[others] - rule.USUAL_COHORT_SCORE)
        assert found[pair] == pytest.approx(excess / (weights[others].sum() + rule.PRIOR_PAIRS))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("people", "each", "shared", "same"),
    [(2, 2, 0.05, 0.6), (8, 3, 0.6, 0.9), (1, 40, 0, 0.85)],
    ids=["clean pair", "crowd", "monologue"],
)
def test_one_threshold_serves_any_channel(seed, people, each, shared, same, pieces, fusion):
    """The crowd's strangers have the cosine that one person has on the clean channel."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(people), each)
    channel, own, noise = (unit(rng.normal(size=(n, 2000))) for n in (1, people, len(truth)))
    vectors = shared**0.5 * channel + (same - shared) ** 0.5 * own[truth]
    vectors += (1 - same) ** 0.5 * noise
    speakers, fusion = embedded(pieces[:1] * len(truth), vectors, fusion)
    found = cluster(Clusters(speakers, NO_CHANGES), fusion, EmbeddedPairScores, 0.42)
    assert found.tolist() == truth.tolist()


@pytest.mark.parametrize(("stretches", "speakers"), [(1, 2), (8, 1)])
def test_a_soundbite_is_a_speaker_and_scraps_are_not(stretches, speakers, pieces, fusion):
    blocks = 100 + np.arange(80) + 20 * (np.arange(80) * stretches // 80)
    clusters = [pieces[0] + pieces[1], replace(pieces[2], blocks=blocks)]
    clusters, fusion = embedded(clusters, unit(np.array([[1, 0], [0.35, 0.94]])), fusion)
    found = cluster(Clusters(clusters, NO_CHANGES), fusion, EmbeddedPairScores, 0.42)
    assert found.max() + 1 == speakers


@pytest.mark.parametrize(("times_as_long", "speakers"), [(1, 2), (8, 1)])
def test_a_cluster_is_brief_only_beside_longer_ones(times_as_long, speakers, pieces, fusion):
    other = sum([pieces[0]] * (times_as_long - 1), pieces[0])
    clusters = [replace(other, blocks=np.arange(80 * times_as_long)), pieces[2]]
    clusters, fusion = embedded(clusters, unit(np.array([[1, 0], [0.45, 0.89]])), fusion)
    found = cluster(Clusters(clusters, NO_CHANGES), fusion, EmbeddedPairScores, 0.42)
    assert found.max() + 1 == speakers
