"""From one show's audio to its `Diarization`, for every command."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import NamedTuple, Self

import numpy as np

from spkarchive.compute.isolation import watched
from spkarchive.core.diarization.excerpts import ExcerptEmbedder, ExcerptEmbeddings
from spkarchive.core.diarization.given import GivenSegmenter, GivenTurns
from spkarchive.core.diarization.interviews.segmenter import (
    MlsfSegmenter,
)
from spkarchive.core.diarization.pipeline import diarize, summarize, with_embeddings
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.segmentation import Segmenter, bic_segmenter
from spkarchive.core.features.frames import BLOCK_SAMPLES
from spkarchive.core.features.frontend import extract
from spkarchive.core.features.mlsf import extract_with_cepstra
from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.files import writing


class Spool:
    """In a nameless temporary file, 230 MB an hour: memory must not follow a show's length."""

    def __enter__(self) -> Self:
        with writing(tempfile.gettempdir()):
            self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def keep(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The same blocks of samples."""
        for block in blocks:
            with writing(f"a temporary file in {tempfile.gettempdir()}"):
                self._file.write(np.ascontiguousarray(block, np.float32).data)
                self._file.flush()
            yield block

    def embedder(self, network: EmbeddingNetwork) -> ExcerptEmbedder:
        def embed(start: int, end: int) -> np.ndarray:
            self._file.seek(4 * start * BLOCK_SAMPLES)
            stored = self._file.read(4 * (end - start) * BLOCK_SAMPLES)
            return network.embed(np.frombuffer(stored, np.float32))

        return ExcerptEmbedder.fresh(network.size, embed)


class Decoded(NamedTuple):
    features: np.ndarray
    seconds: float
    losses: str
    mlsf: np.ndarray | None = None
    excerpts: ExcerptEmbeddings | None = None
    """What the model's network has heard of a stored show."""


def decode(
    location: str,
    channel: int | None,
    track: int | None,
    with_mlsf: bool = False,
    spool: Spool | None = None,
) -> Decoded:
    reader = AudioReader(location, channel, track)
    blocks = watched(reader.blocks())
    if spool:
        blocks = spool.keep(blocks)
    features, lines = extract_with_cepstra(blocks) if with_mlsf else (extract(blocks), None)
    return Decoded(features, reader.seconds, "; ".join(reader.losses), lines)


def needs_audio(options: DiarizerOptions, model: Model, stored: Decoded) -> bool:
    """Whether what is stored is not enough."""
    return options.for_interviews or (model.network is not None and stored.excerpts is None)


def diarize_audio(
    location: str,
    model: Model,
    options: DiarizerOptions,
    channel: int | None = None,
    track: int | None = None,
    given: GivenTurns | None = None,
    stored: Decoded | None = None,
) -> tuple[Decoded, Diarization]:
    """`stored` spares the decoding, unless the show `needs_audio`."""
    if stored and not needs_audio(options, model, stored):
        embedder = stored.excerpts and ExcerptEmbedder(stored.excerpts, None)
        return stored, _diarize(stored, model, options, given, embedder)
    with Spool() if model.network else nullcontext() as spool:
        decoded = decode(location, channel, track, options.for_interviews, spool)
        embedder = spool.embedder(model.network) if spool and model.network else None
        return decoded, _diarize(decoded, model, options, given, embedder)


def _diarize(
    decoded: Decoded,
    model: Model,
    options: DiarizerOptions,
    given: GivenTurns | None,
    embedder: ExcerptEmbedder | None,
) -> Diarization:
    features, segments = decoded.features, None
    if given:
        turns = given.fitted(len(features), bool(decoded.losses))
        if given.keep_speakers or not len(turns):
            return with_embeddings(summarize(features, model, turns), embedder)
        segments = turns.spans
    segmenter: Segmenter = bic_segmenter
    if decoded.mlsf is not None:
        segmenter = MlsfSegmenter(decoded.mlsf, segments)
    elif segments is not None:
        segmenter = GivenSegmenter(segments)
    return diarize(features, model, options, embedder, segmenter)
