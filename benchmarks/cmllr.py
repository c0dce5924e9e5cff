"""What the CMLLR-SVM scorer does for clustering on the development sets, without networks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import spkarchive
from benchmarks.material import RADIO, SHARED, TALK
from benchmarks.rows import Row
from spkarchive.compute.pool import InProcessPool
from spkarchive.progress import SILENT
from spkarchive.storage.models import load_model
from spkarchive.training.options import AnnotatedShows
from spkarchive.tuning.clustering import WRONG, clustering_sweep
from spkarchive.tuning.selection import choose, loss
from spkarchive.tuning.shows import RunContext, decoded, find_shows

SETS = (RADIO / "dev/shows", TALK / "dev/panels")
WEIGHTS = (0, 0.3, 1)


def by_weight(model_file: Path, work: Path) -> Iterator[Row]:
    """Each weight at the threshold that `tune` would choose for it."""
    trained, context = (
        load_model(str(model_file)),
        RunContext(InProcessPool(), SILENT, 0.25, str(work)),
    )
    decision = trained.tuning.clustering[f"{trained.tuning.method}/statistics"]
    for folder in SETS:
        shows = decoded(find_shows(AnnotatedShows(audio=str(folder)), SILENT), trained, context)
        for weight in WEIGHTS:
            model = trained.with_parameters({"cmllr_weight": weight})
            [errors] = clustering_sweep(shows, model, context, "statistics", [decision])
            der = loss(choose([decision], errors[None]).errors.sum(axis=0), WRONG)
            yield Row(f"{folder.relative_to(SHARED)}: DER at `cmllr_weight` {weight}", f"{der:.2%}")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        spkarchive.impostors(
            corpus=[RADIO / "train/speech"],
            max_shows=160,
            networks=False,
            model_parameters={"cmllr_weight": 0.3},
            output=(model := Path(name, "model.zip")),
        )
        yield from by_weight(model, Path(name))
