"""Repeats: how many airings are found, how many wrongly, and what the search costs."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import spkarchive
from benchmarks.costs import measured, timed
from benchmarks.material import RADIO, SHARED, corpus, ffmpeg, samples_of, seconds_of, wavs
from benchmarks.rows import Row, at_least, at_most
from spkarchive.archive.audio_fingerprints import read_landmarks, write_part
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.features.frontend import extract
from spkarchive.core.repeats.fingerprint import AudioFingerprint, audio_fingerprint
from spkarchive.core.repeats.matching import find_repeats

CODECS = {
    "mp2": ["-ar", 48000, "-b:a", "96k"],
    "mp3": ["-ar", 22050, "-b:a", "32k"],
    "m4a": ["-ar", 32000, "-b:a", "32k"],
    "opus": ["-b:a", "24k"],
}
ITEMS = 100
ITEM_SECONDS = 8
LARGE_HOURS, PART_HOURS = 10_000, 100


def index(folder: Path, audio: Path) -> Path:
    archive = folder / f"{audio.name}-archive"
    measured("index", audio, "--archive", archive, "--no-networks")
    return archive


def pieces(sources: list[np.ndarray], count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Stretches of `ITEM_SECONDS` that do not overlap, and neither begin nor end in a pause."""
    size, edge = ITEM_SECONDS * SAMPLE_RATE, SAMPLE_RATE // 2
    found = [
        piece
        for samples in sources
        for piece in samples[: len(samples) // size * size].reshape(-1, size)
        if min(piece[:edge].std(), piece[-edge:].std()) > samples.std() / 30
    ]
    return [found[n] for n in rng.permutation(len(found))[:count]]


def found_airings(folder: Path) -> float:
    """Items of real conversation and of music air once in each codec, between other speech."""
    rng, audio = np.random.default_rng(0), folder / "aired"
    audio.mkdir()
    clips = [samples_of(path) for path in sorted((SHARED / "clips").glob("*.flac"))]
    songs = [samples_of(path) for path in sorted((RADIO / "songs").glob("*.opus"))]
    items = pieces(clips, ITEMS - 20, rng) + pieces(songs, 20, rng)
    starts = {}
    for (suffix, options), (speech, _) in zip(CODECS.items(), corpus(), strict=False):
        parts, done = [], 0
        for number in rng.permutation(len(items)):
            size = rng.integers(3 * SAMPLE_RATE, 6 * SAMPLE_RATE)
            parts.append(speech[done : (done := done + size)])
            starts[suffix, number] = sum(map(len, parts)) / SAMPLE_RATE
            parts.append(items[number] * rng.uniform(0.2, 0.9) / np.abs(items[number]).max())
        soundfile.write(wav := folder / "plain.wav", np.concatenate(parts), SAMPLE_RATE)
        ffmpeg("-i", wav, *options, audio / f"{suffix}.{suffix}")
    listed = spkarchive.repeats(archive=index(folder, audio), limit=0).items
    airings = [airing for item in listed for airing in item.airings]
    return np.mean(
        [
            any(
                a.show == show and max(abs(a.start - start), abs(a.end - start - ITEM_SECONDS)) <= 1
                for a in airings
            )
            for (show, _), start in starts.items()
        ]
    )


def items_of_speech(archive: Path, events: Path | None) -> int:
    """The items that have an airing outside the stretches of music that `events` lists."""
    rows = csv.DictReader(events.read_text().splitlines()) if events else ()
    music = [(r["show"], float(r["start"]), float(r["end"])) for r in rows if r["kind"] != "speech"]
    return sum(
        not all(
            any(a.show == show and a.start < end and a.end > start for show, start, end in music)
            for a in item.airings
        )
        for item in spkarchive.repeats(archive=archive, limit=0).items
    )


def large_archive_search(folder: Path, day: dict[int, AudioFingerprint]) -> float:
    """CPU seconds. Each simulated hash joins the halves of two real ones, coefficient by
    coefficient, so that hashes collide about as often as real ones."""
    rng = np.random.default_rng(0)
    real, model = np.concatenate([one.hashes for one in day.values()]), day[min(day)]

    def hour() -> AudioFingerprint:
        low, high = rng.choice(real, (2, len(model.frames)))
        return model._replace(hashes=low & 0xFFFF | high & 0xFFFF0000)

    firsts = range(0, LARGE_HOURS, PART_HOURS)
    names = [write_part(str(folder), {n + k: hour() for k in range(PART_HOURS)}) for n in firsts]
    parts = (read_landmarks(f"{folder}/{name}") for name in names)
    return timed(find_repeats, day, parts, lambda _: model.track)[1]


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield at_least(f"airings of {ITEM_SECONDS} s found", found_airings(folder), 0.98, "{:.1%}")
        shows = index(folder, RADIO / "eval/shows")
        wrong = items_of_speech(shows, RADIO / "eval/events.csv")
        wrong += items_of_speech(index(folder, SHARED / "talk/eval/panels"), None)
        yield at_most("items wrongly found in radio/eval and talk/eval/panels", wrong, 0, "{}")

        hours = seconds_of(wavs("eval")) / 3600
        stores = [*shows.glob("fingerprints/*/*"), *shows.glob("**/repeats/*")]
        megabytes = sum(file.stat().st_size for file in stores) / 1e6
        yield at_most("stored for an hour", megabytes / hours, 1, "{:.2f} MB")

        features = [extract([samples]) for samples, _ in corpus()]
        prints, cpu = timed(lambda: dict(enumerate(map(audio_fingerprint, features))))
        cpu += timed(find_repeats, prints, [], None)[1]
        command = ("index", "--no-networks", "--workers", 1, "--archive")
        whole = measured(*command, folder / "whole", *wavs("eval")).cpu_seconds
        whole -= measured(*command, folder / "one", wavs("eval")[0]).cpu_seconds
        yield at_most(
            "share of the CPU of `index --no-networks`", cpu * 7 / 8 / whole, 0.1, "{:.1%}"
        )

        # 24 different hours: the corpus, each time with its cepstra in another order.
        rng, joined = np.random.default_rng(0), np.concatenate(features)
        day = {}
        for hour in range(24):
            start, order = hour % 2 * 360_000, np.r_[rng.permutation(15), 15]
            day[LARGE_HOURS + hour] = audio_fingerprint(joined[start : start + 360_000][..., order])
        cpu = large_archive_search(folder, day)
        yield at_most(f"search for one day in {LARGE_HOURS:,} simulated hours", cpu, 30, "{:.1f} s")
