"""Writes a trained model, and reports what it learnt from."""

from dataclasses import replace
from typing import Any

from spkarchive import __version__
from spkarchive.core.models.classes import SPACES
from spkarchive.core.models.model import Model
from spkarchive.reports import Entry, FileProblem, FilesReport, problem_lines
from spkarchive.storage.models import load_model, save_model
from spkarchive.training.parts import Parts
from spkarchive.wording import Printable, duration, table


class Iteration(Entry):
    gaussians: int
    log_likelihood: float
    """Per frame of the corpus, before the iteration's update."""


class TrainReport(FilesReport):
    """What the model learnt from, and how its mixtures improved."""

    output: Printable
    key: str
    """Equal for models that give equal results."""
    speech_seconds: dict[str, float]
    """The speech taken from the corpus, as it was recorded, by gender and band."""
    impostors: dict[str, int]
    """By UBM."""
    history: dict[str, list[Iteration]]
    """The EM iterations of each mixture that was trained."""
    partial: list[FileProblem]

    def render(self) -> str:
        headings = ("UBM", ">speech", ">impostors", "log-likelihood per frame" * bool(self.history))
        lines = [
            table(headings, map(self._row, self.impostors)),
            f"\nWrote the model to {self.output}.",
            *problem_lines("Read in part", self.partial),
            *problem_lines("Failed", self.failed),
        ]
        return "\n".join(lines)

    def _row(self, space: str) -> tuple[str, ...]:
        seconds = self.speech_seconds.get(space, sum(self.speech_seconds.values()))
        steps = self.history.get(f"UBM {space}")
        rise = f"{steps[0].log_likelihood:.2f} to {steps[-1].log_likelihood:.2f}" if steps else ""
        return space, duration(seconds), str(self.impostors[space]), rise


def publish(
    model: Model, base: Model | None, parts: Parts, seed: int, history: dict[str, Any], output: str
) -> TrainReport:
    provenance = {
        "spkarchive": __version__,
        "started_from": base and base.key,
        "seed": seed,
        "speech_seconds": parts.speech_seconds(),
    }
    save_model(replace(model, provenance=provenance), output)
    return TrainReport(
        output=output,
        key=load_model(output).key,
        speech_seconds=parts.speech_seconds(),
        impostors=dict(zip(SPACES, map(len, model.impostors), strict=True)),
        history=history,
        partial=parts.problems("partial"),
        failed=parts.problems("failed"),
    )
