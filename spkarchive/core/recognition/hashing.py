"""A kilobyte per speaker, to find among millions the few that are worth scoring.

A sign hash keeps the sign of each value of a supervector. The share of signs on which two hashes
agree measures the angle between their supervectors.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from spkarchive.core.jit import kernel
from spkarchive.core.models.classes import COMMON, SPACES
from spkarchive.core.models.model import Model
from spkarchive.core.recognition.fusion import fuse
from spkarchive.core.recognition.scorer import EmbeddingScorer, SpaceScorer
from spkarchive.core.recognition.voiceprint import Voiceprint

NO_SPACE = -1
EMBEDDING_WEIGHT = 2.0
"""An embedding has few signs, but a channel moves them far less."""


class SignHashes(NamedTuple):
    """The sign hashes of some speakers, who each have one matched space."""

    spaces: np.ndarray
    """int8 (speakers,): NO_SPACE for a speaker who has no statistics."""
    signs: np.ndarray
    """uint64 (speakers, matched or common, words)"""


def words_of(model: Model) -> int:
    """The 64-bit words of one space's hash: a supervector's, then an embedding's."""
    return _words(model.ubms[COMMON].means.size) + _words(
        model.network.size if model.network else 0
    )


def _words(signs: int) -> int:
    return -(-signs // 64)


def signs_of(voiceprints: Sequence[Voiceprint], model: Model) -> np.ndarray:
    """uint64 (voiceprints, spaces, words), zero in the spaces that a voiceprint lacks."""
    size = model.ubms[COMMON].means.size
    signs = np.zeros((len(voiceprints), len(SPACES), 8 * words_of(model)), np.uint8)
    for scorer in (term.scorer for term in fuse(model, svm_weight=1).terms):
        if not isinstance(scorer, SpaceScorer | EmbeddingScorer):
            continue
        if rows := [row for row, voiceprint in enumerate(voiceprints) if scorer.share(voiceprint)]:
            vectors = scorer.tests([voiceprints[row] for row in rows])
            if isinstance(scorer, SpaceScorer):
                space, first, vectors = scorer.space.index, 0, vectors[:, :size]
            else:
                space, first = COMMON, 8 * _words(size)
            packed = np.packbits(vectors > 0, axis=1)
            signs[rows, space, first : first + packed.shape[1]] = packed
    return signs.view(np.uint64)


def sign_hashes(voiceprints: Sequence[Voiceprint], model: Model) -> SignHashes:
    signs = signs_of(voiceprints, model)
    present = _present(signs)[:, :COMMON]
    spaces = present.argmax(axis=1)
    both = np.stack([signs[np.arange(len(signs)), spaces], signs[:, COMMON]], axis=1)
    return SignHashes(np.where(present.any(axis=1), spaces, NO_SPACE).astype(np.int8), both)


def hamming_similarity(
    people: Sequence[Voiceprint], hashes: SignHashes, rows: np.ndarray, model: Model
) -> np.ndarray:
    """(people, rows): by how many standard deviations the signs agree beyond chance."""
    return _similarity(signs_of(people, model), hashes, rows, model)


def row_similarity(hashes: SignHashes, row: int, rows: np.ndarray, model: Model) -> np.ndarray:
    """(rows,): the Hamming similarity between one hashed speaker and others."""
    sought = np.zeros((1, len(SPACES), hashes.signs.shape[2]), np.uint64)
    sought[0, [hashes.spaces[row], COMMON]] = hashes.signs[row]
    return _similarity(sought, hashes, rows, model)[0]


def _similarity(
    sought: np.ndarray, hashes: SignHashes, rows: np.ndarray, model: Model
) -> np.ndarray:
    words = _words(model.ubms[COMMON].means.size)
    return _hamming_similarity(sought, _present(sought), hashes.spaces, hashes.signs, rows, words)


def nearest_rows(
    people: Sequence[Voiceprint], hashes: SignHashes, rows: np.ndarray, count: int, model: Model
) -> list[np.ndarray]:
    """For each of `people`, the `count` of `rows` with the highest Hamming similarity."""
    alike = hamming_similarity(people, hashes, rows, model)
    return [rows[np.argpartition(-values, count - 1)[:count]] for values in alike]


def _present(signs: np.ndarray) -> np.ndarray:
    return signs.max(axis=2) > 0


@intrinsic
def _popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@kernel
def _agreement(a: np.ndarray, b: np.ndarray, first: int, last: int) -> float:
    """Signs that agree, less those that do not."""
    differing = np.uint64(0)
    for word in range(np.uint64(first), np.uint64(last)):
        differing += _popcount(a[word] ^ b[word])  # type: ignore[call-arg]
    return 64.0 * (last - first) - 2.0 * differing


@kernel
def _hamming_similarity(
    sought: np.ndarray,
    present: np.ndarray,
    spaces: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
    words: int,
) -> np.ndarray:
    found = np.empty((len(sought), len(rows)), np.float32)
    bits, embedded = 64.0 * words, 64.0 * (signs.shape[2] - words)
    for column, row in enumerate(rows):
        for one in range(len(sought)):
            agreed, compared = _agreement(sought[one, -1], signs[row, 1], 0, words), bits
            if present[one, spaces[row]]:
                agreed += _agreement(sought[one, spaces[row]], signs[row, 0], 0, words)
                compared += bits
            found[one, column] = agreed / np.sqrt(compared)
            if embedded:
                agreed = _agreement(sought[one, -1], signs[row, 1], words, signs.shape[2])
                found[one, column] += EMBEDDING_WEIGHT * agreed / np.sqrt(embedded)
    return found
