"""The multi-stage diarizer of the first paper, step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import tee
from operator import add

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.clustering import Merge, cluster, merges
from spkarchive.core.diarization.excerpts import IDENTITY_EXCERPTS, ExcerptEmbedder
from spkarchive.core.diarization.pair_scores import stopping_rule
from spkarchive.core.diarization.plugged import SegmenterPlug
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.segmentation import (
    NetworkSegmenter,
    Segmentation,
    Segmenter,
    bic_segmenter,
)
from spkarchive.core.diarization.speakers import (
    Clusters,
    Speaker,
    own_blocks,
    rows_by_label,
    speaker_statistics,
)
from spkarchive.core.diarization.windows import WindowScanner
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE, regions
from spkarchive.core.models.classes import COMMON, MUSIC
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.options import DiarizerOptions, Scoring
from spkarchive.core.recognition.fusion import fuse
from spkarchive.core.turns import Turns

DIARIZER = "5"
"""Part of the key of stored turns. Change it whenever the same model would give other turns."""
MIN_MUSIC_BLOCKS = 2 * BLOCK_RATE


def diarize(
    features: np.ndarray,
    model: Model,
    options: DiarizerOptions,
    embedder: ExcerptEmbedder | None = None,
    segmenter: Segmenter | None = None,
) -> Diarization:
    """Who speaks when in one show. `embedder` embeds excerpts of it with the model's network."""
    segmenter = segmenter or default_segmenter(model, None)
    segmentation = segmenter(features, model, options, embedder)
    clusters = cluster_statistics(features, segmentation, model, options.scoring, embedder)
    owners = clr_cluster(clusters, model, options)
    turns = segmentation.turns(owners)
    people = [[clusters.speakers[i] for i in members] for members in rows_by_label(owners)]
    found = _conclude(features, model, people, turns, segmentation.activity == MUSIC)
    return with_embeddings(replace(found, fingerprint=segmentation.fingerprint), embedder)


def turns_by_variant(
    features: np.ndarray,
    variants: Sequence[tuple[Model, DiarizerOptions]],
    embedder: ExcerptEmbedder | None,
    segmenter: Segmenter,
) -> list[Turns]:
    """The turns of `diarize` for each variant. They share the first one's stages before CLR."""
    model, options = variants[0]
    segmentation = segmenter(features, model, options, embedder)
    clusters = cluster_statistics(features, segmentation, model, options.scoring, embedder)
    orders: dict[str, Iterator[Merge]] = {}
    return [segmentation.turns(clr_cluster(clusters, *variant, orders)) for variant in variants]


def default_segmenter(model: Model, scanner: WindowScanner | None) -> Segmenter:
    """The model's plug; or else the segmentation network that `scanner` runs; or else BIC."""
    if name := model.parameters.segmenter_plug:
        return SegmenterPlug(name)
    return NetworkSegmenter(scanner) if scanner else bic_segmenter


def cluster_statistics(
    features: np.ndarray,
    segmentation: Segmentation,
    model: Model,
    scoring: Scoring,
    embedder: ExcerptEmbedder | None,
) -> Clusters:
    """Gender and bandwidth detection, and the voiceprint of each cluster."""
    speakers = [
        speaker_statistics(features, blocks, model, None, scoring == "frames", embedder)
        for blocks in rows_by_label(segmentation.evidence)
    ]
    return Clusters(speakers, segmentation.changes())


def clr_cluster(
    clusters: Clusters,
    model: Model,
    options: DiarizerOptions,
    orders: dict[str, Iterator[Merge]] | None = None,
) -> np.ndarray:
    """Each cluster's speaker, numbered from 0, by cross-likelihood ratio (CLR) clustering.

    `orders` keeps the merges, for variants of the model that differ only in a threshold.
    """
    if model.parameters.last_stage == "bic":
        return _bic_cluster(clusters, model.parameters.cluster_penalty, options)
    tuning = model.tuning if clusters.have_embeddings else model.plain_tuning
    method = tuning.method if options.for_interviews else options.method or tuning.method
    decision = tuning.clustering[f"{method}/{options.scoring}"]
    fusion = fuse(model, decision.svm_weight, options.scoring)
    given = model.parameters.clustering_threshold
    threshold = decision.threshold if given is None else given
    rule = stopping_rule(clusters, model.parameters)
    order = merges(clusters, fusion, rule)
    if orders is not None:
        scorers = model.parameters.model_dump(exclude={"clustering_threshold", "linking_threshold"})
        key = repr((scorers, decision.svm_weight))
        orders[key], order = tee(orders.get(key, order))
    return cluster(clusters, fusion, rule, threshold, options.fewest, options.most, order)


def _bic_cluster(clusters: Clusters, penalty: float, options: DiarizerOptions) -> np.ndarray:
    """In place of CLR: BIC across the parts of a long show, and down to the most speakers."""
    if not clusters.speakers:
        return np.zeros(0, int)
    gaussians = np.array([speaker.gaussians[0] for speaker in clusters.speakers])
    owners = bic.cluster_many(gaussians, penalty, options.fewest)
    if options.most and owners.max() >= options.most:
        owners = bic.cluster_many(bic.pooled(gaussians, owners), np.inf, options.most)[owners]
    return owners


def summarize(features: np.ndarray, model: Model, turns: Turns) -> Diarization:
    """The speakers of turns that were found elsewhere.

    Speakers are numbered from 0 in the order in which they first speak. The turns are kept as
    they are, and may overlap.
    """
    count = len(features) // BLOCK
    people = [[speaker_statistics(features, blocks, model)] for blocks in own_blocks(turns, count)]
    return _conclude(features, model, people, turns, np.zeros(count, bool))


def with_embeddings(found: Diarization, embedder: ExcerptEmbedder | None) -> Diarization:
    """The same, with each speaker's embedding. Excerpts that were embedded before are reused."""
    if embedder is None:
        return found
    embeddings = np.zeros((len(found.gender), embedder.excerpts.vectors.shape[1]), np.float32)
    count = int(found.turns.end.max(initial=BLOCK)) // BLOCK
    for speaker, blocks in enumerate(own_blocks(found.turns, count)):
        embeddings[speaker] = embedder.embedding(blocks, IDENTITY_EXCERPTS)
    return replace(found, embeddings=embeddings, excerpts=embedder.excerpts)


def _conclude(
    features: np.ndarray,
    model: Model,
    people: Sequence[Sequence[Speaker]],
    turns: Turns,
    music: np.ndarray,
) -> Diarization:
    """Number the people as they first speak, and sum each one's parts in one matched space."""
    speaking, first_turns = np.unique(turns.speaker, return_index=True)
    order = speaking[np.argsort(first_turns)]
    turns = turns.with_speakers(np.argsort(order)[turns.renumbered().speaker])
    wholes = [reduce(add, people[person]) for person in order]
    matched = []
    for person, whole in zip(order, wholes, strict=True):
        space = whole.condition.space
        # A part that is in another band would only blur the voiceprint.
        parts = [p for p in people[person] if p.condition.band == whole.condition.band]
        redone = (
            part
            if space in part.voiceprint.statistics
            else speaker_statistics(features, part.blocks, model, [space])
            for part in parts or people[person]
        )
        matched.append(reduce(add, (part.voiceprint.statistics[space] for part in redone)))
    for start, end in turns.spans // BLOCK:
        music[start:end] = False
    played = regions(music)
    shape = model.ubms[COMMON].means.shape
    return Diarization(
        turns=turns,
        music=played[played[:, 1] - played[:, 0] >= MIN_MUSIC_BLOCKS] * BLOCK,
        gender=np.array([whole.condition.gender for whole in wholes], np.int8),
        band=np.array([whole.condition.band for whole in wholes], np.int8),
        matched=Statistics.stack(matched, shape),
        common=Statistics.stack([w.voiceprint.statistics[COMMON] for w in wholes], shape),
        embeddings=np.zeros((len(wholes), 0), np.float32),
    )
