"""The second paper's parts, each against a naive formula or another library."""

from itertools import combinations

import numpy as np
import pytest
from archive_helpers import RATE, speech
from scipy.linalg import solve_toeplitz
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from spkarchive.core.diarization.interviews import clustering, svm
from spkarchive.core.diarization.interviews.clustering import ONE_MODEL, TWO_MODELS, Interview
from spkarchive.core.diarization.interviews.speech import detect_endpoints
from spkarchive.core.diarization.interviews.svm import lbg
from spkarchive.core.features import frontend, mlsf
from spkarchive.core.features.frontend import triangles
from spkarchive.core.parameters import Parameters

both_algorithms = pytest.mark.parametrize("algorithm", [TWO_MODELS, ONE_MODEL], ids=["two", "one"])


def frequencies_by_roots(predictor):
    a = np.append(predictor, 0)
    angles = np.angle([*np.roots(a + a[::-1]), *np.roots(a - a[::-1])])
    return np.sort(angles[(angles > 1e-6) & (angles < np.pi - 1e-6)])


@pytest.mark.parametrize("largest_radius", [0.5, 0.95, 0.9999])
def test_line_spectrum_is_the_polynomials_roots(largest_radius):
    rng = np.random.default_rng(0)
    angles = (np.arange(8) + rng.uniform(0.1, 0.9, (200, 8))) * np.pi / 8
    poles = rng.uniform(largest_radius**3, largest_radius, (200, 8)) * np.exp(1j * angles)
    predictors = np.array([np.poly([*row, *row.conj()]).real for row in poles])
    expected = [frequencies_by_roots(predictor) for predictor in predictors]
    np.testing.assert_allclose(mlsf.line_spectrum(predictors.T).T, expected, atol=1e-6)


def test_frames_follow_the_textbook():
    samples = speech(10, 2)
    frames = mlsf.extract([samples])
    assert frames.shape == (200, 17)
    for t in range(1, 199, 9):
        cut = samples[t * 160 - 80 : t * 160 + 240].astype(float)
        power = np.abs(np.fft.rfft((cut - cut.mean()) * np.hamming(320), 512)) ** 2
        mels = (power * frontend.PRE_EMPHASIS) @ triangles(frontend.FILTER_EDGES) + 1e-14
        mirrored = np.r_[mels, mels[::-1]]  # sampled half a step off zero, hence the phase
        lags = (np.fft.ifft(mirrored)[:17] * np.exp(1j * np.pi * np.arange(17) / 78)).real
        lags[0] *= 1 + mlsf.WHITE_NOISE
        predictor = np.r_[1, solve_toeplitz(lags[:16], -lags[1:])]
        np.testing.assert_allclose(frames[t, :16], frequencies_by_roots(predictor), atol=3e-3)


def test_silence_tones_and_clicks_have_ordered_frequencies():
    time = np.arange(RATE) / RATE
    tones = [np.sin(2 * np.pi * hertz * time) for hertz in (50, 1000, 7600)]
    samples = np.concatenate([0 * time, *tones, np.sign(tones[1]), time == 0.5, 1e-9 * tones[1]])
    frames = mlsf.extract([samples.astype(np.float32)]).astype(float)
    assert np.isfinite(frames).all()
    assert (np.diff(frames[:, :16]) >= 0).all()


@pytest.mark.parametrize("length", [0, 1, 159, 160, 320, 3200, 50_001])
def test_one_pass_gives_both_kinds_of_frames_whatever_the_blocks(length):
    samples = speech(10)[:length]
    cuts = np.sort(np.random.default_rng(length).integers(length + 1, size=30))
    cepstra, lines = mlsf.extract_with_cepstra(iter(np.split(samples, cuts)))
    assert len(cepstra) == len(lines) == length // 160
    np.testing.assert_allclose(cepstra, frontend.extract([samples]), atol=0.02)
    np.testing.assert_allclose(lines, mlsf.extract([samples]), rtol=2e-3, atol=2e-3)


def test_vectors_are_normalised_frequencies_and_slopes():
    frames = mlsf.extract([speech(10, 4)])
    rows = np.arange(2, 398, 3)
    slopes = [np.polyfit(range(5), frames[t - 2 : t + 3, :16].astype(float), 1)[0] for t in rows]
    raw = np.hstack([frames[rows, :16], slopes])
    expected = (raw - raw.mean(axis=0)) / raw.std(axis=0)
    np.testing.assert_allclose(mlsf.vectors(frames, rows), expected, atol=5e-3)


@pytest.mark.parametrize("gain", [-60, 0])
def test_endpoints_bridge_short_pauses_and_pass_over_clicks_and_murmur(gain):
    levels = np.random.default_rng(0).normal(gain, 1, 1000)
    for start, end, rise in [(50, 200, 30), (210, 300, 25), (400, 403, 40), (500, 600, 8)]:
        levels[start:end] += rise
    levels[900:] += 30
    assert detect_endpoints(levels).tolist() == [[50, 300], [900, 1000]]
    assert not len(detect_endpoints(np.full(500, gain)))


def test_lbg_quantises_as_well_as_k_means():
    vectors = mlsf.vectors(mlsf.extract([speech(10, 20)]), np.arange(2000)).astype(np.float32)
    distances = cdist(vectors, lbg(vectors, 128), "sqeuclidean")
    assert len(set(distances.argmin(axis=1))) == 128
    peer = KMeans(128, n_init=1, random_state=0).fit(vectors)
    assert distances.min(axis=1).sum() < 1.1 * peer.inertia_


@pytest.mark.parametrize(("count", "distinct"), [(1, 1), (50, 50), (129, 129), (500, 3)])
def test_a_codebook_is_full_however_few_the_vectors(count, distinct):
    vectors = np.resize(np.random.default_rng(0).normal(size=(distinct, 32)), (count, 32))
    codebook = lbg(vectors, 128)
    assert codebook.shape == (128, 32)
    assert np.mean(cdist(vectors, codebook).min(axis=1) < 1e-4) > 0.7


def clouds(count, size, rng):
    return [rng.normal(centre, 1, (size, 32)) for centre in rng.normal(0, 0.4, (count, 32))]


def test_machines_decide_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    codebooks, frames = clouds(3, 128, rng), rng.normal(size=(1500, 32))
    peer = SVC(gamma=1 / 40, C=3, decision_function_shape="ovo")
    peer.fit(np.vstack(codebooks), np.repeat(range(3), 128))
    parameters = Parameters(mlsf_gamma=1 / 40, mlsf_cost=3)
    machines = svm.train(codebooks, list(combinations(range(3), 2)), parameters)
    np.testing.assert_allclose(
        machines.decisions(frames), peer.decision_function(frames), atol=0.01
    )
    scores = svm.frame_scores(
        svm.against_each_other(codebooks, None, parameters), np.split(frames, [500])
    )
    expected = [np.bincount(p) / len(p) for p in np.split(peer.predict(frames), [500])]
    np.testing.assert_allclose(scores, expected, atol=0.02)


def interview(speakers, lengths):
    """Small world codebooks keep this quick."""
    rng = np.random.default_rng(1)
    centres = rng.normal(0, 0.5, (max(speakers) + 1, 32))
    segments = [rng.normal(centres[s], 1, (n, 32)) for s, n in zip(speakers, lengths, strict=True)]
    world = [lbg(rng.normal(size=(2000, 32)), size) for size in (16, 64)]
    return Interview(segments, np.array(lengths), world)


def clustered(talk, algorithm, count):
    found = clustering.final_clustering(talk, clustering.final_classifier(talk, algorithm, count))
    return [list(dict.fromkeys(found)).index(speaker) for speaker in found]


@both_algorithms
@pytest.mark.parametrize(
    ("speakers", "lengths"),
    [
        pytest.param([0, 1], [40, 12], id="fewer frames than codewords"),
        pytest.param([0, 1] * 4, [90, 60, 80, 70] * 2, id="no segment over 1 s"),
        pytest.param([0, 1] * 4, [190, 160, 30, 170] * 2, id="no segment over 2 s"),
        pytest.param([0] * 19 + [1], [300] * 20, id="nothing left on one side"),
        pytest.param([0, 1, 2, 3, 1, 0] * 3, [250, 300, 220] * 6, id="four speakers"),
    ],
)
def test_clustering_where_the_paper_is_silent(algorithm, speakers, lengths):
    assert clustered(interview(speakers, lengths), algorithm, max(speakers) + 1) == speakers


@both_algorithms
def test_clustering_ends_when_every_score_ties(algorithm):
    undecided = algorithm._replace(train=lambda *_: lambda vectors: np.zeros((len(vectors), 2)))
    assert clustered(interview([0, 1] * 3, [300] * 6), undecided, 2) == [0] * 6
    three = clustering.final_clustering(
        interview([0] * 4, [50] * 4), lambda vectors: np.zeros((len(vectors), 3)), fewest=3
    )
    assert set(three) == {0, 1, 2}


@both_algorithms
def test_ten_times_the_segments_take_few_more_trainings(algorithm):
    def trainings(count):
        calls = []
        counting = algorithm._replace(train=lambda *a: calls.append(a) or algorithm.train(*a))
        speakers = [0, 1] * (count // 2)
        assert clustered(interview(speakers, [210] * count), counting, 2) == speakers
        return len(calls)

    assert trainings(400) < 2 * trainings(40)
