"""Which known name a clustered speaker is: the one whose model gives the highest frame score."""

from collections.abc import Sequence

import numpy as np

from spkarchive.core.diarization.interviews.clustering import codebook, spread
from spkarchive.core.diarization.interviews.speech import one_voice
from spkarchive.core.diarization.interviews.svm import Classifier, against_world, frame_scores
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.models.model import Model

SCORED_FRAMES = 3000
"""Of a speaker, evenly spread."""


def name_model(recordings: Sequence[np.ndarray], model: Model) -> Classifier:
    """From the MLSF frames of each recording of one person: their codebook against the world's."""
    world = model.world[-1]
    return against_world(
        [codebook(list(map(one_voice, recordings)), len(world))], world, model.parameters
    )


def name_scores(lines: np.ndarray, found: Diarization, names: Sequence[Classifier]) -> np.ndarray:
    """(speakers, names): the frame score of each speaker's turns, taken as a whole."""
    speakers = []
    for rows in rows_by_label(found.turns.speaker):
        frames = np.concatenate([lines[start:end] for start, end, _ in found.turns[rows]])
        speakers.append(spread(one_voice(frames), SCORED_FRAMES))
    return np.hstack([frame_scores(name, speakers) for name in names])
