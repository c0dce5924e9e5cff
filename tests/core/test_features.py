"""The front end against the textbook's formulas, one frame at a time."""

import numpy as np
import pytest
from scipy import linalg, signal, stats
from speech_helpers import voices

from spkarchive.core.features import frontend, warping
from spkarchive.core.features.context import DIMENSIONS, _describe, _periodicity, context
from spkarchive.core.features.filterbank import filter_banks
from spkarchive.core.features.frames import ENERGY, TELEPHONE, regions, runs
from spkarchive.core.features.frontend import as_float16, as_float32
from spkarchive.core.features.tones import without_tones


def coloured(seconds, seed=0):
    noise = np.random.default_rng(seed).standard_normal(int(16000 * seconds))
    return (0.01 * signal.lfilter([1], [1, -1.2, 0.6], noise)).astype(np.float32)


def mel(hertz):
    return 1127 * np.log1p(hertz / 700)


def mel_energies(power, edges):
    mels = mel(np.arange(257) * 16000 / 512)
    rising = [(mels - edges[i]) / (edges[i + 1] - edges[i]) for i in range(len(edges) - 2)]
    return np.array([np.clip(np.minimum(r, 2 - r), 0, None) @ power for r in rising])


def naive_plp(frame, filters):
    power = np.abs(np.fft.rfft((frame - frame.mean()) * np.hamming(480), 512)) ** 2
    edges = np.arange(41) * mel(3800) / 30
    emphasis = np.abs(np.fft.rfft([1, -0.97], 512)) ** 2
    loudness = np.cbrt(mel_energies(power * emphasis, edges)[filters])
    angles = np.pi * (np.arange(len(loudness)) + 0.5) / len(loudness)
    lags = np.array([loudness @ np.cos(k * angles) for k in range(16)]) * ([1.0001] + [1] * 15)
    a = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
    cepstra = np.fft.irfft(-np.log(np.abs(np.fft.rfft(a, 4096)) ** 2))[1:16]
    energy = mel_energies(power, edges)[filters].sum()
    return np.r_[cepstra * np.arange(1, 16), np.log(energy)]


def test_cepstra_are_those_of_an_all_pole_fit_to_loudness():
    samples = coloured(4)
    features = frontend.extract([samples])
    assert features.shape == (400, 2, 16)
    for t in (1, 100, 255, 256, 398):
        frame = samples[160 * t - 160 : 160 * t + 320].astype(float)
        for band, filters in enumerate((slice(0, 39), slice(4, 29))):
            np.testing.assert_allclose(features[t, band], naive_plp(frame, filters), atol=5e-3)


@pytest.mark.parametrize("seed", range(8))
def test_block_sizes_level_and_offset_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    samples = coloured(rng.uniform(0.005, 4), seed)
    whole = frontend.extract([samples])
    assert len(whole) == len(samples) // 160
    cuts = np.sort(rng.integers(0, len(samples), rng.integers(1, 40)))
    np.testing.assert_allclose(frontend.extract(np.split(samples, cuts)), whole, atol=5e-3)
    quiet = frontend.extract([samples / 100 + np.float32(0.001)])
    np.testing.assert_allclose(quiet[..., :ENERGY], whole[..., :ENERGY], atol=1e-2)


def test_the_telephone_band_is_deaf_outside_a_line():
    samples, time = coloured(1), np.arange(16000) / 16000
    hum_and_whistle = 0.02 * (np.sin(2 * np.pi * 60 * time) + np.sin(2 * np.pi * 6000 * time))
    plain, added = (frontend.extract([x]) for x in (samples, samples + hum_and_whistle))
    change = np.abs(added - plain)[2:-2].mean(axis=(0, 2))
    assert change[TELEPHONE] < 0.01 < 0.1 < change[1 - TELEPHONE]


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(16000),
        np.ones(16000),
        np.sin(np.arange(16000) * np.pi / 8),
        np.eye(1, 16000, 900)[0],
    ],
    ids=["zeros", "offset", "tone", "click"],
)
def test_odd_signals_give_finite_features(samples):
    features = frontend.extract([samples.astype(np.float32)])
    described = context(features.astype(np.float32))
    assert described.shape == (10, DIMENSIONS)
    for values in (features, described, warping.speaker_features(features[:, 0])):
        assert np.isfinite(values).all()


@pytest.mark.parametrize(("frames", "stride"), [(1, 1), (40, 1), (1100, 1), (2301, 2)])
def test_warping_gives_the_gaussian_quantile_of_the_rank(frames, stride):
    rng = np.random.default_rng(frames)
    static = rng.integers(-8, 8, (frames, 16)) * 5 / 64  # exact in 16 bits, and with many ties
    padded = np.pad(static, ((2, 2), (0, 0)), mode="edge")
    slopes = sum(k * padded[2 + k : 2 + k + frames] for k in range(-2, 3))
    values, reach = np.hstack([static[:, :15], slopes])[::stride], 150 // stride
    mirrored = np.pad(values, ((reach, reach), (0, 0)), mode="symmetric")
    warped = warping.speaker_features(static, stride)
    assert warped.shape == values.shape
    for t in {0, len(values) // 2, len(values) - 1}:
        ranks = stats.rankdata(mirrored[t : t + 2 * reach + 1], axis=0)[reach]
        expected = stats.norm.ppf((ranks - 0.5) / (2 * reach + 1))
        np.testing.assert_allclose(warped[t], expected, atol=0.15)
        np.testing.assert_allclose(warped[t, :15], expected[:15], atol=1e-5)


def test_filter_banks_are_kaldis():
    samples = coloured(1)
    rows = []
    for start in range(0, len(samples) - 400, 160):
        frame = samples[start : start + 400].astype(float)
        frame -= frame.mean()
        frame -= 0.97 * np.r_[frame[0], frame[:-1]]
        power = np.abs(np.fft.rfft(frame * np.hanning(400) ** 0.85, 512)) ** 2
        rows.append(np.log(mel_energies(power, np.linspace(mel(20), mel(8000), 82))))
    np.testing.assert_allclose(filter_banks(samples), rows - np.mean(rows, axis=0), atol=2e-3)


def test_runs_and_regions():
    assert runs(np.array([3, 3, 1, 3])).tolist() == [[0, 2, 3], [2, 3, 1], [3, 4, 3]]
    assert regions(np.array([True, False, True, True])).tolist() == [[0, 1], [2, 4]]
    assert runs(np.zeros(0, int)).shape == (0, 3)


def test_periodicity_is_the_highest_autocorrelation_of_the_blocks_around():
    onsets = np.random.default_rng(0).normal(size=400).astype(np.float32)
    onsets[::25] += 4
    padded, expected = np.r_[np.zeros(111), onsets], []
    for block in range(80):
        steps = np.arange(max(block - 20, 0) * 5, min(block + 21, 80) * 5)
        sums = [onsets[steps] @ padded[111 + steps - lag] for lag in range(16, 112)]
        expected.append(min(max(*sums, 0) / (onsets[steps] @ onsets[steps] + 0.2), 1.5))
    np.testing.assert_allclose(_periodicity(onsets), expected, atol=1e-4)


def test_moves_and_levels_are_means_over_each_blocks_frames():
    rng = np.random.default_rng(0)
    features = rng.normal(0, 5, (60, 2, 16)).astype(np.float32)
    peaks = rng.uniform(8, 12, (6, 2)).astype(np.float32)
    now, before = (
        features[np.maximum(np.arange(60) - lag, 0)].reshape(6, 10, 2, 16) for lag in (0, 3)
    )
    energy, earlier = (np.maximum(x[..., ENERGY] - peaks[:, None], -14) for x in (now, before))
    rise, change = (energy - earlier)[..., TELEPHONE], np.abs(now - before)
    per_frame = [
        energy[..., TELEPHONE],
        energy[..., 0],
        np.maximum(rise, 0),
        np.maximum(-rise, 0),
        *(change[..., TELEPHONE, a:b].sum(axis=2) for a, b in ((0, 3), (3, 8), (8, 15))),
        change[..., 0, :3].sum(axis=2),
        np.abs(now[..., TELEPHONE, 4:15]).sum(axis=2),
    ]
    means = np.mean(per_frame, axis=2).T
    extremes = per_frame[0].max(axis=1), np.minimum(per_frame[0].min(axis=1), 0)
    moves, levels = _describe(features, peaks)
    np.testing.assert_allclose(moves, np.column_stack([means, *extremes]), atol=1e-4)
    np.testing.assert_allclose(
        levels, np.c_[means[:, :2], now[:, :, 0, :6].mean(axis=1)], atol=1e-4
    )


@pytest.mark.parametrize("hertz", [[1013], [440, 5000.7], range(150, 4000, 100)])
def test_steady_tones_are_removed_even_if_they_start_midway(hertz):
    time = np.arange(61 * 16000 + 7) / 16000
    rng = np.random.default_rng(0)
    programme = (rng.normal(size=len(time)) * (np.sin(5 * time) + 1) / 20).astype(np.float32)
    tones = sum(np.sin(2 * np.pi * f * time + f) for f in hertz) * (time > 31) / 20
    blocks = np.split((programme + tones).astype(np.float32), [320000, 640000, 960000])
    cleaned = list(without_tones(blocks))
    assert list(map(len, cleaned)) == list(map(len, blocks))
    assert np.std(np.concatenate(cleaned) - programme) < 0.35 * tones.std()


def test_audio_without_a_tone_is_unchanged():
    blocks = np.array_split(voices()[0][2], 2)
    assert all(a is b for a, b in zip(without_tones(blocks), blocks, strict=True))


def test_conversions_equal_those_of_numpy_for_every_float16_and_every_tie():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = np.sort(halves[np.isfinite(halves)])
    exact = halves.astype(np.float32)
    assert np.array_equal(as_float32(halves[::-1]), exact[::-1])
    ties = (exact[1:] + exact[:-1]) / 2
    for values in (exact, ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)):
        assert as_float16(values).tobytes() == values.astype(np.float16).tobytes()
