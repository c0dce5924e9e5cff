"""The kinds of sound, speaker and channel that a model tells apart."""

from typing import TypeVar

import numpy as np

from spkarchive.core.features.frames import BANDS, TELEPHONE

Index = TypeVar("Index", int, np.ndarray)

ACTIVITIES = ("speech", "speech over music", "music", "noise", "silence")
SPEECH, SPEECH_OVER_MUSIC, MUSIC, NOISE, SILENCE = range(len(ACTIVITIES))

GENDERS = ("female", "male")

SPACES = (*(f"{gender} {band}" for gender in GENDERS for band in BANDS), "common")
"""Each has a UBM. The common one is narrowband and of either gender, so it fits everybody."""
COMMON = len(SPACES) - 1


def is_speech(activities: np.ndarray) -> np.ndarray:
    return (activities == SPEECH) | (activities == SPEECH_OVER_MUSIC)


def space_of(gender: Index, band: Index) -> Index:
    return gender * len(BANDS) + band


def band_of(space: int) -> int:
    return TELEPHONE if space == COMMON else space % len(BANDS)
