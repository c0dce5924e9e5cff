"""Each voice's airtime and name."""

from dataclasses import dataclass

import numpy as np

from spkarchive.archive.airings import airings
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.people import People
from spkarchive.core.people import NO_VOICE, UNNAMED
from spkarchive.progress import Progress
from spkarchive.wording import counted


def open_labels(location: str, progress: Progress) -> Labels:
    labels = Labels.open(location)
    if waiting := labels.waiting():
        progress.note(
            f"{counted(len(waiting), 'show')}, such as {waiting[0].id}, had yet to be linked and "
            "tracked: `spkarchive index` does that as it ends"
        )
    return labels


@dataclass(frozen=True)
class Voice:
    number: int
    turns: LabelledTurns
    name: int
    """The name that a person gave the voice, or else that of most of its speech; or UNNAMED."""
    confirmed: bool
    """Whether a person gave the voice that name."""

    @property
    def seconds(self) -> float:
        return float(self.turns.seconds.sum())

    @property
    def shows(self) -> list[int]:
        """Keys of `Labels.shows`."""
        return np.unique(self.turns.show).tolist()


def by_airtime(turns: LabelledTurns) -> np.ndarray:
    """The numbers of the voices in `turns`, the one that speaks most first."""
    frames = np.bincount(turns.voice, turns.end - turns.start, NO_VOICE + 1)
    frames[NO_VOICE] = 0
    return np.argsort(-frames, kind="stable")[: np.count_nonzero(frames)]


def describe_voices(turns: LabelledTurns, numbers: np.ndarray, people: People) -> list[Voice]:
    """Those of `numbers` that speak in `turns`, in that order."""
    theirs = turns[np.isin(turns.voice, numbers)]
    voices = {}
    for number, own in theirs.grouped(theirs.voice):
        name = given = int(people.name_of[number])
        shares = np.bincount(own.name - UNNAMED, own.seconds)
        if given == UNNAMED and 2 * shares.max() > shares.sum():
            name = int(shares.argmax()) + UNNAMED
        voices[number] = Voice(number, own, name, confirmed=given != UNNAMED)
    return [voices[number] for number in numbers.tolist() if number in voices]


def aired_seconds(labels: Labels, turns: LabelledTurns) -> np.ndarray:
    """Each turn's length times its show's airings, as `find` sums it."""
    counts = np.zeros(len(labels.ledger.show), int)
    for show, own in airings(labels).items():
        counts[show] = len(own)
    return turns.seconds * counts[turns.show]
