"""Files that are cut, damaged or not audio: never read in part without saying so."""

import json
import os
import re
import socket
import struct
from functools import partial

import numpy as np
import pytest
from audio_forms import (
    RATE,
    adts,
    claiming,
    encode,
    find,
    form,
    hls_segment,
    icy,
    mp3,
    read,
    remux,
    sndfile,
    speech,
)

from spkarchive.compute.isolation import isolated
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader, compressed, source

TIMESTAMPED = ["16-bit.flac", "vorbis.ogg", "opus.opus", "wma.wma", "video.mkv", "video.ts"]
BARE = ["bare.mp2", "mp2.wav", "constant.mp3", "variable.mp3", "no-xing.mp3", "adts.aac", "5.1.ac3"]
PLAIN = ["plain.wav", "rf64.wav", "wave64.w64", "big-endian.aiff", "sphere.sph", "sun.au"]
COMPRESSED = [*TIMESTAMPED, *BARE, "aac.m4a"]


@pytest.fixture
def reading(tmp_path):
    def run(content):
        (tmp_path / "show.mp3").write_bytes(content)
        return read(tmp_path / "show.mp3")

    return run


def spoilt(content, how, start=0.4, end=0.5):
    a, b = round(start * len(content)) + 7, round(end * len(content))
    filling = {"zeros": bytes(b - a), "noise": np.random.default_rng(2).bytes(b - a), "gone": b""}
    return content[:a] + filling[how] + content[b:]


def told(loss):
    """The time that a loss names, within the first minute."""
    return float(re.search(r"0:00:([\d.]+)", loss)[1])


@pytest.mark.parametrize("name", [*PLAIN, *COMPRESSED, "adpcm.wav", "chained.opus", "joined.mp3"])
def test_a_file_cut_short_keeps_its_start_and_says_where_it_ends(name, reading):
    samples, losses = reading(form(name)[: len(form(name)) * 6 // 10 + 77])
    assert 6 < len(samples) / RATE < 7.5
    assert find(samples, speech(), 3.5)[1] > 0.95
    assert losses[-1].startswith("cut short")
    assert told(losses[-1]) == pytest.approx(len(samples) / RATE, abs=0.1)


@pytest.mark.parametrize("name", [*PLAIN, "16-bit.flac", "constant.mp3", "wma.wma", "video.mkv"])
def test_a_header_tells_how_much_is_missing(name, reading):
    samples, losses = reading(form(name)[: len(form(name)) // 2])
    missing = float(re.search(r"([\d.]+) s missing", losses[-1])[1])
    assert len(samples) / RATE + missing == pytest.approx(12, abs=0.2)


@pytest.mark.parametrize(
    ("name", "how"),
    [(name, how) for name in [*COMPRESSED, "video.mp4"] for how in ("zeros", "noise")]
    + [(name, "gone") for name in TIMESTAMPED],
)
def test_damage_in_the_middle_is_told_and_later_times_stay_right(name, how, reading):
    samples, losses = reading(spoilt(form(name), how))
    delay, likeness = find(samples, speech(), 10.5)
    assert abs(delay) < 0.1
    assert likeness > 0.95
    assert "s lost at" in losses[0]
    assert 3.5 < told(losses[0]) < 5.1


@pytest.mark.parametrize("name", ["16-bit.flac", "opus.opus", "video.mkv", "video.ts", "bare.mp2"])
def test_damage_at_the_start_moves_no_later_time(name, reading):
    samples, losses = reading(spoilt(form(name), "zeros", 0.02, 0.12))
    assert abs(find(samples, speech(), 10.5)[0]) < 0.1
    assert told(losses[0]) < 0.5


@pytest.mark.parametrize("name", [*BARE, "chained.opus"])
def test_a_missing_piece_is_told_even_where_its_length_is_unknown(name, reading):
    assert reading(spoilt(form(name), "gone", 0.4, 0.55))[1]


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_download_that_stopped_in_a_file_of_full_size(name, reading):
    samples, losses = reading(spoilt(form(name), "zeros", 0.5, 1))
    assert len(samples) > 4 * RATE
    assert losses


@pytest.mark.parametrize("name", [*BARE, *TIMESTAMPED, "aac.m4a"])
def test_wherever_damage_falls_time_is_not_lost_unsaid(name, reading):
    whole, rng = form(name), np.random.default_rng(0)
    for at in (500, len(whole) - 6500, *rng.integers(len(whole) - 6000, size=3)):
        try:
            samples, losses = reading(whole[:at] + rng.bytes(6000) + whole[at + 6000 :])
        except UserError:
            assert at < 5000  # the header
        else:
            assert losses or len(samples) / RATE == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize("name", ["opus.opus", "vorbis.ogg"])
@pytest.mark.parametrize("joined", ["5", "500", "900000"])
def test_a_live_stream_joined_late_starts_at_zero_damaged_or_not(name, joined, reading):
    capture = remux(form(name), "ogg", output_ts_offset=joined)
    assert reading(capture)[1] == []
    for content in (capture, spoilt(capture, "zeros")):
        assert abs(find(reading(content)[0], speech(), 10.5)[0]) < 0.1


@pytest.mark.parametrize("coded", [adts, partial(mp3, id3v2_version="0", write_xing="0")])
def test_a_segment_missing_from_packed_audio_moves_no_later_time(coded, reading):
    # Each is encoded alone, so that their delays would add up if the clock were not followed.
    segments = [hls_segment(coded(speech(at, at + 3)), 7000 + at) for at in range(0, 30, 3)]
    assert reading(b"".join(segments))[1] == []
    samples, losses = reading(b"".join(segments[:2] + segments[3:]))
    assert abs(find(samples, speech(0, 30), 28.5)[0]) < 0.15
    assert re.fullmatch(r"(2\.9|3\.0) s lost at 0:00:06\.\d", "; ".join(losses))


def test_a_dump_with_regular_interruptions_is_read_and_its_losses_are_summed(reading):
    stream = mp3(speech(), rate=44100, kbits=96, id3v2_version="0", write_xing="0")
    samples, losses = reading(icy(stream, 8000).replace(b"StreamTitle", b"?" * 11))
    assert len(samples) / RATE == pytest.approx(12, abs=0.1)
    assert len(losses) == 1 and float(losses[0].split()[0]) < 2


def test_a_broadcast_whose_track_changes_its_number(reading):
    other = encode(speech(), "mpegts", "mp2", kbits=128, mpegts_start_pid="512")
    samples, losses = reading(form("video.ts") + other)
    assert losses or len(samples) > 23 * RATE


@pytest.mark.parametrize("name", ["16-bit.flac", "video.mkv", "video.ts", "adts.aac"])
def test_joined_streams_are_read_to_the_end(name, reading):
    samples, losses = reading(2 * form(name))
    assert (len(samples) / RATE, losses) == (pytest.approx(24, abs=0.2), [])


@pytest.mark.parametrize(
    "name",
    [
        "plain.wav",
        "big-endian.aiff",
        "video.mp4",
        "wma.wma",
        "core.caf",
        "media-center.wtv",
        "flash.flv",
        "wavpack.wv",
    ],
)
def test_joined_files_that_would_be_read_by_half_are_refused(name, reading):
    with pytest.raises(UserError, match="joined end to end"):
        reading(2 * form(name))


def test_a_flac_dump_that_starts_inside_a_frame_is_read(reading):
    samples, _ = reading(sndfile(np.c_[speech(), -speech() / 2], "FLAC", rate=48000)[10_000:])
    assert len(samples) / RATE == pytest.approx(11.8, abs=0.2)
    assert find(samples, speech(), 6)[1] > 0.99


@pytest.mark.parametrize("cut", range(9000, 60_000, 7000))
def test_flac_without_its_header_keeps_its_pace(reading, cut):
    whole = sndfile(speech(), "FLAC")
    samples, losses = reading(whole[cut:])
    assert not losses and np.array_equal(samples, reading(whole)[0][-len(samples) :])


def test_flac_whose_start_is_overwritten_keeps_its_times(reading):
    samples, losses = reading(bytes(30_000) + sndfile(speech(), "FLAC")[30_000:])
    assert losses and abs(find(samples, speech(), 10.5)[0]) < 0.01


def test_aac_in_wav_without_frame_headers_is_refused_by_name(reading):
    with pytest.raises(UserError, match="AAC in WAV without frame headers"):
        reading(encode(speech(), "wav", "aac"))


def test_samples_that_are_no_numbers_become_zeros(reading):
    wav = bytearray(sndfile(speech(), subtype="FLOAT"))
    at = len(wav) - 4 * 3 * RATE
    wav[at : at + 12] = struct.pack("<3f", np.nan, np.inf, -1e30)
    samples, losses = reading(wav)
    assert np.abs(samples).max() < 1
    assert losses == ["damaged at 0:00:09.0"]


def test_the_account_of_much_damage_stays_short(reading):
    content = 30 * spoilt(mp3(speech(10, 13), id3v2_version="0", write_xing="0"), "zeros")
    losses = reading(content)[1]
    assert len(losses) == 20
    assert "11 more places" in losses


@pytest.mark.parametrize("name", ["plain.wav", "constant.mp3"])
def test_a_read_error_midway_is_a_failure_and_not_the_end(name, tmp_path, monkeypatch):
    def failing(file, position, size):
        if position > len(form(name)) // 3:
            raise OSError("the disk went away")
        file.seek(position)
        return file.read(size)

    (tmp_path / name).write_bytes(form(name))
    monkeypatch.setattr(source, "read_at", failing)
    failure = isolated(name, lambda: read(tmp_path / name))
    assert "the disk went away" in failure.cause and failure.passing
    (tmp_path / name).write_bytes(b"")
    assert not isolated(name, lambda: read(tmp_path / name)).passing


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "the file is empty"),
        (lambda: b"<!DOCTYPE html>\n<html><title>404</title></html>", "a web page"),
        (lambda: b"Just some notes.\n" * 100, "not audio"),
        (lambda: bytes(100_000), "not audio"),
        (lambda: np.random.default_rng(0).bytes(100_000), "not audio"),
        (
            lambda: form("mu-law.sph").replace(b"-s4 ulaw", b"-s27 ulaw,embedded-shorten-v2.00"),
            "ulaw,embedded-shorten",
        ),
        (lambda: encode(None, "mp4", None, video=0), "no audio track"),
        (lambda: form("video.mp4")[:50_000], "without its index"),
        (lambda: form("plain.wav")[:30], "header is damaged"),
        (lambda: claiming(form("plain.wav")[:44], 0), "no audio samples"),
        (lambda: sndfile(speech(10, 11), rate=2000), "2000 Hz"),
        (lambda: sndfile(speech(10, 11)[:100], rate=1_000_000), "1000000 Hz"),
        (lambda: sndfile(np.zeros((100, 65), np.float32)), "65 channels"),
        (lambda: re.sub(rb"(?s)(Info.{4}).", b"\\1\x7f", form("constant.mp3"), count=1), "200 h"),
    ],
)
def test_what_cannot_be_read_fails_with_its_name_and_cause(make, cause, reading, capfd):
    with pytest.raises(UserError, match=rf"show\.mp3: .*{cause}"):
        reading(make())
    assert capfd.readouterr().err == ""


def test_a_recording_past_the_limit_is_refused_before_its_first_block(tmp_path):
    path = tmp_path / "month.wav"
    path.write_bytes(claiming(form("8-khz.wav"), 0))
    os.truncate(path, 201 * 3600 * 8000)
    with pytest.raises(UserError, match="limit of 200 hours"):
        next(AudioReader(str(path)).blocks())


@pytest.mark.parametrize("name", ["bare.mp2", "no-xing.mp3", "adts.aac"])
def test_a_stream_that_declares_no_length_is_judged_by_its_bit_rate(name, tmp_path, monkeypatch):
    for module in (source, compressed):
        monkeypatch.setattr(module, "MAX_HOURS", 0.1)
    path = tmp_path / name
    path.write_bytes(form(name) * 29)  # of 12 s each
    assert len(next(AudioReader(str(path)).blocks()))
    path.write_bytes(form(name) * 60)
    with pytest.raises(UserError, match="longer than the limit"):
        next(AudioReader(str(path)).blocks())


@pytest.mark.parametrize("name", ["plain.wav", "16-bit.flac"])
def test_excerpts_tell_of_the_losses_that_they_meet(name, tmp_path):
    (tmp_path / name).write_bytes(form(name)[: len(form(name)) // 2])
    reader = AudioReader(str(tmp_path / name))
    [samples] = reader.excerpts([(4, 12)])
    assert told(reader.losses[-1]) == pytest.approx(4 + len(samples) / RATE, abs=0.1)


def test_pipes_folders_and_missing_files_fail_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for name, cause in (("pipe.wav", "not a regular"), ("gone", "no such"), ("", "directory")):
        with pytest.raises(UserError, match=cause):
            read(tmp_path / name)


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
        "[playlist]\nFile1={}\n",
    ],
)
def test_nothing_that_a_playlist_names_is_opened(playlist, reading, tmp_path, monkeypatch):
    (tmp_path / "real.ts").write_bytes(form("video.ts"))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("real.ts", f"http://127.0.0.1:{server.getsockname()[1]}/real.ts"):
            with pytest.raises(UserError, match="a playlist"):
                reading(playlist.format(target).encode())
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLAIN + COMPRESSED)
def test_random_damage_gives_finite_samples_or_a_users_error(name, reading):
    rng = np.random.default_rng(0)
    for reach in (60, 60, 600, 600, 20_000, 20_000):
        content = np.frombuffer(form(name)[:20_000], np.uint8).copy()
        content[rng.integers(0, reach, 3)] = rng.integers(0, 256, 3)
        try:
            samples, _ = reading(content.tobytes())
        except UserError as error:
            assert "show.mp3: " in str(error)
        else:
            assert np.isfinite(samples).all()


def test_status_shows_partial_and_failed_files_and_the_rest_go_on(cli, cluster, tmp_path):
    files = {
        "whole.wav": form("plain.wav"),
        "cut.mp3": form("constant.mp3")[:50_000],
        "no.mp3": b"",
    }
    (tmp_path / "in").mkdir()
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    archive = ("--archive", tmp_path / "archive")
    assert cli("index", tmp_path / "in", *archive, "--cluster", cluster).exit_code == 3
    status = json.loads(cli("status", *archive, "--json").stdout)
    assert status["shows"] == 2
    assert [(p["show"], p["cause"][:9]) for p in status["partial"]] == [("cut", "cut short")]
    assert [problem["cause"] for problem in status["failed"]] == ["the file is empty"]
