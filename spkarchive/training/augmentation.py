"""What rooms, microphones, lines and transmitters do to sound. Samples are float32."""

import numpy as np
import soxr
from scipy import fft, signal

from spkarchive.core.features.frames import SAMPLE_RATE, STUDIO, TELEPHONE


def level(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + 1e-9


def decibels(gain: float) -> float:
    return float(10 ** (gain / 20))


def telephone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A telephone line: a band-pass at 8 kHz sampling, with companding noise."""
    band = rng.uniform(100, 400), rng.uniform(3100, 3900)
    sections = signal.butter(rng.integers(2, 6), band, "bandpass", fs=8000, output="sos")
    narrow = signal.sosfilt(sections.astype(np.float32), soxr.resample(samples, SAMPLE_RATE, 8000))
    noise = rng.standard_normal(len(narrow), np.float32)
    narrow *= 1 + decibels(-rng.uniform(18, 40)) * noise
    return np.resize(soxr.resample(narrow, 8000, SAMPLE_RATE), len(samples))


def microphone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another microphone and room: an uneven response, and often some reverberation."""
    knots = np.array([0, 80, 200, 500, 1000, 2000, 3500, 5500, 8000])
    hertz = np.fft.rfftfreq(256, 1 / SAMPLE_RATE)
    gains = 10 ** (np.interp(hertz, knots, rng.normal(0, 4, len(knots))) / 20)
    response = np.fft.fftshift(np.fft.irfft(gains)) * np.hanning(256)
    if rng.random() < 0.6:
        length = int(rng.uniform(0.15, 0.7) * SAMPLE_RATE)
        room = room_response(rng.standard_normal(length), rng.uniform(-2, 16))
        response = signal.fftconvolve(response, room)
    return signal.oaconvolve(samples, response.astype(np.float32))[128 : 128 + len(samples)]


def room_response(noise: np.ndarray, direct_db: float) -> np.ndarray:
    """An impulse, `direct_db` above a tail of `noise` that has fallen by 60 dB at its end."""
    room = noise * np.logspace(0, -3, len(noise))
    room *= decibels(-direct_db) / np.linalg.norm(room)
    room[0] = 1
    return room


def low_pass(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cuts the treble, as AM, tape or a low bit rate does."""
    taps = signal.firwin(129, rng.uniform(4500, 7500), window="blackman", fs=SAMPLE_RATE)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")


def codec(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A transform codec at a low bit rate: it quantises each band, and drops the faint ones."""
    frames = np.pad(samples, (0, -len(samples) % 512)).reshape(-1, 512)
    bands = fft.dct(frames, norm="ortho").reshape(len(frames), 32, 16)
    own = np.sqrt(np.square(bands).mean(axis=2, keepdims=True)) + 1e-9
    steps = np.maximum(
        own * rng.uniform(0.3, 1.2), level(samples) * decibels(-rng.uniform(18, 35))
    ).astype(np.float32)
    rounded = (np.round(bands / steps) * steps).reshape(frames.shape)
    return fft.idct(rounded, norm="ortho").ravel()[: len(samples)]


def compressor(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dynamic range compression, as in a transmitter."""
    pole = np.float32(np.exp(-1 / (SAMPLE_RATE * rng.uniform(0.02, 0.2))))
    power = signal.sosfilt(np.array([[1 - pole, 0, 0, 1, -pole, 0]], np.float32), samples**2)
    return samples * (power + 0.03 * level(samples) ** 2) ** -np.float32(rng.uniform(0.1, 0.35))


def faster(samples: np.ndarray, factor: float) -> np.ndarray:
    """Played at another speed, which also shifts the pitch."""
    return soxr.resample(samples, round(SAMPLE_RATE * factor, -2), SAMPLE_RATE, quality="LQ")


def hiss(length: int, rng: np.random.Generator) -> np.ndarray:
    """Steady noise, from white to a deep rumble."""
    pole = 1 - 10 ** -rng.uniform(0, 2)
    sections = np.array([[1, 0, 0, 1, -pole, 0]], np.float32)
    return signal.sosfilt(sections, rng.standard_normal(length, np.float32))


def rumble(length: int, rng: np.random.Generator) -> np.ndarray:
    """Traffic, ventilation, wind or mains hum: strong, steady, and below the voice."""
    if rng.random() < 0.2:
        return np.resize(np.sin(np.linspace(0, 2 * np.pi, 320, False, dtype=np.float32)), length)
    sections = signal.butter(2, rng.uniform(25, 150), fs=SAMPLE_RATE, output="sos")
    return signal.sosfilt(sections.astype(np.float32), rng.standard_normal(length, np.float32))


def tones(length: int, rng: np.random.Generator) -> np.ndarray:
    """Line-up tones, time signals and simple tunes."""
    note = int(SAMPLE_RATE * rng.choice([rng.uniform(0.12, 0.6), rng.uniform(0.6, 10)]))
    time = np.arange(note, dtype=np.float32) / SAMPLE_RATE
    shape = np.exp(-time * rng.choice([0, rng.uniform(1, 12)])) * (
        time < rng.choice([1, rng.uniform(0.1, 1)]) * note / SAMPLE_RATE
    )
    partials = np.arange(1, rng.integers(2, 7))
    root, spread = 2 ** rng.uniform(6.5, 10.3), rng.choice([1, 12])
    notes = [
        shape * (np.sin(np.outer(2 * np.pi * time, pitch * partials)) @ (1 / partials))
        for pitch in root * 2 ** (rng.integers(0, spread, min(length // note + 1, 8)) / 12)
    ]
    return np.resize(np.concatenate(notes, dtype=np.float32), length)


def effect(length: int, rng: np.random.Generator) -> np.ndarray:
    """A whoosh, a knock or a chime: coloured sound that swells and dies away."""
    source = tones(length, rng) if rng.random() < 0.3 else _coloured(length, rng)
    time = np.arange(length, dtype=np.float32) / SAMPLE_RATE
    peak = time[-1] * rng.choice([0.02, rng.uniform(0.05, 0.5)])
    return source * np.minimum(time / peak, np.exp((peak - time) * rng.uniform(1, 10)), dtype="f4")


def beat(length: int, rng: np.random.Generator) -> np.ndarray:
    """A drum machine over a bass line."""
    step = int(SAMPLE_RATE * rng.uniform(0.11, 0.3))
    time = np.arange(2 * step, dtype=np.float32) / SAMPLE_RATE
    bar = np.zeros(17 * step, np.float32)
    for drum in range(4):
        deep = drum < 2
        sound = (
            np.sin(2 * np.pi * rng.uniform(40, 130) * time) if deep else _coloured(2 * step, rng)
        )
        sound *= np.exp(-time * (rng.uniform(1, 15) if deep else rng.uniform(10, 60)))
        sound *= decibels(rng.normal(0 if deep else -7, 4)) / level(sound)
        for hit in np.flatnonzero(rng.random(16) < rng.uniform(0.2, 0.8)):
            bar[hit * step : (hit + 2) * step] += sound
    return np.resize(bar[: 16 * step], length)


def _coloured(length: int, rng: np.random.Generator) -> np.ndarray:
    low = 2 ** rng.uniform(6.5, 12)
    band = low, min(low * 2 ** rng.uniform(0.5, 4), 7900)
    sections = signal.butter(1, band, "bandpass", fs=SAMPLE_RATE, output="sos").astype(np.float32)
    return signal.sosfilt(sections, rng.standard_normal(length, np.float32))


def noise_floor(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The faint white noise of a logger, which some do not have."""
    if rng.random() < 0.2:
        return samples
    return samples + decibels(-rng.uniform(60, 95)) * (rng.random(len(samples), np.float32) - 0.5)


def band_of_clean_speech(samples: np.ndarray) -> int:
    """Telephone, if there is next to nothing above 4.2 kHz."""
    hertz, power = signal.welch(samples[: 20 * SAMPLE_RATE], SAMPLE_RATE, noverlap=0)
    return TELEPHONE if power[hertz > 4200].sum() < 1e-5 * power.sum() else STUDIO


def mix(front: np.ndarray, back: np.ndarray, margin: float) -> np.ndarray:
    """`front` over `back`, which is `margin` decibels lower."""
    return front + back * (decibels(-margin) * level(front) / level(back))
