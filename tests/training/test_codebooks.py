"""The world codebooks that training builds."""

import numpy as np
from archive_helpers import speech
from scipy.spatial.distance import cdist

from spkarchive.compute.pool import InProcessPool
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool
from spkarchive.core.diarization.interviews.speech import one_voice
from spkarchive.core.features import mlsf
from spkarchive.progress import SILENT
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import write_store
from spkarchive.training.codebooks import train_world
from spkarchive.training.examples import gather
from spkarchive.training.parts import Parts
from spkarchive.training.plan import Plan
from spkarchive.training.preparation import PART


def parts_of(folder, *parts):
    locations = [str(folder / f"{number}.zarr.zip") for number in range(len(parts))]
    for location, voices in zip(locations, parts, strict=True):
        nothing = np.zeros((0, 2, 16)), np.zeros(0, np.int8), []
        examples = gather(*nothing, voices, np.random.default_rng(0))
        write_store(location, PART, examples.arrays(), {"tally": {}})
    return Parts(str(folder), locations, [], [])


def test_they_fit_the_corpus_and_are_the_same_on_any_pool(tmp_path, cluster):
    voices = [mlsf.extract([speech(start, 10)]) for start in range(4, 44, 4)]
    parts, base = parts_of(tmp_path, voices[:4], [], voices[4:]), load_model(None)
    world = train_world(parts, Plan(base.parameters, base), 0, InProcessPool(), SILENT)
    with open_pool(ClusterOptions(cluster=cluster)) as pool:
        again = train_world(parts, Plan(base.parameters, base), 0, pool, SILENT)
    assert [codebook.shape for codebook in world] == [(128, 32), (1024, 32)]
    vectors = one_voice(voices[0])
    for ours, same, bundled in zip(world, again, base.world, strict=True):
        np.testing.assert_array_equal(ours, same)
        assert cdist(vectors, ours).min(axis=1).mean() < cdist(vectors, bundled).min(axis=1).mean()


def test_a_corpus_without_audio_keeps_the_starting_models(tmp_path):
    base = load_model(None)
    assert (
        train_world(
            parts_of(tmp_path, [], []), Plan(base.parameters, base), 0, InProcessPool(), SILENT
        )
        is base.world
    )
