"""Writes tests/fixtures/format-<version>.zip: a small archive, its model, and its exports.

Run it once for each new version of the archive's format. The files of earlier versions stay.
"""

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

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
SAMPLE = Path(spkarchive.__file__).parent / "data" / "sample"
IMPOSTORS, SECONDS = 12, 30


def write_start(source: Path, target: Path) -> Path:
    (samples,) = AudioReader(str(source)).excerpts([(0, SECONDS)])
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


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="radio-") as temporary:
        folder = Path(temporary)
        kept, archive = folder / "kept", folder / "kept" / "archive"
        for show in ("morning", "evening"):
            write_start(SAMPLE / f"shows/{show}.opus", folder / f"shows/{show}.wav")
        (folder / "shows/broken.mp3").touch()
        model = write_small_model(folder / "model.zip")
        spkarchive.index(audio=[folder / "shows"], archive=archive, model=model, workers=1)
        clip = write_start(SAMPLE / "enrol/cori.opus", folder / "cori.wav")
        spkarchive.enroll(archive=archive, name="cori", audio=[clip])
        for labels in ("speaker", "voice", "name"):
            spkarchive.export(archive=archive, output=kept / labels, labels=labels)
        print(shutil.make_archive(str(FIXTURES / f"format-{VERSION}"), "zip", kept))


if __name__ == "__main__":
    main()
