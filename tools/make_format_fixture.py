"""Writes tests/fixtures/format-<version>*.zip: small archives, with what they export.

One has an embedding network. Each has a failed file, names, corrections and an erased person.
Run it once for each new version of the archive's format. The files of earlier versions stay.
"""

import runpy
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import spkarchive
from spkarchive.archive.manifest import VERSION
from spkarchive.core.features.frames import SAMPLE_RATE
from spkarchive.core.models.statistics import Impostors
from spkarchive.formats.audio import AudioReader
from spkarchive.storage.models import load_model, save_model

TESTS = Path(__file__).parents[1] / "tests"
SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"
IMPOSTORS, SECONDS = 12, 30


def write_start(source: Path, target: Path, seconds: int = SECONDS) -> Path:
    (samples,) = AudioReader(str(source)).excerpts([(0, seconds)])
    target.parent.mkdir(exist_ok=True)
    soundfile.write(target, samples, SAMPLE_RATE)
    return target


def write_small_model(path: Path) -> Path:
    model, impostors = load_model(None), []
    for many in model.impostors:
        few = np.linspace(0, len(many) - 1, IMPOSTORS).astype(int)
        impostors.append(Impostors(many.counts[few], many.rounded[few], many.nuisance[:1]))
    save_model(replace(model, impostors=tuple(impostors), provenance={}), str(path))
    return path


def write_archive(folder: Path, with_network: bool) -> None:
    archive, shows = folder / "kept/archive", folder / "shows"
    for show in ("morning", "evening"):
        write_start(SAMPLE / f"shows/{show}.opus", shows / f"{show}.wav")
    (shows / "broken.mp3").touch()
    model = write_small_model(folder / "model.zip")
    networks: dict = {"networks": False}
    if with_network:
        write_network = runpy.run_path(str(TESTS / "support/tiny_network.py"))["write_network"]
        networks = {"embedding": write_network(folder / "tiny.onnx"), "no_segmentation": True}
    spkarchive.index(audio=[shows], archive=archive, model=model, workers=1, **networks)
    clip = write_start(SAMPLE / "enrol/cori.opus", folder / "cori.wav", 15)
    spkarchive.enroll(archive=archive, name="cori", audio=[clip])
    spkarchive.enroll(archive=archive, name="presenter", voice="v0001")
    for name, start in (("guest", 8), ("erased", 22)):
        where = {"show": "morning", "start": start, "end": start + 4}
        spkarchive.fix(archive=archive, action="assign", name=name, **where)
    spkarchive.forget(archive=archive, name="erased", yes=True)
    for labels in ("speaker", "voice", "name"):
        spkarchive.export(archive=archive, output=folder / "kept" / labels, labels=labels)
    shutil.rmtree(archive / "logs")  # Their tracebacks hold the checkout's path.


def main() -> None:
    for suffix in ("", "-network"):
        with tempfile.TemporaryDirectory(prefix="radio-", dir="/tmp") as folder:
            write_archive(Path(folder), with_network=bool(suffix))
            name = TESTS / "fixtures" / f"format-{VERSION}{suffix}"
            print(shutil.make_archive(str(name), "zip", Path(folder, "kept")))


if __name__ == "__main__":
    main()
