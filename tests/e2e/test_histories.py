"""Random histories of an archive, with an I/O error or a kill at a random file operation.

Each command runs on two archives of the same audio, and is disturbed on one of them. Either it
fails there and says so, or the two are equal. After a failure, what a user would do next makes
them equal. Only the disturbed archive is ever restored from its backup, which never deletes.
"""

import random
import shutil
import zlib
from contextlib import nullcontext
from functools import partial
from itertools import count

import pytest
import soundfile
from file_faults import Fault, Killed, faulty
from people_helpers import RATE, everything_in, samples_of

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.archive.shows import read_features
from spkarchive.compute.pool import InProcessPool
from spkarchive.errors import UserError
from spkarchive.identities.history import history

STEPS = (
    *("enroll", "retag", "fix", "undo", "grow", "attach", "forget"),
    *("repeat", "move", "restore", "redo", "remove", "record"),
)
SOUNDS = [(show, start) for show in ("morning", "evening", "interview") for start in (4, 34)]
SECONDS = 24


def results(archive):
    """All that a user can see, and the features that later results come from."""
    labels = Labels.open(str(archive))
    turns, names = labels.turns, [*labels.people.names, None]
    columns = turns.show, turns.start, turns.end, turns.voice, turns.name, turns.confidence
    return {
        "shows": {
            show.id: (show.seconds, [file.location for file in show.files], show.problem)
            for show in labels.archive.shows.values()
        },
        "features": {
            show.id: zlib.crc32(read_features(labels.archive.features_location(show)))
            for show in labels.archive.shows.values()
        },
        "edits": [entry.says for entry in history(labels)],
        "turns": sorted(
            (labels.shows[show].id, start, end, voice, names[name], round(confidence, 3))
            for show, start, end, voice, name, confidence in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ),
    }


class History:
    def __init__(self, folder, sample, seed):
        self.random, self.sample, self.numbers = random.Random(seed), sample, count()
        self.audio, self.backup = folder / "audio", folder / "backup"
        self.calm, self.disturbed = folder / "calm", folder / "disturbed"
        self.unused = self.random.sample(SOUNDS, len(SOUNDS))
        self.files = {}
        """The show, start and seconds of the sound in each file that is not removed."""
        self.erased = []
        """Bytes that the archive must never hold again."""
        self.log = []

    def run(self, command, repeatable=True, **settings):
        """`command` is a function of the Python API."""
        with faulty(Fault(), self.calm, self.audio) as counted:
            command(archive=self.calm, **settings)
        expected = results(self.calm)
        kind = self.random.choice(["error", "kill"])
        most = counted.changes if kind == "kill" else counted.operations
        fault = Fault(kind, int(self.random.random() * most))
        try:
            with faulty(fault, self.disturbed, self.audio):
                failed = bool(command(archive=self.disturbed, **settings).exit_status())
        except (UserError, OSError, Killed):
            failed = True
        self.log.append(f"{command.__name__} {settings}: {kind} at {fault.struck}; {failed=}")
        assert fault.struck or not failed
        if failed:
            self.back_up()
            self.recover(partial(command, **settings), repeatable, expected)
        assert results(self.disturbed) == expected
        self.back_up()

    def recover(self, command, repeatable, expected):
        """Run the command again, unless its edit holds: then the nightly run must do the rest."""
        if repeatable or results(self.disturbed)["edits"] != expected["edits"]:
            assert not command(archive=self.disturbed).exit_status()
        else:
            self.nightly(self.disturbed)

    def nightly(self, archive):
        assert not spkarchive.index(audio=[self.audio], archive=archive).exit_status()

    def back_up(self):
        if self.disturbed.exists():
            shutil.copytree(self.disturbed, self.backup, dirs_exist_ok=True)

    def index(self, **settings):
        self.run(spkarchive.index, audio=[self.audio], **settings)

    def check(self):
        """What must hold whatever the undisturbed archive does."""
        shows = results(self.disturbed)["shows"].values()
        assert {files[0]: seconds for seconds, files, _ in shows} == {
            str(file): seconds for file, (_, _, seconds) in self.files.items()
        }
        stored = everything_in(self.disturbed)
        assert not [trace for trace in self.erased if trace in stored]

    def write(self, file, show, start, seconds, title=None):
        file.parent.mkdir(exist_ok=True)
        samples = samples_of(self.sample / f"shows/{show}.opus")
        with soundfile.SoundFile(file, "w", RATE, 1, "PCM_16") as sound:
            if title:
                sound.title = title
            sound.write(samples[round(start * RATE) :][: seconds * RATE])
        self.files[file] = show, start, seconds

    def a_file(self):
        return self.random.choice(sorted(self.files))

    def a_turn(self):
        """None if nobody is left."""
        turns = [turn for turn in results(self.calm)["turns"] if turn[2] - turn[1] > 300]
        return self.random.choice(turns) if turns else None

    def a_name(self):
        return f"Person{next(self.numbers):03}"

    def record(self):
        if self.unused:
            self.write(self.audio / f"{next(self.numbers)}.wav", *self.unused.pop(), SECONDS - 4)
        self.index()

    def repeat(self):
        show, start, _ = self.files[self.a_file()]
        number = next(self.numbers)
        self.write(self.audio / f"{number}.wav", show, start + number / 10, SECONDS - 8)
        self.index()

    def retag(self):
        self.write(file := self.a_file(), *self.files[file], title="x" * next(self.numbers))
        self.index()

    def move(self):
        file = self.a_file()
        self.files[file.rename(self.audio / f"{next(self.numbers)}.wav")] = self.files.pop(file)
        self.index()

    def grow(self):
        show, start, seconds = self.files[file := self.a_file()]
        with soundfile.SoundFile(file) as sound:
            title = sound.title
        self.write(file, show, start, min(seconds + 2, SECONDS), title)
        self.index()

    def redo(self):
        self.index(speakers=self.random.choice([1, 2, 3]))

    def remove(self):
        if len(self.files) > 1:
            del self.files[file := self.a_file()]
            self.run(spkarchive.remove, shows=[str(file)], yes=True)

    def enroll(self):
        clip = self.sample / f"enrol/{self.random.choice(['john', 'cori', 'ljspeech'])}.opus"
        self.run(spkarchive.enroll, name=self.a_name(), audio=[clip], end=15)

    def attach(self):
        names = [self.a_name(), *Labels.open(str(self.calm)).people.names]
        (people := self.audio.with_name("people.csv")).write_text("\n".join(["name", *names]))
        self.run(spkarchive.attach, action="people", files=[people])

    def fix(self):
        if turn := self.a_turn():
            show, start, end, voice, name, _ = turn
            where = {"show": show, "start": start / 100, "end": end / 100}
            choices = [{"action": "assign", "name": self.a_name(), **where}]
            if name:
                choices.append({"action": "not", "name": name, **where})
                choices.append({"action": "rename", "name": name, "new_name": self.a_name()})
            if voice:
                choices.append({"action": "ignore", "voices": [f"v{voice}"]})
                choices.append({"action": "assign", "name": f"v{voice}", **where, "end": None})
            self.run(spkarchive.fix, repeatable=False, **self.random.choice(choices))

    def undo(self):
        edits = Labels.open(str(self.calm)).edits
        if edits and edits[-1].action not in ("enroll", "forget"):
            self.run(spkarchive.fix, repeatable=False, action="undo")

    def forget(self):
        if (turn := self.a_turn()) and (who := turn[4] or (turn[3] and f"v{turn[3]}")):
            archive = Labels.open(str(self.calm)).archive
            features = read_features(archive.features_location(archive.shows[turn[0]]))
            self.erased.append(features[(turn[1] + turn[2]) // 2].tobytes())
            self.erased += [turn[4].encode()] if turn[4] else []
            self.run(spkarchive.forget, repeatable=self.random.random() < 0.5, name=who, yes=True)

    def restore(self):
        shutil.rmtree(self.disturbed)
        shutil.copytree(self.backup, self.disturbed)
        assert results(self.disturbed) == results(self.calm)
        self.index()


def live_through(steps, folder, sample, seed, monkeypatch):
    # In this process, so that the workers' file operations meet the faults too.
    monkeypatch.setattr(
        "spkarchive.indexing.session.open_pool", lambda *_, **__: nullcontext(InProcessPool())
    )
    story = History(folder, sample, seed)
    for step in ("record", "record", *steps):
        try:
            getattr(story, step)()
            story.check()
        except BaseException as error:
            error.add_note("\n".join([*story.log, f"in the step {step}"]))
            raise


def test_each_step_once(tmp_path, sample, monkeypatch):
    live_through(STEPS, tmp_path, sample, 0, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 3))
def test_random_steps(tmp_path, sample, monkeypatch, seed):
    steps = random.Random(seed).choices(STEPS, k=16)
    live_through([*steps, "restore"], tmp_path, sample, seed, monkeypatch)
