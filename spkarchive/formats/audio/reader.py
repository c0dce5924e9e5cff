"""Chooses a decoder for each section of a file, then mixes, resamples and counts its output."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio.headers import find_sections
from spkarchive.formats.audio.mixing import Mixer, gapless, select_channel
from spkarchive.formats.audio.source import (
    CHUNK_SECONDS,
    Chunk,
    Damage,
    NotAudioError,
    Piece,
    Section,
    Seek,
    SeekError,
    Silence,
    Skip,
    UnreadableError,
    Window,
    check_format,
    check_length,
    opened,
)
from spkarchive.formats.audio.streams import ogg_links, without_icy

_BLOCK_SAMPLES = 20 * SAMPLE_RATE
_MAX_AMPLITUDE = 2.0**32
"""Float files on an integer scale reach 2^31; anything greater is damage."""


class AudioReader:
    """One recording as float32 mono at 16 kHz. `channel` and `track` count from 1.

    Reading raises `UserError` when nothing can be read. Once `blocks` is exhausted, `seconds` is
    the length counted, and `losses` says what was lost and where; it is empty for a sound file.
    `packet_hash` then names the coded audio, whatever its tags or container; it is empty for PCM.
    """

    def __init__(
        self, location: str, channel: int | None = None, track: int | None = None, trim: bool = True
    ) -> None:
        """Without `trim`, the samples that a header declares to be an encoder's padding stay."""
        self.location, self.channel, self.track, self._trim = location, channel, track, trim
        self.seconds = 0.0
        self.losses: list[str] = []
        self.packet_hash = ""

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole recording, in blocks of 20 to 30 s and a shorter last one."""
        damage, count, packets = Damage(), 0, hashlib.sha256(repr(self.channel).encode())
        with self._sections() as sections:
            for block in _in_blocks(_mono(self._decode(sections, damage, Seek(), packets.update))):
                count += len(block)
                self.seconds = count / SAMPLE_RATE
                yield block
            if not count:
                raise UnreadableError("it holds no audio samples")
            if not any(map(pcm_format, sections)):
                self.packet_hash = packets.hexdigest()[:24]
        self.losses = damage.describe()

    def is_compressed(self) -> bool:
        with self._sections() as sections:
            return not any(map(pcm_format, sections))

    def excerpts(self, spans: Sequence[tuple[float, float]]) -> list[np.ndarray]:
        """The samples of each (start, end) in seconds; fewer where the recording ends first.

        They equal those of `blocks`, for which compressed audio is decoded once from its start to
        the last span. `losses` has those that were met on the way.
        """
        damage = Damage()
        with self._sections() as sections:
            if all(map(pcm_format, sections)):
                found = []
                for start, end in spans:
                    first = max(0, math.floor(start) - 1)  # The resampler needs a run-up.
                    samples = _mono(self._decode(sections, damage, Seek(first)))
                    found += _cut(samples, [(start - first, end - first)])
            else:
                found = _cut(_mono(self._decode(sections, damage, Seek())), spans)
        self.losses = damage.describe()
        return found

    def stretch(self, start: float, end: float, seconds: float = 0, losses: str = "") -> Chunk:
        """Float32 samples from `start` to `end`, at the file's own rate and with its channels.

        `seconds` and `losses` are from an earlier reading of the whole file. They show whether a
        seek gives the times of `blocks`; without them, compressed audio is read from its start.
        """
        seek = Seek(start, seconds, has_gaps=bool(losses) and not losses.startswith("cut short"))
        with self._sections() as sections:
            try:
                return _between(self._decode(sections, Damage(), seek), start, end)
            except SeekError:
                return _between(self._decode(sections, Damage(), Seek(start)), start, end)

    @contextmanager
    def _sections(self) -> Iterator[list[Section]]:
        with opened(self.location) as source:
            file = Window.whole(source)
            if not file.size:
                raise UnreadableError("the file is empty")
            sections = ogg_links(file) if file.at(0, 4) == b"OggS" else find_sections(file)
            yield sections or [Section(without_icy(file))]

    def _decode(
        self,
        sections: list[Section],
        damage: Damage,
        seek: Seek,
        add_to_hash: Callable[[Any], None] = lambda _: None,
    ) -> Iterator[Piece]:
        position, refusal, decoded = 0.0, None, False
        if len(sections) > 1:
            seek = seek._replace(length=0)  # The length of the whole says nothing of one section.
        for section in sections:
            try:
                for piece in self._decode_section(section, damage, position, seek, add_to_hash):
                    if isinstance(piece, Chunk):
                        piece = _finite(select_channel(piece, self.channel), position, damage)
                        decoded = True
                    position += piece.seconds
                    check_length(position)
                    yield piece
            except NotAudioError as error:
                refusal = error
                damage.lost(position)
        if refusal and not decoded:
            raise refusal

    def _decode_section(
        self,
        section: Section,
        damage: Damage,
        position: float,
        seek: Seek,
        add_to_hash: Callable[[Any], None],
    ) -> Iterator[Piece]:
        if format := pcm_format(section):
            if self.track not in (None, 1):
                raise UnreadableError(f"it has no audio track {self.track}, only 1")
            return read_pcm(section, format, damage, position, seek.to)
        from spkarchive.formats.audio.compressed import read_compressed  # FFmpeg is slow to load.

        return read_compressed(section, self.track, damage, position, seek, add_to_hash, self._trim)


def _between(pieces: Iterable[Piece], start: float, end: float) -> Chunk:
    parts, rate, count, wanted = [], SAMPLE_RATE, 0, 0
    for samples, rate in gapless(pieces, 0, start):
        parts.append(samples)
        count, wanted = count + samples.shape[1], max(0, round(end * rate) - round(start * rate))
        if count >= wanted:
            break
    return Chunk(np.hstack(parts or [np.zeros((1, 0), np.float32)])[:, :wanted], rate)


def _finite(chunk: Chunk, at: float, damage: Damage) -> Chunk:
    """`chunk` with zeros in place of NaN, infinities and absurd values."""
    samples, limit = chunk.samples, _MAX_AMPLITUDE
    if samples.dtype.kind != "f" or -limit <= samples.min() <= samples.max() <= limit:
        return chunk
    valid = np.abs(samples) <= limit
    bad = np.flatnonzero(~valid.all(axis=0))
    damage.lost(at + bad[0] / chunk.rate, (bad[-1] - bad[0]) / chunk.rate)
    return Chunk(np.where(valid, samples, np.float32(0)), chunk.rate)


def _mono(pieces: Iterable[Piece]) -> Iterator[np.ndarray]:
    """Mixed, at 16 kHz, with zeros for each `Silence` and nothing for a `Skip`."""
    mixer = Mixer()
    kept = (piece for piece in pieces if not isinstance(piece, Skip))
    for rate, run in groupby(kept, lambda piece: getattr(piece, "rate", None)):
        if rate:
            yield from _resample((mixer.mix(p) for p in run if isinstance(p, Chunk)), rate)
            continue
        seconds = sum(piece.seconds for piece in run if isinstance(piece, Silence))
        for left in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
            yield np.zeros(min(left, SAMPLE_RATE), np.float32)


def _resample(parts: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    if rate == SAMPLE_RATE:
        yield from parts
        return
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, "float32")
    try:
        for part in parts:
            yield resampler.resample_chunk(part)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    finally:
        del resampler  # A traceback would keep it, and soxr would report a leak as a worker ends.


def _in_blocks(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, count = [], 0
    for part in parts:
        held.append(part)
        count += len(part)
        if count >= _BLOCK_SAMPLES:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)


def _cut(parts: Iterable[np.ndarray], spans: Sequence[tuple[float, float]]) -> list[np.ndarray]:
    bounds = np.round(np.reshape(spans, (-1, 2)) * SAMPLE_RATE)
    found: list[list[np.ndarray]] = [[np.zeros(0, np.float32)] for _ in spans]
    for part in parts:
        for index in np.flatnonzero((bounds[:, 0] < len(part)) & (bounds[:, 1] > 0)):
            first, last = bounds[index].clip(0, len(part)).astype(int)
            found[index].append(part[first:last])
        bounds -= len(part)
        if (bounds <= 0).all():
            break
    return [np.concatenate(pieces) for pieces in found]


_SAMPLE_BYTES = dict.fromkeys(("PCM_S8", "PCM_U8", "ULAW", "ALAW"), 1)
_SAMPLE_BYTES |= {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str
    endian: str


def pcm_format(section: Section) -> PcmFormat | None:
    """None if the section needs a codec, or has a header that libsndfile rejects."""
    if not section.may_be_pcm:
        return None
    import soundfile

    file = section.data.part()
    try:
        with soundfile.SoundFile(file) as header:
            endian = header.endian
            if endian == "FILE":
                endian = "BIG" if header.format in ("AIFF", "AU") else "LITTLE"
            found = PcmFormat(header.samplerate, header.channels, header.subtype, endian)
    except soundfile.LibsndfileError:
        file.check()
        return None
    return found if found.subtype in _SAMPLE_BYTES else None


def read_pcm(
    section: Section, format: PcmFormat, damage: Damage, position: float, seek_to: float
) -> Iterator[Piece]:
    """The samples of a section that begins at `position`, from the time `seek_to` on.

    libsndfile would stop where the header says, so it is given the samples without one.
    """
    import soundfile

    rate, channels, subtype, _ = format
    check_format(rate, channels)
    file = section.data.part(range(section.start, section.data.size))
    with soundfile.SoundFile(file, "r", *format, format="RAW") as sound:
        end = position + sound.frames / rate
        check_length(end)
        first = sound.seek(min(max(0, round((seek_to - position) * rate)), sound.frames))
        yield Skip(first / rate)
        for _ in range(first, sound.frames, CHUNK_SECONDS * rate):
            dtype = "int16" if subtype == "PCM_16" else "float32"
            samples = sound.read(CHUNK_SECONDS * rate, dtype, always_2d=True)
            file.check()
            yield Chunk(samples.T, rate)
    if section.missing:
        damage.cut_short(end, section.missing / (rate * channels * _SAMPLE_BYTES[subtype]))
