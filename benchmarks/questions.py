"""`find`, `attach` and the table exports on 10,000 hours of simulated turns and words.

Each show is an hour of 150 turns and 10,000 words, which follow Zipf's law. 500 of the 2,000
regular speakers have a name and a party. It takes four minutes and 2 GB of temporary disk.

    python -m benchmarks.questions [HOURS]
"""

import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

import spkarchive
from benchmarks.costs import measured
from benchmarks.rows import Row
from spkarchive.archive.attachments import Source
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit, add_edit
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.matches import Matches
from spkarchive.archive.reader import summary_name
from spkarchive.archive.transcripts import WORDS_PER_FILE, write_transcripts
from spkarchive.core.turns import Turn
from spkarchive.core.words import Words
from spkarchive.formats.writers import format_srt
from spkarchive.identities.update import writer_of
from spkarchive.station.attaching import Attachment

NEEDS_SHARED = False
HOURS = 10_000
FRAMES, SPEAKERS, TURNS, WORDS = 360_000, 30, 150, 10_000
"""In each show."""
REGULARS, NAMES, PARTIES, VOCABULARY = 2000, 500, 8, 200_000
SRT_HOURS = 100
TARGET_SECONDS, TARGET_MB = 2, 2000
FIRST_HOUR = datetime(2020, 1, 1)
CLIP = Path(spkarchive.__file__).parent / "data/sample/enrol/cori.opus"


def show_id(hour: int) -> str:
    return f"{FIRST_HOUR + timedelta(hours=hour):%Y-%m-%d/%H%M}"


def word(rank: int) -> str:
    """Frequent words are short."""
    letters = np.base_repr(rank * 37 + 36, 36).lower()
    return letters.translate(str.maketrans("0123456789", "áéíóúàèìòù"))


class Language:
    def __init__(self) -> None:
        self._words = np.array(list(map(word, range(VOCABULARY))), object)
        weights = np.cumsum(1 / (np.arange(VOCABULARY) + 2.7))
        self._shares = weights / weights[-1]

    def spoken_in(self, hour: int) -> Words:
        rng = np.random.default_rng([3, hour])
        text = self._words[np.searchsorted(self._shares, rng.random(WORDS))]
        text[rng.random(WORDS) < 1 / 15] += "."
        edges = np.sort(rng.integers(0, FRAMES, WORDS + 1, np.int32))
        return Words(text.tolist(), edges[:-1], edges[1:] + 1)


def write_turns(root: str, hours: int) -> None:
    """A catalog, a ledger, names and matches: all that a question reads."""
    spkarchive.enroll(archive=root, name="Cori", audio=[CLIP])
    with writer_of(root) as archive:
        recipe = archive.manifest.recipe
        shows = [
            Show(
                *(show_id(hour), f"/radio/{show_id(hour)}.mp3", 0, f"{hour:032x}", "", 3600.0, ""),
                *({}, 3525.0, SPEAKERS, recipe.key, recipe.statistics_key, "0", 0, "0", 1),
            )
            for hour in range(hours)
        ]
        for show in shows:
            archive.shows.put(show)
        archive.commit()
    rng, rows = np.random.default_rng(0), np.arange(hours * SPEAKERS)
    voices = np.where(rows % 3 == 0, rng.integers(1, REGULARS + 1, len(rows)), REGULARS + 1 + rows)
    voices[rows % SPEAKERS == 1] = 0
    edges = np.linspace(0, FRAMES, TURNS + 1, dtype=np.int32)
    ledger = Ledger.of(
        show=[show.id for show in shows],
        summary=list(map(summary_name, shows)),
        speaker_show=rows // SPEAKERS,
        voice=voices,
        seconds=np.full(len(rows), 3525 / SPEAKERS),
        confidence=np.full(len(rows), 0.95),
        gender_score=voices % 2 * 2 - 1,
        turn_speaker=(SPEAKERS * np.arange(hours)[:, None] + np.arange(TURNS) % SPEAKERS).ravel(),
        turn_frames=np.tile(np.c_[edges[:-1], edges[1:] - 50], (hours, 1)),
        next_voice=[voices.max() + 1],
    )
    ledger.write(root)
    names = [f"Member {number}" for number in range(NAMES)]
    for number, name in enumerate(names):
        add_edit(root, Edit(action="assign", name=name, voices=[number + 1]))
    heard = voices[ledger.turn_speaker]
    named = (heard > 0) & (heard <= NAMES)
    found = np.c_[ledger.turn_show, ledger.turn_frames, heard - 1][named].astype(np.int32)
    matches = Matches.read(root, voiceprints=True)
    name = np.array(names, ledger.show.dtype)
    results = {"show": ledger.show, "show_key": ledger.show, "name": name, "name_key": name}
    results |= {"log_odds": np.zeros(len(found), np.float32)}
    results |= {"found": found, "confidence": np.full(len(found), 0.9, np.float32)}
    kept = {"options": matches.options, "voiceprints": matches.voiceprints * NAMES}
    Matches(**results, **kept).write(root, matches.voiceprints[0].statistics[0].sums.shape)


def write_words(root: str, hours: range, language: Language) -> None:
    """As `attach transcripts` stores them, without the files that it would read."""
    attachment, step = Attachment(Labels.open(root), "transcripts"), WORDS_PER_FILE // WORDS
    for first in range(0, len(hours), step):
        shows = {show_id(hour): language.spoken_in(hour) for hour in hours[first : first + step]}
        write_transcripts(root, name := attachment.new_file(), shows, {})
        attachment.sources += [Source(f"/words/{s}.srt", "0" * 16, {name: [s]}) for s in shows]
    attachment.save("simulated words")


def write_files(folder: Path, hours: int, language: Language) -> None:
    """What a user attaches: a schedule of half-hours, a list of people, and some subtitles."""
    starts = (FIRST_HOUR + timedelta(minutes=30 * n + 5) for n in range(2 * hours))
    rows = (f"Programme {n % 48},{t},30,Host {n % 48}\n" for n, t in enumerate(starts))
    (folder / "schedule.csv").write_text("title,start,length,presenter\n" + "".join(rows))
    people = (f"Member {n},Party {n % PARTIES}\n" for n in range(NAMES))
    (folder / "people.csv").write_text("name,party\n" + "".join(people))
    for hour in range(min(hours, SRT_HOURS)):
        words, path = language.spoken_in(hour), folder / "words" / f"{show_id(hour)}.srt"
        cues = [words[first:last] for first, last in pairwise(range(0, WORDS + 1, 10))]
        turns = [Turn(cue.start[0] / 100, cue.end[-1] / 100, "") for cue in cues]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(format_srt(turns, [" ".join(cue.text) for cue in cues]), "utf-8")


def rows(hours: int = HOURS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, root, language = Path(name), f"{name}/archive", Language()

        def row(what: str, *arguments: object, has_target: bool = False) -> Row:
            cost = measured(*arguments, "--archive", root)
            shown = f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB)"
            missed = has_target and (cost.seconds > TARGET_SECONDS or cost.megabytes > TARGET_MB)
            target = f"{TARGET_SECONDS} s and {TARGET_MB} MB or less" * has_target
            return Row(f"{hours:,} h: {what}", shown, target, missed)

        write_turns(root, hours)
        write_files(folder, hours, language)
        write_words(root, range(hours), language)
        yield row(f"attach {2 * hours:,} programmes", "attach", "schedule", folder / "schedule.csv")
        yield row(f"attach {NAMES} people", "attach", "people", folder / "people.csv")
        yield row(f"attach {SRT_HOURS} h of SRT", "attach", "transcripts", folder / "words")
        for what, *question in (
            ("a word, 1 in a million", "--text", word(90_000)),
            ("a word, 1 in 100,000", "--text", word(9000)),
            ("two common words in a row", "--text", f"{word(100)} {word(200)}"),
            ("one person's word, 1 in 10,000", "Member 7", "--text", word(900)),
            ("the commonest word, --limit 100", "--text", word(0), "--limit", 100),
        ):
            yield row(f"find --text: {what}", "find", *question, has_target=True)
        yield row("find --text: a word, 1 in 10,000", "find", "--text", word(900))
        yield row("find --by party", "find", "--by", "party", has_target=True)
        yield row("find --by gender", "find", "--by", "gender")
        yield row("find NAME --by programme", "find", "Member 7", "--by", "programme")
        yield row("export --format parquet", "export", "--format", "parquet", "-o", folder / "out")


if __name__ == "__main__":
    for line in rows(*map(int, sys.argv[1:])):
        print(*line[:3], sep="  |  ", flush=True)
