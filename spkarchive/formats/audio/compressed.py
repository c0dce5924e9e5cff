"""Compressed audio, and the audio of videos, decoded by PyAV."""

import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np

from spkarchive.formats.audio.declared_length import format_of, is_joined
from spkarchive.formats.audio.headers import Extent, tag_bytes
from spkarchive.formats.audio.ogg import ogg_links
from spkarchive.formats.audio.source import (
    CHUNK_SECONDS,
    JOINED,
    MAX_HOURS,
    Chunk,
    Losses,
    Silence,
    UnreadableError,
    Window,
    check_format,
    check_length,
    read_at,
)
from spkarchive.formats.audio.timeline import BARE, timeline_type

# No playlist format is among these, so nothing that a file refers to is opened.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_PLAYLIST = rb"(?i)#EXTM3U|\[playlist\]|ffconcat|<asx|<smil|<MPD|<playlist|^\s*\w+://"
_ADTS = rb"\xff[\xf0\xf1\xf8\xf9]"
_MAX_FAILED_READS = 1000
_LOWEST_BYTE_RATE = 1000
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 16


def read_compressed(
    file: BinaryIO, extent: Extent | None, track: int | None, losses: Losses
) -> Iterator[Chunk | Silence]:
    length = file.seek(0, io.SEEK_END)
    head = read_at(file, min(tag_bytes(file, 0), length), 2048)
    options = dict(_OPTIONS)
    if extent:
        options["ignore_length"] = "1"  # the extent knows better than the header
    if re.match(_ADTS, head):
        options["fflags"] = "+noparse"  # the parser would hide the bytes that were skipped
    if head.startswith(b"OggS"):
        parts = ogg_links(file, length)
    else:
        parts = [extent or Extent(0, length, 0, plain=False)]
    position, decoded = 0.0, False
    for part in parts:
        window = Window(file, 0 if extent else part.start, part.end)
        try:
            container = _open(window, options)
        except av.FFmpegError:
            window.check()
            if len(parts) == 1:
                raise UnreadableError(_why_not_audio(head)) from None
            losses.damaged(position, 0)
            continue
        with container:
            stream = _choose(container, track)
            if is_joined(stream, file, length):
                raise UnreadableError(JOINED)
            if format_of(stream) in BARE and length > MAX_HOURS * 3600 * _LOWEST_BYTE_RATE:
                check_length(_least_seconds(file, length))
            timeline = timeline_type(stream)(stream, file, part, losses, position)
            for piece in _chunks(timeline.follow(_packets(container, stream))):
                decoded = decoded or isinstance(piece, Chunk)
                yield piece
            position = timeline.position
        window.check()
    if not decoded:
        raise UnreadableError("none of its audio can be decoded: it is damaged or encrypted")


def claimed_seconds(file: BinaryIO) -> float | None:
    """The length by the header or the bit rate: good for an estimate only."""
    options = _OPTIONS | ({"ignore_length": "1"} if read_at(file, 8, 4) == b"WAVE" else {})
    try:
        with _open(Window(file, 0, file.seek(0, io.SEEK_END)), options) as container:
            return container.duration / av.time_base if container.duration else None
    except av.FFmpegError:
        return None


def _least_seconds(file: BinaryIO, length: int) -> float:
    """The length of a bare stream at the highest bit rate that is found along it.

    FFmpeg's estimate goes by the first frames, which may be silence at a tenth of the rate.
    """
    starts = np.linspace(0, max(0, length - _SAMPLE_BYTES), _SAMPLES, dtype=np.int64).tolist()
    pieces = (io.BytesIO(read_at(file, start, _SAMPLE_BYTES)) for start in starts)
    return min(claimed_seconds(piece) or 0 for piece in pieces) * length / _SAMPLE_BYTES


def _open(window: Window, options: dict[str, str]) -> Any:
    # Later versions of PyAV accept tags that are not UTF-8, and reject this keyword.
    lenient: Any = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    return av.open(window, "r", container_options=options, **lenient)


def _why_not_audio(head: bytes) -> str:
    if re.search(_PLAYLIST, head[:200]):
        return "it is a playlist, not audio: give the recordings themselves"
    if re.search(rb"(?i)<!doctype html|<html|<\?xml", head):
        return "it is a web page, not audio: download it again"
    if head[4:8] == b"ftyp":
        return "it is an MP4 file without its index: it was cut short, or is still being written"
    return "it is not audio in any known format, or its header is damaged"


def _choose(container: Any, track: int | None) -> Any:
    streams = container.streams.audio
    if not streams:
        raise UnreadableError("it has no audio track")
    if track is not None and track > len(streams):
        raise UnreadableError(f"it has no audio track {track}, only {len(streams)}")
    if track is None:
        # A transport stream may announce tracks that it does not carry.
        carried = [s for s in streams if s.codec_context and s.codec_context.sample_rate]
        marked = [s for s in carried if s.disposition & av.stream.Disposition.default]
        stream = (marked or carried or streams)[0]
    else:
        stream = streams[track - 1]
    if stream.codec_context is None:
        raise UnreadableError("its audio is in a codec that cannot be decoded")
    stream.codec_context.thread_count = 1
    if stream.codec_context.name == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    return stream


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    """The stream's packets, with None wherever the container could not be read."""
    failures = 0
    while failures < _MAX_FAILED_READS:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV, at the end of a file in which a stream began midway
            return
        except av.FFmpegError:
            failures += 1
            yield None


def _chunks(frames: Iterator[Any]) -> Iterator[Chunk | Silence]:
    """Joins frames into chunks in C: Python's work for each frame is what decoding costs."""
    held = av.AudioFifo()
    for frame in frames:
        if type(frame) is Silence:
            yield from _drained(held)
            yield frame
            continue
        frame.pts = None
        try:
            held.write(frame)
        except ValueError:  # the rate, the channels or the sample format changed
            yield from _drained(held)
            held = av.AudioFifo()
            held.write(frame)
        if held.samples >= CHUNK_SECONDS * frame.sample_rate:
            yield from _drained(held)
    yield from _drained(held)


def _drained(held: av.AudioFifo) -> Iterator[Chunk]:
    frame: Any = held.read()
    if frame is None:
        return
    channels = frame.layout.nb_channels
    check_format(frame.sample_rate, channels)
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(-1, channels).T
    if samples.dtype == np.uint8:
        samples = (samples.astype(np.int16) - 128) * 256
    elif samples.dtype == np.int32:
        samples = samples.astype(np.float32) / 2**31
    elif samples.dtype != np.int16:
        samples = samples.astype(np.float32, copy=False)
    yield Chunk(samples, frame.sample_rate)
