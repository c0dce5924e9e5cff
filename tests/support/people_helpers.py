"""An archive of the sample, asked about its people through the command line."""

import gzip
import io
import json
import shutil
import zipfile
from functools import cache

import numpy as np
import soundfile
from archive_helpers import contents
from scoring_helpers import validate

from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.audio import AudioReader

RATE = 16000


@cache
def samples_of(path):
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def splice(path, *pieces):
    """A WAV file of pieces (file, start, end)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = [samples_of(file)[int(start * RATE) : int(end * RATE)] for file, start, end in pieces]
    soundfile.write(path, np.concatenate(parts), RATE, "PCM_16")
    return path


def everything_in(archive):
    """Every file's name and bytes, unpacked."""
    found = []
    for name, content in contents(archive).items():
        if name.endswith(".zip") and not name.startswith("models"):
            with zipfile.ZipFile(io.BytesIO(content)) as zipped:
                members = [zipped.read(member) for member in zipped.namelist()]
            found += [name.encode(), *members]
        elif not name.startswith("models"):
            found += [name.encode(), gzip.decompress(content) if name.endswith(".gz") else content]
    return b"\0".join(found)


class Desk:
    """Every report is checked against its schema."""

    def __init__(self, cli, cluster, sample, archive):
        self.cli, self.cluster, self.sample, self.archive = cli, cluster, sample, archive
        self.truth = read_annotations(sample / "shows")

    def copy(self, folder):
        return Desk(
            self.cli, self.cluster, self.sample, shutil.copytree(self.archive, folder / "a")
        )

    def run(self, *arguments):
        return self.cli(*arguments, "--archive", self.archive)

    def __call__(self, *arguments, status=0):
        result = self.run(*arguments, "--json")
        assert result.exit_code == status, result.output
        report = json.loads(result.stdout)
        validate(report, f"reports/{arguments[0]}")
        return report

    def refusal(self, *arguments, status=1):
        result = self.run(*arguments)
        assert result.exit_code == status, result.output
        return result.stderr

    def index(self, *arguments):
        return self("index", *arguments, "--cluster", self.cluster)

    def clip(self, name):
        return self.sample / "enrol" / f"{name}.opus"

    def show(self, name):
        return self.sample / "shows" / f"{name}.opus"

    def turns(self, *arguments):
        return self("find", *arguments)["turns"]

    def speaker_at(self, show, start, end):
        """By the reference."""
        return max(
            self.truth[show].turns, key=lambda t: min(t.end, end) - max(t.start, start)
        ).speaker

    def voices(self):
        """Each person's voice, known by who the reference has in its sample."""
        return {
            self.speaker_at(v["sample_show"], v["sample_start"], v["sample_end"]): v["voice"]
            for v in reversed(self("voices")["voices"])
        }

    def f(self, name, turns):
        """The F of turns against a person's in the reference, by counting tenths of a second."""
        found = {(t["show"], n) for t in turns for n in _tenths(t["start"], t["end"])}
        true = {
            (show, n)
            for show, reference in self.truth.items()
            for turn in reference.turns
            if turn.speaker == name
            for n in _tenths(turn.start, turn.end)
        }
        return 2 * len(found & true) / (len(found) + len(true))


def _tenths(start, end):
    return range(round(10 * start), round(10 * end))
