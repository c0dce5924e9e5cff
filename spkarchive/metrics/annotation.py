"""What a reference or a hypothesis says about one show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from spkarchive.turns import Turn

Region = tuple[float, float]
"""Start and end, in seconds."""


@dataclass
class Annotation:
    turns: list[Turn] = field(default_factory=list)
    uem: list[Region] | None = None
    """The regions that were annotated; None for the whole show."""
    gaps: list[Region] = field(default_factory=list)
    """Regions that were not annotated, whatever the UEM says."""
    noises: list[Region] = field(default_factory=list)
    """Coughs, laughs and the like: left out of the DER, as collars are."""
    scores: dict[Turn, float] = field(default_factory=dict)
    """The score or confidence of those turns and denials that have one."""
    denials: list[Turn] = field(default_factory=list)
    """Stretches that are said not to be the speaker's: ETF lines whose decision is false."""
    genders: dict[str, str] = field(default_factory=dict)
    """`female` or `male` by speaker, where the file tells."""

    def relabelled(self, label: Callable[[str], str]) -> Self:
        def moved(turn: Turn) -> Turn:
            return turn._replace(speaker=label(turn.speaker))

        return replace(
            self,
            turns=list(map(moved, self.turns)),
            scores={moved(turn): score for turn, score in self.scores.items()},
            denials=list(map(moved, self.denials)),
            genders={label(speaker): gender for speaker, gender in self.genders.items()},
        )


Pair = tuple[Annotation, Sequence[Turn]]
"""A reference, and the turns to score against it."""
