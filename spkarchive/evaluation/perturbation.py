"""Copies of shows at another gain or start, in a simulated room, or through a codec."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from scipy.signal import oaconvolve

from spkarchive.compute.isolation import watched
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.errors import UserError
from spkarchive.evaluation.options import Perturbation
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.files import commit
from spkarchive.training.augmentation import decibels, room_response

CODECS = {  # FFmpeg's encoder and container
    "flac": ("flac", "flac"),
    "mp3": ("libmp3lame", "mp3"),
    "aac": ("aac", "mp4"),
    "opus": ("libopus", "ogg"),
    "mulaw": ("pcm_mulaw", "wav"),
}
DIRECT_TO_REVERBERANT_DB = 3


def write_copy(reader: AudioReader, perturbation: Perturbation, location: str) -> None:
    with tempfile.TemporaryFile() as coded:  # Encoders seek, which a remote file cannot.
        _encode(perturbed(reader, perturbation), perturbation, coded)
        coded.seek(0)
        with commit(location, durable=False) as file:
            shutil.copyfileobj(coded, file)


def perturbed(reader: AudioReader, perturbation: Perturbation) -> Iterator[np.ndarray]:
    """Blocks of samples, before the codec. Every show gets the same room and noise."""
    rng, skipped = np.random.default_rng(0), round(perturbation.skip_seconds * SAMPLE_RATE)
    response = np.ones(1)
    if length := round(perturbation.reverberation_seconds * SAMPLE_RATE):
        response = room_response(rng.standard_normal(length), DIRECT_TO_REVERBERANT_DB)
        response /= np.linalg.norm(response)
    noise = 0 if perturbation.snr_db is None else _level(reader) * decibels(-perturbation.snr_db)
    tail = np.zeros(len(response) - 1)
    for block in watched(reader.blocks()):
        samples = oaconvolve(block, response) if length else block
        samples[: len(tail)] += tail
        samples, tail = samples[: len(block)], samples[len(block) :]
        if noise:
            samples += noise * rng.standard_normal(len(samples))
        if skipped < len(samples):
            yield decibels(perturbation.gain_db) * samples[skipped:]
        skipped = max(skipped - len(samples), 0)


def _level(reader: AudioReader) -> float:
    """The root mean square of the whole show."""
    energy = sum(np.square(block, dtype=float).sum() for block in watched(reader.blocks()))
    return float(np.sqrt(energy / (reader.seconds * SAMPLE_RATE)))


def _encode(blocks: Iterable[np.ndarray], perturbation: Perturbation, file: IO[bytes]) -> None:
    import av

    (encoder, container), position = CODECS[perturbation.codec], 0
    try:
        with av.open(file, "w", format=container) as media:
            stream = media.add_stream(encoder, perturbation.sample_rate, layout="mono")
            assert isinstance(stream, av.AudioStream)
            stream.codec_context.bit_rate = round(1000 * perturbation.kbps)
            for block in blocks:
                samples = np.rint(block * 32768).clip(-32768, 32767).astype(np.int16)
                frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE, position
                media.mux(stream.encode(frame))
                position += len(block)
            media.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise UserError(
            f"{perturbation.codec} cannot be written at {perturbation.sample_rate} Hz and "
            f"{perturbation.kbps:g} kbit/s: {error.strerror}"
        ) from None
    if not position:
        raise UserError(f"it ends within the {perturbation.skip_seconds:g} s to skip")
