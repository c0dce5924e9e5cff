"""A speaker embedding network in ONNX, such as CAM++, and its channel compensation."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from spkarchive.core.features.filterbank import FILTERS, WINDOW_MS, WINDOWS, filter_banks
from spkarchive.core.features.frames import FRAME_RATE, SAMPLE_RATE
from spkarchive.core.models.onnx import OnnxNetwork, last_output, open_session, runtime_errors

_HISS = np.float32(10 ** (-42 / 20))
"""Fills the holes that a thrifty codec leaves in the spectrum, which make all voices more alike."""

TRIAL_FRAMES = (200, 48, 307, 450)
"""The lengths that a network is tried at, with the shortest and the longest excerpt. The first
gives its signature."""
CALIBRATION_FRAMES, CHECK_FRAMES = 650, (48, 307)
"""Of the made-up speech from which 8-bit tensors get their ranges, and on which they are tried."""
_SUPPORTED = {
    "sample_rate": [str(SAMPLE_RATE)],
    "window_type": list(WINDOWS),
    "window_size_ms": [str(WINDOW_MS)],
    "window_stride_ms": [str(1000 // FRAME_RATE)],
    "feature_normalize_type": ["global-mean"],
}

SAME_NETWORK = 0.9
"""The cosine of two signatures. Other weights give about 0, and another export about 1."""
_HALVED = 3.0  # times the mean variance: a direction in which channels move so far counts half


@dataclass(frozen=True, eq=False)
class EmbeddingNetwork(OnnxNetwork):
    """Maps (batch, frames, FILTERS) filter banks to (batch, size) embeddings."""

    stored_signature: np.ndarray | None = None
    """With it, scoring stored embeddings needs no runtime."""

    @property
    def size(self) -> int:
        """Of an embedding."""
        return len(self.signature)

    @cached_property
    def signature(self) -> np.ndarray:
        """The embedding of a fixed noise, which every export of the same weights shares.

        Raises ValueError for a file that is no such network.
        """
        if self.stored_signature is not None:
            return self.stored_signature
        with runtime_errors():
            session = open_session(self.onnx.tobytes())  # Unrounded, so alike on all machines.
            metadata = _metadata(session)
        _check_metadata(metadata)
        vectors = [_embed_noise(session, frames) for frames in TRIAL_FRAMES]
        if len(sizes := sorted({len(vector) for vector in vectors})) > 1:
            raise ValueError(f"the size of its output depends on the excerpt's length: {sizes}")
        return _unit(vectors[0])

    @cached_property
    def window(self) -> str:
        """The filter banks' window: the one that the metadata names, or that of its toolkit."""
        metadata = _metadata(self.session)
        usual = "hamming" if metadata.get("framework") == "wespeaker" else "povey"
        return metadata.get("window_type") or usual

    @cached_property
    def session(self) -> Any:
        """Of the graph with 8-bit convolutions, if that embeds like the file's own."""
        from spkarchive.core.models.quantization import int8_session  # onnx is slow to import.

        file = self.onnx.tobytes()
        calibration, *checks = (
            filter_banks(_babble(frames, seed))[None]
            for seed, frames in enumerate((CALIBRATION_FRAMES, *CHECK_FRAMES))
        )
        return int8_session(file, calibration, checks) or open_session(file)

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """A unit vector."""
        banks = filter_banks(_with_hiss(samples), self.window)
        return _unit(np.nan_to_num(self.run(banks[None])[0]))


def _metadata(session: Any) -> dict[str, str]:
    """The keys are those of sherpa-onnx's exports."""
    stated = session.get_modelmeta().custom_metadata_map
    return {key: value.strip().lower().removesuffix(".0") for key, value in stated.items()}


def _check_metadata(metadata: dict[str, str]) -> None:
    for key, supported in _SUPPORTED.items():
        if metadata.get(key) and metadata[key] not in supported:
            raise ValueError(
                f"its metadata asks for {key} = {metadata[key]}, "
                f"and only {' or '.join(supported)} can be given"
            )


def _embed_noise(session: Any, frames: int) -> np.ndarray:
    with runtime_errors(f"for an excerpt of {frames} frames: "):
        found = last_output(session, _noise(frames * FILTERS).reshape(1, frames, FILTERS))
    if np.ndim(found) != 2 or len(found) != 1 or found.size < 2:
        raise ValueError(f"it gives the shape {np.shape(found)}, not one vector")
    if not np.isfinite(found).all() or not found.any():
        raise ValueError(f"for an excerpt of {frames} frames it gives only zeros, or NaN")
    return found[0]


def _babble(frames: int, seed: int) -> np.ndarray:
    """Samples that sound roughly like speech: pulses or noise through formants, and pauses."""
    random, size = np.random.RandomState(seed), SAMPLE_RATE // 8
    hertz, sounds = np.fft.rfftfreq(size, 1 / SAMPLE_RATE), []
    count = (frames + 2) * SAMPLE_RATE // FRAME_RATE
    for _ in range(count // size + 1):
        pitch = random.uniform(90, 240) * np.linspace(1, random.uniform(0.85, 1.15), size)
        pulses = np.diff(np.floor(np.cumsum(pitch) / SAMPLE_RATE), prepend=0)
        formants = random.uniform([250, 900, 2200, 3300], [850, 2200, 3200, 4500])
        response = np.sum(1 / (1 + 1j * (hertz[:, None] - formants) / 50), axis=1)
        voiced = np.fft.rfft(pulses) * response / (1 + hertz / 500)
        unvoiced = np.fft.rfft(random.standard_normal(size)) * hertz / 4e6
        spectrum = (voiced, unvoiced, 0 * voiced)[random.choice(3, p=[0.65, 0.2, 0.15])]
        sounds.append(np.fft.irfft(spectrum) * np.hanning(size) ** 0.5 * random.uniform(0.3, 1))
    return _with_hiss(np.concatenate(sounds, dtype=np.float32)[:count])


def _with_hiss(samples: np.ndarray) -> np.ndarray:
    return samples + _HISS * samples.std() * np.resize(_noise(SAMPLE_RATE), len(samples))


@cache
def _noise(count: int) -> np.ndarray:
    """From the one generator whose numbers NumPy promises never to change."""
    return np.random.RandomState(0).standard_normal(count).astype(np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return (vector / (np.linalg.norm(vector) + 1e-12)).astype(np.float32)


@dataclass(frozen=True)
class Compensation:
    signature: np.ndarray
    """float32: that of the network which this is for."""
    matrix: np.ndarray
    """float32 (size, size): shrinks an embedding along the directions in which channels move it."""

    @classmethod
    def of(cls, network: EmbeddingNetwork, moves: np.ndarray) -> Self:
        """`moves` are (examples, size): an embedding through some channel, less the plain one."""
        variances, directions = np.linalg.eigh(moves.T @ moves)
        kept = 1 / (1 + variances / (_HALVED * variances.mean() + 1e-12))
        return cls(network.signature, ((directions * kept) @ directions.T).astype(np.float32))

    def fits(self, network: EmbeddingNetwork) -> bool:
        return (
            len(self.signature) == network.size
            and float(self.signature @ network.signature) >= SAME_NETWORK
        )
