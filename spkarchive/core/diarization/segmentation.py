"""The first half of diarization: from features to small clusters that each hold one speaker."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np

from spkarchive.core.diarization import bic
from spkarchive.core.diarization.activity import (
    Activity,
    detect_activity,
    masked_phrases,
    with_network_counts,
    without_false_speakers,
)
from spkarchive.core.diarization.excerpts import SHORT_SHOW_BLOCKS, ExcerptEmbedder
from spkarchive.core.diarization.reconstruction import audible, joined_turns, pieces_of, turns_of
from spkarchive.core.diarization.speakers import rows_by_label
from spkarchive.core.diarization.viterbi import (
    PENALTY,
    change_penalties,
    decode,
    renumbered,
    resegment,
)
from spkarchive.core.diarization.windows import OVERLAP_COUNT, Cues, LocalActivity, WindowScanner
from spkarchive.core.features.frames import BLOCK, BLOCK_RATE, runs
from spkarchive.core.features.frontend import as_float32
from spkarchive.core.models.classes import MUSIC, SILENCE, SPEECH_OVER_MUSIC, is_speech
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import Parameters
from spkarchive.core.repeats.fingerprint import AudioFingerprint, audio_fingerprint
from spkarchive.core.repeats.matching import first_copies
from spkarchive.core.turns import NOBODY, Turns

PART_BLOCKS = 30 * 60 * BLOCK_RATE
"""The most blocks that are clustered together, which keeps time and memory linear."""
MAX_REPLY_BLOCKS = 2 * BLOCK_RATE
"""After a longer pause, a speaker does not take over from the one before."""
MIN_SPEECH_BLOCKS = BLOCK_RATE // 2
"""Less sound than this cannot be told from a click."""
RESEGMENTATIONS = 2
COARSE_PENALTY = 3.5
"""BIC's lambda at which clusters are whole speakers, or whole kinds of sound, but not pure."""
SHORT_TURN_BLOCKS = 2 * BLOCK_RATE
SHORT_TURN_DISCOUNT = 0.6
"""Of the price of a change, in the search for short turns: even a one-word reply then shows."""
PROBE_BLOCKS = 60 * BLOCK_RATE

Stage = Literal["segments", "bic"]


@dataclass(frozen=True)
class Segmentation:
    """Small clusters that each hold one speaker. CLR clustering merges them into speakers."""

    speakers: np.ndarray
    """int32 (blocks,): each block's cluster, numbered from 0. NOBODY in overlap too."""
    activity: np.ndarray
    """(blocks,): index into `ACTIVITIES`."""
    fingerprint: AudioFingerprint | None = field(default=None, kw_only=True)
    """The show's, if it was searched for repeats."""

    @property
    def evidence(self) -> np.ndarray:
        """`speakers`, with NOBODY in the blocks that must not count in a cluster's statistics."""
        return self.speakers

    def changes(self) -> np.ndarray:
        """(changes, 5), as in `Clusters`."""
        before, after, _, at_pause = _changes_in(self.evidence)
        return np.c_[before, after, np.zeros(len(after)), at_pause, np.full(len(after), np.nan)]

    def turns(self, owners: np.ndarray) -> Turns:
        """The turns, given each cluster's speaker."""
        return turns_of(np.append(owners, NOBODY)[self.speakers])


class Segmenter(Protocol):
    """The stages before CLR clustering: BIC, the network, MLSF, or segments that were given."""

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation: ...


@dataclass(frozen=True)
class Resegmented(Segmentation):
    """Its turns are decoded anew with the final speakers' models."""

    features: np.ndarray
    scanner: WindowScanner
    sources: np.ndarray
    """(blocks,): the block of which each is a repeat, or itself."""
    penalties: np.ndarray
    """float32 (blocks,): the price of a change of speaker, where one person speaks."""
    network_changes: np.ndarray
    """float32 (blocks,): the network's probability of a change there, or NaN."""

    @property
    def evidence(self) -> np.ndarray:
        return np.where(self.sources == np.arange(len(self.sources)), self.speakers, NOBODY)

    def changes(self) -> np.ndarray:
        before, after, blocks, at_pause = _changes_in(self.evidence)
        mid_phrase = self.penalties[blocks] / PENALTY
        return np.c_[before, after, mid_phrase, at_pause, self.network_changes[blocks]]

    def turns(self, owners: np.ndarray) -> Turns:
        speakers, pieces = np.append(owners, NOBODY)[self.speakers], [np.zeros((0, 3), np.int32)]
        for first, last, part in _parts(self.features):
            own, cues = speakers[first:last], Cues(self.scanner, first, last)
            if not len(alone := np.flatnonzero(own != NOBODY)):
                continue
            present, labels = np.unique(own[alone], return_inverse=True)
            moments = bic.block_moments(part, np.arange(last - first))
            fit = _speaker_fit(moments, alone, self.speakers[first:last][alone], labels)
            del moments  # Or two parts' moments are held at once, at a worker's peak of memory.
            moved = decode(fit[alone], self.penalties[first + alone])
            moved = np.where(np.isin(labels, moved), moved, labels)  # No speaker may vanish.
            own[alone] = moved if len(np.unique(moved)) == len(present) else labels
            found = pieces_of(own, is_speech(self.activity[first:last]), audible(part), fit, cues)
            pieces.append(np.c_[found[:, :2] + first * BLOCK, present[found[:, 2]]])
        return joined_turns(np.vstack(pieces))


@dataclass(frozen=True)
class NetworkSegmenter:
    """The first paper's segmentation, guided by the network wherever `scanner` has its output."""

    scanner: WindowScanner

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation:
        found = segment(features, model, options.fewest, scanner=self.scanner)
        return purify_clusters(found, embedder) if embedder else found


NO_NETWORK = WindowScanner(LocalActivity.nothing())
bic_segmenter = NetworkSegmenter(NO_NETWORK)


def segment(
    features: np.ndarray,
    model: Model,
    fewest: int = 1,
    until: Stage = "bic",
    scanner: WindowScanner = NO_NETWORK,
) -> Resegmented:
    """Speech activity, change detection, BIC clustering and resegmentation, part by part.

    Speech that the show repeats is clustered once, and its copies take its labels.
    """
    count, fingerprint = len(features) // BLOCK, audio_fingerprint(features)
    sources = first_copies(fingerprint, count)
    speakers, kinds = np.full(count, NOBODY, np.int32), np.full(count, SILENCE, np.int8)
    penalties, changes = np.zeros(count, np.float32), np.full(count, np.nan, np.float32)
    for first, last, part in _parts(features):
        activity, here = detect_activity(part, model), np.arange(first, last)
        kinds[here] = activity.kinds
        sources[here] = np.where(is_speech(kinds[sources[here]]), sources[here], here)
        novel = sources[here] == here
        own, sounds = _cluster_part(part, activity, novel, model.parameters, fewest, until)
        cues = Cues(scanner, first, last)
        if scanner is not NO_NETWORK:
            with_copies = np.r_[speakers[:first], _numbered_on(own, speakers)][sources[here]]
            cues.scan(_worth_scanning(part, with_copies), sounds == MUSIC)
            if cues.windows:
                activity = with_network_counts(activity, sounds, cues.counts)
                own, sounds = _cluster_part(
                    part, activity, novel, model.parameters, fewest, until, cues
                )
        speakers[here], kinds[here] = _numbered_on(own, speakers), sounds
        speakers[here], kinds[here] = speakers[sources[here]], kinds[sources[here]]
        if len(alone := np.flatnonzero(speakers[here] != NOBODY)):
            changes[first + alone] = cues.changes(alone)
            penalties[first + alone] = change_penalties(part, alone, changes[first + alone])
    return Resegmented(
        speakers, kinds, features, scanner, sources, penalties, changes, fingerprint=fingerprint
    )


def _cluster_part(
    features: np.ndarray,
    activity: Activity,
    novel: np.ndarray,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's cluster and activity. Only the `novel` blocks, a mask, get a cluster."""
    speakers, speech = np.full(len(activity.kinds), NOBODY, np.int32), activity.speech
    speech = speech[novel[speech]]
    if cues:
        speech = speech[~(cues.counts[speech] >= OVERLAP_COUNT)]
    if len(speech) < MIN_SPEECH_BLOCKS:
        return speakers, activity.kinds
    moments = bic.block_moments(features, speech)
    found = _bic_clusters(features, speech, moments, parameters, 1, until, cues)
    kinds = without_false_speakers(activity, speech, _coarse(moments, found))
    spoken = is_speech(kinds[speech])
    speech, found = speech[spoken], renumbered(found[spoken])
    if len(speech) and found.max() + 1 < fewest:
        found = _bic_clusters(features, speech, moments[spoken], parameters, fewest, until, cues)
    speakers[speech] = found
    for phrase in masked_phrases(activity, kinds, speakers):
        speakers[phrase], kinds[phrase] = speakers[phrase.stop], SPEECH_OVER_MUSIC
    return speakers, kinds


def _bic_clusters(
    features: np.ndarray,
    speech: np.ndarray,
    moments: np.ndarray,
    parameters: Parameters,
    fewest: int,
    until: Stage,
    cues: Cues | None,
) -> np.ndarray:
    """The cluster of each speech block. No step may leave fewer than `fewest` clusters."""
    after_pause = np.diff(speech, prepend=speech[0]) > 1
    changes = cues.changes(speech) if cues else np.full(len(speech), np.nan)
    labels = bic.detect_changes(
        moments, after_pause, round(parameters.change_window_seconds * BLOCK_RATE)
    )
    if labels[-1] + 1 < fewest:
        pieces = max(min(fewest, len(speech) // MIN_SPEECH_BLOCKS), 1)
        return np.arange(len(speech), dtype=np.int32) * pieces // len(speech)
    cuts = np.cumsum(changes >= 0.5, dtype=np.int32)
    labels = renumbered(labels + cuts)
    apart = np.diff(cuts[np.unique(labels, return_index=True)[1]], prepend=0) > 0
    joined = bic.join_neighbours(bic.pooled(moments, labels), apart, parameters.neighbour_penalty)
    if joined[-1] + 1 >= fewest:
        labels = joined[labels]
    if until == "segments":
        return labels
    owners = bic.cluster_many(bic.pooled(moments, labels), parameters.cluster_penalty, fewest)
    labels = owners[labels]
    penalties = change_penalties(features, speech, changes)
    for _ in range(RESEGMENTATIONS):
        moved = resegment(moments, labels, penalties)
        if moved.max() + 1 >= fewest:
            labels = moved
    return labels


def _coarse(moments: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each block's rough speaker: its cluster after BIC has gone on with `COARSE_PENALTY`."""
    return renumbered(bic.cluster(bic.pooled(moments, clusters), COARSE_PENALTY, 1))[clusters]


def _speaker_fit(
    moments: np.ndarray, alone: np.ndarray, clusters: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    """(blocks, speakers): the log-likelihood under the best of each speaker's Gaussians.

    A speaker has one for each kind of sound that BIC tells apart, such as before and under rain.
    """
    labels = np.full(len(moments), NOBODY, np.int32)
    labels[alone] = clusters
    gaussians, kinds = bic.pooled(moments, labels), []
    for rows in rows_by_label(speakers):
        own = gaussians[np.unique(clusters[rows])]
        kinds.append(bic.pooled(own, renumbered(bic.cluster(own, COARSE_PENALTY, 1))))
    firsts = np.cumsum([0, *map(len, kinds[:-1])])
    return np.maximum.reduceat(bic.log_likelihoods(moments, np.vstack(kinds)), firsts, axis=1)


def _worth_scanning(features: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The blocks at which the network is run first.

    They are the middle of whatever may be a short turn, and one block in each minute of speech:
    at a change of speaker if there is one, since that is where people talk over each other.
    """
    if not len(speech := np.flatnonzero(clusters != NOBODY)):
        return speech
    moments = bic.block_moments(features, speech)
    labels = _coarse(moments, renumbered(clusters[speech]))
    penalties = change_penalties(features, speech, np.full(len(speech), np.nan))
    start, end, _ = runs(resegment(moments, labels, penalties * np.float32(SHORT_TURN_DISCOUNT))).T
    short = (start + end)[end - start < SHORT_TURN_BLOCKS] // 2
    candidates = np.r_[short, start[1:], np.arange(0, len(speech), PROBE_BLOCKS)]
    probes = candidates[np.unique(candidates // PROBE_BLOCKS, return_index=True)[1]]
    return speech[np.r_[short, probes]]


def _changes_in(clusters: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of each change without a long pause: the cluster before and after, the block after it, and
    whether blocks of no cluster lie between."""
    blocks = np.flatnonzero(clusters != NOBODY)
    found = np.flatnonzero((np.diff(clusters[blocks]) != 0) & (np.diff(blocks) < MAX_REPLY_BLOCKS))
    last, first = blocks[found], blocks[found + 1]
    return clusters[last], clusters[first], first, first - last > 1


def _numbered_on(clusters: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return np.where(clusters == NOBODY, NOBODY, clusters + earlier.max() + 1)


def purify_clusters(found: Resegmented, embedder: ExcerptEmbedder) -> Resegmented:
    """Divide each cluster whose excerpts' embeddings are those of more than one person."""
    speakers, taken = found.evidence, 0
    short_show = int(np.sum(speakers != NOBODY)) <= SHORT_SHOW_BLOCKS
    for blocks in rows_by_label(found.evidence):
        speakers[blocks] = taken + renumbered(embedder.split_by_person(blocks, short_show))
        taken = speakers[blocks].max() + 1
    return replace(found, speakers=speakers[found.sources])


def detect_speech(features: np.ndarray, model: Model) -> np.ndarray:
    """Each block's activity alone."""
    kinds = np.full(len(features) // BLOCK, SILENCE, np.int8)
    for first, last, part in _parts(features):
        kinds[first:last] = detect_activity(part, model).kinds
    return kinds


def _parts(features: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Parts of equal length: the first block, the one after the last, and float32 frames."""
    count = len(features) // BLOCK
    parts = -(-count // PART_BLOCKS) if count >= MIN_SPEECH_BLOCKS else 0
    for first, last in pairwise(np.linspace(0, count, parts + 1, dtype=int)):
        yield first, last, as_float32(features[first * BLOCK : last * BLOCK])
