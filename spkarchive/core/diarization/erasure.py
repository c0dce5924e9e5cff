"""A show's features and speakers, less the speech of someone who is to be forgotten."""

from dataclasses import replace

import numpy as np

from spkarchive.core.diarization.excerpts import ExcerptEmbedder, ExcerptEmbeddings
from spkarchive.core.diarization.pipeline import summarize, with_embeddings
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.features.frames import BLOCK, FRAME_RATE, SAMPLE_RATE, regions
from spkarchive.core.features.frontend import extract
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.turns import Turns

MARGIN = FRAME_RATE // 5
"""Frames that are blanked on either side of a turn, whose edges are not exact."""


def blanked(features: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """With digital silence in `spans`, (spans, 2) in frames."""
    features = features.copy()
    silence = extract([np.zeros(SAMPLE_RATE, np.float32)])[0]
    for start, end in spans:
        features[max(start - MARGIN, 0) : end + MARGIN] = silence
    return features


def without(
    found: Diarization, spans: np.ndarray, features: np.ndarray | None, model: Model
) -> Diarization:
    """A speaker who was partly that person is summed up anew from the blanked `features`.

    Without features, such a speaker keeps their other turns but loses all statistics.
    """
    gone = np.zeros(found.turns.end.max(initial=0), bool)
    for start, end in spans:
        gone[start:end] = True
    left = [
        (start + first, start + last, speaker)
        for start, end, speaker in found.turns
        for first, last in regions(~gone[start:end]).tolist()
    ]
    turns = Turns.from_rows(left)
    touched = [speaker for start, end, speaker in found.turns if gone[start:end].any()]
    kept, turns = np.unique(turns.speaker), turns.renumbered()
    speakers = ("gender", "band", "matched", "common", "embeddings")
    rest = replace(found, turns=turns, **{name: getattr(found, name)[kept] for name in speakers})
    for speaker in np.flatnonzero(np.isin(kept, touched)).tolist():
        own = turns.of(speaker).with_speakers(0)
        anew = None if features is None else summarize(features, model, own)
        _put(rest.matched, speaker, anew.matched if anew else None)
        _put(rest.common, speaker, anew.common if anew else None)
        if anew:
            rest.gender[speaker], rest.band[speaker] = anew.gender[0], anew.band[0]
    if found.excerpts is None:
        return rest
    clean = np.array([not gone[a:b].any() for a, b in found.excerpts.spans * BLOCK], bool)
    return with_embeddings(
        rest, ExcerptEmbedder(ExcerptEmbeddings(*(rows[clean] for rows in found.excerpts)), None)
    )


def _put(statistics: Statistics, row: int, one: Statistics | None) -> None:
    """Copy the only row of `one`; without it, clear the row."""
    statistics.counts[row], statistics.sums[row] = (one.counts[0], one.sums[0]) if one else (0, 0)
