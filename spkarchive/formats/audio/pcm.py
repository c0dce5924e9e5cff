"""Uncompressed audio, read by libsndfile."""

from collections.abc import Iterator
from typing import NamedTuple

from spkarchive.formats.audio.source import (
    CHUNK_SECONDS,
    Chunk,
    Damage,
    Piece,
    Section,
    Skip,
    check_format,
    check_length,
)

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
