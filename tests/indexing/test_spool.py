"""The samples that a show keeps for its networks."""

import numpy as np
import pytest

from spkarchive.core.features.frames import BLOCK_RATE, BLOCK_SAMPLES
from spkarchive.indexing.diarizing import Spool


@pytest.mark.parametrize("hours", [0, 10, 20])
def test_an_excerpt_is_found_at_any_hour_and_padded_at_the_end(hours):
    samples, start = np.arange(3 * BLOCK_SAMPLES, dtype=np.float32), hours * 3600 * BLOCK_RATE
    with Spool() as spool:
        spool._file.rollover()
        spool._file.seek(4 * start * BLOCK_SAMPLES)  # A hole in the file takes no room.
        list(spool.keep([samples]))
        found = spool.samples(*np.array([start + 1, start + 4], np.int32))
    assert np.array_equal(found, np.r_[samples[BLOCK_SAMPLES:], np.zeros(BLOCK_SAMPLES)])
