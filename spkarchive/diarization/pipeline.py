"""The multi-stage diarizer of the first paper, step by step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from spkarchive.diarization.ear import Ear
from spkarchive.diarization.result import Diarization
from spkarchive.diarization.segmentation import NOBODY, Segmentation, segment, split_mixed
from spkarchive.diarization.speakers import Speaker, describe, own_blocks, rows_by_label
from spkarchive.features.blocks import BLOCK, BLOCK_RATE, bridged, regions, runs
from spkarchive.models.bundle import Model
from spkarchive.models.classes import COMMON, MUSIC
from spkarchive.models.statistics import Statistics
from spkarchive.recognition.agglomeration import cluster
from spkarchive.recognition.fusion import fuse
from spkarchive.settings.diarizer import DiarizerOptions

DIARIZER = "1"
"""Part of the key of stored turns. Change it whenever the same model would give other turns."""
LONGEST_PAUSE = 10
"""Blocks. A turn goes on through a pause up to this long."""
SHORTEST_MUSIC = 2 * BLOCK_RATE


def diarize(
    features: np.ndarray, model: Model, options: DiarizerOptions, ear: Ear | None = None
) -> Diarization:
    """`ear` hears this show through the model's network."""
    found = split_mixed(segment(features, model, options.fewest), ear)
    return with_embeddings(attribute(features, model, options, found, ear), ear)


def attribute(
    features: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    found: Segmentation,
    ear: Ear | None = None,
) -> Diarization:
    """Gender and bandwidth detection, then CLR clustering, of the speakers in `found`."""
    speakers = [
        describe(features, blocks, model, keep_frames=options.scoring == "frames", ear=ear)
        for blocks in rows_by_label(found.speakers)
    ]
    voiceprints = [speaker.voiceprint for speaker in speakers]
    tuning = model.tuning if any(v.is_heard for v in voiceprints) else model.plain_tuning
    decision = tuning.clustering[f"{options.method or tuning.method}/{options.scoring}"]
    fusion = fuse(model, decision.svm_weight, options.scoring)
    owners = cluster(voiceprints, fusion, decision.threshold, options.fewest, options.most)

    people = [[speakers[i] for i in members] for members in rows_by_label(owners)]
    turns = turns_of(np.append(owners, NOBODY)[found.speakers])
    return _conclude(features, model, people, turns, found.activity == MUSIC)


def summarize(features: np.ndarray, model: Model, turns: np.ndarray) -> Diarization:
    """The speakers of turns found elsewhere: (turns, 3) of start frame, end frame and speaker.

    Speakers are numbered from 0 in the order in which they first speak. The turns are kept as
    they are, and may overlap.
    """
    count = len(features) // BLOCK
    people = [[describe(features, blocks, model)] for blocks in own_blocks(turns, count)]
    return _conclude(features, model, people, turns, np.zeros(count, bool))


def with_embeddings(found: Diarization, ear: Ear | None) -> Diarization:
    """The same, with each speaker's embedding. Speakers whom the ear knows cost nothing more."""
    if ear is None:
        return found
    embeddings = np.zeros((len(found.gender), ear.heard.vectors.shape[1]), np.float32)
    count = int(found.turns[:, 1].max(initial=BLOCK)) // BLOCK
    for speaker, blocks in enumerate(own_blocks(found.turns, count)):
        embeddings[speaker] = ear.embedding(blocks)
    return replace(found, embeddings=embeddings, heard=ear.heard)


def turns_of(speakers: np.ndarray) -> np.ndarray:
    """Each block's speaker -> turns in frames, which run on through short pauses."""
    found = runs(speakers)
    turns = bridged(found[found[:, 2] != NOBODY], LONGEST_PAUSE)
    turns[:, :2] *= BLOCK
    return turns


def _conclude(
    features: np.ndarray,
    model: Model,
    people: Sequence[Sequence[Speaker]],
    turns: np.ndarray,
    music: np.ndarray,
) -> Diarization:
    """Number the people as they first speak, and sum each one's parts in one matched space."""
    order = np.argsort(np.unique(turns[:, 2], return_index=True)[1])
    turns = np.column_stack([turns[:, :2], np.argsort(order)[turns[:, 2]]]).astype(np.int32)
    wholes = [reduce(add, people[person]) for person in order]
    matched = []
    for person, whole in zip(order, wholes, strict=True):
        space = whole.condition.space
        # A part that was heard in another band would only blur the voiceprint.
        parts = [p for p in people[person] if p.condition.band == whole.condition.band]
        redone = (
            part
            if space in part.voiceprint.statistics
            else describe(features, part.blocks, model, [space])
            for part in parts or people[person]
        )
        matched.append(reduce(add, (part.voiceprint.statistics[space] for part in redone)))
    for start, end in turns[:, :2] // BLOCK:
        music[start:end] = False
    played = regions(music)
    shape = model.ubms[COMMON].means.shape
    return Diarization(
        turns=turns,
        music=played[played[:, 1] - played[:, 0] >= SHORTEST_MUSIC] * BLOCK,
        gender=np.array([whole.condition.gender for whole in wholes], np.int8),
        band=np.array([whole.condition.band for whole in wholes], np.int8),
        matched=Statistics.stack(matched, shape),
        common=Statistics.stack([w.voiceprint.statistics[COMMON] for w in wholes], shape),
        embeddings=np.zeros((len(wholes), 0), np.float32),
    )
