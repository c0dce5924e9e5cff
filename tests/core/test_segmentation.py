"""The kernels of segmentation against slow, obvious twins."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from spkarchive.core.diarization import bic, viterbi
from spkarchive.core.diarization.activity import Activity, masked_phrases
from spkarchive.core.diarization.reconstruction import pieces_of, turns_of
from spkarchive.core.diarization.viterbi import resegment
from spkarchive.core.diarization.windows import LEVELS, Cues, LocalActivity, WindowScanner
from spkarchive.core.models.classes import MUSIC, SILENCE, SPEECH_OVER_MUSIC


def speech(order, blocks, seed=0):
    """Features of Gaussian speakers who take turns, and their block moments."""
    rng = np.random.default_rng(seed)
    voices = [
        (rng.normal(0, 0.4, 15), np.eye(15) + rng.normal(0, 0.15, (15, 15))) for _ in range(4)
    ]
    frames = np.vstack(
        [voices[v][0] + rng.normal(size=(10 * blocks, 15)) @ voices[v][1] for v in order]
    )
    features = np.zeros((len(frames), 2, 16), np.float32)
    features[:, 0, :15] = frames
    return frames, bic.block_moments(features, np.arange(len(frames) // 10))


def covariance(frames):
    return np.cov(frames.T, bias=True) + bic.RIDGE * np.eye(15)


def naive_delta(a, b, weight):
    both = np.vstack([a, b])
    joint, first, second = (len(x) * np.linalg.slogdet(covariance(x))[1] / 2 for x in (both, a, b))
    return joint - first - second - weight * (15 + 15 * 16 / 2) / 2 * np.log(len(both))


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, penalties = rng.normal(size=(6, 3)).astype("f4"), rng.uniform(0, 2, 6).astype("f4")

    def worth(path):
        return scores[range(6), path].sum() - penalties[1:] @ (np.diff(path) != 0)

    assert tuple(viterbi.decode(scores, penalties)) == max(product(range(3), repeat=6), key=worth)


@pytest.mark.parametrize(("seed", "weight"), [(0, 0.3), (1, 1.0), (2, 2.5), (3, 4.0), (4, 9.0)])
def test_bic_merges_as_the_formula_says(seed, weight):
    order = np.random.default_rng(seed).integers(4, size=9)
    frames, moments = speech(order, 20, seed)
    clusters = dict(enumerate(np.split(frames, 9)))
    owners = np.arange(9)
    while len(clusters) > 1:
        deltas = {
            (i, j): naive_delta(clusters[i], clusters[j], weight)
            for i, j in combinations(clusters, 2)
        }
        kept, gone = min(deltas, key=deltas.get)
        if deltas[kept, gone] >= 0:
            break
        clusters[kept] = np.vstack([clusters[kept], clusters.pop(gone)])
        owners[owners == gone] = kept
    segments = bic.pooled(moments, np.repeat(np.arange(9), 20))
    assert bic.cluster(segments, weight, 1).tolist() == owners.tolist()
    assert len(set(bic.cluster(segments, 100, 3))) == 3


def test_block_likelihoods_are_those_of_full_gaussians():
    frames, moments = speech([0, 1], 20)
    found = bic.log_likelihoods(moments, bic.pooled(moments, np.repeat([0, 1], 20)))
    expected = [
        multivariate_normal(own.mean(axis=0), covariance(own)).logpdf(frames).reshape(-1, 10).sum(1)
        for own in np.split(frames, 2)
    ]
    np.testing.assert_allclose(found[:, 0] - found[:, 1], expected[0] - expected[1], atol=0.02)


def test_divergence_compares_the_windows_on_either_side():
    frames, moments = speech([0, 1], 40)
    before, after = frames[220:370], frames[370:520]
    spread = np.sqrt((before.var(axis=0) + bic.RIDGE) * (after.var(axis=0) + bic.RIDGE))
    expected = np.sum((before.mean(axis=0) - after.mean(axis=0)) ** 2 / spread)
    assert bic.divergence(moments, 15)[37] == pytest.approx(expected, rel=1e-3)


def test_changes_are_found_joined_and_moved_to_the_right_place():
    _, moments = speech([0, 1, 0, 2], 60)
    no_pause, truth = np.zeros(240, bool), np.repeat([0, 1, 0, 2], 60)
    segments = bic.detect_changes(moments, no_pause, 15)
    joined = bic.join_neighbours(bic.pooled(moments, segments), no_pause, 1.5)[segments]
    np.testing.assert_allclose(np.flatnonzero(np.diff(joined)) + 1, [60, 120, 180], atol=3)
    assert (
        resegment(moments, np.roll(truth, 7), np.full(len(truth), 150, np.float32)).tolist()
        == truth.tolist()
    )


def test_a_turn_runs_through_a_short_pause_only():
    labels = np.array([0] * 5 + [-1] * 3 + [0] * 2 + [-1] * 30 + [0] + [-1] + [1] * 2)
    assert list(turns_of(labels)) == [[0, 100, 0], [400, 410, 0], [420, 440, 1]]


@pytest.mark.parametrize(
    ("kind", "blocks", "trace", "after", "kept"),
    [
        (MUSIC, 30, 0.1, 0, True),
        (MUSIC, 30, 0.01, 0, False),
        (MUSIC, 90, 0.1, 0, False),
        (MUSIC, 30, 0.1, 1, False),
        (SILENCE, 30, 0.1, 0, False),
    ],
    ids=["a phrase", "a jingle", "a song", "between two speakers", "a pause"],
)
def test_only_a_phrase_under_its_bed_is_taken_back_from_music(kind, blocks, trace, after, kept):
    lengths = [20, 50, blocks, 50, 20]
    kinds = np.repeat([MUSIC, SPEECH_OVER_MUSIC, kind, SPEECH_OVER_MUSIC, MUSIC], lengths)
    posteriors = np.tile([0, trace, 1 - trace, 0, 0], (len(kinds), 1))
    activity, speakers = (
        Activity(kinds, posteriors, *np.ones((2, len(kinds)))),
        [-1, 0, -1, after, -1],
    )
    found = masked_phrases(activity, kinds, np.repeat(speakers, lengths))
    assert found == [slice(70, 100)] * kept


def test_the_network_runs_once_in_a_monologue_and_throughout_a_debate():
    def run(starts):
        """From minute 10 to 15, a second person joins in for a second of each window."""
        levels = np.zeros((len(starts), 3, 589))
        levels[:, 0] = 1
        levels[[6000 <= start < 9000 for start in starts], 1, :60] = 1
        return levels

    scanner = WindowScanner(LocalActivity.nothing(), run)
    Cues(scanner, 0, 12000).scan(np.array([1050, 7000]), np.zeros(12000, bool))
    assert scanner.activity.starts.tolist() == [1000, *range(5800, 9200, 50)]


def test_an_interrupter_is_whoever_fits_the_blocks_that_the_main_speaker_does_not():
    """Speaker 1 sounds like the main one, and so fits the overlap better than 2 on average."""
    levels = np.zeros((1, 3, 589), np.uint8)
    levels[0, 0], levels[0, 1, 295:353] = LEVELS, LEVELS
    cues = Cues(WindowScanner(LocalActivity(np.array([0]), levels)), 0, 200)
    speakers = np.repeat([0, -1, 0, 1, 2], [50, 10, 40, 50, 50])
    fit = np.tile([0.0, -10, -100], (200, 1))
    fit[53:56] = -60, -60, 0
    pieces = pieces_of(speakers, np.ones(200, bool), np.ones(2000, bool), fit, cues)
    np.testing.assert_allclose(pieces[-1], [500, 600, 2], rtol=0.01)
