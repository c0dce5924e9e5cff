"""An EM iteration against scikit-learn's, and `train` on one worker and on two."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.costs import grown, measured, timed
from benchmarks.material import RADIO, wavs
from spkarchive.core.features.warping import speaker_features
from spkarchive.core.models import mixture
from spkarchive.indexing.diarizing import decode
from spkarchive.storage.models import load_model


def iteration() -> tuple[str, str, str]:
    frames = speaker_features(decode(str(wavs("dev")[0]), None, None).features[:, 0])
    ubm = load_model(None).ubms[0]

    def theirs(iterations: int) -> float:
        peer = GaussianMixture(
            len(ubm.weights),
            covariance_type="diag",
            max_iter=iterations,
            tol=0,
            init_params="random_from_data",
            means_init=ubm.means,
            precisions_init=1 / ubm.variances,
        )
        return timed(peer.fit, frames)[1]

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        ours = np.median(
            [timed(lambda: mixture.maximise(mixture.expect(ubm, frames)))[1] for _ in range(7)]
        )
        peer = (theirs(9) - theirs(1)) / 8
    found = f"{peer / ours:.1f} times scikit-learn in float32 ({len(frames) / ours:,.0f} frames/s)"
    return "one EM iteration, 128 x 31, one core", found, "4 times"


def rows() -> Iterator[tuple[str, str, str]]:
    yield iteration()
    train = RADIO / "train"
    corpus = (train / "speech.csv", "--music", train / "music", "--noise", train / "noise")
    with tempfile.TemporaryDirectory() as folder:
        models = [Path(folder, f"{workers}.zip") for workers in (1, 2)]
        one, two = (
            measured("train", *corpus, "--from-scratch", "-o", model, "--workers", workers)
            for workers, model in enumerate(models, 1)
        )
        keys = {load_model(str(model)).key for model in models}
        few = measured("train", *wavs("dev")[:2], "-o", models[0], "--workers", 1)
        many = measured("train", *wavs("dev", "eval"), "-o", models[0], "--workers", 1)
    scaling = f"{one.seconds / two.seconds:.2f} times ({one.seconds:.0f} s, {two.seconds:.0f} s)"
    yield "`train --from-scratch`, 2 workers against 1", scaling, "1.7 times"
    yield "the two models", "equal" if len(keys) == 1 else "different", "equal"
    yield "its largest process", f"{one.megabytes:.0f} MB", ""
    yield "`train` on 2 unlabelled shows; on 16", grown(few, many), "memory stays"
