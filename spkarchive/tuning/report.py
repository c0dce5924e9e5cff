"""What tuning chose, and its errors on the development shows."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

from spkarchive.core.models.model import Decision
from spkarchive.core.options import System
from spkarchive.reports import Entry
from spkarchive.tuning import clustering, tracking
from spkarchive.tuning.selection import ERROR, TOTAL, Chosen, loss
from spkarchive.wording import FigureTable, counted, duration, percent

_HEADINGS = ("system", "weight", "threshold", "was", "as good")


class Choice(Entry):
    RATIOS: ClassVar[dict[str, tuple[int, int]]]
    """The columns of a sweep's errors whose ratio each figure is."""

    svm_weight: float
    threshold: float
    earlier_threshold: float
    plateau: tuple[float, float]
    """The lowest and the highest threshold that are about as good."""

    @classmethod
    def each(
        cls, chosen: Mapping[System, Chosen], earlier: Mapping[str, Decision]
    ) -> dict[str, Self]:
        return {
            str(system): cls(
                svm_weight=one.decision.svm_weight,
                threshold=one.decision.threshold,
                earlier_threshold=earlier[str(system)].threshold,
                plateau=one.plateau,
                **{
                    name: float(loss(one.errors.sum(axis=0), *columns))
                    for name, columns in cls.RATIOS.items()
                },
            )
            for system, one in chosen.items()
        }

    def cells(self) -> list[str]:
        numbers = (self.svm_weight, self.threshold, self.earlier_threshold)
        return [*(f"{number:.2f}" for number in numbers), "{:.2f} to {:.2f}".format(*self.plateau)]


class ClusteringChoice(Choice):
    RATIOS: ClassVar = {"confusion": (ERROR, TOTAL), "der": (clustering.WRONG, TOTAL)}

    confusion: float
    der: float

    def cells(self) -> list[str]:
        return [*super().cells(), percent(self.confusion), percent(self.der)]


class TrackingChoice(Choice):
    RATIOS: ClassVar = {
        "f": (tracking.FOUND_TWICE, tracking.CLAIMED_AND_TRUE),
        "strangers_named": (tracking.STRANGERS_NAMED, tracking.SPEECH),
    }

    f: float
    strangers_named: float
    """The share of speech that gets a name when each speaker's own is taken away."""

    def cells(self) -> list[str]:
        return [*super().cells(), f"{self.f:.3f}", percent(self.strangers_named)]


class Tuned(Entry):
    """What was chosen, and how it does on the development shows. Rates are fractions."""

    shows: int
    seconds: float
    people: int
    """Distinct labels in the references."""
    network: str | None
    """The key of the embedding network that the thresholds are for."""
    method: str
    """The default method of clustering."""
    tracking_method: str
    linking_method: str
    clustering: dict[str, ClusteringChoice]
    """By "method/scoring"."""
    tracking: dict[str, TrackingChoice]
    """Empty if the shows could not tell."""
    linking: dict[str, ClusteringChoice]
    """Likewise. The errors are across shows."""

    def tables(self) -> Iterator[FigureTable]:
        shows = f"{counted(self.shows, 'show')} ({duration(self.seconds)})"
        shows += " with the network" if self.network else ""
        for title, choices, figures, default in (
            ("Clustering", self.clustering, ("confusion %", "DER %"), self.method),
            ("Tracking", self.tracking, ("F", "strangers %"), self.tracking_method),
            ("Linking", self.linking, ("confusion %", "DER %"), self.linking_method),
        ):
            if choices:
                yield FigureTable(
                    f"{title}, as tuned on {shows}",
                    (*_HEADINGS, *figures),
                    [
                        [key.removesuffix("/statistics"), *choice.cells()]
                        for key, choice in choices.items()
                    ],
                    f"Weight: the SVM's. The default method is {default}.",
                )
