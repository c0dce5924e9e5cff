"""The same speech in every form that archives hold. Each maker turns 16 kHz samples into bytes."""

import io
import struct
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

import spkarchive
from spkarchive.formats.audio import AudioReader

RATE = 16000
SHOWS = Path(spkarchive.__file__).parent / "data" / "sample" / "shows"


@cache
def speech(start=10, end=22):
    """Part of a sample show, decoded by soundfile. Two people speak in the default part."""
    samples, rate = soundfile.read(SHOWS / "morning.opus", dtype="float32", stop=end * RATE)
    assert rate == RATE
    return samples[start * RATE :]


def read(path, **choice):
    reader = AudioReader(str(path), **choice)
    samples = np.concatenate(list(reader.blocks()))
    assert samples.dtype == np.float32
    assert reader.seconds == len(samples) / RATE
    return samples, reader.losses


def find(samples, original, at):
    """The delay in `samples` of the second of `original` that starts `at`, and its likeness."""
    # Smoothed, since a codec may cut the treble, or delay by half a sample.
    samples, original = (np.convolve(x, np.hanning(9)) for x in (samples, original))
    piece = original[round(at * RATE) :][:RATE]
    size = 1 << len(samples).bit_length()
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(piece, size).conj())
    best = np.abs(match[: len(samples) - RATE]).argmax()
    return best / RATE - at, abs(np.corrcoef(samples[best : best + RATE], piece)[0, 1])


def sndfile(x, container="WAV", subtype="PCM_16", rate=RATE, endian=None):
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(x, RATE, rate), rate, subtype, endian, container)
    return file.getvalue()


def encode(
    x, container, codec, rate=32000, kbits=64, video=None, tracks=(), languages=(), **options
):
    """By FFmpeg's libraries. `x` is (samples,) or (samples, channels); so is each further track.

    `video` is the seconds of picture before the sound. `kbits=None` is variable-rate MP3.
    """
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options) as output:
        if video is not None:
            picture = output.add_stream("mpeg4", 1, width=16, height=16)
        streams = []
        for sound in () if x is None else (x, *tracks):
            planes = soxr.resample(sound, RATE, rate).reshape(-1, sound[0].size).T.copy()
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(planes)]
            stream = output.add_stream(codec, rate, layout=layout)
            if languages:
                stream.metadata["language"] = languages[len(streams)]
            coder = stream.codec_context
            coder.options = {"compression_level": "9" if codec == "libmp3lame" else "0"}
            if codec == "aac":
                coder.options = {"aac_coder": "fast"}
            if kbits:
                coder.bit_rate = kbits * 1000
            else:
                coder.options |= {"flags": "+qscale", "global_quality": "472"}
            frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
            frame.sample_rate, frame.pts = rate, round((video or 0) * rate)
            streams.append((stream, frame))
        packets = [p for stream, frame in streams for p in stream.encode(frame) + stream.encode()]
        if video is not None:
            for second in range(int(video) + (3 if x is None else len(x) // RATE + 2)):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                frame.pts = second
                packets += picture.encode(frame)
            packets += picture.encode()
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


mp3 = partial(encode, container="mp3", codec="libmp3lame")


def remux(content, container, late=0, pace=1, **options):
    """The same packets, on a clock that starts `late` seconds on and runs at `pace`."""
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(content)) as source,
        av.open(file, "w", container, container_options=options) as output,
    ):
        stream = output.add_stream_from_template(source.streams[0])
        for packet in source.demux():
            if packet.size:
                packet.pts = packet.dts = round(packet.pts * pace + late / packet.time_base)
                packet.stream = stream
                output.mux(packet)
    return file.getvalue()


def late(container, codec, seconds=900_000, **options):
    return lambda x: remux(encode(x, "nut", codec, kbits=128), container, seconds, **options)


def later_flac(x):
    """A logger's second segment: its frames' numbers run on, and its header counts the first."""
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(sndfile(np.r_[np.ones(50 * 4096, "f") / 9, x], "FLAC"))) as source,
        av.open(file, "w", "flac") as output,
    ):
        stream = output.add_stream_from_template(source.streams[0])
        for packet in source.demux():
            if packet.size and packet.pts >= 50 * 4096:
                packet.stream = stream
                output.mux(packet)
    return file.getvalue()


def icy(stream, interval=8192):
    """As a web radio server sends `stream`, which the listener joins inside a frame."""
    title = b"\2" + b"StreamTitle='News';".ljust(32, b"\0")
    parts = (stream[at : at + interval] for at in range(100, len(stream), interval))
    return b"".join(part + (title if n % 5 == 1 else b"\0") for n, part in enumerate(parts))


def hls_segment(content, seconds):
    stamp = struct.pack(">Q", round(seconds * 90_000))
    return id3(b"PRIV", b"com.apple.streaming.transportStreamTimestamp\0" + stamp) + content


def sections(x):
    """Each half has `fmt` and `data` chunks of its own. The second's size was never filled in."""
    first = sndfile(x[: len(x) // 2])
    second = claiming(sndfile(x[len(x) // 2 :], subtype="PCM_24", rate=48000), 0)
    return with_chunks(first, after=chunk(b"LIST", b"INFO") + second[12:])


def format_last(x):
    aiff = sndfile(x, "AIFF")
    at = aiff.index(b"SSND")
    return aiff[:12] + aiff[at:] + aiff[12:at]


def halves(first, second, between=b""):
    return lambda x: first(x[: len(x) // 2]) + between + second(x[len(x) // 2 :])


def id3(frame, body):
    content = frame + struct.pack(">IH", len(body), 0) + body
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


def cover(size):
    return id3(b"APIC", b"\0image/jpeg\0\3\0\xff\xd8\xff" + np.random.default_rng(0).bytes(size))


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def with_chunks(wav, before=b"", after=b""):
    return chunk(b"RIFF", b"WAVE" + before + wav[12:] + after)


def bwf(x, stamp=b"2024-03-0906:30:15"):
    bext = chunk(b"bext", (bytes(320) + stamp).ljust(603, b"\0"))
    return with_chunks(sndfile(x, rate=48000), bext, chunk(b"iXML", b"<x/>" * 9000))


def claiming(wav, size):
    """`wav` as a recorder leaves it when it stops before updating the header."""
    at = wav.index(b"data") + 4
    riff = struct.pack("<I", min(size + at - 4, 2**32 - 1))
    return wav[:4] + riff + wav[8:at] + struct.pack("<I", size) + wav[at + 4 :]


def aac_wav(stream):
    fmt = struct.pack("<HHIIHHH", 0x1600, 1, 32000, 8000, 1, 0, 0)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", fmt) + chunk(b"data", stream))


def one_each_side(x):
    left = np.arange(len(x)) < len(x) // 2
    return np.c_[x * left, x * ~left]


def surround(x):
    hiss = np.random.default_rng(0).normal(0, 1e-3, (len(x), 6)).astype(np.float32)
    return hiss + x[:, None] * np.float32([0, 0, 1, 0, 0, 0])


ID3V1 = b"TAG" + "Été".encode("latin-1").ljust(125, b"\0")
vorbis = partial(sndfile, container="OGG", subtype="VORBIS")
opus = partial(encode, container="ogg", codec="libopus", rate=48000, kbits=32)
mp2_wav = partial(encode, container="wav", codec="mp2", kbits=128)
ts = partial(encode, container="mpegts", codec="mp2", kbits=128)
adts = partial(encode, container="adts", codec="aac")

FORMS = {
    "plain.wav": sndfile,
    "bwf.wav": bwf,
    "rf64.wav": partial(sndfile, container="RF64", subtype="PCM_24", rate=96000),
    "rifx.wav": partial(sndfile, endian="BIG"),
    "extensible.wav": partial(sndfile, container="WAVEX", subtype="PCM_32", rate=192000),
    "8-bit.wav": partial(sndfile, subtype="PCM_U8", rate=22050),
    "float.wav": partial(sndfile, subtype="FLOAT", rate=44100),
    "double.wav": partial(sndfile, subtype="DOUBLE"),
    "mu-law.wav": partial(sndfile, subtype="ULAW"),
    "8-khz.wav": partial(sndfile, subtype="ALAW", rate=8000),
    "adpcm.wav": partial(sndfile, subtype="IMA_ADPCM"),
    "wave64.w64": partial(sndfile, container="W64"),
    "big-endian.aiff": partial(sndfile, container="AIFF", subtype="PCM_24"),
    "little-endian.aifc": partial(sndfile, container="AIFF", endian="LITTLE"),
    "float.aifc": partial(sndfile, container="AIFF", subtype="FLOAT"),
    "sphere.sph": partial(sndfile, container="NIST"),
    "big-endian.sph": partial(sndfile, container="NIST", endian="BIG"),
    "mu-law.sph": partial(sndfile, container="NIST", subtype="ULAW"),
    "sun.au": partial(sndfile, container="AU"),
    "core.caf": partial(sndfile, container="CAF"),
    "16-bit.flac": partial(sndfile, container="FLAC"),
    "24-bit.flac": partial(sndfile, container="FLAC", subtype="PCM_24", rate=48000),
    "cover.flac": lambda x: cover(100_000) + sndfile(x, "FLAC"),
    "bare.mp2": partial(encode, container="mp2", codec="mp2", rate=48000, kbits=128),
    "mp2.wav": mp2_wav,
    "constant.mp3": partial(mp3, rate=44100),
    "variable.mp3": partial(mp3, kbits=None),
    "no-xing.mp3": partial(mp3, kbits=None, write_xing="0"),
    "joined.mp3": halves(mp3, mp3, ID3V1),
    "joined-with-cover.mp3": halves(mp3, mp3, cover(300_000)),
    "rate-change.mp3": halves(mp3, lambda x: mp3(np.c_[x, x], rate=22050)),
    "cover.mp3": lambda x: cover(6_000_000) + mp3(x, id3v2_version="0"),
    "latin-1.mp3": lambda x: id3(b"TIT2", b"\3\xc9t\xe9") + mp3(x, id3v2_version="0") + ID3V1,
    "latin-1.wav": lambda x: with_chunks(
        mp2_wav(x), chunk(b"LIST", b"INFO" + chunk(b"INAM", b"\xc9t\xe9\0"))
    ),
    "padded.mp3": lambda x: (
        id3(b"TIT2", b"\0x") + bytes(3000) + mp3(x, id3v2_version="0") + bytes(900)
    ),
    "joined-late.mp3": lambda x: mp3(x, id3v2_version="0", write_xing="0")[150:],
    "adts.aac": adts,
    "adts.wav": lambda x: aac_wav(adts(x)),
    "media-center.wtv": partial(encode, container="wtv", codec="mp2", kbits=128),
    "flash.flv": partial(encode, container="flv", codec="aac"),
    "wavpack.wv": partial(encode, container="wv", codec="wavpack"),
    "segments.aac": halves(adts, adts, id3(b"PRIV", bytes(53))),
    "rate-change.aac": halves(adts, partial(adts, rate=24000)),
    "aac.m4a": partial(encode, container="mp4", codec="aac", movflags="frag_keyframe"),
    "vorbis.ogg": vorbis,
    "chained.ogg": halves(vorbis, partial(vorbis, rate=22050)),
    "opus.opus": opus,
    "chained.opus": halves(opus, opus),
    "wma.wma": partial(encode, container="asf", codec="wmav2"),
    "video.mp4": partial(encode, container="mp4", codec="aac", video=0),
    "video.mkv": partial(encode, container="matroska", codec="ac3", kbits=96, video=0),
    "video.ts": partial(ts, video=0),
    "rate-change.ts": halves(ts, partial(ts, rate=48000)),
    "late.flac": later_flac,
    "late.mka": late("matroska", "mp2"),
    "a-little-late.mka": late("matroska", "mp2", 5),
    "late.mp4": late(
        "mp4",
        "mp2",
        movflags="frag_keyframe+empty_moov+frag_discont",
        use_editlist="0",
        avoid_negative_ts="disabled",
    ),
    "late.wma": lambda x: remux(encode(x, "asf", "wmav2"), "asf", 60),
    "late.ts": late("mpegts", "mp2", 60),
    "bw64.wav": lambda x: b"BW64" + sndfile(x, "RF64")[4:],
    "odd-names.wav": lambda x: with_chunks(
        sndfile(x), chunk(b"\xa9(c)", b"abc"), chunk(b"a-b.", b"x")
    ),
    "sections.wav": sections,
    "format-last.aiff": format_last,
    "ircam.sf": partial(sndfile, container="IRCAM"),
    "icy.mp3": lambda x: icy(mp3(x, id3v2_version="0", write_xing="0")),
    "icy.mp2": lambda x: icy(FORMS["bare.mp2"](x), 16000),
    "icy.aac": lambda x: icy(adts(x)),
    "joined-late.aac": lambda x: adts(x)[100:],
    "microphones.mov": lambda x: encode(
        one_each_side(x)[:, 0], "mov", "pcm_s16le", video=0, tracks=[one_each_side(x)[:, 1]]
    ),
    "really-mp3.wav": mp3,
    "really-wav.MP3": sndfile,
    "says-0.wav": lambda x: claiming(sndfile(x), 0),
    "says-too-little.wav": lambda x: claiming(sndfile(x), 32000),
    "says-unknown.wav": lambda x: claiming(sndfile(x), 2**32 - 1),
    "mp2-says-too-little.wav": lambda x: claiming(mp2_wav(x), 32000),
    "dead-left.wav": lambda x: sndfile(np.c_[0 * x, x]),
    "inverted.wav": lambda x: sndfile(np.c_[x, -x], rate=48000),
    "inverted.mp3": lambda x: mp3(np.c_[x, -0.9 * x], kbits=128),
    "inverted-midway.flac": lambda x: sndfile(
        np.c_[x, np.where(np.arange(len(x)) < len(x) // 3, x, -x)], "FLAC"
    ),
    "one-each-side.wav": lambda x: sndfile(one_each_side(x)),
    "5.1.wav": lambda x: sndfile(surround(x), "WAVEX"),
    "5.1.ac3": lambda x: encode(surround(x), "ac3", "ac3", kbits=384),
    "quiet.wav": lambda x: sndfile(x / 1000, subtype="PCM_24"),
    "clipped.wav": lambda x: sndfile((4 * x).clip(-1, 1)),
    "offset.wav": lambda x: sndfile(np.c_[x, -x] / 2 + np.float32(0.3)),
}


@cache
def form(name):
    return FORMS[name](speech())
