"""Linking in an archive that already holds hundreds of other people."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import spkarchive
from benchmarks.material import NETWORK, RADIO, wavs
from benchmarks.rows import Row, at_most
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.spreadsheets import SpeakerRow, read_speakers
from spkarchive.progress import SILENT
from spkarchive.storage.networks import fetch_network

TRAIN = RADIO / "train"


def method(networks: bool) -> dict:
    """The settings of `index`. Both networks are named, so that a missing one is an error."""
    if not networks:
        return {"networks": False}
    return {"segmentation": fetch_network("segmentation", SILENT), "embedding": NETWORK}


def cross_show_der(archive: Path, references: Path) -> float:
    """In percent, of those of the archive's shows that have a reference."""
    with tempfile.TemporaryDirectory() as folder:
        spkarchive.export(archive=archive, output=folder, labels="voice")
        shows = read_annotations(references)
        for turns in Path(folder).rglob("*.rttm"):
            if turns.stem not in shows:
                turns.unlink()
        found = spkarchive.score_der(reference=references, hypothesis=folder, cross_show=True)
    return 100 * found.der


def crowded(archive: Path, others: list[SpeakerRow], **settings) -> Path:
    """An archive of that speech and dev's shows, and then of eval's."""
    audio = [*(row.audio for row in others), *wavs("dev")]
    spkarchive.index(audio=audio, archive=archive, **settings)
    spkarchive.index(audio=wavs("eval"), archive=archive)
    return archive


def most_merged(archive: Path, others: list[SpeakerRow]) -> str:
    """Each speaker of a show counts as the person who speaks most in their turns."""
    turns = spkarchive.open_archive(archive).turns.dropna(subset="voice")
    shows = read_annotations(RADIO / "dev/shows") | read_annotations(RADIO / "eval/shows")
    readers = {row.audio.stem: row.speaker for row in others}
    people = defaultdict(set)
    for (show, _, voice), own in turns.groupby(["show", "speaker", "voice"]):
        shared = defaultdict(float)
        for start, end, person in shows[show].turns if show in shows else ():
            shared[person] += (own.end.clip(upper=end) - own.start.clip(start)).clip(0).sum()
        people[voice].add(readers.get(show) or max(shared, key=shared.get))
    everybody, sizes = set().union(*people.values()), list(map(len, people.values()))
    mixed = sum(size > 1 for size in sizes)
    return f"{max(sizes)} ({len(everybody)} people; {mixed} of {len(sizes)} voices hold several)"


def with_strangers(folder: Path, speech: list[SpeakerRow]) -> str:
    """A model learns from half of the training speakers, and the archive holds the others."""
    known = set(sorted({row.speaker for row in speech})[::2])
    with (half := folder / "half.csv").open("w", newline="") as file:
        table = [(r.audio, r.speaker, r.gender) for r in speech if r.speaker in known]
        csv.writer(file).writerows([("audio", "speaker", "gender"), *table])
    sounds = {"music": [TRAIN / "music"], "noise": [TRAIN / "noise"]}
    model = folder / "half.zip"
    spkarchive.train(corpus=[half], **sounds, from_scratch=True, networks=False, output=model)
    unknown = [row for row in speech if row.speaker not in known]
    return most_merged(crowded(folder / "strangers", unknown, model=model, networks=False), unknown)


def rows() -> Iterator[Row]:
    speech = read_speakers(TRAIN / "speech.csv")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, networks in (("no networks", False), ("both networks", True)):
            alone, settings = folder / f"{title} alone", method(networks)
            spkarchive.index(audio=wavs("eval"), archive=alone, **settings)
            archives = alone, crowded(folder / title, speech, **settings)
            before, after = (cross_show_der(a, RADIO / "eval/shows") for a in archives)
            what = f"{title}: cross-show DER that radio/eval gains among 440 other people"
            yield at_most(what, after - before, 2, "{:.1f} points", f" (from {before:.1f} %)")
        merged = with_strangers(folder, speech)
        yield Row("most people in one voice, under a model trained on none of them", merged)
