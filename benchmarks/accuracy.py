"""The DER of `diarize` without networks, with the segmentation network, and with both.

It takes about six minutes. Voices and names are measured in `identity`.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import soundfile

import spkarchive
from benchmarks.material import KEPT, NETWORK, RADIO, SHARED, TALK, ffmpeg, samples_of, wav_copies
from benchmarks.rows import Row, at_most
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.turns import Turn
from spkarchive.formats.annotations import read_annotations
from spkarchive.progress import SILENT
from spkarchive.storage.networks import fetch_network

PERCENT = "{:.1f} %"
CHANGES = ("20 dB quieter", "as MP3 at 64 kbit/s", "777 samples later")
SKIPPED_SAMPLES = 777


class Shows(NamedTuple):
    name: str
    references: list[Path]
    audio: list[Path]
    targets: tuple[float, float] | None = None
    """DER in percent, without networks and with both."""
    collar: float = 0.25


def folder(path: Path, targets: tuple[float, float] | None, collar: float = 0.25) -> Shows:
    name = str(path.relative_to(SHARED)) + ", no collar" * (not collar)
    return Shows(name, sorted(path.glob("*.rttm")), wav_copies(path), targets, collar)


def clips(name: str, pattern: str, targets: tuple[float, float]) -> Shows:
    audio = sorted(p for p in (SHARED / "clips").glob(pattern) if p.suffix != ".rttm")
    return Shows(name, [clip.with_suffix(".rttm") for clip in audio], audio, targets)


def cases() -> list[Shows]:
    if not (made := KEPT / "cases").exists():
        part = made.with_suffix(".part")
        subprocess.run([sys.executable, SHARED / "cases" / "make.py", part], check=True)
        part.rename(made)
    folders = sorted({rttm.parent for rttm in made.glob("*/*.rttm")})
    return [
        Shows(f"cases/{f.name}", sorted(f.glob("*.rttm")), sorted(f.glob("*.wav"))) for f in folders
    ]


def score(shows: Shows, settings: dict[str, Any], delay: float = 0) -> tuple[float, str]:
    """The DER in percent, and its parts with the number of shows whose speaker count is right."""
    errors, right = DiarizationErrors(), 0
    for audio, rttm in zip(shows.audio, shows.references, strict=True):
        (found,) = spkarchive.diarize(audio=[audio], **settings).shows.values()
        reference = read_annotations(rttm)[rttm.stem]
        turns = [Turn(turn.start + delay, turn.end + delay, turn.speaker) for turn in found.turns]
        errors += cross_show_errors([(reference, turns)], shows.collar)[0]
        right += found.speakers == len({turn.speaker for turn in reference.turns})
    missed, false, confused = (
        100 * part / errors.reference
        for part in (errors.missed, errors.false_alarm, errors.confused)
    )
    parts = f"{missed:.1f} missed, {false:.1f} false, {confused:.1f} confused"
    return round(100 * errors.der, 1), f" ({parts}; right count in {right} of {len(shows.audio)})"


def changed(shows: Shows, change: str, work: Path) -> Shows:
    copies = []
    for audio in shows.audio:
        samples = samples_of(audio)[SKIPPED_SAMPLES * ("later" in change) :]
        gain = 0.1 if "quieter" in change else 1
        soundfile.write(copy := work / f"{audio.stem}.wav", gain * samples.clip(-1, 1), SAMPLE_RATE)
        if "MP3" in change:
            ffmpeg("-i", copy, "-ar", 44100, "-b:a", "64k", copy := copy.with_suffix(".mp3"))
        copies.append(copy)
    return shows._replace(audio=copies)


def rows() -> Iterator[Row]:
    segmentation = fetch_network("segmentation", SILENT)
    modes: dict[str, dict[str, Any]] = {
        "no networks": {"networks": False},
        "segmentation alone": {"segmentation": segmentation, "no_embedding": True},
        "both networks": {"segmentation": segmentation, "embedding": NETWORK},
    }
    conversations = [
        folder(TALK / "eval" / "panels", (6, 2.5)),
        folder(TALK / "eval" / "studio", (7.5, 4.5), collar=0),
        clips("clips/vox_* and gap_*", "[vg]*", (10, 5.5)),
        clips("clips/ami_*", "ami_*", (38, 18)),
    ]
    others = [folder(RADIO / "eval" / "shows", (1.5, 0.5)), folder(TALK / "dev" / "moods", None)]
    hard, ders = cases(), {}
    for shows in [*conversations, *others, *hard]:
        for mode, settings in modes.items():
            ders[shows.name, mode], parts = score(shows, settings)
            plain, both = shows.targets or (None, 5 if shows in hard else None)
            as_without = ders[shows.name, "no networks"]
            target = dict(zip(modes, (plain, as_without, both), strict=True))[mode]
            what, der = f"{shows.name}, {mode}", ders[shows.name, mode]
            if target is None:
                yield Row(what, PERCENT.format(der) + parts)
            else:
                yield at_most(what, der, target, PERCENT, parts)
    mean = sum(ders[shows.name, "no networks"] for shows in hard) / len(hard)
    yield at_most("cases on average, no networks", mean, 8, PERCENT)

    for mode, settings in modes.items():
        songs = [
            show
            for song in (RADIO / "songs").glob("*.opus")
            for show in spkarchive.diarize(audio=[song], **settings).shows.values()
        ]
        sung = sum(s.speech_seconds for s in songs) / sum(s.seconds for s in songs)
        yield at_most(f"songs given to a speaker, {mode}", 100 * sung, 10, PERCENT)

    for shows in conversations:
        moves: dict[str, list[str]] = {mode: [] for mode in modes}
        for change in CHANGES:
            with tempfile.TemporaryDirectory() as work:
                copies = changed(shows, change, Path(work))
                delay = SKIPPED_SAMPLES * ("later" in change) / SAMPLE_RATE
                for mode, settings in modes.items():
                    moved = score(copies, settings, delay)[0] - ders[shows.name, mode]
                    moves[mode].append(f"{moved:+.1f} {change}")
        for mode, moved_by in moves.items():
            yield Row(f"{shows.name}, {mode}: points of DER", ", ".join(moved_by))
