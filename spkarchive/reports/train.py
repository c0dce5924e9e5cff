"""The report of `train` and `impostors`."""

from spkarchive.reports.base import Entry
from spkarchive.reports.files import FileProblem, FilesReport, problem_lines
from spkarchive.reports.tables import table
from spkarchive.reports.wording import Printable, duration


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
