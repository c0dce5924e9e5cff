"""Voices, names, confidences and genders on the evaluation sets, with and without networks."""

import csv
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import spkarchive
from benchmarks.material import NETWORK, RADIO, SHARED, TALK
from benchmarks.rows import Row, at_least, at_most
from spkarchive.archive.labels import Labels
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.metrics.tracking import tracking_scores
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.linking import link_all
from spkarchive.core.recognition.speakers import Speakers
from spkarchive.core.turns import Turn
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.spreadsheets import read_speakers
from spkarchive.progress import SILENT
from spkarchive.storage.models import load_model
from spkarchive.storage.networks import fetch_network

COLLAR, SURE = 0.25, 0.9
PERCENT, F = "{:.1f} %", "{:.3f}"


class Targets(NamedTuple):
    crowd_f: float
    crowd_confusion: float
    radio_f: float
    radio_der: float
    one_person: float
    sure_share: float
    order: float


PLAIN = Targets(0.75, 20, 0.94, 4, 91, 0, 1.5)
NETWORKS = Targets(0.95, 4, 0.97, 1.5, 97, 80, 1)


def method(networks: bool) -> dict:
    """The settings of `index`. Both networks are named, so that a missing one is an error."""
    if not networks:
        return {"networks": False}
    return {"segmentation": fetch_network("segmentation", SILENT), "embedding": NETWORK}


def turns_of(archive: Path) -> pd.DataFrame:
    """With `person`: the voice, or a label of the speaker's own."""
    turns = spkarchive.open_archive(archive).turns
    own = turns.show.astype(str) + "/" + turns.speaker.astype(str)
    return turns.assign(person=turns.voice.astype(object).fillna(own))


def paired(turns: pd.DataFrame, folder: Path, label: str) -> list[tuple]:
    """Each reference of a set, with the turns that have a value in the column `label`."""
    turns = turns.dropna(subset=label)
    return [
        (
            reference,
            [Turn(*row) for row in turns[turns.show == show][["start", "end", label]].values],
        )
        for show, reference in read_annotations(folder / "shows").items()
    ]


def cross_show(turns: pd.DataFrame, folder: Path) -> tuple[float, float]:
    """Confusion and DER, in percent."""
    errors = sum(cross_show_errors(paired(turns, folder, "person"), COLLAR), DiarizationErrors())
    wrong = errors.missed + errors.false_alarm + errors.confused
    return 100 * errors.confused / errors.reference, 100 * wrong / errors.reference


def tracking_f(turns: pd.DataFrame, folder: Path) -> float:
    names = sorted({row.speaker for row in read_speakers(folder / "targets.csv")})
    return tracking_scores(paired(turns, folder, "name"), names, COLLAR).pooled.f


def with_truth(turns: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """A row for each turn and each reference turn, with `truth` and the seconds `shared`."""
    shows = read_annotations(folder / "shows").items()
    truth = pd.DataFrame(
        [(show, *turn) for show, reference in shows for turn in reference.turns],
        columns=["show", "since", "until", "truth"],
    )
    both = turns.astype({"show": str, "name": object}).merge(truth, on="show")
    both["shared"] = np.minimum(both.end, both.until) - np.maximum(both.start, both.since)
    return both[both.shared > 0]


def sure_names(both: pd.DataFrame) -> tuple[float, float]:
    """In percent: the sure speech that is right, and the rightly named speech that is sure."""
    right, sure = both.name == both.truth, both.confidence >= SURE
    good = 100 * both.shared[right & sure].sum()
    return good / both.shared[sure].sum(), good / both.shared[right].sum()


def wrong_genders(both: pd.DataFrame, folder: Path) -> list[float]:
    """The percentage of women's speech that is not called female, and likewise of men's."""
    listed = (
        folder / "events.csv" if (folder / "events.csv").exists() else RADIO / "train/speech.csv"
    )
    with listed.open() as file:
        genders = {row["speaker"]: row["gender"][:1].lower() for row in csv.DictReader(file)}
    truth = both.truth.map(genders)
    wrong = both.gender.astype(str).str[0] != truth
    return [
        100 * both.shared[wrong & (truth == g)].sum() / both.shared[truth == g].sum() for g in "fm"
    ]


def in_reverse(archive: Path) -> pd.DataFrame:
    """The archive's turns, with the voices that they get if the last show is linked first."""
    labels = Labels.open(str(archive))
    ledger, model = labels.ledger, load_model(labels.archive.model_location)
    source = StoredSpeakers(labels, print).speakers.source
    shows = [ledger.speakers_of(place) for place in range(len(ledger.show))][::-1]
    voiceprints = [source.voiceprints(rows.tolist()) for rows in shows]
    speakers = Speakers.of(voiceprints, model, [ledger.seconds[rows] for rows in shows])
    link_all(speakers, Backend(model, "linking"))
    people = speakers.people(np.argsort(np.concatenate(shows)))
    found = labels.turns
    return pd.DataFrame(
        {
            "show": ledger.show[found.show].tolist(),
            "start": found.start / 100,
            "end": found.end / 100,
            "person": people[found.speaker].astype(str),
        }
    )


def system(work: Path, networks: bool, split: str = "eval", **cluster) -> Iterator[Row]:
    title, targets = ("both networks", NETWORKS) if networks else ("no networks", PLAIN)
    sets = {"crowd": TALK / split / "crowd", "radio": RADIO / split}
    alone = {}
    for name, folder in sets.items():
        what, archive = f"{title}, {folder.relative_to(SHARED)}", work / name
        spkarchive.index(audio=folder / "shows", archive=archive, **method(networks), **cluster)
        spkarchive.enroll(archive=archive, list=folder / "targets.csv", **cluster)
        turns = turns_of(archive)
        f, (confusion, der) = alone[name] = tracking_f(turns, folder), cross_show(turns, folder)
        yield at_least(f"{what}: tracking F", f, getattr(targets, f"{name}_f"), F)
        if name == "crowd":
            yield at_most(
                f"{what}: cross-show confusion", confusion, targets.crowd_confusion, PERCENT
            )
        else:
            yield at_most(f"{what}: cross-show DER", der, targets.radio_der, PERCENT)
        apart = abs(cross_show(in_reverse(archive), folder)[1] - der)
        yield at_most(
            f"{what}: cross-show DER in reverse order", apart, targets.order, "{:.1f} points apart"
        )
        right, share = sure_names(both := with_truth(turns, folder))
        yield at_least(f"{what}: right at confidence {SURE}", right, 95, PERCENT)
        yield at_least(
            f"{what}: at {SURE}, of the rightly named", share, targets.sure_share, PERCENT
        )
        for who, wrong in zip(("women", "men"), wrong_genders(both, folder), strict=True):
            yield at_most(f"{what}: {who}'s speech with the wrong gender", wrong, 2, PERCENT)

    mixed = shutil.copytree(work / "crowd", work / "mixed")
    spkarchive.index(audio=[sets["radio"] / "shows", SHARED / "clips"], archive=mixed, **cluster)
    spkarchive.enroll(archive=mixed, list=sets["radio"] / "targets.csv", **cluster)
    turns = turns_of(mixed)
    for name, folder in sets.items():
        what = f"{title}, {folder.relative_to(SHARED)} with the other set and the clips"
        lost = 100 * (alone[name][0] - tracking_f(turns, folder))
        yield at_most(f"{what}: F lost", lost, 2, "{:.1f} points")
        gained = cross_show(turns, folder)[1] - alone[name][1][1]
        yield at_most(f"{what}: cross-show DER gained", gained, 2, "{:.1f} points")

    audio, archive = [TALK / "dev/one-person", SHARED / "clips"], work / "one-person"
    spkarchive.index(audio=audio, archive=archive, **method(networks), **cluster)
    own = turns_of(archive)[lambda turns: turns.show.str.contains("interview")]
    seconds = own.groupby("person").seconds.sum()
    what = f"{title}, talk/dev/one-person among the clips: under one voice"
    yield at_least(what, 100 * seconds.max() / seconds.sum(), targets.one_person, PERCENT)


def rows() -> Iterator[Row]:
    for networks in (False, True):
        with tempfile.TemporaryDirectory() as work:
            yield from system(Path(work), networks)
