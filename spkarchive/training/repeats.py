"""Finds the audio that a corpus's shows repeat, so that training learns from it only once."""

from collections import defaultdict

from spkarchive.archive.audio_fingerprints import read_fingerprint
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.metrics.annotation import Region
from spkarchive.core.repeats.fingerprint import AudioFingerprint
from spkarchive.core.repeats.matching import Landmarks, find_repeats, landmarks_of

SHOWS_PER_SEARCH = 24
"""The memory of a search follows the number of its new shows."""


def repeated_regions(fingerprints: dict[int, str]) -> dict[int, list[Region]]:
    """From each show's stored fingerprint, by rising number: all airings but the first."""
    numbers, regions = list(fingerprints), defaultdict(list)
    searched: dict[int, AudioFingerprint] = {}
    earlier: list[Landmarks] = []
    for first in range(0, len(numbers), SHOWS_PER_SEARCH):
        batch = numbers[first : first + SHOWS_PER_SEARCH]
        new = {number: read_fingerprint(fingerprints[number]) for number in batch}
        matches, novel = find_repeats(new, earlier, lambda show: searched[show].track)
        searched.update(novel)
        earlier.append(landmarks_of(novel))
        for match in matches:
            regions[match.show].append((match.start / FRAME_RATE, match.end / FRAME_RATE))
    return dict(regions)
