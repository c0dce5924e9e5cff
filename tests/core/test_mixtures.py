"""Mixtures and EM against scikit-learn."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from spkarchive.core.models import mixture as em
from spkarchive.core.models.mixture import Mixture
from spkarchive.training.classifiers import train_classifier


@pytest.fixture
def frames():
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 2, (6, 5))
    return (centres[rng.integers(6, size=1500)] + rng.normal(size=(1500, 5))).astype(np.float32)


@pytest.fixture
def start(frames):
    return Mixture(np.full(8, 1 / 8), frames[:8].astype(float), np.full((8, 5), 2.0))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_iteration_equals_scikit_learns(frames, start):
    oracle = GaussianMixture(
        8,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    ).fit(frames.astype(float))
    moments = em.expect(start, frames[:700]) + em.expect(start, frames[700:])
    ours = em.maximise(moments)
    assert moments.log_likelihood / moments.frames == pytest.approx(oracle.lower_bound_, rel=1e-5)
    np.testing.assert_allclose(ours.weights, oracle.weights_, rtol=1e-4)
    np.testing.assert_allclose(ours.means, oracle.means_, atol=1e-4)
    np.testing.assert_allclose(ours.variances, oracle.covariances_, rtol=1e-3)
    np.testing.assert_allclose(
        ours.log_likelihoods(frames), oracle.score_samples(frames), atol=1e-3
    )

    posteriors = oracle.predict_proba(frames)
    whitened = (frames[:, None] - oracle.means_) / np.sqrt(oracle.covariances_)
    statistics = ours.statistics(frames[:200])
    np.testing.assert_allclose(statistics.counts, posteriors[:200].sum(axis=0), atol=1e-2)
    expected = np.einsum("tg,tgd->gd", posteriors[:200], whitened[:200])
    np.testing.assert_allclose(statistics.sums, expected, atol=1e-2)


def test_likelihood_rises_from_a_scattered_gaussian(frames):
    single = em.maximise(em.expect(em.single_gaussian(5), frames))
    mixture = em.scatter(single, 16, np.random.default_rng(0))
    pooled = em.prior(mixture, 1).sums.sum(axis=0)
    np.testing.assert_allclose(pooled, em.prior(single, 1).sums[0], atol=1e-9)
    history = []
    for _ in range(15):
        history.append((moments := em.expect(mixture, frames)).log_likelihood)
        mixture = em.maximise(moments)
    assert (np.diff(history) > 0).all()


def test_a_prior_alone_gives_the_mixture_back(start):
    kept = em.maximise(em.expect(start, np.zeros((0, 5))) + em.prior(start, 100))
    for part in ("weights", "means", "variances"):
        np.testing.assert_allclose(getattr(kept, part), getattr(start, part), atol=1e-6)


def test_constant_frames_and_far_outliers_stay_finite(start):
    frames = np.vstack([np.ones((50, 5)), np.full((1, 5), 1e3)])
    mixture = em.maximise(em.expect(start, frames))
    assert np.isfinite(mixture.log_likelihoods(frames)).all()


def test_the_classifier_takes_unscaled_inputs_and_never_picks_an_absent_class():
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 2, 4], 4000)
    inputs = (100 + 50 * (np.eye(5)[labels] + rng.normal(0, 0.1, (4000, 5)))).astype(np.float32)
    posteriors = train_classifier(inputs, labels, seed=0).posteriors(inputs)
    assert (posteriors.argmax(axis=1) == labels).mean() > 0.99
    assert posteriors[:, [1, 3]].max() < 1e-6
