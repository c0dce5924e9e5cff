"""The whole diarizer, on ordinary and on awkward audio."""

import numpy as np
import pytest
import soxr
from scoring_helpers import diarization_errors
from speech_helpers import RATE, SAMPLE, samples_of, voices

import spkarchive
from spkarchive.core.diarization.pipeline import diarize
from spkarchive.core.features.frames import BANDS
from spkarchive.core.features.frontend import extract
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.turns import Turn
from spkarchive.formats.annotations import read_annotations
from spkarchive.storage.models import BUNDLED, load_model
from spkarchive.training import augmentation


def diarized(samples, **options):
    features = extract([samples.astype(np.float32)])
    return diarize(features, load_model(None), DiarizerOptions(**options))


def seconds_of(spans):
    return np.sum(spans[:, 1] - spans[:, 0]) / 100


def tune(seconds):
    """Chords over a beat."""
    time = np.arange(seconds * RATE) / RATE
    roots = 220 * 2 ** (np.random.default_rng(1).integers(0, 12, seconds * 2) / 12)
    pitch = np.repeat(roots, RATE // 2)
    chords = sum(
        np.sin(2 * np.pi * pitch * r * k * time) / k for r in (1, 1.25, 1.5) for k in (1, 2, 3)
    )
    bass = np.sin(2 * np.pi * 70 * time) * np.exp(-12 * (time % 0.5))
    return 0.05 * (chords * np.exp(-3 * (time % 0.5)) + 2 * bass)


def test_the_bundled_model_is_small():
    assert BUNDLED.stat().st_size < 10_000_000


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "svm"}, {"method": "fusion"}, {"scoring": "frames"}],
    ids=["default", "svm", "fusion", "frames"],
)
def test_every_method_finds_the_samples_speakers(options):
    reference = read_annotations(SAMPLE / "shows")["evening"]
    found = diarized(samples_of(SAMPLE / "shows" / "evening.opus"), **options)
    turns = [Turn(start / 100, end / 100, str(who)) for start, end, who in found.turns]
    assert diarization_errors(reference.turns, turns, reference.uem).der < 0.05
    assert sorted(BANDS[band] for band in found.band) == ["studio", "studio", "telephone"]
    assert list(dict.fromkeys(found.turns.speaker)) == [0, 1, 2]
    assert (found.turns.start[1:] >= found.turns.end[:-1]).all()


def test_gender_and_band_are_found():
    for _, gender, samples in voices():
        narrow = soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)
        for band, found in enumerate(map(diarized, (samples, narrow))):
            assert [GENDERS[g] for g in found.gender] == [gender]
            assert found.band.tolist() == [band]


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(0),
        lambda: voices()[0][2][RATE : RATE + RATE // 5],
        lambda: np.zeros(600 * RATE),
        lambda: np.random.default_rng(0).normal(0, 1e-4, 20 * RATE),
        lambda: np.random.default_rng(0).normal(0, 0.1, 20 * RATE),
        lambda: 0.3 * np.sin(2 * np.pi * 1000 * np.arange(20 * RATE) / RATE),
        lambda: tune(30),
    ],
    ids=["nothing", "0.2 s", "zeros", "room", "noise", "tone", "music"],
)
def test_what_is_not_speech_gives_no_turn(make):
    found = diarized(make(), speakers=2)
    assert len(found.turns) == 0
    assert found.matched.sums.shape == found.common.sums.shape == (0, 128, 31)


def test_music_and_long_zeros_between_speech_are_left_out():
    speech = voices()[0][2][: 12 * RATE]
    found = diarized(np.concatenate([speech, tune(20), speech, np.zeros(120 * RATE), speech]))
    np.testing.assert_allclose(
        found.turns.rows(), [[0, 1200, 0], [3200, 4400, 0], [16400, 17600, 0]], atol=100
    )
    np.testing.assert_allclose(found.music, [[1200, 3200]], atol=100)
    assert np.isfinite(found.common.sums).all()


def test_a_presenter_heard_only_over_a_bed_keeps_their_speech():
    for _, _, samples in voices():
        bed = np.resize(tune(30), len(samples) + 20 * RATE)
        bed *= augmentation.level(samples) / augmentation.level(bed) * 10 ** (-12 / 20)
        found = diarized(bed + np.pad(samples, 10 * RATE))
        assert len(found.gender) == 1
        assert (
            0.95 < seconds_of(found.turns.rows()) / seconds_of(diarized(samples).turns.rows()) < 1.1
        )


def test_one_speaker_for_over_an_hour_is_one_speaker():
    samples, rng = voices()[1][2], np.random.default_rng(0)
    takes = [extract([augmentation.microphone(samples, rng) if n else samples]) for n in range(3)]
    pieces = [
        takes[n // 125][start : start + 1000] for n, start in enumerate(rng.integers(0, 1000, 375))
    ]
    features = np.concatenate(pieces)
    found = diarize(features, load_model(None), DiarizerOptions())
    assert len(found.gender) == 1
    assert found.turns.end[-1] <= len(features)
    assert seconds_of(found.turns.rows()) > 0.95 * 3750


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        *(({"speakers": count}, count) for count in (1, 2, 3, 5, 12, 60)),
        ({"min_speakers": 4}, 4),
        ({"max_speakers": 2}, 2),
        ({"min_speakers": 2, "max_speakers": 6}, 3),
    ],
)
def test_speaker_counts_are_honoured(options, expected):
    found = diarized(samples_of(SAMPLE / "shows" / "morning.opus"), **options)
    assert len(set(found.turns.speaker)) == len(found.gender) == expected


def test_dev_shows_keep_their_der(shared, cluster, tmp_path):
    shows = shared / "radio" / "dev" / "shows"
    spkarchive.diarize(audio=[shows], output=tmp_path, cluster=cluster)
    assert spkarchive.score_der(reference=shows, hypothesis=tmp_path).der < 0.025


def test_real_conversations_keep_their_der(shared, cluster, tmp_path):
    clips = sorted((shared / "clips").glob("vox_*.flac"))
    spkarchive.diarize(audio=clips, output=tmp_path, cluster=cluster)
    scored = (
        spkarchive.score_der(
            reference=clip.with_suffix(".rttm"), hypothesis=tmp_path / f"{clip.stem}.rttm"
        )
        for clip in clips
    )
    assert np.mean([report.der for report in scored]) < 0.08


def test_songs_are_not_speakers(shared, cluster, tmp_path):
    songs = spkarchive.diarize(audio=[shared / "radio" / "songs"], output=tmp_path, cluster=cluster)
    shows = songs.shows.values()
    assert sum(s.speech_seconds for s in shows) < 0.1 * sum(s.seconds for s in shows)
