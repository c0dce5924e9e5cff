"""Gender and bandwidth detection, by a GMM for each pair of them."""

from typing import NamedTuple

import numpy as np

from spkarchive.features.frames import BANDS, CEPSTRA, ENERGY, STUDIO, TELEPHONE
from spkarchive.models.bundle import Model
from spkarchive.models.classes import GENDERS, space_of

DIMENSIONS = CEPSTRA + 1
DOUBT = 1.0
"""Nats per frame. A gender that wins by less is no reason to keep two speakers apart."""
_MOST_FRAMES = 3000


class Condition(NamedTuple):
    gender: int
    band: int

    @property
    def space(self) -> int:
        return space_of(self.gender, self.band)


def condition_frames(speech: np.ndarray) -> np.ndarray:
    """Unwarped cepstra of the louder frames, and their energy outside the telephone band.

    The quiet frames would describe the music or noise behind the speaker.
    """
    some = speech[:: max(2, -(-len(speech) // _MOST_FRAMES))].astype(np.float32)
    loud = some[some[:, TELEPHONE, ENERGY] >= np.median(some[:, TELEPHONE, ENERGY])]
    loud[:, STUDIO, ENERGY] -= loud[:, TELEPHONE, ENERGY]
    return loud[:, STUDIO]


def condition_scores(speech: np.ndarray, model: Model) -> np.ndarray:
    """(genders, bands): log-likelihood per frame."""
    frames = condition_frames(speech)
    scores = [gmm.log_likelihoods(frames).mean() for gmm in model.conditions]
    return np.reshape(scores, (len(GENDERS), len(BANDS)))


def likeliest(scores: np.ndarray) -> Condition:
    return Condition(*divmod(int(scores.argmax()), len(BANDS)))


def plausible_spaces(scores: np.ndarray) -> list[int]:
    """The likeliest condition's space and, where the gender is in doubt, the other gender's."""
    band = likeliest(scores).band
    return [space_of(int(g), band) for g in np.flatnonzero(scores[:, band] > scores.max() - DOUBT)]
