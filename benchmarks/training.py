"""EM against scikit-learn's at each size of UBM, and how `train` grows with workers and corpus."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.costs import measured, timed
from benchmarks.material import RADIO
from benchmarks.rows import Row, at_least, at_most
from spkarchive.core.features.warping import speaker_features
from spkarchive.core.models import mixture
from spkarchive.indexing.diarizing import decode
from spkarchive.storage.models import load_model

SHOWS = sorted(RADIO.glob("*/shows/*.opus"))
SIZES = (64, 128, 512, 2048)
PAIRS = 10_000_000
"""Of a frame and a Gaussian, in one iteration. scikit-learn holds them all at once."""


def iteration(gaussians: int, speech: np.ndarray) -> Row:
    frames = speech[: PAIRS // gaussians]
    single = mixture.maximise(mixture.expect(mixture.single_gaussian(frames.shape[1]), frames))
    ubm = mixture.scatter(single, gaussians, np.random.default_rng(0))

    def step() -> mixture.Mixture:
        return mixture.maximise(mixture.expect(ubm, frames))

    def theirs(iterations: int) -> float:
        peer = GaussianMixture(
            gaussians,
            covariance_type="diag",
            max_iter=iterations,
            tol=0,
            init_params="random_from_data",
            means_init=ubm.means.astype(np.float32),
            precisions_init=1 / ubm.variances.astype(np.float32),
        )
        return timed(peer.fit, frames)[1]

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        ubm = step()
        rounds = [(timed(step)[1], theirs(5), theirs(1)) for _ in range(7)]
        ours, five, one = np.min(rounds, axis=0)
        peer = (five - one) / 4
    what = f"one EM iteration, {gaussians} Gaussians, one core"
    more = f" scikit-learn in float32 ({len(frames) / ours:,.0f} frames/s)"
    return at_least(what, peer / ours, 4, "{:.1f} times", more)


def iterations() -> Iterator[Row]:
    speech = speaker_features(decode(str(SHOWS[0]), None, None).features[:, 0])
    return (iteration(gaussians, speech) for gaussians in SIZES)


def by_corpus(folder: Path, small: int = 2, large: int = 16) -> Row:
    command = ("train", "--no-networks", "--workers", 1, "-o", folder / "shows.zip")
    few, many = (measured(*command, *SHOWS[:count]) for count in (small, large))
    more = f" ({few.megabytes:.0f} MB, {many.megabytes:.0f} MB)"
    what = f"`train` on {large} unlabelled shows against {small}: largest process"
    return at_most(what, many.megabytes / few.megabytes, 1.3, "{:.2f} times", more)


def rows() -> Iterator[Row]:
    yield from iterations()
    train = RADIO / "train"
    corpus = (train / "speech.csv", "--music", train / "music", "--noise", train / "noise")
    with tempfile.TemporaryDirectory() as folder:
        yield by_corpus(Path(folder))
        models = [Path(folder, f"{workers}.zip") for workers in (1, 2)]
        one, two = (
            measured("train", *corpus, "--from-scratch", "-o", model, "--workers", workers)
            for workers, model in enumerate(models, 1)
        )
        equal = len({load_model(str(model)).key for model in models}) == 1
    what, more = "`train --from-scratch`, 2 workers against 1", f" ({one.seconds:.0f} s on 1)"
    yield at_least(what, one.seconds / two.seconds, 1.7, "{:.2f} times", more)
    yield Row("the two models", "equal" if equal else "different", "equal", not equal)
    yield Row("its largest process", f"{one.megabytes:.0f} MB")
