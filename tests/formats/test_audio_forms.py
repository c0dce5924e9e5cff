"""Whole files: every form gives the same samples, at the same times, and the same turns."""

import shutil
import struct
import subprocess
import sys
import tracemalloc
from datetime import date, datetime

import fsspec
import numpy as np
import pytest
import soxr
from audio_forms import (
    FORMS,
    RATE,
    bwf,
    chunk,
    claiming,
    encode,
    find,
    form,
    mp3,
    opus,
    read,
    remux,
    sndfile,
    speech,
)
from scoring_helpers import diarization_errors

from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader, origination_time


@pytest.fixture
def file(tmp_path):
    def write(content, name="audio"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_speech_whole_and_on_time(name, file):
    samples, losses = read(file(form(name), name))
    assert losses == []
    # An encoder's delay and padding stay in formats that cannot declare them.
    assert len(samples) / RATE == pytest.approx(12, abs=0.12)
    for at in (0.5, 3.5, 10.5):
        delay, likeness = find(samples, speech(), at)
        assert abs(delay) < 0.1
        assert likeness > 0.95


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg command")
@pytest.mark.parametrize(
    "name", ["rf64.wav", "mu-law.sph", "no-xing.mp3", "adts.aac", "vorbis.ogg", "video.ts"]
)
def test_samples_equal_the_ffmpeg_commands(name, file):
    path = file(form(name), name)
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", path, "-ar", "16000", "-f", "f32le", "-"]
    theirs = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<f4")
    ours = read(path)[0]
    assert abs(len(ours) - len(theirs)) < 0.02 * RATE
    assert np.abs(ours - np.resize(theirs, len(ours)))[:-RATE].std() < 0.03 * theirs.std()


def test_forms_give_the_same_turns(cli, cluster, tmp_path):
    from spkarchive.formats.annotations import read_annotations

    names = ["plain.wav", "8-khz.wav", "8-bit.wav", "joined.mp3", "wma.wma", "quiet.wav"]
    names += ["clipped.wav", "offset.wav", "inverted-midway.flac", "one-each-side.wav", "5.1.wav"]
    (tmp_path / "in").mkdir()
    for name in names:
        (tmp_path / "in" / name).write_bytes(FORMS[name](speech(0, 46)))
    result = cli("diarize", tmp_path / "in", "-o", tmp_path / "out", "--cluster", cluster)
    assert result.exit_code == 0
    found = read_annotations(tmp_path / "out")
    assert len(found) == len(names)
    assert len({turn.speaker for turn in found["plain"].turns}) == 2
    for show, annotation in found.items():
        assert diarization_errors(found["plain"].turns, annotation.turns).der < 0.01, show


def test_16_khz_wav_is_read_exactly_and_without_av_or_soxr(file):
    values = np.random.default_rng(0).integers(-32768, 32768, 50_001, dtype=np.int16)
    header = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, RATE, 2 * RATE, 2, 16))
    path = file(chunk(b"RIFF", b"WAVE" + header + chunk(b"data", values.tobytes())))
    assert np.array_equal(read(path)[0], values / 32768)
    code = (
        "import sys; from spkarchive.formats.audio import AudioReader;"
        "list(AudioReader(sys.argv[1]).blocks()); print({'av', 'soxr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


def test_a_wav_whose_size_has_wrapped_past_4_gb(file):
    wav = sndfile(speech())
    path = file(wav[:44])
    with path.open("r+b") as sparse:
        sparse.seek(44 + len(wav[44:]))
        sparse.write(b"LIST\0\1\0\0")  # samples that look like a chunk, where the header ends
        sparse.write(wav[44:])
        sparse.seek(44 + 2**32)
        sparse.write(wav[44:] + chunk(b"LIST", bytes(RATE)))
    start = 2**31 / RATE
    (last,) = AudioReader(str(path)).excerpts([(start, start + 60)])
    np.testing.assert_allclose(last, speech(), atol=1e-4)


def test_a_stale_header_that_ends_where_samples_look_like_a_chunk(file):
    wav = claiming(sndfile(speech()), 32000)
    samples, _ = read(file(wav[:32044] + b"LIST\2\0\0\0" + wav[32052:]))
    assert len(samples) == len(speech())


def test_sound_that_starts_after_the_picture_keeps_the_players_times(file):
    samples, losses = read(file(encode(speech(), "matroska", "mp2", video=3)))
    assert find(samples, speech(), 1)[0] == pytest.approx(3, abs=0.05)
    assert not losses


def test_a_channel_can_be_chosen(file):
    left, right = speech(10, 12), speech(20, 22)
    path = file(sndfile(np.c_[left, right]))
    for choice, expected in ((1, left), (2, right), (None, (left + right) / 2)):
        np.testing.assert_allclose(read(path, channel=choice)[0], expected, atol=1e-4)
    with pytest.raises(UserError, match="no channel 3, only 2"):
        read(path, channel=3)


def test_mono_tracks_are_mixed_unless_one_is_chosen(file):
    first, second = speech(10, 13), speech(20, 23)
    path = file(encode(first, "matroska", "flac", video=0, tracks=[second]))
    for choice, expected in ((None, first + second), (1, first), (2, second)):
        samples, losses = read(path, track=choice)
        assert find(samples, expected, 1)[1] > 0.99 and not losses
    assert find(read(path, channel=2)[0], second, 1)[1] > 0.99
    for target, count in ((path, 2), (file(form("plain.wav"), "wav"), 1)):
        with pytest.raises(UserError, match=f"no audio track 3, only {count}"):
            read(target, track=3)


@pytest.mark.parametrize("name", ["plain.wav", "float.wav", "joined.mp3", "chained.ogg"])
def test_excerpts_are_the_same_samples_as_blocks(name, file):
    path = file(form(name))
    whole = read(path)[0]
    spans = [(7.25, 9.5), (0, 0.5), (3.9, 8.1), (11, 30), (40, 41), (2, 2)]
    for (start, end), excerpt in zip(spans, AudioReader(str(path)).excerpts(spans), strict=True):
        expected = whole[round(start * RATE) : round(end * RATE)]
        np.testing.assert_allclose(excerpt, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["bwf.wav", "joined.mp3", "chained.opus"])
def test_a_url_reads_like_a_path(name, file):
    url = f"memory://audio-forms/12:30 {name}"
    fsspec.filesystem("memory").pipe(url, form(name))
    assert np.array_equal(read(url)[0], read(file(form(name), f"12:30 {name}"))[0])


def test_origination_time(file):
    x = speech(10, 11)
    assert origination_time(str(file(bwf(x)))) == datetime(2024, 3, 9, 6, 30, 15)
    assert origination_time(str(file(bwf(x, b"1999_12.3123 59-58")))).year == 1999
    for stamp, expected in {
        b"2024-03-0918:45": datetime(2024, 3, 9, 18, 45),
        b"2024-03-098:05:01": datetime(2024, 3, 9, 8, 5, 1),
        b"2024-03-09": date(2024, 3, 9),
        b"2024-03-0999:99:99": date(2024, 3, 9),
        b"1970-01-0100:12:00": None,
        b"1858-11-1700:00:00": None,  # the default of AES31
    }.items():
        assert origination_time(str(file(bwf(x, stamp)))) == expected
    for undated in (bwf(x, b""), bwf(x, b"0000-00-0000:00:00"), sndfile(x), opus(x), b""):
        assert origination_time(str(file(undated))) is None


@pytest.mark.parametrize("name", ["wav", "mp3"])
def test_memory_does_not_follow_the_size_of_the_file(name, file):
    def peak(repeats):
        content = (
            sndfile(np.tile(speech(), repeats))
            if name == "wav"
            else repeats * mp3(speech(), rate=RATE)
        )
        blocks = AudioReader(str(file(content))).blocks()
        tracemalloc.start()
        count = sum(map(len, blocks))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count >= repeats * len(speech())
        return most

    assert peak(40) < 1.5 * peak(4)


def _sine(hertz, seconds):
    return 0.126 * np.sin(2 * np.pi * hertz * seconds)


@pytest.mark.parametrize(
    "signal",
    [
        lambda t: _sine(1000, t),
        lambda t: _sine(1000, t) * (t % 3 > 0.25),  # EBU line-up
        lambda t: _sine(1000, t) * (t % 1.3 < 0.5),
        lambda t: np.sign(_sine(50, t + 1e-5)) / 20,
        lambda t: np.random.default_rng(0).normal(0, 0.02, len(t)),
    ],
    ids=["tone", "interrupted tone", "beeps", "buzz", "hiss"],
)
def test_a_channel_without_programme_is_left_out_also_in_pauses(signal, file):
    x = np.r_[speech(10, 18), np.zeros(9 * RATE, np.float32), speech(18, 22)]
    other = signal(np.arange(len(x)) / RATE).astype(np.float32)
    for sides in (np.c_[x, other], np.c_[other, x]):
        np.testing.assert_allclose(read(file(sndfile(sides)))[0], x / 2, atol=1e-4)


def test_one_word_on_a_hissing_channel_stays_in_the_mix(file):
    x = speech()
    other = np.random.default_rng(0).normal(0, 0.005, len(x)).astype(np.float32)
    word = slice(5 * RATE, 5 * RATE + RATE // 2)
    other[word] += speech(30, 31)[: RATE // 2]
    mixed = read(file(sndfile(np.c_[x, other])))[0]
    np.testing.assert_allclose(mixed[word], (x + other)[word] / 2, atol=1e-4)


def test_a_track_in_another_language_stays_apart(file):
    first, second = speech(10, 13), speech(20, 23)
    content = encode(first, "mov", "pcm_s16le", tracks=[second], languages=["eng", "ita"])
    samples, losses = read(file(content))
    assert find(samples, first, 1)[1] > 0.99 and not losses


@pytest.mark.parametrize(("channels", "languages"), [(2, ()), (1, ("fra", "und"))])
def test_a_track_that_may_be_a_microphone_and_is_not_read_is_named(channels, languages, file):
    first, second = (np.c_[(x,) * channels] for x in (speech(10, 13), speech(20, 23)))
    path = file(encode(first, "matroska", "flac", tracks=[second], languages=languages))
    assert read(path)[1] == ["audio track 2 was not read: choose one with --audio-track"]
    assert read(path, track=1)[1] == []


@pytest.mark.parametrize("container", ["matroska", "mp4", "mpegts"])
@pytest.mark.parametrize("pace", [0.99, 1.01])
def test_times_follow_a_clock_that_drifts_from_the_samples(container, pace, file):
    whole = encode(speech(0, 40), "nut", "mp2", kbits=128)
    samples, losses = read(file(remux(whole, container, pace=pace)))
    assert losses == []
    assert len(samples) / RATE == pytest.approx(40 * pace, abs=0.1)
    assert find(samples, speech(0, 40), 34.5)[0] == pytest.approx(34.5 * (pace - 1), abs=0.1)


def seekable(name):
    """30 s in one of the forms, or in two files joined end to end, or with a damaged part."""
    kind, _, name = name.rpartition(" ")
    if kind == "joined":
        return FORMS[name](speech(0, 15)) + FORMS[name](speech(15, 30))
    content = FORMS[name](speech(0, 30))
    at = len(content) // 3
    return content[:at] + bytes(9000) + content[at + 9000 :] if kind else content


@pytest.mark.parametrize(
    "name",
    [
        *("bwf.wav", "sections.wav", "bare.mp2", "mp2.wav", "variable.mp3", "segments.aac"),
        *("16-bit.flac", "chained.ogg", "late.mp4", "late.mka", "video.ts", "microphones.mov"),
        *("joined video.ts", "joined 16-bit.flac", "damaged bare.mp2", "damaged 16-bit.flac"),
    ],
)
def test_a_stretch_has_the_times_of_the_whole_reading(name, file):
    path = file(seekable(name))
    whole, losses = read(path)
    known = len(whole) / RATE, "; ".join(losses)
    for start in (0, 25.5):
        samples, rate = AudioReader(str(path)).stretch(start, start + 3, *known)
        assert samples.shape[1] == 3 * rate
        mono = soxr.resample(samples.mean(axis=0), rate, RATE)
        delay, likeness = find(whole, mono, 1)
        assert delay == pytest.approx(start, abs=0.002) and likeness > 0.99


def test_stretches_keep_the_rate_and_channels_and_join_exactly(file):
    x = speech(0, 30)
    reader = AudioReader(str(file(mp3(np.c_[x, x[::-1]], rate=44100, kbits=96))))
    parts = [reader.stretch(start, start + 5, seconds=30) for start in (15, 20)]
    both = reader.stretch(15, 25)
    assert (both.rate, both.samples.shape) == (44100, (2, 441_000))
    np.testing.assert_allclose(np.hstack([p.samples for p in parts]), both.samples, atol=1e-5)
