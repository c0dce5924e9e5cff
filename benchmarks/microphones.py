"""Tracking of names that were enrolled through another microphone, room or line."""

import csv
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import spkarchive
from benchmarks.crowding import method
from benchmarks.material import RADIO, SHARED, TALK, samples_of
from benchmarks.rows import Row, at_least
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.formats.spreadsheets import read_speakers
from spkarchive.training import augmentation

ENROLLED_SECONDS = 30
F = "{:.3f}"


def same_microphone(samples, _):
    return samples


def another_microphone(samples, rng):
    hiss = augmentation.hiss(len(samples), rng)
    return augmentation.mix(augmentation.microphone(samples, rng), hiss, rng.uniform(20, 35))


def poor_recording(samples, rng):
    """Two microphones and rooms in a row, louder noise, a compressor and a codec."""
    twice = augmentation.microphone(augmentation.microphone(samples, rng), rng)
    noisy = augmentation.mix(twice, augmentation.hiss(len(samples), rng), rng.uniform(12, 25))
    return augmentation.codec(augmentation.compressor(noisy, rng), rng)


CHANNELS = {
    "the shows' microphone": same_microphone,
    "another microphone and room": another_microphone,
    "a telephone": augmentation.telephone,
    "a poor recording": poor_recording,
}
LEAST_F = {"another microphone and room": (0.9, 0.97)}
"""Without networks, and with both."""


def enrolments_through(channel, targets: Path, folder: Path) -> Path:
    """A list like `targets`, of the start of each recording as it sounds through the channel."""
    folder.mkdir()
    table = [("speaker", "audio")]
    for number, row in enumerate(read_speakers(targets)):
        samples = samples_of(row.audio)[: ENROLLED_SECONDS * SAMPLE_RATE]
        changed = channel(samples, np.random.default_rng(number))
        soundfile.write(folder / f"{number}.wav", 0.8 * changed / abs(changed).max(), SAMPLE_RATE)
        table.append((row.speaker, f"{number}.wav"))
    with (listed := folder / "targets.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)
    return listed


def simulated(work: Path, radio: Path, networks: bool, **settings) -> Iterator[Row]:
    shows, targets = radio / "shows", radio / "targets.csv"
    spkarchive.index(audio=shows, archive=work / "shows", **method(networks), **settings)
    for number, (title, channel) in enumerate(CHANNELS.items()):
        archive = shutil.copytree(work / "shows", work / f"archive{number}")
        listed = enrolments_through(channel, targets, work / f"enrol{number}")
        spkarchive.enroll(archive=archive, list=listed, **settings)
        spkarchive.export(archive=archive, output=(named := work / f"named{number}"), labels="name")
        f = spkarchive.score_tracking(reference=shows, hypothesis=named, targets=targets).f
        what = f"tracking F, enrolled from {ENROLLED_SECONDS} s through {title}"
        least = LEAST_F.get(title)
        yield at_least(what, f, least[networks], F) if least else Row(what, F.format(f))


def real(work: Path, networks: bool, **settings) -> Iterator[Row]:
    """One person in interviews from other rooms and years, among the clips' people."""
    interviews = sorted((TALK / "dev/one-person").glob("*.opus"))
    enrolled = interviews.pop(2)  # The first that has between 10 and 30 s of speech.
    audio, archive = [*interviews, SHARED / "clips"], work / "one-person"
    spkarchive.index(audio=audio, archive=archive, **method(networks), **settings)
    spkarchive.enroll(archive=archive, name="Guest", audio=[enrolled], **settings)
    turns = spkarchive.open_archive(archive).turns
    own, named = turns.show.str.contains("interview"), turns.name.notna()
    f = (
        2
        * turns.seconds[own & named].sum()
        / (turns.seconds[own].sum() + turns.seconds[named].sum())
    )
    yield at_least("tracking F of one person, enrolled from another interview", f, 0.9, F)


def rows(split: str = "eval", **settings) -> Iterator[Row]:
    for title, networks in (("no networks", False), ("both networks", True)):
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            for row in (
                *simulated(work, RADIO / split, networks, **settings),
                *real(work, networks, **settings),
            ):
                yield row._replace(what=f"{title}: {row.what}")
