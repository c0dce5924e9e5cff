"""Compressed audio, and the audio of videos, decoded by PyAV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import av
import numpy as np
from av.stream import Discard, Disposition

from spkarchive.formats.audio.containers import BARE, choose_tracks, open_audio, open_container
from spkarchive.formats.audio.declared_length import (
    MIN_BYTES_PER_SECOND,
    format_of,
    is_joined,
    start_of,
)
from spkarchive.formats.audio.headers import tag_bytes
from spkarchive.formats.audio.mixing import gapless
from spkarchive.formats.audio.source import (
    CHUNK_SECONDS,
    JOINED,
    MAX_HOURS,
    Chunk,
    Damage,
    NotAudioError,
    Piece,
    Section,
    Seek,
    Silence,
    Skip,
    UnreadableError,
    Window,
    check_format,
    check_length,
)
from spkarchive.formats.audio.timeline import Slip, decoder_type

_MAX_FAILED_READS = 1000
_BIT_RATE_PROBES, _PROBE_BYTES = 32, 1 << 16


def read_compressed(
    section: Section,
    track: int | None,
    damage: Damage,
    position: float,
    seek: Seek,
    add_to_hash: Callable[[Any], None],
    trim: bool,
) -> Iterator[Piece]:
    """The audio of a section that begins at `position`. Several mono tracks become channels."""
    with ExitStack() as stack:
        container = stack.enter_context(open_audio(file := section.data.part()))
        stack.callback(file.check)
        streams = choose_tracks(container, track, damage)
        if format_of(streams[0]) == "flac" and file.at(tag_bytes(file, 0), 4) != b"fLaC":
            # Without a header, FFmpeg takes the clock's rate from whatever the first bytes say.
            offset, lost = _first_flac_frame(streams[0])
            start = tag_bytes(file, 0) + offset
            if lost:
                damage.lost(position, lost)
                yield Silence(lost)
                position += lost
            section = section._replace(data=section.data.part(range(start, section.data.size)))
            container = stack.enter_context(open_audio(file := section.data.part()))
            stack.callback(file.check)
            streams = [container.streams.audio[0]]
        if is_joined(streams[0], section.data):
            raise UnreadableError(JOINED)
        if format_of(streams[0]) in BARE:
            _check_length_by_bit_rate(section.data)
        pictures = [
            s for s in container.streams.video if not s.disposition & Disposition.attached_pic
        ]
        starts = [start_of(s) for s in (*streams, *pictures) if s.start_time is not None]
        tracks = []
        for number, stream in enumerate(streams):
            if number:  # Each track has a demuxer of its own, so that none is held in memory.
                own = stack.enter_context(open_audio(file := section.data.part()))
                stack.callback(file.check)
                stream = own.streams[stream.index]
            if not trim:
                stream.codec_context.options = {"flags2": "+skip_manual"}
            decoder = decoder_type(stream)(
                stream, section, damage, position, seek, min(starts, default=0), add_to_hash
            )
            tracks.append(_chunks(decoder.follow(_packets(stream))))
        rate = streams[0].codec_context.sample_rate
        decoded = False
        for piece in _side_by_side(tracks, position, seek.to, rate) if tracks[1:] else tracks[0]:
            decoded = decoded or isinstance(piece, Chunk | Skip)
            yield piece
    if not decoded:
        raise NotAudioError("none of its audio can be decoded: it is damaged or encrypted")


def _first_flac_frame(stream: Any) -> tuple[int, float]:
    """Where it begins, and the seconds before it if the bytes before it could have held them."""
    junk = 0  # The parser gives it as packets, and a wrong position for the frame after it.
    for packet in filter(None, _packets(stream)):
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                frames_before = packet.pts / frame.samples  # Its timestamp counts samples.
                room = junk / packet.size  # A dump starts with less than one frame.
                is_lost = room > 2 and 0 < frames_before < 4 * room
                return junk, packet.pts / frame.sample_rate if is_lost else 0
        junk += packet.size
    return 0, 0


def claimed_seconds(file: BinaryIO) -> float | None:
    """The length by the header or the bit rate: good for an estimate only."""
    return _claimed_seconds(Window.whole(file))


def _claimed_seconds(file: Window) -> float | None:
    try:
        with open_container(file) as container:
            return container.duration / av.time_base if container.duration else None
    except av.FFmpegError:
        return None


def _check_length_by_bit_rate(file: Window) -> None:
    """Refuse a bare stream that is too long even at the highest bit rate found along it.

    FFmpeg's estimate goes by the first frames, which may be silence at a tenth of the rate.
    """
    if file.size > MAX_HOURS * 3600 * MIN_BYTES_PER_SECOND:
        starts = np.linspace(0, file.size - _PROBE_BYTES, _BIT_RATE_PROBES, dtype=np.int64)
        probes = (file.part(file.at(start, _PROBE_BYTES)) for start in starts.tolist())
        shortest = min(_claimed_seconds(probe) or 0 for probe in probes)
        check_length(shortest * file.size / _PROBE_BYTES)


def _packets(stream: Any) -> Iterator[Any]:
    """The stream's packets, with None wherever the container could not be read."""
    for other in stream.container.streams:
        other.discard = Discard.default if other.index == stream.index else Discard.all
    stream.codec_context.thread_count = 1
    if stream.codec_context.name == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    failures = 0
    while failures < _MAX_FAILED_READS:
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV, at the end of a file in which a stream began midway
            return
        except av.FFmpegError:
            failures += 1
            yield None


def _chunks(frames: Iterator[Any]) -> Iterator[Piece]:
    """Joins frames into chunks in C: Python's work for each frame is what decoding costs."""
    held, slip = av.AudioFifo(), 0.0

    def drained() -> Iterator[Chunk]:
        nonlocal slip
        if (frame := held.read()) is not None:
            samples, rate = _samples(frame), frame.sample_rate
            change = max(round(slip * rate), 1 - frame.samples)
            slip -= change / rate
            if change > 0:
                samples = np.pad(samples, ((0, 0), (0, change)), "symmetric")
            yield Chunk(samples[:, : frame.samples + change], rate)

    for frame in frames:
        if type(frame) is av.AudioFrame:
            frame.pts = None
            try:
                held.write(frame)
            except ValueError:  # the rate, the channels or the sample format changed
                yield from drained()
                held = av.AudioFifo()
                held.write(frame)
            if held.samples >= CHUNK_SECONDS * frame.sample_rate:
                yield from drained()
        elif type(frame) is Slip:
            slip += frame.seconds
        else:
            yield from drained()
            yield frame
    yield from drained()


def _samples(frame: Any) -> np.ndarray:
    """(channels, samples), as int16 or float32."""
    channels = frame.layout.nb_channels
    check_format(frame.sample_rate, channels)
    if frame.format.packed.name not in ("s16", "flt"):
        (frame,) = av.AudioResampler("flt").resample(frame)
    samples = frame.to_ndarray()
    return samples if frame.format.is_planar else samples.reshape(-1, channels).T


def _side_by_side(
    tracks: list[Iterator[Piece]], position: float, seek_to: float, rate: int
) -> Iterator[Piece]:
    """Mono tracks as the channels of one, until the longest ends."""
    start, size = max(position, seek_to), CHUNK_SECONDS * rate
    if start > position:
        yield Skip(start - position)
    sources = [gapless(track, position, start, rate) for track in tracks]
    held = [np.zeros(0, np.float32)] * len(tracks)
    while True:
        for index, source in enumerate(sources):
            while len(held[index]) < size and (chunk := next(source, None)):
                held[index] = np.append(held[index], chunk.samples.mean(axis=0))
        if not (count := min(size, max(map(len, held)))):
            return
        channels = [np.pad(part[:count], (0, max(0, count - len(part)))) for part in held]
        yield Chunk(np.stack(channels), rate)
        held = [part[count:] for part in held]
