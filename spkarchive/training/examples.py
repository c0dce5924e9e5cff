"""The labelled frames that training takes from a recording."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization import speakers
from spkarchive.core.diarization.interviews.speech import one_voice
from spkarchive.core.diarization.speakers import speech_of
from spkarchive.core.features import context, warping
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE, STUDIO, TELEPHONE
from spkarchive.core.models.classes import COMMON, space_of
from spkarchive.core.parameters import DEFAULTS, Parameters

ACTIVITY_STRIDE = 3
"""Neighbouring blocks share most of their context, so only every third is kept."""
_SPAN_BLOCKS = 6000  # blocks whose context is computed at a time
_MOST_SPANS = 12
_EXCERPT_BLOCKS = 15 * BLOCK_RATE
_MIN_EXCERPT_BLOCKS = BLOCK_RATE
_WORLD_VECTORS = 500  # of each recording


class Excerpt(NamedTuple):
    """Some blocks of one person's speech, through one channel."""

    blocks: np.ndarray
    speaker: int
    gender: int
    band: int
    take: int = 0
    """0 for speech as it was recorded; otherwise, which derived version it is."""


@dataclass(frozen=True)
class Examples:
    """The arrays of one part of a corpus. The excerpts' frames lie end to end."""

    speaker: np.ndarray
    gender: np.ndarray
    band: np.ndarray
    take: np.ndarray
    length: np.ndarray
    matched: np.ndarray
    narrow: np.ndarray
    unwarped: np.ndarray
    condition: np.ndarray
    context: np.ndarray
    activity: np.ndarray
    world: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """No speaker of one part is a speaker of another."""
        firsts = np.cumsum([0, *(part.speaker.max(initial=-1) + 1 for part in parts[:-1])])
        arrays = [
            part.arrays() | {"speaker": part.speaker + int(first)}
            for part, first in zip(parts, firsts, strict=True)
        ]
        return cls(**{name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]})

    def excerpts(
        self, space: int, derived: Collection[int] = ()
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each excerpt that belongs to a space, with its frames.

        The telephone spaces in `derived` also take the telephone band of studio speech.
        """
        ends = np.cumsum(self.length)
        for row, (gender, band) in enumerate(zip(self.gender, self.band, strict=True)):
            span = slice(ends[row] - self.length[row], ends[row])
            if space == space_of(gender, band):
                yield row, self.matched[span]
            elif space == COMMON or (space in derived and space == space_of(gender, TELEPHONE)):
                yield row, self.narrow[span]

    def frames(self, family: str, member: int, derived: Collection[int] = ()) -> np.ndarray:
        """What one of the model's mixtures learns from."""
        if family == "activity":
            return self.context[self.activity == member, : context.SUMMARY]
        if family == "conditions":
            return self.unwarped[self.condition == member]
        return np.concatenate([self.narrow[:0], *(x for _, x in self.excerpts(member, derived))])


def gather(
    features: np.ndarray,
    activity: np.ndarray,
    excerpts: Sequence[Excerpt],
    spoken: Iterable[np.ndarray],
    rng: np.random.Generator,
    parameters: Parameters = DEFAULTS,
) -> Examples:
    """A recording's examples. `activity` labels each block; a negative label is unknown.

    Each of `spoken` is the MLSF frames of some speech of one person.
    """
    excerpts = [excerpt for excerpt in excerpts if len(excerpt.blocks) >= _MIN_EXCERPT_BLOCKS]
    matched, narrow, unwarped = [], [], []
    warped = partial(warping.speaker_features, parameters=parameters)
    for excerpt in excerpts:
        speech = speech_of(features, excerpt.blocks)
        narrow.append(warped(speech[:, TELEPHONE]).astype(np.float16))
        studio = excerpt.band == STUDIO
        matched.append(warped(speech[:, STUDIO]) if studio else narrow[-1])
        unwarped.append(speakers.condition_frames(speech))
    described, labels = [], []
    firsts = np.unique(np.flatnonzero(activity >= 0) // _SPAN_BLOCKS) * _SPAN_BLOCKS
    for first in sorted(rng.permutation(firsts)[:_MOST_SPANS]):
        span = features[first * BLOCK : (first + _SPAN_BLOCKS) * BLOCK].astype(np.float32)
        known = np.flatnonzero(activity[first : first + _SPAN_BLOCKS] >= 0)[::ACTIVITY_STRIDE]
        described.append(context.context(span)[known])
        labels.append(activity[first + known])
    world = [rng.permutation(one_voice(frames))[:_WORLD_VECTORS] for frames in spoken]
    table = np.array([excerpt[1:] for excerpt in excerpts], np.int32).reshape(-1, 4)
    speaker, gender, band, take = table.T
    return Examples(
        speaker=speaker,
        gender=gender,
        band=band,
        take=take,
        length=np.array([len(frames) for frames in narrow], np.int32),
        matched=_joined(matched, parameters.dimensions),
        narrow=_joined(narrow, parameters.dimensions),
        unwarped=_joined(unwarped, speakers.CONDITION_DIMENSIONS),
        condition=np.repeat(space_of(gender, band), [len(frames) for frames in unwarped]),
        context=_joined(described, context.DIMENSIONS),
        activity=np.concatenate([activity[:0], *labels]),
        world=_joined(world, 2 * parameters.mlsf_order),
    )


def capped(
    speakers: Sequence[Excerpt], per_speaker: float, per_show: float, rng: np.random.Generator
) -> list[Excerpt]:
    """A random sample of each speaker's speech, in short excerpts, within two caps in seconds.

    Speakers are drawn from in turn, so the cap on the show also takes from the talkative first.
    """
    drawn = []
    for whole in speakers:
        pieces = np.array_split(whole.blocks, max(round(len(whole.blocks) / _EXCERPT_BLOCKS), 1))
        left = int(per_speaker * BLOCK_RATE)
        for rank, piece in enumerate(rng.permutation(len(pieces))):
            if left > 0:
                drawn.append((rank, rng.random(), whole._replace(blocks=pieces[piece][:left])))
            left -= len(pieces[piece])
    ordered = [excerpt for *_, excerpt in sorted(drawn, key=lambda entry: entry[:2])]
    total = np.cumsum([len(excerpt.blocks) for excerpt in ordered])
    return ordered[: np.searchsorted(total, per_show * BLOCK_RATE, side="right")]


def _joined(parts: Sequence[np.ndarray], width: int) -> np.ndarray:
    return np.concatenate([np.zeros((0, width)), *parts], dtype=np.float16)
