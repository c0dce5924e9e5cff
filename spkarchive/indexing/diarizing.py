"""From one show's audio to its `Diarization`, for every command."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from spkarchive.compute.isolation import watched
from spkarchive.core.diarization.excerpts import ExcerptEmbedder, ExcerptEmbeddings
from spkarchive.core.diarization.given import GivenSegmenter, GivenTurns
from spkarchive.core.diarization.interviews.segmenter import MlsfSegmenter
from spkarchive.core.diarization.pipeline import diarize, summarize, with_embeddings
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.segmentation import NetworkSegmenter, Segmenter, bic_segmenter
from spkarchive.core.diarization.windows import WINDOW_BLOCKS, LocalActivity, WindowScanner
from spkarchive.core.features.frames import BLOCK_SAMPLES
from spkarchive.core.features.frontend import extract
from spkarchive.core.features.mlsf import extract_with_cepstra
from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.models.model import Model
from spkarchive.core.models.segmentation import SegmentationNetwork
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import DEFAULTS, Parameters
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.files import writing

SPOOL_MEMORY_BYTES = 64 * 2**20


class Spool:
    """A show's samples, for the networks to read stretches of.

    Past 17 minutes they go to a nameless temporary file, 230 MB an hour, so that memory does not
    follow a show's length.
    """

    def __enter__(self) -> Self:
        self._file = tempfile.SpooledTemporaryFile(SPOOL_MEMORY_BYTES)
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

    def samples(self, start: int, end: int) -> np.ndarray:
        """Of the blocks from `start` to before `end`, with zeros past the end of the show."""
        count = (end - start) * BLOCK_SAMPLES
        self._file.seek(4 * start * BLOCK_SAMPLES)
        stored = np.frombuffer(self._file.read(4 * count), np.float32)
        return np.pad(stored, (0, count - len(stored)))

    def embedder(self, network: EmbeddingNetwork) -> ExcerptEmbedder:
        return ExcerptEmbedder.fresh(network.size, lambda *span: network.embed(self.samples(*span)))

    def scanner(self, network: SegmentationNetwork) -> WindowScanner:
        def run(starts: list[int]) -> np.ndarray:
            windows = [self.samples(start, start + WINDOW_BLOCKS) for start in starts]
            return network.local_speakers(np.stack(windows))

        return WindowScanner(LocalActivity.nothing(), run)


class Decoded(NamedTuple):
    features: np.ndarray
    seconds: float
    losses: str
    mlsf: np.ndarray | None = None
    excerpts: ExcerptEmbeddings | None = None
    windows: LocalActivity | None = None
    """Like `excerpts`: the output of the model's networks that is stored with a show."""


def decode(
    location: str,
    channel: int | None,
    track: int | None,
    with_mlsf: bool = False,
    spool: Spool | None = None,
    parameters: Parameters = DEFAULTS,
) -> Decoded:
    reader = AudioReader(location, channel, track)
    blocks = watched(reader.blocks())
    if spool:
        blocks = spool.keep(blocks)
    if with_mlsf:
        features, lines = extract_with_cepstra(blocks, parameters)
    else:
        features, lines = extract(blocks, parameters), None
    return Decoded(features, reader.seconds, "; ".join(reader.losses), lines)


def needs_audio(options: DiarizerOptions, model: Model, stored: Decoded) -> bool:
    """Whether what is stored is not enough."""
    return (
        options.for_interviews
        or (model.network is not None and stored.excerpts is None)
        or (model.segmentation is not None and stored.windows is None)
    )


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
        embedder = ExcerptEmbedder(stored.excerpts, None) if stored.excerpts else None
        scanner = WindowScanner(stored.windows) if stored.windows else None
        return stored, _diarize(stored, model, options, given, embedder, scanner)
    with Spool() as spool:
        kept = spool if model.network or model.segmentation else None
        decoded = decode(location, channel, track, options.for_interviews, kept, model.parameters)
        embedder = spool.embedder(model.network) if model.network else None
        scanner = spool.scanner(model.segmentation) if model.segmentation else None
        return decoded, _diarize(decoded, model, options, given, embedder, scanner)


def _diarize(
    decoded: Decoded,
    model: Model,
    options: DiarizerOptions,
    given: GivenTurns | None,
    embedder: ExcerptEmbedder | None,
    scanner: WindowScanner | None,
) -> Diarization:
    features, segments = decoded.features, None
    if given:
        turns = given.fitted(len(features), bool(decoded.losses))
        if given.keep_speakers or not len(turns):
            return with_embeddings(summarize(features, model, turns), embedder)
        segments = turns.spans
    segmenter: Segmenter = NetworkSegmenter(scanner) if scanner else bic_segmenter
    if decoded.mlsf is not None:
        segmenter = MlsfSegmenter(decoded.mlsf, segments)
    elif segments is not None:
        segmenter = GivenSegmenter(segments)
    found = diarize(features, model, options, embedder, segmenter)
    return replace(found, windows=scanner.activity if scanner else None)
