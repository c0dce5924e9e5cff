"""What tracking puts a name to: a show's speakers, or the smaller pieces of the paper's Table 3."""

from typing import NamedTuple

import numpy as np

from spkarchive.diarization.pipeline import turns_of
from spkarchive.diarization.result import Diarization
from spkarchive.diarization.segmentation import segment
from spkarchive.diarization.speakers import describe, own_blocks, rows_by_label
from spkarchive.features.blocks import BLOCK
from spkarchive.models.bundle import Model
from spkarchive.models.classes import COMMON, space_of
from spkarchive.recognition.voiceprint import Voiceprint
from spkarchive.settings.tracking import Unit


class Units(NamedTuple):
    turns: np.ndarray
    """(turns, 3): start frame, end frame and unit."""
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
    features: np.ndarray, turns: np.ndarray, model: Model, unit: Unit, keep_frames: bool = False
) -> Units:
    """From a show's features and the turns of its speakers."""
    if unit == "speakers":
        blocks = own_blocks(turns, len(features) // BLOCK)
    else:
        labels = segment(features, model, until=unit).speakers
        turns, blocks = turns_of(labels), rows_by_label(labels)
    described = (describe(features, b, model, None, keep_frames) for b in blocks)
    return Units(turns, [speaker.voiceprint for speaker in described])
