"""The audio that a show repeats within itself, which is no more evidence of who speaks."""

import numpy as np

from spkarchive.core.features.frames import BLOCK, block_spans
from spkarchive.core.repeats.copies import MIN_REPEAT_FRAMES
from spkarchive.core.repeats.fingerprint import audio_fingerprint
from spkarchive.core.repeats.matching import find_repeats


def first_copies(features: np.ndarray) -> np.ndarray:
    """(blocks,): for each block, the first one with the same audio; mostly itself."""
    sources = np.arange(len(features) // BLOCK)
    if len(features) < 2 * MIN_REPEAT_FRAMES:
        return sources
    fingerprint = audio_fingerprint(features)
    for match in find_repeats({0: fingerprint}, [], lambda _: fingerprint.track)[0]:
        ((start, end),) = block_spans(np.array([[match.start, match.end]]), len(sources))
        shift = round((match.start - match.source_start) / BLOCK)
        for first in range(max(start, shift), end, shift):  # A loop is its own source.
            last = min(first + shift, end)
            sources[first:last] = sources[first - shift : last - shift]
    return sources
