"""Opens a file with FFmpeg's demuxers, and chooses its audio tracks."""

import re
from contextlib import suppress
from typing import Any

import av
from av.stream import Disposition

from spkarchive.formats.audio.headers import tag_bytes
from spkarchive.formats.audio.source import Damage, NotAudioError, UnreadableError, Window

BARE = ("mp3", "aac", "ac3", "eac3", "loas")
"""Formats that are a stream of frames, with no container."""
# No playlist format is among these, so nothing that a file refers to is opened.
_CONTAINERS = (
    "act aea aiff amr amrnb amrwb ape asf au avi avr caf dhav dsf dss dts dtshd dv flac "
    "flv gsm gxf iff ilbc ircam ivr live_flv lxf matroska mlp mov mpc mpc8 mpeg mpegts mxf "
    "nistsphere nsv nut nuv ogg oma pvf qcp rm s337m sds shn sox spdif swf tak truehd tta voc vqf "
    "w64 wav wtv wv xwma"
)
_OPTIONS = {
    "format_whitelist": ",".join([*BARE, *_CONTAINERS.split()]),
    "protocol_whitelist": "none",
}
_PLAYLIST = rb"(?i)#EXTM3U|\[playlist\]|ffconcat|<asx|<smil|<MPD|<playlist|^\s*\w+://"
_TRIAL_BYTES = 1 << 16
_OTHER_SERVICES = (
    Disposition.dub
    | Disposition.comment
    | Disposition.hearing_impaired
    | Disposition.visual_impaired
    | Disposition.clean_effects
    | Disposition.descriptions
)


def open_container(file: Window, format: str | None = None) -> Any:
    """Raises `av.FFmpegError` if FFmpeg cannot open it."""
    # Later versions of PyAV accept tags that are not UTF-8, and reject this keyword.
    lenient: Any = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    options = dict(_OPTIONS)
    if format == "aac":
        options["fflags"] = "+noparse"  # The parser would hide the bytes that were skipped.
    elif format is None and re.match(rb"(?s)RIF[FX]....WAVE", file.at(0, 12)):
        format, options["ignore_length"] = "wav", "1"  # `find_sections` knows it better.
    file.seek(0)
    return av.open(file, "r", format, container_options=options, **lenient)


def open_audio(file: Window) -> Any:
    """The container, in the format that FFmpeg detects or else as a stream of frames."""
    try:
        container = open_container(file)
        if container.format.name != "aac":
            return container
        container.close()
        return open_container(file, "aac")
    except av.FFmpegError:
        file.check()
    head = file.at(tag_bytes(file, 0), 2048)
    if re.search(_PLAYLIST, head[:200]):
        raise NotAudioError("it is a playlist, not audio: give the recordings themselves")
    if head[4:8] == b"ftyp":
        raise NotAudioError(
            "it is an MP4 file without its index: it was cut short, or is still being written"
        )
    # FFmpeg's detection relies on the file's extension when a stream is often interrupted.
    for format in (*BARE, "flac"):
        with suppress(av.FFmpegError):
            if _decodes_as(file, format):
                return open_container(file, format)
    if re.search(rb"(?i)<!doctype html|<html|<\?xml", head):
        raise NotAudioError("it is a web page, not audio: download it again")
    raise NotAudioError("it is not audio in any known format, or its header is damaged")


def _decodes_as(file: Window, format: str) -> bool:
    """Whether most bytes in the middle of the file are frames of this format."""
    trial = file.part(file.at(max(0, file.size - _TRIAL_BYTES) // 2, _TRIAL_BYTES))
    sizes = []
    with open_container(trial, format) as container:
        for packet in container.demux():
            with suppress(av.FFmpegError):
                sizes += [packet.size for _ in packet.decode()]
    # The frames of FLAC are long, and have a CRC.
    return len(sizes) >= (2 if format == "flac" else 10) and sum(sizes) > trial.size / 2


def choose_tracks(container: Any, track: int | None, damage: Damage) -> list[Any]:
    """The streams to mix: `track` (from 1), or the default one with its fellow microphones.

    Mono tracks in one language are taken for microphones. Other tracks that may hold more of the
    same programme are noted in `damage`.
    """
    streams = list(container.streams.audio)
    if not streams:
        raise UnreadableError("it has no audio track")
    if track is not None and track > len(streams):
        raise UnreadableError(f"it has no audio track {track}, only {len(streams)}")
    # A transport stream may announce tracks that it does not carry.
    carried = [s for s in streams if s.codec_context and s.codec_context.sample_rate]
    marked = [s for s in carried if s.disposition & Disposition.default]
    main = streams[track - 1] if track else (marked or carried or streams)[0]
    if main.codec_context is None:
        raise UnreadableError(
            f"it is {container.format.long_name} in a codec that FFmpeg cannot decode"
        )
    chosen = [main]
    for other in () if track else carried:
        languages = {stream.language or "und" for stream in (main, other)}
        other_service = (other.disposition ^ main.disposition) & _OTHER_SERVICES
        if other is main or other_service or len(languages - {"und"}) > 1:
            continue
        channels = main.codec_context.channels, other.codec_context.channels
        if channels == (1, 1) and len(languages) == 1:
            chosen.append(other)
        # Broadcasts carry one programme in two codecs, such as MP2 and AC-3.
        elif 1 in channels or other.codec_context.name == main.codec_context.name:
            number = streams.index(other) + 1
            damage.note(0, f"audio track {number} was not read: choose one with --audio-track")
    return sorted(chosen, key=lambda stream: stream.index)
