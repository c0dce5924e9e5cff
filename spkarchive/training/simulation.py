"""Simulates a radio programme from clean speech, music and noise, with exact labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_opening

from spkarchive.core.features.frames import BLOCK_SAMPLES, STUDIO, TELEPHONE
from spkarchive.core.models.classes import MUSIC, NOISE, SILENCE, SPEECH, SPEECH_OVER_MUSIC
from spkarchive.training import augmentation

TAKES = 5
"""The takes of each recording: as it is, and augmented."""
AS_RECORDED, BY_TELEPHONE, OVER_BED, OTHER_MICROPHONE, WITHOUT_TREBLE = range(TAKES)

_PAUSE_BLOCKS = 5
_IN_PAUSES = {SPEECH: SILENCE, SPEECH_OVER_MUSIC: MUSIC}
"""The activity of the pauses in each kind of speech."""


@dataclass(frozen=True)
class Recording:
    """Of one person."""

    samples: np.ndarray
    speaker: int
    gender: int
    band: int


@dataclass(frozen=True)
class Cut:
    """A whole number of 0.1 s blocks of one kind of sound."""

    samples: np.ndarray
    activity: np.ndarray
    """Per block."""
    recording: Recording | None = None
    take: int = 0
    band: int = STUDIO


@dataclass(frozen=True)
class Backgrounds:
    music: Sequence[np.ndarray]
    noise: Sequence[np.ndarray]

    def excerpt(self, activity: int, length: int, rng: np.random.Generator) -> np.ndarray:
        sounds = self.music if activity == MUSIC else self.noise
        if not sounds or rng.random() < (0.08 if activity == MUSIC else 0.3):
            return (augmentation.tones if activity == MUSIC else augmentation.hiss)(length, rng)
        sound = sounds[int(rng.integers(len(sounds)))]
        speed = 2 ** rng.uniform(-0.4, 0.5)
        start = rng.integers(max(len(sound) - int(length * speed), 1))
        played = augmentation.faster(
            sound[start : start + int(length * speed) + BLOCK_SAMPLES], speed
        )
        played = augmentation.microphone(np.resize(played, length), rng)
        if activity == MUSIC and rng.random() < 0.45:
            return augmentation.mix(played, augmentation.beat(length, rng), rng.uniform(-8, 6))
        return played


def edit(
    recordings: Sequence[Recording], backgrounds: Backgrounds, rng: np.random.Generator
) -> Iterator[Cut]:
    """Every take of every recording, in turns, with pauses and music between."""
    turns = [
        (recording, take, span)
        for recording in recordings
        for take in range(TAKES)
        for span in _spans(len(recording.samples), take, rng)
    ]
    for index in rng.permutation(len(turns)):
        recording, take, span = turns[index]
        samples = recording.samples[span]
        if take == OVER_BED:  # A bed often starts before the speech, and outlasts it.
            samples = np.pad(samples, np.maximum(rng.integers(-30, 40, 2), 0) * BLOCK_SAMPLES)
        spoken, activity = _take(samples, take, backgrounds, rng)
        labels = np.where(_pauses(samples), _IN_PAUSES[activity], activity)
        band = TELEPHONE if take == BY_TELEPHONE else recording.band
        yield Cut(_at_random_level(spoken, rng), labels, recording, take, band)
        if rng.random() < 0.5:
            length = int(rng.integers(2, 30) if rng.random() < 0.9 else rng.integers(30, 150))
            quiet = _at_random_level(augmentation.hiss(length * BLOCK_SAMPLES, rng), rng)
            gain = augmentation.decibels(-rng.uniform(30, 75)) * (rng.random() < 0.9)
            yield Cut(quiet * gain, np.full(length, SILENCE))
        if rng.random() < 0.45:
            yield _interlude(backgrounds, rng)
        elif rng.random() < 0.2:
            yield _song(recording.samples, backgrounds, rng)
        if rng.random() < 0.2:
            yield _effect(rng)


def _spans(length: int, take: int, rng: np.random.Generator) -> Iterator[slice]:
    """Turns of 2 to 20 s. A derived take is at most 40 s, so that long files do not dominate."""
    blocks = length // BLOCK_SAMPLES
    kept = blocks if take == AS_RECORDED else min(blocks, 400)
    start = int(rng.integers(blocks - kept + 1))
    end = start + kept
    while start < end:
        stop = start + int(rng.integers(20, 200))
        stop = end if end - stop < 20 else stop
        yield slice(start * BLOCK_SAMPLES, stop * BLOCK_SAMPLES)
        start = stop


def _take(
    samples: np.ndarray, take: int, backgrounds: Backgrounds, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    if take == AS_RECORDED:
        return samples, SPEECH
    activity = SPEECH
    if take == OTHER_MICROPHONE or rng.random() < 0.2:
        samples = augmentation.microphone(samples, rng)
    if take != OVER_BED and rng.random() < 0.5:
        noise = backgrounds.excerpt(NOISE, len(samples), rng)
        samples = augmentation.mix(samples, noise, rng.uniform(12, 35))
    if rng.random() < 0.3:
        samples = augmentation.mix(
            samples, augmentation.rumble(len(samples), rng), rng.uniform(-8, 15)
        )
    if take == BY_TELEPHONE:
        samples = augmentation.telephone(samples, rng)
    if take == OVER_BED or (take == BY_TELEPHONE and rng.random() < 0.3):
        bed = MUSIC if rng.random() < 0.65 else NOISE
        back = backgrounds.excerpt(bed, len(samples), rng)
        samples = augmentation.mix(samples, back, rng.uniform(6 if bed == MUSIC else 3, 22))
        activity = SPEECH_OVER_MUSIC if bed == MUSIC else SPEECH
    if rng.random() < 0.25:
        samples = augmentation.compressor(samples, rng)
    if take == WITHOUT_TREBLE or rng.random() < 0.1:
        samples = augmentation.low_pass(samples, rng)
    return samples, activity


def _interlude(backgrounds: Backgrounds, rng: np.random.Generator) -> Cut:
    activity = MUSIC if rng.random() < 0.8 else NOISE
    length = int(rng.integers(20, 200))
    samples = backgrounds.excerpt(activity, length * BLOCK_SAMPLES, rng)
    if rng.random() < 0.15:
        samples = augmentation.telephone(samples, rng)
    elif rng.random() < 0.25:
        samples = augmentation.low_pass(samples, rng)
    gain = augmentation.decibels(-rng.uniform(0, 8 if activity == MUSIC else 20))
    return Cut(_at_random_level(samples, rng) * gain, np.full(length, activity))


def _song(speech: np.ndarray, backgrounds: Backgrounds, rng: np.random.Generator) -> Cut:
    """Speech under louder music, labelled as music: a stand-in for singing and rap."""
    length = int(rng.integers(40, 200))
    vocal = augmentation.faster(speech[: 2 * length * BLOCK_SAMPLES], 2 ** rng.uniform(-0.5, 0.4))
    vocal = augmentation.compressor(
        augmentation.microphone(np.resize(vocal, length * BLOCK_SAMPLES), rng), rng
    )
    backing = backgrounds.excerpt(MUSIC, len(vocal), rng)
    if rng.random() < 0.6:
        backing = augmentation.mix(backing, augmentation.beat(len(vocal), rng), rng.uniform(-10, 3))
    song = augmentation.mix(vocal, backing, rng.uniform(-9, -1))
    return Cut(_at_random_level(song, rng), np.full(length, MUSIC))


def _effect(rng: np.random.Generator) -> Cut:
    length = int(rng.integers(6, 25))
    samples = _at_random_level(augmentation.effect(length * BLOCK_SAMPLES, rng), rng)
    return Cut(samples * augmentation.decibels(-rng.uniform(0, 15)), np.full(length, NOISE))


def _at_random_level(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return samples * (augmentation.decibels(rng.normal(-24, 3)) / augmentation.level(samples))


def _pauses(samples: np.ndarray) -> np.ndarray:
    """Which blocks of clean speech lie in a pause of half a second or more."""
    power = 10 * np.log10(np.square(samples).reshape(-1, BLOCK_SAMPLES).mean(axis=1) + 1e-12)
    floor, loud = np.percentile(power, [3, 90])
    quiet = power < np.clip(floor + 8, loud - 35, loud - 18)
    return binary_opening(quiet, np.ones(_PAUSE_BLOCKS, bool))
