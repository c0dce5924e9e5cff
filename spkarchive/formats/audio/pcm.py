"""Uncompressed audio, read by soundfile."""

from collections.abc import Iterator
from typing import BinaryIO

import soundfile

from spkarchive.formats.audio.headers import Extent
from spkarchive.formats.audio.source import (
    CHUNK_SECONDS,
    Chunk,
    Losses,
    UnreadableError,
    Window,
    check_format,
    check_length,
)

_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


def read_pcm(file: BinaryIO, extent: Extent, losses: Losses, start: int) -> Iterator[Chunk]:
    """The samples of `extent`, from second `start` on.

    soundfile would stop where the header says, so it is given the extent as headerless audio.
    """
    whole = Window(file, 0, extent.end)
    try:
        with soundfile.SoundFile(whole) as header:
            rate, channels, subtype = header.samplerate, header.channels, header.subtype
            endian = header.endian
            if endian == "FILE":
                endian = "BIG" if header.format in ("AIFF", "AU") else "LITTLE"
        window = Window(file, extent.start, extent.end)
        sound = soundfile.SoundFile(window, "r", rate, channels, subtype, endian, "RAW")
    except soundfile.LibsndfileError as error:
        whole.check()
        raise UnreadableError(f"its header is damaged: {error.error_string}") from None
    with sound:
        seconds = sound.frames / rate
        check_format(rate, channels)
        check_length(seconds)
        position = sound.seek(min(start * rate, sound.frames))
        while position < sound.frames:
            count = min(CHUNK_SECONDS * rate, sound.frames - position)
            samples = sound.read(count, "int16" if subtype == "PCM_16" else "float32", True)
            window.check()
            if len(samples) < count:
                raise OSError("it shrank while it was being read")
            position += count
            yield Chunk(samples.T, rate)
    if extent.missing:
        bytes_per_second = rate * channels * _SAMPLE_BYTES.get(subtype, 1)
        losses.cut_short(seconds, extent.missing / bytes_per_second)
