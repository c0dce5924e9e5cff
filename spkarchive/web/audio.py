"""Sound for browsers: which files they play as they are, and WAV or MP3 made from the rest."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.playback import Playback
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.audio.mixing import to_mono
from spkarchive.locations import is_url
from spkarchive.storage.files import commit

STRETCH_SECONDS = 15
"""Decoded at a time: little enough for sound to start at once."""
COPY_BITS_PER_SECOND = 40_000
"""Constant, since browsers seek by estimate in an MP3 of variable bit rate."""

_PCM = {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le"}
_BROWSER_CODECS = {
    "mp3": {"mp3"},
    "wav": _PCM,
    "flac": {"flac"},
    "aac": {"aac"},
    "ogg": {"opus", "vorbis", "flac"},
    "mov": {"aac", "mp3", "opus", "flac"},
    "matroska": {"opus", "vorbis"},
}
"""By FFmpeg's name for the container."""
_BROWSER_SUFFIXES = {"mp3", "wav", "flac", "aac", "ogg", "oga", "opus", "m4a", "mp4", "webm"}
_PROBE = {"probesize": "8192"}
_WAV_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
_SAMPLE_BYTES = 2


def browsers_play(location: str) -> bool:
    """By the codec of a local file, since MP2 often lies in `.wav` or `.mp3`; else by suffix."""
    import av

    if not is_url(location):
        try:
            with (
                Path(location).open("rb") as file,
                av.open(file, container_options=_PROBE) as media,
            ):
                codec = media.streams.audio[0].codec_context.codec.canonical_name
                return codec in _BROWSER_CODECS.get(media.format.name.split(",")[0], ())
        except FileNotFoundError:
            pass
        except (OSError, av.FFmpegError, IndexError, AttributeError):
            return False
    return PurePosixPath(location).suffix[1:].lower() in _BROWSER_SUFFIXES


def write_mp3(location: str, playback: Playback, show: Show) -> None:
    """A mono copy of a show, at the index's own times."""
    import av

    with commit(location, durable=False) as file, av.open(file, "w", format="mp3") as media:
        stream = media.add_stream("libmp3lame", SAMPLE_RATE, layout="mono")
        stream.codec_context.bit_rate = COPY_BITS_PER_SECOND
        position = 0
        for block in playback.blocks(show):
            frame = av.AudioFrame.from_ndarray(_pcm(block)[None], "s16p", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, position
            media.mux(stream.encode(frame))
            position += len(block)
        media.mux(stream.encode(None))


class WavView:
    """A stretch of a show as a 16 kHz WAV file, whose bytes are decoded as they are asked for.

    A byte's position in such a file gives its time, so a browser seeks in it by range requests.
    """

    STRETCH_BYTES = STRETCH_SECONDS * SAMPLE_RATE * _SAMPLE_BYTES

    def __init__(
        self, playback: Playback, show: Show, start: float = 0, end: float = math.inf
    ) -> None:
        self._playback, self._show = playback, show
        self._first, last = (round(min(t, show.seconds) * SAMPLE_RATE) for t in (start, end))
        data = min(max(last - self._first, 0) * _SAMPLE_BYTES, 2**32 - 2 - _WAV_HEADER.size)
        self.size = _WAV_HEADER.size + data
        self._header = _WAV_HEADER.pack(
            *(b"RIFF", self.size - 8, b"WAVE", b"fmt ", 16, 1, 1, SAMPLE_RATE),
            *(SAMPLE_RATE * _SAMPLE_BYTES, _SAMPLE_BYTES, 8 * _SAMPLE_BYTES, b"data", data),
        )

    def blocks(self, start: int, end: int) -> Iterator[bytes]:
        """The bytes from `start` up to `end`."""
        for first in range(start, end, self.STRETCH_BYTES):
            yield self._bytes(first, min(first + self.STRETCH_BYTES, end))

    def _bytes(self, start: int, end: int) -> bytes:
        header = self._header[start:end]
        start, end = (max(0, byte - len(self._header)) for byte in (start, end))
        first, skipped = divmod(start, _SAMPLE_BYTES)
        samples = self._samples(self._first + first, math.ceil(end / _SAMPLE_BYTES) - first)
        return header + samples.astype("<i2").tobytes()[skipped : skipped + end - start]

    def _samples(self, first: int, count: int) -> np.ndarray:
        """Decodes whole seconds with one to spare, so that stretches join without a click."""
        import soxr

        start = max(0, first // SAMPLE_RATE - 1)
        end = (first + count) // SAMPLE_RATE + 2
        chunk = self._playback.stretch(self._show, start, end)
        samples = np.zeros(0, np.float32)
        if chunk.samples.size:
            samples = soxr.resample(to_mono(chunk), chunk.rate, SAMPLE_RATE)
        wanted = _pcm(samples[first - start * SAMPLE_RATE :][:count])
        return np.pad(wanted, (0, count - len(wanted)))


def _pcm(samples: np.ndarray) -> np.ndarray:
    return np.round(np.nan_to_num(samples).clip(-1, 1) * 32767).astype(np.int16)
