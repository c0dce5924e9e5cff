"""Voices and names on 10,000 hours: simulated speakers, in real stores, through the real commands.

Each show is an hour of 30 speakers: 10 of 2,000 regulars, and 20 who are never back. One
regular is the sample's John, who speaks in every fifth show. It takes 5 GB of temporary disk.

    python -m benchmarks.archive_scale build ARCHIVE HOURS      only makes the archive
"""

import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import spkarchive
from benchmarks.costs import Cost, cost_of, measured
from benchmarks.rows import Row, at_least, at_most
from spkarchive.core.turns import Turns

NEEDS_SHARED = False
HOURS = 10_000
SPEAKERS, REGULARS_PER_SHOW, REGULARS, TURNS = 30, 10, 2000, 150
JOHN, JOHNS_SHOWS = 0, 5
DAY = 24
PERSON, SESSION, JOHNS_SHARE = 0.46, 0.88, 0.37
"""Such that a person scores about 0.6 on themselves by GMM, as in real shows; by SVM, less."""
SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"


def people_of(hour):
    rng = np.random.default_rng([1, hour])
    regulars = 1 + rng.choice(REGULARS - 1, REGULARS_PER_SHOW, replace=False)
    if hour % JOHNS_SHOWS == 0:
        regulars[0] = JOHN
    others = SPEAKERS - REGULARS_PER_SHOW
    return np.r_[regulars, REGULARS + others * hour + np.arange(others)]


class Station:
    """A supervector is the impostors' mean, plus a person, plus a session."""

    def __init__(self, model):
        from spkarchive.core.diarization.enrolment import enrolled_voiceprint, speakers_in
        from spkarchive.indexing.diarizing import decode

        self.model = model
        clip = decode(str(SAMPLE / "enrol" / "john.opus"), None, None).features
        self.john = enrolled_voiceprint(speakers_in(clip, model)[0], model)
        impostors = [found.statistics().supervectors() for found in model.impostors]
        self.centres = [vectors.mean(axis=0) for vectors in impostors]
        self.spreads = [vectors.std(axis=0) for vectors in impostors]
        # Windows at different places of one long noise are as good as fresh noise, and cost less.
        self.noise = np.random.default_rng(0).standard_normal(1 << 24, np.float32)

    def diarization(self, hour):
        from spkarchive.core.diarization.result import Diarization
        from spkarchive.core.models.classes import COMMON, space_of

        people = people_of(hour)
        edges = np.linspace(0, 360_000, TURNS + 1, dtype=np.int32)
        turns = np.c_[edges[:-1], edges[1:] - 50, np.arange(TURNS, dtype=np.int32) % SPEAKERS]
        gender = np.where(people == JOHN, 1, people % 2)
        band = (people >= REGULARS) & (people % 3 == 0)
        matched = self._statistics(people, space_of(gender, band), hour)
        common = self._statistics(people, np.full(SPEAKERS, COMMON), hour)
        music, embeddings = np.zeros((0, 2), np.int32), np.zeros((SPEAKERS, 0), np.float32)
        return Diarization(Turns.from_rows(turns), music, gender, band, matched, common, embeddings)

    def _statistics(self, people, spaces, hour):
        from spkarchive.core.models.statistics import Statistics

        vectors = []
        for number, (person, space) in enumerate(
            zip(people.tolist(), spaces.tolist(), strict=True)
        ):
            own = self.centres[space] + PERSON * self._noise(5 * person + space, space)
            if person == JOHN:
                own = JOHNS_SHARE * self.john.statistics[space].supervectors()
            session = (1 << 23) + 5 * (SPEAKERS * hour + number) + space  # No two are the same.
            vectors.append(own + SESSION * self._noise(session, space))
        counts = np.array([11_750 * self.model.ubms[space].weights for space in spaces])
        return Statistics.from_supervectors(counts, np.array(vectors))

    def _noise(self, place, space):
        spread = self.spreads[space]
        return spread * self.noise[place : place + spread.size].reshape(spread.shape)


def show_at(hour, recipe):
    from spkarchive.archive.catalog import Show

    name = f"{datetime(2020, 1, 1) + timedelta(hours=hour):%Y-%m-%d/%H%M}"
    return Show(
        **{"id": name, "location": f"/radio/{name}.mp3", "size": 0, "body": "", "losses": ""},
        **{"fingerprint": f"{hour:032x}", "seconds": 3600.0, "speech_seconds": 3525.0},
        **{"choices": {}, "speakers": SPEAKERS, "features_key": "0", "features_bytes": 0},
        **{"recipe_key": recipe.key, "statistics_key": recipe.statistics_key},
        **{"summary_key": "0", "summary_bytes": 1},
    )


def build(root, hours):
    """The tables and ledger of `hours` shows, and the summaries of one more day."""
    from spkarchive.archive.shows import speech_seconds, write_summary
    from spkarchive.archive.tables import ROWS_PER_PART, Table, write_part
    from spkarchive.identities.linking import enter_shows
    from spkarchive.identities.update import writer_of
    from spkarchive.storage.models import load_model

    def table_of(show, found):
        arrays = {"turns": found.turns.rows(), "music": found.music, "gender": found.gender}
        arrays |= {
            "band": found.band,
            "embedding": found.embeddings,
            "speech_seconds": speech_seconds(found),
        }
        for space, statistics in (("matched", found.matched), ("common", found.common)):
            arrays[f"{space}_counts"] = statistics.counts
            arrays[f"{space}_supervector"] = statistics.supervectors()
        sizes = {"turn": TURNS, "region": 0, "speaker": SPEAKERS}
        return Table([show], arrays, {dim: np.zeros(n, np.int32) for dim, n in sizes.items()})

    hours = int(hours)
    spkarchive.enroll(
        archive=root, name="Cori", audio=[SAMPLE / "enrol" / "cori.opus"], networks=False
    )
    with writer_of(root) as archive:
        station, recipe = Station(load_model(archive.model_location)), archive.manifest.recipe
        step, parts = ROWS_PER_PART // (1 + SPEAKERS), []
        for first in range(0, hours, step):
            tables = []
            for hour in range(first, min(first + step, hours)):
                archive.shows.put(show := show_at(hour, recipe))
                tables.append(table_of(show, station.diarization(hour)))
            parts.append(write_part(root, Table.joined(tables)))
        archive.change(tables=parts)
        ledger = enter_shows(archive, [])
        ledger.voice[:] = 1 + np.concatenate([people_of(hour) for hour in range(hours)])
        ledger.confidence[:], ledger.next_voice[0] = 0.99, ledger.voice.max() + 1
        ledger.write(root)
        for hour in range(hours, hours + DAY):
            location = archive.summary_location(show_at(hour, recipe))
            attrs = {"show": {}, "grown_from": "", "statistics_key": recipe.statistics_key}
            write_summary(location, station.diarization(hour), attrs)


def add_day(root, hours):
    """Starts workers, and does what `index` does once they have left the summaries of a day."""
    from spkarchive.compute.profiles import ClusterOptions
    from spkarchive.compute.startup import open_pool
    from spkarchive.identities.update import update_identities, writer_of
    from spkarchive.indexing.compaction import compact_tables
    from spkarchive.progress import SILENT

    with writer_of(root) as archive, open_pool(ClusterOptions()) as pool:
        for hour in range(int(hours), int(hours) + DAY):
            archive.shows.put(show_at(hour, archive.manifest.recipe))
        compact_tables(archive, SILENT)
        update_identities(archive, pool, SILENT)


def cost_rows(what: str, cost: Cost, seconds: float) -> Iterator[Row]:
    yield at_most(what, cost.seconds, seconds, "{:.1f} s", f" ({cost.cpu_seconds:.1f} CPU s)")
    yield at_most(f"{what}: memory", cost.megabytes / 1000, 2, "{:.1f} GB")


def rows(hours: int = HOURS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        root = f"{folder}/archive"
        cost_of("-m", "benchmarks.archive_scale", "build", root, hours)
        measured("track", "--archive", root)  # It also makes the sign hashes.
        yield from rows_of(root, hours)


def rows_of(root: str, hours: int) -> Iterator[Row]:
    from spkarchive.archive.labels import Labels

    clip, title = SAMPLE / "enrol" / "john.opus", f"{hours:,} hours"
    for what, seconds, arguments in (
        ("find --like", 15, ("find", "--like", clip)),
        ("a new name, tracked everywhere", 15, ("enroll", "John", clip)),
        ("voices", 2, ("voices",)),
    ):
        yield from cost_rows(f"{title}: {what}", measured(*arguments, "--archive", root), seconds)
    day = cost_of("-m", "benchmarks.archive_scale", "add_day", root, hours)
    yield from cost_rows(f"{title}: one more day, linked and tracked", day, 15)

    labels = Labels.open(root)
    people = np.array([people_of(hour) for hour in range(hours + DAY)])
    named = np.zeros(people.size, bool)
    named[labels.turns.speaker[labels.turns.name == labels.people.index_of("John")]] = True
    john, voices = people.ravel() == JOHN, labels.ledger.voice.reshape(people.shape)
    known = np.isin(people[hours:], people[:hours])
    for what, right in (
        ("John's shows in which he is named", named[john]),
        ("speakers named John who are John", john[named]),
        ("that day's regulars who get their voice", (voices == 1 + people)[hours:][known]),
        ("that day's strangers who get a new one", voices[hours:][~known] > voices[:hours].max()),
    ):
        yield at_least(f"{title}: {what}", 100 * right.mean(), 95, "{:.1f} %")


if __name__ == "__main__":
    {"build": build, "add_day": add_day}[sys.argv[1]](*sys.argv[2:])
