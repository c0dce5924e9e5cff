"""The last steps of training: a model's thresholds, and its file."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spkarchive import __version__
from spkarchive.archive.model_store import load_model, save_model
from spkarchive.compute.pool import Pool
from spkarchive.models.bundle import Model
from spkarchive.models.classes import SPACES
from spkarchive.progress import Progress
from spkarchive.recognition.fusion import NETWORK_SHARE
from spkarchive.reports.train import TrainReport
from spkarchive.settings.corpus import CorpusOptions
from spkarchive.training import thresholds
from spkarchive.workflows.training.parts import Parts
from spkarchive.workflows.training.preparation import read_part

THRESHOLD_PARTS = 16


def derive_thresholds(
    model: Model, base: Model, parts: Parts, pool: Pool, progress: Progress
) -> Model:
    progress.stage("Deriving thresholds")
    model = replace(
        model, tuning=base.tuning, spare_tuning=base.spare_tuning, compensation=base.compensation
    )
    sampled = parts.unjoined[:: -(-len(parts.unjoined) // THRESHOLD_PARTS)]
    before, after = np.sum(list(pool.map(partial(_trials, base, model), sampled, True)), axis=0)
    if not before[..., 1].all():
        progress.warn(
            "the thresholds stay as they were: no show or list has two speakers of one "
            "gender and band to compare. `spkarchive tune` chooses them on annotated shows."
        )
        return model
    return replace(
        model,
        tuning=thresholds.carry_over(base.tuning, before, after),
        spare_tuning=thresholds.carry_over(base.spare_tuning, before, after, 1 - NETWORK_SHARE),
    )


def publish(
    model: Model, base: Model | None, parts: Parts, options: CorpusOptions, history: dict[str, Any]
) -> TrainReport:
    provenance = {
        "spkarchive": __version__,
        "started_from": base and base.key,
        "seed": options.seed,
        "speech_seconds": parts.speech_seconds(),
    }
    save_model(replace(model, provenance=provenance), options.output)
    parts.discard()
    return TrainReport(
        output=options.output,
        key=load_model(options.output).key,
        speech_seconds=parts.speech_seconds(),
        impostors=dict(zip(SPACES, map(len, model.impostors), strict=True)),
        history=history,
        partial=parts.problems("partial"),
        failed=parts.problems("failed"),
    )


def _trials(base: Model, model: Model, location: str) -> list[np.ndarray]:
    examples = read_part(location)
    return [thresholds.trial_sums(examples, scorer) for scorer in (base, model)]
