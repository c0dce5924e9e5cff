"""What `voices` and `find` read: the chosen shows, and each voice's airtime, name and sample."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from fnmatch import translate
from typing import Self

import numpy as np
from pydantic import model_validator

from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.people import People
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import NO_VOICE, UNNAMED, merit
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.settings import Settings
from spkarchive.wording import counted

SAMPLE_FRAMES = 15 * FRAME_RATE


class ShowFilter(Settings):
    archive: Location
    """The archive."""
    since: date | None = None
    """Only shows that were broadcast on this day or later."""
    until: date | None = None
    """Only shows that were broadcast on this day or earlier."""
    path: str | None = None
    """Only shows whose id or path holds this text, in which `*` and `?` are wildcards."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


def open_labels(location: str, progress: Progress) -> Labels:
    labels = Labels.open(location)
    if waiting := labels.waiting():
        progress.note(
            f"{counted(len(waiting), 'show')}, such as {waiting[0].id}, had yet to be linked and "
            "tracked: `spkarchive index` does that as it ends"
        )
    return labels


def chosen_shows(
    labels: Labels, times: Mapping[int, datetime | None], wanted: ShowFilter, progress: Progress
) -> set[int]:
    shows = labels.shows
    if wanted.path:
        match = re.compile(translate(f"*{wanted.path.replace('[', '[[]')}*")).match
        shows = {place: s for place, s in shows.items() if match(s.id) or match(s.location)}
    if not (wanted.since or wanted.until):
        return set(shows)
    days = {place: time.date() for place in shows if (time := times[place])}
    if undated := len(shows) - len(days):
        progress.note(
            f"{counted(undated, 'show')} without a broadcast time left out: "
            "`spkarchive fix dates` says where paths hold it"
        )
    first, last = wanted.since or date.min, wanted.until or date.max
    return {place for place, day in days.items() if first <= day <= last}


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

    @property
    def model_turns(self) -> LabelledTurns:
        """Those of the one speaker who stands for the voice best."""
        turns = self.turns
        _, owners = np.unique(np.c_[turns.show, turns.speaker], axis=0, return_inverse=True)
        return turns[owners == np.bincount(owners, merit(turns.seconds, turns.link)).argmax()]

    @property
    def sample(self) -> tuple[int, int, int]:
        """The show, start frame and end frame of a stretch to listen to."""
        turns = self.model_turns
        longest = turns.seconds.argmax()
        start = int(turns.start[longest])
        return int(turns.show[longest]), start, min(int(turns.end[longest]), start + SAMPLE_FRAMES)


def by_airtime(turns: LabelledTurns) -> np.ndarray:
    """The numbers of the voices in `turns`, the one that speaks most first."""
    frames = np.bincount(turns.voice, turns.end - turns.start, NO_VOICE + 1)
    frames[NO_VOICE] = 0
    return np.argsort(-frames, kind="stable")[: np.count_nonzero(frames)]


def describe_voices(turns: LabelledTurns, numbers: np.ndarray, people: People) -> list[Voice]:
    """Those of `numbers` that are heard in `turns`, in that order."""
    theirs = turns[np.isin(turns.voice, numbers)]
    voices = {}
    for number, own in theirs.grouped(theirs.voice):
        name = given = int(people.name_of[number])
        shares = np.bincount(own.name - UNNAMED, own.seconds)
        if given == UNNAMED and 2 * shares.max() > shares.sum():
            name = int(shares.argmax()) + UNNAMED
        voices[number] = Voice(number, own, name, confirmed=given != UNNAMED)
    return [voices[number] for number in numbers.tolist() if number in voices]
