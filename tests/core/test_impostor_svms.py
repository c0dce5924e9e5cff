"""The SVM's solver against LIBSVM."""

import numpy as np
import pytest
from sklearn.svm import SVC

from spkarchive.core.parameters import DEFAULTS
from spkarchive.core.recognition.impostor_svms import ImpostorSvms
from spkarchive.core.recognition.scorer import unit


@pytest.mark.parametrize("cost", [0.05, 1.0, 100.0])
@pytest.mark.parametrize("size", [8, 300])
def test_planes_are_those_of_libsvm(cost, size):
    vectors = unit(np.random.default_rng(size).normal(0.2, 1, (65, size)).astype(np.float32))
    impostors, parameters = vectors[5:], DEFAULTS.changed({"svm_cost": cost})
    impostors[1] = impostors[0]
    planes = ImpostorSvms(impostors, parameters).planes(vectors[:5])
    for vector, plane in zip(vectors[:5], planes, strict=True):
        svm = SVC(kernel="linear", C=cost, tol=1e-6).fit([vector, *impostors], np.arange(61) == 0)
        assert plane == pytest.approx(np.r_[svm.coef_[0], svm.intercept_ + 1], abs=3e-3)
