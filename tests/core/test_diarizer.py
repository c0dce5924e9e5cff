"""The whole diarizer, on ordinary and on awkward audio."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal
from scipy.ndimage import uniform_filter1d
from scoring_helpers import diarization_errors
from speech_helpers import RATE, SAMPLE, samples_of, voices

from spkarchive.core.diarization.pipeline import diarize
from spkarchive.core.features.frames import BANDS
from spkarchive.core.features.frontend import extract
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.models.onnx import OnnxNetwork
from spkarchive.core.models.segmentation import SegmentationNetwork
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.turns import Turn, labelled_turns
from spkarchive.formats.annotations import read_annotations
from spkarchive.indexing.diarizing import diarize_audio
from spkarchive.storage.models import BUNDLED, load_model, with_networks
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


def interview(turn_seconds=8.0):
    """Two women of the sample by turns, as (samples, speaker) pieces."""
    size = round(turn_seconds * RATE)
    women = [samples for _, gender, samples in voices() if gender == "female"]
    starts = range(0, min(map(len, women)) - size, size)
    pieces = [(w[start : start + size], who) for start in starts for who, w in enumerate(women)]
    return [(0.05 * samples / samples.std(), who) for samples, who in pieces]


def hum(hertz, count):
    return np.sin(2 * np.pi * hertz * np.arange(count) / RATE)


def under(samples, noise, db):
    return samples + noise * samples.std() / noise.std() * 10 ** (-db / 20)


BAD_SOUND = {
    "whistle": lambda x: under(x, hum(1013, len(x)), 20),
    "buzz": lambda x: under(x, np.sign(hum(50.02, len(x)) + 0.7), 20),
    "clipped": lambda x: np.clip(x * 0.7 / x.std(), -1, 1),
    "quiet": lambda x: x / 100,
    "later start": lambda x: x[777:],
}


def der_of(pieces, samples, folder):
    """The DER and the number of speakers, through the decoder."""
    soundfile.write(folder / "show.wav", samples, RATE, "FLOAT")
    _, found = diarize_audio(str(folder / "show.wav"), load_model(None), DiarizerOptions())
    edges = np.cumsum([0, *(len(piece) for piece, _ in pieces)]) / RATE
    reference = [Turn(*edges[n : n + 2], str(who)) for n, (_, who) in enumerate(pieces)]
    turns = labelled_turns(found.turns, edges[-1])
    return diarization_errors(reference, turns).der, len(found.gender)


@pytest.mark.parametrize("kind", BAD_SOUND)
def test_bad_sound_leaves_two_people_two(kind, tmp_path):
    pieces = interview()
    samples = BAD_SOUND[kind](np.concatenate([piece for piece, _ in pieces]))
    assert der_of(pieces, samples, tmp_path) == (pytest.approx(0, abs=0.05), 2)


@pytest.mark.parametrize("pieces", [lambda: interview(2.2), lambda: interview() * 4])
def test_quick_turns_and_repeats_leave_two_people_two(pieces, tmp_path):
    samples = np.concatenate([piece for piece, _ in pieces()])
    assert der_of(pieces(), samples, tmp_path) == (pytest.approx(0, abs=0.05), 2)


def test_repeated_audio_is_no_more_evidence():
    once = np.concatenate([piece for piece, _ in interview()])
    frames = [diarized(np.tile(once, times)).common.counts.sum() for times in (1, 4)]
    assert frames[1] == pytest.approx(frames[0], rel=0.1)


def test_rustling_between_two_turns_is_no_speech():
    rng, speech = np.random.default_rng(0), voices()[0][2][: 12 * RATE]
    envelope = uniform_filter1d(np.abs(voices()[1][2][: 15 * RATE]), 400)
    rustling = signal.lfilter([1], [1, -0.95], rng.normal(size=len(envelope))) * envelope
    rustling *= speech.std() / rustling.std() / 8
    found = diarized(np.concatenate([speech, rustling, speech]))
    np.testing.assert_allclose(found.turns.spans, [[0, 1200], [2700, 3900]], atol=100)


def test_two_at_once_get_two_turns_with_fine_edges(segmentation_network, tmp_path):
    (_, _, first), (_, _, second) = voices()[:2]
    first, second = (0.05 * x[: 14 * RATE] / x.std() for x in (first, second))
    mixed = np.pad(first, (0, 11 * RATE)) + np.pad(second, (11 * RATE, 0))
    soundfile.write(tmp_path / "show.wav", mixed, RATE)
    model = with_networks(load_model(None), segmentation=str(segmentation_network))
    decoded, found = diarize_audio(str(tmp_path / "show.wav"), model, DiarizerOptions())
    assert found.turns.of(0).end.max() == pytest.approx(1400, abs=100)
    assert found.turns.of(1).start.min() == pytest.approx(1100, abs=100)
    assert len(found.gender) == 2
    assert (found.turns.spans % 10).any()
    assert found.common.counts.sum() < 2500 - 150, "overlap trains no voiceprint"
    stored = decoded._replace(windows=found.windows)
    _, again = diarize_audio("gone.wav", model, DiarizerOptions(), stored=stored)
    assert list(again.turns) == list(found.turns)


def test_int8_lstms_give_the_probabilities_of_the_file(segmentation_network):
    file = np.fromfile(segmentation_network, np.uint8)
    windows = samples_of(SAMPLE / "shows" / "interview.opus")[: 40 * RATE].reshape(4, 1, -1)
    exact, rounded = (
        np.exp(kind(file).run(windows)) for kind in (OnnxNetwork, SegmentationNetwork)
    )
    assert 0 < np.abs(exact - rounded).mean() < 0.01


def der_on(shared, pattern, model, collar=0.25):
    errors = DiarizationErrors()
    for show in sorted(shared.glob(pattern)):
        if show.suffix not in (".rttm", ".uem"):
            decoded, found = diarize_audio(str(show), model, DiarizerOptions())
            reference = read_annotations(show.with_suffix(".rttm"))[show.stem]
            turns = labelled_turns(found.turns, decoded.seconds)
            errors += cross_show_errors([(reference, turns)], collar)[0]
    assert errors.reference > 60
    return errors.der


@pytest.mark.parametrize(
    ("pattern", "collar", "most"),
    [
        ("radio/dev/shows/dev_show[78].*", 0.25, 0.025),
        ("talk/dev/panels/*", 0.25, 0.1),
        ("talk/dev/studio/dev_studio[78].*", 0, 0.06),
        ("clips/vox_*", 0.25, 0.06),
        ("clips/ami_*", 0.25, 0.42),
        pytest.param("radio/dev/shows/*", 0.25, 0.025, marks=pytest.mark.slow),
    ],
)
def test_dev_keeps_its_der_without_networks(pattern, collar, most, shared):
    assert der_on(shared, pattern, load_model(None), collar) < most


@pytest.mark.parametrize(
    ("pattern", "collar", "most"),
    [
        ("talk/dev/panels/dev_panels[25].*", 0.25, 0.025),
        ("talk/dev/studio/dev_studio3.*", 0, 0.045),
        pytest.param("clips/[vg]*", 0.25, 0.055, marks=pytest.mark.slow),
        pytest.param("clips/ami_*", 0.25, 0.215, marks=pytest.mark.slow),
        pytest.param("radio/dev/shows/dev_show[78].*", 0.25, 0.008, marks=pytest.mark.slow),
    ],
)
def test_dev_keeps_its_der_with_both_networks(pattern, collar, most, shared, segmentation_network):
    embedding = str(shared / "models" / "campplus.onnx")
    model = with_networks(load_model(None), str(segmentation_network), embedding)
    assert der_on(shared, pattern, model, collar) < most


def test_a_panel_keeps_its_people_beside_another_programme(shared):
    panel = shared / "talk" / "dev" / "panels" / "dev_panels4.opus"
    magazine = samples_of(shared / "radio" / "dev" / "shows" / "dev_show8.opus")
    samples = samples_of(panel)
    turns = diarized(np.concatenate([samples, magazine])).turns
    reference = read_annotations(panel.with_suffix(".rttm"))[panel.stem]
    found = labelled_turns(turns, (len(samples) + len(magazine)) / RATE)
    found = [turn for turn in found if turn.start < len(samples) / RATE]
    assert diarization_errors(reference.turns, found, reference.uem).der < 0.1


def test_rain_from_midway_leaves_two_people_two(shared):
    show = shared / "radio" / "dev" / "interviews" / "dev_interview2.opus"
    samples = samples_of(show)
    rain = np.resize(samples_of(shared / "radio" / "train" / "noise" / "rain.opus"), len(samples))
    rain[: len(rain) // 2] = 0
    turns = labelled_turns(diarized(under(samples, rain, 13)).turns, len(samples) / RATE)
    reference = read_annotations(show.with_suffix(".rttm"))[show.stem]
    assert diarization_errors(reference.turns, turns).der < 0.05


def test_songs_are_not_speakers(shared):
    songs = [samples_of(song) for song in (shared / "radio" / "songs").glob("*.opus")]
    sung = sum(seconds_of(diarized(song).turns.spans) for song in songs)
    assert sung < 0.1 * sum(map(len, songs)) / RATE
