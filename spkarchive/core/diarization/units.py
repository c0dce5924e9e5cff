"""What tracking puts a name to: a show's speakers, or the smaller pieces of the paper's Table 3."""

from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.segmentation import segment, turns_of
from spkarchive.core.diarization.speakers import own_blocks, rows_by_label, speaker_statistics
from spkarchive.core.features.frames import BLOCK
from spkarchive.core.models.classes import COMMON, space_of
from spkarchive.core.models.model import Model
from spkarchive.core.options import Unit
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turns


class Units(NamedTuple):
    turns: Turns
    """Each has its unit as its speaker."""
    voiceprints: list[Voiceprint]


def voiceprints_of(found: Diarization) -> list[Voiceprint]:
    """Each speaker's, from what a summary keeps of them."""
    spaces = space_of(found.gender, found.band).tolist()
    return [
        Voiceprint(
            {space: found.matched[row], COMMON: found.common[row]}, {}, found.embeddings[row]
        )
        for row, space in enumerate(spaces)
    ]


def units_of(
    features: np.ndarray, turns: Turns, model: Model, unit: Unit, keep_frames: bool = False
) -> Units:
    """From a show's features and the turns of its speakers."""
    if unit == "speakers":
        blocks = own_blocks(turns, len(features) // BLOCK)
    else:
        labels = segment(features, model, until=unit).speakers
        turns, blocks = turns_of(labels), rows_by_label(labels)
    described = (speaker_statistics(features, b, model, None, keep_frames) for b in blocks)
    return Units(turns, [speaker.voiceprint for speaker in described])
