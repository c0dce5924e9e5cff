"""Short shows cut from the sample, and an archive driven through the command line."""

import json
import os
import zipfile
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
import zarr
from scoring_helpers import validate

import spkarchive
from spkarchive.archive.reader import Archive
from spkarchive.compute.pool import InProcessPool
from spkarchive.formats.audio import AudioReader
from spkarchive.identities.update import writer_of

RATE = 16000


@cache
def _speech():
    show = Path(spkarchive.__file__).parent / "data/sample/shows/morning.opus"
    return np.concatenate(list(AudioReader(str(show)).blocks()))


def speech(start, seconds=8):
    return _speech()[start * RATE : (start + seconds) * RATE]


def record(path, start, seconds=8, title=None):
    """A WAV or FLAC file of the sample's speech. Each `start` gives other content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.suffix[1:]
    with soundfile.SoundFile(os.fsencode(path), "w", RATE, 1, "PCM_16", format=kind) as file:
        if title:
            file.title = title
        file.write(np.round(speech(start, seconds).clip(-1, 1) * 32767).astype(np.int16))
    return path


def drop_sound_print(station, show):
    """Format 1 had none, so the next run takes it from the stored features."""
    with writer_of(str(station.archive)) as archive:
        archive.shows.put(archive.shows[show]._replace(sound=()))
        archive.commit()


def flip_a_bit(path):
    """Damage that changes no size, inside the largest member of a store."""
    with zipfile.ZipFile(path) as zipped:
        member = max(zipped.infolist(), key=lambda member: member.file_size)
    content = bytearray(Path(path).read_bytes())
    content[member.header_offset + 100 + member.file_size // 4] ^= 1
    Path(path).write_bytes(content)


def describe(path):
    """What plain Zarr finds in a store, zipped or not, in the form of schemas/datasets/."""
    with zarr.storage.ZipStore(path) if Path(path).is_file() else nullcontext(path) as store:
        group = zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=False)
        arrays = {name: array.metadata.to_dict() for name, array in group.arrays()}
    variables = {
        name: {"dims": list(found["dimension_names"]), "dtype": found["data_type"]}
        for name, found in arrays.items()
    }
    return {"attributes": dict(group.attrs), "variables": variables}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def results_in(folder):
    """Without the hidden record of what `export` wrote."""
    return {name: content for name, content in contents(folder).items() if name[0] != "."}


class Station:
    """A folder of audio and its archive. Every report is checked against its schema.

    Without a `cluster`, the workers' tasks run in this process.
    """

    def __init__(self, cli, cluster, folder):
        self.cli, self.cluster, self.folder = cli, cluster, folder
        self.audio, self.archive = folder / "audio", folder / "archive"
        self.audio.mkdir(parents=True, exist_ok=True)

    def run(self, command, *flags):
        where = ("--cluster", self.cluster) if command == "index" and self.cluster else ()
        own = patch(
            "spkarchive.indexing.session.open_pool", lambda *_: nullcontext(InProcessPool())
        )
        with nullcontext() if self.cluster else own:
            return self.cli(command, "--archive", self.archive, *where, *flags)

    def report(self, command, *flags, status=0):
        result = self.run(command, *flags, "--json")
        assert result.exit_code == status, result.output
        report = json.loads(result.stdout)
        validate(report, f"reports/{command}")
        return report

    def index(self, *flags, status=0):
        return self.report("index", self.audio, *flags, status=status)

    def counts(self, *flags):
        """What a run of `index` did."""
        report = self.index(*flags)
        keys = ("new", "redone", "moved", "copies", "retagged", "removed", "excluded")
        return {key: report[key] for key in keys if report[key]}

    def shows(self):
        return dict(Archive(str(self.archive)).shows)

    def results(self):
        """The turns with each kind of label."""
        return [self.export("--labels", labels) for labels in ("speaker", "voice", "name")]

    def export(self, *flags):
        output = self.folder / f"export-{os.urandom(4).hex()}"
        self.report("export", "-o", output, *flags)
        return results_in(output)

    def stores(self, folder):
        return sorted(path for path in (self.archive / folder).rglob("*") if path.is_file())
