"""From one show's audio to its `Diarization`, for every command."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from spkarchive.archive.fingerprint import SoundPrint
from spkarchive.compute.isolation import watched
from spkarchive.core.diarization.excerpts import ExcerptEmbedder, ExcerptEmbeddings
from spkarchive.core.diarization.given import GivenSegmenter, GivenTurns
from spkarchive.core.diarization.interviews.segmenter import MlsfSegmenter
from spkarchive.core.diarization.pipeline import (
    default_segmenter,
    diarize,
    summarize,
    turns_by_variant,
    with_embeddings,
)
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.segmentation import Segmenter
from spkarchive.core.diarization.windows import WINDOW_BLOCKS, LocalActivity, WindowScanner
from spkarchive.core.features.frames import BLOCK_SAMPLES
from spkarchive.core.features.frontend import extract
from spkarchive.core.features.mlsf import extract_with_cepstra
from spkarchive.core.features.tones import without_tones
from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.models.model import Model
from spkarchive.core.models.segmentation import SegmentationNetwork
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import DEFAULTS, Parameters
from spkarchive.core.turns import Turns
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.files import writing

SPOOL_MEMORY_BYTES = 16 << 20

Runners = tuple[ExcerptEmbedder | None, WindowScanner | None]
"""The means to run a model's networks on a show."""


class Spool:
    """A show's samples, for the networks to read stretches of.

    Past 4 minutes they go to a nameless temporary file, 230 MB an hour, so that memory does not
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
        count = int(end - start) * BLOCK_SAMPLES
        self._file.seek(4 * int(start) * BLOCK_SAMPLES)  # An int32 would overflow after 9 hours.
        stored = np.frombuffer(self._file.read(4 * count), np.float32)
        return np.pad(stored, (0, count - len(stored)))

    def runners(self, model: Model) -> Runners:
        """For one diarization of the show."""
        embedder = scanner = None
        if network := model.network:
            embedder = ExcerptEmbedder.fresh(network.size, partial(self._embed, network))
        if model.segmentation:
            scanner = WindowScanner(
                LocalActivity.nothing(), partial(self._scan, model.segmentation)
            )
        return embedder, scanner

    def _embed(self, network: EmbeddingNetwork, start: int, end: int) -> np.ndarray:
        return network.embed(self.samples(start, end))

    def _scan(self, network: SegmentationNetwork, starts: list[int]) -> np.ndarray:
        windows = [self.samples(start, start + WINDOW_BLOCKS) for start in starts]
        return network.local_speakers(np.stack(windows))


class _SharedSpool(Spool):
    """For several diarizations of one show: no network is run twice on the same input."""

    def __init__(self) -> None:
        self._outputs: dict[tuple[object, ...], np.ndarray] = {}

    def _embed(self, network: EmbeddingNetwork, start: int, end: int) -> np.ndarray:
        if (key := (network.key, start, end)) not in self._outputs:
            self._outputs[key] = super()._embed(network, start, end)
        return self._outputs[key]

    def _scan(self, network: SegmentationNetwork, starts: list[int]) -> np.ndarray:
        if (key := (network.key, *starts)) not in self._outputs:
            self._outputs[key] = super()._scan(network, starts)
        return self._outputs[key]


class Decoded(NamedTuple):
    features: np.ndarray
    seconds: float
    losses: str
    mlsf: np.ndarray | None = None
    excerpts: ExcerptEmbeddings | None = None
    windows: LocalActivity | None = None
    """Like `excerpts`: the output of the model's networks that is stored with a show."""
    had_tones: bool = False
    """Whether steady tones were removed from the audio."""
    packet_hash: str = ""

    @property
    def sound(self) -> SoundPrint:
        return SoundPrint.of(self.features)._replace(packet_hash=self.packet_hash)


def decode(
    location: str,
    channel: int | None,
    track: int | None,
    with_mlsf: bool = False,
    spool: Spool | None = None,
    parameters: Parameters = DEFAULTS,
) -> Decoded:
    reader = AudioReader(location, channel, track)
    tones = threading.Event()
    blocks = without_tones(watched(reader.blocks()), tones.set)
    if spool:
        blocks = spool.keep(blocks)
    if with_mlsf:
        features, lines = extract_with_cepstra(blocks, parameters)
    else:
        features, lines = extract(blocks, parameters), None
    return Decoded(
        features,
        reader.seconds,
        "; ".join(reader.losses),
        lines,
        had_tones=tones.is_set(),
        packet_hash=reader.packet_hash,
    )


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
    with decoding(location, model, options, channel, track, stored) as (decoded, diarize_decoded):
        return decoded, diarize_decoded(given)


@contextmanager
def decoding(
    location: str,
    model: Model,
    options: DiarizerOptions,
    channel: int | None,
    track: int | None,
    stored: Decoded | None = None,
) -> Iterator[tuple[Decoded, Callable[[GivenTurns | None], Diarization]]]:
    """A show's features, and a function that diarizes it while its samples are kept."""
    with _opened(location, model, options, channel, track, stored, Spool()) as (decoded, runners):
        embedder, scanner = runners(model)

        def diarize_decoded(given: GivenTurns | None) -> Diarization:
            turns = given and given.fitted(len(decoded.features), bool(decoded.losses))
            if given and turns is not None and (given.keep_speakers or not len(turns)):
                return with_embeddings(summarize(decoded.features, model, turns), embedder)
            segmenter = _segmenter(decoded, model, turns, scanner)
            found = diarize(decoded.features, model, options, embedder, segmenter)
            return replace(found, windows=scanner.activity if scanner else None)

        yield decoded, diarize_decoded


def diarize_variants(
    location: str,
    groups: Sequence[Sequence[tuple[Model, DiarizerOptions]]],
    channel: int | None,
    track: int | None,
    segments: GivenTurns | None,
    stored: Decoded,
) -> list[Turns]:
    """The turns of `diarize_audio` for each variant of each group, from one reading of the show.

    The variants of a group differ only from CLR clustering on.
    """
    found, spool = [], _SharedSpool()
    with _opened(location, *groups[0][0], channel, track, stored, spool) as (decoded, runners):
        turns = segments and segments.fitted(len(decoded.features), bool(decoded.losses))
        if turns is not None and not len(turns):
            return [turns for variants in groups for _ in variants]
        for variants in groups:
            embedder, scanner = runners(model := variants[0][0])
            segmenter = _segmenter(decoded, model, turns, scanner)
            found += turns_by_variant(decoded.features, variants, embedder, segmenter)
    return found


@contextmanager
def _opened(
    location: str,
    model: Model,
    options: DiarizerOptions,
    channel: int | None,
    track: int | None,
    stored: Decoded | None,
    spool: Spool,
) -> Iterator[tuple[Decoded, Callable[[Model], Runners]]]:
    """A show's features, and a function that gives a model's `Runners` for it."""
    if stored and not needs_audio(options, model, stored):
        embedder = ExcerptEmbedder(stored.excerpts, None) if stored.excerpts else None
        scanner = WindowScanner(stored.windows) if stored.windows else None
        yield stored, lambda _: (embedder, scanner)
        return
    with spool:
        kept = spool if model.network or model.segmentation else None
        decoded = decode(location, channel, track, options.for_interviews, kept, model.parameters)
        yield decoded, spool.runners


def _segmenter(
    decoded: Decoded, model: Model, segments: Turns | None, scanner: WindowScanner | None
) -> Segmenter:
    if decoded.mlsf is not None:
        return MlsfSegmenter(decoded.mlsf, None if segments is None else segments.spans)
    if segments is not None:
        return GivenSegmenter(segments.spans)
    return default_segmenter(model, scanner)
