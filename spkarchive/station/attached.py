"""An archive with its airings, its repeats and all that is attached to it."""

from functools import cached_property

import numpy as np

from spkarchive.archive.attachments import read_documents, zone_of
from spkarchive.archive.first_airings import aired_before
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.transcripts import Transcripts
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.identities.attributes import Attributes
from spkarchive.station.programmes import Programmes, Schedule
from spkarchive.station.search import said_in
from spkarchive.station.timeline import NONE, Stretches, Timeline, cut, matching


class Attached:
    """Each part is read when it is first needed."""

    def __init__(self, labels: Labels) -> None:
        self.labels = labels

    @cached_property
    def schedules(self) -> list[Schedule]:
        documents = read_documents(self.labels.archive.root, self.labels.edits, "schedule")
        return list(map(Schedule.of, documents))

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes.of(self.labels)

    @cached_property
    def transcripts(self) -> Transcripts:
        return Transcripts(self.labels.archive.root, self.labels.edits, self.labels.archive.shows)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.labels, zone_of(self.labels.edits))

    @cached_property
    def programmes(self) -> Programmes:
        return Programmes(self.schedules, self.timeline)

    @cached_property
    def repeats(self) -> Stretches:
        """The stretches of shows that had been aired before."""
        found = aired_before(self.labels)
        airings, rows = matching(self.timeline.show, found[:, 0])
        spans = self.timeline.on_axis(airings, found[rows, 1:] / FRAME_RATE)
        return Stretches.painted(spans, [0] * len(spans))

    @property
    def titles(self) -> list[str]:
        return self.programmes.titles

    @cached_property
    def listed_names(self) -> list[str]:
        """Those of the lists of people, and the schedules' presenters and guests."""
        scheduled = {name for row in self.programmes.rows for name in row.names}
        names = {self.attributes.key(name): name for name in sorted(scheduled)}
        names |= {self.attributes.key(name): name for name in self.attributes.names}
        return sorted(names.values(), key=str.casefold)

    def programmes_of(self, show: str) -> list[tuple[str, float, float]]:
        """The title, start and end of each programme in the first airing of a show."""
        timeline, programmes = self.timeline, self.programmes
        if show not in timeline.ids:
            return []
        airing = timeline.ids.index(show)
        whole = timeline.on_axis(np.array([airing]), np.array([[0, timeline.seconds[airing]]]))
        pieces, _ = cut(whole, programmes.stretches.edges)
        rows = programmes.stretches.at(pieces[:, 0]).tolist()
        seconds = ((pieces - whole[0, 0]) / FRAME_RATE).tolist()
        return [
            (programmes.titles[programmes.title_of[row]], start, end)
            for row, (start, end) in zip(rows, seconds, strict=True)
            if row != NONE
        ]

    def said(self, show: int, turns: LabelledTurns) -> list[str]:
        """The words of each of `turns`, which are of that key of `Labels.shows`."""
        words = self.transcripts.words(self.labels.shows[show].id)
        return list(said_in(show, words, self.labels.turns_in([show], with_ignored=True), turns))

    def enrolled_as(self, name: str) -> list[int]:
        """The indices of the archive's names that are this person's, by the lists of people."""
        key = self.attributes.key
        return [n for n, other in enumerate(self.labels.people.names) if key(other) == key(name)]
